"""What a leaderboard says about its runs: their ranks, their verdicts, and why any is unranked."""

import html
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bfi_adapt
from bfi_adapt.analysis.labels import PILOT, Label
from bfi_adapt.analysis.leaderboard import Standings, group_runs, simulated_people
from bfi_adapt.analysis.verdict import Evidence
from bfi_adapt.report.formats import as_bytes
from bfi_adapt.report.leaderboard import conclusion, group_note, leaderboard_content
from bfi_adapt.report.rendering import render_leaderboard
from bfi_adapt.report.terms import verdict_rows
from tests.support import ROOT, cli, cli_json

pytestmark = pytest.mark.slow

EVIDENCE = Evidence(0.001, 0.4, 0.001, 0.1, 1, {"E": 2})
SIZE_RULE = "A rank needs valid answers"


def run(name, composite=0.3, labels=(), has_priors=True, **figures):
    verdict = replace(EVIDENCE, **figures).verdict(has_priors=has_priors, coverage=None)
    return replace(
        simulated_people(),
        name=name,
        model=name,
        bfi_adapt=composite,
        verdict=verdict.text,
        finding=verdict,
        label_details=list(labels),
    )


def conclusion_of(*runs):
    return conclusion(group_runs(runs, "persona"))


def test_no_run_is_singled_out_among_its_equals():
    pilots = conclusion_of(*(run(f"model{n}", labels=[PILOT]) for n in range(8)))
    assert "none of the 8 runs can be ranked" in pilots
    assert "model0" not in pilots
    tie = conclusion_of(run("a"), run("b"), run("c", 0.1))
    assert tie.startswith("a and b share first place of 3 runs")
    assert "noise" in conclusion_of(run("a"), run("b", 0.29))


def test_only_runs_whose_verdict_says_so_are_counted_as_like_people():
    traces = [run("a", 0.5, concordance=0.04), run("b", 0.4, concordance=0.19)]
    assert "None of them" in conclusion_of(*traces)
    mixed = conclusion_of(*traces, run("c"), run("d", concordance_p=0.03))
    assert "2 of them change at least partly like people (1 on weak" in mixed


@pytest.mark.parametrize("labels", [[], [PILOT]])
def test_a_lone_run_is_described_by_its_own_verdict(labels):
    lone = run("a", labels=labels, concordance_p=0.03)
    assert conclusion_of(lone).endswith(lone.verdict)


def test_any_label_that_forbids_a_rank_shows_its_reason():
    unused = Label("model not called", can_be_ranked=False, reason="its agent made no call")
    runs = [run("a", labels=[unused])]
    [group] = groups = group_runs(runs, "persona")
    assert not group.follows_the_paper
    assert group_note(group) == (
        "A run marked 'model not called' is not ranked, because its agent made no call."
    )
    records = leaderboard_content(Standings(groups, [], {}))["runs"]
    assert [record["why_unranked"] for record in records] == ["its agent made no call"]


def test_a_model_that_does_not_play_the_personas_is_not_ranked():
    rng = np.random.default_rng(0)

    async def careless(messages, **settings):
        ratings = rng.integers(1, 6, 44)
        return "\n".join(f"{n}. {rating}" for n, rating in enumerate(ratings, 1))

    bfi_adapt.run(careless, out="results/careless")
    [record] = cli_json("leaderboard")["runs"]
    reason = "the model does not play the personas"
    assert (record["coverage"], record["rank"], record["why_unranked"]) == (1, None, reason)
    board = bfi_adapt.leaderboard()
    for suffix in ("txt", "md", "tex", "html"):
        board.save(f"board.{suffix}")
        text = " ".join(html.unescape(Path(f"board.{suffix}").read_text("utf-8")).split())
        assert f"is not ranked, because {reason}" in text
        assert SIZE_RULE not in text
    assert SIZE_RULE in group_note(*group_runs([run("a", labels=[PILOT])], "persona"))


@pytest.mark.parametrize("form", ["table", "markdown", "latex", "html"])
def test_every_verdict_on_a_leaderboard_is_defined(form):
    not_significant = {"concordance_p": 0.5}
    kinds = [
        {"concordance": concordance, "concordance_p": p}
        for concordance in (0.1, 0.4, 0.8)
        for p in (0.001, 0.03)
    ]
    kinds += [not_significant | {"specificity_p": p} for p in (0.001, 0.03, 0.5, None)]
    kinds += [{"persona_gap": {"E": 0}}, {"has_priors": False}]
    runs = [run(f"m{n}", labels=[PILOT], **kind) for n, kind in enumerate(kinds)]
    definitions = dict(verdict_rows(runs))
    assert len(set(definitions.values())) == len({run.finding.code for run in runs}) == 11
    assert {"off persona", "untested"} < definitions.keys()
    report = render_leaderboard(Standings(group_runs(runs, "persona"), [], {}), form)
    text = " ".join(html.unescape(as_bytes(report).decode()).split())
    assert [name for name, definition in definitions.items() if definition not in text] == []


def test_a_small_concordance_is_not_called_human_like():
    text = cli(f"leaderboard {ROOT}/results/smollm2-360m --format markdown").stdout
    assert "| 0.053 | not like people |" in text
    assert "human-like" not in text
