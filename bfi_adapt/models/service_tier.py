"""A provider's service tier, which changes a call's price and speed but not its answer."""

from collections.abc import Iterator, Mapping
from typing import Any

_NAME = "service_tier"
_TIERS = (
    *("auto", "default", "fast", "flex", "on_demand", "performance", "priority", "scale"),
    *("standard", "standard_only"),
)
_USUAL_TIMEOUT = 120
# What OpenAI's guide to flex processing advises.
_FLEX_TIMEOUT = 900


def tier_in(params: Mapping[str, Any]) -> str | None:
    """The tier that `--param` sets, either directly or inside `extra_body`."""
    body = params.get("extra_body")
    tier = body[_NAME] if isinstance(body, dict) and _NAME in body else params.get(_NAME)
    return tier if tier in _TIERS else None


def default_timeout(params: Mapping[str, Any]) -> float:
    return _FLEX_TIMEOUT if tier_in(params) == "flex" else _USUAL_TIMEOUT


def without_tier(params: Mapping[str, Any]) -> dict[str, Any]:
    kept = dict(params)
    if kept.get(_NAME) in (*_TIERS, None):
        kept.pop(_NAME, None)
    body = kept.get("extra_body")
    if isinstance(body, dict) and _NAME in body:
        kept["extra_body"] = without_tier(body)
        if not kept["extra_body"]:
            del kept["extra_body"]
    return kept


def with_each_tier(params: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields `params` with each possible tier added, either directly or inside `extra_body`."""
    body = params.get("extra_body", {})
    for tier in (*_TIERS, None):
        yield {**params, _NAME: tier}
        if isinstance(body, dict):
            yield {**params, "extra_body": {**body, _NAME: tier}}
