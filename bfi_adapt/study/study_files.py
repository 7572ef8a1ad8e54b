"""Which files a study is made of."""

from pathlib import Path
from typing import Any

from pydantic import RootModel

from bfi_adapt.errors import InputError
from bfi_adapt.study.fields import at_home
from bfi_adapt.study.yaml_file import read_yaml


def study_files(study_file: Path) -> list[Path]:
    """The study file and each path that it names, even if the study has mistakes."""
    try:
        entries = read_yaml(study_file, RootModel[dict[str, Any]]).root
    except InputError:
        entries = {}
    parts = [value for key, value in entries.items() if key != "name" and isinstance(value, str)]
    return [study_file, *(study_file.parent / at_home(part) for part in parts)]
