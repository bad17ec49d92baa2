"""A player written in Python. From this folder it also plays as `--team py:python_player:focus`."""

from pokecoord_rl import Observation, Study, run_study


def focus(obs: Observation) -> str:
    """Names the weaker foe, or takes the partner's word for it, and aims its first move there."""
    foes = {place: foe for place in ("left", "right") if (foe := obs.view.at(place))}
    target = obs.received[-1] if obs.received else min(foes, key=lambda place: foes[place].health, default="left")
    if obs.may_speak and not obs.sent and not obs.received:
        return f"SAY {target}"
    aimed = [number for number, option in enumerate(obs.view.options, 1) if option.target == target]
    return f"CHOOSE {aimed[0] if aimed else 1}"


if __name__ == "__main__":
    summary = run_study(Study(team=focus, opponent="bot:random", battles=20), "runs/focus")
    print(f"wins {summary['results'][0]['win_rate']:.0%} against random play")
