"""The guide "Characters" works as it is written, and shows a real model's output."""

import io
import json
import random
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from bfi_adapt import Character
from bfi_adapt.text import json_digest
from tests.character.support import DESCRIPTION, ENGINES, echoing, observe, options_in
from tests.models.products import in_character
from tests.support import DATA, ROOT, cli, cli_json, read_json
from tests.test_docs import CHARACTER_GUIDE, PRODUCT_GUIDE, assert_quotes, blocks, commands

LOOP, SAVING, REPORTING = blocks(CHARACTER_GUIDE, "python")


@pytest.mark.parametrize("engine", ENGINES)
def test_the_loop_gives_the_output_shown_from_the_models_logged_replies(
    engine, monkeypatch, capsys
):
    replies = read_json(DATA / "character-replies.json")[engine]
    product = SimpleNamespace(reply=lambda messages: replies[json_digest(messages, 12)])
    lines = (ROOT / "docs/characters/lines.txt").read_text(encoding="utf-8")
    monkeypatch.setitem(sys.modules, "product", product)
    monkeypatch.setattr(sys, "stdin", io.StringIO(lines))
    monkeypatch.setattr(sys, "argv", ["chat.py", engine])
    exec(LOOP, {})
    printed = capsys.readouterr().out
    assert sum(line.startswith("> ") for line in printed.splitlines()) == 20
    assert printed == (ROOT / f"docs/characters/{engine}.txt").read_text(encoding="utf-8")
    assert_quotes(blocks(CHARACTER_GUIDE, "text")[ENGINES.index(engine)], printed)


def test_saving_and_reporting():
    character = Character(DESCRIPTION, echoing)
    seen = observe(character, *["alarm negative"] * 8)[-1]
    names = {
        "json": json,
        "Character": Character,
        "reply": echoing,
        "character": character,
        "seen": seen,
    }
    exec(SAVING + REPORTING, names)
    assert (character.profile.dampening, names["character"].profile.dampening) == (0.5, 0.25)


def product(messages, noise=random.Random(0)):  # noqa: B008
    options = options_in(messages)
    return options[0] if options else in_character(messages, noise)


@pytest.mark.slow
def test_the_commands(monkeypatch):
    monkeypatch.setitem(sys.modules, "product", SimpleNamespace(reply=product))
    Path("characters.csv").write_text(*blocks(PRODUCT_GUIDE, "csv"))
    for command in commands(CHARACTER_GUIDE):
        cli(command)
    states = cli_json("score checks/drift")["agent_states"]
    assert states["n_prompt_moved"] == states["n_conversations"] > 0
