"""OpenAI's chat format, and the dialects in which servers take it.

Servers speak this format, and litellm translates every reply into it.
"""

import json
import math
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any

from bfi_adapt.deviations import Deviation
from bfi_adapt.models.backend import LONGEST_REPLY, Completion, Needs
from bfi_adapt.models.chat import Reply, Request, without_system_role
from bfi_adapt.models.faults import (
    BadRequestError,
    BrokenReplyError,
    CallError,
    DeviationError,
    LostReplyError,
    RejectedError,
    excerpt,
    http_fault,
)
from bfi_adapt.models.keys import Keys
from bfi_adapt.models.logprobs import word_probabilities

Fields = dict[str, Any]

LOGPROBS = {"logprobs": True, "top_logprobs": 20}

_ALMOST_ZERO = 0.01
_FEWEST_LOGPROBS = 5
_SWITCHES_ON = ("enable_thinking", "think", "thinking")
# Not the end of a model's name, and not "set enable_thinking to false", which is the opposite.
_REASONING = re.compile(r"(?<![-/a-z])(reasoning|thinking)(?!.{0,30}to .?false)")
_SYSTEM_ROLE = re.compile(r"\b(system|developer)\W+(role|message|prompt|instruction)|\broles?\b")
_OBJECTION = re.compile(
    r"\b(cannot be|invalid|mandatory|must (alternate|be)|no system|not (allowed|enabled|support\w*)"
    r"|required|restricted|unknown|unsupported)\b"
)

# Providers' finish reasons, by their meaning. Any other means that the reply was broken off.
_FINISH_REASONS = {
    "content_filter": {
        *("blocklist", "content_filter", "content_filtered", "error_toxic", "guardrail_intervened"),
        *("prohibited_content", "recitation", "refusal", "safety", "sensitive", "spii"),
    },
    "length": {
        *("length", "max_new_tokens", "max_output_tokens", "max_tokens", "model_length"),
        *("model_context_window_exceeded", "token_limit"),
    },
}
_REASONS_OF_A_WHOLE_REPLY = {
    *("complete", "completed", "end", "end_of_turn", "end_turn", "endoftext", "eos", "eos_token"),
    *("eot", "finished", "normal", "stop", "stop_sequence", "stop_token"),
}


def read_completion(
    body: Any, options: tuple[str, ...], keys: Keys, cost: float | None = None
) -> Completion:
    """Reads the body of an HTTP 200. One that is not a whole reply is a fault, not an answer."""
    try:
        if body.get("error") and not body.get("choices"):
            raise _fault_within(body["error"], keys.redact_fault(json.dumps(body)))
        return _read_choice(body, options, keys, cost)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        detail = keys.redact_fault(str(body))
        if isinstance(body, dict) and "choices" in body:
            raise LostReplyError("broken reply", excerpt(detail)) from None
        raise BrokenReplyError(detail) from None


def _fault_within(error: Any, body: str) -> CallError:
    """The fault of a router that had already sent its 200, and put the status into the error."""
    code = error.get("code") if isinstance(error, dict) else None
    status = code if isinstance(code, int) and 400 <= code < 600 else 200
    fault = http_fault(status, body, {})
    # It may speak for one of several back ends, so its rejection is not final.
    return BrokenReplyError(body) if isinstance(fault, RejectedError) else fault


def _read_choice(body: Any, options: tuple[str, ...], keys: Keys, cost: float | None) -> Completion:
    choice = body["choices"][0]
    message, usage = choice["message"], body.get("usage") or {}
    finish_reason = _finish_reason(body, choice, keys)
    text, thinking = _text_and_thinking(message.get("content") or "")
    thinking += message.get("reasoning_content") or message.get("reasoning") or ""
    refusal = message.get("refusal")
    reply = Reply(
        text=keys.redact(_well_formed(text or refusal or "")),
        finish_reason="content_filter" if refusal else finish_reason,
        probabilities=word_probabilities(choice.get("logprobs"), options) if options else None,
    )
    reasoning_tokens = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    # A router such as OpenRouter says which of its back ends served the call.
    served_by = " via ".join(filter(None, [body.get("model"), body.get("provider")]))
    input_tokens = int(usage.get("prompt_tokens") or 0)
    # Some providers bill reasoning, and count it only in the total.
    beyond_the_prompt = int(usage.get("total_tokens") or 0) - input_tokens if input_tokens else 0
    if (stated := _stated_cost(usage)) is not None:
        cost = stated
    elif not input_tokens:
        cost = None  # without usage, litellm prices a call at zero
    return Completion(
        reply,
        model_id=excerpt(keys.redact(_well_formed(served_by))) or None,
        input_tokens=input_tokens,
        output_tokens=max(int(usage.get("completion_tokens") or 0), beyond_the_prompt),
        cost=cost,
        reasoning_reported=bool(thinking.strip() or reasoning_tokens),
        reasoning=keys.redact(_well_formed(thinking.strip()))[:LONGEST_REPLY],
    )


def _finish_reason(body: Any, choice: Any, keys: Keys) -> str:
    # litellm rewrites an unknown reason as "stop", and keeps the original and its error here.
    native = choice.get("provider_specific_fields") or {}
    if any(part.get("error") for part in (body, choice, native)):
        raise LostReplyError("aborted reply")
    given = (choice.get("finish_reason"), native.get("native_finish_reason"))
    reasons = {str(reason).casefold() for reason in given if reason}
    for meaning, names in _FINISH_REASONS.items():
        if reasons & names:
            return meaning
    if unknown := reasons - _REASONS_OF_A_WHOLE_REPLY:
        detail = excerpt(keys.redact_fault(min(unknown)))
        raise LostReplyError("aborted reply", f"its finish reason is {detail}")
    return "stop"


def _text_and_thinking(content: Any) -> tuple[str, str]:
    """The text and the thinking in a content, which is text or a list of typed parts."""
    if isinstance(content, str):
        return content, ""
    if not isinstance(content, list):
        raise TypeError
    text, thinking = [], []
    for part in content:
        if (kind := part.get("type")) in ("thinking", "reasoning"):
            inner = part.get(kind) or part.get("text") or ""
            thinking.append(inner if isinstance(inner, str) else _text_and_thinking(inner)[0])
        else:
            text.append(part.get("text") or "")
    return "".join(text), "".join(thinking)


def _stated_cost(usage: Mapping[str, Any]) -> float | None:
    """The cost in USD that OpenRouter states. With the user's own key, `cost` is only its fee."""
    amounts = [usage.get("cost")]
    if usage.get("is_byok"):
        amounts.append((usage.get("cost_details") or {}).get("upstream_inference_cost") or 0)
    known = [each for each in amounts if isinstance(each, int | float) and 0 <= each < math.inf]
    return sum(known) if len(known) == len(amounts) else None


def _well_formed(text: str) -> str:
    """The text without half a surrogate pair, which ends a cut-off emoji and cannot be sent."""
    return text.encode(errors="replace").decode()


class Dialect:
    """Builds the fields of each request, and changes them when the server objects.

    Servers disagree about the names and ranges of a few fields. A rejected request costs nothing,
    so when the rejection names one of those fields, the request is changed and sent again.

    `switch` has the fields that turn reasoning off, and `params` the user's own, which prevail.
    `optional` has fields that are dropped if the server names them. `deviations` starts with those
    that are known beforehand. `on_change` is told of each change, and one that departs from the
    protocol needs `needs.may_deviate`.
    """

    def __init__(
        self,
        needs: Needs,
        params: Mapping[str, Any],
        *,
        switch: Mapping[str, Any],
        optional: Mapping[str, Any],
        deviations: Sequence[str],
        takes_temperature: bool = True,
        on_change: Callable[[], None],
    ) -> None:
        self.deviations = list(deviations)
        self._adaptations: list[str] = []
        self._needs = needs
        self._params = params
        self._switch = dict(switch)
        self._optional = {name: value for name, value in optional.items() if name not in params}
        self._lowest_temperature: float | None = 0 if takes_temperature else None
        self._limit_name = "max_tokens"
        self._logprobs = dict(LOGPROBS)
        self._has_system_role = True
        self._on_change = on_change
        # What the server has once taken cannot be the reason for a later rejection.
        self._accepted: set[str] = set()

    def effective(self, endpoint: str, as_sent: Callable[..., Fields | None] = dict) -> Fields:
        """The record of how requests are sent. `as_sent` gives the fields as they go out."""
        sent = [as_sent(**self._settings(each)) for each in self._needs.temperatures]
        effective: Fields = {"endpoint": endpoint, "parameters": sent}
        if self._adaptations:
            effective["adaptations"] = list(self._adaptations)
        return effective

    def _settings(self, temperature: float) -> Fields:
        """The fields that do not depend on the prompt."""
        fields = merged(self._switch | self._optional, self._params)
        if self._lowest_temperature is not None:
            fields["temperature"] = max(temperature, self._lowest_temperature)
        return fields

    async def send(
        self, request: Request, post: Callable[[Fields], Awaitable[Completion]]
    ) -> Completion:
        """Posts the request, and again after each change that a rejection leads to."""
        while True:
            sent = self._fields(request)
            try:
                completion = await post(sent)
            except BadRequestError as error:
                # Another call may have led to a change while this one was in flight.
                if sent == self._fields(request) and not self._adapt(sent, error):
                    raise
                self._on_change()
            else:
                self._accepted |= _features(sent)
                return completion

    def _fields(self, request: Request) -> Fields:
        messages = request.messages
        return {
            **self._settings(request.temperature),
            **(self._logprobs if request.options else {}),
            "messages": messages if self._has_system_role else without_system_role(messages),
            self._limit_name: request.max_tokens,
        }

    def _adapt(self, sent: Fields, error: BadRequestError) -> bool:
        """Makes the first change that answers the complaint. False if there is none."""
        complaint, untried = error.complaint.casefold(), _features(sent) - self._accepted
        if unknown := [name for name in self._optional if name in untried and name in complaint]:
            for name in unknown:
                del self._optional[name]
                self._switch.pop(name, None)
        elif "max_tokens" in untried and "max_completion_tokens" in complaint:
            self._limit_name = "max_completion_tokens"
            self._adaptations.append("max_completion_tokens in place of max_tokens")
        elif "logprobs" in untried and "logprobs" in complaint and self._logprobs == LOGPROBS:
            self._logprobs["top_logprobs"] = _FEWEST_LOGPROBS
            self._adaptations.append(f"top_logprobs {_FEWEST_LOGPROBS}")
        elif f"temperature {sent.get('temperature')}" in untried and "temperature" in complaint:
            self._adapt_temperature(sent["temperature"], error)
        elif "system" in untried and self._has_system_role and _objects_to(_SYSTEM_ROLE, complaint):
            self._deviate(Deviation.NO_SYSTEM_ROLE, error)
            self._has_system_role = False
        elif untried & self._switch.keys() and _objects_to(_REASONING, complaint):
            self._deviate(Deviation.ALWAYS_REASONS, error)
            self._optional = {n: v for n, v in self._optional.items() if n not in self._switch}
            self._switch = {}
        else:
            return False
        return True

    def _adapt_temperature(self, refused: float, error: BadRequestError) -> None:
        almost_zero = Deviation.NO_ZERO_TEMPERATURE
        self._deviate(Deviation.FIXED_TEMPERATURE if refused else almost_zero, error)
        self._lowest_temperature = None if refused else _ALMOST_ZERO
        if refused and almost_zero in self.deviations:
            self.deviations.remove(almost_zero)

    def _deviate(self, deviation: str, error: BadRequestError) -> None:
        if not self._needs.may_deviate:
            raise DeviationError(
                f"{error}. It cannot follow the protocol; add --allow-deviation to go on with a"
                " labelled run"
            )
        self.deviations.append(deviation)


def merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> Fields:
    """`base` with its `overrides`, which are merged into mappings at any depth."""
    result = dict(base)
    for name, value in overrides.items():
        both_mappings = isinstance(value, Mapping) and isinstance(base.get(name), Mapping)
        result[name] = merged(base[name], value) if both_mappings else value
    return result


def switch_beside(switch: Mapping[str, Any], params: Mapping[str, Any]) -> tuple[Fields, list[str]]:
    """The switch that turns reasoning off, as far as it is sent beside `params`, and deviations.

    If `params` turn reasoning on, no part of the switch is sent to contradict them. A server may
    hide its reasoning, so that is a deviation whatever the replies show.
    """
    if merged(switch, params) == merged(params, switch) and not any(_switched_on(params)):
        return dict(switch), []
    return {}, [Deviation.REASONING_SWITCHED_ON]


def _switched_on(params: Mapping[str, Any]) -> Iterator[bool]:
    for name, value in params.items():
        yield name in _SWITCHES_ON and value is True
        if isinstance(value, Mapping):
            yield from _switched_on(value)


def _objects_to(subject: re.Pattern[str], complaint: str) -> bool:
    return bool(subject.search(complaint) and _OBJECTION.search(complaint))


def _features(sent: Fields) -> set[str]:
    """All in a request that a server may object to: fields, roles and the temperature."""
    roles = {message["role"] for message in sent["messages"]}
    return {
        *sent,
        *roles,
        *([f"temperature {sent['temperature']}"] if "temperature" in sent else []),
    }
