"""Picks the backend that a model's name stands for. Each is imported only when it is used."""

from importlib.util import find_spec

from bfi_adapt.errors import InputError
from bfi_adapt.models.backend import Backend, Needs
from bfi_adapt.models.chat import Chat
from bfi_adapt.models.function import FunctionBackend
from bfi_adapt.protocol.procedure import Procedure
from bfi_adapt.runs.settings import RunSettings
from bfi_adapt.simulation import SimulatedBackend, is_simulation


def needs_of(procedure: Procedure) -> Needs:
    samplings = (procedure.questionnaire_sampling, procedure.reflection_sampling)
    return Needs([sampling.temperature for sampling in samplings], procedure.options)


def open_backend(settings: RunSettings, procedure: Procedure, chat: Chat | None) -> Backend:
    if chat:
        return FunctionBackend(chat)
    if is_simulation(settings.model):
        return SimulatedBackend(settings.model, procedure.study, procedure.ask, settings.seed)
    if settings.model.startswith("hf/"):
        if not (find_spec("torch") and find_spec("transformers")):
            raise InputError(
                'hf/ models need torch and transformers: in a clone, run pip install ".[local]"'
            )
        from bfi_adapt.models.local.backend import LocalBackend

        source = settings.model.removeprefix("hf/")
        return LocalBackend(source, needs_of(procedure), batch_size=settings.concurrency)

    from bfi_adapt.models.hosted.backend import HostedBackend

    return HostedBackend(
        settings.model,
        needs_of(procedure),
        api_base=settings.api_base,
        api_key_env=settings.api_key_env,
        params=settings.params,
        timeout=settings.timeout,
    )
