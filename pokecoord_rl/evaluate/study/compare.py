"""Two finished runs on the same draws, such as a model before and after training."""

from pathlib import Path
from typing import NamedTuple, TypedDict

from pokecoord_rl.base.config import differences
from pokecoord_rl.base.errors import PokecoordError, nearest
from pokecoord_rl.evaluate import stats
from pokecoord_rl.evaluate.results import ArmResult, Played, Summary
from pokecoord_rl.evaluate.study.folder import read_summary
from pokecoord_rl.evaluate.study.summary import Tally
from pokecoord_rl.evaluate.validity import Validity, validity_of
from pokecoord_rl.rollout.records import read_episodes

CONTROLLED = {"mute": "muted", "swap": "swapped"}


class Change(TypedDict):
    before: float
    after: float
    difference: float
    ci95: list[float]


class Comparison(TypedDict):
    arms: list[str]
    battles: int
    changed: list[str]
    """Every setting in which the runs differ."""
    win_rate: Change
    hp_margin: Change
    validity: list[Validity]
    """Before and after."""


def draw_settings(settings: Played) -> dict[str, object]:
    """Runs that agree in these have the same battle under the same draw and side."""
    return {key: settings.get(key) for key in ("stream", "seed", "teams", "showdown_version")}


def compare(
    before_dir: str | Path, after_dir: str | Path, arm: str | None = None, after_arm: str | None = None
) -> Comparison:
    """After less before, paired by draw."""
    folders = Path(before_dir), Path(after_dir)
    summaries = [read_summary(folder) for folder in folders]
    settings = [summary["settings"] for summary in summaries]
    draws = [draw_settings(each) | {"battles": each["battles"]} for each in settings]
    if other := differences(draws[0], draws[1]):
        raise PokecoordError(f"The runs are on different draws: in {before_dir}, {'; '.join(other)}.")
    arms = list(map(_arm, folders, summaries, (arm, after_arm or arm)))
    battles = settings[0]["battles"]
    before, after = (read_tally(folder, name, battles) for folder, name in zip(folders, arms, strict=True))
    margin = stats.mean_estimate((after.margins - before.margins).mean(axis=1), bound=2.0)
    return {
        "arms": arms,
        "battles": battles,
        "changed": differences(settings[1], settings[0]),
        "win_rate": _change(before.wins.mean(), after.wins.mean(), stats.rate_difference(after.shares, before.shares)),
        "hp_margin": _change(before.margins.mean(), after.margins.mean(), margin),
        "validity": [
            next(validity_of(result) for result in summary["results"] if result["arm"] == name)
            for summary, name in zip(summaries, arms, strict=True)
        ],
    }


class TalkWorth(NamedTuple):
    """The win rates of a team as it is heard and under a control, on the same draws."""

    control: str
    heard: float
    controlled: float
    difference: float
    ci95: list[float]
    validity: tuple[Validity, Validity]

    @property
    def valid(self) -> bool:
        return all(each["valid"] for each in self.validity)


def talk_worth(summary: Summary) -> list[TalkWorth]:
    """For each control of a checkpoint's study, which has one mode and the heard arm first."""
    heard, *others = summary["results"]
    pairs = {row["b"]: row for row in summary["differences"] if row["a"] == heard["arm"]}
    return [
        TalkWorth(each["control"], heard["win_rate"], each["win_rate"], pair["difference"], pair["ci95"], (heard, each))
        for each in others
        if each["control"] != "none" and (pair := pairs[each["arm"]])
    ]


def worth_gained(before_dir: Path, after_dir: Path, control: str) -> stats.Estimate:
    """How far that difference moved between two checkpoints of a run, paired by draw."""
    worths = []
    for folder in (before_dir, after_dir):
        results = read_summary(folder)["results"]
        arms: dict[str, ArmResult] = {each["control"]: each for each in results}
        heard, controlled = (read_tally(folder, arms[key]["arm"], arms[key]["battles"]) for key in ("none", control))
        worths.append(heard.shares - controlled.shares)
    return stats.mean_estimate(worths[1] - worths[0], bound=2.0, step=0.5)


def _arm(folder: Path, summary: Summary, wanted: str | None) -> str:
    names = [result["arm"] for result in summary["results"]]
    if wanted is None and len(names) > 1:
        raise PokecoordError(f"{folder} has several arms. Pick one with --arm: {', '.join(names)}.")
    if wanted is not None and wanted not in names:
        raise PokecoordError(f"{folder} has no arm {wanted!r}. {nearest(wanted, names)}")
    return wanted or names[0]


def read_tally(folder: Path, arm: str, battles: int) -> Tally:
    """One arm of a finished run."""
    tally = Tally(battles // 2)
    for episode in read_episodes(folder):
        if episode.arm == arm and episode.draw < battles // 2:
            tally.add(episode)
    if tally.sums["battles"] != battles:
        raise PokecoordError(f"{folder} has {tally.sums['battles']} battles of {arm}, not {battles}. Resume the run.")
    return tally


def _change(before: float, after: float, estimate: stats.Estimate) -> Change:
    return {"before": float(before), "after": float(after), "difference": estimate.mean, "ci95": estimate.ci95}
