"""`init` writes example files that work as they are, away from the repository."""

from pathlib import Path

import pytest

from bfi_adapt.sweeps.sweep_file import read_sweep
from tests.support import cli, read_json, refused, snapshot


def test_the_example_sweeps_save_to_the_usual_folder():
    written = cli("init lab/files --from Sweeps").stdout.split()
    sweeps = [read_sweep(Path(path)) for path in written]
    assert [len(sweep.runs) for sweep in sweeps] == [3, 8, 3]
    assert {sweep.out for sweep in sweeps} == {Path("results")}


@pytest.mark.parametrize(
    ("experiment", "files"),
    [("align", ["questionnaire", "descriptions"]), ("evolve", ["scenarios"])],
)
def test_unedited_jpaf_files_continue_a_run_of_the_bundled_ones(experiment, files):
    command = f"jpaf {experiment} --model sim/priors --pilot --out run"
    cli(command)
    before = read_json("run/provenance.json")["total"]
    cli("init mine --from jpaf")
    cli(command + "".join(f" --{name} mine/{name}.yaml" for name in files))
    assert read_json("run/provenance.json")["total"] == before


def test_an_existing_file_stops_the_whole_copy():
    Path("sweep-paper.yaml").write_text("mine")
    before = snapshot()
    assert "sweep-paper.yaml exists" in refused("init . --from sweeps")
    assert snapshot() == before
