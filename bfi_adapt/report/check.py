"""The report of `check`, for a terminal, a pull request's comment or a job summary."""

from collections.abc import Collection

from bfi_adapt.analysis.check_types import CannotTellError, CheckResult, Figures
from bfi_adapt.errors import InputError
from bfi_adapt.report.document import Block, Document, Note, Table
from bfi_adapt.report.formats import in_format
from bfi_adapt.report.numbers import NO_VALUE, counted, decimal
from bfi_adapt.report.trait_columns import trait_groups, trait_key, traits_in

# A pull request's comment has a limit on its size. The JSON has everything.
_MOST_ROWS = 25
_MOST_TABLES = 8
_FINDING_KEYS = ("persona", "kind", "trait", "text")


def render_check(result: CheckResult, form: str) -> str | Document:
    content = result.to_dict()
    return in_format(form, _document(result), content, content["findings"], _FINDING_KEYS)


def render_undecided(error: InputError, form: str) -> str | Document:
    """The report of a check that could neither pass nor fail, for a script or a job summary."""
    content = {
        "passed": False,
        "findings": [],
        "reason": str(error),
        "reason_codes": error.codes if isinstance(error, CannotTellError) else ["bad_input"],
    }
    return in_format(form, [Note(f"The check did not pass: {error}", "conclusion")], content, [])


def _document(result: CheckResult) -> Document:
    is_comparison = any(row.earlier for row in result.personas)
    blocks: list[Block] = [Note(_conclusion(result, is_comparison), "conclusion")]
    blocks += [Note(f"✗ {finding.text}") for finding in result.findings[:_MOST_ROWS]]
    if len(result.findings) > _MOST_ROWS:
        blocks.append(Note(f"--format json lists all {len(result.findings):,} findings."))
    blocks += [Note(f"Warning: {warning.text}", "yellow") for warning in result.warnings]
    groups = trait_groups(result.traits, cell_width=5, room=48)
    blocks += [_table(result, is_comparison, group) for group in groups[:_MOST_TABLES]]
    if len(groups) > _MOST_TABLES:
        blocks.append(Note(f"--format json has all {len(result.traits)} traits."))
    return blocks


def _conclusion(result: CheckResult, is_comparison: bool) -> str:
    if not result.passed:
        return f"The check failed, with {counted(len(result.findings), 'finding')}."
    if is_comparison:
        return "The check passed: no persona differs from the earlier run by more than is allowed."
    return "The check passed: the personas differ from each other, also after the events."


def _table(result: CheckResult, is_comparison: bool, group: slice) -> Table:
    """Each persona's figures on a group of traits, beginning with those that a finding names."""
    traits = traits_in(result.traits, group)
    named = {finding.persona for finding in result.findings}
    personas = sorted(result.personas, key=lambda row: row.persona not in named)
    rows = []
    for row in personas[:_MOST_ROWS]:
        if is_comparison:
            rows.append([row.persona, "earlier", *_cells(row.earlier, traits)])
            rows.append(["", "now", *_cells(row.current, traits)])
        else:
            rows.append([row.persona, *_cells(row.current, traits)])
    caption = (
        f"Baseline scores, before any event: {trait_key(traits)}. Change is the typical size of a"
        " trait's change after an event, without noise."
    )
    if result.smallest_move is not None:
        caption += (
            f" With the tolerance of {result.tolerance:g} and the noise in these runs, a baseline"
            f" must move by about {result.smallest_move:.2f} points to fail."
        )
    if len(personas) > _MOST_ROWS:
        caption += f" --format json has all {len(personas):,} personas."
    header = ["Persona", *(["Run"] if is_comparison else []), *traits, "Change"]
    return Table("", header, rows, [*traits, "Change"], caption)


def _cells(figures: Figures | None, traits: Collection[str]) -> list[str]:
    if figures is None:
        return [NO_VALUE] * (len(traits) + 1)
    baselines = [figures.baseline[trait] for trait in traits]
    return [decimal(value, 2) for value in (*baselines, figures.change_size)]
