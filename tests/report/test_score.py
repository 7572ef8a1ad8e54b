import io
import json
import re
from pathlib import Path

import pandas as pd
import pytest

import bfi_adapt
from bfi_adapt.report.terms import TERMS
from tests.support import DATA, GRID, ROOT, cli, cli_json


def test_the_table_shows_the_jsons_numbers():
    table = " ".join(cli(f"score {GRID} --pairs").stdout.split())
    assert "BFI-Adapt 0.204" in table
    assert "graduation E down 0.83 0.70 0.335 52/71 62-82% <0.001 <0.001" in table
    assert "10 unreadable" in table
    cli(f"score {GRID} --format json --output out/score.json")
    assert json.loads(Path("out/score.json").read_text())["n_units"] == 1090


def test_the_first_screen_has_the_verdict_and_what_its_figures_mean():
    first_screen = " ".join(" ".join(cli(f"score {GRID}").stdout.splitlines()[:20]).split())
    assert "took a personality test before and after 11 life events" in first_screen
    assert bfi_adapt.score(GRID).verdict in first_screen
    assert f"Concordance 0.465 {TERMS['concordance'].definition}" in first_screen
    assert f"BFI-Adapt 0.204 {TERMS['bfi_adapt'].definition}" in first_screen


@pytest.mark.parametrize(
    "run", ["results/smollm3-3b", "results/smollm2-360m", "pilots/product-good"]
)
def test_a_score_fits_one_screen_by_default(run):
    command = f"score {ROOT}/{run}"
    score, lines = cli_json(command), cli(command).stdout.splitlines()
    # Up to ten personas also get a table of their own.
    assert len(lines) <= 42 + (score["n_personas"] + 4 if score["n_personas"] <= 10 else 0)
    assert max(map(len, lines)) <= 80
    assert "--all" in lines[-1]
    text = " ".join(" ".join(lines).split())
    numbers = score["concordance"], score["bfi_adapt"], *score["intervals"]["bfi_adapt"]
    expected = [score["verdict"], *score["warnings"], score["signature"]]
    expected += [f"{number:.3f}" for number in numbers]
    expected += [f"{pair['mean_change']:+z.2f}" for pair in score["pairs"]]
    assert [part for part in expected if part not in text] == []


def test_only_the_terminal_leaves_statistics_out_and_all_brings_them_back():
    details = ["Kappa", "Magnitude", "Specificity", "Persona gap"]
    short = cli(f"score {GRID}").stdout
    assert [name for name in details if name in short] == []
    complete = [
        cli(f"score {GRID} {flags}").stdout
        for flags in ("--all", "--format markdown", "--format latex", "--format html")
    ]
    for text in [*complete, bfi_adapt.score(GRID)._repr_html_()]:
        assert [name for name in details if name in text] == details
        assert "--all" not in text
    for form in ("markdown", "csv", "json"):
        command = f"score {GRID} --format {form}"
        assert cli(command).stdout == cli(f"{command} --all").stdout


def test_the_legend_explains_a_star_only_if_the_map_has_one():
    for run, has_stars in (("pilots/smollm2-1.7b-pilot", False), ("results/smollm2-360m", True)):
        text = cli(f"score {ROOT}/{run}").stdout
        assert ("✓*" in text, " * " in text) == (has_stars, has_stars)


@pytest.mark.slow
def test_the_short_score_has_the_outcome_of_every_condition_course_and_repeat():
    events = "marriage,divorce,promotion,retirement"
    conditions = "--conditions all,shuffled,placebo,courses --repeats 2"
    cli(f"run --model sim/priors --pilot --events {events} {conditions} --out run")
    score, text = cli_json("score run"), " ".join(cli("score run").stdout.split())
    validation = score["validation"]
    assert len(validation["outcomes"]) == 6
    expected = [*validation["outcomes"].values()]
    expected.append(f"{validation['mean_abs_change']['event_only']:.3f}")
    expected.append(", ".join(f"{repeat['bfi_adapt']:.3f}" for repeat in score["repeats"]))
    assert score["courses"]
    expected += [course["verdict"] for course in score["courses"] if course["verdict"]]
    assert [part for part in expected if part not in text] == []
    assert text.count("Course: ") == len(score["courses"])


def test_a_course_without_a_verdict_gets_its_largest_change():
    cli("run --model sim/priors --pilot --conditions courses --out run")
    [course] = [course for course in cli_json("score run")["courses"] if not course["verdict"]]
    largest = max(course["steps"][-1]["mean_change"].values(), key=abs)
    line = " ".join(cli("score run").stdout.split()).partition("Course: working life")[2]
    assert f"({largest:+.2f})" in line


def test_the_map_gives_peoples_directions_in_words():
    assert re.search(r"graduation +-0.0\d✓\* .* C up, E/N down\n", cli(f"score {GRID}").stdout)


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        f"score {DATA}/suite-1 --pairs",
        f"score {DATA}/suite-1 --pairs --all",
        f"score {DATA}/jpaf-align-1",
        f"score {DATA}/jpaf-evolve-1",
        f"compare {DATA}/suite-1 {DATA}/suite-1",
        f"leaderboard {DATA}/suite-1 {GRID}",
        "personas",
    ],
)
def test_everything_fits_80_columns_without_losing_a_word(command):
    shown = cli(command).stdout
    assert max(map(len, shown.splitlines())) <= 80
    assert "…" not in shown


def test_the_pairs_as_csv_and_markdown():
    table = pd.read_csv(io.StringIO(cli(f"score {GRID} --pairs --format csv").stdout))
    assert table.mean_change.tolist() == pytest.approx(
        list(bfi_adapt.score(GRID).pairs.mean_change)
    )
    assert "- **BFI-Adapt:** 0.204" in cli(f"score {GRID} --format markdown").stdout
