"""Which seat the policy takes beside a frozen partner, and whose tokens are then trained."""

from dataclasses import replace

import pytest

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.model import WithEarlier
from pokecoord_rl.rl.collector import RolloutCollector
from pokecoord_rl.train.run.folder import RunFolder
from pokecoord_rl.train.run.recipe import load_recipe
from pokecoord_rl.train.run.reevaluation import checkpoint_studies
from tests.rl.test_credit import Scripted
from tests.tiny import tiny_recipe


class Frozen(Scripted):
    """Its token is 0, where the policy's is the number of its seat."""

    def __init__(self):
        self.seats = set()

    async def complete(self, prompt, sampling, seed):
        self.seats.add(prompt.seat)
        reply = await super().complete(prompt, sampling, seed)
        return replace(reply, tokens=reply.tokens._replace(completion=(0,)))


def recipe(home, **keys):
    return load_recipe(tiny_recipe("nano", home / "run", draws_per_step=1, skip_equal_groups=False, **keys))


def trained(own, model, draws=4):
    """For each draw, the seats whose tokens are trained, each with the place that its samples name."""
    with RolloutCollector(own.game, own.groups, talk_value=False) as collector:
        collector.load_players()
        steps = collector.play([model], range(draws))
    return [{(f"p{sample.tokens.completion[0]}", sample.place) for sample in step.samples} for step in steps]


def test_the_policy_trains_in_the_second_seat_beside_a_frozen_first(tmp_path):
    own = recipe(tmp_path, partners={"bot:random": 1}, trained_seat="second")
    assert trained(own, Scripted(None), 2) == [{("p3", 1)}, {("p4", 1)}]


def test_by_turns_it_takes_each_seat_on_each_side_and_an_earlier_checkpoint_the_other(tmp_path):
    own, frozen = recipe(tmp_path, partners={"earlier": 1}, trained_seat="alternate"), Frozen()
    assert trained(own, WithEarlier(Scripted(None), frozen)) == [{("p1", 0)}, {("p4", 1)}, {("p3", 1)}, {("p2", 0)}]
    assert frozen.seats == {"p1", "p2", "p3", "p4"}


def test_an_earlier_checkpoint_can_be_the_foes(tmp_path):
    own, frozen = recipe(tmp_path, opponents={"earlier": 1}), Frozen()
    assert trained(own, WithEarlier(Scripted(None), frozen), 1) == [{("p1", 0), ("p3", 1)}]
    assert frozen.seats == {"p2", "p4"}


def test_a_trained_seat_without_a_frozen_partner_is_refused(tmp_path):
    with pytest.raises(PokecoordError, match="partners names none"):
        recipe(tmp_path, trained_seat="second")


def test_a_policy_of_the_second_seat_remembers_that_seat_s_prompt_and_is_evaluated_there(tmp_path):
    seats = {"first": {"style": {"hints": "damage"}}, "second": {"system": {"text": "Listen."}}}
    keys = {"partners": {"bot:talker": 1}, "trained_seat": "second", "seats": seats, "sight": "blind"}
    own = recipe(tmp_path, evaluation={"partners": ["bot:talker"]}, **keys)
    card = own.game.card
    assert (card.style.system.text, card.style.hints, card.second) == ("Listen.", "none", None)
    (study,) = checkpoint_studies(RunFolder(tmp_path), own.game, own.evaluation, 0).values()
    assert (study.team, study.partner, study.sight) == ("bot:talker", f"hf:{tmp_path}/checkpoint-0", "blind")
