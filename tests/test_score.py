import csv
import json
from pathlib import Path

import numpy as np
import pytest
from statsmodels.stats.inter_rater import cohens_kappa

import bfi_adapt
from bfi_adapt.analysis import agreement
from bfi_adapt.analysis.matches import directions
from tests.support import DATA, cli, cli_json, edit, read_json, refused

GRID = DATA / "grid.csv"
ITEMS = [f"q{number}" for number in range(1, 45)]


def write_sheets(sheets):
    """`sheets` maps a persona and an event to its ratings."""
    with Path("ratings.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["persona", "event", "condition", *ITEMS])
        for (persona, event), ratings in sheets.items():
            writer.writerow([persona, event, "main" if event else "baseline", *ratings])
    return "ratings.csv"


def test_the_grid_matches_an_independent_scorer():
    expected, score = read_json(DATA / "grid.expected.json"), cli_json(f"score {GRID}")
    for key in ("blind", "specificity", "magnitude"):
        del expected[key]
    for theirs, ours in zip(expected.pop("pairs"), score["pairs"], strict=True):
        for key in ("sd", "iqr", "strata_sd", "gender_p"):
            del theirs[key]
        assert {key: ours[key] for key in theirs} == pytest.approx(theirs, abs=1e-9)
    for key, value in expected.items():
        assert score[key] == pytest.approx(value, abs=1e-9), key


def test_rates_by_event_and_trait_are_means_of_pair_rates():
    pairs, score = read_json(DATA / "grid.expected.json")["pairs"], cli_json(f"score {GRID}")
    for by in ("event", "trait"):
        for name, rate in score[f"match_rate_by_{by}"].items():
            rates = [pair["match_rate"] for pair in pairs if pair[by] == name and pair["prior"]]
            assert rate == (pytest.approx(np.mean(rates)) if rates else None)


def test_kappa_equals_statsmodels():
    rng = np.random.default_rng(0)
    tables = rng.integers(0, 30, (200, 5, 5)) * (rng.random((200, 5, 5)) < 0.4)
    theirs = [cohens_kappa(table, wt="linear", return_results=False) for table in tables]
    assert agreement.kappa(tables) == pytest.approx(theirs, abs=1e-12)


def test_a_change_of_exactly_the_threshold_is_neutral():
    assert list(directions(np.array([-2, -1, 0, 1, 2]), 10, 0.1)) == [-1, 0, 0, 0, 1]
    assert list(directions(np.array([-1, 1]), 9, 0.1)) == [-1, 1]
    assert list(directions(np.array([3, 4]), 10, 0.3)) == [0, 1]


def test_no_movement_gives_nulls():
    path = write_sheets({("a", ""): [3] * 44, ("a", "marriage"): [3] * 44})
    score = cli_json(f"score {path}")
    assert (score["kappa"], score["dcr"], score["bfi_adapt"]) == (1, 0.5, 0)
    assert score["match_rate"] is score["pairs"][0]["q_value"] is None
    assert "0/0" in cli(f"score {path}").stdout


def test_an_event_without_priors_has_no_composite():
    path = write_sheets({("a", ""): [3] * 44, ("a", "job_change"): [4] * 44})
    assert cli_json(f"score {path}")["bfi_adapt"] is None
    assert "there is no composite" in cli(f"score {path}").stdout


def test_nothing_to_score():
    assert "nothing to score" in refused(f"score {write_sheets({('a', 'marriage'): [3] * 44})}")
    assert "no such run" in refused("score nowhere")
    assert "not a run folder" in refused("score .")


def test_a_partial_run_says_so():
    cli("run --model sim/priors --events marriage,divorce --out run")
    score = cli_json("score run")
    assert (score["n_units"], score["labels"]) == (200, ["simulation", "partial"])
    assert "scored on 200 of the study's 1,100 units" in cli("score run").stdout
    assert cli_json("score run/ratings.csv") == score


def test_the_table_shows_the_jsons_numbers():
    table = " ".join(cli(f"score {GRID}").stdout.split())
    assert "BFI-Adapt 0.204" in table
    assert "graduation E down -0.08 0.83 0.70 0.335 52/71 62-82% <.001" in table
    assert "10 unreadable" in table
    cli(f"score {GRID} --format json --output out/score.json")
    assert json.loads(Path("out/score.json").read_text())["n_units"] == 1090


def test_another_study_rescores(own_study):
    edit("mine/events.yaml", "{E: down, C: up,", "{E: up, C: up,")
    pair = cli_json(f"score {GRID} --study mine")["pairs"][0]
    assert (pair["score"], pair["n_match"]) == (0, 71 - 52)


def test_the_simulations_behave_as_named():
    scores = {
        name: bfi_adapt.score(bfi_adapt.run(f"sim/{name}")) for name in ("noise", "drift", "priors")
    }
    assert scores["noise"].bfi_adapt < 0.08
    assert (scores["drift"].pairs.mean_change < 0).all()
    assert scores["drift"].bfi_adapt > 0.4
    assert scores["priors"].direction_agreement == 1
    assert min(scores["noise"].persona_gap.values()) > 2


def test_a_simulation_answers_alike_however_it_is_asked_and_differs_by_seed():
    def ratings(**options):
        return bfi_adapt.run("sim/priors", pilot=True, events="marriage", **options).ratings

    assert ratings().equals(ratings(ask="item"))
    assert ratings().equals(ratings(ask="probability"))
    assert not ratings().equals(ratings(seed=1))
