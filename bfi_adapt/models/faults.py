"""The ways in which a call fails. A fault is never a reply."""

from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from bfi_adapt.errors import BfiAdaptError


class CallError(BfiAdaptError):
    """A call got no usable answer."""


class TransientError(CallError):
    """The same call may well succeed later."""

    def __init__(self, cause: str, *, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class UnreachableError(TransientError):
    """No connection could be made."""


class RejectedError(CallError):
    """The key, the model or a setting is wrong, so every call would fail."""


class QuotaError(CallError):
    """The account has run out of credit."""


# Exact codes, because some providers word a per-minute limit as a lack of quota.
_QUOTA_CODES = ("insufficient_quota", "billing_hard_limit_reached")
_ANTHROPIC_NO_CREDIT = "credit balance is too low"


def http_fault(status: int, detail: str, *, code: str = "", retry_after: str = "") -> CallError:
    """What an HTTP error means for the run. `detail` is the provider's message, without keys."""
    said = f"HTTP {status}: {' '.join(detail.split())[:300]}"
    if status == 402 or code in _QUOTA_CODES or _ANTHROPIC_NO_CREDIT in detail:
        return QuotaError(f"the account is out of credit; top it up ({said})")
    if status in (401, 403):
        return RejectedError(f"the provider refused the key; check it and its rights ({said})")
    if status == 404:
        return RejectedError(f"the provider has no such model; check --model, --api-base ({said})")
    if 300 <= status < 500 and status not in (408, 409, 425, 429):
        return RejectedError(f"the provider rejected the request ({said})")
    return TransientError(f"HTTP {status}", retry_after=_seconds(retry_after))


def _seconds(retry_after: str) -> float | None:
    """A Retry-After header is either seconds or a date."""
    with suppress(ValueError):
        return float(retry_after)
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
    return None
