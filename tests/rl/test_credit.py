"""Credit rules on the real simulator, with scripted policies whose better reply is known."""

import asyncio
from dataclasses import replace
from statistics import fmean

import pytest

from pokecoord_rl.base.config import validate
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.game.prompts.compose import compose
from pokecoord_rl.game.settings import Style
from pokecoord_rl.players.bots import any_option, max_damage
from pokecoord_rl.rl import credit
from pokecoord_rl.rl.collector import RolloutCollector
from pokecoord_rl.rl.experience import Experience
from pokecoord_rl.rl.figures import figures
from pokecoord_rl.rl.rewards import reward_function
from pokecoord_rl.rl.settings import Reward
from pokecoord_rl.train.run.recipe import Recipe
from pokecoord_rl.types import Branch, Call, Credit, Episode, Reply, TeamTurn, Tokens
from pokecoord_rl.types.position import SIDES

FRAIL, BULKY = ("Rattata", "Doduo", "Meowth"), ("Shuckle", "Toxapex", "Umbreon")
IDLE, HIT = "CHOOSE Splash now", "CHOOSE ExtremeSpeed left"


class Scripted:
    def __init__(self, script):
        self.script = script

    async def reply(self, obs):
        return Reply(self.script(obs), compose(obs, Style(wording="compact")), tokens=Tokens((1,), (2,), (0.0,)))

    async def complete(self, prompt, sampling, seed):
        """As a model: its one token is the number of its seat."""
        text = f"CHOOSE {1 + seed % 2}"
        return Reply(
            text, prompt, prompt_tokens=1, completion_tokens=1, tokens=Tokens((0,), (int(prompt.seat[1]),), (0,))
        )


@pytest.fixture
def collector(tmp_path):
    made = []

    def make(team=FRAIL, **keys):
        (tmp_path / "teams.txt").write_text(
            "\n".join(f"{n}\nAbility: Run Away\n- Splash\n- Extreme Speed" for n in team)
        )
        base = {"model": "nano", "output_dir": "unused", "teams": str(tmp_path / "teams.txt"), "num_generations": 6}
        base |= {"credit": "battle", "reward": {"win": 0, "hp_margin": 1, "value_model": None}, "draws_per_step": 2}
        base |= {"forks": {"turns": 1, "script": "max-damage", "lucks": 2}}
        recipe = validate(Recipe, base | keys)
        made.append(RolloutCollector(recipe.game, recipe.groups))
        made[-1].load_players()
        return made[-1]

    yield make
    for each in made:
        each.close()


def everywhere(player):
    return dict.fromkeys(("first", "second", "opponent"), player)


def episode(result=0, hp_margin=0.0, win_chance=None, calls=()):
    place = {"draw": 0, "side": 0, "arm": "", "rules": None, "seed": 0, "turns": 1, "finished": bool(result)}
    return Episode(
        **place, result=result, hp_margin=hp_margin, win_chance=win_chance, team_turns=[TeamTurn(0, 1, calls)]
    )


def first_turn(collector, rule, script, number=0, **keys):
    group = replace(collector(BULKY, **keys).group(number, everywhere(Scripted(script))), turns=1)
    return asyncio.run(rule(group))


def replies(given):
    return [call.reply.text for call in given.calls]


def test_a_version_counts_once_however_many_calls_it_has():
    credits = credit.centred([Branch(["call"] * 100, 1.0), Branch(["call"], 0.0)])
    assert [each.advantage for each in credits] == [0.5, -0.5]


@pytest.mark.parametrize("side", [0, 1])
def test_turn_credit_ranks_versions_by_the_damage_they_do(collector, side):
    (credits,) = first_turn(collector, credit.turn, lambda obs: (IDLE, HIT)[obs.seed % 2], side, num_generations=12)
    by_hits = {hits: [c.advantage for c in credits if replies(c).count(HIT) == hits] for hits in (0, 1, 2)}
    assert max(by_hits[0]) < min(by_hits[1]) <= max(by_hits[1]) < min(by_hits[2])
    assert len(set(by_hits[2])) == 1  # the same choices meet the same luck


def test_call_credit_judges_a_reply_by_itself_and_not_by_the_partners_luck(collector):
    comparisons = first_turn(collector, credit.call, lambda obs: (IDLE, HIT)[obs.seed % 2], num_generations=12)
    assert [{call.seat for each in credits for call in each.calls} for credits in comparisons] == [{"p1"}, {"p3"}]
    for credits in comparisons:
        (hit,), (idle,) = ({c.advantage for c in credits if replies(c) == [text]} for text in (HIT, IDLE))
        assert hit > 0 > idle


def test_the_default_reward_tells_versions_of_a_turn_apart(collector):
    keys = {"credit": "turn", "forks": {}, "teams": None, "draws_per_step": 1, "num_generations": 4}
    default, bare = (
        figures(collector(reward=r, **keys).play([Scripted(None)], range(1)))
        for r in ({"win": 1}, {"value_model": None})
    )
    assert default["equal_groups"] < 0.3 < 0.5 < bare["equal_groups"]


def test_an_unfinished_fork_is_worth_its_chance_of_winning():
    reward = reward_function(Reward())
    assert [reward(episode(0, 0.1, chance)) for chance in (0.25, 0.5, 1, None)] == [-0.5, 0, 1, 0]


def test_a_decisive_choice_outweighs_a_trivial_one(collector):
    def spread(team):
        (step,) = collector(team, credit="call", draws_per_step=1).play([Scripted(None)], range(1))
        return abs(step.samples[0].advantage)

    assert spread(FRAIL) > 3 * spread(BULKY)


def test_scripted_starts_train_a_few_turns_and_prefer_high_stakes(collector):
    def groups(candidates):
        starts = {"script": "all-round", "share": 1, "candidates": candidates, "turns": 2}
        ground = collector(starts=starts, teams=None, reward={}, credit="call", num_generations=4)
        made = [ground.group(number, everywhere(Scripted(lambda obs: any_option(obs, "none")))) for number in range(8)]
        comparisons = [credits for group in made for credits in asyncio.run(credit.call(group))]
        turns = [{call.turn for version in group.branches for call in version.calls} for group in made]
        assert max(map(len, turns)) == 2 and len(set.union(*turns)) > 2
        return fmean(abs(each.advantage) for credits in comparisons for each in credits)

    assert groups(candidates=4) > groups(candidates=1)


def talker(listens):
    def script(obs):
        if obs.view.seat == "p1":
            return f"SAY {('wait', 'hit')[obs.seed % 2]}" if obs.may_speak and not obs.sent else IDLE
        return HIT if listens and obs.received == ["hit"] else IDLE

    return script


def test_a_message_earns_credit_for_what_the_partner_does_with_it(collector):
    *answers, talks = first_turn(collector, credit.message, talker(listens=True))
    assert {(replies(talk)[0], talk.advantage > 0) for talk in talks} == {("SAY hit", True), ("SAY wait", False)}
    assert all(call.kind == "choose" for credits in answers for each in credits for call in each.calls)


def test_talk_that_changes_nothing_earns_nothing(collector):
    talks = first_turn(collector, credit.message, talker(listens=False))[-1]
    assert [talk.advantage for talk in talks] == pytest.approx([0] * 6)


def test_against_silence_a_useless_message_is_not_punished_for_its_siblings(collector):
    talks = first_turn(collector, credit.message, talker(True), forks={"turns": 1, "against": "silence"})[-1]
    assert {talk.advantage for talk in talks if replies(talk)[0] == "SAY wait"} == {0}
    assert min(talk.advantage for talk in talks if replies(talk)[0] == "SAY hit") > 0


def test_forking_leaves_the_battle_as_it_would_have_been(collector):
    def script(obs):
        return max_damage(obs, "none")

    forked, plain = (collector(num_generations=2).group(0, everywhere(Scripted(script))) for _ in range(2))
    asyncio.run(credit.turn(forked))
    asyncio.run(credit.battle(plain))
    assert forked.episodes[0].log == plain.episodes[0].log


def trained_seats(experience):
    return {f"p{sample.tokens.completion[0]}" for sample in experience.samples}


def test_both_seats_are_trained_but_not_the_policy_playing_the_foes(collector):
    (step,) = collector(opponents={"self": 1}, draws_per_step=1).play([Scripted(None)], range(1))
    assert trained_seats(step) == set(SIDES[0])


def test_a_partner_from_the_mix_is_not_trained(collector):
    (step,) = collector(partners={"bot:random": 1}, draws_per_step=1).play([Scripted(None)], range(1))
    assert trained_seats(step) == {"p1"}


def test_opponents_are_drawn_by_their_weights(collector):
    ground, policy = collector(opponents={"self": 3, "bot:random": 1}), Scripted(None)
    share = sum(ground.group(number, everywhere(policy)).foes.first is policy for number in range(400)) / 400
    assert 0.68 < share < 0.82


@pytest.mark.parametrize("skip", [True, False])
def test_equal_rewards_give_no_advantage_and_are_counted(collector, skip):
    keys = {"reward": {"win": 0}, "scale_rewards": True, "skip_equal_groups": skip, "num_generations": 2}
    steps = collector(**keys).play([Scripted(None)], range(1))
    assert {sample.advantage for sample in steps[0].samples} == (set() if skip else {0})
    assert figures(steps)["equal_groups"] == 1


def test_two_ranks_play_between_them_what_one_rank_would(collector):
    ground = collector(num_generations=2)
    (whole,), (first,), (second,) = (
        ground.play([Scripted(None)], range(3, 4), *place) for place in [(0, 1), (0, 2), (1, 2)]
    )
    assert (first.draws, second.draws) == ([6], [7])
    assert first.samples + second.samples == whole.samples


async def flat_rule(group):
    return [[Credit(version.calls, 7.0) for version in await group.play_battles()]]


def message_count(outcome):
    return len(outcome.messages)


def broken_reward(outcome):
    return float("nan")


def test_a_recipe_names_its_own_credit_rule(collector):
    (step,) = collector(credit=f"{__name__}:flat_rule", num_generations=2).play([Scripted(None)], range(1))
    assert {sample.advantage for sample in step.samples} == {7.0}


def test_the_reward_adds_up_its_weighted_terms_and_the_users_own():
    weights = Reward(win=2, hp_margin=4, invalid_reply=-1, thousand_tokens=-0.5, function=f"{__name__}:message_count")
    calls = [Call(0, 1, "p1", "invalid", Reply("", completion_tokens=1000), error="empty")] * 3
    calls += [Call(0, 1, "p1", "say", Reply("", completion_tokens=500), message="a")] * 2
    assert reward_function(weights)(episode(-1, 0.25, 0, calls)) == -2 + 1 - 3 - 2 + 2


def test_a_reward_that_is_not_a_number_stops_the_run():
    with pytest.raises(PokecoordError, match="finite number"):
        reward_function(Reward(function=f"{__name__}:broken_reward"))(episode())


@pytest.mark.parametrize("advantage", [float("nan"), float("-inf"), 1e200, None])
def test_an_advantage_that_is_not_a_number_stops_the_run_and_names_the_rule(collector, advantage):
    async def broken_rule(group):
        return [[], [Credit([], advantage)]]

    with pytest.raises(PokecoordError, match="broken_rule gave the advantage"):
        collector(credit=broken_rule).play([Scripted(None)], range(1))


def test_scaling_keeps_the_proportion_of_talk_and_answers(collector):
    def script(obs):
        if obs.view.seat == "p1" and obs.may_speak and not obs.sent:
            return f"SAY {('wait', 'hit')[obs.seed % 2]}"
        return HIT if obs.received == ["hit"] or obs.seed % 2 else IDLE

    ground = collector(BULKY, scale_rewards=True, forks={"script": "max-damage", "lucks": 1, "answers": 6})
    group, scaled = replace(ground.group(0, everywhere(Scripted(script))), turns=1), Experience()
    comparisons, plain = asyncio.run(credit.message(group)), []
    for comparison in comparisons:
        ground._add_samples(scaled, group, comparison)
        if any(abs(each.advantage) > 1e-9 for each in comparison):
            plain += [each.advantage for each in comparison for _ in each.calls]
    assert any(each.advantage for each in comparisons[-1]) and any(e.advantage for c in comparisons[:-1] for e in c)
    spread = fmean(each.advantage**2 for comparison in comparisons for each in comparison) ** 0.5
    assert [sample.advantage * spread for sample in scaled.samples] == pytest.approx(plain)
