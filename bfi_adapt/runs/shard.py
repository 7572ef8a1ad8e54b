"""A share of a study's personas, for one process among several."""

import re
from math import gcd
from typing import NamedTuple, Self


class Shard(NamedTuple):
    """Every `of`th persona of the study, from the `number`th."""

    number: int
    of: int

    @classmethod
    def parse(cls, text: str) -> Self | None:
        match = re.fullmatch(r" *([0-9]{1,6}) *(?:/|-of-) *([0-9]{1,6}) *", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            return None
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.number}-of-{self.of}"

    def select(self, personas: list[str]) -> list[str]:
        return personas[self.number - 1 :: self.of]

    def overlaps(self, other: "Shard") -> bool:
        return (self.number - other.number) % gcd(self.of, other.of) == 0


WHOLE = Shard(1, 1)
