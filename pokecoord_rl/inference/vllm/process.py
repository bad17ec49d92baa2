"""Starts a vLLM server on this machine, starts it again if it dies, and stops it."""

import os
import secrets
import shlex
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Self

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.watchdog import whole_number

_HOST = "127.0.0.1"
_RESTARTS = 3
# When its input closes, as it does however the trainer ends, this kills the server with all of its workers.
_GUARDED = ("sh", "-c", 'exec 3<&0; (trap "" TERM; read -r _ <&3; kill -KILL 0) & exec "$@" </dev/null 3<&-', "sh")
# A launcher's variables would make the server's workers join the trainer's ranks.
_OF_THE_LAUNCHER = ("RANK", "LOCAL_", "WORLD_SIZE", "GROUP_", "ROLE_", "MASTER_", "TORCHELASTIC_", "ACCELERATE_")


def find_vllm() -> str:
    wanted = os.environ.get("POKECOORD_VLLM") or "vllm"
    if program := shutil.which(wanted):
        return program
    raise PokecoordError(
        f"The recipe samples with vLLM, but there is no program {wanted}. Install it with slurm/install.sh and set "
        "POKECOORD_VLLM, or sample in process with --vllm.start false."
    )


def patience() -> int:
    """How many seconds a server may take to start, or to come back."""
    return whole_number("POKECOORD_VLLM_SECONDS", 1800)


def _quiet_defaults() -> dict[str, str]:
    """vLLM would report its use to its makers, and FlashInfer would build in the home folder whatever XDG says."""
    cache = os.environ.get("XDG_CACHE_HOME")
    return {"VLLM_NO_USAGE_STATS": "1"} | ({"FLASHINFER_WORKSPACE_BASE": cache} if cache else {})


class VllmProcess:
    def __init__(self, model: str, flags: Sequence[str], cards: Sequence[str], log: Path) -> None:
        with socket.create_server((_HOST, 0)) as spare:
            self._port = spare.getsockname()[1]
        self.url, self.key, self._log = f"http://{_HOST}:{self._port}", secrets.token_hex(24), log
        self._command = [*_GUARDED, find_vllm(), "serve", model, "--host", _HOST, "--port", str(self._port), *flags]
        self._command += ["--tensor-parallel-size", str(len(cards) or 1)]
        self._command += shlex.split(os.environ.get("POKECOORD_VLLM_FLAGS", ""))
        self._environment = _quiet_defaults()
        self._environment |= {key: text for key, text in os.environ.items() if not key.startswith(_OF_THE_LAUNCHER)}
        self._environment |= {"VLLM_API_KEY": self.key, "VLLM_ALLOW_RUNTIME_LORA_UPDATING": "1"}
        self._environment |= {"CUDA_VISIBLE_DEVICES": ",".join(cards)} if cards else {}
        self._stopping, self._changing = False, threading.Lock()
        self.failure: str | None = None
        """Set once it will not be started again."""

    def _start(self) -> None:
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                self._command,
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _end(self) -> None:
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(20)
        assert self._process.stdin
        self._process.stdin.close()
        self._process.wait()

    def _is_ready(self) -> bool:
        connection = HTTPConnection(_HOST, self._port, timeout=10)
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False
        finally:
            connection.close()

    def _last_error(self) -> str:
        lines = self._log.read_text(errors="replace").replace(self.key, "[key]").splitlines()
        causes = [line for line in lines if "Error" in line or "error:" in line]
        cause = next((line for line in reversed(causes) if "See root cause above" not in line), "no error")
        return f"Its log, {self._log}, says: {cause.strip()[-400:]}"

    def _keep_alive(self) -> None:
        for restarts in range(_RESTARTS + 1):
            self._process.wait()
            with self._changing:
                if self._stopping:
                    return
                self._end()
                if restarts < _RESTARTS:
                    self._start()
        self.failure = f"It ended {_RESTARTS + 1} times. {self._last_error()}"

    def __enter__(self) -> Self:
        deadline = time.monotonic() + patience()
        self._start()
        try:
            while not self._is_ready():
                if self._process.poll() is not None:
                    raise PokecoordError(f"vLLM ended before it was ready. {self._last_error()}")
                if time.monotonic() > deadline:
                    raise PokecoordError(f"vLLM was not ready within POKECOORD_VLLM_SECONDS. See {self._log}.")
                time.sleep(0.5)
        except BaseException:
            self._end()
            raise
        threading.Thread(target=self._keep_alive, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changing:
            self._stopping = True
            self._end()
