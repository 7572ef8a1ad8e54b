"""What the `server/` route sends, and where."""

import os

from aiohttp import web

from tests.server import ModelServer
from tests.support import cli, refused


def test_the_server_route_sends_a_key_only_when_one_is_named(run_command, server):
    assert os.environ["OPENAI_API_KEY"]
    cli(f"{run_command} --pilot --events marriage --param min_p=0.1")
    assert not any("authorization" in call.headers for call in server.calls)
    assert {name: v for name, v in server.calls[0].body.items() if name != "messages"} == {
        "model": "test",
        "temperature": 0,
        "max_tokens": 1600,
        "min_p": 0.1,
        "top_p": 1,
        "top_k": -1,
        "presence_penalty": 0,
        "frequency_penalty": 0,
        "repetition_penalty": 1,
        "repeat_penalty": 1,
        "reasoning_effort": "none",
        "chat_template_kwargs": {"enable_thinking": False},
    }


def test_the_server_route_follows_no_redirect_and_needs_an_address(run_command, server):
    server.script = lambda call: web.Response(status=307, headers={"Location": "/v1/messages"})
    assert "HTTP 307" in refused(run_command)
    assert len(server.calls) == 1
    assert "needs --api-base" in refused("run --model server/test")


def test_the_server_route_goes_through_a_proxy_unless_the_server_is_local(pilot_command, server):
    with ModelServer() as proxy:
        os.environ.update(http_proxy=proxy.root, no_proxy="")
        cli(pilot_command)
        cli(f"{pilot_command} --api-base http://model.invalid/v1 --out far")
    assert (len(server.calls), len(proxy.calls)) == (30, 30)
    assert proxy.calls[0].headers["host"] == "model.invalid"
