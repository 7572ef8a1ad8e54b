"""The estimate of finished work, from which the time left is computed."""

import pytest

from bfi_adapt.runs.progress import calls_worth_of_work
from bfi_adapt.runs.provenance import Usage


@pytest.mark.parametrize(
    ("calls", "output_tokens", "tokens_written", "expected"),
    [
        pytest.param(2, 400, 400 + 64 * 150, 50, id="a batch is three quarters written"),
        pytest.param(2, 400, 0, 2, id="a provider reports no tokens until it replies"),
        pytest.param(0, 0, 5000, 0, id="no reply shows yet how long one is"),
        pytest.param(440, 80, 5000, 504, id="an unfinished call counts as one at most"),
    ],
)
def test_unfinished_replies_count_by_their_tokens(calls, output_tokens, tokens_written, expected):
    usage = Usage(calls=calls, output_tokens=output_tokens)
    assert calls_worth_of_work(usage, tokens_written, n_in_flight=64) == expected
