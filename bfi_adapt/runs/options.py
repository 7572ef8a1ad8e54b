"""The options that all experiments share, each annotated with its role.

The role decides whether a run can be resumed with a different value. Manifests are built from the
roles, so an option that affects the answers cannot be forgotten there.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, ValidationError, ValidationInfo, field_validator

from bfi_adapt.errors import InputError, describe_problem
from bfi_adapt.inputs.fields import (
    LowerCase,
    Section,
    Text,
    UserPath,
    convert_unquoted,
    validation_error,
)
from bfi_adapt.models.cost import Price
from bfi_adapt.models.service_tier import default_timeout
from bfi_adapt.runs.shards import WHOLE, Shard

FULL_PRECISION = "float32"

_SET_BY_THE_PROTOCOL = (
    *("logprobs", "max_completion_tokens", "max_retries", "max_tokens", "messages", "model"),
    *("n", "stream", "temperature", "top_logprobs"),
)
_REPEATABLE_FLAGS = {"params": "--param", "agent_options": "--agent-option"}

_Mark = TypeVar("_Mark")


class OptionRole(Enum):
    """How an option affects a run. Resuming checks every role except SCOPE and TRANSPORT."""

    MODEL = auto()  # which model answers
    AGENT = auto()  # which agent plays the personas
    MATERIAL = auto()  # a file of texts, which is compared part by part
    PROTOCOL = auto()  # how the questions are asked
    TOKEN_LIMIT = auto()  # changes the protocol only if it is below the study's limit
    SCOPE = auto()  # which conversations are run
    TRANSPORT = auto()  # how calls are sent, limited and paid for, and where results are saved


@dataclass(frozen=True)
class Suffix:
    """The text that an option with a non-default value adds to the run's default folder name."""

    template: str = "{}"


class ModelOptions(Section):
    # The `sim/` models that the experiment has.
    SIMULATIONS: ClassVar[tuple[str, ...]] = ()

    model: Annotated[Text, OptionRole.MODEL] = ""
    # A function passed through the Python API, which is called instead of a named model.
    chat: Annotated[Callable[..., Any] | None, OptionRole.MODEL] = Field(None, exclude=True)
    api_base: Annotated[Text | None, OptionRole.TRANSPORT] = None
    api_key_env: Annotated[Text | None, OptionRole.TRANSPORT] = None
    params: Annotated[dict[str, JsonValue], OptionRole.MODEL] = Field(default_factory=dict)
    max_tokens: Annotated[int | None, OptionRole.TOKEN_LIMIT] = Field(None, ge=1)
    precision: Annotated[
        Annotated[Literal["float32", "bfloat16", "float16"], LowerCase] | None, OptionRole.MODEL
    ] = None
    device: Annotated[Annotated[Text, LowerCase] | None, OptionRole.TRANSPORT] = None
    allow_deviation: Annotated[bool, OptionRole.TRANSPORT] = False
    seed: Annotated[int, OptionRole.MODEL] = 0
    concurrency: Annotated[int | None, OptionRole.TRANSPORT] = Field(None, ge=1)
    rpm: Annotated[float | None, OptionRole.TRANSPORT] = Field(None, gt=0)
    timeout: Annotated[float, OptionRole.TRANSPORT] = Field(
        default_factory=lambda given: default_timeout(given.get("params", {})), gt=0
    )
    max_cost: Annotated[float | None, OptionRole.TRANSPORT] = Field(None, ge=0)
    price: Annotated[Price | None, OptionRole.TRANSPORT] = None
    out: Annotated[UserPath | None, OptionRole.TRANSPORT] = None
    shard: Annotated[Shard, OptionRole.SCOPE] = WHOLE
    # The base folder for hf/FOLDER, python/MODULE and an agent's module.
    relative_to: Annotated[Path, OptionRole.TRANSPORT] = Path()

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        for name in cls.model_fields:
            if cls.mark(name, OptionRole) is None:
                raise TypeError(f"{cls.__name__}.{name} needs an OptionRole in its annotation")

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Validates the options. None means the default, and an error names the flag at fault."""
        try:
            options = cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            details = error.errors()[0]
            problem = describe_problem(details)
            raise InputError(f"{flag_of(str(details['loc'][0]))}: {problem}") from None
        options.check()
        return options

    @classmethod
    def mark(cls, name: str, kind: type[_Mark]) -> _Mark | None:
        """The annotation of type `kind` on the option `name`, such as its `OptionRole`."""
        marks = cls.model_fields[name].metadata
        return next((mark for mark in marks if isinstance(mark, kind)), None)

    @classmethod
    def defaults(cls, role: OptionRole) -> dict[str, Any]:
        """The default value of each storable option that has this role."""
        fields = [(name, field) for name, field in cls.model_fields.items() if not field.exclude]
        return {name: field.default for name, field in fields if cls.mark(name, OptionRole) is role}

    def values(self, role: OptionRole) -> dict[str, Any]:
        """The value of each storable option that has this role."""
        return {name: getattr(self, name) for name in self.defaults(role)}

    def check(self) -> None:
        """Raises `InputError` if an option is missing or options conflict."""
        if not self.model:
            raise InputError("give a model with --model")

    def folder_name(self, experiment: str = "") -> str:
        """The default name of the run's folder: the model, plus suffixes for its options."""
        precision = self.precision if self.precision != FULL_PRECISION else None
        names = dict.fromkeys([*self.defaults(OptionRole.MATERIAL), *type(self).model_fields])
        seed = f"seed{self.seed}" if self.seed else None
        parts = [safe_name(self.model), precision, experiment, *map(self._suffix, names), seed]
        return "_".join(part for part in parts if part)

    def _suffix(self, name: str) -> str:
        suffix, value = self.mark(name, Suffix), getattr(self, name)
        if suffix is None or value == type(self).model_fields[name].default:
            return ""
        return safe_name(suffix.template.format(value))

    @field_validator("price", mode="before")
    @classmethod
    def _parse_price(cls, price: Any) -> Price:
        try:
            amounts = Price(*map(float, price.split(",") if isinstance(price, str) else price))
            if all(0 <= amount < float("inf") for amount in amounts):
                return amounts
        except (TypeError, ValueError):
            pass
        raise validation_error("expected IN,OUT in USD per million tokens, as in 0.4,1.6")

    @field_validator("device", mode="before")
    @classmethod
    def _check_device(cls, device: Any) -> Any:
        if not re.fullmatch(r"cpu|auto|(?!cpu|auto)[a-z]+(:\d+)?", str(device).strip().lower()):
            raise validation_error("expected auto, cpu, or a GPU such as cuda, cuda:1 or mps")
        return device

    @field_validator("api_base")
    @classmethod
    def _check_api_base(cls, url: str) -> str:
        with suppress(ValueError):
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return url
        raise validation_error("expected an address such as http://127.0.0.1:8000/v1")

    @field_validator("params", mode="before")
    @classmethod
    def _check_params(cls, params: Any, known: ValidationInfo) -> Any:
        if known.data.get("model", "").startswith(("python/", "a2a/")):
            return convert_unquoted(params)  # they are not fields of a provider's request
        params = convert_unquoted(params)
        for parent, name, value in _nested_entries(params):
            if name in _SET_BY_THE_PROTOCOL and parent in ("", "extra_body"):
                raise validation_error(f"{name} is set by the study or by a separate flag")
            if name in ("extra_body", "extra_headers") and not isinstance(value, dict):
                raise validation_error(f"expected {name} to be a mapping")
        return params

    @field_validator("shard", mode="before")
    @classmethod
    def _parse_shard(cls, shard: Any) -> Shard:
        if parsed := Shard.parse(str(shard)):
            return parsed
        raise validation_error("expected i/n with i from 1 to n, as in 2/4")

    @field_validator("out")
    @classmethod
    def _check_out(cls, out: Path) -> Path:
        if out == Path():  # usually an unset shell variable
            raise validation_error("expected a folder for this run, not the current folder")
        return out


def flag_of(option: str) -> str:
    return _REPEATABLE_FLAGS.get(option, f"--{option.replace('_', '-')}")


def safe_name(name: str) -> str:
    """The name with a dash in place of characters that some file systems do not allow."""
    return re.sub(r"[^\w.-]+", "-", name).strip("-.")


def _nested_entries(value: Any, parent: str = "") -> Iterator[tuple[str, str, Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield parent, name, inner
            yield from _nested_entries(inner, name)
