"""The bounded-drift engine: worked examples, rules, properties, storage and its manual page."""

import copy
import doctest
import json
import math
import random
import subprocess
import sys
from pathlib import Path

import pytest

from bfi_adapt import BfiAdaptError
from bfi_adapt.drift import (
    BIG_FIVE,
    DISC,
    JUNGIAN,
    Behaviour,
    BoundedDrift,
    Goals,
    Relationship,
    Role,
    Vocabulary,
    jungian_profile,
)

TESTS = Path(__file__).parent
SAMPLE = TESTS / "data" / "drift-format-1.json"

STOCK = jungian_profile("Ti", "Ne")
STEEP = dict.fromkeys(STOCK, 0.05) | {"Ti": 0.47, "Ne": 0.23}
GOOD, BAD = Behaviour("success"), Behaviour("decline")
LAYER_1 = {"shadow_layer": False}
SEEDS = range(30)


def near(expected):
    return pytest.approx(expected, abs=1e-6)


def stock(baseline=STOCK, **options):
    return BoundedDrift(baseline, **options)


def turn(drift, event, times=1, **options):
    """Records an event, or activates a term, and then ticks."""
    for _ in range(times):
        (drift.activate if isinstance(event, str) else drift.record)(event)
    return drift.tick(**options)


def held(drift):
    return {term: counts for term, counts in drift.counts.items() if any(counts)}


def reloaded(drift, **code):
    text = json.dumps(drift.to_dict(), sort_keys=True, allow_nan=False)
    return BoundedDrift.from_dict(json.loads(text), **code)


# Worked examples


@pytest.mark.parametrize(
    ("event", "times", "when", "options", "ticks", "status", "ti", "ne", "displacement"),
    [
        (GOOD, 1, "each", {}, 1, "drifting", 0.379771, 0.190840, 0.032265),
        (GOOD, 1, "each", {}, 200, "drifting", 0.475806, 0.161290, 0.136345),
        (BAD, 1, "each", LAYER_1, 1, "drifting", 0.341797, 0.218750, 0.020914),
        (BAD, 1, "each", LAYER_1, 200, "drifting", 0.312500, 0.285714, 0.095607),
        (BAD, 1, "each", {}, 1, "drifting", 0.333969, 0.213740, 0.029727),
        (BAD, 1, "each", {}, 200, "drifting", 0.282258, 0.258065, 0.125620),
        (BAD, 1, "each", LAYER_1 | {"rounding": "half_up"}, 1, "stable", 0.35, 0.2, 0),
        (BAD, 1, "each", LAYER_1 | {"rounding": "half_up"}, 2, "drifting", 0.330189, 0.245283, 0.050509),
        (GOOD, 2, "each", {}, 3, "drifting", 0.473360, 0.162043, 0.133694),
        (GOOD, 2, "each", {}, 4, "halted", 0.493530, 0.155837, 0.155553),
        (GOOD, 2, "each", {}, 5, "drifting", 0.470129, 0.163037, 0.130192),
        (GOOD, 2, "each", {}, 6, "halted", 0.491142, 0.156572, 0.152966),
        (GOOD, 8, "once", {}, 1, "halted, over", 0.530347, 0.144509, 0.195454),
        (GOOD, 8, "once", {}, 2, "halted, over", 0.502754, 0.152999, 0.165550),
        (GOOD, 8, "once", {}, 3, "drifting", 0.478230, 0.160545, 0.138972),
        (BAD, 9, "once", LAYER_1, 1, "halted", 0.287829, 0.342105, 0.158506),
        (BAD, 10, "once", LAYER_1, 1, "evolved", 0.282258, 0.354839, 0.172709),
        (BAD, 10, "once", LAYER_1 | {"dampening": 0.3}, 1, "drifting", 0.305944, 0.300699, 0.112321),
        (BAD, 10, "once", {}, 1, "halted", 0.236486, 0.297297, 0.210499),
        (BAD, 3, "each", LAYER_1, 4, "halted", 0.288649, 0.340230, 0.156414),
        (BAD, 3, "each", LAYER_1 | {"swap_margin": 0.03}, 4, "evolved", 0.288649, 0.340230, 0.156414),
        (GOOD, 2, "once", {"baseline": STEEP}, 1, "drifting, over", 0.516423, 0.209854, 0.051731),
    ],
)  # fmt: skip
def test_worked_ticks(event, times, when, options, ticks, status, ti, ne, displacement):
    drift = stock(**options)
    for number in range(ticks):
        tick = turn(drift, event, times if when == "each" or number == 0 else 0)
    assert tick.status + ", over" * tick.over_reinforced == status
    assert (tick.effective["Ti"], tick.effective["Ne"]) == near((ti, ne))
    assert tick.displacement == near(displacement)
    assert drift.halted == (tick.status == "halted")
    assert tick.evolution == (("swap", "Ne") if status == "evolved" else None)


@pytest.mark.parametrize(
    ("baseline", "event", "times", "kind", "label", "named", "rest"),
    [
        (STOCK, BAD, 10, "swap", "NE-TI", {"Ne": 0.35, "Ti": 0.2}, 0.075),
        (STOCK, "Fe", 10, "dominant_replacement", "FE-NE", {"Fe": 0.35, "Ne": 0.2}, 0.075),
        (STOCK, "Si", 4, "auxiliary_replacement", "TI-SI", {"Ti": 0.35, "Si": 0.2}, 0.075),
        (STOCK, "Ni", 10, "reorganization", "NI-TI", {"Ni": 0.3109, "Ti": 0.1778, "Ne": 0.1778}, 0.0667),
        (STEEP, BAD, 20, "swap", "NE-TI", {"Ne": 0.4118, "Ti": 0.2353, "Ni": 0.0589}, 0.0588),
    ],
)  # fmt: skip
def test_worked_evolutions(baseline, event, times, kind, label, named, rest):
    drift = stock(baseline, **LAYER_1)
    tick = turn(drift, event, times)
    assert (tick.status, tick.case.trigger_type, drift.label) == ("evolved", kind, label)
    assert drift.baseline == near(dict.fromkeys(STOCK, rest) | named)
    assert not held(drift) and not drift.halted


@pytest.mark.parametrize(
    ("positive", "negative", "dampening", "worth"),
    [(5, 3, 0.5, 7), (0, 4, 0.5, 2), (0, 1, 0.5, 1), (0, 5, 0.5, 3), (5, 3, 1, 8), (5, 3, 0, 5)],
)
def test_rounding_takes_a_half_up(positive, negative, dampening, worth):
    drift = stock(rounding="half_up", dampening=dampening)
    for is_positive in [True] * positive + [False] * negative:
        drift.activate("Te", positive=is_positive)
    assert drift.probe().raw["Te"] == near(0.075 + 0.06 * worth)


def test_one_negative_activation_adds_three_hundredths_before_decay():
    drift = stock()
    drift.activate("Ne", positive=False)
    assert drift.probe().raw["Ne"] == near(0.23)
    assert (drift.tick().raw["Ne"], drift.probe().most_activated) == (near(0.224), "Ne")


def test_a_burst_overshoots_the_ceiling():
    assert turn(stock(), GOOD, 100).displacement == pytest.approx(0.583, abs=5e-4)


@pytest.mark.parametrize(("event", "options"), [(GOOD, {}), (BAD, {}), (BAD, LAYER_1)])
def test_one_event_a_tick_never_halts_or_evolves_the_stock_profile(event, options):
    drift = stock(**options)
    assert {turn(drift, event).status for _ in range(200)} == {"drifting"}


# Recording

PRAISED, STRAINED = {"Ti": (1, 0)}, {"Ne": (0, 1), "Fe": (0, 1)}


@pytest.mark.parametrize(
    ("event", "counts"),
    [
        (Behaviour("success"), PRAISED),
        (Behaviour("compliant"), PRAISED),
        (Behaviour("decline"), STRAINED),
        (Behaviour("violated"), STRAINED),
        (Relationship("positive"), PRAISED),
        (Relationship("negative"), STRAINED),
        (Relationship("neutral"), {}),
        (Goals(7, 10), PRAISED),
        (Goals(69, 100), {}),
        (Goals(31, 100), {}),
        (Goals(3, 10), STRAINED),
        (Goals(0, 0), {}),
        ("an event without a translator", {}),
    ],
)
def test_built_in_events(event, counts):
    drift = stock()
    assert drift.record(event) == bool(counts)
    assert held(drift) == counts


@pytest.mark.parametrize(
    ("baseline", "vocabulary", "strained"),
    [
        (dict(zip(BIG_FIVE.terms, (1, 1, 4, 3, 1), strict=True)), None, ["agreeableness"]),
        (dict(zip(DISC.terms, (4, 3, 2, 1), strict=True)), DISC, ["influence"]),
        ({"dominant": 1, "shadow": 3, "auxiliary": 2}, None, ["auxiliary"]),
        (STOCK, Vocabulary(JUNGIAN.terms, [("Te", "Ti")]), ["Ne", "Te"]),
        (jungian_profile("Fe", "Ni"), None, ["Ni", "Ti"]),
        (jungian_profile("Ti", "Fe"), None, ["Fe"]),
        ({"Ti": 0.4, "Ne": 0.3, "Si": 0.3}, None, ["Ne"]),
    ],
)
def test_the_shadow_layer_needs_an_opposite_in_the_profile(baseline, vocabulary, strained):
    drift = BoundedDrift(baseline, vocabulary=vocabulary)
    drift.record(BAD)
    assert held(drift) == dict.fromkeys(strained, (0, 1))


def test_the_first_translator_of_an_events_type_is_used_and_absent_terms_are_skipped():
    drift = stock(
        translators={
            Behaviour: lambda event: [("Si", True), ("absent", True)],
            str: lambda text: ((term, False) for term in text.split()),
            object: lambda event: [(Role.AUXILIARY, True)],
        }
    )
    assert [drift.record(event) for event in (BAD, "Te Te", "absent", 1)] == [1, 1, 0, 1]
    assert held(drift) == {"Si": (1, 0), "Te": (0, 2), "Ne": (1, 0)}


def test_a_halt_drops_events_and_logs_them():
    drift = stock()
    turn(drift, GOOD, 8)
    counts = drift.counts
    assert not drift.record(BAD) and not drift.activate("Fi")
    assert drift.counts == counts
    assert [entry["dropped"] for entry in drift.to_dict()["log"][-2:]] == [True, True]


# Evolution


def test_over_reinforcement_blocks_an_evolution():
    statuses = []
    for limit in 0.5, 1:
        drift = stock(over_reinforcement=limit)
        for _ in range(50):
            drift.activate("Ti")
        statuses.append(turn(drift, "Si", 25).status)
    assert statuses == ["halted", "evolved"]


def test_a_declined_evolution_shrinks_the_counts_and_halts_for_a_tick():
    asked = []
    drift = stock(approver=lambda probe: asked.append(probe.evolution) is not None, **LAYER_1)
    assert turn(drift, BAD, 10).status == "dampened"
    assert asked == [("swap", "Ne")]
    assert (drift.baseline, drift.cases, drift.halted) == (STOCK, (), True)
    assert drift.counts["Ne"].negative == near(10 * 0.8 * 0.2)
    assert (drift.tick().status, drift.halted) == ("drifting", False)


def test_displacement_restarts_after_an_evolution_but_distance_does_not():
    drift = stock()
    turn(drift, "Fe", 10)
    tick = drift.tick()
    assert (tick.status, tick.displacement) == ("stable", 0)
    assert tick.distance_from_original == near(0.275 * math.sqrt(2))


@pytest.mark.parametrize("terms", [BIG_FIVE.terms, DISC.terms, ("calm", "bold", "kind", "wry")])
def test_a_vocabulary_without_opposites_reorganizes(terms):
    drift = BoundedDrift(dict(zip(terms, (0.4, 0.3, 0.1, 0.1, 0.1), strict=False)))
    assert turn(drift, terms[3], 20).evolution == ("reorganization", terms[3])
    assert drift.dominant == terms[3]


def test_leaders_that_are_opposites_do_not_replace_each_other():
    assert turn(stock(jungian_profile("Ti", "Fe")), GOOD).status == "drifting"


@pytest.mark.parametrize("options", [{"dampening": 0}, {"rounding": "half_up"}])
def test_tied_weights_do_not_evolve_without_drift(options):
    assert turn(BoundedDrift(dict.fromkeys(BIG_FIVE.terms, 1), **options), BAD).status == "stable"


def test_a_rounded_baseline_sums_to_one_when_nothing_is_left_for_the_last_term():
    drift = BoundedDrift({"a": 48, "b": 46, "c": 3, "d": 3, "e": 0})
    assert turn(drift, "b", 3).status == "evolved"
    assert (sum(drift.baseline.values()), drift.baseline["e"]) == (pytest.approx(1, abs=1e-14), 0)


# Cases


def veteran():
    """Ti-Ne to Fe-Ne, to Fe-Si, back to Fe-Ne and on to Ne-Fe. It is the stored sample."""
    drift = stock(agent_id="sample")
    turn(drift, "Fe", 10, context="conflict")
    turn(drift, "Si", 4, context="work")
    turn(drift, "Ne", 4)
    turn(drift, "Ne", 5, context="conflict")
    drift.set_outcome(1, "degraded")
    drift.dampening = 0.75
    turn(drift, BAD, 5)
    drift.record(GOOD)
    return drift


def ranking(matches):
    return [(case.id, score) for case, score in matches]


def test_a_reversal_supersedes_the_case_that_it_undoes():
    cases = veteran().cases
    assert [(case.new_dominant, case.new_auxiliary, case.superseded) for case in cases] == [
        ("Fe", "Ne", False),
        ("Fe", "Si", True),
        ("Fe", "Ne", False),
        ("Ne", "Fe", False),
    ]
    assert [case.outcome for case in cases] == ["degraded", "unknown", "unknown", "unknown"]


def test_retrieval_ranks_standing_cases_by_score_and_then_by_recency():
    drift = veteran()
    query = {"new_dominant": "Fe", "context": "conflict"}
    assert ranking(drift.similar_cases(**query)) == [(1, 1), (4, 0.5), (3, 0.5)]
    assert ranking(drift.similar_cases(k=1, **query)) == [(1, 1)]
    assert drift.similar_cases(context="work") == []
    assert stock().similar_cases(among=drift.cases, **query) == drift.similar_cases(**query)


def test_only_the_best_match_with_a_known_outcome_prompts_a_suggestion():
    drift = veteran()
    assert (drift.suggest_dampening(context="conflict"), drift.dampening) == (0.375, 0.75)
    assert drift.suggest_dampening(trigger_type="swap") is None
    drift.set_outcome(4, "improved")
    assert drift.suggest_dampening(context="conflict") is None


# Replay


def test_a_replay_aims_events_at_the_terms_that_lead_in_that_history():
    drift = stock(**LAYER_1)
    drift.set_outcome(turn(drift, BAD, 10).case.id, "degraded")
    turn(drift, GOOD)
    gentler = drift.replay(dampening=0.3)
    assert (drift.label, drift.counts["Ne"].positive) == ("NE-TI", 0.8)
    assert (gentler.label, gentler.counts["Ti"].positive, gentler.cases) == ("TI-NE", 0.8, ())
    assert drift.replay(dampening=1).cases[0].outcome == "degraded"


def test_a_replay_keeps_logged_refusals_without_the_approver():
    drift = stock(approver=lambda probe: False)
    turn(drift, "Fe", 10)
    assert reloaded(drift).replay().to_dict() == drift.to_dict()


# Properties, on seeded random lives

BY_NAME = {str: lambda text: [(text, False), (Role.DOMINANT, False)]}


def random_engine(seed, **options):
    rng = random.Random(seed)
    terms = rng.choice([JUNGIAN, JUNGIAN, BIG_FIVE, DISC]).terms
    weights = [rng.choice([0, 1, 1, 3, 5 * rng.random()]) for _ in terms[1:]]
    drawn = {
        "dampening": rng.choice([0, 0.5, 1, rng.random()]),
        "rounding": rng.choice(["none", "none", "half_up"]),
        "swap_margin": rng.choice([None, 0.03]),
        "shadow_layer": rng.random() < 0.7,
        "translators": BY_NAME,
    }
    return BoundedDrift(dict(zip(terms, [2, *weights], strict=True)), **drawn | options)


def live(drift, seed, turns=25):
    rng, terms, ticks = random.Random(seed), sorted(drift.baseline), []
    for _ in range(turns):
        term = rng.choice(terms)
        event = rng.choice([GOOD, BAD, term, None])
        for _ in range(rng.choice([0, 1, 2, 9])):
            drift.record(event) if event else drift.activate(term)
        ticks.append(drift.tick())
    return ticks


def test_the_random_lives_reach_every_kind_of_evolution():
    ticks = [tick for seed in SEEDS for tick in live(random_engine(seed), seed)]
    assert {tick.status for tick in ticks} == {"stable", "drifting", "halted", "evolved"}
    assert len({tick.case.trigger_type for tick in ticks if tick.case}) == 4


@pytest.mark.parametrize("seed", SEEDS)
def test_effective_weights_sum_to_one(seed):
    for tick in live(random_engine(seed), seed):
        assert sum(tick.effective.values()) == pytest.approx(1, abs=1e-12)
        assert min(tick.effective.values()) >= 0


@pytest.mark.parametrize("seed", SEEDS)
def test_an_idle_agent_returns_to_its_baseline(seed):
    drift = random_engine(seed)
    live(drift, seed)
    *_, last = (drift.tick() for _ in range(120))
    assert (last.status, last.effective, held(drift)) == ("stable", drift.baseline, {})


@pytest.mark.parametrize("seed", SEEDS)
def test_dampening_changes_the_probe_and_not_the_counts(seed):
    drift = random_engine(seed, l2_ceiling=2)
    live(drift, seed)
    drift.record(BAD)
    counts, readings = drift.counts, []
    for factor in 0, 1, 0:
        drift.dampening = factor
        readings.append(drift.probe())
        assert drift.counts == counts
    assert readings[0] == readings[2] != readings[1]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_saved_or_copied_engine_goes_on_as_the_original(seed):
    drift = random_engine(seed)
    live(drift, seed)
    drift.record(BAD)
    twins = [reloaded(drift, translators=BY_NAME), copy.deepcopy(drift)]
    ticks = live(drift, -seed - 100)
    for twin in twins:
        assert live(twin, -seed - 100) == ticks
        assert json.dumps(twin.to_dict()) == json.dumps(drift.to_dict())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_replay_reproduces_the_state(seed):
    coin = random.Random(seed)
    drift = random_engine(seed, approver=lambda probe: coin.random() < 0.5)
    live(drift, seed)
    drift.dampening = coin.random()
    live(drift, seed + 100)
    for case in drift.cases[:1]:
        drift.set_outcome(case.id, "improved")
    assert drift.replay().to_dict() == drift.to_dict() == reloaded(drift).replay().to_dict()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_replay_under_another_factor_equals_a_life_under_it(seed):
    drift, other = random_engine(seed, dampening=0.9), random_engine(seed, dampening=0.2)
    live(drift, seed)
    live(other, seed)
    assert reloaded(drift).replay(dampening=0.2).to_dict() == other.to_dict()


# Storage and mistakes


def test_format_1_still_loads():
    drift = BoundedDrift.from_dict(json.loads(SAMPLE.read_text()))
    assert (drift.label, drift.halted, drift.cases) == ("NE-FE", True, veteran().cases)
    assert drift.replay().to_dict() == drift.to_dict() == veteran().to_dict()


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["format"], 2, "format 2, and needs a newer bfi-adapt"),
        (["format"], True, "format: expected a valid integer"),
        (["approver"], "os:system", "approver: Extra inputs"),
        (["halted"], "no", "halted: expected a valid boolean"),
        (["parameters", "retention"], 1.5, "parameters.retention"),
        (["parameters"], {"delta": 0.06}, "parameters: dampening is missing"),
        (["vocabulary", "opposites", 0, 1], "Xx", "damaged: unknown term 'Xx'"),
        (["baseline", 0, 1], 0.9, "baseline: the weights do not sum to 1"),
        (["baseline", 0, 0], "Ti", "baseline and counts have different terms"),
        (["original", 0, 1], -0.35, "original.0.1"),
        (["counts", "Ti", 0], math.nan, "counts.Ti.*finite"),
        (["counts", "Ti", 1], -1, "counts.Ti.*greater than or equal to 0"),
        (["counts"], {}, "counts: expected at least two terms"),
        (["cases", 0, "id"], 7, "case 1 has the id 7"),
        (["cases", 0, "outcome"], "great", "cases.0.outcome"),
        (["cases", 0, "old_dominant"], "Xx", "unknown term 'Xx'"),
        (["log", 0, "entry"], "import", "log.0"),
        (["log", 0, "activations", 0, "role"], "shadow", "either a term or a role"),
    ],
)
def test_damaged_state_is_refused(path, value, message):
    part = data = json.loads(SAMPLE.read_text())
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    with pytest.raises(BfiAdaptError, match=message):
        BoundedDrift.from_dict(data)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stock({"Ti": math.nan, "Ne": 1}), "baseline.Ti: expected a finite number"),
        (lambda: stock({"Ti": -1, "Ne": 2}), "baseline.Ti: .* or equal to 0; found -1"),
        (lambda: stock({"Ti": 1e308, "Ne": 1e308}), "baseline.Ti: expected less than"),
        (lambda: stock({"Ti": "1", "Ne": 2}), "baseline.Ti: expected a valid number"),
        (lambda: stock({"Ti": 0, "Ne": 0}), "a weight above 0"),
        (lambda: stock({"Ti": 1}), "at least two terms"),
        (lambda: stock("INTP"), "baseline: expected a valid dictionary"),
        (lambda: stock({"Ti": 3, "Ne": 2, "SI": 1}), "unknown term 'SI'"),
        (lambda: stock(vocabulary=DISC), "unknown term 'Ti'"),
        (lambda: stock(vocabulary="disc"), "vocabulary: expected JUNGIAN"),
        (lambda: stock(damping=0.3), "did you mean dampening"),
        (lambda: stock(dampening=True), "dampening: expected a valid number"),
        (lambda: stock(delta=0), "delta: expected greater than 0"),
        (lambda: stock(l2_ceiling=math.inf), "l2_ceiling: expected a finite number"),
        (lambda: stock(over_reinforcement=0), "over_reinforcement: expected greater than 0"),
        (lambda: stock(translators=[len]), "translators: expected a valid dictionary"),
        (lambda: stock(translators={"str": len}), "translators.str.*expected a type"),
        (lambda: stock(approver=True), "approver: expected callable"),
        (lambda: stock().replay(dampening=2), "dampening: expected less than or equal to 1"),
        (lambda: stock().similar_cases(), "at least one of agent_id"),
        (lambda: stock().similar_cases(outcome="degraded"), "unknown case field 'outcome'"),
        (lambda: stock().similar_cases(trigger_type="swop"), "did you mean swap"),
        (lambda: stock().similar_cases(k=0, context="work"), "k: expected greater"),
        (lambda: stock().similar_cases(among=[{}], context="work"), "among.0: .*Case"),
        (lambda: BoundedDrift.from_dict([]), "damaged: state: expected a valid dictionary"),
        (lambda: BoundedDrift.from_dict({}), "damaged: state.format: Field required"),
        (lambda: jungian_profile("Ti", "Ti"), "both the dominant and the auxiliary"),
        (lambda: Vocabulary("abc"), "terms: 'str' instances are not allowed"),
        (lambda: Vocabulary(["a", "b", "c"], [("a", "b"), ("a", "c")]), "a is listed twice"),
        (lambda: Behaviour("succes"), "did you mean success"),
        (lambda: Relationship(["good"]), "unknown quality"),
        (lambda: Goals(3, 2), "more than the total"),
        (lambda: Goals(0.5, 1), "successes: expected a valid integer"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(BfiAdaptError, match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda drift: drift.activate("Xx"), "unknown term 'Xx'; expected one of Ti"),
        (lambda drift: drift.activate("Ti", positive="no"), "positive: expected a valid boolean"),
        (lambda drift: drift.record([("Ti", True), ("Ne", -1)]), "translator of list.*found -1"),
        (lambda drift: drift.record(["Ti", True]), "translator of list must return"),
        (lambda drift: drift.record(None), "translator of NoneType.*found None"),
        (lambda drift: drift.tick(), "approver's answer: expected a valid boolean; found None"),
        (lambda drift: drift.tick(context=3), "context: expected a valid string"),
        (lambda drift: drift.set_outcome(1, "neutral"), "there is no case 1"),
        (lambda drift: setattr(drift, "dampening", math.nan), "dampening: expected a finite"),
    ],
)
def test_a_refused_call_changes_nothing(call, message):
    as_given = dict.fromkeys([list, type(None)], lambda event: event)
    drift = stock(translators=as_given, approver=lambda probe: None)
    for _ in range(10):
        drift.activate("Fe")
    before = drift.to_dict()
    with pytest.raises(BfiAdaptError, match=message):
        call(drift)
    assert drift.to_dict() == before


def test_the_engine_imports_nothing_heavy_and_nothing_else_of_ours():
    script = "import sys, bfi_adapt.drift; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    ours = {name.split(".")[1] for name in modules if name.startswith("bfi_adapt.")}
    assert ours == {"drift", "errors"}
    assert not {"numpy", "pandas", "litellm"} & set(modules)


def test_the_examples_in_the_manual_hold():
    page = (TESTS.parent / "docs" / "drift.md").read_text(encoding="utf-8")
    examples = doctest.DocTestParser().get_doctest(page.replace("```", ""), {}, "drift.md", None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted and not failed
