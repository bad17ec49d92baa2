"""What each sight shows, and what it must not."""

import re

import pytest

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.prompts.full.position import state_text
from pokecoord_rl.game.state import dex
from tests.game.playing import moments, mon, opening, play, random_opening, text_of

STYLES = [
    {"wording": wording, "hints": hints} for wording in ("full", "compact") for hints in ("none", "types", "damage")
]


def texts(worker, seat, sight, **teams):
    """Everything that the seat could read over two turns, in every style."""
    read = []
    with Battle(worker, opening(**teams)) as battle:
        for _ in range(3):
            read += [text_of(battle, seat, sight, **style) for style in STYLES]
            play(battle)
    return read


PLAIN = [mon("Gyarados", "splash,surf", "moxie", "choiceband", tera="Flying"), mon("Pikachu"), mon("Abra")]
OTHER = [mon("Gyarados", "splash,bite", "runaway", "lumberry", tera="Ground"), mon("Ralts"), mon("Natu")]


def test_a_seats_text_does_not_depend_on_what_a_foe_has_not_revealed(worker):
    ours = [mon("Mew", "tackle,thunderbolt")]
    assert texts(worker, "p1", "full", p1=ours, p2=PLAIN) == texts(worker, "p1", "full", p1=ours, p2=OTHER)


def test_a_foes_hp_is_a_percentage(worker):
    with Battle(worker, opening(p1=[mon("Mew", "seismictoss")])) as battle:
        play(battle)
        assert "Blissey 551/651 HP" in text_of(battle, "p2")
        assert "Blissey 85%" in text_of(battle, "p1")
        assert not re.search("551|651", text_of(battle, "p1"))


def test_the_partners_secrets_show_in_full_sight_and_not_in_field_sight(worker):
    assert texts(worker, "p1", "field", p3=PLAIN) == texts(worker, "p1", "field", p3=OTHER)
    assert all(word in texts(worker, "p1", "full", p3=PLAIN)[0] for word in ("Surf", "Choice Band", "Moxie", "Abra"))


def test_a_blind_seats_text_does_not_depend_on_who_the_foes_are(worker):
    ours = {"p3": [mon("Mew", "thunderbolt,earthquake", level=20)]}
    one, other = ({"p2": [mon(*foe)], **ours} for foe in (("Swampert", "agility"), ("Lugia", "irondefense")))
    assert texts(worker, "p3", "blind", **one) == texts(worker, "p3", "blind", **other)
    assert texts(worker, "p1", "blind", **one) != texts(worker, "p1", "blind", **other)


@pytest.mark.parametrize("battles", [20, pytest.param(100, marks=pytest.mark.full)])
def test_a_blind_seat_is_told_no_name_move_ability_or_item_of_a_foe(worker, battles):
    leaks = set()
    for seed in range(battles):
        secrets = None
        for battle in moments(worker, random_opening(worker, seed), seed):
            if secrets is None:
                secrets = belongings(battle, "p2", "p4") - belongings(battle, "p1", "p3")
            if battle.ended or "Dancer" in belongings(battle, "p1", "p3"):
                break  # which repeats the foes' dances
            if any(battle.tracker.active[seat].copied for seat in ("p1", "p3")):
                break  # a Pokémon that transforms knows what it has become
            for view in battle.views(0, "blind"):
                ours = " ".join(belongings(battle, "p1", "p3"))  # as does one that takes an item or an ability
                secrets = {secret for secret in secrets if secret not in ours}
                if view.blind:
                    text = "\n".join(state_text(view, "damage", view.recent, version) for version in (1, 2))
                    felt = " ".join([*view.me.effects, *view.partner.members[0].effects])
                    felt += " ".join(effect.name for effect in (*view.field, *view.own_side, *view.foe_side))
                    told = (line for line in text.splitlines() if not SUFFERED.search(line))
                    leaks |= {(seed, s, line) for line in told for s in secrets if s in line and s not in felt}
    assert not leaks, "\n".join(map(str, sorted(leaks)))


SUFFERED = re.compile(r"is (under|out of)|began|ended|(came|longer) under|was set on")


def belongings(battle, *seats):
    names = set()
    for member in (member for seat in seats for member in battle.sim.requests[seat]["side"]["pokemon"]):
        names |= {
            member["ident"][4:],
            dex.name_of("abilities", member["ability"]),
            dex.name_of("items", member["item"]),
        }
        names |= {dex.name_of("moves", move) for move in member["moves"]}
    return names - {""}


def test_the_text_describes_the_seats_kit_and_tells_the_last_turn(worker):
    with Battle(worker, opening(p1=[mon("Mew", "thunderwave,aurasphere", "noguard", "leftovers")])) as battle:
        play(battle, p1="Aura Sphere on left Blissey")
        assert re.search(
            r"your Mew used Aura Sphere on left Blissey: it was weak to it, fell to \d+%",
            text_of(battle, "p1", prompt_version=1),
        )
        play(battle)
        text = text_of(battle, "p1", hints="types")
    assert "Item Leftovers: At end of every turn" in text
    assert "Aura Sphere (Fighting special 80)" in text
    assert re.search(r"Left foe: Blissey \d+%, Normal, .*paralyzed", text)
    assert "Aura Sphere on left Blissey (x2 on left)" in text


def test_a_guide_reads_the_attacks_that_tera_strengthens_until_its_partner_has_used_it(worker):
    def listed(battle):
        line = text_of(battle, "p1", "blind", wording="compact").partition("partner-can: ")[2].splitlines()[0]
        return set(re.findall(r"\S+ \S+", line))

    plain = {f"{move} {place}" for move in ("Bite", "Tackle") for place in ("left", "right")}
    with Battle(worker, opening(p3=[mon("Mew", "bite,tackle,splash", tera="Dark")])) as battle:
        assert listed(battle) == plain | {"Bite tera-left", "Bite tera-right"}
        play(battle, p3="Tera + Splash")
        assert listed(battle) == plain
