"""Maps each prefix of `--model`, such as `hf/` or `server/`, to its backend.

A backend whose imports are slow is imported only when it is opened.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from bfi_adapt.errors import InputError, how_to_install, suggest
from bfi_adapt.models.backend import Backend, Requirements
from bfi_adapt.models.cost import FREE, Price
from bfi_adapt.models.importing import IMPORTABLE_NAME, import_object
from bfi_adapt.models.keys import load_env_file
from bfi_adapt.models.service_tier import tier_in
from bfi_adapt.models.sessions import SessionBackend, can_fork, is_session_class
from bfi_adapt.models.user_code import FunctionBackend
from bfi_adapt.runs.options import FULL_PRECISION, ModelOptions

SIMULATED_TEXT = "This is a simulated reply."
_LOCAL_LIBRARIES = ("torch", "transformers", "accelerate")


@dataclass(frozen=True)
class Route:
    """How to open and validate the models that have one `--model` prefix.

    `open` creates the backend, and is None for `sim/`, whose backends the experiments provide.
    `price` gives the price before any call. `check` validates the options without slow imports. A
    route with `has_provider` has an endpoint and accepts --api-base, --api-key-env and --param. One
    with `takes_params` accepts only --param. One with `loads_weights` accepts --precision and
    --device, and runs one model at a time.
    """

    open: Callable[[ModelOptions, Requirements], Backend] | None
    price: Callable[[ModelOptions], Price | None] = lambda _: None
    check: Callable[[ModelOptions], None] = lambda _: None
    has_provider: bool = False
    takes_params: bool = False
    loads_weights: bool = False

    @property
    def is_simulation(self) -> bool:
        return self.open is None

    def refuse_unused_options(self, options: ModelOptions) -> None:
        """Raises `InputError` for an option that has no effect on this route."""
        if not self.has_provider and (options.api_base or options.api_key_env):
            raise InputError(f"{options.model} takes no --api-base or --api-key-env")
        if options.params and not (self.has_provider or self.takes_params):
            raise InputError(f"{options.model} takes no --param")
        for name in ("precision", "device"):
            if getattr(options, name) and not self.loads_weights:
                raise InputError(f"--{name} is for hf/ models, not {options.model}")


def _open_hosted(options: ModelOptions, needs: Requirements) -> Backend:
    from bfi_adapt.models.hosted import HostedBackend

    return HostedBackend(
        options.model,
        needs,
        api_base=options.api_base,
        api_key_env=options.api_key_env,
        params=options.params,
        timeout=options.timeout,
    )


def _catalogue_price(options: ModelOptions) -> Price | None:
    from bfi_adapt.models.catalogue import CatalogueEntry

    entry = CatalogueEntry.of(options.model, options.api_base, options.params.get("base_model"))
    return entry.price(service_tier=tier_in(options.params))


def _open_server(options: ModelOptions, needs: Requirements) -> Backend:
    from bfi_adapt.models.server import ServerBackend

    return ServerBackend(
        _without_prefix(options.model),
        needs,
        api_base=str(options.api_base),
        api_key_env=options.api_key_env,
        params=options.params,
    )


def _check_server(options: ModelOptions) -> None:
    if not (options.api_base and _without_prefix(options.model)):
        raise InputError("server/NAME needs --api-base, such as http://127.0.0.1:8000/v1")


def _open_local(options: ModelOptions, needs: Requirements) -> Backend:
    require_local_libraries()
    from bfi_adapt.models.local.backend import LocalBackend

    return LocalBackend(
        _local_source(options),
        needs,
        batch_size=options.concurrency,
        precision=options.precision or FULL_PRECISION,
        device=options.device or "auto",
    )


def _local_source(options: ModelOptions) -> str:
    name = _without_prefix(options.model)
    folder = options.relative_to / name
    return str(folder) if name and folder.is_dir() else name


def require_local_libraries() -> None:
    if missing := [name for name in _LOCAL_LIBRARIES if not find_spec(name)]:
        raise InputError(f"hf/ models need {' and '.join(missing)}. {how_to_install('local')}")


def require_device(options: ModelOptions) -> None:
    """Raises `InputError` if this machine lacks the libraries or the device for an `hf/` model."""
    require_local_libraries()
    if options.device not in (None, "auto", "cpu"):
        from bfi_adapt.models.local.devices import find_devices

        find_devices(str(options.device))


def default_precision(options: ModelOptions) -> str:
    """The precision of a new `hf/` run: float32 on a CPU, and on a GPU the checkpoint's own."""
    if options.device == "cpu":
        return FULL_PRECISION
    if options.device in (None, "auto"):
        if not find_spec("torch"):  # only a cluster's workers need it
            return FULL_PRECISION
        from bfi_adapt.models.local.devices import installed_gpus

        if not installed_gpus():
            return FULL_PRECISION
    require_local_libraries()
    from bfi_adapt.models.local.loading import own_precision

    return own_precision(_local_source(options))


def own_model(options: ModelOptions) -> Any:
    """The user's function or session class, or None if the model is not `python/`."""
    if options.chat or route_of(options.model) is not ROUTES["python"]:
        return options.chat
    _check_python(options)
    load_env_file()  # the module may read its key when it is imported
    name = _without_prefix(options.model)
    model = import_object(name, options.relative_to, "--model")
    if not callable(model) or (isinstance(model, type) and not is_session_class(model)):
        raise InputError(f"--model: {name} must be a function, or a class with a method send")
    return model


def _check_python(options: ModelOptions) -> None:
    if not (options.chat or re.fullmatch(IMPORTABLE_NAME, _without_prefix(options.model))):
        raise InputError(
            "--model: expected python/MODULE:NAME, as in python/app:reply for the function reply"
            f" in ./app.py; found {options.model}"
        )


def _open_python(options: ModelOptions, needs: Requirements) -> Backend:
    model, name = own_model(options), _without_prefix(options.model)
    backend_class = SessionBackend if is_session_class(model) else FunctionBackend
    # Code that passes the model itself can catch its exceptions. A command needs a message.
    return backend_class(model, name, needs, options.params, passes_errors_on=bool(options.chat))


def _open_a2a(options: ModelOptions, needs: Requirements) -> Backend:
    if not find_spec("a2a"):
        raise InputError(f"a2a/ models need a2a-sdk. {how_to_install('a2a')}")
    from bfi_adapt.models.a2a import A2aBackend

    return A2aBackend(
        options.model,
        needs,
        api_base=str(options.api_base),
        api_key_env=options.api_key_env,
        params=options.params,
    )


def _check_a2a(options: ModelOptions) -> None:
    if not (options.api_base and _without_prefix(options.model)):
        raise InputError("a2a/NAME needs --api-base, the agent's address")


def session_forking(options: ModelOptions) -> bool | None:
    """Whether the model's sessions can fork, or None if the model has no sessions."""
    if route_of(options.model) is ROUTES["a2a"]:
        return False
    model = own_model(options)
    return can_fork(model) if is_session_class(model) else None


def _check_simulation(options: ModelOptions) -> None:
    model, known = options.model, options.SIMULATIONS
    if model not in known:
        raise InputError(f"--model: unknown simulation {model!r}; {suggest(model, known)}")


def _without_prefix(model: str) -> str:
    return model.partition("/")[2]


ROUTES = {
    "server": Route(_open_server, check=_check_server, has_provider=True),
    "hf": Route(_open_local, price=lambda _: FREE, loads_weights=True),
    "python": Route(_open_python, check=_check_python, takes_params=True),
    "a2a": Route(_open_a2a, check=_check_a2a, has_provider=True),
    "sim": Route(None, price=lambda _: FREE, check=_check_simulation),
}
# Any other prefix is treated as a litellm provider.
_HOSTED = Route(_open_hosted, price=_catalogue_price, has_provider=True)


def route_of(model: str) -> Route:
    return ROUTES.get(model.partition("/")[0], _HOSTED)
