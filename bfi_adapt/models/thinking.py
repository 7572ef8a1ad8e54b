"""Think blocks, which some models leave in the text of a reply."""

import re

_OPEN = re.compile(r"<\s*think(?:ing)?\s*>", re.IGNORECASE)
_CLOSE = re.compile(r"<\s*/\s*think(?:ing)?\s*>", re.IGNORECASE)


def split_thinking(text: str) -> tuple[str, str]:
    """A reply's thinking and its answer. Either tag may be missing."""
    *closed, rest = _CLOSE.split(text)
    answer, *unclosed = _OPEN.split(rest)
    if not closed and not unclosed:
        return "", text
    return _OPEN.sub("", "".join(closed + unclosed)).strip(), answer.strip()
