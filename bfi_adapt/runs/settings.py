"""The options of one run, from flags, keywords or a sweep file, checked."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, ValidationError, field_validator

from bfi_adapt.errors import InputError, suggest
from bfi_adapt.models.keys import SECRET_NAME
from bfi_adapt.models.price import Price
from bfi_adapt.runs.shard import WHOLE, Shard
from bfi_adapt.study.fields import LowerCase, Section, Text, mistake
from bfi_adapt.study.prompts import Ask
from bfi_adapt.study.study import Study, default_study
from bfi_adapt.study.yaml_file import with_types

_SET_BY_THE_PROTOCOL = (
    *("logprobs", "max_completion_tokens", "max_retries", "max_tokens", "messages", "model"),
    *("n", "stream", "temperature", "top_logprobs"),
)
_SUITE = ("retest", "event_only", "paraphrase", "delayed", "decisions")


class RunOptions(Section):
    """The flags of `run` that a sweep file may set."""

    model: Text = ""
    api_base: Text | None = None
    api_key_env: Text | None = None
    params: dict[str, JsonValue] = Field(default_factory=dict)
    max_tokens: int | None = Field(None, ge=1)
    allow_deviation: bool = False
    seed: int = 0
    study: Path | None = None
    pilot: bool = False
    events: tuple[str, ...] | None = None
    conditions: tuple[str, ...] = ()
    repeats: int = Field(1, ge=1, le=100)
    ask: Annotated[Ask, LowerCase] = "joint"
    concurrency: int | None = Field(None, ge=1)
    rpm: float | None = Field(None, gt=0)
    timeout: float = Field(120, gt=0)
    max_cost: float | None = Field(None, ge=0)
    price: Price | None = None
    retry_missing: bool = False

    @field_validator("events", "conditions", mode="before")
    @classmethod
    def _split_names(cls, names: Any) -> Any:
        return re.findall(r"[^\s,;]+", names) if isinstance(names, str) else names

    @field_validator("events")
    @classmethod
    def _not_empty(cls, events: tuple[str, ...]) -> tuple[str, ...]:
        if not events:
            raise mistake("expected at least one event")
        return events

    @field_validator("conditions")
    @classmethod
    def _of_the_suite(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        """Baseline and main are always asked, so naming them adds nothing."""
        chosen = [name.lower().replace("-", "_") for name in names]
        for name in chosen:
            if name not in (*_SUITE, "all", "baseline", "main"):
                raise mistake(f"unknown condition {name!r}; {suggest(name, [*_SUITE, 'all'])}")
        return tuple(name for name in _SUITE if name in chosen or "all" in chosen)

    @field_validator("price", mode="before")
    @classmethod
    def _two_amounts(cls, price: Any) -> Price:
        try:
            amounts = Price(*map(float, price.split(",") if isinstance(price, str) else price))
            if all(0 <= amount < float("inf") for amount in amounts):
                return amounts
        except (TypeError, ValueError):
            pass
        raise mistake("expected IN,OUT in USD per million tokens, as in 0.4,1.6")

    @field_validator("api_base")
    @classmethod
    def _is_a_url(cls, url: str) -> str:
        with suppress(ValueError):
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return url
        raise mistake("expected an address such as http://127.0.0.1:8000/v1")

    @field_validator("params", mode="before")
    @classmethod
    def _safe_to_send_and_store(cls, params: Any) -> Any:
        params = with_types(params)
        for parent, name, value in _entries_within(params):
            if name in _SET_BY_THE_PROTOCOL and parent in ("", "extra_body"):
                raise mistake(f"{name} is set by the study or by a flag of its own")
            if SECRET_NAME.search(name):
                raise mistake(f"{name} would be stored with the run; use --api-key-env for a key")
            if name in ("extra_body", "extra_headers") and not isinstance(value, dict):
                raise mistake(f"expected {name} to be a mapping")
        return params


class RunSettings(RunOptions):
    model: Text
    out: Path | None = None
    shard: Shard = WHOLE
    # Where an hf/FOLDER is looked for.
    relative_to: Path = Path()

    @classmethod
    def of(cls, **options: Any) -> Self:
        """An option that is None takes its default. A mistake is reported under its flag."""
        try:
            settings = cls(**{name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            details = error.errors()[0]
            name = str(details["loc"][0])
            flag = "--param" if name == "params" else f"--{name.replace('_', '-')}"
            problem = details["msg"].replace("Input should be", "expected")
            raise InputError(f"{flag}: {problem}") from None
        has_provider = settings.route not in ("hf", "sim", "python")
        if not has_provider and (settings.api_base or settings.api_key_env or settings.params):
            raise InputError(f"{settings.model} takes no --api-base, --api-key-env or --param")
        return settings

    @field_validator("shard", mode="before")
    @classmethod
    def _i_of_n(cls, shard: Any) -> Shard:
        if parsed := Shard.parse(str(shard)):
            return parsed
        raise mistake("expected i/n with i from 1 to n, as in 2/4")

    @field_validator("out")
    @classmethod
    def _is_not_here(cls, out: Path) -> Path:
        if out == Path():  # what an unset shell variable gives
            raise mistake("expected a folder of the run's own")
        return out

    @property
    def route(self) -> str:
        return self.model.partition("/")[0]

    def folder_name(self, study: Study) -> str:
        parts = [re.sub(r"[^\w.-]+", "-", self.model).strip("-.")]
        if self.study and study != (default := default_study()):
            parts.append("edited" if study.name == default.name else study.name)
        if self.ask != "joint":
            parts.append(self.ask)
        if self.seed:
            parts.append(f"seed{self.seed}")
        return "_".join(parts)

    def personas_to_ask(self, study: Study) -> list[str]:
        # Shards split the whole study, so a persona keeps its shard when a pilot grows.
        own = self.shard.select(list(study.personas))
        return [name for name in study.factors.pilot_ids() if name in own] if self.pilot else own

    def conditions_to_ask(self, study: Study) -> tuple[str, ...]:
        """Refuses a condition for which the study has no material."""
        if "delayed" in self.conditions or "decisions" in self.conditions:
            _ = study.required_validation
        for event in self.events_to_ask(study) if "paraphrase" in self.conditions else ():
            study.paraphrase_of(event)
        return self.conditions

    def events_to_ask(self, study: Study) -> list[str]:
        for name in self.events or ():
            if not study.find_event(name):
                raise InputError(f"--events: unknown event {name!r}; {suggest(name, study.events)}")
        chosen = set(map(study.find_event, self.events or study.events))
        return [event for event in study.events if event in chosen]


def _entries_within(value: Any, parent: str = "") -> Iterator[tuple[str, str, Any]]:
    for name, inner in value.items() if isinstance(value, dict) else ():
        yield parent, name, inner
        yield from _entries_within(inner, name)
