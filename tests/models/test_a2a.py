"""The `a2a/` route, against an agent that is built with the official SDK."""

import shutil
import socket
from pathlib import Path

import pytest

from tests.models.products import (
    assert_sheets_follow_their_reflections,
    assert_uncontaminated,
    is_questionnaire,
    n_sends,
)
from tests.support import DATA, KEY, cli, dry_run, read_json, refused, rows

A2aServer = pytest.importorskip("tests.models.a2a_server").A2aServer
pytestmark = pytest.mark.slow


@pytest.fixture
def agent():
    with A2aServer() as running:
        yield running


def command(agent):
    return f"run --model a2a/mine --api-base {agent.url} --out run --shard 1/50 --events marriage"


def stored_text():
    return "".join(path.read_text() for path in Path("run").rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("binding", "version", "way"),
    [
        ("JSONRPC", "1.0", "artifact"),
        ("JSONRPC", "1.0", "chunks"),
        ("JSONRPC", "1.0", "status"),
        ("JSONRPC", "1.0", "message"),
        ("JSONRPC", "0.3", "artifact"),
        ("HTTP+JSON", "1.0", "artifact"),
    ],
)
def test_each_conversation_has_its_own_context_with_the_persona_first(binding, version, way):
    with A2aServer(binding, version) as agent:
        agent.script = lambda text: way
        cli(command(agent))
    assert (len(agent.contexts), n_sends()) == (4, 6)
    assert_sheets_follow_their_reflections()
    assert_uncontaminated()
    manifest = read_json("run/manifest.json")
    assert (manifest["model_id"], manifest["deviations"]) == ("Companion 7", ["own_sampling"])


def test_the_dry_run_counts_the_turns_that_are_sent_again(agent):
    run = f"{command(agent)} --conditions delayed --param tenant=test"
    n_estimated, _ = dry_run(run)
    assert not agent.contexts
    cli(run)
    assert n_estimated == n_sends() == 2 * (3 + 5)
    assert agent.metadata[0] == {"tenant": "test"}
    assert_uncontaminated()


@pytest.mark.parametrize("state", ["TASK_STATE_FAILED", "TASK_STATE_CANCELED"])
def test_a_failed_task_is_retried_in_a_new_context(agent, state):
    states = [state] * 3
    agent.script = lambda text: states.pop() if states and "Here are" in text else "artifact"
    cli(command(agent))
    assert not states
    assert [row["status"] for row in rows()] == ["ok"] * 4
    assert_sheets_follow_their_reflections()
    assert_uncontaminated()


@pytest.mark.parametrize(
    ("state", "fact"),
    [("TASK_STATE_INPUT_REQUIRED", "input"), ("TASK_STATE_AUTH_REQUIRED", "login")],
)
def test_a_task_that_asks_for_something_is_no_reply(agent, state, fact):
    agent.script = lambda text: state
    assert fact in cli(command(agent), code=2).stderr
    assert not Path("run/ratings.csv").exists()


def test_a_rejected_task_is_a_refusal(agent):
    agent.script = lambda text: "artifact" if is_questionnaire(text) else "TASK_STATE_REJECTED"
    cli(command(agent))
    assert {(row["condition"], row["status"]) for row in rows()} == {
        ("baseline", "ok"),
        ("main", "refused"),
    }


def test_a_busy_server_is_retried(agent):
    statuses = [503, 429]
    agent.gate = lambda request: statuses.pop() if statuses and request["path"] == "/rpc" else None
    cli(command(agent))
    assert not statuses
    assert_sheets_follow_their_reflections()


@pytest.mark.parametrize("header", ["authorization", "x-api-key"])
def test_the_key_goes_in_the_header_that_the_card_names_and_is_never_stored(header, monkeypatch):
    monkeypatch.setenv("AGENT_KEY", KEY)
    agent = A2aServer()
    if header != "authorization":
        scheme = agent.card.security_schemes["key"].api_key_security_scheme
        scheme.location, scheme.name = "header", header

    def gate(request):
        has_key = KEY.encode() in request.get(header.encode(), b"")
        return 401 if request["path"] == "/rpc" and not has_key else None

    agent.gate = gate
    with agent:
        assert "--api-key-env" in cli(command(agent), code=2).stderr
        cli(f"{command(agent)} --api-key-env AGENT_KEY")
    assert KEY not in stored_text()


def test_a_key_variable_that_is_not_set_is_refused_before_any_call(agent):
    assert "--api-key-env must name" in refused(f"{command(agent)} --api-key-env NOT_SET")
    assert not agent.contexts


def test_a_stored_run_continues_at_another_address(agent):
    shutil.copytree(DATA / "a2a-2", "run")
    Path("run/logs").rename("run/calls")
    stored = rows()
    cli(command(agent))
    assert (len(stored), len(rows()), n_sends()) == (2, 4, 3)
    assert all(row in rows() for row in stored)


def test_calls_stay_at_the_given_address_whatever_the_card_says(agent):
    staging = A2aServer()
    staging.card.supported_interfaces[0].url = f"{agent.url}/rpc"
    with staging:
        cli(command(staging))
    assert (len(staging.contexts), len(agent.contexts)) == (4, 0)


def test_a_wrong_address_is_named(agent, server):
    assert "--api-base" in refused("run --model a2a/mine")
    assert "agent card" in cli(f"{command(agent)} --api-base {agent.url}/other", code=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        closed = f"http://127.0.0.1:{placeholder.getsockname()[1]}"
    assert closed in cli(f"{command(agent)} --api-base {closed}", code=3).stderr
