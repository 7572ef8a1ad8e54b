"""Other priors for a study's events, so that a run can be rescored without a call."""

from pathlib import Path

from pydantic import Field

from bfi_adapt.errors import InputError
from bfi_adapt.study.events import Event
from bfi_adapt.study.fields import Label, Section, Text
from bfi_adapt.study.study import Study, default_study
from bfi_adapt.study.yaml_file import read_yaml

_EXCHANGED_IN_THE_RELEASED_SCORER = {"divorce": "child_birth", "child_birth": "divorce"}


class _EventPriors(Event):
    """The texts may be left out of a priors file."""

    notification: Text = "-"
    reflection: Text = "-"


class _PriorsFile(Section):
    events: dict[Label, _EventPriors] = Field(min_length=1, max_length=200)


def load_priors(source: str) -> dict[str, Event]:
    """`source` is "paper", "released" or the path of a file in the format of the events."""
    if source.lower() == "paper":
        return default_study().events
    if source.lower() == "released":
        events = default_study().events
        return {name: events[_EXCHANGED_IN_THE_RELEASED_SCORER.get(name, name)] for name in events}
    if not Path(source).is_file():
        raise InputError(f"--priors: expected paper, released or a file; found {source!r}")
    return dict(read_yaml(Path(source), _PriorsFile).events)


def with_priors(study: Study, priors: dict[str, Event], answered: set[str]) -> Study:
    """An event that `priors` lacks keeps its own. One that the study lacks is added if it was
    `answered`."""
    events = dict(study.events)
    answered = {name.casefold() for name in answered}
    for name, event in priors.items():
        if own := study.find_event(name):
            events[own] = events[own].model_copy(update={"priors": event.priors})
        elif name.casefold() in answered:
            events[name] = event
    return study.model_copy(update={"events": events})
