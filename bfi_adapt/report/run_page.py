"""One run's page: its score, each pair's personas, and what each persona said."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from markupsafe import escape

from bfi_adapt.analysis.composite import Changes
from bfi_adapt.analysis.score import Score, ScoredRun
from bfi_adapt.ratings.sheet import MissingSheet
from bfi_adapt.report.courses import course_views
from bfi_adapt.report.names import Pair, marks, run_name
from bfi_adapt.report.numbers import decimal
from bfi_adapt.report.page_parts import Axis, RunDetails, shade_of
from bfi_adapt.report.pages import address, render
from bfi_adapt.report.score import key_figures, pairs_table, what_was_measured
from bfi_adapt.report.terms import explained
from bfi_adapt.study.fields import TRAITS
from bfi_adapt.study.personas import Persona

# A persona and an event.
_Unit = tuple[str, str]
# By unit: the text, and whether it was cut off.
_Reflections = Mapping[_Unit, tuple[str, bool]]

# Reflections fill a page up to this size. If the figures alone come near it, they get the least.
_MOST_BYTES = 9_500_000
_LEAST_BYTES_OF_REFLECTIONS = 1_000_000
_BYTES_AROUND_A_REFLECTION = 900
# A pair of more personas lists only those at each end of its order.
_MOST_PERSONAS_OF_A_PAIR = 200
_PERSONAS_AT_EACH_END = 50
_MOST_MISSING_SHEETS = 200
_LONGEST_MISSING_REPLY = 2_000  # characters

# One persona's changes are larger than a mean's, so its colour is deepest further out.
_DEEPEST_OWN_CHANGE = 0.6
_DIRECTION_OF_A_MOVE = {1: "match", -1: "reversal", 0: "stable"}


@dataclass(frozen=True)
class RunTexts:
    """What a run's page shows beside its figures."""

    reflections: _Reflections
    personas: Mapping[str, Persona]
    missing: Sequence[MissingSheet]


@dataclass(frozen=True)
class PlaceInSite:
    """A run's file in a site, and whether that site quotes the paper's results."""

    file: str
    quotes_published: bool


@dataclass(frozen=True, slots=True)
class _TraitChange:
    """One trait of one persona, around one event. `shade` holds the classes of its colour."""

    before: str
    after: str
    change: str
    shade: str


@dataclass(frozen=True)
class _Story:
    """How one event changed each trait of one persona."""

    persona: str
    event: str
    address: str
    changes: list[_TraitChange]

    @property
    def unit(self) -> _Unit:
        return self.persona, self.event


@dataclass(frozen=True)
class _PersonaView:
    """A persona with its story of each event that has valid sheets."""

    name: str
    factors: str
    description: str | None
    stories: dict[str, _Story]


@dataclass(frozen=True)
class _PairView:
    """An event-trait pair with its personas' stories, ordered by that trait's change."""

    pair: Pair
    stories: list[_Story]

    @property
    def column(self) -> int:
        return TRAITS.index(self.pair["trait"])

    @property
    def n_left_out(self) -> int:
        is_whole = len(self.stories) <= _MOST_PERSONAS_OF_A_PAIR
        return 0 if is_whole else len(self.stories) - 2 * _PERSONAS_AT_EACH_END

    @property
    def listed(self) -> list[list[_Story]]:
        """The stories that are listed, in two parts if some are left out between them."""
        if not self.n_left_out:
            return [self.stories]
        return [self.stories[:_PERSONAS_AT_EACH_END], self.stories[-_PERSONAS_AT_EACH_END:]]


def run_page(run: ScoredRun, texts: RunTexts, site: PlaceInSite | None = None) -> str:
    """One run's page. In a `site` it links back to the leaderboard."""
    name, pairs = run_name(run.score, run.name), run.score.to_dict()["pairs"]
    personas = list(_persona_views(run.changes, texts.personas))
    pair_views = [_pair_view(pair, run.changes, personas) for pair in pairs]
    stored = _most_changed_first(texts.reflections, pair_views)
    page_with = partial(
        render,
        "run.html",
        title=str(name),
        name=name,
        run=run,
        site=site,
        what_was_measured=what_was_measured(run.score),
        key_figures=_key_figures(run.score, site),
        axis=Axis.holding([run.score]),
        details=RunDetails.of(run),
        pairs_table=pairs_table(pairs),
        courses=list(course_views(run.score)),
        pairs=pair_views,
        personas=personas,
        stored=stored,
        missing=texts.missing[:_MOST_MISSING_SHEETS],
        missing_counts=Counter(sheet.status for sheet in texts.missing),
        longest_reply=_LONGEST_MISSING_REPLY,
    )
    room = _MOST_BYTES - _size_of(page_with(reflections={}))
    return page_with(reflections=_fitting(stored, max(room, _LEAST_BYTES_OF_REFLECTIONS)))


def _key_figures(score: Score, site: PlaceInSite | None) -> list[tuple[str, str, str]]:
    figures = key_figures(score)
    if site is None or site.quotes_published:
        return figures
    # The usual yardstick of the composite is the range of the paper's models.
    composite, meaning = explained("bfi_adapt")
    return [(name, value, meaning if name == composite else text) for name, value, text in figures]


def _persona_views(changes: Changes, personas: Mapping[str, Persona]) -> Iterator[_PersonaView]:
    ratings = np.arange(1, changes.highest + 1)
    # A unit's table of counts holds its persona's baseline, as the sums of its rows.
    before = changes.tables.sum(axis=-1) @ ratings
    sums = np.stack([before, before + changes.sums, changes.sums], axis=-1)
    means = sums / changes.n_items[:, None]
    cell_of = partial(_trait_change, bfi_point=changes.bfi_point)
    for row, name in enumerate(changes.personas):
        stories = {}
        for column, event in enumerate(changes.events):
            if changes.is_unit[row, column]:
                by_trait = (means[row, column], changes.moves[row, column], changes.priors[column])
                cells = [*map(cell_of, *(each.tolist() for each in by_trait))]
                stories[event] = _Story(name, event, address("persona", name, event), cells)
        factors = ", ".join(filter(None, (levels[row] for levels in changes.factors.values())))
        description = personas[name].description if name in personas else None
        yield _PersonaView(name, factors, description, stories)


def _trait_change(means: Sequence[float], move: int, prior: int, bfi_point: float) -> _TraitChange:
    before, after, change = means
    return _TraitChange(
        decimal(before, 2),
        decimal(after, 2),
        decimal(change, 2, "+") + marks({"direction": _DIRECTION_OF_A_MOVE[prior * move]}),
        shade_of(change / (_DEEPEST_OWN_CHANGE * bfi_point), prior),
    )


def _pair_view(pair: Pair, changes: Changes, personas: Sequence[_PersonaView]) -> _PairView:
    """The furthest in people's direction come first, or the largest rises if none is known."""
    event = pair["event"]
    sums = changes.sums[:, changes.events.index(event), TRAITS.index(pair["trait"])]
    order = np.argsort(-(pair["prior"] or 1) * sums, kind="stable")
    stories = (personas[row].stories.get(event) for row in order)
    return _PairView(pair, [story for story in stories if story])


def _most_changed_first(reflections: _Reflections, pairs: Sequence[_PairView]) -> _Reflections:
    """The reflections of scored units, by how near each is to either end of any pair's order."""
    places = sorted(
        (min(place, len(view.stories) - 1 - place), story.unit)
        for view in pairs
        for place, story in enumerate(view.stories)
    )
    return {unit: reflections[unit] for _, unit in places if unit in reflections}


def _fitting(reflections: _Reflections, room: int) -> _Reflections:
    """The reflections that fit into so many bytes of a page, taken in their order."""
    kept = {}
    for unit, (text, is_cut_off) in reflections.items():
        # Its heading and the links to it repeat the names.
        size = _size_of(escape(text)) + _BYTES_AROUND_A_REFLECTION + 8 * len(address(*unit))
        if size <= room:
            kept[unit] = text, is_cut_off
            room -= size
    return kept


def _size_of(text: str) -> int:
    return len(text.encode(errors="replace"))
