"""The table that a dry run prints."""

from bfi_adapt.report.document import Document, Note, Table
from bfi_adapt.runs.estimate import Estimate
from bfi_adapt.runs.progress import dollars, token_count


def cost_in_words(usd: float | None) -> str:
    return "unknown" if usd is None else dollars(usd)


def estimates_document(estimates: dict[str, Estimate]) -> Document:
    lines = {
        name: (each.calls, each.input_tokens, each.output_tokens, each.cost)
        for name, each in estimates.items()
    }
    rows = [
        [name, f"{calls:,}", token_count(tokens_in), token_count(tokens_out), cost_in_words(cost)]
        for name, (calls, tokens_in, tokens_out, cost) in lines.items()
    ]
    if len(lines) > 1:
        calls, tokens_in, tokens_out, costs = zip(*lines.values(), strict=True)
        cost = dollars(sum(filter(None, costs))) + " + unknown" * (None in costs)
        tokens = [token_count(sum(tokens_in)), token_count(sum(tokens_out))]
        rows.append(["Total", f"{sum(calls):,}", *tokens, cost])
    caveats = [caveat for each in estimates.values() for caveat in each.caveats]
    header = ["Run", "Calls", "Tokens in", "Tokens out", "Cost"]
    return [
        Table("", header, rows, number_columns=header[1:]),
        Note("This is what remains to do; no call was made. Tokens and cost are estimates."),
        *(Note(f"Warning: {caveat}", "yellow") for caveat in dict.fromkeys(caveats)),
    ]
