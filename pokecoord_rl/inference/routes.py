"""What depends on a server's address: which key it is sent, and whether a proxy stands between."""

import os
from ipaddress import ip_address
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from pokecoord_rl.base.errors import PokecoordError

OPENAI_KEY = "OPENAI_API_KEY"
_OPENAI_HOST = "api.openai.com"
_JOB_SERVERS = "POKECOORD_JOB_SERVERS"
"""The URLs of the vLLM servers that a batch script has started, with spaces between."""


class Key(NamedTuple):
    secret: str
    advice: str
    """For when the server refuses it."""


def _origin(url: str) -> tuple[str, str, int] | None:
    try:
        parts = urlsplit(url.strip())
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None
    return (parts.scheme, parts.hostname, port) if parts.hostname else None


def _listed_in(variable: str, url: str) -> bool:
    origin = _origin(url)
    return origin is not None and origin in map(_origin, os.environ.get(variable, "").split())


def takes_openai_account(url: str) -> bool:
    scheme, host, _ = _origin(url) or ("", "", 0)
    return (scheme == "https" and f".{host}".endswith(f".{_OPENAI_HOST}")) or _listed_in("OPENAI_BASE_URL", url)


def key_for(url: str, variable: str) -> Key:
    if variable == OPENAI_KEY and _listed_in(_JOB_SERVERS, url):
        variable = "VLLM_API_KEY"
    elif variable == OPENAI_KEY and not takes_openai_account(url):
        return Key(
            "",
            f"It was sent no key, since {OPENAI_KEY} goes only to OpenAI and to the host of OPENAI_BASE_URL. Set that "
            "to this server, or put its key in another variable and name it in the seat's key_variable",
        )
    secret = os.environ.get(variable, "").strip()
    if not (secret.isascii() and secret.isprintable()):
        raise PokecoordError(f"{variable} holds characters that no key has. Set it again.")
    return Key(secret, f"Check {variable or 'key_variable, which is empty'}")


def _is_this_machine(host: str) -> bool:
    try:
        address = ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return f".{host}".rstrip(".").endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def proxy_options(url: str) -> dict[str, Any]:
    """For an HTTP client. A proxy cannot reach this machine's own servers."""
    scheme, host, _ = _origin(url) or ("", "", 0)
    if not _is_this_machine(host):
        return {}
    # With TLS the environment is still needed, for its certificates.
    return {"mounts": {"https://": None, "all://": None}} if scheme == "https" else {"trust_env": False}
