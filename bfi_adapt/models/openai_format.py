"""OpenAI's chat format, which servers speak and into which litellm translates every reply."""

import json
import math
from collections.abc import Mapping
from typing import Any

from bfi_adapt.models.backend import Completion
from bfi_adapt.models.chat import Reply
from bfi_adapt.models.faults import LostReplyError, excerpt, http_fault
from bfi_adapt.models.keys import Keys

LOGPROBS = {"logprobs": True, "top_logprobs": 20}


def read_completion(
    body: Any, options: tuple[str, ...], keys: Keys, cost: float | None = None
) -> Completion:
    """An HTTP 200 that is not a whole reply is a transport fault, not an unreadable answer."""
    try:
        if isinstance(error := body.get("error"), dict) and error.get("code") in (402, 429):
            raise http_fault(error["code"], keys.redact_fault(json.dumps(body)), {})
        return _read(body, options, keys, cost)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        raise LostReplyError("broken reply", excerpt(keys.redact_fault(str(body)))) from None


def _read(body: Any, options: tuple[str, ...], keys: Keys, cost: float | None) -> Completion:
    choice = body["choices"][0]
    message, usage = choice["message"], body.get("usage") or {}
    # litellm rewrites an unknown reason as "stop", and keeps the original and its error here.
    native = choice.get("provider_specific_fields") or {}
    reasons = {choice.get("finish_reason"), native.get("native_finish_reason")}
    if reasons & {"error", "abort"} or any(part.get("error") for part in (body, choice, native)):
        raise LostReplyError("aborted reply")

    refusal = message.get("refusal")
    reply = Reply(
        text=keys.redact(_well_formed(message.get("content") or refusal or "")),
        finish_reason="content_filter" if refusal else str(choice.get("finish_reason") or "stop"),
        probabilities=_probabilities(choice.get("logprobs") or {}, options) if options else None,
    )
    thoughts = message.get("reasoning_content") or message.get("reasoning") or ""
    reasoning_tokens = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    # A router such as OpenRouter says which of its back ends served the call.
    served_by = " via ".join(filter(None, [body.get("model"), body.get("provider")]))
    input_tokens = int(usage.get("prompt_tokens") or 0)
    # Some providers bill reasoning, and count it only in the total.
    beyond_the_prompt = int(usage.get("total_tokens") or 0) - input_tokens if input_tokens else 0
    return Completion(
        reply,
        model_id=keys.redact(_well_formed(served_by)) or None,
        input_tokens=input_tokens,
        output_tokens=max(int(usage.get("completion_tokens") or 0), beyond_the_prompt),
        cost=cost if input_tokens else None,  # without usage, litellm prices a call at zero
        reasoning_reported=bool(thoughts.strip() or reasoning_tokens),
    )


def _well_formed(text: str) -> str:
    """A reply cut off inside an emoji ends in half a surrogate pair, which cannot be sent back."""
    return text.encode(errors="replace").decode()


def _probabilities(
    logprobs: Mapping[str, Any], options: tuple[str, ...]
) -> dict[str, float] | None:
    tokens = logprobs.get("content")
    if not tokens or not tokens[0].get("top_logprobs"):
        return None
    return {
        option: sum(
            math.exp(candidate["logprob"])
            for candidate in tokens[0]["top_logprobs"]
            if candidate["token"].strip().casefold() == option.casefold()
        )
        for option in options
    }
