"""The limits on imported ratings."""

import json
import os
import tracemalloc
from pathlib import Path

import pandas as pd
import pytest
import yaml

import bfi_adapt
from tests.support import GRID, refused


@pytest.mark.parametrize(("name", "limit"), [("big.csv", 200_000_000), ("big.json", 100_000_000)])
def test_a_file_with_too_many_bytes(name, limit):
    Path(name).touch()
    os.truncate(name, limit + 1)
    assert f"over the limit of {limit:,} bytes" in error_of(name)


def error_of(source, **options):
    with pytest.raises(bfi_adapt.BfiAdaptError) as error:
        bfi_adapt.load(source, **options)
    return str(error.value)


@pytest.mark.slow
def test_a_file_with_too_many_sheets():
    header = ",".join(["persona,condition,event", *(f"q{n}" for n in range(1, 11))])
    Path("many.csv").write_text(f"{header}\n" + f"p,baseline,{',' * 10}\n" * 500_001)
    assert "over the limit of 500,000 sheets of 10 items" in error_of("many.csv", study="tipi")


def test_a_long_inventory_allows_fewer_sheets(own_study):
    inventory = yaml.safe_load(Path("mine/bfi44.yaml").read_text())
    items = [dict(inventory["items"][n % 44 + 1], text=f"Item {n}") for n in range(300)]
    Path("mine/bfi44.yaml").write_text(yaml.safe_dump(inventory | {"items": dict(enumerate(items, 1))}))  # fmt: skip
    table = pd.DataFrame({"persona": range(100_001)})
    assert "over the limit of 100,000 sheets of 300 items" in error_of(table, study="mine")
    assert "expected a header" in error_of(table[1:], study="mine")


def test_json_with_too_many_values():
    Path("many.json").write_text(json.dumps({"results": [[]] * 1_500_000}))
    assert "over the limit of 3,000,000 values" in refused("score many.json")


def test_a_column_that_is_not_read_takes_no_memory():
    pd.read_csv(GRID).assign(essay="word " * 4000).to_csv("essays.csv", index=False)
    bfi_adapt.load(GRID)
    tracemalloc.start()
    bfi_adapt.load("essays.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Path("essays.csv").stat().st_size / 4
