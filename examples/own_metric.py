"""An own metric, with its interval. From this folder it also works as `--metric own_metric:speaker_chooses_first`."""

from statistics import fmean

from pokecoord_rl import Episode, Study, run_study


def speaker_chooses_first(episode: Episode) -> float | None:
    """Of the team turns with talk, the share in which the seat that spoke first also chose first."""
    same = []
    for team_turn in episode.team_turns:
        speakers = [call.seat for call in team_turn.calls if call.kind == "say"]
        choosers = [call.seat for call in team_turn.calls if call.kind == "choose"]
        if speakers and choosers:
            same.append(speakers[0] == choosers[0])
    return fmean(same) if same else None


if __name__ == "__main__":
    study = Study(team="bot:novice", battles=20, metrics=[speaker_chooses_first])
    own = run_study(study, "runs/own-metric")["results"][0]["own_metrics"]["speaker_chooses_first"]
    low, high = own["ci95"]
    print(f"speaker chooses first: {own['mean']:.2f} ({low:.2f} to {high:.2f}) in {own['battles']} battles")
