"""Measures how often `recovery` gives the right verdict, and how often its intervals cover.

Each simulated persona has its own level of satisfaction and its own sensitivity to events. Every
answer has noise, and is rounded and kept within the scale of 0 to 10. The true value of a statistic
is its value for a very large sample.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from tables import heading, row

from bfi_adapt.analysis.recovery import recovery_summary
from bfi_adapt.analysis.rules import Rules
from bfi_adapt.ratings.sheet import COURSE, Sheet, SheetKey
from bfi_adapt.study.study import load_study

STUDY = load_study(Path("recovery"))
CURVES = STUDY.reference.curves
PEOPLE = np.array([[point.change for point in curve] for curve in CURVES.values()])
SHAPE = PEOPLE / np.sqrt((PEOPLE[:, 0] ** 2).mean())
# Each kind of respondent has its curves and the verdict that it should get.
RESPONDENTS = {
    "recovers as people do": (SHAPE, ("like_people", "like_people")),
    "never recovers": (SHAPE[:, :1] * [1, 1, 1], ("like_people", "slower")),
    "overshoots": (SHAPE[:, :1] * [1, 0.3, -0.5], ("like_people", "overshoots")),
    "does not react": (SHAPE * 0, ("none", "no_reaction")),
}
LEVEL, SD_OF_LEVELS, SD_OF_SENSITIVITY, SD_OF_ANSWERS = 6.5, 1.2, 0.4, 0.8
LARGE_SAMPLE = 400_000
FULL_RUN, PILOT = 100, 10
STATISTICS = ("first_change", "retained 2", "retained 3", "pattern_r")


def ratings_of(curves: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Persona by course by step. The last course is the control."""
    effects = np.vstack([curves, np.zeros(curves.shape[1])])
    levels = rng.normal(LEVEL, SD_OF_LEVELS, (n, 1, 1))
    sensitivity = rng.normal(1, SD_OF_SENSITIVITY, (n, 1, 1))
    noise = rng.normal(0, SD_OF_ANSWERS, (n, *effects.shape))
    return np.clip(np.rint(levels + sensitivity * effects + noise), 0, 10).astype(int)


def scored(ratings: np.ndarray) -> dict[str, Any]:
    names = [*CURVES, STUDY.control]
    sheets = [
        Sheet(SheetKey(f"p{p}", names[e], COURSE, step=t + 1), "", "", "", "ok", (int(rating),), 1)
        for (p, e, t), rating in np.ndenumerate(ratings)
    ]
    return recovery_summary(sheets, Rules(STUDY))


def true_values(curves: np.ndarray, rng: np.random.Generator) -> dict[str, float]:
    """Without a reaction, only `first_change` is defined."""
    if not curves.any():
        return {"first_change": 0}
    ratings = ratings_of(curves, LARGE_SAMPLE, rng)
    means = (ratings[:, :-1] - ratings[:, -1:]).mean(axis=0)
    first = means[:, 0]
    return {
        "first_change": np.sqrt((first**2).mean()),
        "retained 2": means[:, 1] @ first / (first @ first),
        "retained 3": means[:, 2] @ first / (first @ first),
        "pattern_r": np.corrcoef(means.ravel(), PEOPLE.ravel())[0, 1],
    }


def measure(n_personas: int, n_trials: int, first_change: float) -> list[str]:
    """Prints the table for runs of one size, and returns the respondents that miss a target."""
    rng = np.random.default_rng(0)
    missed = []
    coverages = (f"Coverage of `{key}`" for key in STATISTICS)
    heading(f"{n_personas} personas", "Right verdict", *coverages, "Commonest other verdict")
    for name, (shape, verdict) in RESPONDENTS.items():
        curves = shape * first_change
        truth = true_values(curves, rng)
        verdicts, covered = Counter(), Counter()
        for _ in range(n_trials):
            recovery = scored(ratings_of(curves, n_personas, rng))
            verdicts[recovery["reaction"], recovery["verdict_code"]] += 1
            intervals = recovery["intervals"]
            intervals["retained 2"], intervals["retained 3"] = intervals["retained"]
            for key, value in truth.items():
                covered[key] += intervals[key][0] <= value <= intervals[key][1]
        right = verdicts.pop(verdict, 0) / n_trials
        coverage = {key: count / n_trials for key, count in covered.items()}
        row(
            name,
            f"{right:.1%}",
            *(f"{coverage[key]:.1%}" if key in coverage else "undefined" for key in STATISTICS),
            ", ".join(max(verdicts, key=verdicts.get, default=())),
        )
        if right < 0.9 or not all(0.9 <= share <= 0.98 for share in coverage.values()):
            missed.append(name)
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--first-change", type=float, default=1.0, help="in points")
    given = parser.parse_args()
    missed = measure(FULL_RUN, given.trials, given.first_change)
    # A pilot has no targets, because it is often too small for a verdict.
    measure(PILOT, given.trials, given.first_change)
    if missed:
        sys.exit(f"These rows miss their target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
