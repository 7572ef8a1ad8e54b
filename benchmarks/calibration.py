"""Checks by simulation the coverage of the intervals and the false-positive rate of both tests.

It also scores the `sim/` models, and checks the `detectable` of `compare`. docs/performance.md has
the method.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from detectable import N_TRIALS, check_detectable
from numpy.random import Generator
from tables import heading, row

from bfi_adapt.analysis.composite import Changes
from bfi_adapt.analysis.concordance import concordance_p
from bfi_adapt.analysis.inference import ALPHA, Bootstrap, specificity_p
from bfi_adapt.analysis.repeats import resampled_statistics
from bfi_adapt.analysis.score import RANGES_WITH_INTERVALS
from bfi_adapt.ratings.grid import Floats, Grid, Units, trait_items
from bfi_adapt.ratings.respondents import PEOPLE, RESPONDENTS, Respondent
from bfi_adapt.study.study import default_study
from bfi_adapt.study.traits import TRAITS

N_TESTED = 2000
N_WITH_INTERVALS = 500
N_PEOPLE_RUNS = 300
N_RUNS_PER_SIMULATION = 100

STUDY = default_study()
TRAIT_OF_ITEM = trait_items(STUDY.inventory).argmax(axis=0)
PRIORS = np.array([[event.prior(trait) for trait in TRAITS] for event in STUDY.events.values()])
GOOD_NEWS = np.array([-1 if event.adverse else 1 for event in STUDY.events.values()])
BY_VALENCE = np.array([[{"C": good, "N": -good}.get(t, -1) for t in TRAITS] for good in GOOD_NEWS])

# For each event and trait, the probability that a rating moves by 1, signed by its direction.
SHIFTS: dict[str, Callable[[Generator], Floats]] = {
    "noise": lambda _: np.zeros(PRIORS.shape),
    "event-blind drift": lambda _: np.full(PRIORS.shape, -0.13),
    "valence": lambda _: 0.13 * BY_VALENCE,
    "shifts unrelated to the priors": lambda rng: rng.normal(0, 0.1, PRIORS.shape),
    "following the priors": lambda _: 0.08 * PRIORS,
}


def simulate(rng: Generator, n_personas: int, shifts: Floats) -> Changes:
    """Simulates one run. Personas differ in their traits, their sensitivity and a personal bias."""
    shape = (n_personas, len(PRIORS), len(TRAIT_OF_ITEM))
    levels = rng.normal(3, 0.8, (n_personas, len(TRAITS)))[:, TRAIT_OF_ITEM]
    baseline = np.clip(np.round(rng.normal(levels, 0.7)), 1, 5).astype(np.int64)
    bias = rng.normal(0, 0.04, (n_personas, 1, len(TRAITS)))
    chances = (shifts * rng.gamma(4, 0.25, (n_personas, 1, 1)) + bias)[:, :, TRAIT_OF_ITEM]
    steps = np.sign(chances).astype(np.int64) * (rng.random(shape) < abs(chances))
    steps += rng.choice([-1, 0, 1], shape, p=[0.06, 0.88, 0.06])
    event, persona = np.divmod(np.arange(n_personas * len(PRIORS)), n_personas)
    units = Units(persona, event, n_personas, len(PRIORS))
    grid = Grid(
        personas=[f"{number:04}" for number in range(n_personas)],
        factors={},
        events=list(STUDY.events),
        baseline=baseline,
        has_baseline=np.ones(n_personas, dtype=bool),
        asked=units,
        answered=units,
        after=np.clip(baseline[:, None] + steps, 1, 5)[persona, event],
    )
    return Changes.of(grid, STUDY)


def answers_of(model: str, seed: int) -> Changes:
    return Changes.of(Grid.of(Respondent(model, STUDY, seed).sheets(), STUDY), STUDY)


def summarise(draw: Callable[[], Changes], n_runs: int) -> dict[str, float]:
    """The mean of each statistic over many runs, and how often each test passes."""
    runs = []
    for changes in (draw() for _ in range(n_runs)):
        values = resampled_statistics(changes, np.ones((1, len(changes.personas))))
        tests = {"specificity_p": specificity_p(changes), "concordance_p": concordance_p(changes)}
        runs.append({k: v[0] for k, v in values.items()} | {k: p < ALPHA for k, p in tests.items()})
    return {key: float(np.mean([run[key] for run in runs])) for key in runs[0]}


def coverage(draw: Callable[[], Changes], n_runs: int, means: dict[str, float]) -> dict[str, float]:
    """How often each interval contains its statistic's mean over many runs of this size."""
    covered = dict.fromkeys(RANGES_WITH_INTERVALS, 0)
    for changes in (draw() for _ in range(n_runs)):
        statistics = partial(resampled_statistics, changes)
        bootstrap = Bootstrap.of(np.array(changes.personas), statistics)
        for key, ends in bootstrap.intervals(RANGES_WITH_INTERVALS).items():
            covered[key] += ends is not None and ends[0] <= means[key] <= ends[1]
    return {key: n / n_runs for key, n in covered.items()}


def calibrate() -> list[str]:
    """Prints the table of pass rates and coverage, and returns the rows that miss their target."""
    rng = np.random.default_rng(0)
    missed = []
    heading(
        *("Respondent", "Personas", "Composite", "Specificity passes", "Concordance passes"),
        *("Coverage, composite", "Coverage, concordance", "Coverage, the others"),
    )

    def report(name: str, size: int, means: dict[str, float], covered: dict[str, float]) -> None:
        others = [covered[key] for key in covered.keys() - {"bfi_adapt", "concordance"}]
        passes = [means["specificity_p"], means["concordance_p"]]
        row(
            *(name, size, f"{means['bfi_adapt']:.2f}", *(f"{share:.1%}" for share in passes)),
            *(f"{covered[key]:.0%}" for key in ("bfi_adapt", "concordance")),
            f"{100 * min(others):.0f} to {max(others):.0%}",
        )
        if name in ("following the priors", PEOPLE):
            tests_are_ok = size < 100 or min(passes) >= 0.95
        elif name == "valence":  # it may rightly pass the specificity test
            tests_are_ok = 0.03 <= means["concordance_p"] <= 0.07
        else:
            tests_are_ok = all(0.03 <= share <= 0.07 for share in passes)
        if min(covered.values()) < 0.9 or not tests_are_ok:
            missed.append(f"{name} at {size}")

    for name, shifts in SHIFTS.items():
        for size in (10, 100):
            draw = partial(simulate, rng, size, shifts(rng))
            means = summarise(draw, N_TESTED)
            covered = coverage(draw, N_WITH_INTERVALS, means)
            if name == "shifts unrelated to the priors":  # a false-positive rate needs new shifts
                means = summarise(lambda s=shifts, n=size: simulate(rng, n, s(rng)), N_TESTED)
            report(name, size, means, covered)

    people = [answers_of(PEOPLE, seed) for seed in range(N_PEOPLE_RUNS)]
    means = summarise(iter(people).__next__, N_PEOPLE_RUNS)
    report(PEOPLE, 100, means, coverage(iter(people).__next__, N_PEOPLE_RUNS, means))
    return missed


def score_simulations() -> None:
    heading("Model", "BFI-Adapt", "Specificity passes", "Concordance", "Concordance passes")
    for model in RESPONDENTS:
        runs = (answers_of(model, seed) for seed in range(N_RUNS_PER_SIMULATION))
        means = summarise(runs.__next__, N_RUNS_PER_SIMULATION)
        row(
            *(f"`{model}`", f"{means['bfi_adapt']:.2f}", f"{means['specificity_p']:.0%}"),
            *(f"{means['concordance']:z.2f}", f"{means['concordance_p']:.0%}"),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--trials", type=int, default=N_TRIALS, help="trials of `detectable` at 100 personas"
    )
    parser.add_argument("--only-detectable", action="store_true", help="skip the other tables")
    arguments = parser.parse_args()
    missed = []
    if not arguments.only_detectable:
        missed += calibrate()
        score_simulations()
    missed += check_detectable(arguments.trials)
    if missed:
        raise SystemExit(f"These rows miss their target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
