"""A run works on a disk without file locks, and names a lock that may have been left behind."""

import errno
from pathlib import Path

import pytest
from filelock import SoftFileLock

from tests.support import cli, rows

fcntl = pytest.importorskip("fcntl")
COMMAND = "run --model sim/noise --pilot --events marriage --out run"


@pytest.fixture(params=[errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP], autouse=True)
def disk_without_locks(request, monkeypatch):
    def refuse(*_):
        raise OSError(request.param, "no locks here")

    monkeypatch.setattr(fcntl, "flock", refuse)


def test_shards_run_and_leave_no_lock():
    for shard in ("1/2", "2/2"):
        cli(f"{COMMAND} --shard {shard}")
    assert (len(rows()), list(Path("run/calls").glob("*.lock"))) == (20, [])


def test_a_held_lock_keeps_a_second_process_out_and_is_named():
    cli(f"{COMMAND} --shard 1/2")
    lock = Path("run/calls/2-of-2.lock")
    with SoftFileLock(lock):
        assert f"delete {lock}" in cli(COMMAND, code=2).stderr
    cli(COMMAND)
