import csv
import io
import shutil
from pathlib import Path

import pytest

import bfi_adapt
from bfi_adapt.models.chat import Request
from bfi_adapt.simulation import SimulatedBackend
from tests.support import cli, cli_json, edit, refused


@pytest.fixture(scope="module")
def made(tmp_path_factory, study):
    """Runs of stand-in models, as functions, so that they count as measured."""
    folder = tmp_path_factory.mktemp("results")

    def run(name, out, **options):
        backend = SimulatedBackend(f"sim/{name}", study, "joint", 0)

        async def chat(messages, **settings):
            return (await backend.complete(Request(messages, **settings), 0)).reply

        chat.__name__ = name
        bfi_adapt.run(chat, out=folder / out, **options)

    run("noise", "a-noisy")
    run("priors", "b-human")
    run("drift", "c-pilot", pilot=True)
    run("priors", "d-short", max_tokens=300)
    bfi_adapt.run("sim/priors", out=folder / "e-simulated")
    bfi_adapt.run("sim/priors", out=folder / "f-item", ask="item", pilot=True, events="marriage")
    return folder


@pytest.fixture(autouse=True)
def results(made, private_place):
    shutil.copytree(made, "results", ignore=shutil.ignore_patterns("calls"))


def standing():
    return {run["run"]: (run["rank"], run["labels"]) for run in cli_json("leaderboard")["runs"]}


def test_full_runs_are_ranked_and_the_others_set_apart():
    assert standing() == {
        "b-human": (1, []),
        "a-noisy": (2, []),
        "d-short": (1, ["max-tokens 300"]),
        "c-pilot": (None, ["pilot"]),
        "e-simulated": (None, ["simulation"]),
        "f-item": (None, ["simulation", "ask item", "pilot"]),
    }
    board = cli_json("leaderboard")
    assert board["runs"][0]["bfi_adapt"] == cli_json("score results/b-human")["bfi_adapt"]
    assert len(board["published"]) == 14
    assert board["published"][0] == {
        "model": "Gemini-3-flash",
        "bfi_adapt": 0.348,
        "kappa": 0.862,
        "dcr": 0.811,
        "direction_agreement": 0.593,
        "pooled": {"bfi_adapt": 0.113, "kappa": 0.906, "dcr": 0.606},
    }


@pytest.mark.parametrize("form", ["table", "markdown"])
def test_the_sections_come_in_order(form):
    text = cli(f"leaderboard results --format {form}").stdout
    marks = ["the paper's protocol", "python/priors", "python/noise", "Ranked: max-tokens 300"]
    marks += ["Not ranked", "python/drift (pilot)", "Published", "Gemini-3-flash"]
    places = [text.index(mark) for mark in marks]
    assert places == sorted(places)


@pytest.mark.parametrize(("dropped", "rank"), [(10, 1), (11, None)])
def test_leaving_out_a_hard_event_earns_no_rank(dropped, rank):
    path = Path("results/b-human/ratings.csv")
    lines = path.read_text().splitlines(keepends=True)
    gone = [line for line in lines if ",divorce," in line][:dropped]
    path.write_text("".join(line for line in lines if line not in gone))
    assert standing()["b-human"][0] == rank


def test_each_row_says_how_far_to_trust_it():
    score = cli_json("score results/b-human")
    [best, *_] = csv.DictReader(io.StringIO(cli("leaderboard --format csv").stdout))
    assert [float(best[f"bfi_adapt_{end}"]) for end in ("low", "high")] == score["intervals"][
        "bfi_adapt"
    ]
    assert f"* {score['specificity']:+.3f}" in cli("leaderboard").stdout


def test_equal_runs_share_a_rank():
    shutil.copytree("results/b-human", "results/twin")
    assert [standing()[run][0] for run in ("b-human", "twin", "a-noisy")] == [1, 1, 3]
    assert "python/priors (in twin)" in cli("leaderboard").stdout


def test_a_damaged_run_is_named_and_hides_no_other():
    Path("results/a-noisy/manifest.json").write_text("{")
    result = cli("leaderboard", code=1)
    assert "a-noisy/manifest.json is damaged" in result.stderr
    assert "python/priors" in result.stdout


def test_a_models_name_stays_text():
    edit("results/a-noisy/manifest.json", "python/noise", "[red]a|<b>_c\\u001b[2J")
    assert r"\[red\]a\|\<b\>\_c \[2J" in cli("leaderboard --format markdown").stdout
    assert "[red]a|<b>_c [2J" in cli("leaderboard").stdout


def test_a_folder_without_runs():
    Path("empty").mkdir()
    assert "No model" in cli("leaderboard empty").stdout
    assert "no such folder" in refused("leaderboard nowhere")
    assert "is one run" in refused("leaderboard results/a-noisy")
