"""Hand-made and random battles on the real simulator."""

from pokecoord_rl.base.seeds import showdown_seed
from pokecoord_rl.game.battle import Battle
from pokecoord_rl.game.prompts.compose import compose
from pokecoord_rl.game.prompts.labels import full_name
from pokecoord_rl.game.settings import Style
from pokecoord_rl.game.talk import TalkState, deliver
from pokecoord_rl.players.bots import any_option
from pokecoord_rl.sim.teams import draw_teams
from pokecoord_rl.sim.worker import opening_inputs
from pokecoord_rl.types import Reply
from pokecoord_rl.types.position import side_of
from pokecoord_rl.types.rules import TeamRules

_IDLERS = (
    ("Chansey", "Wailord", "Snorlax"),
    ("Blissey", "Lapras", "Milotic"),
    ("Vaporeon", "Umbreon", "Sylveon"),
    ("Alomomola", "Hariyama", "Mudsdale"),
)


def mon(species, moves="splash", ability="runaway", item="", level=100, tera=""):
    return f"{species}||{item}|{ability}|{moves}||||||{level}|,,,,,{tera}"


def opening(p1=(), p2=(), p3=(), p4=(), luck=0):
    """Each team is filled up to three with Pokémon that only Splash."""
    teams = ([*team, *map(mon, idlers)][:3] for team, idlers in zip((p1, p2, p3, p4), _IDLERS, strict=True))
    return opening_inputs(["]".join(team) for team in teams], showdown_seed(luck))


def random_opening(worker, seed):
    return opening_inputs(draw_teams(worker, seed), showdown_seed(seed))


def view_of(battle, seat, sight="full"):
    return next(view for view in battle.views(side_of(seat), sight) if view.seat == seat)


def asked(battle):
    return [view.seat for side in (0, 1) for view in battle.views(side, "full")]


def names(view):
    return [full_name(view, option) for option in view.options]


def play(battle, **picks):
    """Seats take the option of the given name, or else their first."""
    commands = {}
    for seat in asked(battle):
        view = view_of(battle, seat)
        commands[seat] = view.options[names(view).index(picks.pop(seat)) if seat in picks else 0].command
    assert not picks
    battle.step(commands)


def talk_state(battle, side=0, channel=deliver, conversations=(), **rules):
    rules = TeamRules(**rules)
    views = battle.views(side, rules.seen)
    return TalkState.begin(rules, views, len(battle.sim.inputs), battle.refusal, channel, dict(conversations))


def prompt_of(state, **style):
    return compose(state.observe(0), Style(**style))


def answer(state, text, **style):
    return state.answer(state.observe(0), Reply(text, prompt_of(state, **style)))


def text_of(battle, seat, sight="full", **style):
    """All that the seat reads at its first call."""
    state = talk_state(battle, side_of(seat), sight=sight)
    state.waiting = [seat]
    return "\n".join(message["content"] for message in prompt_of(state, **style).messages())


def moments(worker, inputs, seed=0, script=any_option):
    """Plays a battle out, yielding it before each decision and at its end."""
    with Battle(worker, inputs) as battle:
        while not battle.ended:
            yield battle
            commands = {}
            for side in (0, 1):
                state = talk_state(battle, side, mode="no-chat")
                while state.waiting:
                    obs = state.observe(seed)
                    state.answer(obs, Reply(script(obs, "none")))
                commands |= state.commands
            battle.step(commands)
        yield battle


def finished(worker, seed, script=any_option):
    *_, battle = moments(worker, random_opening(worker, seed), seed, script)
    return battle
