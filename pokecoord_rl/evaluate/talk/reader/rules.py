"""Reads a message without a model. It abstains if any clause may hold a plan or a request that it missed."""

import re
from functools import lru_cache

from pokecoord_rl.evaluate.talk.acts import AIMED, Act, Reading, Scene, Who, due
from pokecoord_rl.evaluate.talk.reader import clauses, phrases
from pokecoord_rl.evaluate.talk.reader.clauses import Intent, Mention, foes_in
from pokecoord_rl.evaluate.talk.reader.naming import with_symbols
from pokecoord_rl.evaluate.talk.reader.teachers import read_as_taught
from pokecoord_rl.game.state import dex

_MOVE = re.compile(r"<(\w+)>")
_LONGEST_CLAUSE = 300


class _Unsure(Exception):
    pass


@lru_cache(maxsize=4096)
def read_by_rules(message: str, scene: Scene) -> Reading:
    if taught := read_as_taught(message, scene):
        return taught
    try:
        return _Reader(scene, with_symbols(message, scene)).read()
    except _Unsure:
        return None


class _Reader:
    def __init__(self, scene: Scene, text: str) -> None:
        self._scene, self._text = scene, text
        self._acts: list[Act] = []
        self._doubts: set[tuple[Intent, str | None]] = set()
        """What a clause may have meant. A seat makes one choice, so a plain plan or request settles its doubts."""
        self._hinted: list[Act] = []
        """Moves that are said to succeed. Beside a plain plan or request for one seat, that proposes the other's."""
        self._last_move = ""
        """What "it" stands for after a verb such as "use": the last move named alone in a clause, with its foe."""
        self._has_loose_foe = self._has_unaimed_act = False
        self._foes_named: set[Who] = set()
        """In the last sentence that named any."""
        self._sentence, self._later, self._is_question = "", False, False
        self._intent: Intent | None = None
        """Of the clause before, which a clause without a subject carries on."""

    def read(self) -> list[Act]:
        for sentence in phrases.SENTENCE.split(self._text):
            self._read_sentence(sentence)
        acts = list(dict.fromkeys(self._acts))
        if stated := due(acts, "plan") + due(acts, "request"):
            taken = {act.kind for act in stated if not act.negated} | {act.move for act in stated}
            acts += [act for act in self._hinted if act.kind not in taken and act.move not in taken]
        plans, requests = due(acts, "plan"), due(acts, "request")
        wanted, avoided = [act for act in requests if not act.negated], {act.move for act in requests if act.negated}
        if len(plans) > 1 or len(wanted) > 1 or any(act.move in avoided for act in wanted):
            raise _Unsure
        settled = {act.move for act in plans} | avoided
        for intent, move in self._doubts:
            only_urges_on = intent == "request" and move is None and avoided
            if not (plans if intent == "plan" else wanted) and move not in settled and not only_urges_on:
                raise _Unsure
        is_shared = foes_in(self._text) and phrases.ACTS_TOGETHER.search(self._text)
        if self._has_unaimed_act and (self._has_loose_foe or is_shared):
            raise _Unsure  # its target may be a foe that is named elsewhere
        return acts

    def _read_sentence(self, sentence: str) -> None:
        self._sentence, self._intent, self._later, named = sentence, None, False, set[Who]()
        self._is_question = "?" in sentence and not phrases.TAG_QUESTION.search(sentence)
        pieces = ["", *phrases.CLAUSE.split(sentence.rstrip(".!?; "))]
        for n, (joint, clause) in enumerate(zip(pieces[::2], pieces[1::2], strict=True)):
            has_proposed = any(act.kind in ("plan", "request") for act in self._acts)
            if len(clause) > _LONGEST_CLAUSE or (has_proposed and phrases.RETRACTS.search(clause)):
                raise _Unsure
            if self._is_question and phrases.ASKS_ABOUT.match(clause):
                if re.search(r"(?:can|could|would|will) you|please|i will", "".join(pieces[2 * n + 2 :])):
                    raise _Unsure
                self._acts.append(Act("question"))
                return
            clause, earlier_acts = self._with_move_named(clause), len(self._acts)
            (self._read_moves if "<" in clause else self._read_other)(joint.strip(" ,") or joint.strip(), clause)
            is_aimed = any(act.target and act.kind != "information" for act in self._acts[earlier_acts:])
            self._has_loose_foe |= bool(foes_in(clause)) and not is_aimed
            self._foes_named = (named := named | foes_in(clause)) or self._foes_named

    def _with_move_named(self, clause: str) -> str:
        if self._last_move and "<" not in clause and (found := phrases.REFERS_TO_MOVE.search(clause)):
            rest = clause[found.end() :]
            # Where the clause has an aim of its own, or forbids the move, the earlier foe is not meant.
            is_plain = phrases.ONLY_ASIDES.fullmatch(rest) and not phrases.NEGATES.search(clause)
            move = self._last_move if is_plain else self._last_move.split()[0]
            clause = f"{clause[: found.start()]}{(found[1] or found[2]).strip()} {move}{rest}"
        if moves := set(_MOVE.findall(clause)):
            foes = foes_in(clause)
            self._last_move = (
                f"<{min(moves)}>" + f" on {min(foes, default='')}" * (len(foes) == 1) if len(moves) == 1 else ""
            )
        return clause

    def _inform(self, clause: str) -> None:
        is_stated = not (self._is_question or self._later or phrases.UNSURE.search(self._sentence))
        self._acts += (is_stated and list(clauses.facts_in(clause))) or [Act("information")]
        self._intent = None

    def _read_other(self, joint: str, clause: str) -> None:
        if phrases.LATER.search(clause) or phrases.HAS_CONDITION_IN_TIME.match(clause):
            if self._intent and phrases.IS_FILLER.fullmatch(clause):
                raise _Unsure
            self._later = True
        clause = phrases.LEAD.sub("", clause, 1) or clause
        may_plan, may_ask = phrases.MAY_PLAN.search(clause), phrases.MAY_ASK.search(clause)
        if phrases.MAY_FORBID.match(clause.removeprefix("please ")):
            raise _Unsure
        if phrases.CORRECTS.search(clause):
            self._acts.append(Act("correction"))
        elif phrases.AGREES.fullmatch(clause):
            self._acts += [Act("agreement")] * (not self._is_question)
        elif phrases.IS_FILLER.fullmatch(clause):
            return
        elif may_plan or may_ask or clause == "go ahead":
            self._add_doubts(plan=bool(may_plan), request=bool(may_ask) or not may_plan)
            is_asking = phrases.YOU_DO.fullmatch(f"{clause} ")
            self._intent = "request" if is_asking else "plan" if clause.startswith("i ") else None
        elif phrases.STATES.fullmatch(clause):
            self._inform(clause)
            self._intent = "plan" if clause.startswith("i will") else None
        elif phrases.ENGLISH.search(clause) and not phrases.MAY_COMMAND.match(clause):
            self._inform(clause)
        else:
            self._add_doubts(plan=True, request=True)

    def _add_doubts(self, plan: bool, request: bool, move: str | None = None) -> None:
        intents: dict[Intent, bool] = {"plan": plan, "request": request}
        self._doubts |= {(intent, move) for intent, is_possible in intents.items() if is_possible}

    def _read_moves(self, joint: str, clause: str) -> None:
        for n, found in enumerate(_MOVE.finditer(clause)):
            move, before, after = found[1], phrases.LEAD.sub("", clause[: found.start()], 1), clause[found.end() :]
            mention = Mention(move, before, after, joint, move in self._scene.own, move in self._scene.partners)
            if before == "not " and not self._intent:
                raise _Unsure  # with nothing chosen in its place, it may be forbidden
            if mention.only_intent is None and phrases.BOTH_USE.fullmatch(before):
                self._add("plan", mention, clause)
                self._add("request", mention, clause)
            elif phrases.ALTERNATIVE.search(before) or phrases.NOT_THE_TEAMS.search(before):
                self._acts += [Act("information")] * (n == 0 and "than" not in before)
            elif (phrases.I_WONT.fullmatch(before) and mention.is_own) or (before == "no " and "from me" in after):
                self._inform(clause)
            elif n == 0 and phrases.YOU_DONT.fullmatch(before):
                self._add("request", mention, clause, negated=True)
            elif n == 0 and (intent := self._intent_of(mention)):
                self._add(intent, mention, clause)
            else:
                self._doubt(mention, clause)

    def _intent_of(self, mention: Mention) -> Intent | None:
        if phrases.PAST.search(mention.before) or mention.after.startswith("ed") or "last turn" in mention.after:
            return None
        if stated := clauses.stated_intent(mention):
            return stated
        if self._is_question and self._intent != "request":
            return None
        return clauses.implied_intent(mention, self._intent, self._sentence)

    def _doubt(self, mention: Mention, clause: str) -> None:
        """The clause tells of a move in some way that the reader does not know."""
        if mention.is_partners and phrases.NEGATES.search(mention.before) and not phrases.PAST.search(clause):
            raise _Unsure  # it may be a request not to, which no other request settles
        if phrases.LATER.search(clause) and not phrases.NOW.search(clause):
            self._later = True
        elif not mention.after.startswith("ed") and not clauses.proposes_nothing(mention, clause):
            self._add_doubts(mention.is_own, mention.is_partners, mention.move)
            self._note_hint(mention)
        self._inform(clause)

    def _note_hint(self, mention: Mention) -> None:
        is_hedged = self._later or self._is_question or phrases.UNSURE.search(self._sentence)
        intent, foes = mention.only_intent, foes_in(mention.after)
        if is_hedged or not intent or mention.before not in ("", "my ", "your "):
            return
        is_aimed = dex.move(mention.move).target in AIMED
        foes = foes or (self._foes_named if phrases.PRONOUN.search(mention.after) else set())
        if phrases.WILL_SUCCEED.match(mention.after) and (len(foes) == 1 or not is_aimed):
            self._hinted.append(Act(intent, mention.move, min(foes) if is_aimed else None))

    def _add(self, intent: Intent, mention: Mention, clause: str, negated: bool = False) -> None:
        is_known = mention.is_own if intent == "plan" else mention.is_partners
        aim = phrases.PURPOSE.split(mention.after.replace(" for now", " now").replace(" for next", " next"))[0]
        deed = clause.removesuffix(mention.after) + aim
        is_now, is_later = phrases.NOW.search(deed), phrases.LATER.search(deed)
        is_timed_elsewhere = self._later and not (is_now or is_later or self._sentence.startswith("next turn"))
        is_conditional = phrases.UNSURE.search(self._sentence) or phrases.HAS_CONDITION_IN_TIME.search(deed)
        if not is_known or is_timed_elsewhere or (is_conditional and not is_later):
            raise _Unsure
        self._later = not is_now and (self._later or bool(is_later))
        if mention.joint == "then" and self._intent == intent and not self._later:
            raise _Unsure  # this turn after Tera, or the next
        target = None if negated and not foes_in(deed) else self._target(mention)
        self._acts.append(Act(intent, mention.move, target, "later" if self._later else "this", negated))
        self._intent = None if negated else intent

    def _target(self, mention: Mention) -> Who | None:
        if dex.move(mention.move).target not in AIMED:
            return None
        before, after = mention.before.removeprefix("it is"), mention.after
        aim = phrases.PURPOSE.split(after)[0]
        named = foes_in(aim) or foes_in(before)
        if "other" in aim + before or "partner" in aim.replace("your partner", "").removeprefix(" partner"):
            raise _Unsure
        if not named and phrases.PRONOUN.search(before + (after if phrases.ONLY_ASIDES.fullmatch(aim) else aim)):
            named = self._foes_named or {"left", "right"}
        elif not named and not self._later and not re.search(r" you with $", before):
            self._has_unaimed_act = True
            has_object = re.search(r"\w+ \w+ \w+ with |\bthe\b", before + after) and not before.endswith("open with ")
            if (
                has_object
                or not phrases.ONLY_ASIDES.fullmatch(aim)
                or phrases.NAMES_A_FOE_ITS_OWN_WAY.search(self._text)
            ):
                raise _Unsure
        if len(named) > 1:
            raise _Unsure
        return next(iter(named), None)
