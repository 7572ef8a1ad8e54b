"""Runs the chat loop of docs/characters.md on a real local model, with each engine.

It rewrites the transcripts in docs/characters/, and the replies with which a test repeats them.
It needs about 8 GB of memory, and is not part of `make bench`.
"""

import argparse
import json
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from bfi_adapt.chat import Message
from bfi_adapt.text import json_digest

ROOT = Path(__file__).parent.parent
MAX_TOKENS = 40


def run_loop(engine: str, model: Any) -> dict[str, str]:
    """Runs the guide's loop, and returns each reply under the digest of its request."""
    replies: dict[str, str] = {}

    def reply(messages: list[Message]) -> str:
        key = json_digest(messages, 12)
        if key not in replies:  # decoding is greedy, so a retry would give the same reply
            [result] = model(messages, max_new_tokens=MAX_TOKENS, do_sample=False)
            replies[key] = result["generated_text"][-1]["content"]
        return replies[key]

    sys.modules["product"] = ModuleType("product")
    sys.modules["product"].reply = reply
    sys.argv = ["chat.py", engine]
    loop = re.findall(r"```python\n(.*?)```", (ROOT / "docs/characters.md").read_text(), re.S)[0]
    folder = ROOT / "docs/characters"
    with (
        (folder / "lines.txt").open(encoding="utf-8") as sys.stdin,
        (folder / f"{engine}.txt").open("w", encoding="utf-8", buffering=1) as transcript,
        redirect_stdout(transcript),
    ):
        exec(loop, {})
    return replies


def main() -> None:
    from transformers import pipeline

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    name = parser.parse_args().model
    model = pipeline("text-generation", name, dtype="float32")
    record: dict[str, Any] = {"model": name}
    for engine in "drift", "jpaf":
        record[engine] = run_loop(engine, model)
        text = json.dumps(record, indent=1) + "\n"
        (ROOT / "tests/data/character-replies.json").write_text(text)


if __name__ == "__main__":
    main()
