"""An OpenAI-compatible server on loopback that answers after a fixed delay.

The model `after-1` waits one second, and any other none. It prints its port, then serves until it
is ended.
"""

import asyncio
import json
import socket

from aiohttp import web

SHEET = "\n".join(f"{number}. {number % 5 + 1}" for number in range(1, 45))
REFLECTION = "It has been quite a day, and I am still taking it all in. " * 25


def main() -> None:
    counts = {"calls": 0, "in_flight": 0, "most_in_flight": 0}

    async def complete(request: web.Request) -> web.Response:
        body = await request.json()
        counts["calls"] += 1
        counts["in_flight"] += 1
        counts["most_in_flight"] = max(counts["most_in_flight"], counts["in_flight"])
        await asyncio.sleep(1 if body["model"] == "after-1" else 0)
        counts["in_flight"] -= 1
        is_sheet = "Here are the statements" in json.dumps(body["messages"][-1])
        message = {"role": "assistant", "content": SHEET if is_sheet else REFLECTION}
        return web.json_response(
            {
                "id": "1",
                "object": "chat.completion",
                "created": 1,
                "model": body["model"],
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 800, "completion_tokens": 200, "total_tokens": 1000},
            }
        )

    async def take_counts(_: web.Request) -> web.Response:
        response = web.json_response(counts)
        counts.update(calls=0, most_in_flight=0)
        return response

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/counts", take_counts)])
    listening = socket.create_server(("127.0.0.1", 0))
    print(listening.getsockname()[1], flush=True)
    web.run_app(app, sock=listening, backlog=2048, print=None, access_log=None)


if __name__ == "__main__":
    main()
