"""The requests of a file as an Inspect evaluation, with its simplest scorer."""

import json
import sys
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes

if __name__ == "__main__":
    url, path, concurrency = sys.argv[1:]
    requests = map(json.loads, Path(path).read_text().splitlines())
    samples = [Sample(input=request["messages"], target="44.") for request in requests]
    eval(
        Task(dataset=samples, scorer=includes()),
        model="openai-api/bench/after-0",
        model_base_url=url,
        max_connections=int(concurrency),
        display="none",
    )
