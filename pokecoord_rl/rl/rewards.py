"""What a battle, or a fork of one, was worth to the team."""

import re
from collections.abc import Callable

from pokecoord_rl.analysis.own_metrics import finite
from pokecoord_rl.plugins import import_function
from pokecoord_rl.rl.settings import Reward
from pokecoord_rl.types import Call, Episode


def reward_function(weights: Reward) -> Callable[[Episode], float]:
    own = import_function(weights.function, "reward.function") if weights.function else None

    def reward(episode: Episode) -> float:
        expected_result = episode.result if episode.win_chance is None else 2 * episode.win_chance - 1
        tokens = sum(call.reply.completion_tokens or 0 for call in episode.calls)
        return (
            (finite(own(episode), own, "reward") if own else 0)
            + weights.win * expected_result
            + weights.hp_margin * episode.hp_margin
            + weights.invalid_reply * episode.invalid_replies
            + weights.misquoted_option * sum(map(_misquotes, episode.calls))
            + weights.thousand_tokens * tokens / 1000
        )

    return reward


def _misquotes(call: Call) -> bool:
    named = re.fullmatch(r"choose (?!\d+\W*$)(.+)", call.reply.text.strip(), re.IGNORECASE)
    return bool(named and call.reply.prompt and not call.error and f". {named[1]}\n" not in call.reply.prompt.user)
