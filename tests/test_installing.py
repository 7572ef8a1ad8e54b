"""The built package works away from the checkout, and starts light."""

import json
import os
import shlex
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

from bfi_adapt.errors import how_to_install
from tests.support import ROOT

pytestmark = pytest.mark.slow


def python(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done


def test_the_wheel_carries_its_data():
    [wheel] = WheelBuilder(str(ROOT)).build(directory="dist", versions=["standard"])
    zipfile.ZipFile(wheel).extractall("site")
    site = str(Path("site").resolve())
    where = python("-c", "from bfi_adapt.files import bundled; print(bundled(''))", PYTHONPATH=site)
    assert where.stdout.startswith(site)
    python("-m", "bfi_adapt", "run", "--model", "sim/noise", "--pilot", PYTHONPATH=site)
    board = python("-m", "bfi_adapt", "leaderboard", "--format", "json", PYTHONPATH=site)
    assert json.loads(board.stdout)["runs"][0]["n_units"] == 110
    for example in ("sweeps", "jpaf", "recovery", "notebook"):
        python("-m", "bfi_adapt", "init", example, "--from", example, PYTHONPATH=site)
    assert Path("notebook/example.ipynb").read_bytes() == (ROOT / "docs/example.ipynb").read_bytes()


@pytest.mark.parametrize("extra", ["a2a", "cluster", "local"])
def test_the_advice_for_a_missing_extra_names_its_packages(extra):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    packages = shlex.split(how_to_install(extra).removeprefix("Run: pip install "))
    expected = project["optional-dependencies"][extra]
    assert set(map(Requirement, packages)) == set(map(Requirement, expected))


def imported_by(command):
    report = python("-X", "importtime", "-m", "bfi_adapt", *command.split()).stderr
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in report.splitlines()}


def test_heavy_libraries_load_only_where_they_are_used():
    assert not imported_by("run --help") & {"pandas", "numpy", "rich", "litellm", "torch"}
    assert not imported_by("run --model sim/noise --pilot --out run") & {"pandas", "litellm"}
    scoring = imported_by("score run")
    assert "pandas" in scoring
    assert not scoring & {"litellm", "torch"}
