"""Reads the probabilities of a few words after each of many prompts that begin alike."""

from collections.abc import Sequence
from itertools import accumulate, takewhile
from typing import Any

import torch

from bfi_adapt.errors import InputError
from bfi_adapt.models.backend import Completion
from bfi_adapt.models.chat import Reply, Request
from bfi_adapt.models.local.checkpoint import Checkpoint


class OptionReader:
    def __init__(self, checkpoint: Checkpoint, options: Sequence[str]) -> None:
        self._checkpoint = checkpoint
        self._tokens = {option: self._spellings(option) for option in options}
        self.can_pack = self._packing_is_exact()

    def read(self, requests: Sequence[Request]) -> list[Completion]:
        prompts = [self._checkpoint.encode(request.messages, 1) for request in requests]
        packable = self.can_pack and max(map(len, prompts)) <= self._attention_window()
        logits = self._packed_logits(prompts) if packable else self._plain_logits(prompts)
        for option in set(requests[0].options) - self._tokens.keys():
            self._tokens[option] = self._spellings(option)
        completions = []
        for prompt, row in zip(prompts, logits.cpu().double().softmax(dim=-1), strict=True):
            chances = {name: row[self._tokens[name]].sum().item() for name in requests[0].options}
            text = self._checkpoint.tokenizer.decode([row.argmax().item()])
            reply = Reply(text, probabilities=chances)
            completions.append(Completion(reply, self._checkpoint.id, len(prompt), 1, cost=0))
        return completions

    def _spellings(self, option: str) -> list[int]:
        """The tokens that spell `option`, in any case, with or without a space before it."""
        tokenizer = self._checkpoint.tokenizer
        words = {option, option.lower(), option.upper(), option.capitalize()}
        encodings = [
            tokenizer.encode(space + word, add_special_tokens=False)
            for word in words
            for space in ("", " ")
        ]
        if tokens := sorted({encoding[0] for encoding in encodings if len(encoding) == 1}):
            return tokens
        raise InputError(
            f"--ask probability: {option!r} is not one token for this model;"
            " choose another word in the study's prompts"
        )

    def _plain_logits(self, prompts: Sequence[list[int]]) -> Any:
        return torch.cat([self._forward(prompt, [len(prompt) - 1]) for prompt in prompts])

    def _packed_logits(self, prompts: Sequence[list[int]]) -> Any:
        """One pass over the shared beginning and then every ending.

        The mask lets an ending see only the beginning and itself, and its positions continue
        from the beginning's, so each is computed as if it stood alone.
        """
        columns = zip(*(prompt[:-1] for prompt in prompts), strict=False)
        shared = len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
        endings = [prompt[shared:] for prompt in prompts]
        tokens = prompts[0][:shared] + [token for ending in endings for token in ending]
        positions = [*range(shared), *(shared + i for e in endings for i in range(len(e)))]
        owner = torch.tensor([0] * shared + [n for n, e in enumerate(endings, 1) for _ in e])
        visible = ((owner[None, :] == 0) | (owner[None, :] == owner[:, None])).tril()

        dtype, device = self._checkpoint.model.dtype, self._checkpoint.device
        mask = torch.zeros(visible.shape, dtype=dtype).masked_fill(~visible, torch.finfo(dtype).min)
        return self._forward(
            tokens,
            [shared + end - 1 for end in accumulate(map(len, endings))],
            attention_mask=mask[None, None].to(device),
            position_ids=torch.tensor([positions], device=device),
        )

    def _forward(self, tokens: list[int], read_at: list[int], **arguments: Any) -> Any:
        device = self._checkpoint.device
        with torch.inference_mode():
            logits = self._checkpoint.model(
                input_ids=torch.tensor([tokens], device=device),
                logits_to_keep=torch.tensor(read_at, device=device),
                use_cache=False,
                **arguments,
            ).logits[0]
        # Some architectures ignore logits_to_keep.
        return logits if len(logits) == len(read_at) else logits[read_at]

    def _packing_is_exact(self) -> bool:
        """Recurrent layers and position biases ignore the mask or the positions, or fail."""
        probe = [[11, 12, 13, *range(first, first + 6)] for first in (20, 30, 40)]
        try:
            packed = self._packed_logits(probe)
        except (RuntimeError, ValueError, TypeError, IndexError):
            return False
        return bool(torch.allclose(packed, self._plain_logits(probe), atol=1e-3))

    def _attention_window(self) -> float:
        """The packed mask knows nothing of a model's local attention."""
        config = self._checkpoint.model.config.get_text_config()
        names = ("sliding_window", "attention_chunk_size", "window_size")
        return min(getattr(config, name, None) or float("inf") for name in names)
