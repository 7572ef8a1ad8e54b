"""The command `init`, which copies a bundled study or a set of example files into a folder."""

import re
from pathlib import Path
from typing import NamedTuple

from bfi_adapt.cli.exits import print_message
from bfi_adapt.cli.output import write_output
from bfi_adapt.errors import one_of
from bfi_adapt.files import bundled, quoted_for_a_shell, write_new_files
from bfi_adapt.study.study import BUNDLED_STUDIES, copy_study


class _Examples(NamedTuple):
    """Bundled files, and the command that uses the first of them."""

    files: tuple[str, ...]
    command: str


_EXAMPLES = {
    "jpaf": _Examples(
        tuple(
            f"configs/jpaf/{name}.yaml" for name in ("questionnaire", "descriptions", "scenarios")
        ),
        "bfi-adapt jpaf align --model NAME --questionnaire",
    ),
    "sweeps": _Examples(
        tuple(f"configs/sweep-{name}.yaml" for name in ("demo", "paper", "paper-open")),
        "bfi-adapt run --config",
    ),
    "notebook": _Examples(("docs/example.ipynb",), "jupyter lab"),
}
# A bundled sweep's `out` leads to the repository. Without it, a copy saves to ./results.
_OUT_OF_A_SWEEP = re.compile(r"^out: .*\n", re.MULTILINE)


def write_copy(folder: Path, source: str | None) -> None:
    """Writes the files, prints their paths, and suggests the next command."""
    if source:
        source = one_of(source, [*BUNDLED_STUDIES, *_EXAMPLES], "bundled study or example")
    if source in _EXAMPLES:
        paths = _copy_examples(folder, _EXAMPLES[source].files)
        command = _EXAMPLES[source].command
    else:
        paths = [copy_study(folder, source)]
        command = "bfi-adapt run --model NAME --study"
    write_output("".join(f"{path}\n" for path in paths))
    print_message(f"Edit the files in {folder}. Next: {command} {quoted_for_a_shell(paths[0])}")


def _copy_examples(folder: Path, files: tuple[str, ...]) -> list[Path]:
    texts = {}
    for file in files:
        original = bundled(file)
        texts[original.name] = _OUT_OF_A_SWEEP.sub("", original.read_text("utf-8"))
    write_new_files(folder, texts)
    return [folder / name for name in texts]
