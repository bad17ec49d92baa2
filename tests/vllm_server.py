"""Stands in for `vllm serve` on CPU, with the real model and adapters. It follows the source of vLLM 0.35.0:

entrypoints/openai/completion/ for requests and answers, entrypoints/openai/models/serving.py for loading adapters,
and lora/utils.py for their module names. As there, a name that matches no module is passed over in silence.
"""

import argparse
import json
import os
import threading
from contextlib import ExitStack, contextmanager
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import llguidance.hf
import torch
import transformers
from safetensors.torch import load_file

_DEFAULTS = {"temperature": 1.0, "top_p": 1.0, "top_k": 0, "min_p": 0.0, "repetition_penalty": 1.0}
_FIELDS = {"model", "prompt", "max_tokens", "seed", "logprobs", "prompt_logprobs", "return_token_ids", "stop_token_ids"}
_FIELDS |= {"presence_penalty", "frequency_penalty", "watermarking", "structured_outputs", *_DEFAULTS}


def parse_flags(words):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("command", choices=["serve"])
    parser.add_argument("model")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--generation-config", default="auto")
    parser.add_argument("--logprobs-mode", default="raw_logprobs", choices=["raw_logprobs", "processed_logprobs"])
    parser.add_argument("--structured-outputs-config.backend", dest="backend", default="auto")
    parser.add_argument("--max-lora-rank", type=int, default=16, choices=[1, 8, 16, 32, 64, 128, 256, 320, 512])
    for flag in ("--port", "--tensor-parallel-size", "--max-loras", "--max-cpu-loras", "--max-model-len"):
        parser.add_argument(flag, type=int, default=0)
    parser.add_argument("--max-num-seqs", type=int)
    parser.add_argument("--enable-mamba-shared-prefix-checkpoint", action="store_true")
    for flag in ("--dtype", "--prefix-match-unit", "--gpu-memory-utilization", "--reasoning-parser"):
        parser.add_argument(flag)
    for flag in ("--enable-lora", "--enable-prefix-caching", "--language-model-only"):
        parser.add_argument(flag, action="store_true")
    return parser.parse_args(words)


class Refusal(Exception):
    """A status and a message."""


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, flags, environment):
        self.flags, self.key = flags, environment.get("VLLM_API_KEY")
        self.routes = {"/v1/models": self.models, "/v1/completions": self.complete, "/health": lambda _: ""}
        if flags.enable_lora and environment.get("VLLM_ALLOW_RUNTIME_LORA_UPDATING") == "1":
            self.routes |= {"/v1/load_lora_adapter": self.load, "/v1/unload_lora_adapter": self.unload}
        (architecture,) = transformers.AutoConfig.from_pretrained(flags.model).architectures
        self.model = getattr(transformers, architecture).from_pretrained(flags.model).eval()
        self.modules = dict(self.model.named_modules())
        own = self.model.generation_config.to_diff_dict() if flags.generation_config == "auto" else {}
        self.defaults = _DEFAULTS | {key: own[key] for key in _DEFAULTS if key in own}
        self.adapters, self.ever_loaded, self.sampled = {}, [], []
        self.busy = threading.Lock()
        super().__init__((flags.host, flags.port), _Handler)
        self.url = f"http://{flags.host}:{self.server_port}"

    def models(self, _):
        return {"object": "list", "data": [{"id": name} for name in (self.flags.model, *self.adapters)]}

    def load(self, body):
        name, folder = body["lora_name"], Path(body["lora_path"])
        if name in self.adapters:
            raise Refusal(400, f"{name} has already been loaded.")
        config = json.loads((folder / "adapter_config.json").read_text())
        if config["r"] > self.flags.max_lora_rank:
            raise Refusal(500, f"LoRA rank {config['r']} is greater than max_lora_rank.")
        weights = load_file(folder / "adapter_model.safetensors")
        self.adapters[name] = {
            key.removeprefix("base_model.model.").removesuffix(".lora_A.weight"): (
                weights[key.replace("lora_A", "lora_B")].float() @ down.float() * config["lora_alpha"] / config["r"]
            )
            for key, down in weights.items()
            if "lora_A" in key
        }
        self.ever_loaded.append(name)
        return "Success"

    def unload(self, body):
        if self.adapters.pop(body["lora_name"], None) is None:
            raise Refusal(404, f"{body['lora_name']} cannot be found.")
        return "Success"

    @contextmanager
    def _using(self, name):
        if name != self.flags.model and name not in self.adapters:
            raise Refusal(404, f"The model {name} does not exist.")
        with ExitStack() as hooks, torch.no_grad():
            for module, change in self.adapters.get(name, {}).items():
                if module in self.modules:
                    add = lambda _, inputs, output, change=change: output + inputs[0] @ change.T  # noqa: E731
                    hooks.enter_context(self.modules[module].register_forward_hook(add))
            yield

    def _matcher(self, body):
        """As v1/structured_output/backend_guidance.py builds it. Only that backend forces one spelling of a text."""
        if "structured_outputs" not in body:
            return None
        grammar = body["structured_outputs"]["grammar"]
        other = '%llguidance {"no_forcing": true}\n' * (self.flags.backend != "guidance")
        return llguidance.LLMatcher(self._grammar_tokenizer, llguidance.grammar_from("grammar", other + grammar))

    @cached_property
    def _grammar_tokenizer(self):
        tokenizer = transformers.AutoTokenizer.from_pretrained(self.flags.model)
        return llguidance.hf.from_tokenizer(tokenizer, self.model.config.get_text_config().vocab_size)

    @staticmethod
    def _allowed(matcher, width):
        return torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)[:width] > 0

    def complete(self, body):
        if unknown := body.keys() - _FIELDS:
            raise Refusal(400, f"{unknown} has not been checked against vLLM's source.")
        settings, prompt = self.defaults | body, body["prompt"]
        noise = torch.Generator().manual_seed(body.get("seed", 0))
        choice, ids, logprobs = {"index": 0, "text": "", "finish_reason": "length"}, [], []
        matcher = self._matcher(body)
        with self._using(body["model"]):
            if body.get("prompt_logprobs") is not None:
                scores = self.model(torch.tensor([prompt])).logits[0].log_softmax(-1)
                entries = [{id: {"logprob": scores[n, id].item()}} for n, id in enumerate(prompt[1:])]
                choice["prompt_logprobs"] = [None, *entries]
            while len(ids) < body.get("max_tokens", 16) and choice["finish_reason"] == "length":
                raw = self.model(torch.tensor([prompt + ids]), logits_to_keep=1, use_cache=False).logits[:, -1]
                if matcher:
                    raw = raw.masked_fill(~self._allowed(matcher, raw.shape[1]), -torch.inf)
                logits = raw / settings["temperature"]
                if settings["top_k"] > 0:
                    logits = transformers.TopKLogitsWarper(settings["top_k"])(None, logits)
                if settings["top_p"] < 1:
                    logits = transformers.TopPLogitsWarper(settings["top_p"])(None, logits)
                ids.append(torch.multinomial(logits[0].softmax(-1), 1, generator=noise).item())
                if matcher:
                    matcher.consume_token(ids[-1])
                reported = raw if self.flags.logprobs_mode == "raw_logprobs" else logits
                logprobs.append(reported[0].log_softmax(-1)[ids[-1]].item())
                if ids[-1] in body.get("stop_token_ids", ()):
                    choice["finish_reason"] = "stop"
        if body.get("logprobs") is not None:
            choice["logprobs"] = {"token_logprobs": logprobs}
        if body.get("return_token_ids"):
            choice["token_ids"] = ids
            self.sampled.append(body["model"])
        return {"object": "text_completion", "model": body["model"], "choices": [choice]}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, status = self.server, 200
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        try:
            if server.key and self.path.startswith("/v1") and self.headers["authorization"] != f"Bearer {server.key}":
                raise Refusal(401, "Unauthorized")
            if self.path not in server.routes:
                raise Refusal(404, "Not Found")
            with server.busy:
                answer = server.routes[self.path](body)
        except Refusal as refusal:
            status, message = refusal.args
            answer = {"error": {"message": message, "code": status}}
        self.send_response(status)
        if not isinstance(answer, str):
            self.send_header("content-type", "application/json")
            answer = json.dumps(answer)
        self.send_header("content-length", len(answer))
        self.end_headers()
        self.wfile.write(answer.encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serving(model, *flags, key=None):
    environment = {"VLLM_ALLOW_RUNTIME_LORA_UPDATING": "1", "VLLM_API_KEY": key}
    with Server(parse_flags(["serve", model, *flags]), environment) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


if __name__ == "__main__":
    Server(parse_flags(None), os.environ).serve_forever()
