"""What each of a seat's options is worth in forks, against the max-damage bot's choices."""

from collections.abc import Sequence
from statistics import fmean

from pokecoord_rl.base.seeds import showdown_seed
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.players.bots import hardest_hit
from pokecoord_rl.sim.forks import Fork, Playout, score
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.types import Chose, Said
from pokecoord_rl.types.position import Option, View, side_of


def option_scores(
    worker: Worker, battle: Battle, view: View, heard: Sequence[Said | Chose], playout: Playout, lucks: int, seed: int
) -> dict[Option, float]:
    """From -1 to 1. The playout's script stands in for a partner who has not been heard to choose."""
    side = side_of(view.seat)
    others = {foe.seat: hardest_hit(battle.accepted(foe)).command for foe in battle.views(1 - side, "full")}
    others |= {event.seat: event.option.command for event in heard if isinstance(event, Chose)}
    legal = battle.accepted(view).options
    options = [option for option in view.options if option in legal]
    if not options:  # a hidden effect leaves only Struggle, which the seat learns by trying a move
        return {view.options[0]: 0}
    versions = [others | {view.seat: option.command} for option in options]
    seeds = [showdown_seed(seed, "options", n) for n in range(lucks)]
    (standings,) = score(worker, battle.sim.inputs, [Fork(len(battle.sim.inputs), versions, seeds, playout)])
    endings = ([standing.seen_from(side) for standing in by_luck] for by_luck in standings)
    return {
        option: fmean(ending.expected_result if playout.value_model else ending.hp_margin for ending in own)
        for option, own in zip(options, endings, strict=True)
    }
