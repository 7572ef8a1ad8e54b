"""The table of event-trait pairs, and the diagnostics of Wang et al. (2026), sections 4.2 to 4.5.

The diagnostics are the existence, direction, magnitude and shape of change.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.stats import binom, ttest_ind_from_stats

from bfi_adapt.analysis import inference
from bfi_adapt.analysis.cast import trait_scores
from bfi_adapt.analysis.composite import Agreement, Changes, directions
from bfi_adapt.analysis.concordance import content_changes, lean_changes
from bfi_adapt.analysis.inference import ALPHA, number
from bfi_adapt.analysis.measured import Measured
from bfi_adapt.ratings.grid import Floats, Grid, Ints, Names, trait_items
from bfi_adapt.ratings.sheet import Sheet
from bfi_adapt.study.study import Study

DIRECTIONS = ("match", "reversal", "drift", "stable", "depends")

# Facts about people, in points of the 1 to 5 scale on which they were measured.
# The paper's range of human change: d of 0.05 to 0.20, at an SD of 0.7.
HUMAN_BAND = (0.035, 0.14)
# The paper's SDs seem to be of trait levels, so measured SDs of change are shown as well.
HUMAN_SD: dict[str, dict[str, Any]] = {
    "paper": {"low": 0.5, "high": 0.8, "source": "Wang et al. (2026), section 4.5"},
    "studentlife": {
        "low": 0.25,
        "high": 0.41,
        "source": "StudentLife (Wang et al. 2014): SD of change in 31 people over ten weeks",
    },
}

_HIGH_SHARE_MOVED = 0.6
NET_SHARE_OF_A_MATCH = 0.10
SHARE_MOVED_IN_DRIFT = 0.5
_SMALL_STRATA_SD = 0.10
_SMALLEST_CONTROL_GROUP = 5

# Every two levels of a factor are compared, so the number of tests grows quadratically.
_MOST_LEVELS = 100
_MOST_TESTS = 250_000

# The paper names the regimes of the kappa-DCR plane, but gives no cut-offs. These are ours.
_NOISY_BELOW_KAPPA = 0.4
_STILL_BELOW_SHARE = 0.05
_ADAPTER_FROM_DCR = 0.65


def pair_statistics(changes: Changes, study: Study) -> pd.DataFrame:
    """One row per event and trait, in the study's order. Events without data are left out."""
    rows = []
    items = Agreement(changes.pair_tallies)
    content, lean = content_changes(changes), lean_changes(changes)
    n_units = changes.units.count_by_event
    for column, event in enumerate(changes.events):
        spread_of_strata = strata_sd(changes, column)
        for position, trait in enumerate(changes.traits):
            prior = int(changes.priors[column, position])
            row: dict[str, Any] = {
                "event": event,
                "trait": trait,
                "prior": prior,
                "n": int(n_units[column]),
            }
            row |= _item_statistics(items, (column, position), prior)
            row |= _persona_statistics(changes, column, position)
            row["content_change"] = content[column, position]
            row["lean_change"] = lean[column, position]
            row["strata_sd"] = spread_of_strata[position]
            shares = row["share_up"], row["share_down"], row["share_moved"]
            row["direction"] = direction_of(study.events[event].priors.get(trait), *shares)
            rows.append(row)
    pairs = pd.DataFrame(rows).astype({"score": float, "n_match": "Int64"})
    if changes.has_effects:
        pairs["effect"] = changes.effects.ravel()
    tested = pairs[(pairs.prior != 0) & (pairs.n_moved > 0)]
    return pairs.join(inference.match_statistics(tested.n_match, tested.n_moved))


def _item_statistics(items: Agreement, pair: tuple[int, int], prior: int) -> dict[str, Any]:
    kappa, dcr, up, down = items.kappa[pair], items.dcr[pair], items.up[pair], items.down[pair]
    return {
        "kappa": float(kappa),
        "dcr": float(dcr),
        "n_up": int(up),
        "n_down": int(down),
        "score": float(items.score(prior)[pair]) if prior else None,
        "regime": _regime(kappa, dcr, changed_share=(up + down) / items.n_ratings[pair]),
    }


def _regime(kappa: float, dcr: float, changed_share: float) -> str:
    if kappa < _NOISY_BELOW_KAPPA:
        return "noisy"
    if changed_share < _STILL_BELOW_SHARE:
        return "stable non-adapter"
    return "stable adapter" if dcr >= _ADAPTER_FROM_DCR else "idiosyncratic"


def _persona_statistics(changes: Changes, column: int, position: int) -> dict[str, Any]:
    cells = changes.units.rows_by_event[column], position
    sums, moves = changes.sums[cells], changes.moves[cells]
    n_items, prior = changes.n_items[position], changes.priors[column, position]
    lower, upper = np.sort(sums)[[(len(sums) - 1) // 4, 3 * (len(sums) - 1) // 4]]  # quartiles
    return {
        "mean_change": sums.sum() / (n_items * len(sums)),
        "share_up": (sums > 0).mean(),
        "share_down": (sums < 0).mean(),
        "n_moved": np.count_nonzero(moves),
        "share_moved": (moves != 0).mean(),
        "n_match": np.count_nonzero(moves == prior) if prior else None,
        "sd": sums.std() / n_items if len(sums) > 1 else np.nan,
        "iqr": (upper - lower) / n_items if len(sums) > 1 else np.nan,
    }


def existence(pairs: pd.DataFrame) -> dict[str, Any]:
    """The quartiles of the event-trait pairs' `share_moved`, and how often it exceeds 0.6.

    Pairs with and without an expected direction (prior) are separate. An empty group gets Nones.
    """
    summary: dict[str, Any] = {}
    if "retest_q" in pairs:
        tested = pairs.retest_q.dropna()
        summary["n_above_retest"] = int((tested < ALPHA).sum()) if len(tested) else None
    summary["with_prior"] = _quartiles(pairs.share_moved[pairs.prior != 0])
    summary["without_prior"] = _quartiles(pairs.share_moved[pairs.prior == 0])
    medians = summary["with_prior"]["median"], summary["without_prior"]["median"]
    return summary | {"median_gap": None if None in medians else medians[0] - medians[1]}


def with_retest_test(
    pairs: pd.DataFrame, main: Measured, retest: Measured, study: Study
) -> pd.DataFrame:
    """Adds to `pairs` a test of whether more personas move after the event than in a retest.

    `retest_p` is from the exact one-sided McNemar test, and `retest_q` is its Benjamini-Hochberg
    q-value. Both are NaN for an event where no unit has a retest.
    """
    n_items = trait_items(study.inventory).sum(axis=1)
    after_event, in_retest = main.paired_with(retest)
    moved = directions(after_event.sums, n_items, study.threshold) != 0
    moved_in_retest = directions(in_retest.sums, n_items, study.threshold) != 0
    both = after_event.units
    only_moved = both.sum_by_event(moved & ~moved_in_retest)
    discordant = both.sum_by_event(moved != moved_in_retest)
    p_values = binom.sf(only_moved - 1, discordant, 0.5)
    p_values[both.count_by_event == 0] = np.nan
    pairs = pairs.assign(retest_p=p_values[main.units.count_by_event > 0].ravel())
    return pairs.assign(retest_q=_q_values(pairs.retest_p))


def with_control_test(pairs: pd.DataFrame, changes: Changes, controls: Ints) -> pd.DataFrame:
    """Adds to `pairs` a test against a control group of people who had no event.

    `controls` has their changes of each trait's item sum. `control_change` is their mean change,
    `control_p` is from Welch's two-sided t-test, and `control_q` is its Benjamini-Hochberg q-value.
    The last two are NaN for a pair with one person, and if the changes vary in neither group.
    """
    p_values = np.full(changes.priors.shape, np.nan)
    for position, control in enumerate(controls.T):
        control_mean, control_sd = control.mean(), control.std(ddof=1)
        for column, rows in enumerate(changes.units.rows_by_event):
            sums = changes.sums[rows, position]
            if len(sums) > 1 and (sums.std() or control_sd):
                moments = sums.mean(), sums.std(ddof=1), len(sums)
                p_values[column, position] = ttest_ind_from_stats(
                    *moments, control_mean, control_sd, len(control), equal_var=False
                ).pvalue
    means = np.tile(controls.mean(axis=0) / changes.n_items, len(changes.events))
    pairs = pairs.assign(control_change=means, control_p=p_values.ravel())
    return pairs.assign(control_q=_q_values(pairs.control_p))


def control_group(sheets: Sequence[Sheet], retest: Measured, grid: Grid) -> Ints | None:
    """The changes of the people with a retest but no event. None if there are too few."""
    had_an_event = {sheet.key.persona for sheet in sheets if sheet.key.condition == "main"}
    is_control = np.array([name not in had_an_event for name in grid.personas])
    controls = retest.sums[is_control[retest.units.persona]]
    return controls if len(controls) >= _SMALLEST_CONTROL_GROUP else None


def _q_values(p_values: "pd.Series[float]") -> "pd.Series[float]":
    tested = p_values.dropna()
    return pd.Series(inference.benjamini_hochberg(tested.tolist()), tested.index, dtype=float)


def direction_of(prior: str | None, share_up: float, share_down: float, share_moved: float) -> str:
    """Which of `DIRECTIONS` fits an event-trait pair. `prior` is the way that people change."""
    if prior == "depends":
        return "depends"
    if prior is None:
        return "drift" if share_moved > SHARE_MOVED_IN_DRIFT else "stable"
    # Rounded, so that 33% minus 23% is exactly the threshold.
    net_share = round(share_up - share_down, 9) * (1 if prior == "up" else -1)
    return "match" if net_share > NET_SHARE_OF_A_MATCH else "reversal"


def human_band(changes: Changes) -> tuple[float, float]:
    """`HUMAN_BAND` in points of the run's own scale."""
    low, high = (round(end * changes.bfi_point, 10) for end in HUMAN_BAND)
    return low, high


def magnitude(changes: Changes) -> dict[str, float | None]:
    """The shares of changes that go against people's, or are under, in or over `human_band`.

    Only event-trait pairs with an expected direction count. If there are none, each share is None.
    """
    priors = changes.priors[changes.units.event]
    signed = (changes.sums * priors / changes.n_items)[priors != 0]
    low, high = human_band(changes)
    bins = {
        "reversed": signed < 0,
        "under": (signed >= 0) & (signed < low),
        "in_range": (signed >= low) & (signed <= high),
        "over": signed > high,
    }
    return {name: float(inside.mean()) if signed.size else None for name, inside in bins.items()}


def cross_event_tests(changes: Changes) -> list[dict[str, Any]]:
    """Tests, for every two events, whether more personas go people's way in one than the other.

    These are exact McNemar tests with Benjamini-Hochberg q-values, on the personas with data for
    both events. A persona goes people's way if more of its traits move that way than against it.
    """
    cells = changes.units.persona, changes.units.event
    is_match = changes.matches.sum(axis=1) > changes.mismatches.sum(axis=1)
    # Both are persona by event, so their products count the personas that two events share.
    answered = csr_array((np.ones(len(is_match), dtype=np.int64), cells))
    matched = csr_array((is_match.astype(np.int64), cells))
    n_both = (answered.T @ answered).toarray()
    only_first = (matched.T @ (answered - matched)).toarray()
    tests = []
    for first, second in combinations(np.flatnonzero(changes.priors.any(axis=1)), 2):
        if n_both[first, second]:
            discordant = int(only_first[first, second]), int(only_first[second, first])
            tests.append(
                {
                    "first": changes.events[first],
                    "second": changes.events[second],
                    "n": int(n_both[first, second]),
                    "only_first": discordant[0],
                    "only_second": discordant[1],
                    "p_value": inference.mcnemar_p(*discordant),
                }
            )
    return inference.with_q_values(tests)


def demographic_shape(
    pairs: pd.DataFrame,
    gender_tests: list[dict[str, Any]],
    region_tests: list[dict[str, Any]],
    bfi_point: float,
) -> dict[str, Any]:
    """Summarises how change differs by gender and region: the `strata_sd` and the `group_tests`."""
    sds = pairs.strata_sd.dropna()
    return {
        "strata_sd_median": number(sds.median()),
        "strata_sd_max": number(sds.max()),
        "strata_sd_share_small": number(((sds / bfi_point).round(12) < _SMALL_STRATA_SD).mean()),
        "n_gender_effects": inference.n_significant(gender_tests),
        "n_region_effects": inference.n_significant(region_tests),
        "gender_tests": gender_tests,
        "region_tests": region_tests,
    }


def strata_sd(changes: Changes, column: int) -> Floats:
    """For each trait, how much one event's median change varies between gender x region groups.

    It is the population SD of the groups' medians, and NaN with fewer than two groups.
    """
    rows = changes.units.rows_by_event[column]
    gender, region = _levels_of(changes, "gender", rows), _levels_of(changes, "region", rows)
    known = (gender != "") & (region != "")
    strata: dict[tuple[str, ...], list[list[int]]] = {}
    sums = changes.sums[rows][known].tolist()
    for *stratum, row in zip(gender[known].tolist(), region[known].tolist(), sums, strict=True):
        strata.setdefault(tuple(stratum), []).append(row)
    if len(strata) < 2:
        return np.full(len(changes.traits), np.nan)
    medians = [
        [median(trait_sums) for trait_sums in zip(*strata[stratum], strict=True)]
        for stratum in sorted(strata)
    ]
    return np.asarray(np.std(medians, axis=0) / changes.n_items)


def group_tests(changes: Changes, factor: str) -> list[dict[str, Any]]:
    """Tests whether the match rate differs between every two levels of a factor, such as regions.

    These are two-sided Fisher tests with Benjamini-Hochberg q-values. They cover the pairs with a
    prior in which somebody moved, and the levels that have a unit. Check `why_not_tested` first.
    """
    outcomes = np.stack([changes.matches, changes.mismatches], axis=-1)  # unit, trait, outcome
    traits, tests = list(changes.traits), []
    for event, rows in zip(changes.events, changes.units.rows_by_event, strict=True):
        names, level = np.unique(_levels_of(changes, factor, rows), return_inverse=True)
        counts = np.zeros((len(names), *outcomes.shape[1:]), dtype=np.int64)
        np.add.at(counts, level, outcomes[rows].astype(np.int64))
        for position in np.flatnonzero(counts.any(axis=(0, 2))):
            count_of = dict(zip(names, map(tuple, counts[:, position].tolist()), strict=True))
            for first, second in combinations(names[names != ""], 2):
                tests.append(
                    {
                        "event": event,
                        "trait": traits[position],
                        "first": first,
                        "second": second,
                        "p_value": inference.fisher_p(count_of[first], count_of[second]),
                    }
                )
    return inference.with_q_values(tests)


def why_not_tested(changes: Changes, factor: str) -> str | None:
    """Explains why a factor would need too many `group_tests`, or returns None if it would not."""
    n_levels = len(set(changes.factors[factor]) - {""})
    if n_levels > _MOST_LEVELS:
        return f"there are {n_levels:,} {factor}s, and the limit is {_MOST_LEVELS}"
    n_tests = 0
    for rows in changes.units.rows_by_event:
        n_pairs = int((changes.matches[rows] | changes.mismatches[rows]).any(axis=0).sum())
        n_tests += n_pairs * math.comb(len(set(_levels_of(changes, factor, rows)) - {""}), 2)
    if n_tests > _MOST_TESTS:
        return (
            f"{n_levels} {factor}s and {len(changes.events)} events would take {n_tests:,} tests,"
            f" and the limit is {_MOST_TESTS:,}"
        )
    return None


def _levels_of(changes: Changes, factor: str, rows: slice) -> Names:
    """The factor's level, such as the region, for the persona of each of these units."""
    return changes.factors[factor][changes.units.persona[rows]]


def with_gender_test(pairs: pd.DataFrame, tests: list[dict[str, Any]]) -> pd.DataFrame:
    """Adds `gender_p` and `gender_q` to `pairs`. NaN unless just two genders were compared."""
    values = defaultdict(list)
    for test in tests:
        values[test["event"], test["trait"]].append((test["p_value"], test["q_value"]))
    by_pair = [values[pair] for pair in zip(pairs.event, pairs.trait, strict=True)]
    single = np.array([own[0] if len(own) == 1 else (np.nan, np.nan) for own in by_pair])
    return pairs.assign(gender_p=single[:, 0], gender_q=single[:, 1])


def individual_shape(pairs: pd.DataFrame, grid: Grid, study: Study) -> dict[str, Any]:
    """How much the personas differ from each other, in their changes and at baseline.

    SDs are population SDs, and None for one persona. People's are known only for the Big Five.
    """
    levels = trait_scores(grid.baseline[grid.has_baseline], study)
    human_sd = {}
    for name, band in HUMAN_SD.items() if study.inventory.is_big_five else ():
        low, high = (round(band[end] * study.inventory.bfi_point, 10) for end in ("low", "high"))
        share_below = number((pairs.sd.dropna() < low).mean())
        human_sd[name] = band | {"low": low, "high": high, "share_below": share_below}
    return {
        "sd_median": number(pairs.sd.dropna().median()),
        "iqr_median": number(pairs.iqr.dropna().median()),
        "baseline_sd": {
            trait: float(sd) if len(levels) > 1 else None
            for trait, sd in zip(study.inventory.traits, levels.std(axis=0), strict=True)
        },
        "human_sd": human_sd,
    }


def _quartiles(shares: "pd.Series[float]") -> dict[str, Any]:
    quartiles = map(number, shares.quantile([0.25, 0.5, 0.75]))
    return {
        "n_pairs": len(shares),
        **dict(zip(("q1", "median", "q3"), quartiles, strict=True)),
        "share_high": number((shares > _HIGH_SHARE_MOVED).mean()),
    }
