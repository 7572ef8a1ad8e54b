"""Loads a transformers model and its tokenizer."""

import sys
from typing import Any

import psutil
import torch
import transformers

from bfi_adapt.errors import InputError
from bfi_adapt.models.chat import Message
from bfi_adapt.models.faults import RejectedError


class Checkpoint:
    def __init__(self, source: str, precision: str) -> None:
        if not sys.stderr.isatty():
            transformers.logging.disable_progress_bar()
        self.device = torch.device(
            torch.accelerator.current_accelerator(check_available=True) or "cpu"
        )
        self.tokenizer = _load(transformers.AutoTokenizer, source)
        if not self.tokenizer.chat_template:
            raise InputError(f"--model: {source} has no chat template; use an instruct model")
        self.model = _load(transformers.AutoModelForCausalLM, source, dtype=precision)
        self.model.to(self.device).eval()
        self._attention = self._usual_attention = self.model.config._attn_implementation

        revision = getattr(self.model.config, "_commit_hash", None)
        self.id = f"{source}@{revision}" if revision else source
        declared = self.model.generation_config.eos_token_id
        stops = declared if isinstance(declared, list) else [declared]
        self.stop_tokens = sorted({*stops, self.tokenizer.eos_token_id} - {None})
        # A checkpoint's own top-k or repetition penalty is no part of the protocol.
        self.model.generation_config = transformers.GenerationConfig(
            eos_token_id=self.stop_tokens, pad_token_id=self.stop_tokens[0]
        )

    def use_attention(self, name: str | None) -> None:
        """None stands for the model's own."""
        if (name := name or self._usual_attention) != self._attention:
            self.model.set_attn_implementation(name)
            self._attention = name

    def free_memory(self) -> int:
        if self.device.type == "cuda":
            return int(torch.cuda.mem_get_info(self.device)[0])
        return int(psutil.virtual_memory().available)

    def encode(self, messages: list[Message], room_for: int) -> list[int]:
        """The prompt's tokens. It must leave `room_for` more in the model's context."""
        try:
            text = self.tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        except Exception as error:  # a template can raise anything
            raise RejectedError(f"the model's chat template refuses the prompt: {error}") from None
        tokens: list[int] = self.tokenizer.encode(text, add_special_tokens=False)
        limit = getattr(self.model.config, "max_position_embeddings", None)
        if limit and len(tokens) + room_for > limit:
            raise RejectedError(
                f"a prompt of {len(tokens):,} tokens and a reply of {room_for:,} do not fit in"
                f" the model's context of {limit:,}; lower --max-tokens"
            )
        return tokens


def _load(auto_class: Any, source: str, **arguments: Any) -> Any:
    try:
        return auto_class.from_pretrained(source, trust_remote_code=False, **arguments)
    except Exception as error:  # the hub, the file system and each format have their own
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"--model: cannot load {source}. It must be a model on Hugging Face or a folder"
            f" that holds one ({reason})"
        ) from None
