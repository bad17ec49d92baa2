import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.evaluate.study.compare import compare
from pokecoord_rl.evaluate.study.folder import sole_writer
from pokecoord_rl.evaluate.study.run import merge_shards
from pokecoord_rl.rollout.records import read_records
from tests.evaluate.studies import play, results, start, wait_until

TALK = {"team": "bot:talker", "sight": "blind", "controls": ["none", "mute", "swap"], "battles": 6}
full = pytest.mark.full


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    play(out, **TALK)
    return out


@pytest.fixture
def used(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "used")


def messages(record):
    return [call for call in record["calls"] if call["kind"] == "say"]


def test_arms_meet_the_same_teams_and_luck_from_both_sides(unbroken):
    records = list(read_records(unbroken))
    assert [(r["draw"], r["side"]) for r in records] == [(d, s) for d in range(3) for s in (0, 1) for _ in range(3)]
    assert len({(*r["input_log"][:5], r["seed"]) for r in records}) == 6
    assert len({tuple(r["input_log"][1:5]) for r in records}) == 3


def test_summary_counts_the_records(used):
    for result in play(used, **TALK)["results"]:
        records = [record for record in read_records(used) if record["arm"] == result["arm"]]
        assert (result["battles"], result["wins"]) == (6, sum(record["result"] == "win" for record in records))
        assert result["hp_margin"] == pytest.approx(sum(record["hp_margin"] for record in records) / 6)


def test_messages_are_heard_lost_or_taken_from_the_donor_battle(unbroken, tmp_path):
    play(tmp_path, **TALK | {"controls": ["none"], "stream": "donor"})
    donors = {(record["draw"], record["side"]): record for record in read_records(tmp_path)}
    for record in read_records(unbroken):
        donor, said = donors[record["draw"], record["side"]], messages(record)
        assert said and donor["input_log"][1:5] != record["input_log"][1:5]
        for call in said:
            borrowed = [other["message"] for other in messages(donor) if other["seat"] == call["seat"]]
            assert call["delivered"] in {"none": [call["message"]], "mute": [None], "swap": borrowed}[record["control"]]


def test_opponent_keeps_its_mode_and_is_never_muted(tmp_path):
    play(tmp_path, opponent="bot:talker", modes=["free-chat", "no-chat"], controls=["mute"], battles=2)
    for record in read_records(tmp_path):
        assert record["opponent_calls"] and all(call["delivered"] for call in record["opponent_calls"])


def test_torn_last_line_is_played_again(unbroken, used):
    lines = (used / "battles.jsonl").read_bytes().splitlines(keepends=True)
    (used / "battles.jsonl").write_bytes(b"".join(lines[:2:-1]) + lines[0][:-1])
    (used / "summary.json").unlink()
    play(used, **TALK)
    assert results(used) == results(unbroken)


def test_damaged_line_is_named_and_left_alone(used):
    damaged = b"{oops\n" + (used / "battles.jsonl").read_bytes()
    (used / "battles.jsonl").write_bytes(damaged)
    with pytest.raises(PokecoordError, match="line 1"):
        play(used, **TALK)
    assert (used / "battles.jsonl").read_bytes() == damaged


def test_more_battles_extend_a_run(unbroken, tmp_path):
    play(tmp_path, **TALK | {"battles": 2})
    play(tmp_path, **TALK)
    assert results(tmp_path) == results(unbroken)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed is 0, not 1"),
        ({"partner": "bot:random"}, "partner.spec is 'bot:talker', not 'bot:random'"),
        ({"sight": "full", "battles": 8}, "sight is 'blind', not 'full'"),
        ({"battles": 4}, "not cut to 4"),
    ],
)
def test_other_settings_are_refused_by_name(unbroken, used, change, message):
    with pytest.raises(PokecoordError, match=message):
        play(used, **TALK | change)
    assert results(used) == results(unbroken)


def test_folder_with_other_contents_is_left_alone(tmp_path):
    (tmp_path / "summary.json").write_text("mine")
    with pytest.raises(PokecoordError, match="not a study's folder"):
        play(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_second_writer_is_refused(used):
    with sole_writer(used), ThreadPoolExecutor() as other, pytest.raises(PokecoordError, match="Another run"):
        other.submit(play, used, **TALK).result()


def test_shards_merge_into_a_single_run_once_all_are_there(unbroken, tmp_path):
    assert play(tmp_path, shard=(1, 4), **TALK) is None
    with pytest.raises(PokecoordError, match=r"shards: 0/4, 2/4\."):
        merge_shards(tmp_path)
    with pytest.raises(PokecoordError, match="seed"):
        play(tmp_path, shard=(0, 4), **TALK, seed=1)
    for index in (0, 2, 3):
        play(tmp_path, shard=(index, 4), **TALK)
    merge_shards(tmp_path)
    assert results(tmp_path) == results(unbroken)


def test_own_teams_are_played_and_a_changed_file_is_refused(tmp_path):
    team = "\n\n".join(f"{name}\nAbility: Run Away\n- Tackle" for name in ("Eevee", "Rattata", "Sentret"))
    teams = tmp_path / "teams.txt"
    teams.write_text(team)
    play(tmp_path / "run", teams=teams, battles=2)
    assert all("Sentret" in line for record in read_records(tmp_path / "run") for line in record["input_log"][1:5])
    teams.write_text(team.replace("Tackle", "Ember"))
    with pytest.raises(PokecoordError, match="teams is"):
        play(tmp_path / "run", teams=teams, battles=2)


def test_ctrl_c_a_kill_and_a_dead_worker_end_in_the_bytes_of_one_unbroken_process(tmp_path):
    out, battles = tmp_path / "broken", 60
    path = out / "battles.jsonl"

    def under_way(workers):
        size = path.stat().st_size if path.exists() else 0
        run = start("eval", "--team", "bot:max-power", "--battles", battles, "--workers", workers, "--out", out)
        wait_until(lambda: path.exists() and path.stat().st_size > size)
        return run, psutil.Process(run.pid).children(recursive=True)

    def gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    run, _ = under_way(1)
    run.send_signal(signal.SIGINT)
    assert run.communicate()[1].splitlines()[-1].startswith("Stopped.") and run.returncode == 130
    run, children = under_way(2)
    run.kill()
    assert all("so far" in line for line in run.communicate()[1].splitlines())  # progress, and no traceback
    wait_until(lambda: all(map(gone, children)))
    run, children = under_way(2)
    children[0].kill()
    run.communicate()
    play(tmp_path / "unbroken", battles=battles)
    assert results(out) == results(tmp_path / "unbroken")


def test_comparison_is_paired_and_refuses_other_draws(unbroken, used, tmp_path):
    summary = play(used, **TALK)
    play(tmp_path / "muted", **TALK | {"controls": ["mute"]})
    play(tmp_path / "heard", **TALK | {"controls": ["none"]})
    change = compare(tmp_path / "muted", tmp_path / "heard")
    assert change["win_rate"]["ci95"] == summary["differences"][0]["ci95"]
    heard, muted, _ = summary["results"]
    assert change["hp_margin"]["difference"] == pytest.approx(heard["hp_margin"] - muted["hp_margin"])
    assert change["changed"] == ["controls is ['none'], not ['mute']"]
    with pytest.raises(PokecoordError, match="--arm"):
        compare(unbroken, tmp_path / "heard")
    play(tmp_path / "other", battles=6, seed=1)
    with pytest.raises(PokecoordError, match="different draws"):
        compare(tmp_path / "other", tmp_path / "heard")


@full
@pytest.mark.parametrize(("opponent", "least"), [("bot:random", 0.95), ("bot:max-power", 0.7)])
def test_max_damage_beats_the_simpler_bots(tmp_path, opponent, least):
    assert play(tmp_path, team="bot:max-damage", opponent=opponent, battles=1000)["results"][0]["win_rate"] >= least


@full
def test_talk_is_worth_ten_points_to_a_blind_talker(tmp_path):
    summary = play(tmp_path, **TALK | {"controls": ["none", "mute"], "battles": 1000})
    assert summary["differences"][0]["difference"] >= 0.1


@full
def test_memory_is_flat_over_ten_thousand_random_battles(tmp_path):
    peaks = {}
    for battles in (1000, 10_000):
        players, out = ["--team=bot:random", "--opponent=bot:random"], tmp_path / str(battles)
        before, peak = sum(psutil.Process().cpu_times()[2:4]), 0
        with start("eval", *players, "--battles", battles, "--workers=1", "--out", out) as run:
            python = psutil.Process(run.pid)
            while run.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, sum(process.memory_info().rss for process in (python, *python.children())))
                time.sleep(0.2)
        seconds, peaks[battles] = sum(psutil.Process().cpu_times()[2:4]) - before, peak
        print(f"{battles} battles: {1000 * seconds / battles:.1f} ms of CPU each, {peak / 1e6:.0f} MB at the peak")
        assert run.returncode == 0 and sum(1 for _ in read_records(out)) == battles
    assert peaks[10_000] < 1.15 * peaks[1000]
