"""The public functions to run the benchmark, and to load, score, compare and rank runs."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from bfi_adapt.agents.agent import Factory
from bfi_adapt.benchmark.options import RunOptions
from bfi_adapt.bfi_experiment import Benchmark
from bfi_adapt.errors import BfiAdaptError, InputError, suggest
from bfi_adapt.inputs.paths import expand_user
from bfi_adapt.results.run import AnyRun, Run, source_of
from bfi_adapt.runs.dry_run import Estimate
from bfi_adapt.runs.event_loop import Job
from bfi_adapt.runs.runner import Runner
from bfi_adapt.stored.loading import StoredRun, load_run
from bfi_adapt.study.persona_table import persona_table_of_frame
from bfi_adapt.study.study import known_types, load_study
from bfi_adapt.sweeps.runner import SweepRunner
from bfi_adapt.sweeps.sweep_file import read_sweep

if TYPE_CHECKING:
    import pandas as pd

    from bfi_adapt.results.scores import Check, Comparison, Leaderboard, Score
    from bfi_adapt.stored.scoring import Priors

AnyPath = str | PathLike[str]
# A name as for --model, a function, or a session class.
AnyModel = str | Callable[..., Any]


class RunKeywords(TypedDict, total=False):
    """The flags of `bfi-adapt run`, as keyword arguments. None means the default."""

    out: AnyPath | None
    api_base: str | None
    api_key_env: str | None
    params: Mapping[str, Any] | None
    max_tokens: int | None
    precision: str | None
    device: str | None
    allow_deviation: bool
    seed: int | None
    study: AnyPath | None
    personas: "AnyPath | pd.DataFrame | None"
    pilot: bool
    events: str | Sequence[str] | None
    conditions: str | Sequence[str] | None
    repeats: int | None
    ask: str | None
    agent: str | Factory | None
    agent_options: Mapping[str, Any] | None
    turns: int | None
    concurrency: int | None
    rpm: float | None
    timeout: float | None
    max_cost: float | None
    price: str | tuple[float, float] | None
    shard: str | None
    retry_missing: bool


class SweepKeywords(TypedDict, total=False):
    """The flags of `bfi-adapt run --config`. A value that is set overrides the sweep file."""

    out: AnyPath | None
    max_cost: float | None
    pilot: bool
    shard: str | None
    retry_missing: bool
    scheduler: str | None


def run(model: AnyModel, **options: Unpack[RunKeywords]) -> Run:
    """Runs the benchmark, or resumes the run in `out`. It also works in a notebook.

    `model` is a name as for `--model`, a function or a session class. The keywords are the flags
    of `bfi-adapt run`, with underscores. A run that cannot finish raises `BfiAdaptError`.
    """
    runner = prepare_run(model, options)
    Job(runner.finish()).wait()
    return load(runner.folder.path)


async def arun(model: AnyModel, **options: Unpack[RunKeywords]) -> Run:
    """The async version of `run`, which does not block the caller's event loop.

    An async function, or an agent passed as a class or function, runs on the caller's loop.
    """
    runner = await asyncio.to_thread(prepare_run, model, options)
    if callable(model) or callable(options.get("agent")):
        await runner.finish()
    else:
        await Job(runner.finish()).wait_async()
    return load(runner.folder.path)


def estimate(model: AnyModel, **options: Unpack[RunKeywords]) -> Estimate:
    """Estimates the remaining work of a run without calling the model, like `run --dry-run`.

    The result has `calls`, `input_tokens`, `output_tokens`, `warnings` and `cost`, which is in USD
    and None if the price is unknown.
    """
    return Runner(_benchmark(model, options)).dry_run()


def sweep(config: AnyPath, **options: Unpack[SweepKeywords]) -> dict[str, Run]:
    """Runs or resumes the models of a sweep file. Returns the runs, keyed by folder name.

    If a run fails, the others still finish, and then `BfiAdaptError` is raised.
    """
    _refuse_unknown(options, SweepKeywords)
    flags: dict[str, Any] = {**options}
    scheduler = flags.pop("scheduler", None)
    runner = SweepRunner(read_sweep(expand_user(Path(config)), **flags))
    run_sweep(runner, scheduler)
    if failures := runner.failures:
        raise BfiAdaptError("\n".join(f"{name}: {error}" for name, error in failures.items()))
    return {name: load(finished.folder.path) for name, finished in runner.runners.items()}


def load(path: AnyRun, *, study: AnyPath | None = None) -> Run:
    """Loads a run folder, a ratings CSV, a `full_results.json` or a DataFrame of ratings.

    Ratings without a run folder are read as answers to `study`, by default the paper's. A run
    folder uses the study that is stored in it.
    """
    given_study = load_study(Path(study), for_scoring=True) if study else None
    stored = load_run(source_of(path), given_study)
    return Run(stored.path, stored.model, stored)


# The next four functions import lazily, so that `run` does not have to load pandas.


def score(
    run: AnyRun,
    *,
    priors: "Priors | None" = None,
    resample: Literal["persona", "type"] = "persona",
    study: AnyPath | None = None,
) -> "Score":
    """Scores a `Run`, or anything that `load` accepts. Makes no model call.

    The priors (expected changes), scoring key and threshold come from `study`: by default the run's
    own, or the paper's for ratings without a run folder. `priors` may be "paper", "released", a
    file, or a mapping such as `{"retirement": {"C": "down"}}` or, for measured effects,
    `{"retirement": {"effects": {"C": -0.05}}}`. Confidence intervals resample each "persona", or
    each "type" (the personas that share a description).
    """
    from bfi_adapt.results.scores import public_score
    from bfi_adapt.stored.scoring import Scorer

    scorer = Scorer(priors, resample, study)
    loaded = scorer.load(source_of(run))
    return public_score(scorer.score(loaded), loaded, _inputs([loaded], priors, study))


def check(
    run: AnyRun, against: "AnyRun | None" = None, *, tolerance: float | None = None
) -> "Check":
    """Checks that a run's personas stay themselves, perhaps `against` an earlier release's run.

    `tolerance` is how far a persona may move between the runs, in points of the scale. If the runs
    cannot be compared, or have too little data to tell, it raises `BfiAdaptError`.
    """
    from bfi_adapt.results.scores import public_check
    from bfi_adapt.stored.checking import check_stored_run

    loaded = load_run(source_of(run))
    earlier = None if against is None else load_run(source_of(against))
    result = check_stored_run(loaded, earlier, tolerance)
    return public_check(result, _inputs([loaded, earlier or loaded], None, None))


def compare(
    first: AnyRun,
    second: AnyRun,
    *,
    priors: "Priors | None" = None,
    resample: Literal["persona", "type"] = "persona",
    study: AnyPath | None = None,
) -> "Comparison":
    """Compares two runs, paired if they share respondents. The keywords are those of `score`."""
    from bfi_adapt.results.scores import public_comparison
    from bfi_adapt.stored.scoring import Scorer

    scorer = Scorer(priors, resample, study)
    runs = scorer.load(source_of(first)), scorer.load(source_of(second))
    return public_comparison(scorer.compare(*runs), _inputs(runs, priors, study))


def leaderboard(
    *paths: AnyRun,
    published: bool = True,
    priors: "Priors | None" = None,
    resample: Literal["persona", "type"] = "persona",
    study: AnyPath | None = None,
) -> "Leaderboard":
    """Ranks runs, and the runs in folders: by default, those in `results`.

    With `published`, the paper's results are included too. A run that cannot be scored is left
    out, and named in `problems`. The other keywords are those of `score`.
    """
    from bfi_adapt.results.scores import public_leaderboard
    from bfi_adapt.stored.scoring import Scorer, find_runs, rank_runs

    scorer = Scorer(priors, resample, study)
    runs = find_runs(list(map(source_of, paths)), scorer)
    standings = rank_runs(runs, scorer, published=published)
    return public_leaderboard(standings, _inputs(runs.values(), priors, study))


def prepare_run(model: AnyModel, options: RunKeywords) -> Runner[Benchmark]:
    """Checks the options, plans the run and opens its model."""
    benchmark = _benchmark(model, options)
    if (callable(model) or callable(options.get("agent"))) and not options.get("out"):
        # Otherwise two functions with the same name would share a default folder.
        role = "model" if callable(model) else "agent"
        raise InputError(f"a function as the {role} needs out=, the folder to save the run in")
    runner = Runner(benchmark)
    runner.open()
    return runner


def run_sweep(runner: SweepRunner, scheduler: str | None) -> None:
    """Runs a sweep in this process, or on the Dask cluster at the `scheduler` address."""
    if scheduler:
        from bfi_adapt.sweeps.cluster import run_on_cluster

        run_on_cluster(runner, scheduler)
    else:
        runner.run()


def _benchmark(model: AnyModel, options: RunKeywords) -> Benchmark:
    _refuse_unknown(options, RunKeywords)
    given: dict[str, Any] = {**options}
    if callable(model):
        given["chat"] = model
        model = f"python/{_name_of(model)}"
    agent = options.get("agent")
    if callable(agent):
        given["agent"] = f"{getattr(agent, '__module__', 'python')}:{_name_of(agent)}"
        given["factory"] = agent
    personas = options.get("personas")
    if personas is not None and not isinstance(personas, str | PathLike):
        given["personas"] = source = Path("DataFrame")
        given["persona_table"] = persona_table_of_frame(personas, source, known_types())
    return Benchmark(RunOptions.of(model=model, **given))


def _inputs(runs: Iterable[Path | StoredRun], priors: object, study: object) -> list[Path]:
    """The files and folders that a result's `save` must not overwrite."""
    from bfi_adapt.report.overwriting import input_files

    paths = [run if isinstance(run, Path) else run.loaded_from / run.path for run in runs]
    return input_files(paths, priors, study)


def _refuse_unknown(options: Mapping[str, object], keywords: type) -> None:
    for name in options:
        if name not in keywords.__annotations__:
            raise InputError(f"unknown keyword {name}; {suggest(name, keywords.__annotations__)}")


def _name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)
