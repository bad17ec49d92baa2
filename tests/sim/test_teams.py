import pytest

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.sim.teams import draw_teams, read_teams
from tests.game.playing import moments, opening, text_of, view_of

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
        ("Jolly Nature", "Jolly Nature (+Spe, -SpA)"),
        (" @ Life Orb\nAbility: Rough Skin", "\n[Rough Skin] @ Life Orb"),
        ("Ability: Flower Veil", "[Flower Veil]"),
        ("4 SpD / 252 Spe\nJolly Nature", "- SpA / 4 SpD / 252+ Spe (Jolly)"),
        ("4 SpD / 252 Spe", "0 SAtk / 4 SDef / 252 Spd"),
        ("252 Atk / 4 SpD / 252 Spe", "252 Attack / 4 Sp. Def / 252 Speed"),
        ("- Protect", "- Protect\n- \n- "),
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
        ("\n".join([TEAM] * 3), "it has 9 Pokémon, not 3 or 6. Start each team with"),
        (f"{FILE}\n{TEAM}", "team 2 .* has 6 Pokémon, and the teams before it 3"),
        (TEAM.replace("Garchomp (F)", "Zacian-Crowned"), "Rusted Sword"),
        pytest.param("=== a ===\nx\n" * 10_001, "limit of 10,000 teams", id="many teams"),
        pytest.param(TEAM * 200, "limit of 20,000 characters", id="a long team"),
        pytest.param("x" * 5_000_001, "limit of 5 MB", id="a large file"),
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


def test_packed_teams_read_as_exported_ones_with_or_without_a_level(read):
    packed = read(FILE)
    assert "|||||]" in packed[0] and read("\n".join(packed)) == packed


@pytest.mark.parametrize(
    ("written", "starts"),
    [
        ("Palafin-Hero\nAbility: Zero to Hero\n- Jet Punch", "Palafin|||ZerotoHero|JetPunch|"),
        ("Terapagos-Terastal\nAbility: Tera Shell\n- Rest", "Terapagos|||TeraShift|Rest|"),
        ("Zacian-Crowned @ Rusted Sword\nAbility: Intrepid Sword\n- Iron Head", "Zacian||RustedSword|"),
    ],
)
def test_a_forme_of_battle_starts_as_the_validator_has_it(worker, read, written, starts):
    (team,) = read(written + TEAM[TEAM.index("\n\nType") :])
    assert team.startswith(starts)
    with Battle(worker, opening(team.split("]"))) as battle:
        me = view_of(battle, "p1").me
        assert me.species in ("Palafin", "Terapagos-Terastal") or me.moves == ("behemothblade",)
        assert me.species in text_of(battle, "p1")


def test_ogerpon_has_the_tera_type_of_its_mask(read):
    (team,) = read(TEAM.replace("Garchomp (F) @ Life Orb", "Ogerpon-Wellspring @ Wellspring Mask"))
    assert team.split("]")[0].endswith(",Water")


def test_a_team_of_six_is_a_side_with_its_first_three_in_the_first_seat(worker, read):
    one, other = read(FILE)
    pool = read(f"=== a ===\n{TEAM}\n{TEAM.replace('Garchomp', 'Gabite')}\n=== b ===\n{TEAM}\n{TEAM}")
    deals = [draw_teams(worker, seed, pool) for seed in range(8)]
    assert {tuple(deal) for deal in deals} == {(one, one, other, one), (one, one, one, other)}
