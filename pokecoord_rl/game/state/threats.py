"""What the foes are likely to do to a teammate, from what they have shown and their sets in random battles."""

from functools import cache, lru_cache
from statistics import fmean
from typing import Any

from pokecoord_rl.base.files import read_json
from pokecoord_rl.game.state import dex
from pokecoord_rl.game.state.damage import Estimate
from pokecoord_rl.sim.install import install
from pokecoord_rl.types.position import PARTNER, Option, Pokemon, View

GUARDS = ("protect", "detect", "spikyshield", "banefulbunker", "burningbulwark", "silktrap", "kingsshield", "obstruct")
_SETS_FILE = "node_modules/pokemon-showdown/dist/data/random-battles/gen9/doubles-sets.json"


@cache
def _sets() -> dict[str, Any]:
    return read_json(install() / _SETS_FILE)


@lru_cache(maxsize=8192)
def _attack_pools(species: str, shown: tuple[str, ...]) -> list[list[dex.Move]]:
    """The attacks of each set that has the moves shown."""
    entry = _sets().get(dex.to_id(species)) or _sets().get(dex.to_id(dex.species(species)["baseSpecies"]), {})
    pools = [[dex.to_id(move) for move in each["movepool"]] for each in entry.get("sets", ())]
    fitting = [pool for pool in pools if set(shown) <= set(pool) and len(shown) < 4] or [list(shown)]
    return [[move for move in map(dex.move, pool) if move.is_attack] for pool in fitting]


def threat(view: View, target: Pokemon, ally: Pokemon | None, estimate: Estimate) -> float:
    """The share of its full HP that `target` loses if each foe in sight takes its hardest hit."""

    def likely(foe: Pokemon) -> float:
        pools = _attack_pools(foe.species, foe.moves)
        moves = {move.id: move for pool in pools for move in pool}
        hits = dict(zip(moves, estimate.from_foe(view, foe, list(moves.values()), target, ally), strict=True))
        return fmean(max((hits[move.id] for move in pool), default=(0, 0))[1] for pool in pools)

    return sum(likely(foe) for team in view.foes.values() if (foe := team.active))


def partner_guards(view: View) -> list[Option]:
    known = view.partner.active.moves if view.partner.active else ()
    return [Option(f"move {move}", "move", move) for move in known if move in GUARDS]


def surely_guards(view: View, option: Option, seat: str) -> bool:
    """Protect and its kin block a turn's attacks, but mostly fail straight after they have worked."""
    if option.move not in GUARDS:
        return False
    last_turn = view.log[view.recent :]
    return not any(line.startswith(f"|-singleturn|{seat}") and line.endswith("Protect") for line in last_turn)


def blocked(view: View, option: Option, estimate: Estimate, partners: bool = False) -> float:
    """What a guard is likely to block while the teammate attacks. `partners` says that the option is the partner's."""
    user, ally = (view.partner.active, view.own.active)[:: 1 if partners else -1]
    works = surely_guards(view, option, PARTNER[view.seat] if partners else view.seat)
    return threat(view, user, ally, estimate) if works and user and ally else 0
