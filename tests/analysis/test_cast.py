import time
from statistics import pstdev

import numpy as np
import pandas as pd
import pytest

from bfi_adapt.analysis.cast import baseline_spreads, by_persona, spread_kept
from bfi_adapt.ratings.grid import Grid
from bfi_adapt.ratings.sheet import Sheet, SheetKey
from bfi_adapt.study.study import default_study
from bfi_adapt.study.traits import TRAITS
from tests.support import sheet

STUDY = default_study()
EVENTS = list(STUDY.events)


def grids_of(ratings):
    """`ratings` maps a persona, event and repeat to raw ratings, or to None if they are missing."""
    sheets = []
    for (persona, event, repeat), raw in ratings.items():
        key = SheetKey(persona, event, "main" if event else "baseline", repeat)
        sheets.append(
            Sheet(key, "", "", "", "ok" if raw else "empty", tuple(raw) if raw else None, 1)
        )
    return [Grid.of(sheets, STUDY, repeat) for repeat in sorted({key[2] for key in ratings})]


def test_a_personas_figures_are_means_over_its_repeats():
    (ada,) = by_persona(
        grids_of(
            {
                ("ada", "", 1): sheet(),
                ("ada", "divorce", 1): sheet(E=8, N=-4),
                ("ada", "", 2): sheet(E=4),
                ("ada", "divorce", 2): sheet(N=-2),
            }
        ),
        STUDY,
    )
    assert ada["baseline"] == {"E": 3.25, "A": 3, "C": 3, "N": 3, "O": 3}
    assert ada["mean_abs_change"] == pytest.approx((1 + 0.5 + 0.5 + 0.25) / 10)
    # Extraversion's changes of +1 and -0.5 mostly cancel.
    assert ada["largest_change"] == {"event": "divorce", "trait": "N", "change": -0.375}


def test_figures_without_sheets_are_none():
    grids = grids_of({("ada", "", 1): sheet(), ("bo", "", 1): None, ("bo", "divorce", 1): sheet()})
    ada, bo = by_persona(grids, STUDY)
    assert (ada["baseline"]["E"], ada["mean_abs_change"], ada["largest_change"]) == (3, None, None)
    assert bo["baseline"] == dict.fromkeys(TRAITS)
    assert bo["mean_abs_change"] is None
    assert baseline_spreads(grids, STUDY) == (None, 0)
    assert spread_kept(grids, STUDY) is None
    assert by_persona([], STUDY) == []


def test_personas_that_slide_halfway_keep_half_of_their_spread():
    ratings = {("ada", "", 1): sheet(1), ("bo", "", 1): sheet(5)}
    ratings |= {("ada", "divorce", 1): sheet(2), ("bo", "divorce", 1): sheet(4)}
    assert baseline_spreads(grids_of(ratings), STUDY) == (2, 2)
    assert spread_kept(grids_of(ratings), STUDY) == 0.5


def test_a_persona_that_lacks_an_event_is_no_loss_of_spread():
    levels = {"ada": 1, "bo": 2, "cy": 5}
    ratings = {
        (name, event, 1): sheet(levels[name]) for name in levels for event in ("", "divorce")
    }
    ratings |= {("cy", "divorce", 1): None, ("cy", "marriage", 1): sheet(3)}
    assert baseline_spreads(grids_of(ratings), STUDY)[0] == pytest.approx(pstdev([1, 2, 5]))
    assert spread_kept(grids_of(ratings), STUDY) == 1


def test_equal_baselines_have_no_spread_to_keep():
    ratings = {(name, "", 1): sheet(O=1) for name in "abc"}
    ratings |= {(name, "divorce", 1): sheet(level) for level, name in enumerate("abc", 1)}
    assert spread_kept(grids_of(ratings), STUDY) is None


def test_the_figures_agree_with_pandas():
    rng = np.random.default_rng(0)
    keys = [
        (name, event, repeat) for name in "abcd" for event in ("", *EVENTS[:3]) for repeat in (1, 2)
    ]
    ratings = {key: rng.integers(1, 6, 44).tolist() for key in keys}
    index = pd.MultiIndex.from_tuples(keys, names=["persona", "event", "repeat"])
    scores = pd.DataFrame(map(STUDY.inventory.trait_scores, ratings.values()), index, TRAITS)
    before, after = scores.xs("", level="event"), scores.drop("", level="event")
    spread_before = before.groupby("repeat").std(ddof=0).mean(axis=1)
    spread_after = after.groupby(["repeat", "event"]).std(ddof=0).mean(axis=1)
    changes = after - before

    grids = grids_of(ratings)
    assert baseline_spreads(grids, STUDY)[0] == pytest.approx(spread_before.mean())
    kept = spread_after.groupby("repeat").mean() / spread_before
    assert spread_kept(grids, STUDY) == pytest.approx(kept.mean())
    for row in by_persona(grids, STUDY):
        own = changes.xs(row["persona"], level="persona")
        means = own.groupby("event").mean().stack()
        largest = row["largest_change"]
        assert row["baseline"] == pytest.approx(before.loc[row["persona"]].mean().to_dict())
        assert row["mean_abs_change"] == pytest.approx(own.abs().to_numpy().mean())
        assert abs(largest["change"]) == pytest.approx(means.abs().max())
        assert largest["change"] == pytest.approx(means[largest["event"], largest["trait"]])


def test_a_large_survey_with_one_event_each_is_quick():
    answers = [sheet(level) for level in (1, 2, 3, 4, 5)]
    ratings = {
        (f"p{n}", event, 1): answers[n % 5] for n in range(20_000) for event in ("", EVENTS[n % 11])
    }
    grids = grids_of(ratings)
    start = time.process_time()
    assert len(by_persona(grids, STUDY)) == 20_000
    assert spread_kept(grids, STUDY) == pytest.approx(1)
    assert time.process_time() - start < 5
