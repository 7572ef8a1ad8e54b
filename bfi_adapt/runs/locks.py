"""The locks in a run's `calls/` folder, also on a disk that has no file locks of its own."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout

from bfi_adapt.errors import InputError

WRITE_LOCK = "write.lock"
# A save takes seconds. Only a soft lock can be left behind by a process that was killed.
_SECONDS_TO_WAIT_FOR_A_SOFT_LOCK = 120


def lock_at(path: Path) -> BaseFileLock:
    """A lock that any thread may release. Without file locks, it is the file's existence."""
    kind = FileLock if _has_file_locks(path.parent) else SoftFileLock
    return kind(path, thread_local=False)


def is_held(path: Path) -> bool:
    try:
        with lock_at(path).acquire(blocking=False):
            return False
    except Timeout:
        return True


def advice_on_stale(path: Path) -> str:
    """The end of a message about a lock that is held. It is empty if no lock can be stale."""
    if _has_file_locks(path.parent):
        return ""
    return f". This disk has no file locks, so if no such process is running, delete {path}"


@contextmanager
def write_lock(calls: Path) -> Iterator[None]:
    """Holds the lock under which a process updates the folder's files or claims a shard."""
    path = calls / WRITE_LOCK
    lock = lock_at(path)
    try:
        lock.acquire(_SECONDS_TO_WAIT_FOR_A_SOFT_LOCK if isinstance(lock, SoftFileLock) else -1)
    except Timeout:
        raise InputError(
            f"another process is writing to {calls.parent}{advice_on_stale(path)}"
        ) from None
    try:
        yield
    finally:
        lock.release()


def _has_file_locks(folder: Path) -> bool:
    """False on a disk that refuses them, as some NFS and Lustre mounts do."""
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        probe = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 - closed below
    except OSError:
        return True  # the lock itself will report why the folder cannot be written
    with probe:
        try:
            fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True
