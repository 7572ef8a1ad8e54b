import os
import shutil
import sys
from pathlib import Path

import pytest
from filelock import FileLock

import bfi_adapt
from bfi_adapt.study.study import load_study
from tests.server import ModelServer
from tests.support import KEY, cli, disguise, edit


@pytest.fixture(autouse=True)
def private_place(tmp_path, monkeypatch):
    """An empty working folder, and none of the developer's keys or addresses."""
    monkeypatch.chdir(tmp_path)
    environment = dict(os.environ)
    for name in environment:
        if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL", "_AUTH_TOKEN")):
            del os.environ[name]
    yield
    os.environ.clear()
    os.environ.update(environment)


@pytest.fixture
def server():
    os.environ.update(OPENAI_API_KEY=KEY, ANTHROPIC_API_KEY=KEY, GEMINI_API_KEY=KEY)
    with ModelServer() as running:
        yield running


@pytest.fixture
def run_command(server):
    """A run of the full grid against the test server, on the quick `server/` route, into ./run."""
    return f"run --model server/test --api-base {server.url} --out run"


@pytest.fixture
def pilot_command(run_command):
    """30 calls: ten baselines, and ten reflections and sheets."""
    return f"{run_command} --pilot --events marriage"


@pytest.fixture
def two_persona_command(pilot_command):
    """Two personas of the pilot, and one event."""
    return f"{pilot_command} --shard 1/5"


@pytest.fixture
def one_persona_command(run_command):
    """One persona and one event."""
    return f"{run_command} --shard 1/100 --events marriage"


@pytest.fixture
def priced_command(pilot_command):
    """`pilot_command`, at $1 and $10 per million tokens."""
    return f"{pilot_command} --price 1,10"


@pytest.fixture
def litellm_command(run_command):
    """`run_command`, through litellm. A call costs several times as much processor time."""
    return f"{run_command} --model openai/test"


@pytest.fixture
def litellm_pilot_command(pilot_command):
    """`pilot_command`, through litellm."""
    return f"{pilot_command} --model openai/test"


@pytest.fixture(params=["server", pytest.param("openai", marks=pytest.mark.slow)])
def each_route_command(request, pilot_command):
    """`pilot_command` with a key, on each of the two routes over HTTP."""
    return f"{pilot_command} --model {request.param}/test --api-key-env OPENAI_API_KEY"


@pytest.fixture(scope="session")
def study():
    return load_study()


@pytest.fixture
def own_study():
    cli("init mine")
    return Path("mine")


@pytest.fixture(scope="session")
def reference_data():
    if "BFI_ADAPT_REFERENCE_DATA" not in os.environ:
        pytest.skip("BFI_ADAPT_REFERENCE_DATA is not set")
    return Path(os.environ["BFI_ADAPT_REFERENCE_DATA"])


@pytest.fixture(scope="session")
def leaderboard_runs(tmp_path_factory):
    """Six runs, built once for all workers. Read them here, or edit the copies in ./results."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "leaderboard-runs"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            draft = tmp_path_factory.mktemp("draft")
            build_leaderboard_runs(draft)
            draft.rename(folder)
    return folder


def build_leaderboard_runs(folder):
    """Under a name that is not sim/..., a simulation counts as a measured model."""
    bfi_adapt.run("sim/noise", out=folder / "a-noisy")
    bfi_adapt.run("sim/priors", out=folder / "b-human", seed=1)
    bfi_adapt.run("sim/drift", out=folder / "c-pilot", pilot=True)
    bfi_adapt.run("sim/priors", out=folder / "e-simulated")
    bfi_adapt.run("sim/priors", out=folder / "f-item", ask="item", pilot=True, events="marriage")
    shutil.copytree(folder / "b-human", folder / "d-short")
    for name in ("a-noisy", "b-human", "c-pilot", "d-short"):
        disguise(folder / name)
    edit(folder / "d-short/manifest.json", '"max_tokens": null', '"max_tokens": 300')


@pytest.fixture
def copy_runs(leaderboard_runs, private_place):
    """Copies the named runs to ./results, without their logs, as a clone has them.

    Every run there is scored by every `leaderboard` command, so a test copies those that it needs.
    """

    def copy(*names):
        for name in names:
            logs = shutil.ignore_patterns("calls")
            shutil.copytree(leaderboard_runs / name, Path("results", name), ignore=logs)

    return copy


@pytest.fixture
def all_runs(copy_runs, leaderboard_runs):
    """All six runs, in ./results."""
    copy_runs(*(path.name for path in leaderboard_runs.iterdir()))


@pytest.fixture
def ranked_runs(copy_runs):
    """The two runs that are ranked under the paper's protocol, in ./results."""
    copy_runs("a-noisy", "b-human")


@pytest.fixture(autouse=True)
def forget_own_modules():
    """Lets the next test write its own agent under the same module name."""
    path = list(sys.path)
    yield
    sys.path[:] = path
    for name in "own", "diarist":
        sys.modules.pop(name, None)


@pytest.fixture
def varied_replies(server):
    """Makes every free-text reply differ, as at a temperature above zero."""
    server.script = lambda call: f"Thought {call.number}." if call.temperature else None
