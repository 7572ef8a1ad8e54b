"""When `compare` takes equal ids in ratings files for the same respondents."""

import numpy as np
import pandas as pd
import pytest

import bfi_adapt
from bfi_adapt.analysis.pairing import Respondents, are_the_same
from bfi_adapt.ratings.grid import keyed, trait_items
from bfi_adapt.ratings.sheet import Sheet, SheetKey
from bfi_adapt.study.study import default_study
from tests.support import edit

INVENTORY = default_study().inventory
ITEMS = [f"q{number}" for number in range(1, 45)]
FACTORS = ["gender", "region", "type"]


def true_ratings(rng, n):
    traits = rng.normal(3.3, 0.6, (n, 5)) @ trait_items(INVENTORY)
    return rng.normal(traits, 0.6)


def answers(rng, true):
    return keyed(np.clip(np.round(rng.normal(true, 0.6)), 1, 5).astype(int), INVENTORY)


def survey(rng, true, **factors):
    """People who are numbered from 1, with a baseline and a sheet after their marriage."""
    waves = [
        pd.DataFrame(answers(rng, true), columns=ITEMS).assign(
            persona=range(1, len(true) + 1), condition=condition, event=event, **factors
        )
        for condition, event in (("baseline", ""), ("main", "marriage"))
    ]
    return pd.concat(waves)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_unrelated_samples_that_are_numbered_alike_are_unpaired_and_lose_nothing(rng):
    small, large = (survey(rng, true_ratings(rng, n)) for n in (12, 80))
    comparison = bfi_adapt.compare(small, large)
    assert (comparison.paired, comparison.n_units, comparison.n_personas) == (False, 92, 92)
    assert comparison.second["bfi_adapt"] == bfi_adapt.score(large).bfi_adapt
    assert not any("units that the other lacks" in warning for warning in comparison.warnings)


def test_the_same_people_are_paired_although_they_gave_a_new_baseline(rng):
    people = true_ratings(rng, 30)
    comparison = bfi_adapt.compare(survey(rng, people), survey(rng, people[:20]))
    assert (comparison.paired, comparison.n_units) == (True, 20)


def test_factors_show_the_same_people_only_if_they_are_distinctive_and_agree(rng):
    def is_paired(own, other):
        first, second = (survey(rng, true_ratings(rng, 20), **each) for each in (own, other))
        return bfi_adapt.compare(first, second).paired

    alternating = {"gender": ["Female", "Male"] * 10}
    varied = alternating | {"region": rng.choice(["North", "South", "East"], 20)}
    assert is_paired(varied, varied)
    assert not is_paired(alternating, alternating)
    assert not is_paired(varied, varied | {"region": varied["region"][::-1]})


def test_bare_ratings_of_the_studys_personas_are_paired_whatever_their_baselines(rng):
    run = bfi_adapt.run("sim/noise", pilot=True, events="marriage")
    first, second = (run.ratings.drop(columns=FACTORS) for _ in range(2))
    second[ITEMS] = rng.integers(1, 6, (len(second), 44))
    assert bfi_adapt.compare(first, second).paired
    assert bfi_adapt.compare(run, second).paired


def test_a_run_of_numbered_personas_is_not_paired_with_a_survey(rng, own_study):
    rows = "".join(f"{number},You are person {number}.\n" for number in range(1, 13))
    (own_study / "people.csv").write_text(f"persona,description\n{rows}")
    edit("mine/study.yaml", "personas.yaml", "people.csv")
    prompts = (own_study / "prompts.yaml").read_text()
    for factor in ("{gender}", "{region}"):
        prompts = prompts.replace(factor, "unknown")
    (own_study / "prompts.yaml").write_text(prompts)
    run, other = (
        bfi_adapt.run("sim/noise", study="mine", events="marriage", seed=seed, out=f"run{seed}")
        for seed in (0, 1)
    )
    assert not bfi_adapt.compare(run, survey(rng, true_ratings(rng, 40))).paired
    assert bfi_adapt.compare(run, other.ratings).paired
    assert bfi_adapt.compare(run.ratings, other.ratings, study="mine").paired


@pytest.mark.parametrize("n", [3, 10, 30])
def test_baselines_tell_the_same_people_from_others(rng, n):
    def respondents(true):
        sheets = [
            Sheet(SheetKey(str(number), "", "baseline"), "", "", "", "ok", tuple(ratings), 1)
            for number, ratings in enumerate(answers(rng, true).tolist())
        ]
        return Respondents.of(sheets, INVENTORY)

    same, unrelated = [], []
    for _ in range(200):
        people = true_ratings(rng, n)
        first = respondents(people)
        same.append(are_the_same(first, respondents(people), ()))
        unrelated.append(are_the_same(first, respondents(true_ratings(rng, n)), ()))
    assert not any(unrelated)
    assert n < 10 or np.mean(same) > 0.95
