"""The rules, the talk and the question. They are the same in every prompt version."""

from collections.abc import Iterable, Iterator

from pokecoord_rl.game.prompts.labels import full_label, full_name, short_name
from pokecoord_rl.game.prompts.quoting import quoted
from pokecoord_rl.game.settings import Hints
from pokecoord_rl.types import Chose, Observation, Said
from pokecoord_rl.types.position import View
from pokecoord_rl.types.rules import TeamRules

_GAME = (
    "You are playing a generation 9 Pokémon multi battle: two players against two. Each player has three Pokémon, "
    "one on the field at a time, and may Terastallize (Tera) once. A team wins when all six foes have fainted. "
    "A benched Pokémon that is listed without HP is unhurt."
)
_SIGHT = {
    "full": "",
    "field": " You know your partner's Pokémon only as far as they have been revealed.",
    "blind": " Only one player of your team can see the foes; the other knows them as left and right.",
    "split": " The first player of your team can see only the left foe, and the second only the right foe.",
}
_CHOOSE = "CHOOSE <number>"


def rules_text(rules: TeamRules, hints: Hints) -> str:
    """The same under every control: a seat is not told that its messages may not arrive."""
    limit, commands = rules.talk.messages_per_seat, _CHOOSE
    if rules.talk.one_mind:
        talk = "You control both players of your team, and are asked for one after the other."
    elif limit:
        commands = f"SAY <message> or {_CHOOSE}"
        order = "reply at the same time, in rounds," if rules.talk.simultaneous else "take turns"
        talk = (
            f"You and your partner {order} to send a private message (up to {limit} each a turn, of at most "
            f"{rules.talk.max_characters} characters) or to choose. A choice is final and ends the talk."
        )
    else:
        talk = "You and your partner cannot talk."
    if rules.announces and not rules.talk.one_mind:
        talk += " Whoever chooses second is told the other's choice."
    if hints == "damage":
        talk += " Percentages beside options estimate damage, as a share of the target's full HP."
    if hints == "tactics":
        talk += " Percentages beside options estimate the damage dealt or blocked, as a share of full HP."
    return f"{_GAME}{_SIGHT[rules.seen]}\n{talk}\nReason briefly if you like, then end your reply with {commands}."


def talk_text(view: View, events: Iterable[Said | Chose]) -> Iterator[str]:
    for event in events:
        if isinstance(event, Chose):
            yield f"Your partner chose: {full_name(view, event.option, event.newcomer)}."
        elif event.seat != view.seat:
            yield f"Your partner says: {quoted(event.delivered or '')}"


def options_text(view: View, hints: Hints, again: bool) -> str:
    about = "Options" if "active" in view.request else "You must send in a Pokémon"
    if view.options[0].kind == "revive":
        about = "Pick a fainted Pokémon to revive"
    labels = (short_name(view, option) if again else full_label(view, option, hints) for option in view.options)
    return "\n".join([f"{about}:", *(f"{n}. {label}" for n, label in enumerate(labels, 1))])


def closing_text(obs: Observation, again: bool) -> str:
    say, choose = ("SAY", "CHOOSE") if again else ("SAY <message>", _CHOOSE)
    return f"End with {say} ({obs.messages_left} left) or {choose}." if obs.may_speak else f"End with {_CHOOSE}."
