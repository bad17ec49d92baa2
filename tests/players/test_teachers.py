import random
from collections import Counter

from scipy.stats import chisquare

from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.prompts.mentions import requested
from pokecoord_rl.players.bots import SCRIPTS
from pokecoord_rl.players.teachers.requests import any_request
from pokecoord_rl.types import Reply
from tests.game.playing import mon, opening, talk_state, view_of

TEAMS = {"p2": [mon("Gyarados")], "p3": [mon("Mew", "thunderbolt,surf,protect", tera="Electric")]}


def test_the_apprentice_asks_for_each_move_equally_often(worker):
    with Battle(worker, opening(**TEAMS)) as battle:
        state = talk_state(battle, sight="blind")
        counts = Counter(SCRIPTS["apprentice"](state.observe(seed), "damage") for seed in range(600))
    assert len(counts) == 6
    assert chisquare(list(counts.values())).pvalue > 0.01


def test_a_blind_apprentice_that_hears_nothing_neither_hits_its_partner_nor_switches(worker):
    """No request names such an option, so a muted team that took one would lose to a team that talks nonsense."""
    with Battle(worker, opening(p3=[mon("Mew", "thunderbolt,protect,toxic", tera="Electric")])) as battle:
        state = talk_state(battle, sight="blind")
        state.waiting = ["p3"]
        obs = state.observe(0)
    replies = {SCRIPTS["apprentice"](obs._replace(seed=seed), "damage") for seed in range(200)}
    taken = [obs.view.options[int(reply.removeprefix("CHOOSE ")) - 1] for reply in replies]
    assert {option.move for option in taken} == {"thunderbolt", "protect"}
    assert {option.target for option in taken if option.move == "thunderbolt"} == {"left", "right"}


def test_the_reckoner_asks_for_the_largest_percentage_and_is_obeyed(worker):
    with Battle(worker, opening(p2=[mon("Blissey")], p4=[mon("Slowbro")], p3=TEAMS["p3"])) as battle:
        state = talk_state(battle, mode="one-message", sight="blind")
        for _ in range(2):
            obs = state.observe(0)
            state.answer(obs, Reply(SCRIPTS["reckoner"](obs, "damage")))
    assert state.calls[0].message.endswith("% Thunderbolt right Tera")
    assert state.commands["p3"] == "move thunderbolt 2 terastallize"


def test_every_phrasing_of_a_request_names_its_option(worker):
    with Battle(worker, opening(**TEAMS)) as battle:
        view, rng = view_of(battle, "p3", "blind"), random.Random(0)
    for option in (option for option in view.options if option.move and option.target != "partner"):
        for _ in range(30):
            assert requested(any_request(view, option, rng), view.options) == [option]
