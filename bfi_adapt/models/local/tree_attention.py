"""Attention for one row of tokens from many prompts, in which each sees only its own past."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
import torch
import transformers

NAME = "bfi_adapt_tree"

MOST_QUERIES = 96
# Stretches are attended together if their pasts differ by no more than this.
_SPARE_KEYS = 16
# Keys are copied to be read, and on a CPU the copy should stay in its cache.
_KEYS_AT_ONCE = {"cpu": 2048}
_KEYS_AT_ONCE_ELSEWHERE = 65_536


@dataclass(frozen=True)
class Stretch:
    """The last `n_new` slots of `path` are to be computed."""

    path: list[int]
    n_new: int


@dataclass
class _Group:
    """Stretches that read the same keys. `columns` numbers those keys' slots."""

    stretches: list[Stretch]
    n_queries: int
    columns: dict[int, int] = field(default_factory=dict)

    def takes(self, stretch: Stretch) -> bool:
        fork = len(stretch.path) - stretch.n_new - _SPARE_KEYS - 1
        return (
            min(self.n_queries, stretch.n_new) > 1
            and self.n_queries + stretch.n_new <= MOST_QUERIES
            and (fork < 0 or stretch.path[fork] in self.columns)
        )

    def add(self, stretch: Stretch) -> None:
        self.stretches.append(stretch)
        self.n_queries += stretch.n_new
        for slot in stretch.path:
            self.columns.setdefault(slot, len(self.columns))

    def visible(self, width: int) -> Any:
        visible, row = np.zeros((self.n_queries, width), dtype=bool), 0
        for each in self.stretches:
            n_keys = len(each.path)
            columns = [self.columns[slot] for slot in each.path]
            causal = np.tri(each.n_new, n_keys, n_keys - each.n_new, dtype=bool)
            visible[row : row + each.n_new, columns] = causal
            row += each.n_new
        return visible


class Pass:
    """One forward pass. `store` has each layer's keys and values by slot, and outlives it."""

    def __init__(
        self, stretches: Sequence[Stretch], store: list[Any], capacity: int, device: Any
    ) -> None:
        self.layers_seen = 0
        self._store, self._capacity = store, capacity
        new = [slot for each in stretches for slot in each.path[-each.n_new :]]
        self._new_slots = torch.tensor(new, device=device)
        most_keys = _KEYS_AT_ONCE.get(device.type, _KEYS_AT_ONCE_ELSEWHERE)
        self._blocks = [_block(each, device) for each in _batches(_groups(stretches), most_keys)]

    def attend(self, query: Any, key: Any, value: Any, scale: float | None) -> Any:
        """Each tensor is token by head by feature."""
        if self.layers_seen == len(self._store):
            self._store.append([x.new_empty(self._capacity, *x.shape[1:]) for x in (key, value)])
        stored = self._store[self.layers_seen]
        self.layers_seen += 1
        for tensor, new in zip(stored, (key, value), strict=True):
            tensor.index_copy_(0, self._new_slots, new)

        sizes = [visible.shape[0] * visible.shape[2] for _, visible in self._blocks]
        outputs = [
            _attend_block(queries, stored, slots, visible, scale)
            for queries, (slots, visible) in zip(query.split(sizes), self._blocks, strict=True)
        ]
        return torch.cat(outputs)


def _groups(stretches: Sequence[Stretch]) -> list[_Group]:
    groups: list[_Group] = []
    for stretch in stretches:
        if not groups or not groups[-1].takes(stretch):
            groups.append(_Group([], 0))
        groups[-1].add(stretch)
    return groups


def _batches(groups: Sequence[_Group], most_keys: int) -> Iterator[list[_Group]]:
    """Neighbours with as many queries, such as replies that each add a token, go together."""
    for _, alike in groupby(groups, key=lambda group: group.n_queries):
        members = list(alike)
        size = max(1, most_keys // max(len(group.columns) for group in members))
        yield from (members[start : start + size] for start in range(0, len(members), size))


def _block(groups: Sequence[_Group], device: Any) -> tuple[Any, Any]:
    width = max(len(group.columns) for group in groups)
    # Padding repeats a filled slot: an empty one may hold NaN, which no mask hides.
    slots = [[*g.columns, *g.stretches[0].path[:1] * (width - len(g.columns))] for g in groups]
    visible = np.stack([group.visible(width) for group in groups])[:, None]
    return torch.from_numpy(np.array(slots)).to(device), torch.from_numpy(visible).to(device)


def _attend_block(query: Any, stored: list[Any], slots: Any, visible: Any, scale: Any) -> Any:
    key, value = (
        tensor.index_select(0, slots.flatten()).unflatten(0, slots.shape).transpose(1, 2)
        for tensor in stored
    )
    batch, key_heads = key.shape[:2]
    if len(query) == batch:
        # Heads that share their keys stand in for queries, so the keys are read once.
        queries = query.unflatten(1, (key_heads, -1))
        return _attention(queries, key, value, visible, scale=scale).flatten(1, 2)
    queries = query.unflatten(0, (batch, -1)).transpose(1, 2)
    output = _attention(queries, key, value, visible, scale=scale, enable_gqa=True)
    return output.transpose(1, 2).flatten(0, 1)


_attention = torch.nn.functional.scaled_dot_product_attention


def _as_attention_function(
    module: Any, query: Any, key: Any, value: Any, mask: Any, *, tree_pass: Pass, **settings: Any
) -> tuple[Any, None]:
    by_token = (tensor[0].transpose(0, 1) for tensor in (query, key, value))
    return tree_pass.attend(*by_token, scale=settings.get("scaling"))[None], None  # type: ignore[misc]


transformers.AttentionInterface.register(NAME, _as_attention_function)
