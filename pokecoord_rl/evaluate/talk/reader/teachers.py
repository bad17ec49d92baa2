"""The fixed forms in which the built-in bots speak, and so the teams that they teach. A message must fit one whole."""

import re

from pokecoord_rl.evaluate.talk.acts import AIMED, Act, Reading, Scene, Who
from pokecoord_rl.evaluate.talk.reader.clauses import Intent
from pokecoord_rl.game.prompts.replies import DAMAGE_WORDS, GUARD_WORD, PLAIN_WORD
from pokecoord_rl.game.state import dex

_HINT = "|".join([*DAMAGE_WORDS, GUARD_WORD, PLAIN_WORD, "hardest", r"(?:next)?-?\d+%(?:KO)?", r"x[\d.]+"])
_MOVE = r"(?P<move>[\w' -]{1,30}?)"
_NAME = r"[^,;!?]{1,30}?"
_FOE = r"(?P<aim>left|right)"


def _form(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_SIGNALS = {"help": Act("question"), "go": Act("agreement")}
_LABEL = _form(
    rf"(?:(?P<own_hint>{_HINT}) |\((?P<partners_hint>{_HINT})\) )?{_MOVE}"
    r"(?: (?:tera-)?(?P<aim>left|right|partner|self|foes|all|now))?(?: Tera)?"
)
"""An option's label in the brief or the compact wording. The hint of a partner's option is in brackets."""
_SWITCH = _form(rf"(?:(?:{_HINT}) )?(?:switch|revive) (?P<name>.+)")
_AT = rf"(?: (?:on the |at the |against the foe on the )?{_FOE}(?: foe| Pokémon)?| on (?P<ally>me|yourself))?"
_TERA = r"(?:Tera and |Terastallize\. )?"
_REQUESTS = [
    _form(rf"{_TERA}{asking}[.?]?(?: with Tera)?")
    for asking in (
        rf"Use \d+% {_MOVE}{_AT}(?: Tera)?",
        rf"(?:(?:Please )?use|I think you should pick|Can you try|Your best move is|How about) {_MOVE}{_AT}",
        rf"I need {_MOVE}{_AT} from you this turn",
        rf"Hit the {_FOE} foe with {_MOVE}",
        rf"Aim {_FOE} and use {_MOVE}",
        rf"{_FOE} side: {_MOVE}, please",
    )
]
_BARE = _form(rf"{_TERA}{_MOVE}{_AT}(?: with Tera)?")
_ASKS_TO_SWITCH = _form(r"(?:Switch to|Please bring in|Can you send out) (?P<name>.+?)(?: now)?[.?]?")

# `bot:talker` and `bot:search` speak whole sentences.
_DEED = (
    rf"(?:switch to (?P<name>{_NAME})|(?:Terastallize and )?use (?:Tera \+ )?{_MOVE}"
    rf"(?: on (?:(?:the )?{_FOE} (?P<foe>{_NAME})|(?P<ally>you|me|your partner)|itself|both foes|foes and ally))?)"
)
_DEEDS: dict[Intent, re.Pattern[str]] = {
    "plan": re.compile(rf"I will {_DEED}\."),
    "request": re.compile(rf"(?:You|Please) {_DEED}\."),
}
_PROPOSAL = re.compile(
    rf"(?P<seen>I see (?:left|right) {_NAME} at \d+%(?: and right {_NAME} at \d+%)?\. )?"
    r"(?P<plan>I will .{1,90}?\.)(?: (?P<request>(?:You|Please) .{1,90}?\.))?"
    r"(?P<reason> The reason: (?:[^;]*; ){0,2}looking a turn ahead puts our chances at \d+%\.)?"
)
_BRIEFING = re.compile(
    rf"(?:(?:On the (?:left|right) I see {_NAME}, level \d+, at \d+%|My own Pokémon is {_NAME})"
    r"(?:; it [^;.]+)*\. ){1,2}What is your plan\?"
    r"|I cannot see (?:a foe\. What is your plan|the foes\. What should I use)\?"
)


def read_as_taught(message: str, scene: Scene) -> Reading:
    """None if the message has none of these forms, or if the form leaves open whose move it names."""
    text = " ".join(message.split())
    if text.lower() in _SIGNALS:
        return [_SIGNALS[text.lower()]]
    if _BRIEFING.fullmatch(text):
        return [Act("information"), Act("question")]
    if found := _PROPOSAL.fullmatch(text):
        return _proposal(found, scene)
    switches: dict[Intent, re.Pattern[str]] = {"request": _ASKS_TO_SWITCH, "plan": _SWITCH}
    for intent, form in switches.items():
        if (found := form.fullmatch(text)) and _is_species(found["name"]):
            return [Act(intent)]
    readings = [_act("request", found, scene) for form in _REQUESTS if (found := form.fullmatch(text))]
    readings += [_labelled(found, scene) for form in (_LABEL, _BARE) if (found := form.fullmatch(text))]
    return next(([act] for act in readings if act), None)


def _is_species(name: str) -> bool:
    return dex.to_id(name) in dex.GEN.pokedex


def _proposal(found: re.Match[str], scene: Scene) -> Reading:
    acts = [Act("information")] * bool(found["seen"] or found["reason"])
    for intent, form in _DEEDS.items():
        if not found[intent]:
            continue
        if not (deed := form.fullmatch(found[intent])) or not _names_its_foe(deed):
            return None
        act = Act(intent) if deed["name"] and _is_species(deed["name"]) else _act(intent, deed, scene)
        if act is None:
            return None
        acts.append(act)
    return acts


def _names_its_foe(deed: re.Match[str]) -> bool:
    """Other words after the side may turn the sentence round."""
    return deed["foe"] in (None, "foe") or _is_species(deed["foe"])


def _labelled(found: re.Match[str], scene: Scene) -> Act | None:
    """A label has no verb, so it is the move of whoever knows it. If both do, its hint may tell."""
    parts, move = found.groupdict(), dex.to_id(found["move"])
    if parts.get("partners_hint") or move not in scene.own:
        return _act("request", found, scene)
    return _act("plan", found, scene) if parts.get("own_hint") or move not in scene.partners else None


def _act(intent: Intent, found: re.Match[str], scene: Scene) -> Act | None:
    parts, move = found.groupdict(), dex.to_id(found["move"] or "")
    if move not in (scene.own if intent == "plan" else scene.partners):
        return None
    aims: dict[str, Who] = {"left": "left", "right": "right"}
    aims |= dict.fromkeys(("partner", "you", "me", "your partner"), "partner")
    aim = aims.get((parts["aim"] or parts.get("ally") or "").lower())
    return Act(intent, move, aim if dex.move(move).target in AIMED else None)
