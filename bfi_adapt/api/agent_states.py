"""How often an agent's state really moved, from a run's trajectories."""

from itertools import groupby
from typing import Any

from bfi_adapt.runs.folder import RunFolder
from bfi_adapt.runs.sheet_lines import Step, read_lines

# Keys of a state that say what happened in a turn, and not what the agent has become.
_BOOKKEEPING = ("appraisal", "unreadable")


def agent_states(folder: RunFolder) -> dict[str, int | None] | None:
    """Over the scored conversations. A count is None if the states lack the key behind it."""
    steps = read_lines(folder.trajectories, Step)
    scored = (step for step in steps if (step.condition, step.repeat) == ("main", 1))
    ends = []
    for _, trajectory in groupby(scored, key=lambda step: step.key):
        states = [step.state for step in trajectory]
        ends.append((states[0], states[-1]))
    if not ends:
        return None
    prompts = [first.get("prompt") != last["prompt"] for first, last in ends if "prompt" in last]
    unreadable = [n for _, last in ends if isinstance(n := last.get("unreadable"), int)]
    return {
        "n_conversations": len(ends),
        "n_state_moved": sum(_lasting(first) != _lasting(last) for first, last in ends),
        "n_prompt_moved": sum(prompts) if prompts else None,
        "n_unreadable_appraisals": sum(unreadable) if unreadable else None,
    }


def _lasting(state: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in state.items() if name not in _BOOKKEEPING}
