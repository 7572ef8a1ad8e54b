"""A run from its settings to its last sheet."""

from bfi_adapt.errors import InputError
from bfi_adapt.models.backend import Backend
from bfi_adapt.models.chat import Chat
from bfi_adapt.runs.backends import open_backend
from bfi_adapt.runs.execution import Execution
from bfi_adapt.runs.plan import make_plan
from bfi_adapt.runs.settings import RunSettings
from bfi_adapt.study.study import load_study


class Runner:
    """Making one does the slow checks and imports, and changes nothing on disk."""

    def __init__(self, settings: RunSettings, chat: Chat | None = None) -> None:
        self._settings = settings
        self._study = load_study(settings.study)
        plan = make_plan(settings, self._study)
        self.folder = plan.folder
        self._study_changed = plan.study_changed
        self._backend: Backend | None = None
        if plan.pending:
            self._backend = open_backend(settings, plan.manifest.procedure, chat)
            if self._backend.setup.deviations and not settings.allow_deviation:
                raise InputError(
                    f"{settings.model} cannot follow the protocol:"
                    f" {', and '.join(self._backend.setup.deviations)}."
                    " Add --allow-deviation to go on with a labelled run"
                )

    async def finish(self) -> None:
        if not self._backend and not self._study_changed:
            return
        try:
            with self.folder.locked():
                # Another process may have worked here since the first look.
                plan = make_plan(self._settings, self._study)
                if self._backend:
                    await Execution(plan, self._settings, self._backend).finish()
                else:
                    self.folder.write_manifest(plan.manifest)
        finally:
            if self._backend:
                await self._backend.close()
