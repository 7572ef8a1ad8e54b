"""Holds the conversations that give sheets."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from bfi_adapt.errors import InputError
from bfi_adapt.models.backend import Completion
from bfi_adapt.models.chat import Reply, Request, Send
from bfi_adapt.protocol import conditions
from bfi_adapt.protocol.interview import Interview
from bfi_adapt.protocol.replies import UnusableReplyError
from bfi_adapt.ratings.sheet import Sheet, SheetKey
from bfi_adapt.runs.call_log import CallKey
from bfi_adapt.runs.plan import Plan
from bfi_adapt.runs.reflections import Reflection
from bfi_adapt.runs.replay import Replay
from bfi_adapt.study.study import Study

FetchFor = Callable[[SheetKey, CallKey, Request], Awaitable[Completion]]
Inspect = Callable[[Completion], None]


@dataclass(frozen=True)
class Outcome:
    sheet: Sheet
    reflection: Reflection | None
    new_calls: int


async def converse(
    plan: Plan, thread: Sequence[SheetKey], fetch: FetchFor, inspect: Inspect = lambda _: None
) -> AsyncIterator[Outcome]:
    """Holds one of the plan's threads: a conversation, and those that continue it.

    `fetch` gets what the logs lack, and `inspect` sees every reply, old or new.
    """
    main_key = thread[0].continues or thread[0]
    main_replies = plan.history.saved.get(main_key, {})
    main = plan.sheets.get(main_key)
    has_reflection = main_key in plan.with_reflection
    for key in thread:
        if key.continues and main and not has_reflection:
            # There is nothing to continue, for the reason that main's own sheet is missing.
            yield Outcome(
                _sheet(plan.manifest.study, key, main.status, None, main.attempts), None, 0
            )
            continue
        outcome, replies = await _hold(plan, key, main_replies, fetch, inspect)
        if key == main_key:
            main, main_replies, has_reflection = outcome.sheet, replies, bool(outcome.reflection)
        yield outcome


async def _hold(
    plan: Plan,
    key: SheetKey,
    main_replies: Mapping[CallKey, Completion],
    fetch: FetchFor,
    inspect: Inspect,
) -> tuple[Outcome, dict[CallKey, Completion]]:
    """A sheet that is stored as missing gets as many rounds of attempts as it takes to pass the
    end of the logs: its old replies are read again, and only then is the model asked."""
    study, rounds = plan.manifest.study, 1

    async def never(_: CallKey, __: Request) -> Completion:
        raise InputError(f"the logs lack part of {key.persona}'s main conversation on {key.event}")

    def sender(replay: Replay) -> Send:
        async def send(request: Request) -> Reply:
            inspect(completion := await replay.complete(request))
            return completion.reply

        return send

    while True:
        replay = Replay(plan.history.saved.get(key, {}), partial(fetch, key))
        sends = sender(replay), sender(Replay(main_replies, never))
        interview = Interview(study.personas[key.persona], plan.manifest.procedure, *sends, rounds)
        try:
            status, answers = "ok", tuple(await _follow_condition(study, key, interview))
        except UnusableReplyError as unusable:
            status, answers = unusable.cause, ()
        if answers or replay.new_calls or key not in plan.sheets:
            break
        rounds += 1

    sheet = _sheet(study, key, status, answers or None, interview.attempts)
    reflection = Reflection.of(key, interview.reflection) if interview.reflection else None
    return Outcome(sheet, reflection, replay.new_calls), replay.replies


def _follow_condition(study: Study, key: SheetKey, interview: Interview) -> Awaitable[list[int]]:
    if key.condition == "decisions":
        return conditions.decisions(interview, study.events.get(key.event), _form(study, key))
    if not key.event:
        return conditions.baseline(interview)
    event = study.events[key.event]
    if key.condition == "event_only":
        return conditions.event_only(interview, event)
    if key.condition == "delayed":
        return conditions.delayed(interview, event, study.required_validation.unrelated)
    is_paraphrase = key.condition == "paraphrase"
    return conditions.main(interview, study.paraphrase_of(key.event) if is_paraphrase else event)


def _form(study: Study, key: SheetKey) -> str:
    return study.form_orders[key.persona][bool(key.event)] if key.condition == "decisions" else ""


def _sheet(
    study: Study, key: SheetKey, status: str, answers: tuple[int, ...] | None, attempts: int | None
) -> Sheet:
    persona = study.personas[key.persona]
    who = (persona.gender, persona.region, persona.type)
    return Sheet(key, *who, status, answers, attempts, _form(study, key))
