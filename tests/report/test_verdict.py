"""A verdict follows its interval, and claims no more than was played."""

import pytest

from pokecoord_rl.report.sections.verdict import study_talk, talk_in_training


def arm(mode, wins, control="none", announce=True):
    name = mode + f"+{control}" * (control != "none")
    facts = {"arm": name, "mode": mode, "control": control, "announce": announce, "win_rate": wins, "valid": True}
    return facts | {"metrics": {"messages_per_turn": 1}}


def summary(a, b, reach, p_holm):
    gap = a["win_rate"] - b["win_rate"]
    pair = {"a": a["arm"], "b": b["arm"], "difference": gap, "ci95": [gap - reach, gap + reach], "p_holm": p_holm}
    return {"results": [a, b], "differences": [pair]}


HEARD, MUTED = arm("free-chat", 0.7), arm("free-chat", 0.5, "mute")


@pytest.mark.parametrize(
    ("played", "told"),
    [
        (summary(HEARD, MUTED, 0.1, 0.01), "Talk helped. In free-chat it won 70.0% heard and 50.0% muted"),
        (summary(MUTED, HEARD, 0.1, 0.01), "a difference of +20.0 points (95% interval +10.0 to +30.0)."),
        (summary(arm("free-chat", 0.3), MUTED, 0.1, 0.01), "Talk did harm."),
        (summary(HEARD, MUTED, 0.3, 0.4), "These battles cannot tell whether talk helped."),
        (summary(HEARD, MUTED, 0.19, 0.08), "comparisons are allowed for"),
        (summary(HEARD, arm("no-chat", 0.5, announce=False), 0.1, 0.01), "being told the partner's choice, helped"),
        (summary(HEARD, MUTED | {"valid": False}, 0.1, 0.01), "That takes a valid muted arm"),
    ],
)
def test_a_study_s_verdict_on_talk(played, told):
    assert told in study_talk(played)


def test_without_a_control_the_training_battles_speak_and_turns_are_weighed():
    values = [(0, 10)] * 6 + [(0.04, 30), (0, 10)]
    told = talk_in_training([{"step": n, "talk_value": v, "talk_turns": t} for n, (v, t) in enumerate(values, 1)])
    assert "--control mute" in told and "+0.0 points" in told and "+3.0 points" in told and "steps 7 to 8" in told
