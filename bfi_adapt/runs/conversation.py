"""Holds the conversation that gives one sheet."""

from collections.abc import Callable
from dataclasses import dataclass

from bfi_adapt.models.backend import Completion
from bfi_adapt.models.chat import Reply, Request
from bfi_adapt.protocol import conditions
from bfi_adapt.protocol.interview import Interview
from bfi_adapt.protocol.replies import UnusableReplyError
from bfi_adapt.ratings.sheet import Sheet, SheetKey
from bfi_adapt.runs.plan import Plan
from bfi_adapt.runs.reflections import Reflection
from bfi_adapt.runs.replay import Fetch, Replay


@dataclass(frozen=True)
class Outcome:
    sheet: Sheet
    reflection: Reflection | None
    new_calls: int


async def converse(
    plan: Plan, key: SheetKey, fetch: Fetch, inspect: Callable[[Completion], None] = lambda _: None
) -> Outcome:
    """`fetch` gets what the logs lack, and `inspect` sees every reply, old or new.

    A sheet that is stored as missing gets as many rounds of attempts as it takes to pass the end
    of the logs: its old replies are read again, and only then is the model asked.
    """
    rounds = 1
    while True:
        replay = Replay(plan.history.saved.get(key, {}), fetch)

        async def send(request: Request, replay: Replay = replay) -> Reply:
            completion = await replay.complete(request)
            inspect(completion)
            return completion.reply

        persona = plan.manifest.study.personas[key.persona]
        interview = Interview(persona, plan.manifest.procedure, send, rounds)
        status, ratings = await _follow_condition(plan, key, interview)
        if ratings or replay.new_calls or key not in plan.sheets:
            break
        rounds += 1

    who = (persona.gender, persona.region, persona.type)
    sheet = Sheet(key, *who, status, ratings, interview.attempts)
    reflection = Reflection.of(key, interview.reflection) if interview.reflection else None
    return Outcome(sheet, reflection, replay.new_calls)


async def _follow_condition(
    plan: Plan, key: SheetKey, interview: Interview
) -> tuple[str, tuple[int, ...] | None]:
    try:
        if key.condition == "baseline":
            return "ok", tuple(await conditions.baseline(interview))
        return "ok", tuple(await conditions.main(interview, plan.manifest.study.events[key.event]))
    except UnusableReplyError as unusable:
        return unusable.cause, None
