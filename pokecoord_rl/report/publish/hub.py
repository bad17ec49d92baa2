"""Uploads a published folder to the Hugging Face Hub."""

import shlex
from pathlib import Path

from huggingface_hub import HfApi, get_token
from huggingface_hub.utils import validate_repo_id

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.inference.checkpoints import CARD, SEATS
from pokecoord_rl.report.publish.files import BASE, MODEL_FILES

# An adapter that was left beside a merged model would be loaded on top of it.
_REPLACED = [*MODEL_FILES, CARD, "recipe.yaml", *(f"{folder}/*" for folder in (*SEATS, BASE))]


def require_access(repo: str) -> None:
    try:
        validate_repo_id(repo)
    except ValueError:
        repo = ""
    if "/" not in repo:
        raise PokecoordError("--hub takes OWNER/NAME, in letters, digits, dots, dashes and underscores.")
    if not get_token():
        raise PokecoordError("--hub needs a token that may write. Run `hf auth login`, or set HF_TOKEN.")


def upload(folder: Path, repo: str) -> str:
    """Returns its address. A new repository is private, since what was once public cannot be taken back."""
    api = HfApi()
    try:
        address = api.create_repo(repo, private=True, exist_ok=True)
        api.upload_folder(
            repo_id=repo, folder_path=folder, commit_message="Publish with pokecoord", delete_patterns=_REPLACED
        )
    except Exception as error:  # the hub's client has no common base class for its errors
        cause = " ".join(str(error).replace(get_token() or "\0", "[key]").split())[:300].rstrip(".")
        raise PokecoordError(
            f"{folder} is written, but could not be uploaded: {cause}. "
            f"To try again, run `hf upload {repo} {shlex.quote(str(folder))} --private`."
        ) from None
    return str(address)
