"""One Pokémon as the public log shows it."""

from functools import lru_cache

from poke_env.battle import Pokemon as PokeEnvPokemon
from poke_env.battle import PokemonType

from pokecoord_rl.game.state import dex

_TYPE_NAMES = {type_: type_.name.title() for type_ in PokemonType} | {PokemonType.THREE_QUESTION_MARKS: "???"}
# As One is announced under all of these names.
_AS_ONE = ("asone", "unnerve", "chillingneigh", "grimneigh")
# Effects that Baton Pass hands on and that the log announces.
_PASSED = {"Substitute", "confusion", "Leech Seed", "Aqua Ring", "Ingrain", "Focus Energy", "Curse", "Magnet Rise"}
_PASSED |= {"Heal Block", "Taunt", "Power Trick", "Dragon Cheer", "Throat Chop", "Tar Shot", "Charge", "No Retreat"}


@lru_cache(maxsize=4096)
def parse_details(details: str) -> tuple[str, int, str | None]:
    """Species, level and Tera type of `Palkia, L74, M, tera:Water`."""
    species, *rest = details.split(", ")
    level = next((int(part[1:]) for part in rest if part[0] == "L"), 100)
    return species, level, next((part[5:] for part in rest if part.startswith("tera:")), None)


@lru_cache(maxsize=4096)
def _types_of(species: str) -> tuple[PokemonType, PokemonType | None]:
    first, *second = map(PokemonType.from_name, dex.species(species)["types"])
    return first, second[0] if second else None


class Tracked(PokeEnvPokemon):
    """poke-env follows HP, status, types, boosts and Tera. Added here is what it drops or guesses."""

    def __init__(self, seat: str, name: str, details: str) -> None:
        super().__init__(9, name=name, details=details)
        self.seat = seat
        self.forme = self.lasting_forme = parse_details(details)[0]
        self.copied: str | None = None
        self.copied_level = 0
        self.shown_moves: tuple[str, ...] = ()
        self.shown_item: str | None = None
        """None while unknown, empty once known to be gone."""
        self.own_ability: str | None = None
        self.gained_ability: str | None = None
        """Replaces its own until it leaves the field; empty if it is not known what it gained."""
        self.traded_ability = ""
        """What a Skill Swap between allies gave it, which the log does not name, if that was known before."""
        self.volatiles: dict[str, str] = {}
        self.has_acted = self.roosting = False
        self.last_pick, self.guarded_in = "", -1
        """Since it came in: the move that it last picked, and the last turn in which its Protect worked."""

    def _update_from_pokedex(self, species: str, store_species: bool = True) -> None:
        """Only the types. poke-env would also work out all that the species can learn, and guess its ability."""
        self._type_1, self._type_2 = _types_of(species)

    @property
    def shown_ability(self) -> str | None:
        return self.own_ability if self.gained_ability is None else self.gained_ability or None

    @property
    def likely_ability(self) -> str | None:
        if self.gained_ability is not None:
            return self.gained_ability or self.traded_ability or None
        possible = dex.possible_abilities(self.forme)
        return self.own_ability or (possible[0] if len(possible) == 1 else None)

    @property
    def type_names(self) -> tuple[str, ...]:
        names = tuple([_TYPE_NAMES[type_] for type_ in self.types])
        if self.roosting and not self.is_terastallized:
            return tuple(name for name in names if name != "Flying") or ("Normal",)
        # Stellar keeps its old types in defence.
        return tuple(dex.species(self.copied or self.forme)["types"]) if names == ("Stellar",) else names

    def could_have(self, ability: str) -> bool:
        if self.forme.startswith("Calyrex-") and ability in _AS_ONE:
            return True
        return ability == self.gained_ability or ability in dex.possible_abilities(self.forme)

    def reveal_ability(self, ability: str) -> None:
        if self.gained_ability is not None:
            self.gained_ability = ability
        elif self.forme.startswith("Calyrex-"):
            self.own_ability = dex.possible_abilities(self.forme)[0]
        else:
            self.own_ability = ability

    def change_forme(self, forme: str, lasting: bool) -> None:
        if lasting and dex.possible_abilities(forme) != dex.possible_abilities(self.lasting_forme):
            self.own_ability = self.gained_ability = None
        self.forme_change(forme)
        self._temporary_types = []
        self.forme = forme
        if lasting:
            self.lasting_forme = forme

    def copy(self, other: "Tracked") -> None:
        self.copied = other.copied or other.forme
        self.copied_level = other.copied_level if other.copied else other.level
        self.start_effect("typechange", "/".join(dex.species(self.copied)["types"]))
        if not other.is_terastallized:
            self._temporary_types = other.types
        self.copy_boosts(other)
        self.gained_ability = other.shown_ability or ""

    def leave(self) -> None:
        self.clear_boosts()
        self._temporary_types = []
        if self.forme != self.lasting_forme:
            self.change_forme(self.lasting_forme, lasting=False)
        self.copied = self.gained_ability = None
        self.volatiles, self.traded_ability = {}, ""
        self.has_acted = self.roosting = False
        self.last_pick, self.guarded_in = "", -1

    def inherit(self, other: "Tracked", move: str) -> None:
        """What Baton Pass or Shed Tail hands on."""
        if move == "Baton Pass":
            self.copy_boosts(other)
        passed = (_PASSED | {"perish"}) if move == "Baton Pass" else {"Substitute"}
        self.volatiles = {key: text for key, text in other.volatiles.items() if key in passed}

    def lose_tera(self) -> None:
        self._terastallized = False

    @property
    def condition(self) -> str:
        """As Showdown writes it: `57/100 brn`."""
        if self.fainted:
            return "0 fnt"
        return f"{self.current_hp}/100" + (f" {self.status.name.lower()}" if self.status else "")
