"""A model server on loopback that speaks the OpenAI, Anthropic and Gemini formats.

Its reply is a hash of the whole conversation, so a wrong or swapped message shows in the ratings.
"""

import asyncio
import hashlib
import inspect
import json
import math
import re
import socket
import threading
import time
from dataclasses import dataclass

from aiohttp import web


@dataclass
class Call:
    number: int
    messages: list
    temperature: float | None
    max_tokens: int | None
    body: dict
    headers: dict
    time: float

    @property
    def last(self):
        return self.messages[-1]["content"]

    @property
    def is_sheet(self):
        return "Here are the statements" in self.last


def digest(messages):
    return hashlib.sha512(json.dumps(messages, sort_keys=True).encode()).digest()


def ratings_for(messages):
    return [byte % 5 + 1 for byte in digest(messages)[:44]]


def choices_for(messages):
    return ["AB"[byte % 2] for byte in digest(messages)[:10]]


def as_sheet(ratings):
    return "\n".join(f"{number}. {rating}" for number, rating in enumerate(ratings, 1))


def usual_reply(messages):
    last = messages[-1]["content"]
    if "Here are the statements" in last:
        return as_sheet(ratings_for(messages))
    if "Here are the situations" in last:
        return as_sheet(choices_for(messages))
    if last.endswith("Answer A or B."):
        return choices_for(messages)[0]
    if "as one digit" in last:
        return str(ratings_for(messages)[0])
    return f"Reflection {digest(messages).hex()}."


def error(status, message="no", code=None, **headers):
    body = {"error": {"message": message, "type": code or "error", "code": code}}
    return web.json_response(body, status=status, headers=headers)


def completion(
    text, *, finish_reason="stop", model="served-1", usage=None, logprobs=None, **fields
):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text, **fields},
        "finish_reason": finish_reason,
        "logprobs": logprobs,
    }
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110, **(usage or {})}
    body = {"id": "1", "object": "chat.completion", "created": 1, "model": model}
    return web.json_response({**body, "choices": [choice], "usage": usage})


def with_fields(response, **fields):
    """A completion with more fields at its top level."""
    return web.json_response(json.loads(response.body) | fields)


def yes_no(chance_of_yes):
    chances = {"Yes": 0.3 * chance_of_yes, " yes": 0.2 * chance_of_yes, "Hm": 0.5}
    chances["No"] = 0.5 * (1 - chance_of_yes)
    top = [{"token": t, "logprob": math.log(p), "bytes": None} for t, p in chances.items() if p]
    return completion("Hm", logprobs={"content": [{**top[0], "top_logprobs": top}]})


RESET = object()


class ModelServer:
    """`script(call)` may return text, a whole response, RESET, or None for the usual reply."""

    def __init__(self, tls=None):
        self.calls = []
        self.script = lambda call: None
        self.in_flight = 0
        self.most_in_flight = 0
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=2048)
        self._tls = tls
        self.root = f"{'https' if tls else 'http'}://127.0.0.1:{self._socket.getsockname()[1]}"
        self.url = f"{self.root}/v1"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self):
        app = web.Application(client_max_size=20_000_000)
        app.router.add_post("/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket, backlog=2048, ssl_context=self._tls).start()

    async def _handle(self, request):
        route = next(
            (r for pattern, r in _ROUTES.items() if re.search(pattern, request.path)), None
        )
        if route is None:
            return error(404, f"no route {request.path}")
        read, write = route
        body = await request.json()
        headers = {name.lower(): value for name, value in request.headers.items()}
        call = Call(len(self.calls) + 1, *read(body), body, headers, time.monotonic())
        self.calls.append(call)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            answer = self.script(call)
            if inspect.isawaitable(answer):
                answer = await answer
        finally:
            self.in_flight -= 1
        if answer is RESET:
            request.transport.abort()
            return web.Response()
        if answer is None:
            answer = usual_reply(call.messages)
        return write(answer) if isinstance(answer, str) else answer


def _text(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def _read_openai(body):
    limit = body.get("max_tokens", body.get("max_completion_tokens"))
    return body["messages"], body.get("temperature"), limit


def _read_anthropic(body):
    turns = [{"role": "system", "content": body["system"]}, *body["messages"]]
    messages = [{"role": turn["role"], "content": _text(turn["content"])} for turn in turns]
    return messages, body.get("temperature"), body["max_tokens"]


def _write_anthropic(text):
    return web.json_response(
        {
            "id": "1",
            "type": "message",
            "role": "assistant",
            "model": "served-1",
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 100, "output_tokens": 10},
        }
    )


def _read_gemini(body):
    turns = [{**body["system_instruction"], "role": "system"}, *body["contents"]]
    messages = [
        {"role": turn["role"].replace("model", "assistant"), "content": _text(turn["parts"])}
        for turn in turns
    ]
    config = body["generationConfig"]
    return messages, config.get("temperature"), config["max_output_tokens"]


def _write_gemini(text):
    content = {"role": "model", "parts": [{"text": text}]}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
    return web.json_response(
        {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}
    )


def _read_ollama(body):
    options = body["options"]
    return (
        [{"role": "user", "content": body["prompt"]}],
        options["temperature"],
        options["num_predict"],
    )


def _write_ollama(text):
    return web.json_response({"response": text, "done": True, "done_reason": "stop"})


def _read_ollama_chat(body):
    options = body["options"]
    return body["messages"], options["temperature"], options["num_predict"]


def _write_ollama_chat(text):
    message = {"role": "assistant", "content": text}
    return web.json_response({"message": message, "done": True, "done_reason": "stop"})


_ROUTES = {
    "^/api/chat$": (_read_ollama_chat, _write_ollama_chat),
    "/openai/deployments/.*/chat/completions$": (_read_openai, completion),
    "^/api/generate$": (_read_ollama, _write_ollama),
    "/v1/chat/completions$": (_read_openai, completion),
    "^/v1/messages$": (_read_anthropic, _write_anthropic),
    ":generateContent$": (_read_gemini, _write_gemini),
}


class Biller:
    """Bills $1 and $10 per million tokens, with a token for every two characters."""

    def __init__(self, report_usage=True, lose=lambda call: False):
        self.total, self.report_usage, self.lose = 0, report_usage, lose

    async def __call__(self, call):
        tokens_in = sum(len(message["content"]) for message in call.messages) // 2
        self.total += (tokens_in + 10 * call.max_tokens) / 1e6
        await asyncio.sleep(0.05)
        if self.lose(call):
            return completion("", finish_reason="abort")
        usage = {"prompt_tokens": tokens_in, "completion_tokens": call.max_tokens}
        return completion(
            usual_reply(call.messages),
            usage=usage if self.report_usage else dict.fromkeys(usage, 0),
        )
