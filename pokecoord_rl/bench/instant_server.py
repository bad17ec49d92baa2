"""Answers vLLM's completions at once and without a model, so that only the collector's own work is timed.

Three replies in five are a message of about 60 tokens, where the seat may speak. The rest take a random option.
"""

import random
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import orjson
from tokenizers import Tokenizer

from pokecoord_rl.base.child import Child, connect_to_parent

_WORDS = re.findall(r"\w+", "we should both hit the foe on the left this turn and then guard against the right one")
_QUESTION_TOKENS = 48


def _reply(question: str, seed: int) -> str:
    rng = random.Random(seed)
    if "SAY" in question.rpartition("End with")[2] and rng.random() < 0.6:
        return f"SAY {' '.join(rng.choices(_WORDS, k=60))}"
    *_, options = 2, *re.findall(r"^(\d+)\. ", question, re.MULTILINE)
    return f"CHOOSE {rng.randint(1, int(options))}"


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    tokenizer: Tokenizer
    calls = 0
    counting = threading.Lock()


class _Handler(BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1
    server: _Server

    def do_POST(self) -> None:
        asked, tokenizer = orjson.loads(self.rfile.read(int(self.headers["content-length"]))), self.server.tokenizer
        if self.path != "/v1/completions":
            self.send_error(404)
            return
        text = _reply(tokenizer.decode(asked["prompt"][-_QUESTION_TOKENS:]), asked["seed"])
        ids = [*tokenizer.encode(text, add_special_tokens=False).ids, asked["stop_token_ids"][0]]
        choice = {"text": text, "token_ids": ids, "prompt_token_ids": asked["prompt"]}
        logprobs = {"token_logprobs": [-1 / (1 + id) for id in ids], "tokens": list(map(str, ids))}
        answer = orjson.dumps({"choices": [choice | {"logprobs": logprobs}]})
        with self.server.counting:
            self.server.calls += 1
        self.send_response_only(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


@contextmanager
def instant_server(tokenizer: Tokenizer) -> Iterator[tuple[str, Callable[[], int]]]:
    """Its URL, and a function that counts the calls that it has answered. It has a process of its own."""

    def calls() -> int:
        child.connection.send(None)
        return child.connection.recv()

    with Child(__name__) as child:
        child.connection.send(tokenizer)
        yield f"http://127.0.0.1:{child.connection.recv()}", calls


if __name__ == "__main__":
    with connect_to_parent() as parent, _Server(("127.0.0.1", 0), _Handler) as server:
        server.tokenizer = parent.recv()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        parent.send(server.server_port)
        while parent.recv() is None:
            parent.send(server.calls)
