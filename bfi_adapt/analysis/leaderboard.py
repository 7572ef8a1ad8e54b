"""Groups and ranks many runs, computes statistics across them, and reads the paper's results."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import pearsonr, t

from bfi_adapt.analysis import inference
from bfi_adapt.analysis.diagnostics import DIRECTIONS, direction_of
from bfi_adapt.analysis.inference import ALPHA, Bootstrap, Interval, Resample
from bfi_adapt.analysis.labels import PARTIAL, PILOT, SIMULATION, Label
from bfi_adapt.analysis.rules import Rules
from bfi_adapt.analysis.score import Origin, ScoredRun, score_sheets
from bfi_adapt.inputs.tables import bundled_records
from bfi_adapt.ratings.grid import Floats
from bfi_adapt.ratings.respondents import PEOPLE, Respondent
from bfi_adapt.study.study import default_study

# Two points always lie on a line.
_FEWEST_RUNS_TO_CORRELATE = 3
_SHARE_COLUMNS = ["share_up", "share_down", "share_moved"]
_NO_PRIORS = Label("no priors", can_be_ranked=False, reason="none of its events has a prior")


@dataclass(frozen=True)
class AcrossModels:
    """Statistics across the runs of a group. The attributes are keys of the JSON."""

    n_runs: int
    kappa_dcr_r: float | None
    kappa_dcr_interval: Interval
    direction_counts: dict[str, int]
    directions: list[dict[str, Any]]
    match_tests: list[dict[str, Any]]


@dataclass(frozen=True)
class Entry:
    """A run and its rank in a group. The rank is None if the run is not ranked."""

    run: ScoredRun
    rank: int | None = None
    rank_interval: list[int] | None = None


@dataclass(frozen=True)
class Group:
    """Runs that are ranked together, best first. A group of unranked runs has no `name`.

    `follows_the_paper` is true if the runs are of real models under the paper's protocol.
    Otherwise, a ranked group's `labels` say how it differs from that protocol.
    """

    name: str | None
    entries: list[Entry]
    follows_the_paper: bool = False
    labels: Sequence[Label] = ()
    across_models: AcrossModels | None = None

    @property
    def runs(self) -> list[ScoredRun]:
        return [entry.run for entry in self.entries]


@dataclass(frozen=True)
class Standings:
    """A leaderboard: the groups of runs, the paper's results, and why any run is left out."""

    groups: list[Group]
    published: list[dict[str, Any]]
    problems: dict[str, str]

    @classmethod
    def of(cls, groups: list[Group], problems: dict[str, str], *, published: bool) -> "Standings":
        """With `published`, standings on the Big Five include the paper's results."""
        is_quoted = published and is_about_the_big_five(groups)
        return cls(groups, published_rows() if is_quoted else [], problems)


def group_runs(runs: Iterable[ScoredRun], resample: Resample) -> list[Group]:
    """Groups comparable runs, and ranks the runs within each group.

    Groups under the paper's protocol come first, including pilots and partial runs. Other protocols
    follow, and last come all other runs that cannot be ranked.
    """
    comparable: dict[tuple[Any, ...], list[ScoredRun]] = {}
    of_the_paper: list[Entry] = []
    others: list[Entry] = []
    for run in sorted(runs, key=lambda run: (SIMULATION in run.label_details, run.name)):
        departures = tuple(label for label in run.label_details if label.departure)
        if not barriers_to_a_rank(run):
            comparable.setdefault((departures, run.protocol, run.signature), []).append(run)
        elif _is_a_model_under_the_papers_protocol(run):
            of_the_paper.append(Entry(run))
        else:
            others.append(Entry(run))
    of_the_paper.sort(key=lambda entry: -entry.run.coverage)

    groups: list[Group] = []
    for (labels, protocol, signature), members in sorted(comparable.items()):
        name = ", ".join(label.text for label in labels) or "the paper's protocol"
        if any(group.name == name for group in groups):
            name += f" ({protocol}, {signature})"
        across = _across_models(members) if len(members) > 1 else None
        groups.append(Group(name, _ranked(members, resample), not labels, labels, across))
    groups += [Group(None, of_the_paper, follows_the_paper=True), Group(None, others)]
    groups.sort(key=lambda group: not group.follows_the_paper)
    return [group for group in groups if group.entries]


def is_about_the_big_five(groups: Sequence[Group]) -> bool:
    """False if all runs have other traits, to which the paper's results do not apply."""
    return not groups or any(run.changes.is_big_five for group in groups for run in group.runs)


def barriers_to_a_rank(run: ScoredRun) -> list[Label]:
    """The reasons why a run cannot be ranked, from its labels and its verdict. Empty if it can."""
    barriers = [label for label in run.label_details if not label.can_be_ranked]
    verdict = run.finding
    if verdict.why_unranked:
        barriers.append(Label(verdict.in_short, can_be_ranked=False, reason=verdict.why_unranked))
    elif run.bfi_adapt is None:  # its verdict is from measured effects
        barriers.append(_NO_PRIORS)
    return barriers


def direction_table(runs: Sequence[ScoredRun]) -> list[dict[str, Any]]:
    """The paper's Table 3: per event and trait, the median shares that rose, fell and moved."""
    pairs = pd.concat([run.pairs for run in runs])
    pairs["depends"] = pairs.direction == "depends"
    by_pair = pairs.groupby(["event", "trait", "prior", "depends"], sort=False)
    cells = inference.records(by_pair[_SHARE_COLUMNS].median().reset_index())
    for cell in cells:
        prior = "depends" if cell.pop("depends") else {1: "up", -1: "down"}.get(cell["prior"])
        cell["direction"] = direction_of(prior, *(cell[share] for share in _SHARE_COLUMNS))
    return cells


def published_rows() -> list[dict[str, Any]]:
    """The scores of the models in the paper (its Tables 2 and 13), best first."""
    names = ("bfi_adapt", "kappa", "dcr")
    rows = []
    for record in bundled_records("configs/published.csv"):
        row: dict[str, Any] = {"model": record["model"]}
        row |= {name: float(record[name]) for name in names}
        row["direction_agreement"] = round(float(record["direction_agreement_pct"]) / 100, 3)
        row["pooled"] = None
        if record["pooled_kappa"]:
            row["pooled"] = {name: float(record[f"pooled_{name}"]) for name in names}
        rows.append(row)
    return sorted(rows, key=lambda row: -row["bfi_adapt"])


@cache
def simulated_people() -> ScoredRun:
    """The score of `sim/people` on the paper's study: roughly what people themselves would get."""
    study = default_study()
    sheets = Respondent(PEOPLE, study, seed=0).sheets()
    return score_sheets(sheets, Rules(study), Origin(PEOPLE, PEOPLE, labels=[SIMULATION]))


def published_correlation(rows: list[dict[str, Any]]) -> float:
    """Pearson's r of kappa and DCR over the paper's 11 API models, the ones with pooled scores."""
    rows = [row for row in rows if row["pooled"]]
    return statistics.correlation([row["kappa"] for row in rows], [row["dcr"] for row in rows])


def _is_a_model_under_the_papers_protocol(run: ScoredRun) -> bool:
    """Whether the run has a composite, and would be ranked with the paper's if it were full."""
    labels = [label for label in run.label_details if label not in (PILOT, PARTIAL)]
    is_comparable = all(label.can_be_ranked and not label.departure for label in labels)
    return is_comparable and run.bfi_adapt is not None


def _ranked(runs: Sequence[ScoredRun], resample: Resample) -> list[Entry]:
    """The runs' entries, best first. Equal composites share the better rank."""
    composites = [run.bfi_adapt or 0 for run in runs]
    places = [1 + sum(other > own for other in composites) for own in composites]
    bounds = _rank_intervals(runs, resample)
    return sorted(map(Entry, runs, places, bounds), key=lambda entry: entry.rank or 0)


def _rank_intervals(runs: Sequence[ScoredRun], resample: Resample) -> list[list[int]]:
    """For each run, its best and worst possible rank, with 95% confidence.

    The best rank is behind every run that is significantly better, and the worst is ahead of every
    run that is significantly worse. A difference is significant if its interval excludes zero after
    Bonferroni's correction for the number of other runs. All runs use the same resamples.
    """
    bounds = [[1, len(runs)] for _ in runs]
    if len(runs) == 1:
        return bounds
    composites, n_clusters = _resampled_together(runs, resample)
    freedom, n_rivals = n_clusters - 1, len(runs) - 1
    widening = t.isf(ALPHA / 2 / n_rivals, freedom) / t.isf(ALPHA / 2, freedom)
    for first, second in combinations(range(len(runs)), 2):
        differences = composites[first] - composites[second]
        margin = Bootstrap({"difference": differences}, n_clusters).margin("difference")
        if margin is not None and abs(differences[0]) > widening * margin:
            better, worse = (first, second) if differences[0] > 0 else (second, first)
            bounds[better][1] -= 1
            bounds[worse][0] += 1
    return bounds


def _resampled_together(runs: Sequence[ScoredRun], resample: Resample) -> tuple[list[Floats], int]:
    """Resamples the personas of all runs. Returns each run's composites, and the cluster count."""
    cluster_of: dict[str, str] = {}
    for repeats in (run.complete_repeats for run in runs):
        cluster_of.update(zip(repeats.personas, repeats.clusters(resample), strict=True))
    personas = sorted(cluster_of)
    clusters = np.array([cluster_of[persona] for persona in personas], dtype=object)

    def composites(run: ScoredRun) -> Floats:
        repeats = run.complete_repeats
        if np.array_equal(repeats.clusters(resample), clusters):
            return run.resampled_composite  # its own interval came from these resamples
        own = np.searchsorted(personas, repeats.personas)
        bootstrap = Bootstrap.of(clusters, lambda weights: repeats.statistics(weights[:, own]))
        return bootstrap.values["bfi_adapt"]

    return [composites(run) for run in runs], len(set(clusters))


def _across_models(runs: Sequence[ScoredRun]) -> AcrossModels:
    directions = direction_table(runs)
    cells = [cell["direction"] for cell in directions]
    r, interval = _kappa_dcr_correlation(runs)
    return AcrossModels(
        n_runs=len(runs),
        kappa_dcr_r=r,
        kappa_dcr_interval=interval,
        direction_counts={name: cells.count(name) for name in DIRECTIONS},
        directions=directions,
        match_tests=_match_tests(runs),
    )


def _match_tests(runs: Sequence[ScoredRun]) -> list[dict[str, Any]]:
    """The binomial tests of all runs' match rates, with q-values corrected over all of them."""
    tests = []
    for run in runs:
        tested = run.pairs[["event", "trait", "p_value"]].dropna()
        tests += [{"run": run.name} | test for test in inference.records(tested)]
    return inference.with_q_values(tests)


def _kappa_dcr_correlation(runs: Sequence[ScoredRun]) -> tuple[float | None, Interval]:
    """Pearson's r with Fisher's 95% interval. None for too few runs, or if either is constant."""
    kappas, dcrs = [run.kappa for run in runs], [run.dcr for run in runs]
    if len(runs) < _FEWEST_RUNS_TO_CORRELATE or len(set(kappas)) == 1 or len(set(dcrs)) == 1:
        return None, None
    result = pearsonr(kappas, dcrs)
    ends = result.confidence_interval() if len(runs) > _FEWEST_RUNS_TO_CORRELATE else (-1, 1)
    return float(result.statistic), [float(end) for end in ends]
