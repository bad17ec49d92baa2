"""Reads every message of a finished run, and measures the talk by those readings."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TypedDict

import orjson

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import HeldFolder, bounded_lines, read_json
from pokecoord_rl.base.progress import progress_bar, working
from pokecoord_rl.evaluate import metrics
from pokecoord_rl.evaluate.study import folder
from pokecoord_rl.evaluate.talk.acts import Reader, Reading, Scene
from pokecoord_rl.evaluate.talk.facts import verdicts
from pokecoord_rl.evaluate.talk.judge import judge_prompt, read_answer
from pokecoord_rl.evaluate.talk.reader.rules import read_by_rules
from pokecoord_rl.inference.model import BACKENDS
from pokecoord_rl.players.specs import Spec, parse_spec
from pokecoord_rl.rollout.concurrency import collect
from pokecoord_rl.rollout.records import FORMAT_VERSION, MAX_LINE_BYTES, read_episodes
from pokecoord_rl.sim.worker import Worker

ANSWERS, TALK = "annotations.jsonl", "talk.json"
BY_RULES = "rules"


class ArmTalk(metrics.Measured):
    arm: str
    acts: dict[str, int]
    """By kind, the messages that had one."""


class _ReadBy(TypedDict):
    reader: str
    judge: NotRequired[dict[str, object]]


class Annotation(_ReadBy):
    format_version: int
    battles: int
    results: list[ArmTalk]


class Message(NamedTuple):
    text: str
    scene: Scene


class Judge:
    """A model, and its answers so far. An answer is known by the judge and the whole question, so none goes stale."""

    def __init__(self, identity: Mapping[str, Any]) -> None:
        self.identity = identity
        self._answers: dict[str, str] = {}

    def _key(self, message: Message) -> str:
        question = self.identity, judge_prompt(*message).messages()
        return sha256(orjson.dumps(question, option=orjson.OPT_SORT_KEYS)).hexdigest()[:24]

    def remember(self, path: Path) -> None:
        """A line that is torn or damaged is asked again."""
        if path.exists():
            with path.open("rb") as file:
                for _, line in bounded_lines(file, MAX_LINE_BYTES):
                    try:
                        entry = orjson.loads(line)
                        self._answers[entry["key"]] = entry["answer"]
                    except (ValueError, LookupError, TypeError):
                        continue

    def ask(
        self, spec: Spec, messages: Iterable[Message], keep: Callable[[bytes], None], concurrency: int, progress: bool
    ) -> None:
        if not (unread := [each for each in dict.fromkeys(messages) if self._key(each) not in self._answers]):
            return
        with working("Starting the judge", progress):
            model = spec.endpoint(concurrency).open()
        with progress_bar(len(unread), 0, lambda: "messages", progress) as advance:

            async def one(message: Message) -> None:
                reply = await model.complete(judge_prompt(*message), spec.sampling, 0)
                key, answer = self._key(message), "" if reply.cut_off else reply.text
                self._answers[key], acts = answer, read_answer(answer, message.scene)
                asked = {"key": key, "judge": str(spec), "message": message.text, "scene": message.scene._asdict()}
                answered = {"answer": answer, "acts": None if acts is None else [act._asdict() for act in acts]}
                keep(orjson.dumps({**asked, **answered}, option=orjson.OPT_APPEND_NEWLINE))
                advance()

            asyncio.run(collect(unread, one, concurrency))

    def read(self, message: str, scene: Scene) -> Reading:
        return read_answer(self._answers.get(self._key(Message(message, scene)), ""), scene)


def judge_spec(name: str, sampling: Mapping[str, Any]) -> Spec:
    spec = parse_spec(name, sampling={"temperature": 0, "max_tokens": 2048, **sampling})
    if spec.kind not in BACKENDS:
        raise PokecoordError(f"A judge is a model, hf:ID_OR_FOLDER or openai:MODEL@BASE_URL, and {spec} is none.")
    return spec


def annotate(
    out: Path, judge: str | None = None, sampling: Mapping[str, Any] = {}, concurrency: int = 32, progress: bool = True
) -> Annotation:
    """Without a judge, the rule-based reader reads what it can."""
    spec, (study, _) = judge_spec(judge, sampling) if judge else None, folder.read_finished(out)
    read: Reader = read_by_rules
    with folder.sole_writer(out) as held, Worker() as worker:
        if spec:
            read = _asked(held, spec, concurrency, progress).read
        counts = {arm.name: metrics.CountsByDraw(study.battles // 2) for arm in study.arms}
        acts: dict[str, dict[str, int]] = {arm: defaultdict(int) for arm in counts}
        with progress_bar(study.battles * len(counts), 0, lambda: "battles", progress) as advance:
            for episode in read_episodes(out):
                total = metrics.count(episode, read)
                for call, scene in metrics.spoken(episode):
                    reading = read(call.message or "", scene) or ()
                    for is_true in verdicts(worker, episode.input_log[: call.at], call.seat, reading):
                        total.update(facts=1, facts_true=is_true)
                    for kind in {act.kind for act in reading}:
                        acts[episode.arm][kind] += 1
                counts[episode.arm].add(episode.draw, total)
                advance()
        read_by: _ReadBy = {"reader": str(spec), "judge": spec.identity()} if spec else {"reader": BY_RULES}
        talk: Annotation = {
            "format_version": FORMAT_VERSION,
            **read_by,
            "battles": study.battles,
            "results": [
                {"arm": arm, "acts": dict(sorted(acts[arm].items())), **own.measured(metrics.TALK_METRICS)}
                for arm, own in counts.items()
            ],
        }
        held.write_json(TALK, talk)
    return talk


def _asked(held: HeldFolder, spec: Spec, concurrency: int, progress: bool) -> Judge:
    judge, path = Judge(spec.identity()), held.path / ANSWERS
    judge.remember(path)
    if path.exists() and not path.read_bytes().endswith(b"\n"):
        held.append(ANSWERS, b"\n")
    judge.ask(spec, _messages(held.path), lambda line: held.append(ANSWERS, line), concurrency, progress)
    return judge


def _messages(out: Path) -> Iterator[Message]:
    for episode in read_episodes(out):
        for call, scene in metrics.spoken(episode):
            yield from (Message(text, scene) for text in (call.message, call.delivered) if text)


def read_talk(out: Path) -> Annotation | None:
    """The last annotation of a run. It covers the first `battles` of each arm, though the run may have grown since."""
    return read_json(out / TALK) if (out / TALK).exists() else None


def stored_readers(out: Path) -> Callable[[int], tuple[str, Reader]]:
    """For a draw, the name and the readings of the judge that last annotated it, or else the rules."""
    if not (talk := read_talk(out)) or "judge" not in talk:
        return lambda draw: (BY_RULES, read_by_rules)
    judge, name, draws = Judge(talk["judge"]), talk["reader"], talk["battles"] // 2
    judge.remember(out / ANSWERS)
    return lambda draw: (name, judge.read) if draw < draws else (BY_RULES, read_by_rules)
