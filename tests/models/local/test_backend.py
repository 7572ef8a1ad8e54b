"""Runs, sweeps and JPAF's experiments on the hf/ route."""

import asyncio
import weakref
from pathlib import Path
from random import Random

import pytest
import torch
import transformers
from distributed import LocalCluster

from bfi_adapt.chat import Request
from bfi_adapt.models.backend import Requirements
from bfi_adapt.models.local.backend import LocalBackend, batch_on_a_cpu
from bfi_adapt.runs.progress import calls_worth_of_work
from bfi_adapt.runs.provenance import Usage
from tests.models.local.support import asking, one_unit_command, written
from tests.support import cli, cli_json, read_json, read_lines, refused, rows

pytestmark = pytest.mark.slow


def test_replies_that_outgrow_the_cache_are_requeued_and_unchanged(tiny_models):
    rng = Random(0)
    prompts = ["".join(rng.choices("qxzj%$", k=620)) for _ in range(10)]
    requests = [asking(text, temperature=0.7, max_tokens=300) for text in prompts]
    # A batch of 10 has room for 8,192 tokens, enough for the prompts but not their replies.
    cramped = written(tiny_models, requests, range(10), batch_size=10)
    assert cramped == written(tiny_models, requests, range(10), batch_size=20)


def test_tokens_are_counted_while_a_reply_is_written(tiny_models):
    async def watch():
        backend = LocalBackend(
            str(tiny_models / "llama"), Requirements([0]), batch_size=1, precision="float32"
        )
        reply, counts = asyncio.create_task(backend.complete(asking("?", max_tokens=30), 0)), set()
        while not reply.done():
            counts.add(backend.tokens_written)
            await asyncio.sleep(0)
        await backend.close()
        return counts, reply.result().output_tokens

    counts, n_tokens = asyncio.run(watch())
    assert counts == set(range(n_tokens + 1)) and n_tokens == 30


def test_the_time_left_counts_the_written_share_of_unfinished_replies(tiny_models):
    async def watch():
        backend = LocalBackend(
            str(tiny_models / "llama"), Requirements([0]), batch_size=2, precision="float32"
        )
        await backend.complete(asking("?", max_tokens=10), 0)
        usage = Usage(calls=1, output_tokens=10)
        reply, done = asyncio.create_task(backend.complete(asking("?", max_tokens=30), 0)), {}
        while not reply.done():
            done[backend.tokens_written - 10] = calls_worth_of_work(usage, backend)
            await asyncio.sleep(0)
        await backend.close()
        return done

    done = asyncio.run(watch())
    # However long it grows, an unfinished reply counts as one call at most.
    assert (done[0], done[5], done[25]) == (1, 1.5, 2)


def test_precision_is_part_of_a_runs_identity(tiny_models):
    command = f"run --model hf/{tiny_models}/llama --ask probability --max-tokens 4 --pilot --events marriage --shard 1/5"
    cli(f"{command} --precision BFloat16")
    (folder,) = Path("results").iterdir()
    assert folder.name.endswith("_bfloat16_probability")
    assert "bfloat16" in cli_json(f"score {folder}")["labels"]
    other = f"{command} --out {folder} --precision float32"
    assert "--precision bfloat16" in refused(other)
    assert "--precision is for hf/ models" in refused("run --model sim/noise --precision float16")
    assert "'float32', 'bfloat16' or 'float16'" in refused(f"{command} --precision int8")


@pytest.mark.parametrize(
    ("command", "more"),
    [("run --events marriage --max-tokens 4 --shard 1/10", "--events divorce"), ("jpaf align --shard 1/16", "--shard 2/16")],
)  # fmt: skip
def test_a_resumed_run_keeps_its_precision(tiny_models, command, more):
    command += f" --model hf/{tiny_models}/llama --ask probability --pilot --out run"
    cli(f"{command} --precision bfloat16")
    cli(f"{command} {more} --device CPU")
    logs = read_json("run/provenance.json")["logs"].values()
    assert [log["effective"]["precision"] for log in logs] == ["bfloat16", "bfloat16"]
    assert "bfloat16" in cli_json("score run")["labels"]


@pytest.mark.parametrize(("affordable", "batch"), [(0, 20), (32_000, 40), (10**7, 64)])
def test_a_cpu_takes_a_larger_batch_where_memory_allows(affordable, batch):
    assert batch_on_a_cpu(affordable) == batch


def test_the_record_says_when_only_some_replies_shared_their_context(tiny_models):
    async def paths(*lengths):
        backend = LocalBackend(
            str(tiny_models / "phi3"), Requirements([0]), batch_size=1, precision="float32"
        )
        recorded = []
        for length in lengths:
            await backend.complete(Request([{"role": "user", "content": "?"}], 0, length), 0)
            recorded.append(backend.setup.effective["shared_context"])
        await backend.close()
        return recorded

    assert asyncio.run(paths(1, 1, 20, 1)) == [True, True, "partly", "partly"]
    assert asyncio.run(paths(20, 20, 1)) == [False, False, "partly"]


def test_a_pilot_runs_and_scores_alike_at_any_batch_size(tiny_models):
    command = f"run --model hf/{tiny_models}/llama --ask probability --max-tokens 8 --pilot --events marriage --conditions all --shard 1/5"
    cli(f"{command} --out run")
    cli(f"{command} --out narrow --concurrency 3")
    assert rows() == rows("narrow")
    assert read_lines("run/reflections.jsonl") == read_lines("narrow/reflections.jsonl")
    assert rows("run", "decisions.csv") == rows("narrow", "decisions.csv")
    score = cli_json("score run")
    assert (score["n_units"], score["validation"]["deterministic"]) == (2, True)
    assert read_json("run/provenance.json")["total"]["calls"] == 2 * (6 * 44 + 5 + 20)


def test_the_progress_line_counts_written_tokens(tiny_models):
    assert ", 4 tokens written" in cli(one_unit_command(tiny_models / "llama")).stderr


@pytest.mark.parametrize("on_dask", [False, True])
def test_a_sweep_loads_one_model_at_a_time(tiny_models, on_dask):
    Path("sweep.yaml").write_text(
        "out: runs\ndefaults: {ask: probability, max_tokens: 2, pilot: true, events: marriage}\n"
        f"models: [{{model: hf/{tiny_models}/llama}}, {{model: hf/{tiny_models}/qwen3}}]"
    )
    alive, n_alive = weakref.WeakSet(), []

    def count(module, *_):
        if isinstance(module, transformers.GenerationMixin) and module not in alive:
            alive.add(module)
            n_alive.append(len(alive))

    command = "run --config sweep.yaml --shard 1/10"
    with torch.nn.modules.module.register_module_forward_hook(count):
        if on_dask:
            options = {
                "host": "127.0.0.1",
                "protocol": "tcp",
                "dashboard_address": "127.0.0.1:0",
                "processes": False,
            }
            with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
                cli(f"{command} --scheduler {cluster.scheduler_address}")
        else:
            cli(command)
    assert n_alive == [1, 1]


@pytest.mark.parametrize(
    ("command", "size"),
    [("align --shard 1/16", {"n_answers": 16}), ("evolve", {"n_turns": 75})],
)
def test_a_local_model_drives_the_experiment_by_probabilities(tiny_models, command, size):
    cli(f"jpaf {command} --model hf/{tiny_models}/llama --ask probability --pilot --out run")
    assert cli_json("score run").items() >= (size | {"missing": {}}).items()


def test_a_sweeps_cap_applies_to_a_local_model_with_a_price(tiny_models):
    Path("sweep.yaml").write_text(
        "out: runs\nmax_cost: 0.5\ndefaults: {ask: probability, max_tokens: 2, events: marriage}\n"
        f"models: [{{name: own, model: hf/{tiny_models}/llama, price: [10, 10], pilot: true}}]"
    )
    cli("run --config sweep.yaml", code=3)
    assert 0 < read_json("runs/own/provenance.json")["total"]["cost_usd"] <= 0.5
