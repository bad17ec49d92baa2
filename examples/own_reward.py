"""An own reward and an own credit rule, on the demo's recipe. `--max_steps 10` and the like shorten it."""

import sys

from pokecoord_rl import Credit, Episode, Group, run_training


def spare_the_partner(episode: Episode) -> float:
    """Added to the chance of winning."""
    return -0.2 * sum(call.option is not None and call.option.target == "partner" for call in episode.calls)


async def best_only(group: Group) -> list[list[Credit]]:
    """At each decision, pushes up only the versions with the highest reward."""

    async def versions(state):
        return [await group.decide(state, number) for number in range(group.size)]

    comparisons = []
    for branches in await group.play_forks(versions):
        best, worst = max(b.reward for b in branches), min(b.reward for b in branches)
        comparisons.append([Credit(b.calls, (best - worst) * (b.reward == best)) for b in branches])
    return comparisons


if __name__ == "__main__":
    flags = {key.removeprefix("--"): value for key, value in zip(sys.argv[1::2], sys.argv[2::2], strict=True)}
    own = {"output_dir": "runs/own-reward", "credit": best_only, "reward.function": spare_the_partner}
    print("The run is in", run_training("recipes/nano/grpo.yaml", own | flags))
