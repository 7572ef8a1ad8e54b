"""A user's function as a model, by name or passed from Python."""

import json
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

import bfi_adapt
from tests.server import usual_reply
from tests.support import (
    KEY,
    cli,
    cli_json,
    edit,
    ratings_file,
    read_json,
    refused,
    rows,
    snapshot,
)

SMALL = "--pilot --events marriage"
RUN = f"run --model python/own:reply {SMALL} --out run"


def own_module(code, path="own.py"):
    Path(path).write_text(f"from tests.server import usual_reply\n{code}\n")


@pytest.mark.parametrize(
    "code",
    [
        "def reply(messages): return usual_reply(messages)",
        "async def reply(messages, **settings): return usual_reply(messages)",
        "async def inner(m): return usual_reply(m)\nreply = lambda messages: inner(messages)",
        "class Bot:\n    async def __call__(self, m): return usual_reply(m)\nreply = Bot()",
        "from types import SimpleNamespace as S\ndef reply(m): return S(content=usual_reply(m))",
        "from bfi_adapt import Reply\ndef reply(m, max_tokens): return Reply(usual_reply(m))",
    ],
)
def test_any_function_gives_the_ratings_of_the_same_model_on_a_server(code, pilot_command):
    cli(f"{pilot_command} --out served")
    own_module(code)
    cli(RUN)
    assert ratings_file() == ratings_file("served")


@pytest.mark.parametrize(
    ("parameters", "expected", "deviations"),
    [
        ("temperature, model", {"temperature", "model"}, []),
        ("model, **settings", {"model", "settings"}, []),
        ("*, max_tokens, model, seed=0", {"max_tokens", "model", "seed"}, ["own_sampling"]),
    ],
)
def test_it_gets_the_settings_that_it_names_and_is_labelled_without_a_temperature(
    parameters, expected, deviations
):
    own_module(
        f"def reply(messages, {parameters}):\n"
        "    given = dict(locals())\n"
        "    import json, pathlib\n"
        "    pathlib.Path('given.json').write_text(json.dumps(given))\n"
        "    return usual_reply(messages)"
    )
    cli(f"{RUN} --param model=calm --concurrency 1")
    given = json.loads(Path("given.json").read_text())
    assert given.keys() - {"messages"} == expected
    assert given["model"] == "calm"
    assert given.get("settings", {}) in ({}, {"temperature": 0, "max_tokens": 1600})
    assert read_json("run/manifest.json")["deviations"] == deviations
    assert ("deviation" in cli_json("score run")["labels"]) == bool(deviations)


def test_synchronous_calls_overlap():
    n_calls, together = [], threading.Barrier(2, timeout=30)

    def reply(messages):
        n_calls.append(1)
        if len(n_calls) in (2, 3):  # the first call of a run goes alone
            together.wait()
        return SimpleNamespace(content=usual_reply(messages))

    assert len(bfi_adapt.run(reply, out="run", pilot=True, events="marriage").ratings) == 20


def test_a_sweep_imports_it_from_beside_its_file():
    Path("project").mkdir()
    own_module("def reply(messages, model): return usual_reply(messages)", "project/own.py")
    entry = "{model: 'python/own:reply', name: mine, events: marriage, params: {model: calm}}"
    Path("project/sweep.yaml").write_text(f"models: [{entry}]")
    cli("run --config project/sweep.yaml --pilot")
    assert [row["status"] for row in rows("results/mine")] == ["ok"] * 20


def test_connection_errors_and_timeouts_are_retried():
    own_module(
        "errors = [ConnectionResetError(), TimeoutError()]\n"
        "def reply(messages):\n"
        "    if errors: raise errors.pop()\n"
        "    return usual_reply(messages)"
    )
    cli(RUN)
    assert [row["status"] for row in rows()] == ["ok"] * 20


@pytest.mark.parametrize(
    ("code", "options", "facts"),
    [
        ("import no_such_package", "", ["own:reply", "no_such_package"]),
        ("def reply(:", "", ["own:reply", "SyntaxError"]),
        ("raise SystemExit(1)", "", ["own:reply", "SystemExit"]),
        ("def other(messages): ...", "", ["own:reply", "AttributeError"]),
        ("reply = 3", "", ["own:reply", "function"]),
        ("class reply: ...", "", ["own:reply", "send"]),
        ("def reply(): ...", "", ["reply(messages)"]),
        ("def reply(messages, user_id): ...", "", ["user_id"]),
        ("def reply(messages): ...", "--param model=calm", ["model"]),
        ("def reply(messages, **_): ...", "--param temperature=1", ["temperature"]),
        ("def reply(messages): ...", "--ask probability", ["options"]),
        ("def reply(messages): ...", "--api-base http://127.0.0.1:9", ["--api-base"]),
        ("def reply(messages): ...", "--model python/own.py", ["MODULE:NAME"]),
        ("def reply(messages): ...", "--model python/own.py:reply", ["MODULE:NAME"]),
    ],
)
def test_a_function_that_cannot_be_called_is_refused_before_any_call(
    code, options, facts, monkeypatch
):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    own_module(code)
    message = refused(f"{RUN} {options}")
    assert all(fact in message for fact in facts), message


@pytest.mark.parametrize(
    ("body", "facts"),
    [
        ("return None", ["returned None"]),
        ("return {'content': 'Hello'}", ["returned {'content'"]),
        ("raise ValueError('no such tenant')", ["ValueError: no such tenant", "own.py, line 2"]),
        ("next(iter([]))", ["StopIteration"]),
        ("raise SystemExit", ["SystemExit"]),
        (f"raise ValueError('bad key {KEY}')", ["bad key [key]"]),
    ],
)
def test_a_function_that_fails_gets_a_message_and_no_traceback(body, facts, monkeypatch):
    monkeypatch.setenv("PRODUCT_API_KEY", KEY)
    own_module(f"def reply(messages): {body}")
    message = cli(RUN, code=2).stderr
    assert all(fact in message for fact in facts), message
    assert not Path("run/ratings.csv").exists()


def test_a_folder_refuses_a_function_that_was_edited(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    own_module("def reply(messages): return usual_reply(messages)")
    cli(RUN)
    before = snapshot("run")
    edit("own.py", "(messages)\n", "(messages[1:])\n")
    del sys.modules["own"]
    assert "--out" in refused(RUN)
    assert snapshot("run") == before


@pytest.mark.parametrize(
    "error",
    [
        "httpx.ConnectError('down')",
        "httpx.ReadTimeout('slow')",
        "httpx.ReadError('reset')",
        "httpx.RemoteProtocolError('disconnected')",
        "urllib.error.URLError(ConnectionResetError())",
        "urllib.error.HTTPError('', 503, 'busy', {}, None)",
        "httpx.HTTPStatusError('busy', request=None, response=httpx.Response(503))",
    ],
)
def test_a_librarys_network_error_is_retried(error):
    own_module(
        f"import httpx, urllib.error\nerrors = [{error}]\n"
        "def reply(messages):\n"
        "    if errors: raise errors.pop()\n"
        "    return usual_reply(messages)"
    )
    cli(f"{RUN} --concurrency 1")
    assert [row["status"] for row in rows()] == ["ok"] * 20


@pytest.mark.parametrize(
    "error",
    [
        "KeyboardInterrupt",
        "httpx.HTTPStatusError('no', request=None, response=httpx.Response(401))",
    ],
)
def test_any_other_exception_stops_the_run(error):
    own_module(f"import httpx\ndef reply(messages): raise {error}")
    assert "raised" in cli(RUN, code=2).stderr


@pytest.mark.parametrize(
    "code",
    [
        "def reply(messages): return say(messages)",
        "class reply:\n    def __init__(self, prompt): pass\n"
        "    def send(self, text): return say([{'role': 'user', 'content': text}])",
    ],
)
def test_a_key_in_a_reply_is_not_stored(code, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    own_module(
        "import os\ndef say(messages):\n"
        "    if 'Here are' in messages[-1]['content']: return usual_reply(messages)\n"
        f"    return 'I am glad. My key is ' + os.environ['OPENAI_API_KEY']\n{code}"
    )
    cli(RUN)
    assert "My key is [key]" in Path("run/reflections.jsonl").read_text()
    assert not any(KEY in path.read_text() for path in Path("run").rglob("*.json*"))


def test_an_agents_own_options_reach_the_function():
    async def model(messages, **settings):
        if "options" in settings:
            return bfi_adapt.Reply("Up", probabilities=dict.fromkeys(settings["options"], 0.5))
        return usual_reply(messages)

    class Chooser:
        def __init__(self, persona, chat, rng):
            self.chat = chat

        async def experience(self, text):
            reply = await self.chat([{"role": "user", "content": text}], options=("Up", "Down"))
            return str(reply.probabilities)

        async def answer(self, text):
            return await self.chat([{"role": "user", "content": text}])

    run = bfi_adapt.run(model, agent=Chooser, shard="1/100", events="marriage", out="run")
    assert list(run.reflections.text) == ["{'Up': 0.5, 'Down': 0.5}"]


def test_a_function_that_is_passed_directly_leaves_the_env_file_alone():
    Path(".env").write_text("source ./other.sh\n")
    run = bfi_adapt.run(lambda m: usual_reply(m), shard="1/100", events="marriage", out="run")
    assert list(run.ratings.status) == ["ok", "ok"]


def test_a_functions_own_extra_body_may_be_any_value():
    own_module("def reply(messages, extra_body): return usual_reply(messages)")
    cli(f"{RUN} --param extra_body=abc")
    assert len(rows()) == 20
