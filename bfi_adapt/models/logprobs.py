"""The probability that a reply begins with a given word, from a server's likeliest first tokens."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bfi_adapt.models.faults import UnusableAnswerError

# Some servers show a token as the tokenizer stores it, with a sign for its leading space.
_SPACES = " \t\n\u0120\u2581"
# How servers show a token that is only some of a character's bytes.
_SIGNS_OF_A_FRAGMENT = ("\ufffd", "\\x", "<0x")
# Of the words' probability together, this much may be unknown: a fifth of a point, out of five.
_MOST_DOUBT = 0.05


@dataclass(frozen=True)
class _Token:
    """A candidate for the first token. `raw` has its bytes, if the server gave them."""

    text: str
    raw: bytes
    probability: float

    def begins(self, word: str) -> bool:
        if self.text and word.casefold().startswith(self.text.casefold()):
            return True
        spellings = {word, word.lower(), word.capitalize()}
        return bool(self.raw) and any(each.encode().startswith(self.raw) for each in spellings)

    @property
    def is_unknown_fragment(self) -> bool:
        return not self.raw and any(sign in self.text for sign in _SIGNS_OF_A_FRAGMENT)


def word_probabilities(
    logprobs: Mapping[str, Any] | None, words: Sequence[str]
) -> dict[str, float] | None:
    """Each word's probability, or None if the server gave no `logprobs`.

    A word of several tokens counts through its first, as "Nein" does through "Ne". The result is
    empty if the listed tokens are too few to tell. Raises `UnusableAnswerError` if the first token
    cannot tell the words apart.
    """
    positions = (logprobs or {}).get("content")
    if not positions or not positions[0].get("top_logprobs"):
        return None
    tokens = [_read_token(each) for each in positions[0]["top_logprobs"]]
    found, ambiguous = dict.fromkeys(words, 0.0), 0.0
    for token in tokens:
        whole = [word for word in words if word.casefold() == token.text.casefold()]
        meant = whole or [word for word in words if token.begins(word)]
        if len(meant) == 1:
            found[meant[0]] += token.probability
        elif meant or (token.is_unknown_fragment and not "".join(words).isascii()):
            ambiguous += token.probability

    most_doubt = _MOST_DOUBT * sum(found.values())
    if ambiguous > max(most_doubt, _MOST_DOUBT):
        raise UnusableAnswerError(
            f"the model's first token does not tell {' from '.join(map(repr, words))}; in the"
            " study's prompts, choose answer words that are one token each"
        )
    # A word that is not listed is at most as likely as the last token that is.
    listed = [token.probability for token in tokens]
    unlisted = 0 if all(found.values()) else min(*listed, 1 - sum(listed))
    return found if ambiguous + unlisted <= most_doubt else {}


def _read_token(candidate: Mapping[str, Any]) -> _Token:
    raw = bytes(candidate.get("bytes") or ()).lstrip()
    if "\ufffd".encode() in raw:  # the bytes of the sign, and not those of the token
        raw = b""
    return _Token(candidate["token"].strip(_SPACES), raw, math.exp(candidate["logprob"]))
