"""The benchmarks take too long to run here, but they must keep up with the package's names."""

import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.slow
def test_every_benchmark_can_be_imported():
    pytest.importorskip("torch")
    names = ", ".join(path.stem for path in ROOT.glob("benchmarks/*.py"))
    subprocess.run([sys.executable, "-c", f"import {names}"], cwd=ROOT / "benchmarks", check=True)
