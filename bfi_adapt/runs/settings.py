"""The options of one run, checked."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    field_validator,
    model_validator,
)

from bfi_adapt.errors import InputError, suggest
from bfi_adapt.models.keys import SECRET_NAME
from bfi_adapt.study.fields import LowerCase, Text, mistake
from bfi_adapt.study.prompts import Ask
from bfi_adapt.study.study import Study, load_study

_SET_BY_THE_PROTOCOL = (
    *("logprobs", "max_completion_tokens", "max_retries", "max_tokens", "messages", "model"),
    *("n", "stream", "temperature", "top_logprobs"),
)


class RunSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    model: Text
    out: Path | None = None
    api_base: Text | None = None
    api_key_env: Text | None = None
    params: dict[str, JsonValue] = {}
    max_tokens: int | None = Field(None, ge=1)
    allow_deviation: bool = False
    seed: int = 0
    study: Path | None = None
    pilot: bool = False
    events: tuple[str, ...] | None = None
    ask: Annotated[Ask, LowerCase] = "joint"
    concurrency: int | None = Field(None, ge=1)
    timeout: float = Field(120, gt=0)

    @classmethod
    def of(cls, **options: Any) -> Self:
        """An option that is None takes its default. A mistake is reported under its flag."""
        try:
            return cls(**{name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            details = error.errors()[0]
            name = str(details["loc"][0]) if details["loc"] else "model"
            flag = "--param" if name == "params" else f"--{name.replace('_', '-')}"
            problem = details["msg"].replace("Input should be", "expected")
            raise InputError(f"{flag}: {problem}") from None

    @field_validator("events", mode="before")
    @classmethod
    def _split_names(cls, events: Any) -> Any:
        names = re.findall(r"[^\s,;]+", events) if isinstance(events, str) else events
        if not names:
            raise mistake("expected at least one event")
        return names

    @field_validator("api_base")
    @classmethod
    def _is_a_url(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise mistake("expected an address such as http://127.0.0.1:8000/v1")
        return url

    @field_validator("params")
    @classmethod
    def _safe_to_send_and_store(cls, params: dict[str, Any]) -> dict[str, Any]:
        for name in _names_within(params):
            if name in _SET_BY_THE_PROTOCOL:
                raise mistake(f"{name} is set by the study or by a flag of its own")
            if SECRET_NAME.search(name):
                raise mistake(f"{name} would be stored with the run; use --api-key-env for a key")
        return params

    @model_validator(mode="after")
    def _provider_options_have_a_provider(self) -> Self:
        in_process = self.model.startswith(("hf/", "sim/", "python/"))
        if in_process and (self.api_base or self.api_key_env or self.params):
            raise mistake(f"{self.model} takes no --api-base, --api-key-env or --param")
        return self

    def folder(self, study: Study) -> Path:
        if self.out:
            return self.out
        parts = [re.sub(r"[^\w.-]+", "-", self.model).strip("-.")]
        if self.study and study != (default := load_study()):
            parts.append("edited" if study.name == default.name else study.name)
        if self.ask != "joint":
            parts.append(self.ask)
        if self.seed:
            parts.append(f"seed{self.seed}")
        return Path("results", "_".join(parts))

    def personas_to_ask(self, study: Study) -> list[str]:
        return study.factors.pilot_ids() if self.pilot else list(study.personas)

    def events_to_ask(self, study: Study) -> list[str]:
        for name in self.events or ():
            if not study.find_event(name):
                raise InputError(f"--events: unknown event {name!r}; {suggest(name, study.events)}")
        chosen = set(map(study.find_event, self.events or study.events))
        return [event for event in study.events if event in chosen]


def _names_within(params: dict[str, Any]) -> Iterator[str]:
    for name, value in params.items():
        yield name
        if isinstance(value, dict):
            yield from _names_within(value)
