"""A run is not resumed with an edited agent or model function, unless that is allowed."""

import sys
import time
from functools import partial
from pathlib import Path

import pytest

import bfi_adapt
from tests.server import as_sheet
from tests.support import cli, cli_json, edit, read_json, refused, rows, snapshot, start

AGENT = '''
import os
import time
import uuid
from datetime import datetime
from string import Template
import helper
from helper import decorate

MOOD = "calm"
STYLE = {"words": 20}
API_KEY = "first-secret"
SESSION = uuid.uuid4().hex
SEEN = []
LLM = os.getenv("OWN_LLM", "gpt-4o-mini")
JUDGE_MODEL = "-".join(["qwen3", "8b"])
URL = os.getenv("OWN_URL", "https://preview-1.test")
STARTED, TOKEN_OF_A_LOGIN = time.monotonic(), f"s-1{uuid.uuid4().hex[:6]}"
DAY = Template("Today is {}.".format(datetime.now()))


def unused():
    return 1


class Base:
    greeting = "Hello"
    run_id = str(uuid.uuid4())


class Own(Base):
    """An agent."""

    def __init__(self, persona, chat, rng, tone="flat"):
        self.persona, self.chat, self.tone = persona, chat, tone

    async def experience(self, text):
        if not text:
            text = DAY
            SEEN.append((SESSION, API_KEY, STARTED, TOKEN_OF_A_LOGIN, self.run_id))
        self.settings = LLM, JUDGE_MODEL, URL
        self.MOOD = None
        return decorate(f"{self.greeting} {MOOD} {STYLE['words']} {helper.SIGN}")

    async def answer(self, text):
        system = {"role": "system", "content": self.persona.system_prompt}
        return await self.chat([system, {"role": "user", "content": text}])
'''
COMMAND = "run --model sim/noise --agent own:Own --shard 1/100 --out run --events marriage"


@pytest.fixture
def stored_run(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("own.py").write_text(AGENT)
    Path("helper.py").write_text(
        "SIGN = '!'\nOTHER = 1\ndef decorate(text):\n    return text * 2\n"
    )
    Path("unrelated.py").write_text("x = 1\n")
    cli(COMMAND)
    forget_modules()
    yield
    forget_modules()


def forget_modules():
    for name in ("own", "helper"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("own.py", '"content": text', '"content": text + " Be brief."'),
        ("own.py", "calm", "grim"),
        ("own.py", "Today is", "It is"),
        ("own.py", "            SEEN.append", "        SEEN.append"),
        ("own.py", '"words": 20', '"words": 30'),
        ("own.py", "Hello", "Hi"),
        ("own.py", "flat", "sharp"),
        ("own.py", "gpt-4o-mini", "gpt-5.5-pro"),
        ("own.py", "8b", "14b"),
        ("helper.py", "* 2", "* 3"),
        ("helper.py", "'!'", "'?'"),
    ],
)
def test_an_edited_agent_is_refused(stored_run, file, old, new):
    edit(file, old, new)
    for command in (COMMAND, f"{COMMAND},divorce"):
        said = refused(command)
        assert "agent has changed" in said
        assert "--out" in said
        assert "--allow-deviation" in said


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("unrelated.py", "x = 1", "x = 2  # a comment"),
        ("own.py", "class Own", "# A comment.\n\n\nclass Own"),
        ("own.py", "An agent.", "My agent."),
        ("own.py", "return 1", "return 2"),
        ("own.py", "first-secret", "second-secret"),
        ("own.py", "preview-1", "preview-2"),
        ("helper.py", "OTHER = 1", "OTHER = 2"),
    ],
)
def test_an_edit_that_cannot_change_an_answer_is_accepted(stored_run, file, old, new):
    edit(file, old, new)
    cli(f"{COMMAND},divorce")
    assert (len(rows()), read_json("run/manifest.json")["deviations"]) == (3, [])


def test_another_model_from_the_environment_is_refused(stored_run, monkeypatch):
    monkeypatch.setenv("OWN_LLM", "gpt-5.5-pro")
    assert "agent has changed" in refused(f"{COMMAND},divorce")


@pytest.mark.slow
def test_another_process_gets_the_same_digest(stored_run):
    with start(f"{COMMAND},divorce") as process:
        said = process.communicate()
    assert process.returncode == 0, said


def test_with_allow_deviation_an_edited_agent_continues_and_is_labelled(stored_run):
    edit("own.py", "calm", "grim")
    before = snapshot("run")
    cli(f"{COMMAND} --allow-deviation")  # it has nothing to add, and so nothing to label
    assert snapshot("run") == before
    cli(f"{COMMAND},divorce --allow-deviation")
    assert "deviation" in cli_json("score run")["labels"]
    cli(f"{COMMAND},divorce,promotion")
    assert read_json("run/manifest.json")["deviations"] == ["code_changed"]


def test_a_folder_without_a_digest_continues_and_gets_one(stored_run):
    [key] = read_json("run/manifest.json")["code"]
    edit("run/manifest.json", key, "agent cpython-39")
    edit("own.py", "calm", "grim")
    cli(f"{COMMAND},divorce")
    assert key in read_json("run/manifest.json")["code"]


def in_a_notebook(cell, namespace):
    exec(cell, namespace)
    return namespace["model"]


CELL = """
calls, RATING = [], 3
async def model(messages, **settings):
    global n_calls
    calls.append(messages)
    n_calls += 1
    return "Life goes on." if settings["temperature"] else as_sheet([RATING] * 44)
"""
SMALL = {"out": "run", "shard": "1/100"}


@pytest.mark.parametrize(("old", "new"), [("[], 3", "[], 4"), ("goes on", "is over")])
def test_a_redefined_function_is_refused_and_the_same_one_is_not(old, new):
    notebook = {"__name__": "__main__", "as_sheet": as_sheet, "n_calls": 0}
    bfi_adapt.run(in_a_notebook(CELL, notebook), events="marriage", **SMALL)
    bfi_adapt.run(notebook["model"], events="divorce", **SMALL)
    bfi_adapt.run(in_a_notebook(f"# Again.\n{CELL}", notebook), events="promotion", **SMALL)
    with pytest.raises(bfi_adapt.BfiAdaptError, match="function has changed"):
        bfi_adapt.run(in_a_notebook(CELL.replace(old, new), notebook), events="marriage", **SMALL)


def test_a_setting_that_is_changed_in_place_is_an_edit_and_a_switch_is_not():
    config = {"level": 3, "is_down": True}

    async def model(messages, **settings):
        if config["is_down"] and settings["temperature"]:
            raise KeyError
        return await rating(config["level"], messages, **settings)

    with pytest.raises(KeyError):
        bfi_adapt.run(model, events="marriage", concurrency=1, **SMALL)
    config["is_down"] = False
    bfi_adapt.run(model, events="marriage", **SMALL)
    config["level"] = 4
    with pytest.raises(bfi_adapt.BfiAdaptError, match="has changed"):
        bfi_adapt.run(model, events="divorce", **SMALL)


async def rating(level, messages, **settings):
    return "Life goes on." if settings["temperature"] else as_sheet([level] * 44)


def closure(level):
    async def model(messages, **settings):
        return await rating(level, messages, **settings)

    return model


class Product:
    def __init__(self, level):
        self.level, self.n_calls, self.started = level, 0, time.time()

    async def __call__(self, messages, **settings):
        self.n_calls += 1
        return await rating(self.level, messages, **settings)


@pytest.mark.parametrize(
    "make", [closure, Product, lambda n: partial(rating, n), lambda n: Product(n).__call__]
)
def test_the_settings_that_a_function_was_made_with_count(make):
    model = make(3)
    bfi_adapt.run(model, events="marriage", **SMALL)
    bfi_adapt.run(model, events="divorce", **SMALL)
    bfi_adapt.run(make(3), events="promotion", **SMALL)
    with pytest.raises(bfi_adapt.BfiAdaptError, match="has changed"):
        bfi_adapt.run(make(4), events="retirement", **SMALL)


def test_a_function_may_be_fixed_before_its_first_sheet_and_its_old_replies_are_not_used():
    async def model(messages, **settings):
        if replies:
            raise KeyError
        replies.append("An unreadable reply.")
        return replies[-1]

    replies = []
    with pytest.raises(KeyError):
        bfi_adapt.run(model, events="marriage", concurrency=1, **SMALL)
    run = bfi_adapt.run(closure(3), events="marriage", **SMALL)
    assert (len(replies), list(run.ratings.attempts)) == (1, [1, 1])
