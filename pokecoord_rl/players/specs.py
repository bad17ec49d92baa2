"""From `bot:NAME`, `hf:ID_OR_FOLDER` or `openai:MODEL@BASE_URL` to a player."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from pokecoord_rl.config import validate
from pokecoord_rl.errors import PokecoordError, nearest
from pokecoord_rl.game.settings import Sight, Style
from pokecoord_rl.inference import checkpoints
from pokecoord_rl.players.bots import READ_HINTS, SCRIPTS, Bot
from pokecoord_rl.players.llm import Model, Sampling, Teammate
from pokecoord_rl.players.player import Player

_KINDS = ("bot", "hf", "openai")
_IN_PROCESS_EXTRAS = ("top_p", "top_k")


@dataclass(frozen=True)
class Spec:
    kind: str
    name: str
    url: str
    style: Style
    sampling: Sampling
    sight: Sight
    """The sight that a checkpoint was trained with."""

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}"

    def identity(self) -> dict[str, Any]:
        """All that decides how it plays. A server's address is no part of that: it moves between jobs."""
        if self.kind == "bot":
            return {"spec": str(self), "hints": self.style.hints} if self.name in READ_HINTS else {"spec": str(self)}
        weights = checkpoints.fingerprint(self.name) if self.kind == "hf" else None
        return {"spec": str(self), "weights": weights, **self.style.model_dump(), **self.sampling.model_dump()}


def parse_spec(text: str, style: Mapping[str, Any] = {}, sampling: Mapping[str, Any] = {}) -> Spec:
    """Checks a spec without loading it. `style` and `sampling` override what a checkpoint remembers."""
    kind, colon, name = text.strip().partition(":")
    url = ""
    if kind not in _KINDS or not name:
        advice = nearest(kind, _KINDS) if colon and name else ""
        raise PokecoordError(f"A player is bot:NAME, hf:ID_OR_FOLDER or openai:MODEL@BASE_URL, not {kind!r}. {advice}")
    if kind == "bot" and name not in SCRIPTS:
        raise PokecoordError(f"Unknown bot {name!r}. {nearest(name, SCRIPTS)}")
    if kind == "openai":
        parts = re.fullmatch(r"(.+?)@(https?://.+)", name)
        if not parts:
            raise PokecoordError("A served model is written openai:MODEL@BASE_URL, the URL starting with http.")
        name, url = parts.groups()
        _check_url(url)
    card = checkpoints.Card()
    if kind == "hf":
        checkpoints.require(name)
        card = checkpoints.read_card(name)
    chosen = validate(Sampling, card.sampling.model_dump() | dict(sampling))
    if kind == "hf" and (unknown := chosen.extra.keys() - _IN_PROCESS_EXTRAS):
        raise PokecoordError(f"An hf: model takes the sampling settings top_p and top_k, not {min(unknown)}.")
    return Spec(kind, name, url, validate(Style, card.style.model_dump() | dict(style)), chosen, card.sight)


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        whole = parts.hostname and parts.port != 0 and url.isprintable() and " " not in url
    except ValueError:
        whole = False
    if not whole:
        raise PokecoordError("A server's URL needs a valid host and port, as in http://127.0.0.1:8000/v1.")
    if "@" in parts.netloc or parts.query:
        raise PokecoordError("A server's URL may hold no credentials or query. Put the key in OPENAI_API_KEY.")


class Roster:
    """Loads players, each model once. `models` supplies ones that are already in memory, by `str(spec)`."""

    def __init__(self, concurrency: int = 32, models: Mapping[str, Model] = {}) -> None:
        self._concurrency = concurrency
        self._supplied = models
        self._models: dict[tuple[str, str], Model] = {}

    def player(self, spec: Spec) -> Player:
        if spec.kind == "bot":
            return Bot(SCRIPTS[spec.name], spec.style.hints)
        key = str(spec), spec.url
        if key not in self._models:
            self._models[key] = self._load(spec)
        return Teammate(self._models[key], spec.style, spec.sampling)

    def _load(self, spec: Spec) -> Model:
        if str(spec) in self._supplied:
            return self._supplied[str(spec)]
        # Imported late: torch and the OpenAI client are slow to start.
        if spec.kind == "openai":
            from pokecoord_rl.inference.server import ServerModel

            return ServerModel(spec.name, spec.url, self._concurrency)
        from pokecoord_rl.inference.local import LocalModel

        return LocalModel.load(spec.name)
