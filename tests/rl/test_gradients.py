"""Each credit rule on a toy game, small enough that its exact policy gradient can be summed."""

import asyncio
import random
from collections import defaultdict

import numpy as np
import pytest
from scipy.special import softmax

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.talk import TalkState
from pokecoord_rl.rl import credit
from pokecoord_rl.rl.group import Group
from pokecoord_rl.rl.settings import Forks
from pokecoord_rl.rollout.loop import Lineup
from pokecoord_rl.types import Branch, Reply, Said, Tokens
from pokecoord_rl.types.rules import TeamRules
from tests.game.playing import mon, opening

REPLIES = ("CHOOSE 1", "CHOOSE 2", "SAY a", "SAY b")
PAYOFFS = {(0, 0): 1.0, (0, 1): -1.0, (1, 0): -0.5, (1, 1): 0.3}
COST_OF_A_MESSAGE = 0.3
SIZE = 3


class Table:
    """A softmax over the replies for each thing that a seat can have heard."""

    def __init__(self):
        self.situations = {}

    def chances(self, obs):
        heard = [e.message if isinstance(e, Said) else e.option.command for e in obs.heard]
        situation = self.situations.setdefault((obs.view.seat, obs.may_speak, *heard), len(self.situations))
        logits = np.random.default_rng(situation).normal(0, 0.7, 4 if obs.may_speak else 2)
        return situation, softmax(logits)

    def reply_with(self, obs, n):
        situation, chances = self.chances(obs)
        return Reply(REPLIES[n], tokens=Tokens((situation,), (n,), tuple(chances)))

    async def reply(self, obs):
        chances = self.chances(obs)[1]
        return self.reply_with(obs, random.Random(obs.seed).choices(range(len(chances)), chances)[0])


def reward(state):
    choices = tuple(state.views[seat].options.index(state.choices[seat]) for seat in ("p1", "p3"))
    return PAYOFFS[choices] - COST_OF_A_MESSAGE * sum(call.kind == "say" for call in state.calls)


def add_score(gradient, calls, weight):
    for (situation,), (n,), chances, _ in (call.reply.tokens for call in calls):
        gradient[situation, n] += weight
        gradient[situation, : len(chances)] -= weight * np.array(chances)


def add_exact(gradient, policy, state, chance=1.0):
    if not state.waiting:
        return add_score(gradient, state.calls, chance * reward(state))
    obs = state.observe(0)
    for n, each in enumerate(policy.chances(obs)[1]):
        further = state.copy()
        further.answer(obs, policy.reply_with(obs, n))
        add_exact(gradient, policy, further, chance * each)


class ToyGroup(Group):
    """A battle is one turn, and its reward comes from a table."""

    def __init__(self, start, policy, seed, forks):
        team = Lineup(policy, policy, start.rules)
        self.start, self.team, self.seed, self.size, self.forks = start, team, seed, SIZE, forks

    def keep(self, branch):
        """It has no episodes to save."""

    async def play_battles(self):
        return [Branch(h.calls, reward(h)) for h in [await self.decide(self.start, n) for n in range(self.size)]]

    async def play_forks(self, branch):
        return [[Branch(state.calls, reward(state)) for state in await branch(self.start)]]


@pytest.fixture(scope="module")
def views(worker):
    team = [mon("Mew", "splash,harden")]
    with Battle(worker, opening(p1=team, p3=team)) as battle:
        return battle.views(0, "full")


def start(views, mode="one-message"):
    return TalkState.begin(TeamRules(mode), views, 0, lambda *_: None)


def updates(rule, state, policy, groups, **forks):
    async def play():
        return [await rule(ToyGroup(state, policy, seed, Forks(**forks))) for seed in range(groups)]

    return asyncio.run(play())


@pytest.mark.parametrize(
    ("rule", "forks", "scale"),
    [
        (credit.battle, {}, SIZE - 1),
        (credit.turn, {}, SIZE - 1),
        (credit.call, {}, SIZE - 1),
        (credit.message, {"answers": 3}, SIZE - 1),
        (credit.message, {"against": "silence"}, SIZE),
    ],
)
def test_the_mean_update_is_the_policys_gradient(views, rule, forks, scale):
    policy, exact = Table(), np.zeros((100, 4))
    add_exact(exact, policy, start(views))
    sampled = np.zeros((800, 100, 4))
    for gradient, comparisons in zip(sampled, updates(rule, start(views), policy, len(sampled), **forks), strict=True):
        for calls, advantage in (each for credits in comparisons for each in credits):
            add_score(gradient, calls, advantage / scale)
    mean, error = sampled.mean(axis=0), sampled.std(axis=0) / len(sampled) ** 0.5
    assert np.vdot(mean, exact) / np.linalg.norm(mean) / np.linalg.norm(exact) > 0.95
    assert np.all(abs(mean - exact) < 4 * error + 0.002)


class Script:
    def __init__(self, script):
        self.script = script

    async def reply(self, obs):
        return Reply(self.script(obs))


def test_a_speaker_that_opens_with_a_message_half_of_the_time_is_trained_so(views):
    def script(obs):
        return "SAY hello" if obs.view.seat == "p1" and obs.may_speak and obs.seed % 2 else "CHOOSE 1"

    spoke = defaultdict(int)
    for comparisons in updates(credit.message, start(views), Script(script), 300):
        answers = comparisons[:SIZE]
        assert all(call.kind == "choose" for credits in answers for each in credits for call in each.calls)
        for talk in comparisons[SIZE] if len(comparisons) > SIZE else ():
            spoke[talk.calls[0].kind] += 1
    assert spoke["say"] / (300 * SIZE) == pytest.approx(0.5, abs=0.05)


def test_talk_that_changes_nothing_earns_nothing_whatever_its_length(views, monkeypatch):
    def script(obs):
        said = obs.sent + obs.received
        if obs.may_speak and not said:
            return f"SAY {1 + obs.seed % 4}"
        if obs.may_speak and len(said) < int((obs.sent if obs.view.seat == "p1" else obs.received)[0]):
            return "SAY more"
        return f"CHOOSE {1 + obs.seed % 2}"

    monkeypatch.setitem(globals(), "COST_OF_A_MESSAGE", 0)
    trials = updates(credit.message, start(views, "free-chat"), Script(script), 40)
    assert sum(len({len(talk.calls) for talk in talks}) > 1 for *_, talks in trials) > 30
    assert any(answer.advantage for answers, *_ in trials for answer in answers)
    assert all(abs(talk.advantage) < 1e-12 for *_, talks in trials for talk in talks)
