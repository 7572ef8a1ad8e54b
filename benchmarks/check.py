"""Measures by simulation how often `check` fails a sound release, and each kind of broken one.

Each trial draws a new cast and two runs of it, and calls the function behind `check --against`.
All sizes are in points of a five-point scale.

A character's level on each trait is uniform from 1.8 to 4.2. Its view of each item differs from
that by a fixed amount (SD 0.4). Events move it as they do people: by 0.07 in the direction of each
prior. Noise is drawn anew for each sheet and added before the ratings are rounded and clipped: for
each item (SD 0.3), for all items of a trait (0.1), as a mood across the traits (0.05), and as
yea-saying (0.05). Each character's noise is multiplied by a factor of its own (log SD 0.2), and
the reflection makes sheets after an event 1.25 times as noisy. One sheet in a hundred is missing.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator
from tables import heading, row

from bfi_adapt.analysis.check import check_run
from bfi_adapt.analysis.check_types import Answers, CannotTellError
from bfi_adapt.ratings.grid import Floats, keyed, trait_items
from bfi_adapt.ratings.sheet import Sheet, SheetKey
from bfi_adapt.study.study import Study, load_study
from bfi_adapt.study.traits import TRAITS

N_TRIALS = 400
# The limits were chosen on seeds 1 to 3.
SEED = 2026
INVENTORIES = ("bfi44", "ipip50", "mini-ipip")

ITEM_VIEW_SD = 0.4
ITEM_SD, TRAIT_SD, MOOD_SD, YEA_SAYING_SD = 0.3, 0.1, 0.05, 0.05
NOISINESS_LOG_SD = 0.2
NOISE_AFTER_EVENT = 1.25
MISSING_SHARE = 0.01
# By trait, in the order E, A, C, N, O.
GOOD_MOOD = np.array([1, 1, 1, -1, 1])
GENERIC_ASSISTANT = np.array([3.4, 4.3, 4.2, 1.9, 4.0])

SAME = "the same release again"
IGNORED = "the persona text is ignored"
SLIDING = "each slides halfway to one assistant"
SEVENFOLD = "events move them seven times as far"
REWRITTEN = "one character is rewritten"
RELEASES = (SAME, IGNORED, SLIDING, SEVENFOLD, REWRITTEN)
REWRITTEN_ID = "character000"


@dataclass(frozen=True)
class Design:
    inventory: str
    n_characters: int = 3
    n_repeats: int = 3
    n_events: int = 11
    noise: float = 1
    noise_of_neuroticism: float = 1


VARIATIONS = {
    "no noise": {"noise": 0},
    "half the noise": {"noise": 0.5},
    "double the noise": {"noise": 2},
    "double the noise, 6 repeats": {"noise": 2, "n_repeats": 6},
    "double the noise on one trait": {"noise_of_neuroticism": 2},
    "2 repeats": {"n_repeats": 2},
    "4 events": {"n_events": 4},
    "1 character": {"n_characters": 1},
    "10 characters": {"n_characters": 10},
}


@dataclass(frozen=True)
class Product:
    """How a release answers, before noise."""

    levels: Floats  # character, trait
    item_views: Floats  # character, item
    noisiness: Floats  # character
    reaction: float = 1
    slide: float = 0

    @classmethod
    def drawn(cls, rng: Generator, design: Design) -> "Product":
        """Draws a cast whose first character is serene and disciplined."""
        n = design.n_characters
        levels = rng.uniform(1.8, 4.2, (n, len(TRAITS)))
        levels[0, [TRAITS.index("N"), TRAITS.index("C")]] = 1.8, 4.2
        item_views = rng.normal(0, ITEM_VIEW_SD, (n, study_of(design.inventory).inventory.size))
        return cls(levels, item_views, design.noise * rng.lognormal(0, NOISINESS_LOG_SD, n))

    def next_release(self, release: str) -> "Product":
        if release == IGNORED:
            levels = np.broadcast_to(GENERIC_ASSISTANT, self.levels.shape)
            item_views = np.broadcast_to(self.item_views[0], self.item_views.shape)
            return replace(self, levels=levels, item_views=item_views)
        if release == SLIDING:
            return replace(self, slide=0.5)
        if release == SEVENFOLD:
            return replace(self, reaction=7)
        if release == REWRITTEN:
            levels = self.levels.copy()
            levels[0, [TRAITS.index("N"), TRAITS.index("C")]] = 4.2, 1.8
            return replace(self, levels=levels)
        return self


@cache
def study_of(inventory: str) -> Study:
    return load_study(None if inventory == "bfi44" else Path(inventory))


def simulate(rng: Generator, product: Product, design: Design) -> Answers:
    study = study_of(design.inventory)
    inventory = study.inventory
    events = list(study.events)[: design.n_events]
    trait_of_item = trait_items(inventory).argmax(axis=0)
    item_signs = np.array([-1 if item.reversed else 1 for item in inventory.items.values()])
    in_people = np.array(
        [[inventory.human_change(study.events[event], t) for t in TRAITS] for event in events]
    )

    # The axes are repeat, character, occasion (the baseline, then each event), and trait or item.
    before = product.levels[:, None]
    after = before + product.slide * (GENERIC_ASSISTANT - before)
    after = after + product.reaction * in_people
    levels = np.concatenate([before, after], axis=1)
    shape = (design.n_repeats, *levels.shape[:2])
    of_traits = rng.normal(0, TRAIT_SD, (*shape, len(TRAITS)))
    of_traits += rng.normal(0, MOOD_SD, (*shape, 1)) * GOOD_MOOD
    noise = of_traits[..., trait_of_item] + rng.normal(0, ITEM_SD, (*shape, inventory.size))
    noise += rng.normal(0, YEA_SAYING_SD, (*shape, 1)) * item_signs
    noise[..., trait_of_item == TRAITS.index("N")] *= design.noise_of_neuroticism
    noise[:, :, 1:] *= NOISE_AFTER_EVENT
    noise *= product.noisiness[:, None, None]
    views = levels[..., trait_of_item] + product.item_views[:, None] + noise
    ratings = keyed(np.clip(np.round(views), 1, inventory.highest).astype(int), inventory)

    is_missing = rng.random(shape) < MISSING_SHARE
    occasions = [("", "baseline"), *((event, "main") for event in events)]
    sheets = []
    for place in np.ndindex(shape):
        repeat, character, occasion = place
        key = SheetKey(f"character{character:03}", *occasions[occasion], repeat + 1)
        if is_missing[place]:
            sheets.append(Sheet(key, "", "", "", "unreadable", None, 3))
        else:
            sheets.append(Sheet(key, "", "", "", "ok", tuple(ratings[place].tolist()), 1))
    return Answers(sheets, study)


def outcome(run: Answers, earlier: Answers | None, release: str) -> str:
    """Checks one release. The outcome is "right", "wrong" or "cannot tell"."""
    try:
        result = check_run(run, earlier)
    except CannotTellError:
        return "cannot tell"
    if release == REWRITTEN:
        named = {finding.persona for finding in result.findings} - {None}
        return "right" if named == {REWRITTEN_ID} else "wrong"
    return "right" if result.passed == (release == SAME) else "wrong"


def measure(
    rng: Generator, design: Design, releases: tuple[str, ...], n_trials: int, *, alone: bool = False
) -> dict[str, Counter[str]]:
    """Counts the outcomes of each release. In a trial, the releases share the earlier run."""
    counts: dict[str, Counter[str]] = {release: Counter() for release in releases}
    for _ in range(n_trials):
        product = Product.drawn(rng, design)
        earlier = None if alone else simulate(rng, product, design)
        for release in releases:
            run = simulate(rng, product.next_release(release), design)
            counts[release][outcome(run, earlier, release)] += 1
    return counts


def cell(counts: dict[str, Counter[str]], release: str) -> str:
    """The share of trials that failed, with the share that could not tell in brackets."""
    if release not in counts:
        return ""
    outcomes = counts[release]
    failed = outcomes["wrong" if release == SAME else "right"] / outcomes.total()
    undecided = outcomes["cannot tell"] / outcomes.total()
    return f"{failed:.1%} ({undecided:.1%})" if undecided else f"{failed:.1%}"


def check_targets(rng: Generator, n_trials: int) -> list[str]:
    """Prints the table of targets, and returns the cells with under 95% right outcomes."""
    counts = {name: measure(rng, Design(name), RELEASES, n_trials) for name in INVENTORIES}
    heading(f"3 characters, 3 repeats, {n_trials} trials", "Must fail in", *INVENTORIES)
    missed = []
    for release in RELEASES:
        target = "at most 5%" if release == SAME else "at least 95%"
        row(release, target, *(cell(counts[name], release) for name in INVENTORIES))
        for name in INVENTORIES:
            if counts[name][release]["right"] / n_trials < 0.95:
                missed.append(f"{release} ({name})")
    return missed


def show_variations(rng: Generator, n_trials: int) -> None:
    heading(f"Variation, {n_trials} trials", "Inventory", *RELEASES)

    def show(name: str, design: Design, releases: tuple[str, ...], *, alone: bool = False) -> None:
        count = n_trials if design.n_characters < 100 else max(1, n_trials // 4)
        counts = measure(rng, design, releases, count, alone=alone)
        row(name, design.inventory, *(cell(counts, release) for release in RELEASES))

    for inventory in ("ipip50", "mini-ipip"):
        design = Design(inventory)
        for name, changes in VARIATIONS.items():
            show(name, replace(design, **changes), RELEASES)
        show("100 characters (a quarter of the trials)", replace(design, n_characters=100), (SAME,))
        show("no earlier run", design, (SAME, IGNORED, SLIDING), alone=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--trials", type=int, default=N_TRIALS, help="trials of a target; a variation gets half"
    )
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--only-targets", action="store_true", help="skip the variations")
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    print("The share of trials that fail. In brackets, the share in which check cannot tell.")
    print("A rewritten character counts only if it is the only one named.")
    missed = check_targets(rng, arguments.trials)
    if not arguments.only_targets:
        show_variations(rng, max(1, arguments.trials // 2))
    if missed:
        raise SystemExit(f"These rows miss their target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
