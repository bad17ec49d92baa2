"""A run carries its own settings: what its recipe.json holds, and how a recipe is held against that."""

from collections.abc import Mapping
from typing import Any, get_args

from pokecoord_rl.base.config import Settings, differences, validate
from pokecoord_rl.base.plugins import fingerprint, function_identity, import_function
from pokecoord_rl.sim.value import BUILTIN, FIRST, NEWEST, as_begun, read_value_model
from pokecoord_rl.train.run.recipe import Recipe, RecipeKeys
from pokecoord_rl.train.trainer.precision import AUTO

_BEFORE_THEY_WERE_KEYS = {
    "style": {"prompt_version": 1},
    "forks": {"script": "max-damage"},
    "reward": {"value_model": None},
    "delta": None,
}
"""How a run was played whose recipe.json is older than these keys."""
_LEFT_TO_US = {"bf16": (AUTO, (True, False)), "value_model": (BUILTIN, (FIRST, NEWEST))}
"""By key: a word that leaves the choice to us, and what we may have chosen."""
# These do not change what is learned, so a resumed run may change them.
_FREE: Any = {"output_dir": True, "save_steps": True, "batch_tokens": True, "gradient_checkpointing": True}
_FREE |= {"report_to": True, "wandb_project": True, "max_steps": True, "keep_episodes_mb": True}
_FREE |= {"vllm": {"servers", "start", "shared_card", "concurrency"}}
_FREE |= {"evaluation": {"inline", "concurrency", "talk_value", "partners"}}


def _filled_in(given: Mapping[str, Any], held: Mapping[str, Any], kind: type[Settings] = RecipeKeys) -> dict[str, Any]:
    """A section is filled in key by key. Any other value, such as the mix of `opponents`, is taken whole."""
    keys = {**held, **given}
    for key in given.keys() & held.keys() & kind.model_fields.keys():
        annotation = kind.model_fields[key].annotation
        kinds = (each for each in get_args(annotation) or [annotation] if isinstance(each, type))
        section = next((each for each in kinds if issubclass(each, Settings)), None)
        if section and isinstance(given[key], Mapping) and isinstance(held[key], Mapping):
            keys[key] = _filled_in(given[key], held[key], section)
        elif key in _LEFT_TO_US and given[key] == _LEFT_TO_US[key][0] and held[key] in _LEFT_TO_US[key][1]:
            keys[key] = held[key]
    return keys


def read_stored(stored: Mapping[str, Any]) -> Recipe:
    keys = {
        key: value for key, value in stored.items() if key not in ("format_version", "code", "software", "held_out")
    }
    keys = _filled_in(keys, _BEFORE_THEY_WERE_KEYS | {"evaluation": {"teams": keys.get("teams")}})
    value_model = as_begun(keys["reward"]["value_model"], stored.get("code", {}).get("value_model"))
    return validate(Recipe, keys | {"reward": keys["reward"] | {"value_model": value_model}})


def continued(keys: Mapping[str, Any], held: Recipe) -> dict[str, Any]:
    """A key that is left out, or left to us, takes the run's own value."""
    own = held.model_dump()
    del own["vllm"]["servers"]  # the addresses were a job's, and not the run's
    return _filled_in(keys, own)


def changes(held: Recipe, recipe: Recipe) -> list[str]:
    """The differences that bear on what is learned."""
    old, new = (validate(RecipeKeys, each.model_dump()) for each in (held, recipe))
    # The checkpoints are players too, if the run meets its earlier ones.
    free = {key: inner for key, inner in _FREE.items() if key != "save_steps" or not held.game.meets_earlier}
    return differences(old.model_dump(mode="json", exclude=free), new.model_dump(mode="json", exclude=free))


def code_identity(recipe: Recipe) -> dict[str, Any]:
    """Fingerprints of the functions and the value model that it names. Making them checks that each can be read."""
    code, credit, reward = recipe.game.code_identity(), recipe.groups.credit, recipe.groups.reward
    if not isinstance(credit, str) or ":" in credit:
        code["credit"] = function_identity(credit, "credit")
    if reward.function:
        code["reward"] = function_identity(reward.function, "reward.function")
    if reward.value_model:
        code["value_model"] = read_value_model(reward.value_model).identity
    code |= {str(spec): fingerprint(spec.function) for spec in recipe.game.seating.others().values() if spec.function}
    functions = (name.removeprefix("py:") for name in recipe.stage_players if name.startswith("py:"))
    return code | {f"py:{name}": fingerprint(import_function(name, "A py: player")) for name in functions}
