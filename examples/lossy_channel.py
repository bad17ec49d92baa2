"""A channel that loses half of the messages, in a team whose second seat is blind and needs them."""

import random

from pokecoord_rl import Observation, Study, run_study


def lossy(message: str, sender: Observation) -> str | None:
    return message if random.Random(sender.seed).random() < 0.5 else None


if __name__ == "__main__":
    for name, channel in (("clear", None), ("lossy", lossy)):
        study = Study(team="bot:talker", sight="blind", battles=20, talk={"channel": channel})
        result = run_study(study, f"runs/{name}")["results"][0]
        low, high = result["ci95"]
        print(f"{name}: wins {result['win_rate']:.0%} ({low:.0%} to {high:.0%})")
