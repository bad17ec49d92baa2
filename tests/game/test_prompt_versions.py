"""What the newest prompt version tells a seat, and that the older ones stay as they were."""

import re
from hashlib import sha256

import pytest

from pokecoord_rl import BattleEnv
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.prompts.full.descriptions import describe, move_text
from pokecoord_rl.game.prompts.full.position import event_lines, state_text
from pokecoord_rl.game.state import dex
from tests.game.playing import asked, moments, mon, opening, play, prompt_of, random_opening, talk_state, text_of
from tests.game.test_narration import RAW

# The release's numbers were often false, and have been corrected in every version.
DAMAGE_HINT = re.compile(r"\((?:its best attack )?(?:(?:left |right |partner )?-?\d+%(?:, )?)+\)")


def digest(worker, **style):
    texts = sha256()
    for seed in range(3):
        for battle in moments(worker, random_opening(worker, seed), seed):
            for seat in [] if battle.ended else asked(battle):
                for sight in ("full", "field", "blind"):
                    text = text_of(battle, seat, sight, hints="damage", **style)
                    texts.update(DAMAGE_HINT.sub("(hint)", text).encode())
    return texts.hexdigest()[:16]


@pytest.mark.parametrize(("version", "released"), [(1, "a2743ba35b65b7ee"), (2, "dbec7c291e729dc9")])
def test_an_older_version_is_the_released_text(worker, version, released):
    assert digest(worker, prompt_version=version) == released


def test_an_abridged_description_keeps_every_number_and_name():
    tables = dex.showdown_tables()
    names = {entry["name"] for table in ("moves", "abilities", "items") for entry in tables[table].values()}
    pairs = [[move_text(id, version) for version in (2, 3)] for id in tables["moves"]]
    pairs += [[describe(table, id, v) for v in (2, 3)] for table in ("abilities", "items") for id in tables[table]]
    for whole, abridged in pairs:
        assert re.findall(r"[\d/.]*\d[%x]?", whole) == re.findall(r"[\d/.]*\d[%x]?", abridged)
        assert all(name in abridged for name in names if name in whole), abridged
    assert sum(len(abridged) for _, abridged in pairs) < 0.95 * sum(len(whole) for whole, _ in pairs)


def test_every_mode_and_seat_reads_the_same_descriptions_first(worker):
    with Battle(worker, random_opening(worker, 0)) as battle:
        central = prompt_of(talk_state(battle, mode="central")).sheet
        assert all(central in text_of(battle, seat) for seat in ("p1", "p3"))
        assert prompt_of(talk_state(battle, mode="no-chat")).sheet == f"{central}\n\nYou are the first player."
        assert "second player's team" not in text_of(battle, "p1", "field")


@pytest.mark.parametrize(
    ("teams", "told"),
    [
        ({"p3": [mon("Mew", "tackle,ember", item="choiceband")]}, "Ally Mew is locked into Tackle by its item."),
        ({"p2": [mon("Mew", "icywind", level=5)]}, "Icy Wind (Ice special 55, 95% accurate): 100% to lower"),
        ({"p2": [mon("Gyarados", ability="intimidate")]}, "Ability Intimidate: On switch-in"),
        ({"p2": [mon("Mew", "futuresight")]}, "Future Sight strikes your Pokémon at the end of turn 3."),
        ({"p4": [mon("Mew", "wish")]}, "Wish heals the right foe at the end of turn 2."),
        ({"p2": [mon("Iron Moth", ability="quarkdrive", item="boosterenergy")]}, ", Quark Drive on its SpA, "),
        ({"p1": [mon("Shuckle")]}, "aside: right Alomomola, left Blissey, ally Vaporeon, your Shuckle."),
        ({"p1": [mon("Shuckle", "trickroom")]}, "aside: your Shuckle, ally Vaporeon, left"),
        ({"p1": [mon("Chansey", "tailwind")]}, "aside: ally Vaporeon, your Chansey, "),
    ],
)
def test_a_seat_reads_what_teammates_talk_about(worker, teams, told):
    with Battle(worker, opening(**teams)) as battle:
        play(battle)
        assert told in text_of(battle, "p1") and told not in text_of(battle, "p1", prompt_version=1)


def test_a_pending_move_is_shown_once_until_it_lands_and_not_to_a_seat_that_did_not_see_it(worker):
    with Battle(worker, opening(p2=[mon("Mew", "futuresight")])) as battle:
        shown = []
        for _ in range(3):
            play(battle)
            shown.append([text_of(battle, seat, "split").count("Future Sight strikes") for seat in ("p1", "p3")])
    assert shown == [[1, 0], [1, 0], [0, 0]]


def test_abilities_that_foes_swap_are_swapped_if_known_and_else_unknown(worker):
    with Battle(worker, opening(p2=[mon("Gyarados", "skillswap", "intimidate")])) as battle:
        play(battle, p2="Skill Swap on your partner")
        left, right = re.findall(r"^(?:Left|Right) foe: .*", text_of(battle, "p1"), re.MULTILINE)
    assert "ability Intimidate" in right
    assert "its ability was replaced" in left and not re.search("Intimidate|Moxie", left)


@pytest.mark.parametrize(("control", "heard"), [("none", True), ("mute", False)])
def test_the_last_talk_is_recalled_as_it_arrived_also_from_a_snapshot(control, heard):
    env, prompts = BattleEnv(control=control), {}
    env.reset(options={"input_log": opening()})
    env.step("SAY Hold on.")
    env.restore(env.snapshot())
    while env.battle.turn < 4:
        prompts[env.battle.turn, env.agent_selection] = env.observe(env.agent_selection)
        env.step("CHOOSE 1")
    env.close()
    assert 'In the last talk you said: "Hold on."' in prompts[2, "p1"]
    assert ('In the last talk your partner said: "Hold on."' in prompts[2, "p3"]) == heard
    assert "Hold on" not in prompts[2, "p2"] + prompts[3, "p1"]


def test_in_split_sight_each_seat_sees_one_foe(worker):
    with Battle(worker, opening(p2=[mon("Mew", "ember")], p4=[mon("Celebi", "absorb")])) as battle:
        play(battle)
        for style in ({}, {"prompt_version": 1}, {"wording": "compact"}):
            first, second = (text_of(battle, seat, "split", hints="tactics", **style) for seat in ("p1", "p3"))
            assert "Mew" in first and not re.search("Celebi|Absorb", first)
            assert "Celebi" in second and not re.search("Mew|Ember", second)


@pytest.mark.parametrize("battles", [10, pytest.param(2000, marks=pytest.mark.full)])
def test_every_event_in_a_prompt_is_told_of_the_pokemon_that_the_log_names(worker, battles):
    """Each move, switch, faint and change of HP is found in order, and every other sentence has a subject too."""
    places, sentences = {"1": "Your", "2": "Left", "3": "Ally", "4": "Right"}, 0
    for seed in range(battles):
        for battle in moments(worker, random_opening(worker, seed), seed):
            for view in [] if battle.ended else battle.views(0, "full")[:1]:
                events, log = event_lines(view, view.recent, 2), "\n".join(view.log[view.recent :])
                names = places if view.seat == "p1" else places | {"1": "Ally", "3": "Your"}
                about = re.findall(r"^\|(?!-side)([^|]*)\|p([1-4])[ab]?: ([^|\n]*)(.*)", log, re.MULTILINE)
                told = [each for line in events for each in re.split(r"(?<!Mr)(?<!Jr)\. (?=[A-Z])", line)]
                of_pokemon = [each for each in told if each.startswith(tuple(f"{name} " for name in places.values()))]
                for each in set(told) - set(of_pokemon):
                    assert re.search(r" (began|ended|was set|cleared|swapped)\b", each), each
                left = list(of_pokemon)
                for kind, seat, name, rest in about:
                    subject, hp = f"{names[seat]} {name} ", re.match(r"\|(\d+)/100", rest)
                    must = {"move": "used ", "faint": "fainted", "switch": "came in"}.get(kind)
                    must = f"to {hp[1]}%" if hp and kind in ("-damage", "-heal") else must
                    while must and not (left[0].startswith(subject) and must in left[0]):
                        skipped = left.pop(0)
                        assert any(skipped.startswith(f"{names[s]} {n} ") for _, s, n, _ in about), skipped
                text = state_text(view, "none", view.recent, 2)
                assert all(line in text for line in events)
                assert not RAW.search("\n".join(events).replace("Porygon2", "")), events
                assert not re.search(r"\b(quarkdrive|protosynthesis|perish\d|fallen \d|typeadd)", text), text
                sentences += len(told)
    print(f"{sentences:,} sentences")
    assert sentences > 50 * battles
