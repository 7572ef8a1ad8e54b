"""The GitHub workflows, as far as they can be tried away from GitHub."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import ROOT, cli, posix_only, program, ratings_file, wait_until

WORKFLOWS = sorted(ROOT.glob(".github/workflows/*.yml"))


def test_they_pass_actionlint():
    done = subprocess.run([program("actionlint"), *WORKFLOWS], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def commands_of(workflow):
    jobs = yaml.safe_load(workflow.read_text())["jobs"].values()
    return [step["run"] for job in jobs for step in job["steps"] if "run" in step]


def make_targets_of(workflow):
    calls = [re.match(r"make (?:--silent )?([\w-]+)", each) for each in commands_of(workflow)]
    return [call[1] for call in calls if call]


def test_each_make_target_exists():
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for workflow in WORKFLOWS:
        assert set(make_targets_of(workflow)) <= set(targets), workflow.name


@pytest.mark.parametrize(
    ("name", "needed"),
    [
        ("tests", ["check", "test", "test-lowest"]),
        ("submission", ["rescore"]),
        ("sweep", ["install-core", "leaderboard"]),
        ("refresh", ["leaderboard", "push-leaderboard"]),
    ],
)
def test_each_workflow_does_its_work_in_order(name, needed):
    targets = make_targets_of(ROOT / f".github/workflows/{name}.yml")
    assert [target for target in targets if target in needed] == needed


def test_pages_publishes_the_site_that_make_builds():
    steps = yaml.safe_load((ROOT / ".github/workflows/refresh.yml").read_text())["jobs"]["build"][
        "steps"
    ]
    [folder] = [step["with"]["path"] for step in steps if "upload-pages" in step.get("uses", "")]
    assert f"--site {folder}\n" in (ROOT / "Makefile").read_text()


SWEEP_COMMANDS = commands_of(ROOT / ".github/workflows/sweep.yml")


@posix_only
@pytest.mark.slow
def test_cancelling_the_sweep_step_stops_its_calls(server):
    """GitHub runs a step as a script of bash, and signals that one process."""
    [command] = [each for each in SWEEP_COMMANDS if "--max-cost" in each]
    Path("step.sh").write_text(f"{command}\n")
    Path(".venv").symlink_to(sys.prefix)
    entry = f"{{model: server/a, api_base: '{server.url}', price: [1, 1], concurrency: 2}}"
    Path("sweep.yaml").write_text(f"models: [{entry}]")
    server.script = lambda call: asyncio.sleep(0.2)
    with subprocess.Popen(
        ["bash", "-e", "step.sh"],
        env=os.environ | {"SWEEP": "./sweep.yaml", "MAX_COST": "5"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as step:
        try:
            wait_until(lambda: len(server.calls) >= 3)
            step.send_signal(signal.SIGINT)
            assert step.wait(30) == 130
        finally:
            step.kill()


@posix_only
@pytest.mark.parametrize(
    ("path", "branch"),
    [("./configs/sweep-paper.yaml", "sweep/sweep-paper"), ("../a b..lock.yml", "sweep/a-b--lock")],
)
def test_any_sweep_file_gives_a_valid_branch_name(path, branch):
    [command] = [each for each in SWEEP_COMMANDS if "GITHUB_OUTPUT" in each]
    environment = os.environ | {"SWEEP": path, "GITHUB_OUTPUT": "output"}
    subprocess.run(["bash", "-c", command], env=environment, check=True)
    assert Path("output").read_text() == f"name={branch}\n"


def test_the_papers_hosted_sweep_needs_no_server_of_ones_own():
    models = yaml.safe_load((ROOT / "configs/sweep-paper.yaml").read_text())["models"]
    assert [model for model in models if "api_base" in model] == []


def test_a_submission_gets_no_secret():
    text = (ROOT / ".github/workflows/submission.yml").read_text()
    assert "secrets." not in text
    assert "pull_request_target" not in text


@pytest.mark.slow
def test_a_sweep_continues_from_cached_logs_alone_and_under_the_same_cap(run_command, server):
    command = f"{run_command} --pilot --price 1,1 --concurrency 1"
    cli(f"{command} --max-cost 0.03", code=3)
    n_paid = len(server.calls)
    shutil.copytree("run/calls", "again/calls")
    cli(f"{command} --max-cost 0.03 --out again", code=3)
    assert 0 < n_paid == len(server.calls)
    cli(f"{command} --out again")
    assert len(server.calls) == 230
    cli(command)
    assert ratings_file("again") == ratings_file("run")
