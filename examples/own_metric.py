"""An own metric, with its interval. From this folder it also works as `--metric own_metric:named_by_partner`."""

from statistics import fmean

from pokecoord_rl import Episode, Study, run_study


def named_by_partner(episode: Episode) -> float | None:
    """Of the moves that were chosen, the share that the partner had named in that turn."""
    named = []
    for team_turn in episode.team_turns:
        for call in team_turn.calls:
            if call.option and call.option.move:
                heard = [other.delivered or "" for other in team_turn.calls if other.seat != call.seat]
                named.append(call.option.move in "".join(heard).lower().replace(" ", ""))
    return fmean(named) if named else None


if __name__ == "__main__":
    study = Study(team="bot:talker", battles=20, metrics=[named_by_partner])
    own = run_study(study, "runs/own-metric")["results"][0]["own_metrics"]["named_by_partner"]
    low, high = own["ci95"]
    print(f"named by the partner: {own['mean']:.2f} ({low:.2f} to {high:.2f}) in {own['battles']} battles")
