"""Attention for one row of tokens from many prompts, in which each sees only its own past."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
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
_KEYS_AT_ONCE = {"cpu": 1024}
_KEYS_AT_ONCE_ELSEWHERE = 65_536


@dataclass(frozen=True)
class Stretch:
    """A sequence's slots in the store, of which the last `n_new` are to be computed."""

    path: list[int]
    n_new: int


class Pass:
    """One forward pass. `store` has each layer's keys and values by slot, and outlives it."""

    def __init__(self, stretches: Sequence[Stretch], store: list[Any], capacity: int) -> None:
        self.layers_seen = 0
        self.windows_seen: set[int | None] = set()
        self._store, self._capacity = store, capacity
        new = [slot for each in stretches for slot in each.path[-each.n_new :]]
        self._new_slots = torch.tensor(new)
        self._stretches = stretches
        self._blocks: dict[tuple[Any, int | None], list[_SparseBlock | _DenseBlock]] = {}

    def attend(
        self, query: Any, key: Any, value: Any, scale: float | None, window: int | None
    ) -> Any:
        """The next layer's attention. Each tensor is token by head by feature.

        With a sliding `window`, a token sees only that many tokens, itself included.
        """
        if self.layers_seen == len(self._store):
            self._store.append([x.new_empty(self._capacity, *x.shape[1:]) for x in (key, value)])
        keys, values = self._store[self.layers_seen]
        self.layers_seen += 1
        self.windows_seen.add(window)
        self._new_slots = self._new_slots.to(key.device)  # layers may be on several GPUs
        keys.index_copy_(0, self._new_slots, key)
        values.index_copy_(0, self._new_slots, value)

        kind = key.device, window
        if kind not in self._blocks:
            self._blocks[kind] = list(_blocks(self._stretches, key.device, key.dtype, window))
        blocks = self._blocks[kind]
        scale = query.shape[-1] ** -0.5 if scale is None else scale
        queries = query.split([block.n_queries for block in blocks])
        return torch.cat(
            [
                block.attend(own, keys, values, scale)
                for block, own in zip(blocks, queries, strict=True)
            ]
        )


class _SparseBlock:
    """Attention for replies that each add one token, which reads the keys where they are stored.

    One query does so little with a key that copying it would take longer than using it. So the
    scores are a sampled matrix product, and the output is a weighted bag of embeddings. Both see
    the store as a matrix with a row for each slot and key head.
    """

    def __init__(self, stretches: Sequence[Stretch], window: int | None) -> None:
        self.n_queries = len(stretches)
        self._paths = [np.sort(each.path[-window:] if window else each.path) for each in stretches]
        self._layouts: dict[tuple[int, int], tuple[Any, Any, int]] = {}

    def attend(self, query: Any, keys: Any, values: Any, scale: float) -> Any:
        heads = (query.shape[1], keys.shape[1])
        if heads not in self._layouts:
            self._layouts[heads] = self._lay_out(*heads, n_slots=len(keys))
        pattern, places, width = self._layouts[heads]
        scores = torch.sparse.sampled_addmm(
            pattern, query.flatten(0, 1), keys.flatten(0, 1).T, alpha=scale
        )
        padded = query.new_full((len(pattern) * width,), -torch.inf)
        padded.index_copy_(0, places, scores.values())
        weights = padded.view(-1, width).softmax(dim=-1).flatten().index_select(0, places)
        output = torch.nn.functional.embedding_bag(
            pattern.col_indices(),
            values.flatten(0, 1),
            offsets=pattern.crow_indices()[:-1],
            mode="sum",
            per_sample_weights=weights,
        )
        return output.unflatten(0, query.shape[:2])

    def _lay_out(self, n_heads: int, n_key_heads: int, n_slots: int) -> tuple[Any, Any, int]:
        """Which keys each head of each query reads, and their places in rows of equal width."""
        key_head = np.arange(n_heads)[:, None] // (n_heads // n_key_heads)
        columns = np.concatenate([(path * n_key_heads + key_head).ravel() for path in self._paths])
        lengths = np.repeat([len(path) for path in self._paths], n_heads)
        places = np.flatnonzero(np.arange(lengths.max()) < lengths[:, None])
        with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
            pattern = torch.sparse_csr_tensor(
                torch.from_numpy(np.concatenate([[0], lengths.cumsum()])),
                torch.from_numpy(columns),
                torch.zeros(len(columns)),
                size=(len(lengths), n_slots * n_key_heads),
                check_invariants=False,
            )
        return pattern, torch.from_numpy(places), int(lengths.max())


@dataclass
class _StretchGroup:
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

    def visible(self, width: int, window: int | None) -> Any:
        visible, row = np.zeros((self.n_queries, width), dtype=bool), 0
        for each in self.stretches:
            n_keys = len(each.path)
            columns = [self.columns[slot] for slot in each.path]
            causal = np.tri(each.n_new, n_keys, n_keys - each.n_new, dtype=bool)
            if window:
                causal &= ~np.tri(each.n_new, n_keys, n_keys - each.n_new - window, dtype=bool)
            visible[row : row + each.n_new, columns] = causal
            row += each.n_new
        return visible


class _DenseBlock:
    """Attention for groups with equally many queries, over a copy of the keys that they read."""

    def __init__(
        self, groups: Sequence[_StretchGroup], scratch: list[Any], window: int | None
    ) -> None:
        self.n_queries = sum(group.n_queries for group in groups)
        self._scratch = scratch
        width = max(len(group.columns) for group in groups)
        # Padding repeats a filled slot: an empty one may hold NaN, which no mask hides.
        slots = [[*g.columns, *g.stretches[0].path[:1] * (width - len(g.columns))] for g in groups]
        self._slots = torch.from_numpy(np.array(slots)).to(scratch[0].device)
        visible = np.stack([group.visible(width, window) for group in groups])
        mask = np.where(visible[:, None], np.float32(0), np.float32(-np.inf))
        self._mask = torch.from_numpy(mask).to(scratch[0])

    def attend(self, query: Any, keys: Any, values: Any, scale: float) -> Any:
        key, value = (
            self._copy(stored, scratch)
            for stored, scratch in zip((keys, values), self._scratch, strict=True)
        )
        n_groups, n_key_heads = key.shape[:2]
        # Heads that share their keys stand in for more queries, so that the keys are read once.
        by_key_head = query.unflatten(1, (n_key_heads, -1)).unflatten(0, (n_groups, -1))
        _, n_queries, _, n_sharing, _ = by_key_head.shape
        output = torch.nn.functional.scaled_dot_product_attention(
            by_key_head.transpose(1, 2).flatten(2, 3),
            key,
            value,
            self._mask.repeat_interleave(n_sharing, dim=2),
            scale=scale,
        )
        output = output.unflatten(2, (n_queries, n_sharing)).transpose(1, 2)
        return output.flatten(0, 1).flatten(1, 2)

    def _copy(self, stored: Any, scratch: Any) -> Any:
        """The block's keys or values, as group by head by slot by feature."""
        copy = torch.index_select(stored, 0, self._slots.flatten(), out=scratch.resize_(0))
        return copy.unflatten(0, self._slots.shape).transpose(1, 2)


def _blocks(
    stretches: Sequence[Stretch], device: Any, dtype: Any, window: int | None
) -> Iterator[_SparseBlock | _DenseBlock]:
    """The stretches in their order, gathered into blocks that are attended at once."""
    has_sparse_kernels = device.type == "cpu" and dtype == torch.float32
    most_keys = _KEYS_AT_ONCE.get(device.type, _KEYS_AT_ONCE_ELSEWHERE)
    # All copies of keys and values go to the same two places, since fresh memory is slow to get.
    scratch = [torch.empty(0, device=device, dtype=dtype) for _ in range(2)]
    for is_sparse, run in groupby(stretches, lambda each: has_sparse_kernels and each.n_new == 1):
        if is_sparse:
            yield _SparseBlock(list(run), window)
        else:
            for groups in _batches(_groups(run), most_keys):
                yield _DenseBlock(groups, scratch, window)


def _groups(stretches: Iterable[Stretch]) -> list[_StretchGroup]:
    groups: list[_StretchGroup] = []
    for stretch in stretches:
        if not groups or not groups[-1].takes(stretch):
            groups.append(_StretchGroup([], 0))
        groups[-1].add(stretch)
    return groups


def _batches(groups: Sequence[_StretchGroup], most_keys: int) -> Iterator[list[_StretchGroup]]:
    """The groups in batches of neighbours with as many queries, such as sheets that add a line."""
    for _, alike in groupby(groups, key=lambda group: group.n_queries):
        members = list(alike)
        size = max(1, most_keys // max(len(group.columns) for group in members))
        yield from (members[start : start + size] for start in range(0, len(members), size))


def _as_attention_function(
    module: Any, query: Any, key: Any, value: Any, mask: Any, *, tree_pass: Pass, **settings: Any
) -> tuple[Any, None]:
    if settings.get("s_aux") is not None or settings.get("softcap"):
        raise ValueError("attention sinks and capped scores need the model's own attention")
    query, key, value = (tensor[0].transpose(0, 1) for tensor in (query, key, value))
    scale, window = settings.get("scaling"), settings.get("sliding_window")
    return tree_pass.attend(query, key, value, scale, window)[None], None


transformers.AttentionInterface.register(NAME, _as_attention_function)
