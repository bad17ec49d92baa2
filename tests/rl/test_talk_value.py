"""`talk_value`, on the real simulator, with scripts whose use of messages is known."""

import asyncio
from dataclasses import dataclass, field
from statistics import fmean

import pytest

from pokecoord_rl.base.config import validate
from pokecoord_rl.base.seeds import showdown_seed
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.players.bots import any_option, guide
from pokecoord_rl.rl import credit
from pokecoord_rl.rl.collector import RolloutCollector
from pokecoord_rl.rl.experience import Experience
from pokecoord_rl.rl.figures import add_talk, figures
from pokecoord_rl.rl.talk_value import talk_turns
from pokecoord_rl.rollout.concurrency import together
from pokecoord_rl.sim.forks import Fork, Playout, score
from pokecoord_rl.sim.value import read_value_model
from pokecoord_rl.train.run.recipe import Recipe
from pokecoord_rl.types import Reply
from pokecoord_rl.types.position import PARTNER

RULES = ("battle", "turn", "call", "message")
STARTS = {"script": "max-damage", "share": 1}


@dataclass
class Counted:
    script: object
    asked: list = field(default_factory=list)

    async def reply(self, obs):
        self.asked.append(obs)
        return Reply(self.script(obs, "tactics"))


def deaf(obs, hints):
    """Talks at random and chooses at random, so only equal random numbers make it choose alike twice."""
    return "SAY anything" if obs.may_speak and obs.seed // 1000 % 2 else any_option(obs, hints)


def measure(script, rule="turn", draws=2, **keys):
    """The groups, their turns, and the questions that were asked for the measure alone."""
    base = {"model": "nano", "output_dir": "unused", "sight": "blind", "mode": "one-message", "num_generations": 2}
    recipe = validate(Recipe, base | {"forks": {"turns": 1, "lucks": 2}} | keys)
    player, playout = Counted(script), Playout(1, value_model=read_value_model())

    async def play(groups):
        await together(map(credit.RULES.get(rule, rule), groups))
        player.asked.clear()
        return await together(talk_turns(group, playout) for group in groups)

    with RolloutCollector(recipe.game, recipe.groups) as collector:
        collector.load_players()
        groups = [collector.group(n, dict.fromkeys(("first", "second", "opponent"), player)) for n in range(draws)]
        return groups, [turn for own in asyncio.run(play(groups)) for turn in own], player.asked


@pytest.mark.parametrize("rule", RULES)
def test_talk_is_worth_exactly_nothing_to_a_team_that_ignores_it(rule):
    _, turns, asked = measure(deaf, rule, mode="free-chat")
    assert asked and 0 < sum(turn.spoke for turn in turns) < len(turns)
    assert {turn.value for turn in turns} == {0}


def test_a_silent_team_is_asked_nothing_more():
    _, turns, asked = measure(any_option)
    assert turns and set(turns) == {(False, 0)} and not asked


@pytest.mark.parametrize("rule", RULES)
def test_advice_to_a_blind_seat_is_worth_something(rule, tmp_path):
    """The strongest move cannot touch these foes, and only the seat that sees them knows it."""
    ghosts = (f"{name}\nAbility: Pressure\n- Mega Kick\n- Bite" for name in ("Banette", "Mismagius", "Gengar"))
    (tmp_path / "teams.txt").write_text("\n\n".join(ghosts))
    _, turns, _ = measure(guide, rule, teams=str(tmp_path / "teams.txt"))
    assert fmean(turn.value for turn in turns) > 0.01


def test_a_question_that_muting_leaves_alone_is_not_asked_again():
    def adviser(obs, hints):
        return "SAY go" if obs.may_speak and not obs.view.blind else "CHOOSE 1"

    _, turns, asked = measure(adviser, talk={"opener": "first"})
    assert len(asked) == sum(turn.spoke for turn in turns) > 0
    assert all(obs.view.blind and not obs.received for obs in asked)


def test_the_value_is_the_change_in_the_chance_of_winning_and_no_part_of_the_reward(worker):
    def obedient(obs, hints):
        if obs.may_speak and not obs.view.blind:
            return "SAY the second"
        return "CHOOSE 2" if obs.received else "CHOOSE 1"

    keys = {"starts": STARTS, "talk": {"opener": "first"}, "reward": {"win": 5, "hp_margin": 9}}
    groups, turns, _ = measure(obedient, draws=6, **keys)
    expected = []
    for group in groups:
        at, foes = len(group.inputs), group.record.battles[0][1][0].foes
        with Battle(worker, group.inputs) as battle:
            views = battle.views(group.side, "blind")
        if len(views) == 2 and all(len(view.options) > 1 for view in views):
            seer, blind = views
            own = [{seer.seat: seer.options[0].command, PARTNER[seer.seat]: blind.options[n].command} for n in (1, 0)]
            lucks = [showdown_seed(group.seed, "fork", at, n) for n in range(2)]
            fork = Fork(at, [each | foes for each in own], lucks, Playout(1, value_model=read_value_model()))
            (versions,) = score(worker, group.inputs, [fork])
            heard, muted = (fmean(each.seen_from(group.side).win_chance for each in by_luck) for by_luck in versions)
            expected.append(heard - muted)
    assert any(expected)
    assert [turn.value for turn in turns if turn.value] == pytest.approx([value for value in expected if value])


def test_a_turn_that_a_rule_made_up_is_played_again_by_the_team():
    async def own_rule(group):
        async def branch(state):
            made_up = state.copy()
            while made_up.waiting:
                obs = made_up.observe(0)
                made_up.answer(obs, Reply("SAY hello" if obs.may_speak else "CHOOSE 1"))
            return [made_up]

        return [credit.centred(branches) for branches in await group.play_forks(branch)]

    _, turns, asked = measure(deaf, own_rule)
    assert asked and {turn.value for turn in turns} == {0}


def test_a_scripted_partners_messages_do_not_hide_the_policys_silence():
    _, turns, _ = measure(any_option, partners={"bot:talker": 1})
    assert turns and not any(turn.spoke for turn in turns)


def logged(turns):
    add_talk(experience := Experience(), turns)
    return {key: value for key, value in figures([experience]).items() if key.startswith("talk_")}


def test_the_figures_are_there_with_starts_and_null_without_talk():
    _, turns, _ = measure(guide, draws=6, starts=STARTS)
    assert logged(turns)["talk_rate"] > 0.5 and logged(turns)["talk_turns"] >= 3
    assert logged(measure(guide, mode="no-chat")[1]) == {"talk_value": None, "talk_rate": None, "talk_turns": 0}
    assert logged([turn._replace(value=None) for turn in turns]) == logged(turns) | {"talk_value": None}
