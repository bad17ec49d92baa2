import pytest

from pokecoord_rl.errors import PokecoordError
from pokecoord_rl.sim.teams import draw_teams, read_teams
from tests.game.playing import moments, opening

TEAM = """\
Garchomp (F) @ Life Orb
Ability: Rough Skin
Level: 50
Tera Type: Steel
EVs: 252 Atk / 4 SpD / 252 Spe
Jolly Nature
- Earthquake
- Protect

Type: Null @ Eviolite
Ability: Battle Armor
- U-turn

Flabébé
Ability: Flower Veil
IVs: 0 Atk
- Moonblast
"""
FILE = f"=== [gen9] Sand ===\n\n{TEAM}\n=== [gen9] Folder/Other ===\n\n{TEAM.replace('Garchomp', 'Gabite')}"


@pytest.fixture
def read(worker, tmp_path):
    def teams(text):
        (tmp_path / "teams.txt").write_bytes(text.encode())
        return read_teams(worker, tmp_path / "teams.txt")

    return teams


def test_a_file_gives_teams_that_play(worker, read):
    pool = read(FILE)
    assert pool[0].startswith("Garchomp||LifeOrb|RoughSkin|Earthquake,Protect|Jolly|,252,,,4,252|F|||50|,,,,,Steel]")
    teams = draw_teams(worker, 0, pool)
    assert set(teams) == set(pool)
    *_, battle = moments(worker, opening(*(team.split("]") for team in teams)))
    assert battle.ended


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", "  \n"),
        ("\n", "\n\n"),
        ("\n\n", "\n"),
        ("\n", "\n\t"),
        (" ", "\u00a0"),
        ("=== [gen9] Sand", "\ufeff=== [gen9] Sand"),
        ("Garchomp (F)", "Chompy: 2 (Garchomp) (F)"),
        ("Flabébé", "Flabebe"),
        ("- ", "-"),
        ("- ", "\u2013 "),
        ("- ", "\u2022 "),
        ("Level:", "level:"),
        ("Tera Type: Steel", "Tera type:steel"),
        ("EVs: 252 Atk / 4 SpD / 252 Spe", "evs: 252 atk/4 spd/252 spe"),
        ("Jolly Nature", "Jolly nature"),
    ],
)
def test_teams_read_the_same_however_they_were_pasted(read, old, new):
    assert [team.lower() for team in read(FILE.replace(old, new))] == [team.lower() for team in read(FILE)]


def test_one_team_needs_no_header(read):
    assert read(TEAM) == read(FILE)[:1]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("\n", "holds no team"),
        (FILE.replace("Protect", "Protekt"), r"team 1 \('\[gen9\] Sand'\): unknown move \"Protekt\""),
        (FILE.replace("Gabite", "Gabyte"), r"team 2 .*Other.*unknown Pokémon \"gabyte\""),
        (TEAM + "\n" + TEAM, "it has 6 Pokémon, and a seat brings 3"),
        (TEAM.replace("Flabébé", "Garchomp"), "same species twice"),
        (TEAM.replace("Ability: Rough Skin\n", ""), 'Garchomp has no "Ability:"'),
        (TEAM.replace("- Moonblast", ""), "0 moves"),
        (TEAM.replace("Level: 50", "Level: 500"), "level outside"),
        (TEAM.replace("Level: 50", "Levl: 50"), "Levl: 50"),
        (TEAM.replace("252 Atk", "252 Attk"), "252 Attk"),
        (TEAM.replace("Life Orb", "Garchompite"), "does not exist in generation 9"),
    ],
)
def test_a_fault_is_named_with_its_team(read, text, line):
    with pytest.raises(PokecoordError, match=line):
        read(text)
