"""Where the data that ships with the package is."""

from pathlib import Path


def bundled(relative_path: str) -> Path:
    """A file of `configs/`, `events/` or `personas/`, in a wheel or in a checkout."""
    package = Path(__file__).parent
    in_wheel = package / "_data"
    return (in_wheel if in_wheel.is_dir() else package.parent) / relative_path
