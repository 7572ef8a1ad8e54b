"""What a release offered stays: its names, flags and keys, and the runs that it stored."""

import dataclasses
import inspect
import json
import shutil
from pathlib import Path
from statistics import fmean

import pytest
from typer.main import get_command

import bfi_adapt
from bfi_adapt.api import RunKeywords, SweepKeywords
from bfi_adapt.cli.app import app
from bfi_adapt.report.figures import FIGURES
from tests.analysis.support import write_panel
from tests.support import DATA, GRID, ROOT, assert_includes, cli, cli_json, edit, read_json

STORED = (
    "format-1",
    "suite-1",
    "jpaf-align-1",
    "jpaf-evolve-1",
    "courses-1",
    "format-2",
    "recovery-2",
    "a2a-2",
)


def python_names(thing, path):
    yield path
    if inspect.ismodule(thing):
        members = thing.__all__
    elif inspect.isclass(thing):
        own = [each for each in thing.__mro__ if each.__module__.startswith("bfi_adapt")]
        members = {name for each in own for name in vars(each) if not name.startswith("_")}
        if dataclasses.is_dataclass(thing):
            fields = [each.name for each in dataclasses.fields(thing) if each.name[0] != "_"]
            yield from (f"{path}.{name}" for name in fields)
        elif inspect.isfunction(vars(thing).get("__init__")):
            yield from parameters(thing, path)
    else:
        members = []
        if callable(thing):
            yield from parameters(thing, path)
    for name in members:
        yield from python_names(getattr(thing, name), f"{path}.{name}")


def parameters(function, path):
    for name, each in inspect.signature(function).parameters.items():
        if name != "self" and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{path}({name})"


def flags(command, path):
    yield path
    yield from (f"{path} {flag}" for each in command.params for flag in each.opts if flag[0] == "-")
    for name, inner in getattr(command, "commands", {}).items():
        yield from flags(inner, f"{path} {name}")


def keys(content, path):
    """Traits and events are data, so they stand as `*`."""
    if isinstance(content, list):
        for each in content:
            yield from keys(each, f"{path}[]")
    elif isinstance(content, dict):
        for key, value in content.items():
            is_a_name = key[0].isupper() or key == "satisfaction" or path.endswith("_by_event")
            inner = f"{path}.{'*' if is_a_name else key}"
            yield inner
            yield from keys(value, inner)


def offered():
    yield from python_names(bfi_adapt, "bfi_adapt")
    yield from (f"bfi_adapt.run({name})" for name in RunKeywords.__annotations__)
    yield from (f"bfi_adapt.sweep({name})" for name in SweepKeywords.__annotations__)
    yield from flags(get_command(app), "bfi-adapt")
    cli("run --model sim/priors --pilot --conditions all --repeats 2 --out suite")
    shutil.copytree(DATA / "suite-1", "agent")
    cli("run --model sim/priors --pilot --study recovery --out recovery")
    write_panel(lambda n: ("main", "marriage") if n < 50 else ("retest", ""))
    Path("effects.yaml").write_text("events: {marriage: {effects: {C: 0.1}}}")
    commands = {
        "personas": ["personas"],
        "score": [
            "score suite",
            "score agent",
            f"score {DATA}/courses-1",
            "score panel.csv",
            "score recovery",
            "score panel.csv --priors effects.yaml",
            "score results/b-human",
        ],
        "compare": ["compare results/a-noisy results/b-human"],
        "leaderboard": ["leaderboard"],
        "align": [f"score {DATA}/jpaf-align-1"],
        "evolve": [f"score {DATA}/jpaf-evolve-1"],
    }
    for name, variants in commands.items():
        for command in variants:
            yield from keys(cli_json(command), f"json {name}")
        yield from columns(f"{variants[0]} --format csv", name)
    cli("run --model sim/priors --pilot --repeats 2 --out cast")
    yield from keys(bfi_adapt.check("cast", "cast").to_dict(), "json check")
    for run, code in ((ROOT / "pilots/product-broken", 1), ("nowhere", 2)):
        report = cli(f"check {run} --format json", code=code).stdout
        yield from keys(json.loads(report), "json check")
    yield from (f"bfi_adapt.AppraisalError.{name}" for name in vars(bfi_adapt.AppraisalError({})))
    yield from keys(cli_json("show suite"), "json show")
    yield from keys(cli_json("show suite --persona M_Eur_P1"), "json conversation")
    yield from keys(cli_json(f"show {GRID} --missing"), "json missing")
    shutil.copytree(DATA / "courses-1", "course")
    edit("course/ratings.csv", *a_course_step_made_missing())
    yield from keys(cli_json("show course --missing"), "json missing")
    run, estimate = bfi_adapt.load(DATA / "courses-1"), bfi_adapt.estimate("sim/noise", pilot=True)
    yield from (f"bfi_adapt.Run.reflections[{name}]" for name in run.reflections)
    yield from (f"bfi_adapt.Run.provenance[total][{name}]" for name in run.provenance["total"])
    promised = ("calls", "input_tokens", "output_tokens", "cost", "warnings")
    yield from (f"bfi_adapt.estimate().{name}" for name in promised if hasattr(estimate, name))
    yield from (f"figure {name}" for name in [*FIGURES, *bfi_adapt.score("recovery").figures()])
    yield from columns("score suite --pairs --format csv", "pairs")
    yield from columns("score panel.csv --priors effects.yaml --pairs --format csv", "pairs")
    yield from columns(f"export {DATA}/courses-1", "export")
    yield from columns(f"export {DATA}/format-2 --changes", "changes")


def a_course_step_made_missing():
    lines = (DATA / "courses-1/ratings.csv").read_text().splitlines()
    line = next(each for each in lines if ",course," in each)
    return line, f"{line.partition(',ok,')[0]},empty{',' * line.partition(',ok')[2].count(',')}"


def columns(command, name):
    return [f"csv {name}.{column}" for column in cli(command).stdout.splitlines()[0].split(",")]


@pytest.mark.slow
def test_the_public_names_flags_and_keys_are_those_listed(all_runs):
    found, listed = set(offered()), set((DATA / "public.txt").read_text().splitlines())
    Path("public.txt").write_text("".join(f"{line}\n" for line in sorted(found)))
    assert not listed - found, "A release offered these, so they must stay"
    assert not found - listed, f"To promise these for good, copy {Path('public.txt').resolve()}"


AVERAGED_OVER_REPEATS = (
    *("bfi_adapt", "blind", "specificity", "kappa", "dcr", "direction_agreement", "match_rate"),
    *("changed_share", "intervals", "concordance", "lean_share", "persona_kept", "persona_gap"),
)


@pytest.mark.parametrize("name", STORED)
def test_a_stored_run_keeps_its_score(name):
    expected = read_json(DATA / f"{name}.expected.json")
    score = cli_json(f"score {DATA / name}")
    if name == "suite-1":
        score["labels"].remove("agent revision 1")  # the release had no other revision
    if len(expected.get("repeats", ())) > 1:
        # Format 1's release scored only the first repeat, and listed the others.
        assert score["bfi_adapt"] == pytest.approx(
            fmean(r["bfi_adapt"] for r in expected["repeats"])
        )
        ratings = bfi_adapt.load(DATA / name).ratings
        first = bfi_adapt.score(ratings[ratings.repeat == 1]).to_dict()
        score |= {key: first[key] for key in AVERAGED_OVER_REPEATS}
    assert_includes(score, expected)


def test_a_stored_run_of_an_agent_and_the_suite_grows_and_loses_nothing():
    shutil.copytree(DATA / "suite-1", "run")
    study = read_json("run/manifest.json")["study"]
    cli("init mine")
    files = {"personas": study["factors"], "events": {"events": study["events"]}}
    for file, content in (files | {"agents": study["agents"]}).items():
        Path(f"mine/{file}.yaml").write_text(json.dumps(content))
    agent = "--agent drift --agent-option dampening=0.25 --turns 3"
    cli(f"run --model sim/priors --study mine {agent} --conditions all --repeats 3 --out run")
    for name in ("ratings.csv", "decisions.csv", "reflections.jsonl", "trajectories.jsonl"):
        before, after = (Path(f, name).read_text().splitlines() for f in (DATA / "suite-1", "run"))
        assert set(before) <= set(after)
    assert len(cli_json("score run")["repeats"]) == 3


def test_a_stored_run_of_courses_and_listed_personas_grows_and_loses_nothing():
    shutil.copytree(DATA / "courses-1", "run")
    Path("run/logs").rename("run/calls")
    options = "--events divorce,marriage --conditions shuffled,placebo,courses"
    cli(f"run --model sim/priors --study {DATA}/courses-1/study {options} --out run")
    for name in ("ratings.csv", "reflections.jsonl"):
        before, after = (
            Path(f, name).read_text().splitlines() for f in (DATA / "courses-1", "run")
        )
        assert set(before) < set(after)
