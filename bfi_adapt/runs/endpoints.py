"""Which of a sweep's models share their limits, told from their settings alone."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from bfi_adapt.runs.settings import RunSettings


def endpoint_of(settings: RunSettings) -> str:
    """A host and port, or else a provider. Empty for a model in this process."""
    if settings.route in ("hf", "sim"):
        return ""
    return urlsplit(settings.api_base).netloc if settings.api_base else settings.route


def with_strictest_limits(settings: RunSettings, sweep: Iterable[RunSettings]) -> RunSettings:
    """A limit holds for its endpoint even once the run that set it has finished."""
    if not (endpoint := endpoint_of(settings)):
        return settings
    neighbours = [each for each in sweep if endpoint_of(each) == endpoint]
    strictest = {
        limit: min(filter(None, (getattr(each, limit) for each in neighbours)), default=None)
        for limit in ("concurrency", "rpm")
    }
    return settings.model_copy(update=strictest)
