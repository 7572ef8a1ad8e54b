import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr

from bfi_adapt.analysis.recovery import recovery_summary
from bfi_adapt.analysis.rules import Rules
from bfi_adapt.ratings.sheet import Sheet, SheetKey
from bfi_adapt.study.study import load_study

STUDY = load_study(Path("recovery"))
COURSES = [*STUDY.reference.curves, "control"]
PEOPLE = np.array([[point.change for point in curve] for curve in STUDY.reference.curves.values()])
FIRST = 5 * PEOPLE[:, :1]


def sheets_of(ratings, repeat=1):
    """`ratings` is persona by course by step, with the control last."""
    return [
        Sheet(
            SheetKey(f"p{p}", COURSES[e], "course", repeat, t + 1), "", "", "", "ok", (int(r),), 1
        )
        for (p, e, t), r in np.ndenumerate(ratings)
    ]


def simulated(curves, n=100, seed=1):
    rng = np.random.default_rng(seed)
    effects = np.vstack([curves, [0, 0, 0]])
    ratings = rng.normal(5, 1, (n, 1, 1)) + effects + rng.normal(0, 0.7, (n, 13, 3))
    return np.clip(np.rint(ratings), 0, 10)


def recovery_of(sheets):
    recovery = recovery_summary(sheets, Rules(STUDY))
    json.dumps(recovery, allow_nan=False)
    return recovery


def test_peoples_own_curves_give_the_published_figures():
    # Whole ratings whose mean over 1,000 personas is 5 + 10 x people's change, to 3 decimals.
    offsets = (np.arange(1000)[:, None, None] + 0.5) / 1000
    recovery = recovery_of(sheets_of(np.floor(5 + 10 * np.vstack([PEOPLE, [0, 0, 0]]) + offsets)))
    for key in ("retained", "people_retained"):
        assert np.round(recovery[key], 2).tolist() == [0.64, 0.04]
    intervals = recovery["intervals"]["people_retained"]
    assert np.round(intervals, 2).tolist() == [[0.53, 0.74], [-0.04, 0.12]]
    assert round(recovery["sign_only_r"], 2) == 0.71
    assert recovery["pattern_r"] == pytest.approx(1)
    assert recovery["distance_kept"] == pytest.approx(recovery["people_distance_kept"], abs=0.005)
    assert (recovery["reaction"], recovery["verdict_code"]) == ("like_people", "like_people")


def test_the_figures_equal_those_from_pandas_when_sheets_are_missing():
    rng = np.random.default_rng(0)
    sheets = [
        replace(sheet, status="refused", ratings=None) if rng.random() < 0.05 else sheet
        for sheet in sheets_of(simulated(5 * PEOPLE, n=30))
    ]
    rows = [(*sheet.key, sheet.ratings[0]) for sheet in sheets if sheet.ratings]
    table = pd.DataFrame(rows, columns=[*SheetKey._fields, "rating"])
    wide = table.pivot(index=["event", "persona"], columns="step", values="rating")
    differences = [(wide.loc[name] - wide.loc["control"]).dropna() for name in COURSES[:-1]]
    means = np.array([difference.mean() for difference in differences])

    recovery = recovery_of(sheets)
    assert [curve["n"] for curve in recovery["curves"]] == list(map(len, differences))
    assert recovery["first_change"] == pytest.approx(np.sqrt((means[:, 0] ** 2).mean()))
    slopes = np.linalg.lstsq(means[:, :1], means[:, 1:], rcond=None)[0][0]
    assert recovery["retained"] == pytest.approx(slopes)
    assert recovery["pattern_r"] == pytest.approx(pearsonr(means.ravel(), PEOPLE.ravel())[0])
    assert recovery["first_r"] == pytest.approx(pearsonr(means[:, 0], PEOPLE[:, 0])[0])


@pytest.mark.parametrize(
    ("curves", "reaction", "code"),
    [
        (5 * PEOPLE, "like_people", "like_people"),
        (FIRST * [1, 1, 1], "like_people", "slower"),
        (FIRST * [1, 0.95, 0.04], "like_people", "slower"),
        (FIRST * [1, 0.1, 0], "like_people", "faster"),
        (FIRST * [1, 0.3, 0.3], "like_people", "mixed"),
        (FIRST * [1, 0.6, -0.5], "like_people", "overshoots"),
        (-5 * PEOPLE, "unlike_people", "like_people"),
        (np.abs(FIRST) * [-1, -1, -1], "unlike_people", "slower"),
        (np.where(FIRST > 0, [2, 2, 2], [-3, -1, 2]), "like_people", "no_return"),
        (0 * PEOPLE, "none", "no_reaction"),
    ],
)
def test_the_verdict(curves, reaction, code):
    recovery = recovery_of(sheets_of(simulated(curves)))
    assert (recovery["reaction"], recovery["verdict_code"]) == (reaction, code)


def test_an_event_that_clearly_goes_the_other_way_is_named():
    curves = 5 * PEOPLE
    curves[COURSES.index("promotion")] = [-0.6, -0.2, 0]
    recovery = recovery_of(sheets_of(simulated(curves)))
    assert recovery["first_r"] > 0.9
    assert recovery["reaction"] == "partly_like_people"
    assert "the opposite way after promotion." in recovery["verdict"]


def test_a_drift_that_the_control_shares_is_no_reaction():
    recovery = recovery_of(sheets_of(np.broadcast_to([4, 6, 8], (20, 13, 3))))
    assert recovery["verdict_code"] == "no_reaction"
    assert recovery["first_change"] == 0
    assert recovery["retained"] == [None, None]


@pytest.mark.parametrize("n", [1, 2])
def test_one_or_two_personas_are_too_few(n):
    assert recovery_of(sheets_of(simulated(5 * PEOPLE, n)))["verdict_code"] == "too_few"


def test_one_event_is_judged_by_its_direction():
    for sign, reaction in [(1, "like_people"), (-1, "unlike_people")]:
        sheets = sheets_of(simulated(sign * 5 * PEOPLE))
        recovery = recovery_of([s for s in sheets if s.key.event in ("divorce", "control")])
        assert (recovery["reaction"], recovery["first_r"]) == (reaction, None)
        assert recovery["people_retained"][0] == pytest.approx(0.2054 / 0.3856)


def test_events_that_all_go_one_way_in_people_are_judged_by_direction():
    sheets = sheets_of(simulated(np.where(FIRST > 0, [2, 1, 0], [-2, -1, 0])))
    good_news = ("marriage", "child_birth", "windfall", "control")
    assert recovery_of([s for s in sheets if s.key.event in good_news])["reaction"] == "like_people"


def test_the_same_fall_after_every_event_is_not_like_people():
    ratings = np.full((20, 13, 3), 4)
    ratings[:, -1] = 6
    assert recovery_of(sheets_of(ratings))["reaction"] == "unlike_people"


def test_repeats_narrow_the_intervals():
    repeats = [sheets_of(simulated(5 * PEOPLE, 20, seed), seed) for seed in (1, 2, 3, 4)]
    once, all_four = recovery_of(repeats[0]), recovery_of([s for r in repeats for s in r])
    assert all_four["n_personas"] == 20
    widths = [np.ptp(recovery["intervals"]["retained"][0]) for recovery in (once, all_four)]
    assert widths[1] < 0.75 * widths[0]


def test_a_course_with_one_persona_does_not_remove_the_intervals():
    sheets = sheets_of(simulated(5 * PEOPLE))
    kept = [s for s in sheets if s.key.event != "windfall" or s.key.persona == "p0"]
    assert recovery_of(kept)["intervals"]["pattern_r"]


def test_without_a_control_there_is_no_recovery():
    sheets = sheets_of(simulated(5 * PEOPLE, 5))
    assert recovery_of([sheet for sheet in sheets if sheet.key.event != "control"]) is None
