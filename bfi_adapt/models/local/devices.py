"""Finds the devices that a model can run on, and how much memory each has free."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import psutil
import torch

from bfi_adapt.errors import InputError

CPU = torch.device("cpu")

# A model that would fill more of one GPU is spread, to leave room for its conversations.
_MOST_OF_ONE_GPU = 0.8
# For cgroups v2 and v1: the folder, the files of limit and usage, and the prefix of statistics.
_CGROUP_FILES = {
    "": ("sys/fs/cgroup", "memory.max", "memory.current", ""),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def installed_gpus() -> list[Any]:
    kind = torch.accelerator.current_accelerator(check_available=True)
    count = torch.accelerator.device_count() if kind else 0
    return [torch.device(kind.type, index) for index in range(count)]


def find_devices(name: str, gpus: list[Any] | None = None) -> list[Any]:
    """The devices that `--device` allows, among the CPU and `gpus`: by default this machine's."""
    if name == "cpu":
        return [CPU]
    gpus = installed_gpus() if gpus is None else gpus
    if name == "auto":
        return gpus or [CPU]
    if named := [gpu for gpu in gpus if name in (gpu.type, str(gpu))]:
        return named
    found = ", ".join(map(str, [*gpus, CPU]))
    advice = "" if gpus else ". A GPU needs its driver, and a build of torch that supports it"
    raise InputError(f"--device: torch {torch.__version__} finds no {name}, only {found}{advice}")


def devices_to_use(needed: int, free: Mapping[Any, int]) -> list[Any]:
    """The one device with the most free bytes if it holds the weights with ease, or else all."""
    roomiest = max(free, key=free.__getitem__)
    return [roomiest] if needed <= _MOST_OF_ONE_GPU * free[roomiest] else list(free)


def free_memory(device: Any, *, with_swap: bool = False) -> int:
    """The bytes that this process can still take on a device."""
    if device.type in ("cuda", "xpu"):
        module = torch.get_device_module(device)
        module.empty_cache()  # what an earlier model held would count as used
        return int(module.mem_get_info(device)[0])
    free = psutil.virtual_memory().available + (psutil.swap_memory().free if with_swap else 0)
    if device.type == "mps":  # it may use a part of the host's memory
        torch.mps.empty_cache()
        return int(torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory())
    return int(min([free, *room_in_cgroups()]))


def room_in_cgroups(root: Path = Path("/")) -> list[int]:
    """The bytes that are left under each memory limit of a container or a batch job, on Linux."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return []
    rooms = []
    for membership in memberships:
        _, controller, group = membership.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        mount, limit_file, usage_file, prefix = _CGROUP_FILES[controller]
        own = PurePosixPath(group.lstrip("/"))
        for folder in (root / mount / path for path in (own, *own.parents)):
            # A level may be hidden from a container, or have the limit "max".
            with suppress(OSError, ValueError):
                limit = int((folder / limit_file).read_text())
                used = int((folder / usage_file).read_text())
                stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                # Cached files count as used, but give way when the memory is needed.
                cached = [stats.get(f"{prefix}{age}_file", 0) for age in ("active", "inactive")]
                rooms.append(max(0, limit - used + sum(map(int, cached))))
    return rooms


def is_out_of_memory(error: BaseException) -> bool:
    """Whether the memory ran out. Only on CUDA has torch a class for that error."""
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(
        words in str(error) for words in ("out of memory", "allocate memory")
    )
