"""Computes the next token's logits for many prompts, without computing a shared token twice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from bfi_adapt.models.local import tree_attention
from bfi_adapt.models.local.checkpoint import Checkpoint
from bfi_adapt.models.local.cpu_kernels import speed_up_linear_layers
from bfi_adapt.models.local.token_tree import TokenTree, distinct_tokens
from bfi_adapt.models.local.tree_attention import MOST_QUERIES, Pass, Stretch

Tokens = list[int]

_TOKENS_PER_PASS = 1024
_SHARE_OF_FREE_MEMORY = 0.4
_PROBE = [[11, 12, 13, *range(first, first + 6)] for first in (20, 30, 40)]
# From these lengths on, a model attends or counts positions in another way.
_LENGTH_LIMITS = (
    *("sliding_window", "attention_chunk_size", "window_size"),
    "original_max_position_embeddings",
)


class Engine:
    """`capacity` is how many tokens it can keep: 0 if the model needs the plain path.

    `affordable` is how many the memory has room for, on either path.
    """

    def __init__(self, checkpoint: Checkpoint, wanted_capacity: int) -> None:
        self.checkpoint = checkpoint
        self.tokens_computed = 0
        config = checkpoint.model.config.get_text_config()
        self._longest = min(getattr(config, name, None) or float("inf") for name in _LENGTH_LIMITS)
        self._start_afresh(distinct_tokens(_PROBE))
        if not self._sharing_is_exact():
            # About a key and a value of the model's whole width, in each layer.
            width = checkpoint.model.get_input_embeddings().weight[0].nbytes
            token_bytes, wanted_capacity = 2 * width * config.num_hidden_layers, 0
        else:
            speed_up_linear_layers(checkpoint.model)
            token_bytes = sum(tensor[0].nbytes for layer in self._store for tensor in layer)
        self.affordable = int(_SHARE_OF_FREE_MEMORY * checkpoint.free_memory() / token_bytes)
        self._start_afresh(min(wanted_capacity, self.affordable))

    def fits(self, sequences: Sequence[Tokens], growth: Sequence[int] = ()) -> bool:
        """Whether `shared_logits` can take the sequences, also after each has grown so much."""
        return (
            max(map(len, sequences)) + max(growth, default=0) <= self._longest
            and distinct_tokens(sequences) + sum(growth) <= self.capacity
        )

    def plain_logits(self, sequences: Sequence[Tokens]) -> Any:
        self.checkpoint.use_attention(None)
        return torch.cat([self._forward(tokens, [len(tokens) - 1]) for tokens in sequences])

    def shared_logits(self, sequences: Sequence[Tokens], *, keep_endings: bool) -> Any:
        """What the sequences share is kept for later calls, and their endings if they will grow."""
        self.checkpoint.use_attention(tree_attention.NAME)
        try:
            placed = self._tree.place(sequences)
            logits = torch.cat([self._compute(each) for each in _passes(sequences, placed)])
        except BaseException:
            self._start_afresh(self.capacity)  # some slots were given out and never filled
            raise
        if not keep_endings:
            users = Counter(slot for path, _ in placed for slot in path)
            self._tree.release(s for path, known in placed for s in path[known:] if users[s] == 1)
        return logits

    def _start_afresh(self, capacity: int) -> None:
        self.capacity = capacity
        self._tree = TokenTree(capacity)
        self._store: list[Any] = []

    def _compute(self, work: list[tuple[Tokens, Stretch]]) -> Any:
        device = self.checkpoint.device
        tokens: Tokens = []
        positions: list[int] = []
        read_at = []
        for sequence, stretch in work:
            end = len(stretch.path)
            tokens += sequence[end - stretch.n_new : end]
            positions += range(end - stretch.n_new, end)
            if end == len(sequence):
                read_at.append(len(tokens) - 1)
        return self._forward(
            tokens,
            read_at,
            position_ids=torch.tensor([positions], device=device),
            tree_pass=Pass([stretch for _, stretch in work], self._store, self.capacity, device),
        )

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def _forward(self, tokens: Tokens, read_at: list[int], **arguments: Any) -> Any:
        device = self.checkpoint.device
        self.tokens_computed += len(tokens)
        wanted = read_at or [0]
        logits = self.checkpoint.model(
            input_ids=torch.tensor([tokens], device=device),
            logits_to_keep=torch.tensor(wanted, device=device),
            use_cache=False,
            **arguments,
        ).logits[0]
        # Some architectures ignore logits_to_keep.
        return logits[: len(read_at)] if len(logits) == len(wanted) else logits[read_at]

    def _sharing_is_exact(self) -> bool:
        """Recurrent layers, position biases and attention of a model's own all fail this."""
        if not self.checkpoint.model.is_backend_compatible():
            return False
        plain = self.plain_logits(_PROBE).float()
        try:
            shared = self.shared_logits(_PROBE, keep_endings=True).float()
        except (RuntimeError, ValueError, TypeError, IndexError, AttributeError):
            return False
        n_layers = self.checkpoint.model.config.get_text_config().num_hidden_layers
        tolerance = 1e-4 if self.checkpoint.model.dtype == torch.float32 else 0.1
        error = (shared - plain).abs().mean() / plain.std()
        return len(self._store) == n_layers and bool(error < tolerance)


def _passes(
    sequences: Sequence[Tokens], placed: Sequence[tuple[list[int], int]]
) -> Iterator[list[tuple[Tokens, Stretch]]]:
    work: list[tuple[Tokens, Stretch]] = []
    n_tokens = 0
    for sequence, (path, known) in zip(sequences, placed, strict=True):
        # Logits are not kept, so a last token is computed even if it is known.
        for start in range(min(known, len(path) - 1), len(path), MOST_QUERIES):
            end = min(start + MOST_QUERIES, len(path))
            if n_tokens + end - start > _TOKENS_PER_PASS:
                yield work
                work, n_tokens = [], 0
            work.append((sequence, Stretch(path[:end], end - start)))
            n_tokens += end - start
    yield work
