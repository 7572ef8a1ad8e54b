"""Checks that writing a report does not overwrite the user's data.

A report may overwrite an earlier report. It may also overwrite a file that the user names as the
output, unless that is an input, a YAML file, a table of personas or ratings, or in a run's folder.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from os import PathLike
from pathlib import Path

from bfi_adapt.errors import InputError
from bfi_adapt.inputs.paths import expand_user
from bfi_adapt.inputs.tables import has_header
from bfi_adapt.ratings.ratings_csv import is_ratings_header
from bfi_adapt.report.formats import writing
from bfi_adapt.report.leaderboard import TITLE
from bfi_adapt.study.study import find_study

# The files and folders that a run of any kind can have.
RUN_ENTRIES = (
    *("manifest.json", "provenance.json", "provenance.damaged.json", "calls"),
    *("ratings.csv", "decisions.csv", "reflections.jsonl", "trajectories.jsonl"),
    *("answers.csv", "cases.jsonl"),
)
# Each figure has this in its metadata.
FIGURE_CREATOR = "bfi-adapt report"

_BYTES_AT_EACH_END = 65_536
# Every text report contains the name of the score or of an experiment, a signature, the outcome of
# a check, or one of our CSV headers.
_IN_A_REPORT = re.compile(
    rb'BFI-Adapt|bfi_adapt|JPAF|"kind": "jpaf-|^model,labels,|^event,trait,|,item,trait,raw,keyed'
    rb"|,trait,before,after,change,reflection|Signature: priors:"
    rb'|The check (?:passed: |failed, with )|"smallest_move"|^persona,kind,trait,text'
)
# After any comments, YAML begins with a key in lower case, and no report does.
_START_OF_YAML = re.compile(r"(?:\s|#.*|---)*+[\"']?[a-z_]+[\"']? *:\s")
# Keys that identify a study's file under any name, as YAML or JSON, or the paper's JSON ratings.
_KEY_OF_DATA = re.compile(
    r"(?:^|[{,])[ \t]*[\"']?"
    r"(?:inventory|scale|items|events|genders|system|decisions|courses|choosing|item_scores)"
    r"[\"']? *:",
    re.MULTILINE,
)
_IN_A_LEADERBOARD_PAGE = (f"<title>{TITLE}</title>".encode(), b"<p>Made by bfi-adapt, ")
# Each run's page in a site contains this, with its own file name.
_IN_A_SITE_PAGE = '<meta name="bfi-adapt-site-page" content="{}">'
# The chunk of a PNG that says 200 dots per inch, which is 7,874 per metre.
_OUR_RESOLUTION = b"pHYs" + (7874).to_bytes(4)


def input_files(runs: Iterable[Path], priors: object = None, study: object = None) -> list[Path]:
    """The absolute paths of the runs, the priors and the study that a result is computed from."""
    files = list(map(expand_user, runs))
    if isinstance(priors, str | PathLike):
        files.append(expand_user(os.fspath(priors)))
    if study and isinstance(study, str | PathLike):
        files.append(find_study(Path(study)))
    return [path.absolute() for path in files]


def check_output(output: Path | None, flag: str, inputs: Iterable[Path]) -> None:
    """Raises an InputError if writing to `output` would overwrite the user's data."""
    if output is None:
        return
    with writing(flag, output):
        # A link may lead into a run's folder, or out of one.
        places = {Path(os.path.normpath(output.absolute())), Path(os.path.realpath(output))}
        if any(_belongs_to_a_run(place) for place in places):
            raise InputError(f"{flag}: {output} belongs to a run; choose another file")
        if not output.is_file():
            return
        if any(_is_the_same_file(output, path) for path in _with_run_files(inputs)):
            raise InputError(f"{flag}: {output} is one of the inputs; choose another file")
        if kind := _kind_of_data(output, places):
            raise InputError(
                f"{flag}: {output} is {kind}, which a report never replaces; choose another file"
            )


def check_generated(paths: Iterable[Path], flag: str) -> None:
    """Raises an InputError if a page or figure would overwrite a file that we did not write."""
    for path in paths:
        with writing(flag, path):
            if not is_replaceable(path):
                raise InputError(
                    f"{flag}: {path} would be overwritten, but it is not from an earlier report;"
                    " move it, or choose another folder"
                )


def is_replaceable(path: Path) -> bool:
    """Whether the path of a site's page or a figure is free, or has a file that we wrote."""
    if not path.is_file():
        return True
    if path.suffix in (".png", ".pdf"):
        return _is_our_figure(path)
    content = _head_and_tail(path)
    if path.name == "index.html":
        return all(mark in content for mark in _IN_A_LEADERBOARD_PAGE)
    return os.fsencode(_IN_A_SITE_PAGE.format(path.name)) in content


def _is_our_figure(path: Path) -> bool:
    """Whether we wrote this PNG or PDF. Our figures name their creator in their metadata.

    Those that version 0.1.0 wrote do not. They are a Matplotlib PDF without a date,
    and a PNG at our resolution beside it. In a run's folder, the PNG has no PDF.
    """
    content = _head_and_tail(path)
    if FIGURE_CREATOR.encode() in content:
        return True
    if path.suffix == ".pdf":
        return _is_an_unsigned_figure(content)
    if b"Matplotlib" not in content or _OUR_RESOLUTION not in content:
        return False
    pdf = path.with_suffix(".pdf")
    if pdf.is_file():
        return _is_an_unsigned_figure(_head_and_tail(pdf))
    return _is_a_run_folder(path.absolute().parent.parent)


def _is_an_unsigned_figure(pdf: bytes) -> bool:
    return b"/Creator (Matplotlib" in pdf and b"/CreationDate" not in pdf


def _kind_of_data(path: Path, places: Iterable[Path]) -> str | None:
    """Describes the file if it has a study or ratings, or else None. `places` are its paths."""
    content = _head_and_tail(path)
    # We only search for ASCII names, and this keeps them intact in any encoding.
    text = content.decode("ascii", errors="ignore").replace("\0", "")
    if ",trait,before,after,change,reflection" in text.partition("\n")[0]:
        return None  # a table of changes, which also has the columns of a personas file
    if has_header(text, is_ratings_header):
        return "a table of ratings"
    if has_header(text, {"persona", "description"}.issubset):
        return "a table of personas"
    if has_header(text, {"course", "step", "change", "se"}.issubset):
        return "a table of people's curves"
    is_yaml = bool(_START_OF_YAML.match(text))
    if not content.strip() or (_IN_A_REPORT.search(content) and not is_yaml):
        return None
    if any(place.suffix.lower() in (".yaml", ".yml") for place in places):
        return "a YAML file"
    if (is_yaml or text.lstrip().startswith("{")) and _KEY_OF_DATA.search(text):
        return "a file of ratings or of a study"
    return None


def _belongs_to_a_run(path: Path) -> bool:
    """Whether the path is reserved for a run's data, or is a non-report file in a run's folder."""
    for folder in path.parents[:2]:
        if _is_a_run_folder(folder):
            if path.relative_to(folder).parts[0].casefold() in RUN_ENTRIES:
                return True
            if path.is_file() and not _is_a_report(path):
                return True
    return False


def _is_a_run_folder(folder: Path) -> bool:
    """Whether it has call logs, or a manifest and other run files. Other tools have manifests."""
    with suppress(OSError):
        if any(folder.glob("calls/*T*-*.jsonl")):
            return True
        manifest, *others = (folder / name for name in RUN_ENTRIES)
        return manifest.is_file() and any(other.exists() for other in others)
    return False


def _is_a_report(path: Path) -> bool:
    """Whether the file is an earlier report, or is empty, as when a script has just created it."""
    content = _head_and_tail(path)
    is_data = path.suffix in (".jsonl", ".png", ".pdf", ".yaml")
    return not content or (not is_data and bool(_IN_A_REPORT.search(content)))


def _with_run_files(inputs: Iterable[Path]) -> Iterator[Path]:
    """The inputs, and the files in each input run, which may be links to other folders."""
    for path in inputs:
        yield path
        yield from (path / name for name in RUN_ENTRIES)
        with suppress(OSError, ValueError):
            yield from path.glob("calls/*")


def _is_the_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except (OSError, ValueError):
        return False


def _head_and_tail(path: Path) -> bytes:
    """The start and the end of a file, or all of a short one."""
    with path.open("rb") as file:
        start = file.read(_BYTES_AT_EACH_END)
        file.seek(max(len(start), path.stat().st_size - _BYTES_AT_EACH_END))
        return start + file.read()
