"""The deviations that a single reply can show.

Such a reply is logged, because it is paid for. It becomes an answer only with `--allow-deviation`.
"""

from collections.abc import Sequence

from bfi_adapt.deviations import Deviation, is_same_model
from bfi_adapt.models.backend import Completion

_GO_ON = "or add --allow-deviation to go on with a labelled run"


def deviations_in(completion: Completion, model_ids: Sequence[str]) -> list[Deviation]:
    """The deviations of a reply, in a run that has accepted these `model_ids`."""
    deviations = []
    new_id = completion.model_id
    if new_id and model_ids and not any(is_same_model(new_id, each) for each in model_ids):
        deviations.append(Deviation.MODEL_CHANGED)
    if completion.reasoned:
        deviations.append(Deviation.REASONED)
    if completion.prompt_was_cut:
        deviations.append(Deviation.PROMPTS_CUT)
    return deviations


def reason_to_stop(deviation: Deviation, completion: Completion, model_ids: Sequence[str]) -> str:
    """What was seen in the reply, and what the user can do about it."""
    if deviation == Deviation.MODEL_CHANGED:
        return (
            f"a reply came from {completion.model_id}, but this run's answers are from"
            f" {', '.join(model_ids)}. No answer of the new model is stored. Bring back the earlier"
            f" model, choose another --out, {_GO_ON}"
        )
    if deviation == Deviation.PROMPTS_CUT:
        return (
            f"the server counted only {completion.input_tokens:,} tokens in a prompt that, judged"
            " by this run's shorter prompts, has clearly more. So it cuts prompts to fit its"
            " context window, and the persona may not see the event. Raise the server's context"
            f" length, {_GO_ON}"
        )
    return (
        "it reasoned before answering, and the protocol has reasoning off. Switch it off at the"
        f" server, or with --param and a new --out, {_GO_ON}"
    )
