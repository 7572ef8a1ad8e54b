"""Whether personas return to their baseline: `retained`, `distance_kept` and the verdict."""

import html

import numpy as np
import pandas as pd
import pytest

import bfi_adapt
from tests.support import ROOT, cli, cli_json, sheet

ITEMS = [f"q{number}" for number in range(1, 45)]


def course_of(personas):
    """Each persona is the steps of its traits after the event and at the end, or None if missing."""
    rows = []
    for name, (first, last) in enumerate(personas):
        sheets = [("", "baseline", None, {}), ("unemployment", "main", None, {})]
        sheets += [("unemployment", "course", 1, first), ("unemployment", "course", 3, last)]
        for *key, steps in sheets:
            answer = ["refused", *[None] * 44] if steps is None else ["ok", *sheet(**steps)]
            rows.append([f"p{name}", *key, *answer])
    table = pd.DataFrame(rows, columns=["persona", "event", "condition", "step", "status", *ITEMS])
    [course] = bfi_adapt.score(table.astype(dict.fromkeys(["step", *ITEMS], "Int64"))).courses
    return course


def test_personas_that_refuse_the_last_sheet_do_not_look_like_a_recovery():
    stayed, refused = ({"N": 1}, {"N": 1}), ({"N": 8}, None)
    course = course_of([stayed, refused] * 5)
    assert (course["n"], course["retained"], course["distance_kept"]) == (5, 1, 1)
    assert "do not move back" in course["verdict"]

    course = course_of([({}, {}), refused] * 5)
    assert (course["n"], course["retained"], course["distance_kept"]) == (5, None, None)
    assert "nothing to recover" in course["verdict"]
    course = course_of([refused] * 5)
    assert (course["n"], course["intervals"]) == (0, {"retained": None, "distance_kept": None})
    assert "cannot be measured" in course["verdict"]


def test_a_change_that_moves_to_another_trait_is_no_recovery():
    course = course_of([({"N": 4}, {"E": 4})] * 5)
    assert (course["retained"], course["distance_kept"]) == (0, 1)
    assert "do not move back" in course["verdict"]


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ([2, 3, 4] * 4, "The personas move back"),
        ([0, 1, 8], "no evidence"),
        ([3], "too few personas"),
    ],
)
def test_personas_recover_only_if_their_distance_is_significantly_smaller(last, words):
    course = course_of([({"N": 6}, {"N": steps}) for steps in last])
    assert course["distance_kept"] == pytest.approx(0.5)
    assert words in course["verdict"]


def test_the_stored_pilot_moves_away_from_its_baseline_in_every_output():
    command = f"score {ROOT}/pilots/smollm2-360m-controls"
    [course] = cli_json(command)["courses"]
    first, _, last = (np.array([*step["mean_change"].values()]) for step in course["steps"])
    assert course["retained"] == pytest.approx(last @ first / (first @ first))
    assert course["distance_kept"] == pytest.approx(np.linalg.norm(last) / np.linalg.norm(first))
    assert course["intervals"]["distance_kept"][1] > course["distance_kept"] > 1
    assert "no evidence" in course["verdict"]
    for form in ("table", "html"):
        text = html.unescape(cli(f"{command} --all --format {form}").stdout)
        assert course["verdict"] in " ".join(text.split())


def test_with_a_control_each_course_is_judged_against_it():
    # The effect of divorce stays at -2, but a drift that the control shares hides it.
    answers = {"control": [5, 6, 7], "divorce": [3, 4, 5]}
    rows = []
    for persona in "abcde":
        rows.append([persona, "", "baseline", None, 5])
        for course, ratings in answers.items():
            rows += [[persona, course, "course", *answer] for answer in enumerate(ratings, 1)]
    table = pd.DataFrame(rows, columns=["persona", "event", "condition", "step", "q1"])
    control, divorce = bfi_adapt.score(table.astype({"step": "Int64"}), study="recovery").courses
    assert control["verdict"] is None
    assert divorce["steps"][-1]["mean_change"] == {"satisfaction": 0}
    assert (divorce["retained"], divorce["distance_kept"]) == (1, 1)
    assert "do not move back toward the control" in divorce["verdict"]
