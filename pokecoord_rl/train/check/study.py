"""Checks a study: its players, and then two turns of each arm."""

from collections.abc import Iterator

from pokecoord_rl.evaluate.study.plan import Plan, SeatedPlan
from pokecoord_rl.evaluate.study.settings import Study
from pokecoord_rl.players.specs import Roster
from pokecoord_rl.sim.worker import Worker
from pokecoord_rl.train.check import machine
from pokecoord_rl.train.check.findings import Finding
from pokecoord_rl.train.check.turns import TURNS, Trial, first_turns, invalid_replies, sampling_speed, turns_a_battle

_STATED = ("top_p", "top_k")
_MOST_BATTLES = 32


def quick_checks(study: Study) -> Iterator[Finding]:
    yield machine.simulator()
    players = dict.fromkeys(map(str, (study.team, study.partner, study.opponent)))
    if local := [name.removeprefix("hf:") for name in players if name.startswith("hf:")]:
        yield machine.torch_driver()
    for model in local:
        yield (found := machine.weights(model))
        yield from machine.kernels(model) if found.verdict == "ok" else ()


def trial(study: Study) -> Iterator[Finding]:
    plan = Plan.of(study)
    for spec in {str(spec): spec for spec in (plan.team, plan.partner, plan.opponent) if spec.url}.values():
        if unstated := [name for name in _STATED if name not in spec.sampling.extra]:
            advice = f"{spec} is left to its server's {' and '.join(unstated)}. State them in sampling.extra."
            yield Finding("Sampling values", advice, "warning")
    battles, trials, seconds = min(study.battles, study.concurrency, _MOST_BATTLES), [], 0.0
    with Worker() as worker:
        seated, turns = SeatedPlan(plan, Roster(study.concurrency), worker), turns_a_battle(worker, plan.pool)
        for team in seated.teams.values():
            trials.append(first_turns(worker, team, seated.foes, battles, plan.pool))
            seconds += trials[-1].seconds_a_turn * turns * study.battles * (2 if team.rules.control == "swap" else 1)
    whole = Trial([call for each in trials for call in each.calls], sum(each.seconds for each in trials), 0)
    if whole.calls:
        yield invalid_replies(whole.calls, "Read a prompt with --dry-run, and raise max_tokens if they are cut off.")
        yield sampling_speed(whole)
    basis = f"{TURNS} turns of {battles} battles an arm, and battles of {turns:.0f} turns"
    yield Finding("Time", f"About {seconds / 3600:.2g} hours in one job, going by {basis}")
