"""The ways in which a call fails, on any route. A fault is never a reply."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from bfi_adapt.errors import BfiAdaptError


class CallError(BfiAdaptError):
    """A call got no usable answer."""


class TransientError(CallError):
    """The same call may well succeed later. `cause` is short enough for a progress bar."""

    def __init__(self, cause: str, detail: str = "", *, retry_after: float | None = None) -> None:
        super().__init__(f"{cause}: {detail}" if detail else cause)
        self.cause = cause
        self.retry_after = retry_after


class UnreachableError(TransientError):
    """No connection could be made."""


class LostReplyError(TransientError):
    """The request went out and no proper answer came back, so it may have been billed."""


class RejectedError(CallError):
    """The key, the model or a setting is wrong, so every call would fail."""


class BadRequestError(RejectedError):
    """A setting is wrong or, if other calls succeed, something in this one prompt."""


class DeclinedError(CallError):
    """The provider's content policy turned this one prompt down."""


# Exact codes, because some providers word a per-minute limit as a lack of quota.
_QUOTA_CODES = ("insufficient_quota", "billing_hard_limit_reached")
_POLICY_CODES = ("content_filter", "content_policy_violation", "data_inspection_failed")
# DeepSeek, Anthropic and Gemini send these as a plain 400.
_POLICY_WORDING = "Content Exists Risk"
_NO_CREDIT = "credit balance is too low"
_BAD_KEY = "API key not valid"


def http_fault(status: int, body: str, headers: Mapping[str, str]) -> CallError:
    """What an HTTP error means for the run. Keys must already be removed from `body`."""
    error = _error_object(body)
    message = excerpt(str(error.get("message") or body))
    said = f"HTTP {status}: {message}"
    if status == 402 or error.get("code") in _QUOTA_CODES or _NO_CREDIT in message:
        return CallError(f"the account is out of credit; top it up ({said})")
    if error.get("code") in _POLICY_CODES or _POLICY_WORDING in message:
        return DeclinedError(said)
    if status in (401, 403) or _BAD_KEY in message:
        # Some providers' moderation answers one prompt with a 403.
        kind = BadRequestError if status == 403 else RejectedError
        return kind(f"the key was refused; check it, its rights and --api-key-env ({said})")
    if status == 404:
        return RejectedError(f"there is no such model; check --model and --api-base ({said})")
    if status < 500 and status not in (408, 409, 425, 429):
        return BadRequestError(f"the request was rejected ({said})")
    return TransientError(f"HTTP {status}", message, retry_after=_retry_after(body, headers))


def excerpt(text: str) -> str:
    return " ".join(text[:1000].split())[:300]


def _error_object(body: str) -> dict[str, Any]:
    with suppress(ValueError, AttributeError, RecursionError):
        content = json.loads(body)
        error = content.get("error", content)
        return error if isinstance(error, dict) else {"message": error}
    return {}


def _retry_after(body: str, headers: Mapping[str, str]) -> float | None:
    """The header holds seconds or a date. Gemini puts its delay in the body."""
    in_body = re.search(r'"retryDelay": *"([\d.]+)s"', body)
    value = headers.get("retry-after") or (in_body[1] if in_body else "")
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    return None
