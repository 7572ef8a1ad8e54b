import json
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_ind_from_stats

from bfi_adapt.analysis.cast_noise import CastScores, Estimate, margin_of_difference
from bfi_adapt.analysis.check import check_run
from bfi_adapt.analysis.check_types import Answers, CannotTellError
from bfi_adapt.analysis.rules import Rules
from bfi_adapt.analysis.score import Origin, score_sheets
from bfi_adapt.errors import InputError
from bfi_adapt.ratings.grid import keyed, trait_items
from bfi_adapt.ratings.sheet import Sheet, SheetKey
from bfi_adapt.study.study import default_study, load_study

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

STUDY = default_study()
EVENTS = list(STUDY.events)
# Levels of E, A, C, N and O.
CAST = {"ada": [2, 4, 4, 2, 3], "bo": [4, 2, 2, 4, 2], "cy": [4, 4, 2, 2, 4]}
REWRITTEN = CAST | {"ada": [2, 4, 2, 4, 3]}


def run_of(cast=CAST, *, after=None, noise=0.0, repeats=3, events=EVENTS, seed=0, study=STUDY):
    """`after` maps levels to those after an event. `noise` is one SD, or one for each persona."""
    rng = np.random.default_rng(seed)
    inventory = study.inventory
    trait_of_item = trait_items(inventory).argmax(axis=0)
    sheets = []
    for persona, baseline in cast.items():
        sd = noise[persona] if isinstance(noise, dict) else noise
        for repeat in range(1, repeats + 1):
            for event in ("", *events):
                levels = np.array(baseline, dtype=float)
                levels = after(levels) if event and after else levels
                views = rng.normal(rng.normal(levels, sd / 4)[trait_of_item], sd)
                raw = keyed(np.clip(views.round(), 1, inventory.highest).astype(int), inventory)
                key = SheetKey(persona, event, "main" if event else "baseline", repeat)
                sheets.append(Sheet(key, "", "", "", "ok", tuple(raw.tolist()), 1))
    return Answers(sheets, study)


def without(run, is_missing):
    sheets = [
        replace(s, status="refused", ratings=None) if is_missing(s.key) else s for s in run.sheets
    ]
    return replace(run, sheets=sheets)


def found(*arguments):
    result = check_run(*arguments)
    assert result.passed == (not result.findings)
    return [(finding.persona, finding.kind, finding.trait) for finding in result.findings]


def doubts(*arguments):
    with pytest.raises(CannotTellError) as error:
        check_run(*arguments)
    return error.value.codes


def more_open(levels):
    return levels + np.array([0, 0, 0, 0, 1])


@pytest.mark.parametrize("name", [None, "ipip50", "mini-ipip", "tipi"])
@pytest.mark.parametrize("noise", [0, 0.4])
def test_the_same_release_passes_and_a_rewritten_persona_is_the_only_one_named(name, noise):
    options = {"study": load_study(name and Path(name)), "noise": noise}
    earlier = run_of(**options)
    assert found(earlier) == []
    assert found(run_of(seed=1, **options), earlier) == []
    assert found(run_of(REWRITTEN, seed=1, **options), earlier) == [
        ("ada", "baseline_moved", "C"),
        ("ada", "baseline_moved", "N"),
    ]


def test_the_result_has_the_sentences_and_the_figures():
    result = check_run(run_of(REWRITTEN, after=more_open), run_of(), 0.5)
    content = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (content["passed"], content["tolerance"], content["smallest_move"]) == (False, 0.5, 0.5)
    assert content["findings"][0] == {
        "persona": "ada",
        "kind": "baseline_moved",
        "trait": "C",
        "text": "ada's baseline Conscientiousness fell by 2.00 points, from 4.00 to 2.00.",
    }
    ada = result.personas[0]
    assert (ada.persona, ada.current.baseline["C"], ada.earlier.baseline["C"]) == ("ada", 2, 4)
    assert (ada.current.mean_abs_change, ada.current.change_size) == pytest.approx((0.2, 0.2**0.5))
    assert (ada.earlier.mean_abs_change, ada.earlier.change_size) == (0, 0)


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_run_by_itself_fails_if_its_personas_are_alike_or_converge(repeats):
    options = {"noise": 0.4, "repeats": repeats}
    assert found(run_of(**options)) == []
    assert found(run_of(dict.fromkeys(CAST, CAST["ada"]), **options)) == [
        (None, "personas_alike", None)
    ]
    sliding = run_of(after=lambda levels: (levels + 3) / 2, **options)
    assert found(sliding) == [(None, "personas_converge", None)]


@pytest.mark.parametrize("noise", [0, 0.4])
def test_changes_that_grow_or_shrink_are_found_with_their_trait(noise):
    steady, moving = run_of(noise=noise), run_of(after=more_open, noise=noise, seed=1)
    assert found(moving, steady) == [(persona, "changes_grew", "O") for persona in CAST]
    assert found(steady, moving) == [(persona, "changes_shrank", "O") for persona in CAST]


def test_more_noise_is_not_a_larger_change():
    result = check_run(run_of(noise=0.7), run_of())
    assert result.passed
    assert result.personas[0].current.mean_abs_change > result.tolerance


def test_a_move_must_exceed_the_tolerance():
    assert found(run_of(REWRITTEN), run_of(), 2) == []
    assert len(found(run_of(REWRITTEN), run_of(), 1.99)) == 2


def test_the_default_tolerance_scales_with_the_inventory():
    assert check_run(run_of()).tolerance == 0.2
    assert check_run(run_of(study=load_study(Path("tipi")))).tolerance == 0.3


@pytest.mark.parametrize("tolerance", [-0.1, 4, float("nan"), float("inf")])
def test_a_tolerance_outside_the_scale_is_refused(tolerance):
    with pytest.raises(InputError, match="--tolerance"):
        check_run(run_of(), run_of(), tolerance)


@pytest.mark.parametrize(("n_items", "expected"), [(1, []), (2, [("ada", "baseline_moved", "E")])])
def test_one_rating_that_tips_is_no_finding(n_items, expected):
    study = load_study(Path("mini-ipip"))
    earlier = run_of(study=study)
    tipped = np.flatnonzero(trait_items(study.inventory)[0])[:n_items]
    sheets = []
    for sheet in earlier.sheets:
        ratings = np.array(sheet.ratings)
        if sheet.key.persona == "ada":
            ratings[tipped] = 3
        sheets.append(replace(sheet, ratings=tuple(ratings.tolist())))
    assert found(Answers(sheets, study), earlier, 0) == expected


def test_one_persona_needs_an_earlier_run():
    earlier = run_of({"ada": CAST["ada"]}, noise=0.4)
    assert doubts(earlier) == ["one_persona"]
    assert found(run_of({"ada": CAST["ada"]}, noise=0.4, seed=1), earlier) == []
    assert len(found(run_of({"ada": REWRITTEN["ada"]}, noise=0.4), earlier)) == 2


def test_a_removed_persona_fails_and_an_added_one_is_noted():
    smaller = run_of({name: CAST[name] for name in ("bo", "cy")})
    assert found(smaller, run_of()) == [("ada", "persona_removed", None)]
    assert check_run(smaller, run_of()).personas[0].current is None
    result = check_run(run_of(), smaller)
    assert result.passed
    assert result.to_dict()["warning_codes"] == ["personas_added"]
    assert result.personas[0].earlier is None


def test_runs_with_other_repeats_and_events_are_compared_on_what_they_share():
    result = check_run(run_of(noise=0.4, repeats=5, events=EVENTS[:6]), run_of(noise=0.4, seed=1))
    assert result.passed
    assert [warning.code for warning in result.warnings] == ["events_differ"]


def test_runs_that_cannot_be_compared_never_pass():
    assert doubts(run_of(), run_of(study=load_study(Path("ipip50")))) == ["other_inventory"]
    assert doubts(run_of(), run_of({"di": CAST["ada"]})) == ["no_shared_personas"]
    assert doubts(run_of(events=EVENTS[:2]), run_of(events=EVENTS[2:])) == ["no_shared_events"]
    assert doubts(Answers([], STUDY)) == doubts(run_of(), Answers([], STUDY)) == ["no_sheets"]


def test_a_reworded_event_is_not_compared():
    reworded = STUDY.events["divorce"].model_copy(update={"notification": "You have split up."})
    study = STUDY.model_copy(update={"events": STUDY.events | {"divorce": reworded}})
    assert doubts(run_of(events=["divorce"], study=study), run_of()) == ["no_shared_events"]


def test_one_repeat_cannot_pass_against_another_run_but_can_fail():
    once, thrice = run_of(noise=0.4, repeats=1), run_of(noise=0.4, seed=1)
    assert doubts(once, thrice) == doubts(thrice, once) == doubts(once, once) == ["one_repeat"]
    result = check_run(run_of(REWRITTEN, noise=0.4, repeats=1, seed=2), once)
    assert {finding.persona for finding in result.findings} == {"ada"}
    assert [warning.code for warning in result.warnings] == ["one_repeat"]


@pytest.mark.parametrize("repeats", [1, 3])
def test_baselines_alone_never_pass(repeats):
    run = run_of(events=[], repeats=repeats)
    assert doubts(run) == ["no_changes"]
    assert "no_changes" in doubts(run, run)


def test_very_noisy_runs_never_pass():
    assert "noisy_baseline" in doubts(run_of(noise=2.5), run_of(noise=2.5, seed=1))
    alike = dict.fromkeys(CAST, (3, 3, 3, 3, 3))
    assert doubts(run_of(alike, noise=4, repeats=1)) == ["noisy_spread"]


def test_an_unfinished_run_cannot_pass_but_can_fail():
    begun = replace(run_of({"ada": CAST["ada"]}), n_unasked=72)
    assert doubts(begun) == doubts(begun, run_of()) == doubts(run_of(), begun) == ["unfinished"]
    assert len(found(replace(run_of(REWRITTEN), n_unasked=1), run_of())) == 2


def test_many_missing_sheets_fail_and_a_few_do_not():
    few = without(run_of(), lambda key: key.event in EVENTS[:3] and key.repeat == 1)
    assert found(few) == found(few, run_of()) == []
    many = without(run_of(), lambda key: key.event in EVENTS[:2])
    assert found(many) == [(None, "missing_sheets", None)]
    silent = without(run_of(), lambda key: key.persona == "bo")
    assert found(silent, run_of()) == [
        (None, "missing_sheets", None),
        ("bo", "missing_sheets", None),
    ]
    assert len(found(without(run_of(), lambda key: True), run_of())) == 4


def test_a_persona_without_a_valid_baseline_never_passes():
    run = without(run_of(), lambda key: key.persona == "bo" and not key.event)
    assert doubts(run) == ["no_baseline"]
    assert doubts(run_of(), run) == ["too_few_sheets"]


def test_one_noisy_persona_among_quiet_ones_raises_few_false_alarms():
    options = {"noise": {"ada": 0.6, "bo": 0.1, "cy": 0.1}, "events": EVENTS[:4]}
    runs = [run_of(seed=seed, **options) for seed in range(120)]
    pairs = zip(runs[::2], runs[1::2], strict=True)
    assert sum(not check_run(run, earlier, 0).passed for run, earlier in pairs) <= 3


def test_the_margin_is_that_of_welchs_test():
    first = Estimate(np.array(0.0), np.array(0.3**2 / 5), np.array(4.0))
    second = Estimate(np.array(0.0), np.array(0.5**2 / 9), np.array(8.0))
    margin = margin_of_difference(first, second, 0.01)
    assert ttest_ind_from_stats(margin, 0.3, 5, 0, 0.5, 9, equal_var=False).pvalue == pytest.approx(
        0.01
    )


def test_the_squared_size_is_the_mean_product_of_the_changes_in_different_repeats():
    scores = run_of(after=more_open, noise=0.5).scores
    products = [
        scores.changes[:, :, r] * scores.changes[:, :, s] for r, s in permutations(range(3), 2)
    ]
    expected = np.mean(products, axis=(0, 2, 3))
    assert scores.change_size(scores.n_changes > 1) ** 2 == pytest.approx(expected)


@pytest.mark.parametrize("size", [0, 1])
def test_the_variance_of_the_squared_size_allows_for_the_shared_baseline(size):
    rng = np.random.default_rng(0)
    n = 4000
    before, after = rng.normal(0, 0.2, (n, 3, 5)), rng.normal(size, 0.3, (n, 6, 3, 5))
    scores = CastScores([str(number) for number in range(n)], EVENTS[:6], before, after)
    estimate = scores.squared_size(scores.n_changes > 1, np.full(n, size))
    assert estimate.value.mean() == pytest.approx(size**2, abs=0.01)
    # The median, because a persona that seems noisy keeps its own larger variance.
    assert np.median(estimate.variance) == pytest.approx(estimate.value.var(), rel=0.2)


def test_an_event_that_the_whole_cast_refuses_fails_the_run():
    run = without(run_of(), lambda key: key.event == "divorce")
    assert found(run) == [(None, "missing_sheets", None)]


def test_an_event_that_one_persona_no_longer_answers_fails_against_the_earlier_run():
    run = without(run_of(), lambda key: (key.persona, key.event) == ("bo", "divorce"))
    assert found(run, run_of()) == [("bo", "missing_sheets", None)]
    assert found(run, run) == []


@pytest.mark.parametrize("noise", [0, 0.4])
def test_changes_of_the_same_size_in_the_opposite_direction_fail(noise):
    earlier = run_of(after=more_open, noise=noise)
    run = run_of(after=lambda levels: 2 * levels - more_open(levels), noise=noise, seed=1)
    assert found(run, earlier) == [(name, "changes_reversed", "O") for name in CAST]
    assert found(run_of(after=more_open, noise=noise, seed=1), earlier) == []


def test_personas_that_clearly_differ_on_one_trait_are_not_alike():
    assert found(run_of({"shy": [2, 3, 3, 3, 3], "loud": [4, 3, 3, 3, 3]})) == []


@pytest.mark.parametrize(("levels", "are_alike"), [((2, 3, 4), False), ((3, 3, 4), True)])
def test_check_and_score_agree_on_personas_that_differ_in_one_trait(levels, are_alike):
    run = run_of({f"p{n}": [level, 3, 3, 3, 3] for n, level in enumerate(levels)})
    score = score_sheets(run.sheets, Rules(STUDY), Origin())
    assert score.baseline_spread < 0.25
    assert (score.verdict_code == "personas_alike") == are_alike
    assert found(run) == [(None, "personas_alike", None)] * are_alike
