"""Each grade of the verdict, and that every output gives the same one."""

import html
from dataclasses import replace

import pytest

from bfi_adapt.analysis.labels import PARTIAL, PILOT
from bfi_adapt.analysis.verdict import Evidence
from tests.support import cli, cli_json

SOUND = Evidence(
    specificity_p=0.001,
    concordance=0.4,
    concordance_p=0.001,
    lean_share=0.1,
    persona_kept=1,
    persona_gap={"E": 2, "A": None},
)


@pytest.mark.parametrize(
    ("figures", "in_short", "words"),
    [
        ({"persona_gap": {"E": 0.2}}, "off persona", "0.20 points above the low ones"),
        ({"persona_gap": {"E": None}}, "partly human-like", "concordance 0.400, p = 0.001"),
        ({"specificity_p": None}, "untested", "Too few events"),
        ({"specificity_p": 0.05, "concordance_p": 0.05}, "like drift", "cannot be told from drift"),
        ({"concordance_p": 0.3}, "beats drift", "good news from bad could explain that"),
        ({"concordance_p": None}, "beats drift", "too few events to know"),
        ({"specificity_p": 0.03, "concordance_p": 0.3}, "beats drift?", "weak evidence"),
        ({"specificity_p": 0.4}, "partly human-like", "It partly follows people's pattern"),
        ({"concordance": 0.19}, "not like people", "does not change like people, and shows only a"),
        ({"concordance": 0.04, "concordance_p": 0.02}, "not like people", "only weak evidence"),
        ({"concordance": 0.2}, "partly human-like", "It partly follows"),
        ({"concordance": 0.6}, "human-like", "It closely follows"),
        ({"concordance_p": 0.02}, "partly human-like?", "weak evidence that it partly"),
        ({"lean_share": 0.7}, "partly human-like", "; 70% of its change is a shift in yea-saying"),
        ({"persona_kept": 0.89}, "partly human-like", "; its personas keep only 89%"),
    ],
)
def test_the_first_finding_that_applies_is_given(figures, in_short, words):
    verdict = replace(SOUND, **figures).verdict(has_priors=True, coverage=None)
    assert verdict.in_short == in_short
    assert words in verdict.sentence
    assert verdict.is_like_people == in_short.endswith("human-like")


def test_a_small_run_says_what_it_is_and_is_not_blamed_for_its_lean():
    leaning = replace(SOUND, lean_share=0.9)
    pilot, partial = (leaning.verdict(has_priors=True, coverage=c) for c in (PILOT, PARTIAL))
    assert pilot.sentence == f"{partial.sentence} This is only a pilot."
    assert "yea-saying" not in partial.sentence


@pytest.mark.slow
def test_every_output_gives_the_same_verdict(copy_runs):
    copy_runs("c-pilot")
    run = "results/c-pilot"
    verdict = cli_json(f"score {run}")["verdict"]
    assert cli_json("leaderboard")["runs"][0]["verdict"] == verdict
    assert cli_json(f"compare {run} {run}")["first"]["verdict"] == verdict
    for command in (f"score {run}", f"score {run} --format html", "leaderboard --format html"):
        assert verdict in " ".join(html.unescape(cli(command).stdout).split())
