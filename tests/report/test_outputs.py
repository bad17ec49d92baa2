import csv
import io
import re
import shlex
import subprocess
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from pokecoord_rl import read_dataframe, read_records
from pokecoord_rl.base.errors import PokecoordError
from pokecoord_rl.base.files import read_json, write_json
from pokecoord_rl.base.version import software
from pokecoord_rl.cli import app
from tests.evaluate.studies import play

ROOT = Path(__file__).parents[2]
HOSTILE = "=cmd|' /C x'!A0 \\input{a} $x_1$ & 100% <b>"


def pokecoord(*words):
    ran = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert ran.exit_code == 0
    return ran.stdout


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    """The folder in which the docs' sequence has run, on fewer battles, and what it printed."""
    block = re.search(r"```bash\n(.*?)```", (ROOT / "docs/paper.md").read_text(), re.DOTALL)[1]
    with chdir(home := tmp_path_factory.mktemp("paper")):
        lines = re.sub(r"--battles \d+", "--battles 6", block.replace("\\\n", " ")).splitlines()
        return home, "".join(pokecoord(*shlex.split(line, comments=True)[1:]) for line in lines)


def test_the_documented_sequence_gives_three_tables_and_two_figures(paper):
    home, printed = paper
    assert printed.count(r"\begin{tabular}") == 3 and "Wins against other teams" in printed
    assert [figure.read_bytes()[:5] for figure in home.glob("*.pdf")] == [b"%PDF-"] * 2
    assert not any(b"/Subtype /Image" in figure.read_bytes() for figure in home.glob("*.pdf"))


def test_the_tables_give_the_summaries_figures(paper):
    runs = sorted((paper[0] / "runs").iterdir())
    rows = {
        (row["run"], row["arm"]): row
        for row in csv.DictReader(io.StringIO(pokecoord("table", *runs, "--format", "csv")))
    }
    markdown = pokecoord("table", *runs)
    for run in runs:
        for result in read_json(run / "summary.json")["results"]:
            row = rows.pop((run.name, result["arm"]))
            assert [float(row[key]) for key in ("win_rate", "ci95_low", "ci95_high")] == [
                result["win_rate"],
                *result["ci95"],
            ]
            assert (row["table"] == "modes") == (row["opponent"] == "bot:max-damage")
            assert re.search(rf"{result['arm']} .*\| +{result['win_rate']:.1%} \|", markdown)
    assert not rows


def test_compare_takes_an_arm_for_each_side(paper):
    run = paper[0] / "runs/modes"
    pair = read_json(run / "summary.json")["differences"][2]
    assert f"{100 * pair['difference']:+.1f}" in pokecoord("compare", run, run, "--arm", pair["b"], "--arm", pair["a"])


def test_every_metric_has_an_interval_and_its_occasions(paper):
    result = read_json(paper[0] / "runs/modes/summary.json")["results"][0]
    assert result["metric_intervals"].keys() == result["metrics"].keys()
    for name, value in result["metrics"].items():
        spread = result["metric_intervals"][name]
        assert spread["ci95"][0] <= value <= spread["ci95"][1] if spread["occasions"] else value is None


def test_a_run_records_the_software_that_version_prints_and_the_citation_names(paper):
    assert read_json(paper[0] / "runs/modes/summary.json")["software"] == [software()]
    assert pokecoord("--version").startswith(f"pokecoord-rl {software()['version']}")
    assert f"\nversion: {software()['version']}\n" in (ROOT / "CITATION.cff").read_text()
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, text=True).stdout.strip()
    assert (software()["commit"] or "").removesuffix("-dirty") == head


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    out = tmp_path_factory.mktemp("hostile")
    summary = play(out, team=lambda obs: f"SAY {HOSTILE}" if obs.may_speak and not obs.sent else "CHOOSE 1", battles=2)
    summary["settings"]["team"]["spec"] = summary["settings"]["partner"]["spec"] = f"openai:{HOSTILE}"
    write_json(out / "summary.json", summary)
    return out


def test_a_name_stays_text_in_every_format(hostile, tmp_path):
    assert next(csv.DictReader(io.StringIO(pokecoord("table", hostile, "--format", "csv"))))["team"] == f"'{HOSTILE}"
    latex = r"\textbackslash{}input\{a\} \$x\_1\$ \& 100\% \textless{}b\textgreater{}"
    assert latex in pokecoord("table", hostile, "--format", "latex")
    assert r"=cmd\|' /C x'!A0 \\input{a} \$x\_1\$ \& 100% \<b\>" in pokecoord("table", hostile)
    pokecoord("plot", hostile, "--out", tmp_path / "wins.svg")
    assert r"\input{a} $x_1$ &amp; 100% &lt;b&gt;" in (tmp_path / "wins.svg").read_text()
    with pytest.raises(PokecoordError, match="needs a study with token counts"):
        pokecoord("plot", hostile, "--kind", "tokens", "--out", tmp_path / "tokens.pdf")


def test_exported_tables_are_tidy_and_hold_no_formula(hostile):
    pokecoord("export", hostile)
    battles, calls, messages = (
        pd.read_csv(hostile / f"export/{name}.csv") for name in ("battles", "calls", "messages")
    )
    records = list(read_records(hostile))
    assert list(battles["turns"]) == [record["turns"] for record in records] and battles["prompt_tokens"].isna().all()
    assert len(calls) == sum(len(record["calls"]) for record in records) and len(messages) == battles["messages"].sum()
    assert set(messages["message"]) == {f"'{HOSTILE}"} and set(read_dataframe(hostile, "messages")["message"]) == {
        HOSTILE
    }
    pokecoord("export", hostile, "--format", "parquet")
    assert pd.read_parquet(hostile / "export/calls.parquet")["reply"].equals(read_dataframe(hostile, "calls")["reply"])


def test_trl_trains_on_the_chat_data_of_a_bot(paper, tmp_path):
    from datasets import load_dataset
    from trl import SFTConfig, SFTTrainer

    from tests.tiny import save_tiny

    pokecoord("export", paper[0] / "runs/vs-random", "--only-wins", "--out", tmp_path)
    data = load_dataset("json", data_files=str(tmp_path / "chat.jsonl"), split="train", cache_dir=tmp_path / "cache")
    assert set(data["result"]) == {"win"} and data[0]["completion"][0]["content"].startswith("SAY I see")
    settings = SFTConfig(str(tmp_path), max_steps=1, max_length=None, use_cpu=True, bf16=False, report_to="none")
    trainer = SFTTrainer(save_tiny(tmp_path / "model"), settings, train_dataset=data.select([0]))
    assert trainer.train().training_loss > 0
