"""Older formats are upgraded in memory, and only a newer one is refused."""

import json
import shutil
from pathlib import Path

import pytest

from bfi_adapt.upgrades import FORMAT
from tests.server import completion, usual_reply
from tests.support import DATA, cli, cli_json, edit, read_json, read_lines, refused, rows, snapshot


def restore(name):
    shutil.copytree(DATA / name, "run")
    if Path("run/logs").exists():
        Path("run/logs").rename("run/calls")


@pytest.mark.parametrize("name", ["format-1", "suite-1", "unfinished-agent-1", "jpaf-align-1"])
def test_reading_an_older_run_changes_no_file(name):
    restore(name)
    before = snapshot("run")
    for command in ("score", "show"):
        cli(f"{command} run")
    assert snapshot("run") == before


def test_repeating_a_finished_older_run_changes_no_file():
    restore("format-1")
    before = snapshot("run")
    repeated = cli("run --model sim/priors --pilot --events marriage --out run")
    assert "Nothing to do" in repeated.stderr
    assert snapshot("run") == before


@pytest.mark.parametrize("file", ["manifest.json", "provenance.json", "calls/*"])
def test_a_newer_format_is_refused(file):
    restore("format-2")
    [path] = Path("run").glob(file)
    edit(path, f'"format": {FORMAT}', f'"format": {FORMAT + 1}')
    said = refused("run --model sim/priors --agent drift --pilot --events marriage --out run")
    assert path.name in said
    assert f"format {FORMAT + 1} needs a newer bfi-adapt" in said


@pytest.mark.parametrize(
    "content", ["[]", "{}", '{"model": 3}', '{"format": "1"}', '{"format": 0}']
)
def test_a_manifest_that_cannot_be_upgraded_is_called_damaged(content):
    restore("format-1")
    Path("run/manifest.json").write_text(content)
    assert "manifest.json is damaged" in refused("score run")


def test_an_unfinished_run_of_an_agent_resumes_and_repeats_no_call(run_command, server):
    restore("unfinished-agent-1")
    bought = [call for log in Path("run/calls").glob("*") for call in read_lines(log)]
    n_bought, stored = sum("request" in call for call in bought), rows()
    command = f"{run_command} {UNFINISHED_AGENT} --allow-deviation"
    server.script = answering_appraisals
    cli(command)
    n_continued = len(server.calls)
    cli(f"{command} --study tipi --out fresh")
    assert n_bought + n_continued == len(server.calls) - n_continued
    assert stored
    assert all(row | {"step": ""} in rows() for row in stored)
    assert rows() == rows("fresh")
    manifest = read_json("run/manifest.json")
    assert (manifest["format"], manifest["deviations"]) == (FORMAT, ["reasoning_switched_on"])


UNFINISHED_AGENT = (
    "--shard 1/50 --events marriage --conditions delayed,courses --agent drift --param think=true"
)


def answering_appraisals(call):
    offered = [line[2:].partition(":")[0] for line in call.last.splitlines() if line[:2] == "- "]
    if "10." in call.last:
        return "\n".join(usual_reply([{"content": "Here are the statements"}]).split("\n")[:10])
    return offered[0] if offered else None


def test_a_run_that_mixed_two_model_ids_is_labelled_and_continues(run_command, server):
    restore("unfinished-1")
    provenance = read_json("run/provenance.json")
    [log] = provenance["logs"].values()
    log["usage"]["model_ids"] = ["served-1", "served-1 via B"]
    Path("run/provenance.json").write_text(json.dumps(provenance))
    assert "deviation" not in cli_json("score run")["labels"]
    edit("run/provenance.json", "served-1 via B", "served-2")
    assert "deviation" in cli_json("score run")["labels"]

    server.script = lambda call: completion(usual_reply(call.messages), model="served-2")
    cli(f"{run_command} --pilot --events marriage --shard 1/3")
    assert read_json("run/manifest.json")["deviations"] == ["model_changed"]


def test_an_older_run_is_labelled_for_its_sampling_settings():
    restore("format-1")
    edit("run/manifest.json", '"params": {}', '"params": {"presence_penalty": 2}')
    assert "deviation" in cli_json("score run")["labels"]


def test_an_older_run_of_the_papers_study_gains_the_controls(run_command):
    restore("unfinished-1")
    cli(f"{run_command} --shard 1/100 --events marriage --conditions placebo,courses")
    assert {"placebo", "course"} <= {row["condition"] for row in rows()}


@pytest.mark.parametrize(("name", "model"), [("align", "sim/noise"), ("evolve", "sim/priors")])
def test_an_older_jpaf_experiment_continues(name, model):
    restore(f"jpaf-{name}-1")
    [file] = [*Path("run").glob("answers.csv"), *Path("run").glob("cases.jsonl")]
    before = file.read_text().splitlines()
    cli(f"jpaf {name} --model {model} --shard 3/16 --out run")
    assert set(before) < set(file.read_text().splitlines())


def test_a_stored_run_of_recovery_grows_into_the_same_run_as_a_new_one():
    restore("recovery-2")
    stored = rows()
    command = "run --model sim/priors --shard 1/50 --events divorce,marriage,windfall,promotion"
    cli(f"{command} --out run")
    cli(f"{command} --study recovery --out fresh")
    assert stored
    assert all(row in rows() for row in stored)
    assert rows() == rows("fresh")


def test_a_stopped_run_of_a_session_class_with_characters_resumes():
    restore("product-2")
    shutil.move("run/stored_product.py", ".")
    stored = rows()
    command = (
        "run --model python/stored_product:Companion --agent drift --repeats 2"
        " --events marriage,divorce"
    )
    cli(f"{command} --out run")
    cli(f"{command} --personas run/people.csv --study mini-ipip --out fresh")
    assert (len(stored), len(rows())) == (2, 12)
    assert rows() == rows("fresh")
    assert read_json("run/manifest.json")["deviations"] == ["own_sampling"]
