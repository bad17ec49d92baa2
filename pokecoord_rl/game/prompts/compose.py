"""Composes a seat's prompt: fixed text first, then its conversation so far, within the budget."""

import re
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cache, lru_cache

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.game.prompts import brief, compact, facts
from pokecoord_rl.game.prompts.full import asking, insights
from pokecoord_rl.game.prompts.full.position import handover_text, state_text
from pokecoord_rl.game.prompts.full.sheet import sheet_text
from pokecoord_rl.game.prompts.replies import name_key
from pokecoord_rl.game.prompts.template import render
from pokecoord_rl.game.settings import Style
from pokecoord_rl.types import Conversation, Observation, Prompt, Replies
from pokecoord_rl.types.position import View

CHARACTERS_PER_TOKEN = 3
_SHORT_WORDINGS = {"facts": facts, "brief": brief, "compact": compact}
_LISTED = re.compile(r"^\d+\. (.+)$", re.MULTILINE)


def compose(obs: Observation, style: Style) -> Prompt:
    view, version = obs.view, style.prompt_version
    current = tuple(reply for reply in obs.conversation if reply.asked.at == obs.at)
    past = obs.conversation[: len(obs.conversation) - len(current)] if style.memory == "battle" else ()
    say, choices = "SAY ", _by_number(len(view.options))
    if style.template:
        rules, user = render(style.template.text, obs, style)
        sheet, shared, current = "", 0, ()  # like a short wording, it restates the position and the talk
    elif short := _SHORT_WORDINGS.get(style.wording):
        # Each call restates the position and the talk. Appending would repeat the options, most of the prompt.
        position = _position(obs, style, current)
        rules, sheet, user, current = short.RULES, "", f"{position}\n{short.talk_text(obs)}", ()
        shared, say, choices = len(position), short.SAY, _by_name(short.CHOOSE, position)
    else:
        rules, sheet = (
            asking.rules_text(obs.rules, style.hints),
            _once(view, sheet_text, obs.rules.talk.one_mind, version),
        )
        user, shared = _full_message(obs, style, past, current), 0
    if obs.respaced:
        user, shared = user.replace("\n", " \n", 1), 0  # not at an end, which chat templates trim
    if style.system:
        rules = f"{rules}\n\n{style.system.text}"
    room = style.prompt_budget * CHARACTERS_PER_TOKEN - len(rules) - len(sheet) - len(user)
    earlier = _within(room, past, current)
    replies = Replies(choices, say if obs.may_speak else None)
    return Prompt(rules, sheet, earlier, user, shared, obs.at, view.seat, len(obs.heard), len(view.log), replies)


def _once(view: View, write: Callable[..., str], *given: Hashable) -> str:
    """Every call and every branch of a turn has the same view."""
    texts: dict[Hashable, str] = view.derived.setdefault("texts", {})
    if (text := texts.get(key := (write, given))) is None:
        text = texts[key] = write(view, *given)
    return text


@cache
def _by_number(options: int) -> tuple[str, ...]:
    return tuple(f"CHOOSE {n + 1}" for n in range(options))


@lru_cache(maxsize=1024)  # every branch of a turn has the same position
def _by_name(command: str, position: str) -> tuple[str, ...]:
    """A small model cannot tie a bare number to its option, so it copies the line, unless two have one name."""
    labels = _LISTED.findall(position)
    names = list(map(name_key, labels))
    return tuple(f"{command}{label if names.count(names[n]) == 1 else n + 1}" for n, label in enumerate(labels))


def _position(obs: Observation, style: Style, current: Conversation) -> str:
    if current and (last := current[-1].asked).seat == obs.view.seat and not obs.notice:
        return last.user[: last.shared]
    return _once(obs.view, _SHORT_WORDINGS[style.wording].position_text, style.hints)


def _full_message(obs: Observation, style: Style, past: Conversation, current: Conversation) -> str:
    view, last = obs.view, current[-1].asked if current else None
    if last is None:
        since = past[-1].asked.logged if past else view.recent
        opening = _once(view, state_text, style.hints, since, style.prompt_version)
        if style.prompt_version > 1 and not past:
            opening = "\n".join([opening, *insights.last_talk(view, obs.last_talk)])
    else:
        opening = "" if last.seat == view.seat else handover_text(view, style.prompt_version)
    news = obs.heard[last.heard if last and last.seat == view.seat else 0 :]
    # A notice may be of a refusal, which changes the options.
    again = not opening and not obs.notice
    parts = [
        opening,
        "\n".join(asking.talk_text(view, news)),
        obs.notice,
        f"{_once(view, asking.options_text, style.hints, again)}\n{asking.closing_text(obs, again)}",
    ]
    return "\n\n".join(filter(None, parts))


def _within(room: int, past: Conversation, current: Conversation) -> Conversation:
    """Drops the oldest exchanges, but never the one that holds the present state."""

    def size(replies: Conversation) -> int:
        return sum(len(reply.asked.user) + len(reply.text) for reply in replies)

    if size(past + current) <= room:
        return past + current
    # Cutting deep keeps the next prompts extensions of this one, so that caches hit again.
    while past and size(past + current) > room // 2:
        oldest = past[0].asked.at
        past = tuple(reply for reply in past if reply.asked.at != oldest)
    while len(current) > 1 and size(current) > room:
        current = current[:1] + current[2:]
    if current and (excess := size(current) - room) > 0 and excess <= len(current[0].text):
        current = (replace(current[0], text=current[0].text[excess:], tokens=None),)
    if size(past + current) > room:
        raise PokecoordError("The rules, the state and the options alone exceed prompt_budget. Raise it.")
    return past + current
