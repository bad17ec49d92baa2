"""Puts a symbol in place of each move and Pokémon that a message names, so that phrases can be fixed patterns."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

from pokecoord_rl.evaluate.talk.acts import Scene, Who
from pokecoord_rl.game.state import dex

SYMBOLS: dict[str, Who] = {"Ⓛ": "left", "Ⓡ": "right", "Ⓢ": "speaker", "Ⓟ": "partner"}
SHARED_NAME = "Ⓧ"
"""For a name that two Pokémon on the field have."""
_NICKNAMES = {
    "aquajet": "jett?", "auroraveil": "veil", "blizzard": "blizz", "bravebird": "bb", "calmmind": "cm",
    "closecombat": "cc", "dazzlinggleam": "d-?gleam|gleam", "dracometeor": "draco", "dragondance": "dd|d-?dance",
    "earthquake": "eq|quake", "energyball": "e-?ball", "eruption": "erupt", "extremespeed": "e-?speed",
    "fakeout": "fo", "flareblitz": "blitz", "grassyglide": "glide", "helpinghand": "hh", "highhorsepower": "hhp",
    "hydropump": "hydro|pump", "knockoff": "koff|knock(?! (?:\\w+ )?out)", "makeitrain": "mir",
    "nastyplot": "np|plot", "partingshot": "pshot", "quiverdance": "qd", "shadowball": "s-?ball",
    "stealthrock": "rocks", "substitute": "sub", "suckerpunch": "sucker", "swordsdance": "sd", "tailwind": "tw",
    "thunderbolt": "t-?bolt", "thunderwave": "t-?wave", "trickroom": "tr", "voltswitch": "v-?switch",
    "willowisp": "wisp|wow|wo-?w",
}  # fmt: skip
_CONTRACTIONS = {"i'll": "i will", "ill": "i will", "i'm": "i am", "im": "i am", "i'd": "i would", "u": "you"}
_CONTRACTIONS |= {"you'll": "you will", "you're": "you are", "you'd": "you would", "dont": "don't", "do not": "don't"}
_CONTRACTIONS |= {"it's": "it is", "that's": "that is", "we're": "we are", "they're": "they are", "we'll": "we will"}
_CONTRACTIONS |= {
    "gonna": "going to",
    "pls": "please",
    "lets": "let's",
    "plz": "please",
    "ur": "your",
    "cannot": "can't",
    "i've": "i have",
    "there's": "there is",
    "now's": "now is",
    "you've": "you have",
    "it'll": "it will",
    "they'll": "they will",
}
_CONTRACTION = re.compile(rf"(?<![\w'])(?:{'|'.join(_CONTRACTIONS)})(?![\w'-])")
_SHORT_NAME = re.compile(r"((?:>|\b(?:on|into|at|vs)) )([a-z]{3,})\b")


def _plain(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.replace("’", "'").lower())
    return "".join(char for char in letters if not unicodedata.combining(char) and char not in '*`"“”')


def _spelled(name: str) -> str:
    return "[ -]?".join(map(re.escape, re.split("[ -]", _plain(name))))


@lru_cache(maxsize=4096)
def _move_pattern(move: str) -> re.Pattern[str]:
    name = _spelled(dex.move(move).name)
    forms = [name.removesuffix("e") + "(?=ing\\b)", name, *filter(None, [_NICKNAMES.get(move)])]
    return re.compile(rf"(?<![\w-])(?:{'|'.join(forms)})('?ing|'?e?d)?(?![\w-])")


@lru_cache(maxsize=4096)
def _species_pattern(species: str) -> re.Pattern[str]:
    base = dex.GEN.pokedex.get(dex.to_id(species), {}).get("baseSpecies", species)
    return re.compile(rf"(?<!\w)(?:{_spelled(species)}|{_spelled(base)})(?:-[a-z]+)*(?!\w)")


def _shortened(word: str, names: Mapping[str, str]) -> str:
    """The symbol of the one Pokémon whose name starts or ends so, as in "gyara" and "mence"."""
    spelled = {symbol: dex.to_id(species) for symbol, species in names.items()}
    meant = [
        symbol for symbol, name in spelled.items() if name.startswith(word) or (len(word) > 3 and name.endswith(word))
    ]
    return meant[0] if len(meant) == 1 else word


def with_symbols(message: str, scene: Scene) -> str:
    """In small letters, with each of the team's moves as `<id>` and each Pokémon as one of `SYMBOLS`."""
    text = _plain(message).replace("<", " ").replace(">", " ")
    found: dict[str, str] = {}
    # The longest first, so that Thunder does not take a part of Thunder Wave.
    for move in sorted({*scene.own, *scene.partners}, key=lambda move: (-len(move), move)):
        text = _move_pattern(move).sub(lambda hit: f"<_{len(found)}_>" + "ed" * (hit[1] or "").endswith("d"), text)
        found[f"<_{len(found)}_>"] = f"<{move}>"
    names = {symbol: getattr(scene, who) for symbol, who in SYMBOLS.items() if getattr(scene, who)}
    for symbol, species in names.items():
        twins = sum(bool(_species_pattern(species).fullmatch(_plain(other))) for other in names.values())
        text = _species_pattern(species).sub(SHARED_NAME if twins > 1 else symbol, text)
    text = _SHORT_NAME.sub(lambda hit: hit[1] + _shortened(hit[2], names), text)
    text = _CONTRACTION.sub(lambda hit: _CONTRACTIONS[hit[0]], text)
    return re.sub(r"<_\d+_>", lambda hit: found[hit[0]], " ".join(text.split()))
