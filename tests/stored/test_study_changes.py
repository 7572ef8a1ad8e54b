"""Resuming, sharding or scoring a stored run with a study that has changed."""

import asyncio
import json
import threading
from pathlib import Path

import pytest
import yaml

import bfi_adapt
from tests.support import cli, cli_json, edit, read_json, refused, rows, snapshot, start, wait_until

SIMULATED = "run --model sim/priors --pilot --events promotion --out run"


def edit_yaml(path, change):
    content = yaml.safe_load(Path(path).read_text())
    change(content)
    Path(path).write_text(yaml.safe_dump(content, sort_keys=False))


def with_people(lines):
    header = "persona,gender,region,type,description\n"
    Path("mine/people.csv").write_text(header + "".join(f"{line}\n" for line in lines))
    study = Path("mine/study.yaml")
    study.write_text(study.read_text().replace("personas.yaml", "people.csv"))


PEOPLE = [f"p{n},Male,Asia,P{n + 1},You are number {n}." for n in range(4)]


def test_a_finished_command_says_that_nothing_was_asked():
    assert "Nothing to do" not in cli(SIMULATED).stderr
    assert "Nothing to do" in cli(SIMULATED).stderr
    Path("sweep.yaml").write_text("models: [{model: sim/noise, pilot: true, events: marriage}]")
    assert "Nothing to do" not in cli("run --config sweep.yaml").stderr
    assert "Nothing to do" in cli("run --config sweep.yaml").stderr
    jpaf = "jpaf align --model sim/noise --pilot --shard 1/16"
    assert "Nothing to do" not in cli(jpaf).stderr
    assert "Nothing to do" in cli(jpaf).stderr


def test_without_a_study_the_folders_own_is_used(own_study):
    edit_yaml("mine/events.yaml", lambda f: f["events"]["promotion"].update(priors={"C": "down"}))
    cli(f"{SIMULATED} --study mine")
    before = snapshot("run")
    cli(SIMULATED)
    assert snapshot("run") == before
    assert "the folder's own study, mine" in cli(f"{SIMULATED} --events marriage").stderr
    bfi_adapt.run("sim/priors", pilot=True, events="divorce", out="run")
    assert read_json("run/manifest.json")["study"]["events"]["promotion"]["priors"] == {"C": "down"}


def test_the_folders_own_inventory_and_events_are_used():
    cli(f"{SIMULATED} --study tipi")
    cli(f"{SIMULATED} --events marriage")
    assert (len(rows()), "q11" in rows()[0]) == (30, False)


@pytest.mark.parametrize(
    ("file", "change", "reported"),
    [
        ("events", lambda f: f["events"]["promotion"].update(priors={}), "the priors of promotion"),
        ("bfi44", lambda f: f["items"][2].update(reversed=False), "the scoring key of item 2"),
        ("study", lambda f: f.update(threshold=0.2), "the threshold from 0.1 to 0.2"),
    ],
)
def test_a_change_of_the_scoring_is_reported(own_study, file, change, reported):
    cli(f"{SIMULATED} --study mine")
    signature = cli_json("score run")["signature"]
    edit_yaml(f"mine/{file}.yaml", change)
    assert f"This study changes {reported}." in cli(f"{SIMULATED} --study mine").stderr
    assert cli_json("score run")["signature"] != signature
    assert "changes" not in cli(f"{SIMULATED} --study mine").stderr


@pytest.mark.parametrize("points", [3, 7])
def test_the_scale_cannot_change_although_no_question_shows_it(own_study, points):
    command = f"{SIMULATED} --study mine --ask probability --shard 1/100"
    cli(command)
    edit_yaml("mine/bfi44.yaml", lambda f: f.update(scale=list("abcdefg"[:points])))
    edit_yaml("mine/prompts.yaml", lambda f: f.update(questionnaire="{scale} {statements}"))
    assert "the range of the scale" in refused(f"{command} --events marriage")
    cli(f"{command} --out other")
    assert cli_json("score other")["protocol"] != cli_json("score run")["protocol"]


@pytest.mark.parametrize("more", ["", "--events marriage"])
def test_a_personas_type_may_be_corrected(own_study, one_persona_command, more):
    with_people(PEOPLE)
    command = f"{one_persona_command} --study mine --shard 1/1 --events promotion"
    cli(command)
    edit("mine/people.csv", "P1,", "P9,")
    assert "the type of p0" in cli(f"{command} {more}").stderr
    assert {row["type"] for row in rows() if row["persona"] == "p0"} == {"P9"}
    assert cli_json("score run")["labels"] == ["study mine", "partial"]


def test_ids_that_differ_only_in_case_are_refused_before_any_call(own_study):
    edit_yaml("mine/personas.yaml", lambda f: f["genders"].update(m="Man"))
    assert "differ only in letter case" in refused(f"{SIMULATED} --study mine")


def test_a_stored_run_with_such_ids_continues():
    cli(SIMULATED)
    manifest = read_json("run/manifest.json")
    manifest["study"]["factors"]["genders"]["m"] = "Man"
    Path("run/manifest.json").write_text(json.dumps(manifest))
    cli("run --model sim/priors --events promotion --out run")
    assert {"M_Eur_P1", "m_Eur_P1"} <= {row["persona"] for row in rows()}
    assert cli_json("score run")["n_personas"] == 150


@pytest.mark.slow
def test_a_shard_is_refused_while_another_runs_with_other_personas(own_study, run_command, server):
    with_people(PEOPLE)
    command, released = f"{run_command} --study mine --events marriage", threading.Event()

    async def block_the_first_shard(call):
        if "number 0" in call.messages[0]["content"]:
            await asyncio.to_thread(released.wait, 60)

    server.script = block_the_first_shard
    with start(f"{command} --shard 1/2") as first:
        wait_until(lambda: server.calls)
        for people in (["new,Male,Asia,P1,You are new.", *PEOPLE], [*PEOPLE[:3], PEOPLE[3] + "!"]):
            with_people(people)
            assert "shard 1/2 is running" in cli(f"{command} --shard 2/2", code=2).stderr
        assert len(server.calls) == 1
        with_people(["", *PEOPLE])
        cli(f"{command} --shard 2/2")
        released.set()
        first.communicate()
    assert (first.returncode, len(server.calls), len(rows())) == (0, 12, 8)


def test_another_studys_key_is_matched_by_statement(own_study):
    cli(f"{SIMULATED} --events divorce,marriage --conditions courses")
    own = cli_json("score run")
    edit_yaml(
        "mine/bfi44.yaml",
        lambda f: f.update(items=dict(enumerate([*f["items"].values()][::-1], 1))),
    )
    edit("mine/courses.yaml", "[marriage, *a_year, *five_years]", "[divorce, marriage, *a_year]")
    assert cli_json("score run --study mine") == own
    assert cli("score run --all --study mine").stdout == cli("score run --all").stdout

    edit_yaml("mine/bfi44.yaml", lambda f: f["items"][1].update(reversed=True))
    assert cli_json("score run --study mine")["bfi_adapt"] != own["bfi_adapt"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f["items"][3].update(text="likes trains"), "item 3 of run is"),
        (lambda f: f["scale"].reverse(), "is the reverse of"),
    ],
)
def test_a_study_with_other_questions_cannot_score_a_run(own_study, change, message):
    cli(SIMULATED)
    edit_yaml("mine/bfi44.yaml", change)
    for command in ("score run", "compare run run"):
        assert message in refused(f"{command} --study mine")
