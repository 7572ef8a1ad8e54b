"""Writes replies, each sampled from its own seed."""

from collections.abc import Sequence
from threading import Event
from typing import Any

import torch

from bfi_adapt.models.backend import Completion
from bfi_adapt.models.chat import Reply, Request
from bfi_adapt.models.local.checkpoint import Checkpoint
from bfi_adapt.models.local.engine import Engine


class Draft:
    """A reply in the making. `tokens` begin with its prompt."""

    def __init__(self, checkpoint: Checkpoint, request: Request, seed: int) -> None:
        self.tokens = checkpoint.encode(request.messages, request.max_tokens)
        self.room = request.max_tokens
        self._prompt_length = len(self.tokens)
        self._checkpoint = checkpoint
        self._temperature = request.temperature
        self._generator = torch.Generator(checkpoint.device).manual_seed(seed)

    def noisy(self, logits: Any) -> Any:
        """With Gumbel noise, the highest logit is an exact sample at the temperature."""
        if not self._temperature:
            return logits.float()
        uniform = torch.rand(len(logits), generator=self._generator, device=logits.device)
        return logits.float() / self._temperature - uniform.log_().neg_().log_()

    def extend(self, token: int) -> None:
        self.tokens.append(token)
        self.room = 0 if token in self._checkpoint.stop_tokens else self.room - 1

    def completion(self) -> Completion:
        checkpoint, written = self._checkpoint, self.tokens[self._prompt_length :]
        stopped = written[-1] in checkpoint.stop_tokens
        text = checkpoint.tokenizer.decode(
            written[:-1] if stopped else written, skip_special_tokens=True
        )
        reply = Reply(text, "stop" if stopped else "length")
        return Completion(reply, checkpoint.id, self._prompt_length, len(written), cost=0)


def add_a_token(engine: Engine, drafts: Sequence[Draft]) -> None:
    """The drafts may differ from call to call, so a batch refills as its replies end."""
    logits = engine.shared_logits([draft.tokens for draft in drafts], keep_endings=True)
    chosen = [draft.noisy(row).argmax() for draft, row in zip(drafts, logits, strict=True)]
    for draft, token in zip(drafts, torch.stack(chosen).tolist(), strict=True):
        draft.extend(token)


def write_plainly(checkpoint: Checkpoint, drafts: Sequence[Draft], abandoned: Event) -> None:
    """For any model: one padded batch through transformers' own loop."""
    width = max(len(draft.tokens) for draft in drafts)
    padding = [width - len(draft.tokens) for draft in drafts]
    tokens = [
        checkpoint.stop_tokens[:1] * n + d.tokens for n, d in zip(padding, drafts, strict=True)
    ]
    attended = [[0] * n + [1] * (width - n) for n in padding]

    def sample(_: Any, logits: Any) -> Any:
        return torch.stack([draft.noisy(row) for draft, row in zip(drafts, logits, strict=True)])

    def ended(input_ids: Any, scores: Any, **_: Any) -> Any:
        for draft, token in zip(drafts, input_ids[:, -1].tolist(), strict=True):
            if draft.room:
                draft.extend(token)
        endings = [abandoned.is_set() or not draft.room for draft in drafts]
        return torch.tensor(endings, device=input_ids.device)

    checkpoint.use_attention(None)
    with torch.inference_mode():
        checkpoint.model.generate(
            input_ids=torch.tensor(tokens, device=checkpoint.device),
            attention_mask=torch.tensor(attended, device=checkpoint.device),
            max_new_tokens=max(draft.room for draft in drafts),
            do_sample=False,
            logits_processor=[sample],
            stopping_criteria=[ended],
        )
