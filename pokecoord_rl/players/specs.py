"""From a player's name, such as `bot:random` or `openai:MODEL@BASE_URL`, to a player."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pokecoord_rl.base.config import validate
from pokecoord_rl.base.errors import PokecoordError, nearest
from pokecoord_rl.base.files import or_shipped
from pokecoord_rl.base.plugins import Named, fingerprint, import_function, name_of
from pokecoord_rl.game.prompts.template import compiled
from pokecoord_rl.game.settings import PROMPT_VERSION, PromptVersion, Style
from pokecoord_rl.inference import checkpoints
from pokecoord_rl.inference.model import BACKENDS, Endpoint, Model, Sampling
from pokecoord_rl.players.bots import READ_HINTS, SCRIPTS, Bot
from pokecoord_rl.players.card import Card, Manner, read_card
from pokecoord_rl.players.function import FunctionPlayer
from pokecoord_rl.players.llm import Teammate
from pokecoord_rl.players.player import Player
from pokecoord_rl.players.seats import DEFAULT_KEY_VARIABLE, Seat
from pokecoord_rl.sim.value import NEWEST
from pokecoord_rl.types.rules import Sight, TeamRules

_IN_PROCESS_EXTRAS = ("top_p", "top_k", "dtype")
_DTYPES = ("float32", "bfloat16")
_CREDENTIAL = re.compile("key|token|secret|sig|passw|auth|code|credential", re.IGNORECASE)


@dataclass(frozen=True)
class Spec:
    kind: str
    name: str
    url: str
    style: Style
    sampling: Sampling
    sight: Sight
    """The sight that a checkpoint was trained with."""
    key_variable: str
    function: Callable[..., Any] | None
    rules: TeamRules | None = None
    """The mode, announcement and talk that a checkpoint was trained with, in full sight."""

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}"

    def identity(self) -> dict[str, Any]:
        """All that decides how it plays. A server's address is no part of that: it moves between jobs."""
        if (self.kind, self.name) == ("bot", "search"):
            return {"spec": str(self), "value_model": NEWEST}
        if self.kind == "bot":
            return {"spec": str(self), "hints": self.style.hints} if self.name in READ_HINTS else {"spec": str(self)}
        if self.kind == "py":
            return {"spec": str(self), "code": fingerprint(self.function), **self.style.model_dump()}
        weights = checkpoints.fingerprint(self.name) if self.kind == "hf" else None
        return {"spec": str(self), "weights": weights, **self.style.model_dump(), **self.sampling.model_dump()}

    def endpoint(self, concurrency: int) -> Endpoint:
        dtype = self.sampling.extra.get("dtype") if self.kind == "hf" else None
        return Endpoint(self.kind, self.name, self.url, self.key_variable, concurrency, dtype)

    def supplied(self, models: Mapping[str, Model]) -> str | None:
        """The key in `models` that stands for this player: its name with or without its server's address."""
        keys = (f"{self}@{self.url}", str(self)) if self.kind in BACKENDS else ()
        return next((key for key in keys if key in models), None)


def _split(text: str) -> tuple[str, str, str]:
    """The kind, the name and the server's address."""
    (kind, colon, name), kinds = text.strip().partition(":"), ("bot", "py", *BACKENDS)
    if kind not in kinds or not name:
        forms = "bot:NAME, hf:ID_OR_FOLDER, openai:MODEL@BASE_URL or py:MODULE:FUNCTION"
        raise PokecoordError(f"A player is {forms}, not {kind!r}. {nearest(kind, kinds) if colon and name else ''}")
    if kind == "bot" and name not in SCRIPTS:
        raise PokecoordError(f"Unknown bot {name!r}. {nearest(name, SCRIPTS)}")
    served = None if kind in ("bot", "py", "hf") else re.fullmatch(r"(.+?)@(https?://.+)", name)
    if served:
        _check_url(served[2])
        return kind, served[1], served[2]
    if kind == "openai":
        raise PokecoordError("A served model is written openai:MODEL@BASE_URL, the URL starting with http.")
    if kind == "hf" and (shipped := or_shipped(Path(name), "checkpoints")) != Path(name):
        return kind, str(shipped), ""
    return kind, os.path.expanduser(name) if kind == "hf" else name, ""


def card_of(player: Named) -> Card | None:
    """None unless the player is a checkpoint."""
    if not isinstance(player, str) or not player.strip().startswith("hf:"):
        return None
    return read_card(_split(player)[1])


def overridden(manner: Manner, style: Mapping[str, Any], sampling: Mapping[str, Any], seat: Seat) -> Manner:
    """The seat's own settings come last."""
    chosen = Manner(
        style=validate(Style, {**manner.style.model_dump(), **style, **seat.styled}),
        sampling=validate(Sampling, _merged(manner.sampling.model_dump() | dict(sampling), seat.sampling)),
    )
    if chosen.style.template:
        compiled(chosen.style.template.text)
    return chosen


def _merged(sampling: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    extras = sampling["extra"], own.get("extra", {})
    both = {"extra": extras[0] | extras[1]} if all(isinstance(extra, dict) for extra in extras) else {}
    return {**sampling, **own, **both}


def parse_spec(
    player: Named,
    style: Mapping[str, Any] = {},
    sampling: Mapping[str, Any] = {},
    seat: Seat | None = None,
    second: bool = False,
    prompt_version: PromptVersion = PROMPT_VERSION,
) -> Spec:
    """Checks a player without loading it. The settings override what a checkpoint remembers of its seat.

    `prompt_version` is for a player that remembers none.
    """
    kind, name, url = _split(player) if isinstance(player, str) else ("py", name_of(player), "")
    function = import_function(name if isinstance(player, str) else player, "A py: player") if kind == "py" else None
    card, seat = Card(style=Style(prompt_version=prompt_version)), seat or Seat()
    if kind == "hf":
        checkpoints.require(name)
        card = read_card(name) or card
    manner = overridden(card.second if second and card.second else card, style, sampling, seat)
    if kind == "hf" and (unknown := manner.sampling.extra.keys() - _IN_PROCESS_EXTRAS):
        raise PokecoordError(f"An hf: model takes the sampling settings dtype, top_p and top_k, not {min(unknown)}.")
    if kind == "hf" and (dtype := manner.sampling.extra.get("dtype", _DTYPES[0])) not in _DTYPES:
        raise PokecoordError(f"The dtype of an hf: model is {' or '.join(_DTYPES)}, not {dtype!r}.")
    if seat.key_variable not in ("", DEFAULT_KEY_VARIABLE) and not os.environ.get(seat.key_variable):
        raise PokecoordError(f"The key of {kind}:{name} is to come from {seat.key_variable}, which is not set.")
    rules = TeamRules(card.mode, announce=card.announce, changes=card.talk) if card.mode else None
    return Spec(kind, name, url, manner.style, manner.sampling, card.sight, seat.key_variable, function, rules)


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        whole = parts.hostname and parts.port != 0 and url.isprintable() and " " not in url
    except ValueError:
        whole = False
    if not whole:
        raise PokecoordError("A server's URL needs a valid host and port, as in http://127.0.0.1:8000/v1.")
    if "@" in parts.netloc or any(_CREDENTIAL.search(name) for name, _ in parse_qsl(parts.query)):
        raise PokecoordError(
            "A server's URL is stored with the run, so it may hold no credentials. "
            "Put the key in a variable, and name that in the seat's key_variable."
        )


def require_seated(models: Mapping[str, Model], specs: Collection[Spec]) -> None:
    if unused := models.keys() - {spec.supplied(models) for spec in specs}:
        names = ", ".join(dict.fromkeys(map(str, specs)))
        raise PokecoordError(
            f"models has a key that is no model of this study, whose players are {names}: "
            f"{min(unused).partition('@')[0]!r}. To seat a function, give it as the team, partner or opponent."
        )


class Roster:
    """Loads players, each model once. `models` supplies ones that are already in memory."""

    def __init__(
        self,
        concurrency: int = 32,
        models: Mapping[str, Model] = {},
        metered: Callable[[Model], Model] = lambda model: model,
    ) -> None:
        self._concurrency, self._supplied, self._metered = concurrency, models, metered
        self._loaded: dict[Endpoint, Model] = {}

    def player(self, spec: Spec) -> Player:
        if spec.kind == "bot":
            return Bot(SCRIPTS[spec.name], spec.style.hints)
        if spec.function:
            return FunctionPlayer(spec.function, spec.style)
        if key := spec.supplied(self._supplied):
            return Teammate(self._metered(self._supplied[key]), spec.style, spec.sampling)
        endpoint = spec.endpoint(self._concurrency)
        if endpoint not in self._loaded:
            self._loaded[endpoint] = endpoint.open()
        return Teammate(self._metered(self._loaded[endpoint]), spec.style, spec.sampling)
