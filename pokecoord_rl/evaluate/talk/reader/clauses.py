"""What one clause says, taken alone: whose move it names, at whom it aims, and which fact it states."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from pokecoord_rl.evaluate.talk.acts import Act, Fact, Who
from pokecoord_rl.evaluate.talk.reader import phrases
from pokecoord_rl.evaluate.talk.reader.naming import SYMBOLS
from pokecoord_rl.game.state import dex

Intent = Literal["plan", "request"]
_FOE = re.compile(rf"(?<!\w){phrases.FOE}(?!\w)")
_FACTS: dict[str, Fact] = {"sup": "super_effective", "wea": "super_effective", "neu": "neutral", "imm": "immune"}
_FACTS |= {"res": "resisted", "not": "resisted"}


class Mention(NamedTuple):
    """A move in a clause, with the words around it."""

    move: str
    before: str
    after: str
    joint: str
    """The word or mark that joins the clause to the one before."""
    is_own: bool
    is_partners: bool

    @property
    def only_intent(self) -> Intent | None:
        """What naming it can mean, if only one of the two knows it."""
        return None if self.is_own == self.is_partners else "plan" if self.is_own else "request"


def foes_in(text: str) -> set[Who]:
    sides = (re.findall(r"[ⓁⓇ]|\bleft\b|\bright\b", phrase[0]) for phrase in _FOE.finditer(text))
    return {"left" if word in ("Ⓛ", "left") else "right" for words in sides for word in words}


def _whom(phrase: str) -> Sequence[Who]:
    if phrase.startswith(("both", "the")) and not _FOE.fullmatch(phrase):
        return "left", "right"
    own: dict[str, Who] = {"i": "speaker", "me": "speaker", "you": "partner", **SYMBOLS}
    return [own[phrase]] if phrase in own else sorted(foes_in(phrase))


def facts_in(clause: str) -> Iterator[Act]:
    for found in filter(None, (pattern.fullmatch(clause) for pattern in phrases.MATCHUPS)):
        attack = found["attack"]
        if attack.startswith("<") or attack.upper() in dex.GEN.type_chart:
            move, fact = attack[1:-1] if attack.startswith("<") else attack.title(), _FACTS[found["fact"][:3]]
            yield from (Act("information", move, foe, fact=fact) for foe in _whom(found["foes"]))
    if speed := phrases.SPEED.fullmatch(clause):
        for pair in ((one, other) for one in _whom(speed["one"]) for other in _whom(speed["other"])):
            faster, slower = pair[:: -1 if speed["word"] == "slower" else 1]
            yield Act("information", target=slower, fact="faster", subject=faster)


def proposes_nothing(mention: Mention, clause: str) -> bool:
    """A move that is said to do well may be proposed by that. One that did well once, or does badly, is not."""
    fares_badly = any(act.fact != "super_effective" for act in facts_in(clause))
    return bool(fares_badly or phrases.DOES_BADLY.match(mention.after) or phrases.ONLY_TELLS.search(clause))


def _is_the_means(words: str, others: str) -> bool:
    """Whether the words between a subject and a move leave it the subject's own deed."""
    is_others = re.search(rf"\b{others} (?:\w+ )?$", words)
    is_kept = phrases.HOLDS_BACK.search(words) and not re.search(r" (?:with|using) ", words)
    return bool(phrases.IS_THE_MEANS.fullmatch(words)) and not (is_others or is_kept or phrases.NEGATES.search(words))


def stated_intent(mention: Mention) -> Intent | None:
    """Where the clause has a subject that says whose deed the move is."""
    before, after = mention.before, mention.after
    if (asked := phrases.YOU_DO.fullmatch(before)) and not before.startswith("i need to"):
        names_nobody = "you" not in before and before.startswith(("i ", "we "))
        is_partners = mention.only_intent == "request" if names_nobody else mention.is_partners
        return "request" if is_partners and _is_the_means(asked["means"], "my") else None
    if planned := phrases.I_WILL.fullmatch(before):
        has_verb = not planned["means"] or not re.fullmatch(r"(?:i|i am|me) ", before.removesuffix(planned["means"]))
        return "plan" if mention.is_own and has_verb and _is_the_means(planned["means"], "your") else None
    if phrases.RECEIVES.fullmatch(before):
        return "plan" if mention.only_intent == "plan" or before.endswith("my ") else None
    if before in ("", "my ", "your ") and phrases.IS_CHOSEN.match(after):
        if re.search(r"\bfrom you\b", after):
            return "request" if mention.is_partners else None
        is_mine = before == "my " or " my " in after or phrases.FROM_ME.search(after)
        return "plan" if is_mine else "request" if before else mention.only_intent
    return None


def implied_intent(mention: Mention, carried_on: Intent | None, sentence: str) -> Intent | None:
    """Where it has none. `carried_on` is the intent of the clause before."""
    move, before, after, joint, *_ = mention
    only, is_bare = mention.only_intent, phrases.BARE.fullmatch(before)
    if is_bare or phrases.WITH_ARTICLE.fullmatch(before):
        if not phrases.GOES_ON.match(after) or phrases.IS_DESCRIBED.match(after):
            return None
        if phrases.FROM_ME.search(after) and mention.is_own:
            return "plan"
        # A bare move is the partner's if the speaker goes on to say what it will do meanwhile.
        is_asked = phrases.FROM_YOU.search(after) or re.search(rf"<{move}>[^<]*(?:, please| while i )", sentence)
        is_advised = joint == "so" and not only and re.search(rf"\byou\b[^<]*so <{move}>", sentence)
        if (is_asked or is_advised) and mention.is_partners:
            return "request"
        if joint in ("and", "&", "+", "then") and carried_on and only in (None, carried_on):
            return carried_on
        return only if is_bare and (after or joint not in ("and", "&", "or", ",")) else None  # else it may end a list
    if phrases.UNDER_WAY.fullmatch(before) and not before.startswith("nothing"):
        is_mine = mention.is_own and (only or before.split()[0].endswith("ing"))
        return "plan" if is_mine and _is_the_means(before, "your") else None
    if not phrases.IMPERATIVE.fullmatch(before):
        return None
    if joint in ("and", "&", "then") and carried_on == "plan" and mention.is_own:
        return "plan" if _is_the_means(before, "your") else None
    return "request" if mention.is_partners and _is_the_means(before, "my") else None
