"""Computes the next token's logits for many prompts, without computing a shared token twice."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, starmap, takewhile
from operator import eq
from typing import Any, NamedTuple

import numpy as np
import torch

from bfi_adapt.models.local import tree_attention
from bfi_adapt.models.local.checkpoint import Checkpoint
from bfi_adapt.models.local.loading import is_quantized
from bfi_adapt.models.local.tree_attention import MOST_QUERIES, Pass, Stretch
from bfi_adapt.models.local.weights import speed_up_linear_layers

_Tokens = list[int]

_ROOT = -1

_TOKENS_PER_PASS = {"cpu": 384}
_TOKENS_PER_PASS_ELSEWHERE = 1024
_SHARE_OF_FREE_MEMORY = 0.4
# While the plain path reads a prompt, each token takes about this many bytes for each of the
# model's features. So it reads a few tokens at a time, if the model allows that.
_WORKING_BYTES_PER_FEATURE = 112
_PROMPT_CHUNK = 64
_PROBE_SEQUENCES = [[11, 12, 13, *range(first, first + 6)] for first in (20, 30, 40)]
_PROBE_FAILURES = (RuntimeError, ValueError, TypeError, IndexError, AttributeError)
# From these lengths on, a model attends or counts positions in another way.
_LENGTH_LIMITS = (
    *("sliding_window", "attention_chunk_size", "window_size"),
    "original_max_position_embeddings",
)


class _Piece(NamedTuple):
    """Consecutive tokens of one sequence. The logits after the last `n_read` are wanted."""

    tokens: _Tokens
    stretch: Stretch
    n_read: int


class Engine:
    """Runs a model, and stores the keys and values of the tokens that it has computed.

    `capacity` is how many tokens it can keep: 0 if the model needs the plain path. `affordable` is
    how many the memory has room for, on either path. `prompt_chunk` is how many tokens of each
    prompt the plain path reads in one step, or None for all.
    """

    def __init__(self, checkpoint: Checkpoint, wanted_capacity: int) -> None:
        self.checkpoint = checkpoint
        self.tokens_computed = 0
        self.prompt_chunk: int | None = None
        self._windows_applied: set[int | None] = set()
        self._start_afresh(distinct_tokens(_PROBE_SEQUENCES))
        if self._sharing_is_exact():
            if not is_quantized(checkpoint.model.config):
                speed_up_linear_layers(checkpoint.model)
            self.token_bytes = sum(tensor[0].nbytes for layer in self._store for tensor in layer)
            self._state_bytes = 0
        else:
            # A recurrent layer keeps a state of a fixed size, and nothing for each token.
            short, long = self._cache_bytes(4), self._cache_bytes(8)
            self.token_bytes = max(1, (long - short) // 4)
            self._state_bytes = max(0, short - 4 * self.token_bytes)
            self.prompt_chunk = _PROMPT_CHUNK if self._chunking_is_exact() else None
            wanted_capacity = 0
        limits = {name: getattr(checkpoint.text_config, name, None) for name in _LENGTH_LIMITS}
        if limits["sliding_window"] in self._windows_applied:
            del limits["sliding_window"]
        self._longest = min(filter(None, limits.values()), default=float("inf"))
        self._spare_bytes = int(_SHARE_OF_FREE_MEMORY * checkpoint.free_memory())
        self.affordable = self._spare_bytes // self.token_bytes
        self._start_afresh(min(wanted_capacity, self.affordable))

    def plain_batch_size(self, n_prompt_tokens: int, n_reply_tokens: int) -> int:
        """How many such conversations the memory has room for at once on the plain path."""
        kept = self._state_bytes + (n_prompt_tokens + n_reply_tokens) * self.token_bytes
        features = (self.prompt_chunk or n_prompt_tokens) * self.checkpoint.text_config.hidden_size
        return int(self._spare_bytes // max(kept, features * _WORKING_BYTES_PER_FEATURE))

    def fits(self, sequences: Sequence[_Tokens], growth: Sequence[int] = ()) -> bool:
        """Whether `shared_logits` can take the sequences, also after each has grown so much."""
        return (
            max(map(len, sequences)) + max(growth, default=0) <= self._longest
            and distinct_tokens(sequences) + sum(growth) <= self.capacity
        )

    def plain_logits(self, sequences: Sequence[_Tokens]) -> Any:
        """The logits after each sequence's last token, computed without sharing."""
        self.checkpoint.use_attention(None)
        return torch.cat([self._forward(tokens, [len(tokens) - 1]) for tokens in sequences])

    def shared_logits(
        self, sequences: Sequence[_Tokens], *, keep_endings: bool, n_read: Sequence[int] = ()
    ) -> Any:
        """The logits after each sequence's last token, or after each of its last `n_read`.

        What the sequences share is kept for later calls, and their endings if they will grow.
        """
        self.checkpoint.use_attention(tree_attention.NAME)
        try:
            placed = self._tree.place(sequences)
            pieces = _pieces(sequences, placed, n_read or [1] * len(sequences))
            logits = torch.cat([self._compute(each) for each in self._passes(pieces)])
        except BaseException:
            self._start_afresh(self.capacity)  # some slots were given out and never filled
            raise
        if not keep_endings:
            users = Counter(slot for path, _ in placed for slot in path)
            self._tree.release(s for path, known in placed for s in path[known:] if users[s] == 1)
        return logits

    def _start_afresh(self, capacity: int) -> None:
        self.capacity = capacity
        self._tree = _TokenTree(capacity)
        self._store: list[Any] = []

    def _passes(self, pieces: Iterable[_Piece]) -> Iterator[list[_Piece]]:
        """The pieces, gathered into forward passes of a limited size."""
        most = _TOKENS_PER_PASS.get(self.checkpoint.device.type, _TOKENS_PER_PASS_ELSEWHERE)
        work: list[_Piece] = []
        n_tokens = 0
        for piece in pieces:
            if n_tokens + len(piece.tokens) > most:
                yield work
                work, n_tokens = [], 0
            work.append(piece)
            n_tokens += len(piece.tokens)
        yield work

    def _compute(self, work: list[_Piece]) -> Any:
        device = self.checkpoint.device
        tokens: _Tokens = []
        positions: list[int] = []
        read_at: list[int] = []
        for piece in work:
            end = len(piece.stretch.path)
            tokens += piece.tokens
            positions += range(end - len(piece.tokens), end)
            read_at += range(len(tokens) - piece.n_read, len(tokens))
        tree_pass = Pass([piece.stretch for piece in work], self._store, self.capacity)
        position_ids = torch.tensor([positions], device=device)
        logits = self._forward(tokens, read_at, position_ids=position_ids, tree_pass=tree_pass)
        self._windows_applied |= tree_pass.windows_seen
        return logits

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def _forward(self, tokens: _Tokens, read_at: list[int], **arguments: Any) -> Any:
        device = self.checkpoint.device
        self.tokens_computed += len(tokens)
        wanted = read_at or [0]
        logits = self.checkpoint.model(
            input_ids=torch.tensor([tokens], device=device),
            logits_to_keep=wanted,  # unlike a tensor, a list can index on any GPU
            use_cache=False,
            **arguments,
        ).logits[0]
        # Some architectures ignore logits_to_keep.
        return logits[: len(read_at)] if len(logits) == len(wanted) else logits[read_at]

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def _cache_bytes(self, n_tokens: int) -> int:
        """The size of the model's own cache after a sequence of that length."""
        self.checkpoint.use_attention(None)
        tokens = torch.tensor([_PROBE_SEQUENCES[0][:n_tokens]], device=self.checkpoint.device)
        output = self.checkpoint.model(input_ids=tokens, use_cache=True)
        return _tensor_bytes([part for name, part in output.items() if name != "logits"], set())

    def _sharing_is_exact(self) -> bool:
        """Whether sharing gives the plain logits.

        Recurrent layers, position biases and attention of a model's own all fail this.
        """
        if not self.checkpoint.model.is_backend_compatible():
            return False
        plain = self.plain_logits(_PROBE_SEQUENCES).float()
        try:
            shared = self.shared_logits(_PROBE_SEQUENCES, keep_endings=True).float()
        except _PROBE_FAILURES:
            return False
        n_layers = self.checkpoint.text_config.num_hidden_layers
        return len(self._store) == n_layers and _are_alike(shared, plain, self.checkpoint.model)

    def _chunking_is_exact(self) -> bool:
        """Whether padded prompts give the same logits when they are read a few tokens at a time."""
        if getattr(self.checkpoint.text_config, "original_max_position_embeddings", None):
            return False  # the positions depend on the length of the whole prompt
        tokens = torch.tensor(_PROBE_SEQUENCES, device=self.checkpoint.device)

        def logits(chunk: int | None) -> Any:
            return self.checkpoint.model.generate(
                input_ids=tokens,
                attention_mask=torch.ones_like(tokens).triu(),
                prefill_chunk_size=chunk,
                max_new_tokens=1,
                output_logits=True,
                return_dict_in_generate=True,
            ).logits[0]

        try:
            return _are_alike(logits(2), logits(None), self.checkpoint.model)
        except _PROBE_FAILURES:
            return False


def _are_alike(logits: Any, expected: Any, model: Any) -> bool:
    tolerance = 1e-4 if model.dtype == torch.float32 else 0.1
    return bool((logits - expected).abs().mean() / expected.std() < tolerance)


class _TokenTree:
    """A prefix tree that gives a token after a given beginning one slot in the store.

    The slots that were unused for longest make room for new ones.
    """

    def __init__(self, capacity: int) -> None:
        self._slots: dict[tuple[int, int], int] = {}
        self._edges: dict[int, tuple[int, int]] = {}
        self._free = list(reversed(range(capacity)))
        self._last_used = np.zeros(capacity, dtype=np.int64)
        self._clock = 0

    def place(self, sequences: Sequence[Sequence[int]]) -> list[tuple[list[int], int]]:
        """For each sequence, its tokens' slots and how many of them are filled before its turn.

        The sequences must fit into the tree together.
        """
        self._clock += 1
        paths = [self._follow(sequence, []) for sequence in sequences]
        for path in paths:
            self._last_used[path] = self._clock
        placed = []
        for sequence, path in zip(sequences, paths, strict=True):
            known = len(self._follow(sequence, path))
            for token in sequence[known:]:
                path.append(self._add(path[-1] if path else _ROOT, token))
            placed.append((path, known))
        return placed

    def release(self, slots: Iterable[int]) -> None:
        """Frees slots, each of which must come with all that follow it."""
        for slot in slots:
            del self._slots[self._edges.pop(slot)]
            self._free.append(slot)

    def _follow(self, sequence: Sequence[int], path: list[int]) -> list[int]:
        slot: int | None = path[-1] if path else _ROOT
        for token in sequence[len(path) :]:
            if (slot := self._slots.get((slot, token))) is None:  # type: ignore[arg-type]
                break
            path.append(slot)
        return path

    def _add(self, parent: int, token: int) -> int:
        if not self._free:
            # A token is used whenever one after it is, so the oldest are whole branches.
            oldest = min(np.quantile(self._last_used, 0.1), self._clock - 1)
            self.release(np.flatnonzero(self._last_used <= oldest).tolist())
        slot = self._free.pop()
        self._slots[parent, token], self._edges[slot] = slot, (parent, token)
        self._last_used[slot] = self._clock
        return slot


def distinct_tokens(sequences: Sequence[Sequence[int]]) -> int:
    """An upper bound on the slots that the sequences take together."""
    return sum(map(len, sequences)) - sum(starmap(_common_length, pairwise(sequences)))


def _tensor_bytes(value: Any, seen: set[int]) -> int:
    """The bytes of all tensors in an object, at any depth."""
    if id(value) in seen:
        return 0
    seen.add(id(value))
    if isinstance(value, torch.Tensor):
        return int(value.nbytes)
    if isinstance(value, list | tuple):
        return sum(_tensor_bytes(part, seen) for part in value)
    fields = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    return sum(_tensor_bytes(part, seen) for part in fields.values())


def _common_length(one: Sequence[int], other: Sequence[int]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))


def _pieces(
    sequences: Sequence[_Tokens], placed: Sequence[tuple[list[int], int]], n_read: Sequence[int]
) -> Iterator[_Piece]:
    """What has to be computed of each sequence, in pieces that attention can take."""
    for sequence, (path, known), n in zip(sequences, placed, n_read, strict=True):
        # Logits are not kept, so the tokens that are read are computed even if they are known.
        first_read = len(path) - n
        for start in range(min(known, first_read), len(path), MOST_QUERIES):
            end = min(start + MOST_QUERIES, len(path))
            stretch = Stretch(path[:end], end - start)
            yield _Piece(sequence[start:end], stretch, max(0, end - max(start, first_read)))
