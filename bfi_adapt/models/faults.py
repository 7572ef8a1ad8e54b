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


class StoppedError(CallError):
    """The call was not made, because the run is stopping for another reason."""


class TransientError(CallError):
    """The same call may well succeed later. `cause` is short enough for a progress bar."""

    def __init__(self, cause: str, detail: str = "", *, retry_after: float | None = None) -> None:
        super().__init__(f"{cause}: {detail}" if detail else cause)
        self.cause = cause
        self.retry_after = retry_after


class RateLimitedError(TransientError):
    """The provider takes no more calls for the moment."""

    has_slowed_the_pace = False


class UnreachableError(TransientError):
    """No connection could be made."""


class LostReplyError(TransientError):
    """The request went out and no proper answer came back, so it may have been billed."""


class BrokenReplyError(LostReplyError):
    """What came back is not a chat reply at all. At the start, that means a wrong address."""

    def __init__(self, body: str) -> None:
        super().__init__("broken reply", excerpt(body))


class RejectedError(CallError):
    """The key, the model or a setting is wrong, so every call would fail."""


class BadRequestError(RejectedError):
    """A setting is wrong or, if other calls succeed, something in this one prompt.

    `complaint` is all that the server said about it.
    """

    def __init__(self, message: str, complaint: str = "") -> None:
        super().__init__(message)
        self.complaint = complaint


class UnusableAnswerError(RejectedError):
    """The model answered, and may have billed that, but the run cannot use answers of this kind."""


class DeviationError(BadRequestError):
    """The server would take the request only in a form that departs from the protocol."""


class DeclinedError(CallError):
    """The provider's content policy turned this one prompt down."""


# Providers name these three faults in an error's code or type. Z.ai uses numbers.
_SPENDING_LIMIT_CODE = re.compile(
    r"spend(ing)?_limit|organization_usage_limit|openrouter_(key_limit|guardrail|workspace)"
)
_NO_CREDIT_CODE = re.compile(
    r"arrearage|balance|billing|credit|current_quota|insufficient_quota|\b1113\b"
)
_POLICY_CODE = re.compile(
    r"content_?(filter|policy)|data_?inspection|invalid_prompt|moderation|sensitive|\b1301\b"
)
# Some say it only in words. "Quota" is not among them: it is also said of a per-minute limit.
_NO_CREDIT_WORDS = re.compile(
    r"balance is (too low|insufficient)|insufficient (account )?(balance|credit|funds)"
)
_SPENDING_LIMIT_WORDS = re.compile(
    r"api usage limits|enforced_spend_limit|(key|budget) limit exceeded"
    r"|(monthly|its) spend(ing)? (cap|limit)"
)
# A quota's period, as in "per day", "free-models-per-day", "RequestsPerDay" or "calls / month".
_LONG_PERIODS = {
    "daily": re.compile(r"per[ _-]?day|/ ?day\b|\bdaily\b|\b[rt]pd\b"),
    "monthly": re.compile(r"per[ _-]?month|/ ?month\b|\bmonthly\b"),
}
_SHORT_PERIOD = re.compile(r"(per[ _-]?|/ ?)(min|sec)|\b[rt]p[ms]\b")
_POLICY_WORDS = re.compile(r"content (exists risk|(management )?policy|filtering policy)")
_BAD_KEY_WORDS = "api key not valid"
# Groq's flex tier answers 498 when it has no capacity.
_WORTH_ANOTHER_TRY = (408, 409, 425, 429, 498)
# A gateway gave up waiting, while the model behind it may have finished and been billed.
_FROM_A_GATEWAY = (408, 502, 504, 520, 524)


def http_fault(status: int, body: str, headers: Mapping[str, str]) -> CallError:
    """What an HTTP error means for the run. Keys must already be removed from `body`."""
    error = _error_object(body)
    message = excerpt(str(error.get("message") or body))
    said, words = f"HTTP {status}: {message}", message.casefold()
    codes, retry_after = _codes(error), _retry_after(body, headers)
    if status < 500:
        # OpenRouter holds credit for the calls in flight, and frees it when they end.
        if "openrouter_in_flight_budget" in body:
            return RateLimitedError(f"HTTP {status}", message, retry_after=retry_after)
        if _SPENDING_LIMIT_CODE.search(codes) or _SPENDING_LIMIT_WORDS.search(words):
            return CallError(
                "the account has reached its spending limit; raise that with the provider, or wait"
                f" until it resets ({said})"
            )
        if status == 402 or _NO_CREDIT_CODE.search(codes) or _NO_CREDIT_WORDS.search(words):
            return CallError(f"the account is out of credit; top it up ({said})")
        if status == 451 or _POLICY_CODE.search(codes) or _POLICY_WORDS.search(words):
            return DeclinedError(said)
    if status == 429 and (quota := _exhausted_quota(words, body)):
        return CallError(f"{quota}; wait until it resets, or raise it with the provider ({said})")
    if status in (401, 403) or _BAD_KEY_WORDS in words:
        # Some providers' moderation answers one prompt with a 403.
        kind = BadRequestError if status == 403 else RejectedError
        return kind(f"the key was refused; check it, its rights and --api-key-env ({said})")
    if status == 404:
        return RejectedError(f"there is no such model; check --model and --api-base ({said})")
    if 300 <= status < 500 and status not in _WORTH_ANOTHER_TRY:
        complaint = json.dumps(error) if error else body
        return BadRequestError(f"the request was rejected ({said})", complaint)
    if status < 300:
        return BrokenReplyError(body)
    transient = LostReplyError if status in _FROM_A_GATEWAY else TransientError
    if status == 429:
        transient = RateLimitedError
    return transient(f"HTTP {status}", message, retry_after=retry_after)


def untrusted_certificate(endpoint: str, error: BaseException) -> RejectedError:
    return RejectedError(
        f"no secure connection to {endpoint} ({excerpt(str(error))}). If its certificate is your"
        " organisation's own, set SSL_CERT_FILE to the file of the authority that signed it"
    )


def excerpt(text: str) -> str:
    return " ".join(text[:1000].split())[:300]


def _codes(error: dict[str, Any]) -> str:
    """An error's codes. Anthropic and OpenRouter put the exact one a level down."""
    codes = [error.get("code"), error.get("type")]
    for part, name in (("details", "error_code"), ("metadata", "limit_source")):
        if isinstance(error.get(part), dict):
            codes.append(error[part].get(name))
    return " ".join(map(str, codes)).casefold()


def _exhausted_quota(words: str, body: str) -> str | None:
    """Describes the quota behind a 429 if it will not come back soon."""
    # Gemini words all its limits alike, and lists the ids of those that were exceeded.
    quota_ids = re.findall(r"quotaId\W+([\w-]+)", body)
    for period, pattern in _LONG_PERIODS.items():
        for quota_id in quota_ids:
            if pattern.search(quota_id.casefold()):
                return f"the {period} quota {quota_id} is used up"
        # A message about a limit per minute may mention the daily one too.
        if not quota_ids and pattern.search(words) and not _SHORT_PERIOD.search(words):
            return f"the {period} quota is used up"
    return None


def _error_object(body: str) -> dict[str, Any]:
    def without_echo(fields: dict[str, Any]) -> dict[str, Any]:
        """A validation error may quote the whole request, which would seem to blame each field."""
        return {name: value for name, value in fields.items() if name != "input"}

    with suppress(ValueError, AttributeError, RecursionError):
        content = json.loads(body, object_hook=without_echo)
        if isinstance(content, list) and content:  # as on Gemini's OpenAI-compatible address
            content = content[0]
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
