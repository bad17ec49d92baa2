"""A scripted chat server on loopback, to provoke the faults that a real one shows only by chance."""

import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP, TRICKLE, HALF = object(), object(), object()


def completion(content, finish_reason="stop", usage=True, **fields):
    body = {
        "choices": [{"message": {"role": "assistant", "content": content, **fields}, "finish_reason": finish_reason}]
    }
    return body | ({"usage": {"prompt_tokens": 100, "completion_tokens": 5}} if usage else {})


def legal_play(request):
    """Talks half of the time that it may, and otherwise takes an option. The seed decides."""
    seed, question = request["seed"], request["messages"][-1]["content"]
    if "SAY" in question.splitlines()[-1] and seed % 2:
        return completion(f"SAY plan {seed % 1000}")
    options = re.findall(r"^(\d+)\. ", question, re.MULTILINE)
    return completion(f"CHOOSE {options[seed // 2 % len(options)]}")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.authorization = self.headers["Authorization"]
        self.server.path, self.server.headers = self.path, self.headers
        answer = self.server.answer(request) if "/v1/" in self.path else (404, {"detail": "Not Found"})
        if answer is TRICKLE or answer is HALF:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 10000\r\n\r\n{")
            for _ in range(9999 * (answer is TRICKLE)):
                time.sleep(0.1)
                self.wfile.write(b" ")
            answer = DROP
        if answer is DROP:
            self.close_connection = True
            return
        status, body = answer if isinstance(answer, tuple) else (200, answer)
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        if status == 429 and "wait" in body:
            self.send_header("Retry-After", str(body["wait"]))
        self.end_headers()
        self.wfile.write(data)

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


@contextmanager
def serving(answer=legal_play):
    """`answer` takes a request and returns a body, a status with a body, or one of the faults above."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.answer, server.url = answer, f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
