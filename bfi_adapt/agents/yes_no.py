"""Makes a closed choice from probabilities: each candidate is a question to answer Yes or No.

A small model that is shown a lettered list mostly picks by position.
"""

import asyncio
import math
from collections.abc import Mapping

from bfi_adapt.agents.asking import Asked
from bfi_adapt.models.chat import Chat, Message, as_reply

YES_NO = ("Yes", "No")

Questions = Mapping[str, list[Message]]


async def chances_of_yes(
    chat: Chat, questions: Questions, words: tuple[str, ...] = YES_NO
) -> dict[str, float]:
    """P(Yes) / (P(Yes) + P(No)) for each question. One that got neither word is left out."""
    asking = (chat(messages, options=words, max_tokens=1) for messages in questions.values())
    # Every call is awaited even if one fails, so that none is paid for and then lost.
    results = await asyncio.gather(*asking, return_exceptions=True)
    chances = {}
    for name, result in zip(questions, results, strict=True):
        if isinstance(result, BaseException):
            raise result
        yes, no = ((as_reply(result).probabilities or {}).get(word, 0.0) for word in words)
        if min(yes, no) >= 0 and 0 < yes + no < math.inf:
            chances[name] = yes / (yes + no)
    return chances


def likeliest(chances: Mapping[str, float]) -> str | None:
    """A tie is no choice."""
    best = [name for name, chance in chances.items() if chance == max(chances.values())]
    return best[0] if len(best) == 1 else None


async def choose(chat: Chat, questions: Questions, words: tuple[str, ...] = YES_NO) -> Asked[str]:
    """Asks once, because probabilities would come back the same."""
    chances = await chances_of_yes(chat, questions, words)
    chosen = likeliest(chances) if len(chances) == len(questions) else None
    return Asked(chosen, "ok" if chosen else "unreadable", 1)
