import json
from pathlib import Path

from tests.support import read_json


def last_log():
    return list(read_json("run/provenance.json")["logs"].values())[-1]


def as_released(folder, parameters, **fields):
    """Rewrites a run's logs in format 1, as if their calls had been sent with these parameters."""
    Path(folder, "provenance.json").unlink()
    for log in Path(folder, "calls").glob("*.jsonl"):
        first, rest = log.read_text().split("\n", 1)
        effective = {"parameters": [parameters]}
        summary = json.loads(first) | {"format": 1, "deviations": [], "effective": effective}
        log.write_text(f"{json.dumps(summary | fields)}\n{rest}")
