"""Writes a batch of replies, each sampled from its own seed."""

from collections.abc import Sequence
from threading import Event
from typing import Any

import torch

from bfi_adapt.models.backend import Completion
from bfi_adapt.models.chat import Reply, Request
from bfi_adapt.models.local.checkpoint import Checkpoint


def generate(
    checkpoint: Checkpoint, requests: Sequence[Request], seeds: Sequence[int], abandoned: Event
) -> list[Completion]:
    """The requests share a temperature and a token limit."""
    temperature, max_tokens = requests[0].temperature, requests[0].max_tokens
    prompts = [checkpoint.encode(request.messages, max_tokens) for request in requests]
    width = max(map(len, prompts))
    padding = checkpoint.stop_tokens[0]
    tokens = [[padding] * (width - len(prompt)) + prompt for prompt in prompts]
    attended = [[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts]

    def given_up(input_ids: Any, scores: Any, **_: Any) -> Any:
        return torch.full((len(input_ids),), abandoned.is_set(), device=input_ids.device)

    with torch.inference_mode():
        output = checkpoint.model.generate(
            input_ids=torch.tensor(tokens, device=checkpoint.device),
            attention_mask=torch.tensor(attended, device=checkpoint.device),
            max_new_tokens=max_tokens,
            do_sample=False,
            logits_processor=[_SeededNoise(temperature, seeds)] if temperature else None,
            stopping_criteria=[given_up],
        )
    rows = output[:, width:].tolist()
    return [_read(checkpoint, len(prompt), row) for prompt, row in zip(prompts, rows, strict=True)]


class _SeededNoise:
    """Adds Gumbel noise, which makes the greedy choice an exact sample at this temperature.

    Each row draws from a generator of its own, so its text does not depend on its batch.
    """

    def __init__(self, temperature: float, seeds: Sequence[int]) -> None:
        self._temperature = temperature
        self._generators = [torch.Generator().manual_seed(seed) for seed in seeds]

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        uniform = torch.stack([torch.rand(scores.shape[1], generator=g) for g in self._generators])
        return scores / self._temperature - (-uniform.to(scores.device).log()).log()


def _read(checkpoint: Checkpoint, prompt_length: int, tokens: list[int]) -> Completion:
    end = next((i for i, token in enumerate(tokens) if token in checkpoint.stop_tokens), None)
    text = checkpoint.tokenizer.decode(tokens[:end], skip_special_tokens=True)
    return Completion(
        Reply(text, "length" if end is None else "stop"),
        model_id=checkpoint.id,
        input_tokens=prompt_length,
        output_tokens=len(tokens) if end is None else end + 1,
        cost=0,
    )
