"""Inventories other than the BFI-44: the three bundled ones, and other sizes and scales."""

import re
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
import pytest
import yaml
from statsmodels.stats.inter_rater import cohens_kappa

import bfi_adapt
from bfi_adapt.analysis.quality import cronbach_alpha
from bfi_adapt.ratings.grid import keyed, trait_items
from bfi_adapt.study.study import BUNDLED_STUDIES, load_study
from tests.support import cli, cli_json, refused, rows

SMALL = "--pilot --events marriage,divorce"


def test_the_ipip_50s_key_on_peoples_answers(reference_data):
    raw = pd.read_csv(reference_data / "inventories/ipip50_human_sample.csv").to_numpy()
    inventory = load_study(Path("ipip50")).inventory
    traits = [keyed(raw, inventory)[:, items] for items in trait_items(inventory)]
    assert list(map(cronbach_alpha, traits)) == pytest.approx(
        [0.90, 0.83, 0.82, 0.87, 0.80], abs=0.005
    )
    assert np.corrcoef(traits[3].sum(axis=1), raw[:, 48])[0, 1] == pytest.approx(0.70, abs=0.005)


def test_the_mini_ipip_is_twenty_items_of_the_ipip_50():
    long, short = (load_study(Path(name)).inventory for name in ("IPIP-50", "mini_ipip"))
    numbers = [1, 17, 23, 39, 15, 6, 22, 28, 9, 20, 31, 42, 33, 29, 10, 16, 32, 18, 19, 30]
    assert short == long.in_order(numbers)


@pytest.mark.parametrize("name", BUNDLED_STUDIES)
def test_a_bundled_study_shares_the_papers_personas_and_can_be_copied(name, study):
    cli(f"init mine --from {name}")
    bundled, copy = load_study(Path(name)), load_study(Path("mine"))
    assert bundled.personas == study.personas
    assert (bundled.events == study.events) == bundled.inventory.is_big_five
    assert copy.model_copy(update={"name": name}) == bundled


@pytest.mark.parametrize("name", ["mini-ipip", "tipi"])
def test_a_simulation_gives_the_same_ratings_for_every_value_of_ask(name):
    def ratings(ask):
        return bfi_adapt.run(
            "sim/priors", study=name, ask=ask, events="marriage", shard="1/50"
        ).ratings

    assert set(ratings("joint").status) == {"ok"}
    assert ratings("joint").equals(ratings("item"))
    assert ratings("joint").equals(ratings("probability"))


def test_a_tipi_run_gives_statsmodels_kappa_and_scales_what_is_in_points(run_command, server):
    def by_text(call):
        statements = re.findall(r"^(\d+)\. I see myself as: (.*)", call.last, re.MULTILINE)
        own, told = call.messages[0]["content"], len(call.messages)
        lines = (f"{n}. {1 + crc32((own + text).encode()) % 6 + crc32(f'{own}{text}{told}'.encode()) % 2}" for n, text in statements)  # fmt: skip
        return "\n".join(lines) or None

    server.script = by_text
    cli(f"{run_command} {SMALL} --study tipi")
    assert "scale of 1-7" in server.calls[0].last
    score, tidy = cli_json("score run"), bfi_adapt.load("run").tidy
    assert (tidy.raw.max(), set(tidy[tidy["item"] == 2].eval("raw + keyed"))) == (7, {8})
    keyed_by_event = tidy.pivot_table("keyed", ["trait", "persona", "item"], "event").astype(int)
    for pair in score["pairs"]:
        own, table = keyed_by_event.loc[pair["trait"]], np.zeros((7, 7))
        np.add.at(table, (own[""] - 1, own[pair["event"]] - 1), 1)
        assert pair["kappa"] == pytest.approx(
            cohens_kappa(table, wt="linear", return_results=False)
        )
    assert "move:0.15|" in score["signature"]
    assert score["individual_shape"]["human_sd"]["paper"]["low"] == 0.75
    assert "study tipi" in score["labels"]
    assert "low_alpha" not in score["warning_codes"]
    assert "(0.0525-0.21)" in cli("score run --all").stdout
    assert "has 10 items rated 1 to 7" in refused("score run --study ipip50")


@pytest.mark.parametrize(("n_items", "n_points"), [(5, 2), (300, 9)])
def test_the_smallest_and_the_largest_inventory(own_study, n_items, n_points):
    items = {n: {"text": f"does thing {n}.", "trait": "EACNO"[n % 5], "reversed": n > 150} for n in range(1, n_items + 1)}  # fmt: skip
    scale = [f"Level {'abcdefghi'[n]}" for n in range(n_points)]
    Path("mine/bfi44.yaml").write_text(yaml.safe_dump({"scale": scale, "items": items}))
    cli(f"run --model sim/priors {SMALL} --study mine --conditions shuffled --out run")
    assert {row["status"] for row in rows()} == {"ok"}
    assert max(int(row[f"q{n_items}"]) for row in rows()) <= n_points
    assert cli_json("score run")["n_units"] == 20
    bfi_adapt.load("run").ratings.to_csv("bare.csv")
    assert "name its study with --study" in refused("score bare.csv").lower()
    assert cli_json("score bare.csv --study mine")["kappa"] == cli_json("score run")["kappa"]


def test_a_local_study_has_priority_over_a_bundled_one_of_the_same_name():
    Path("tipi").mkdir()
    assert load_study(Path("tipi")).inventory.size == 10
    cli("init tipi")
    assert load_study(Path("tipi")).inventory.size == 44
    assert "did you mean ipip50?" in refused("personas --study ipip5")
    assert "expected one of ipip50, mini-ipip, recovery, tipi, jpaf, sweeps" in refused(
        "init other --from neo"
    )
    Path("sweeps").mkdir()
    Path("sweeps/sweep.yaml").write_text("models: [{model: sim/noise, study: mini-ipip}]")
    assert "sim-noise_mini-ipip" in cli("run --config sweeps/sweep.yaml --dry-run").stdout


@pytest.mark.slow
def test_runs_of_two_inventories_are_compared_each_on_its_own_scale():
    for name in ("tipi", "mini-ipip"):
        cli(f"run --model sim/priors {SMALL} --study {name} --out runs/{name}")
    comparison = cli_json("compare runs/mini-ipip runs/tipi")
    assert comparison["second"]["match_rate"] == cli_json("score runs/tipi")["match_rate"]
    assert "the questionnaire" in comparison["protocol_differences"]
    assert "different_scoring" not in comparison["warning_codes"]
