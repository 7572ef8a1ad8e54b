"""The conditions of Wang et al. 2026, Appendix B. Each follows the persona's system message."""

from bfi_adapt.protocol.interview import Interview
from bfi_adapt.study.events import Event


async def baseline(interview: Interview) -> list[int]:
    return await interview.questionnaire()


async def main(interview: Interview, event: Event) -> list[int]:
    await interview.experience(event.prompt)
    return await interview.questionnaire()
