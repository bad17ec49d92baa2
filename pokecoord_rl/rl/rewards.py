"""What a battle, or a fork of one, was worth to the team."""

import re
from collections.abc import Callable
from statistics import fmean

from pokecoord_rl.base.plugins import import_function, name_of
from pokecoord_rl.base.watchdog import Watchdog
from pokecoord_rl.evaluate.own_metrics import finite
from pokecoord_rl.game.prompts.mentions import mentions, names_tera
from pokecoord_rl.rl.settings import Reward
from pokecoord_rl.types import Call, Episode, TeamTurn
from pokecoord_rl.types.position import PARTNER


def reward_function(weights: Reward) -> Callable[[Episode], float]:
    own = import_function(weights.function, "reward.function") if weights.function else None
    watchdog = Watchdog(f"the reward {name_of(weights.function or '')}")

    def reward(episode: Episode) -> float:
        expected_result = episode.result if episode.win_chance is None else 2 * episode.win_chance - 1
        tokens = sum(call.reply.completion_tokens or 0 for call in episode.calls)
        return (
            (finite(watchdog.call(lambda: own(episode)), own, "reward") if own else 0)
            + weights.win * expected_result
            + weights.hp_margin * episode.hp_margin
            + weights.invalid_reply * episode.invalid_replies
            + weights.misquoted_option * sum(map(_misquotes, episode.calls))
            + (weights.no_request_followed and weights.no_request_followed * _share_unheeded(episode))
            + weights.thousand_tokens * tokens / 1000
        )

    return reward


def _misquotes(call: Call) -> bool:
    named = re.fullmatch(r"choose (?!\d+\W*$)(.+)", call.reply.text.strip(), re.IGNORECASE)
    return bool(named and call.reply.prompt and not call.error and f". {named[1]}\n" not in call.reply.prompt.user)


def _share_unheeded(episode: Episode) -> float:
    """Of the turns in which both seats were asked. A share, so that a short battle earns no more than a long one."""
    both = [team_turn for team_turn in episode.team_turns if len({call.seat for call in team_turn.calls}) == 2]
    return 1 - fmean(map(_follows_a_request, both)) if both else 0


def _follows_a_request(team_turn: TeamTurn) -> bool:
    """Only the last message that reached a seat counts, and the last move in it, so listing them all earns nothing."""
    last: dict[str, str] = {}
    for call in team_turn.calls:
        if call.option and not call.fallback and call.seat in last:
            request, option = mentions(last[call.seat], (), call.moves)[1], call.option
            if request and request.matches(option.move, option.target) and option.tera == names_tera(last[call.seat]):
                return True
        if call.delivered is not None:
            last[PARTNER[call.seat]] = call.delivered
    return False
