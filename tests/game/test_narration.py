import re

import pytest

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.state.narration import Narrator
from tests.game.playing import finished, mon, opening, play


def told(worker, picks={}, **teams):  # noqa: B006
    with Battle(worker, opening(**teams)) as battle:
        play(battle, **picks)
        return "\n".join(Narrator("p1").lines(battle.tracker.lines))


@pytest.mark.parametrize(
    ("teams", "sentences"),
    [
        (
            {"p1": [mon("Mew", "doubleedge", item="lifeorb", level=50)]},
            r"Blissey fell to \d+%\. Your Mew fell to \d+% from recoil\. Your Mew fell to \d+% from its Life Orb\.",
        ),
        ({"p1": [mon("Mew", "superpower", level=20)]}, r"fell to \d+%\. Your Mew lost 1 Atk and lost 1 Def\."),
        ({"p1": [mon("Mew", "willowisp", "noguard")]}, r"\nLeft Blissey fell to 94% from its burn\."),
        ({"p1": [mon("Mew", "stealthrock")]}, r"Your Mew used Stealth Rock\. Stealth Rock was set on the foes' side\."),
        ({"p1": [mon("Pelipper", ability="drizzle")]}, r"Rain began through your Pelipper's Drizzle\."),
        ({"p2": [mon("Iron Moth", ability="quarkdrive", item="boosterenergy")]}, r"Quark Drive on its SpA"),
        (
            {"p1": [mon("Shuckle", "swift")], "p4": [mon("Mew", "dig")]},
            r"Your Shuckle used Swift and missed right Mew\. Left Blissey fell",
        ),
    ],
)
def test_each_event_names_whose_it_is(worker, teams, sentences):
    assert re.search(sentences, told(worker, **teams))


RAW = re.compile(
    r"p[1-4][ab]?:|[\[|{]|\b(?:brn|psn|tox|par|slp|frz|atk|def|spa|spd|spe|move:|item:|ability:)\b|[a-z]\d|quarkdrive"
)


@pytest.mark.parametrize("battles", [30, pytest.param(2000, marks=pytest.mark.full)])
def test_every_event_has_the_subject_that_the_log_gives_it_and_no_raw_id(worker, battles):
    narrator = Narrator("p1")
    for seed in range(battles):
        for line in finished(worker, seed).tracker.lines:
            for sentence in narrator.lines([line]):
                subject = re.match(r"\|[^|]*\|p([1-4])[ab]?: ([^|]*)", line)
                if subject and not line.startswith("|-side"):
                    place = ["Your", "Left", "Ally", "Right"][int(subject[1]) - 1]
                    assert sentence.startswith(f"{place} {subject[2]} "), line
                assert not RAW.search(sentence.replace("Porygon2", "")), line
