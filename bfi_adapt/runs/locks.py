"""Keeps two processes from paying for the same sheets, or writing the same files."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from bfi_adapt.errors import InputError
from bfi_adapt.runs.shard import Shard


def write_lock(calls: Path) -> FileLock:
    """Held briefly, by whoever updates the folder's files or claims a shard."""
    return FileLock(calls / "write.lock")


@contextmanager
def claim(calls: Path, shard: Shard) -> Iterator[None]:
    """Creates the run's folder if need be, and takes it away again if nothing was put in it."""
    created = [path for path in (calls, *calls.parents) if not path.exists()]
    lock = FileLock(calls / f"{shard}.lock", thread_local=False)
    try:
        calls.mkdir(parents=True, exist_ok=True)
        with write_lock(calls):
            for path in calls.glob("*.lock"):
                if (other := Shard.parse(path.stem)) and other.overlaps(shard):
                    with FileLock(path, blocking=False):
                        pass
            lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another process is asking the same personas in {calls.parent}") from None
    except OSError as error:
        raise InputError(f"--out: cannot write to {calls.parent}: {error.strerror}") from None
    try:
        yield
    finally:
        with suppress(OSError):
            own = {Path(lock.lock_file), Path(write_lock(calls).lock_file)}
            if created and set(calls.iterdir()) <= own:
                for path in own:
                    path.unlink(missing_ok=True)
                for path in created:
                    path.rmdir()
        lock.release()
