"""The least that a litellm client can do: send the requests of a file, and drop the replies."""

import asyncio
import json
import sys
from pathlib import Path

import litellm


async def send_all(
    url: str, model: str, requests: list[dict[str, object]], concurrency: int
) -> None:
    queue = iter(requests)

    async def work() -> None:
        for request in queue:
            await litellm.acompletion(
                model=model,
                api_base=url,
                messages=request["messages"],
                temperature=request["temperature"],
                max_tokens=request["max_tokens"],
                max_retries=0,
            )

    await asyncio.gather(*(work() for _ in range(concurrency)))


if __name__ == "__main__":
    url, path, concurrency, model = sys.argv[1:]
    lines = Path(path).read_text().splitlines()
    asyncio.run(send_all(url, model, list(map(json.loads, lines)), int(concurrency)))
