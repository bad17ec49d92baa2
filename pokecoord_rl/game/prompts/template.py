"""A user's own wording: a Jinja template with the blocks `system` and `user`."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from jinja2 import StrictUndefined, Template, TemplateError, TemplateSyntaxError, meta
from jinja2.sandbox import SandboxedEnvironment

from pokecoord_rl.base.errors import PokecoordError, nearest
from pokecoord_rl.base.watchdog import Watchdog
from pokecoord_rl.game.prompts.full.asking import rules_text
from pokecoord_rl.game.prompts.full.position import event_lines, state_text
from pokecoord_rl.game.prompts.full.sheet import sheet_text
from pokecoord_rl.game.prompts.labels import full_label, full_name
from pokecoord_rl.game.prompts.quoting import quoted
from pokecoord_rl.game.settings import Style
from pokecoord_rl.game.state import dex
from pokecoord_rl.types import Chose, Observation
from pokecoord_rl.types.position import Option, Target, View

BLOCKS = ("system", "user")
_SECONDS = 10
_MAX_CHARACTERS = 10**7
_JINJA = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_JINJA.filters["move_name"] = lambda id: dex.move(id).name
_JINJA.filters["item_name"] = lambda id: dex.name_of("items", id)
_JINJA.filters["ability_name"] = lambda id: dex.name_of("abilities", id)


class ShownOption(NamedTuple):
    number: int | None
    label: str
    kind: str
    name: str
    target: Target
    tera: bool


class ShownEvent(NamedTuple):
    own: bool
    message: str | None
    choice: ShownOption | None


class Variables(NamedTuple):
    """The first four are the full wording's English, and the rest is data, from which a translation can be built."""

    rules: str
    sheet: str
    position: str
    events: list[str]
    view: View
    options: list[ShownOption]
    talk: list[ShownEvent]
    may_speak: bool
    messages_left: int
    notice: str


@cache
def compiled(source: str) -> Template:
    try:
        # Jinja works out constant expressions as it compiles.
        template = Watchdog("The prompt template", _SECONDS).call(lambda: _JINJA.from_string(source))
        used = meta.find_undeclared_variables(_JINJA.parse(source))
    except TemplateSyntaxError as error:
        raise PokecoordError(f"The prompt template, line {error.lineno}: {error.message}") from None
    if missing := [block for block in BLOCKS if block not in template.blocks]:
        raise PokecoordError(f"The prompt template needs {{% block {missing[0]} %}} ... {{% endblock %}}.")
    if unknown := used - set(Variables._fields):
        raise PokecoordError(
            f"The prompt template has no variable {min(unknown)!r}. {nearest(min(unknown), Variables._fields)}"
        )
    return template


def _shown(view: View, option: Option, number: int | None, label: str, newcomer: str = "") -> ShownOption:
    name = dex.move(option.move).name if option.move else newcomer or view.own.members[option.member].species
    return ShownOption(number, label, option.kind, name, option.target, option.tera)


def _talk(obs: Observation) -> Iterator[ShownEvent]:
    for event in obs.heard:
        own = event.seat == obs.view.seat
        if isinstance(event, Chose):
            label = full_name(obs.view, event.option, event.newcomer)
            yield ShownEvent(own, None, _shown(obs.view, event.option, None, label, event.newcomer))
        else:
            yield ShownEvent(own, quoted(event.message if own else event.delivered or ""), None)


def _written(pieces: Iterator[str]) -> str:
    kept, size = [], 0
    for piece in pieces:
        kept.append(piece)
        if (size := size + len(piece)) > _MAX_CHARACTERS:
            raise OverflowError(f"it wrote over {_MAX_CHARACTERS:,} characters, as an endless loop would")
    return "".join(kept).strip()


def render(source: str, obs: Observation, style: Style) -> tuple[str, str]:
    """The system message and the user message."""
    view, template, hints, version = obs.view, compiled(source), style.hints, style.prompt_version
    variables = Variables(
        rules=rules_text(obs.rules, hints),
        sheet=sheet_text(view, obs.rules.talk.one_mind, version),
        position=state_text(view, hints, len(view.log), version),
        events=event_lines(view, view.recent, version),
        view=view.for_outsiders(),
        options=[_shown(view, each, n, full_label(view, each, hints)) for n, each in enumerate(view.options, 1)],
        talk=list(_talk(obs)),
        may_speak=obs.may_speak,
        messages_left=obs.messages_left,
        notice=obs.notice,
    )
    context: Any = template.new_context(variables._asdict())
    watchdog = Watchdog("The prompt template", _SECONDS)
    try:
        system, user = watchdog.call(lambda: [_written(template.blocks[block](context)) for block in BLOCKS])
    except (TemplateError, TypeError, ValueError, LookupError, ArithmeticError, RecursionError) as error:
        raise PokecoordError(f"The prompt template failed in turn {view.turn}: {error}.") from None
    if not re.search(rf"^{len(view.options)}\. ", user, re.MULTILINE):
        raise PokecoordError("The prompt template's user block must list the options as lines that start `1. `, `2. `.")
    return system, user
