"""JSON to a server and back. OpenAI's client would take several times the CPU of all the rest of a call."""

from collections.abc import Mapping
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import orjson
import urllib3
from urllib3.util import parse_url

from pokecoord_rl.inference.routes import proxy_options

_TIMEOUT = urllib3.Timeout(connect=30, read=1800)
_ONLY_REDIRECTS = urllib3.Retry(connect=0, read=0, other=0, redirect=5, respect_retry_after_header=False)


class Failure(Exception):
    """`status` is None if the server could not be reached."""

    def __init__(self, status: int | None, said: str) -> None:
        super().__init__(said if status is None else f"It answered {status}: {said}")
        self.status = status


def _pool(url: str, size: int) -> urllib3.PoolManager:
    address, proxies = parse_url(url), getproxies()
    proxy = proxies.get(address.scheme or "http") or proxies.get("all")
    if not proxy or proxy_options(url) or proxy_bypass(address.netloc or ""):
        return urllib3.PoolManager(maxsize=size)
    via = parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib3.make_headers(proxy_basic_auth=unquote(via.auth)) if via.auth else None
    return urllib3.ProxyManager(via._replace(auth=None).url, proxy_headers=login, maxsize=size)


class Connections:
    """Any thread may use them. Up to `size` stay open."""

    def __init__(self, url: str, key: str, size: int) -> None:
        self._url, self._size = url, size
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self._pool: urllib3.PoolManager | None = None

    def ask(self, path: str, body: Mapping[str, object] | None = None) -> bytes:
        """With a body it is a POST, and without one a GET."""
        method, sent = ("GET", None) if body is None else ("POST", orjson.dumps(body))
        try:
            pool = self._pool = self._pool or _pool(self._url, self._size)
            answer = pool.urlopen(
                method, self._url + path, body=sent, headers=self._headers, timeout=_TIMEOUT, retries=_ONLY_REDIRECTS
            )
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", None) or error
            raise Failure(None, f"It cannot be reached ({type(cause).__name__}).") from None
        if answer.status >= 300:
            raise Failure(answer.status, answer.data.decode(errors="replace"))
        return answer.data

    def close(self) -> None:
        if self._pool:
            self._pool.clear()
