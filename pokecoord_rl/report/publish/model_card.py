"""The README of a published checkpoint. It says only what the checkpoint, its run and its studies record."""

import io
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from ruamel.yaml import YAML

from pokecoord_rl.base.config import differences
from pokecoord_rl.evaluate.results import TEAM_ROLES, ArmResult
from pokecoord_rl.evaluate.validity import NO_RESULT, held_out_text, share_text
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.match import Match
from pokecoord_rl.game.prompts.compose import compose
from pokecoord_rl.players.card import Card
from pokecoord_rl.report.paper.inert import for_markdown
from pokecoord_rl.report.public_names import public_spec
from pokecoord_rl.report.publish.files import Base
from pokecoord_rl.report.publish.origin import Measurement, Origin, Training
from pokecoord_rl.report.tables import span, valid_differences
from pokecoord_rl.rollout.draws import Draw
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.types import Prompt
from pokecoord_rl.types.rules import TeamRules


class Layout(NamedTuple):
    name: str
    on_hub: bool
    per_seat: bool
    base: Base | None
    merged: bool

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[2]


def first_prompts(card: Card) -> list[Prompt]:
    """What each seat would read if it were the first to be asked in a battle."""
    rules = TeamRules(card.mode or "free-chat", card.sight, announce=card.announce, changes=card.talk)
    with Worker() as worker, Battle(worker, Draw("eval", 0, 0).inputs(worker, 0)) as battle:
        state, prompts = Match(battle, (rules, TeamRules())).states[0], list[Prompt]()
        for manner in (card,) if rules.talk.one_mind else (card, card.second or card):
            state.waiting.sort(reverse=bool(prompts))
            prompts.append(compose(state.observe(0), manner.style))
    return prompts


def recipe_text(training: Training, layout: Layout) -> str:
    return _yaml({"output_dir": f"runs/{layout.folder}", **training.recipe})


def model_card(origin: Origin, layout: Layout, prompts: Sequence[Prompt]) -> str:
    loader = PackageLoader("pokecoord_rl.report")
    pages = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters.update(text=for_markdown, fenced=_fenced, shell=shlex.quote, python=repr)
    page = pages.get_template("model_card.md").render(
        metadata=_yaml(_metadata(layout)).strip(),
        layout=layout,
        card=origin.card,
        manner=_yaml(origin.card.model_dump(mode="json", exclude={"base", "format_version", "prompt_version"})),
        training=origin.training,
        recipe=origin.training and recipe_text(origin.training, layout),
        prompts=prompts,
        rows=[_row(each, own, origin.card) for each in origin.measurements for own in each.summary["results"]],
        worths=[line for each in origin.measurements if not each.is_of_the_start for line in _worths(each)],
        has_start=any(each.is_of_the_start for each in origin.measurements),
    )
    return page + "\n"


def _metadata(layout: Layout) -> dict[str, object]:
    is_adapter = layout.base and not layout.merged
    keys: dict[str, object] = {} if layout.per_seat else {"library_name": "peft" if is_adapter else "transformers"}
    if layout.base and layout.base.hub_id:
        keys |= {"base_model": layout.base.hub_id, "base_model_relation": "adapter" if is_adapter else "finetune"}
    return keys | {"pipeline_tag": "text-generation", "tags": ["pokecoord-rl", "multi-agent", "pokemon"]}


def _yaml(keys: Mapping[str, object]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = False, 120
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(dict(keys), text)
    return text.getvalue()


def _fenced(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.strip()}\n{fence}"


def _team(each: Measurement) -> str:
    players = [each.summary["settings"][role] for role in TEAM_ROLES]
    own = "step 0" if each.is_of_the_start else "this model"
    return " with ".join(dict.fromkeys(own if p.get("weights") == each.weights else public_spec(p) for p in players))


def _row(each: Measurement, result: ArmResult, card: Card) -> list[str]:
    wins = [f"{result['win_rate']:.1%}", span(result["ci95"], ".1f", 100)] if result["valid"] else [NO_RESULT, "–"]
    return [
        _team(each),
        public_spec(each.summary["settings"]["opponent"]),
        result["arm"],
        result["sight"],
        f"{result['battles']:,}",
        *wins,
        f"{share_text(result['fallback_share'])}, {share_text(result['opponent_fallback_share'])}",
        held_out_text(result["held_out"]),
        "; ".join(dict.fromkeys(_unusual(each, card))) or "–",
    ]


def _unusual(each: Measurement, card: Card) -> Iterator[str]:
    """What `pokecoord eval` would do otherwise, given only this model and that row's players and rules."""
    settings = each.summary["settings"]
    for role, manner in zip(TEAM_ROLES, (card, card.second or card), strict=True):
        if settings[role].get("weights") == each.weights:
            played = {"prompt_version": settings["prompt_version"], "constrained": False, **settings[role]}
            remembered = {"constrained": False} | manner.style.model_dump() | manner.sampling.model_dump()
            for key in dict.fromkeys([*remembered, "system", "template"]):
                if played.get(key) != remembered.get(key):
                    yield f"another {key}" if key in ("system", "template") else f"{key} {played.get(key)}"
    if differences(settings.get("talk", {}), card.talk.model_dump(exclude_none=True)):
        yield "other talk settings"
    notes = {"teams": "a team file", "channel": "a channel that alters messages"}
    yield from (note for key, note in notes.items() if settings.get(key))
    if sight := settings.get("opponent_sight"):
        yield f"an opponent in {sight} sight"
    if settings["seed"]:
        yield f"seed {settings['seed']}"


def _worths(each: Measurement) -> Iterator[str]:
    for row in valid_differences(each.summary):
        if row["b"].replace("+mute", "") == row["a"]:
            yield (
                f"For {_team(each)} against {public_spec(each.summary['settings']['opponent'])} in {row['a']}, talk is "
                f"worth {100 * row['difference']:+.1f} points of win rate (95% interval "
                f"{span(row['ci95'], '+.1f', 100)}): heard less muted, in the same battles."
            )
