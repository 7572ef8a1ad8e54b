"""Joins the arguments that turn reasoning off with a user's own."""

from collections.abc import Mapping
from typing import Any


def merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for name, value in overrides.items():
        both_mappings = isinstance(value, Mapping) and isinstance(base.get(name), Mapping)
        result[name] = merged(base[name], value) if both_mappings else value
    return result


def deviations_of(switch: Mapping[str, Any], params: Mapping[str, Any]) -> list[str]:
    """A server may hide its reasoning, so an override cannot be left to show in the replies."""
    is_kept = merged(switch, params) == merged(params, switch)
    return [] if is_kept else ["--param overrides the switch that turns reasoning off"]
