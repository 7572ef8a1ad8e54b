"""A transformers model with its tokenizer and its chat template."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

import psutil
import torch
import transformers

from bfi_adapt.deviations import Deviation
from bfi_adapt.errors import InputError
from bfi_adapt.models.chat import (
    Message,
    has_thinking_marker,
    open_marker,
    without_system_role,
)
from bfi_adapt.models.faults import RejectedError
from bfi_adapt.models.local.weights import Repository, load_model

# Some chat templates write today's date into the prompt. A baseline and its event must not differ
# by that, so it is always this day for them. Changing it would change stored runs' prompts.
TEMPLATE_DATE = datetime(2026, 1, 1)

_PROBE_MESSAGES = [
    {"role": "system", "content": "You are a probe."},
    {"role": "user", "content": "Hello."},
]


class Checkpoint:
    """A loaded model. `id` is its name, an @, and its revision or the digest of its folder.

    `deviations` are the ways in which its chat template cannot follow the protocol. With the
    `earlier_id` of a stored run, it loads that revision, whatever has been pushed since.
    """

    def __init__(self, source: str, precision: str, earlier_id: str | None = None) -> None:
        if not sys.stderr.isatty():
            transformers.logging.disable_progress_bar()
        self.device = torch.device(
            torch.accelerator.current_accelerator(check_available=True) or "cpu"
        )
        earlier_version = None
        if earlier_id and "@" in earlier_id:
            earlier_version = earlier_id.rpartition("@")[2]
        with _loading(source):
            repository = Repository(source, earlier_version)
            self.tokenizer = repository.load(
                transformers.AutoTokenizer, clean_up_tokenization_spaces=False
            )
            if not self.tokenizer.chat_template:
                raise InputError(f"--model: {source} has no chat template; use an instruct model")
            self._template = _with_fixed_date(self.tokenizer.get_chat_template())
            self._has_system_role = True
            self._has_system_role = self._keeps_system_message()
            self.model = load_model(repository, precision, self.device)
        self._attention = self._usual_attention = self.model.config._attn_implementation

        self._open_thinking = ""
        with suppress(RejectedError):  # the first request will report it
            self._open_thinking = open_marker(self._prompt(_PROBE_MESSAGES))
        self.deviations = [] if self._has_system_role else [Deviation.NO_SYSTEM_ROLE]
        if self._open_thinking:
            self.deviations.append(Deviation.TEMPLATE_REASONS)

        version = repository.revision or repository.digest()
        # A folder may have been moved, or be named by another path.
        is_the_same = earlier_version in (None, version)
        self.id = earlier_id if earlier_id and is_the_same else f"{source}@{version}"
        declared = self.model.generation_config.eos_token_id
        stops = declared if isinstance(declared, list) else [declared]
        self.stop_tokens = sorted({*stops, self.tokenizer.eos_token_id} - {None})
        # A checkpoint's own top-k or repetition penalty is no part of the protocol.
        self.model.generation_config = transformers.GenerationConfig(
            eos_token_id=self.stop_tokens, pad_token_id=self.stop_tokens[0]
        )

    def use_attention(self, name: str | None) -> None:
        """Switches to a registered attention function, or with None to the model's own."""
        if (name := name or self._usual_attention) != self._attention:
            self.model.set_attn_implementation(name)
            self._attention = name

    def free_memory(self) -> int:
        if self.device.type == "cuda":
            torch.cuda.empty_cache()  # what an earlier model held would count as used
            return int(torch.cuda.mem_get_info(self.device)[0])
        return int(psutil.virtual_memory().available)

    def encode(self, messages: list[Message], room_for: int) -> list[int]:
        """The prompt's tokens. It must leave `room_for` more in the model's context."""
        tokens: list[int] = self.tokenizer.encode(self._prompt(messages), add_special_tokens=False)
        limit = getattr(self.model.config, "max_position_embeddings", None)
        if limit and len(tokens) + room_for > limit:
            raise RejectedError(
                f"a prompt of {len(tokens):,} tokens and a reply of {room_for:,} do not fit in"
                f" the model's context of {limit:,}; lower --max-tokens"
            )
        return tokens

    def decode(self, tokens: list[int]) -> str:
        """A reply's text. Special tokens are left out, unless some of them mark thinking."""
        whole: str = self._open_thinking + self.tokenizer.decode(tokens)
        if has_thinking_marker(whole):
            return whole
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))

    def _prompt(self, messages: list[Message]) -> str:
        try:
            prompt: str = self.tokenizer.apply_chat_template(
                messages if self._has_system_role else without_system_role(messages),
                chat_template=self._template,
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
            )
        except Exception as error:  # a template can raise anything
            raise RejectedError(f"the model's chat template refuses the prompt: {error}") from None
        return prompt

    def _keeps_system_message(self) -> bool:
        """Whether the template has a system role. One without refuses the message or drops it."""
        with suppress(RejectedError):
            return _PROBE_MESSAGES[0]["content"] in self._prompt(_PROBE_MESSAGES)
        return False


def _with_fixed_date(template: str) -> str:
    """The chat template, with a `strftime_now` of its own that always gives `TEMPLATE_DATE`.

    transformers passes no functions to a template, so this one is a macro, which knows the format
    codes that the template uses.
    """
    if "strftime_now" not in template:
        return template
    codes = sorted(set(re.findall(r"(?<!\{)%-?[A-Za-z]", template)))
    filters = "".join(f" | replace({code!r}, {TEMPLATE_DATE.strftime(code)!r})" for code in codes)
    return "{% macro strftime_now(text) %}{{ text" + filters + " }}{% endmacro +%}" + template


@contextmanager
def _loading(source: str) -> Iterator[None]:
    """Turns any failure to load a model into a message."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the hub, the file system and each format have their own
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"--model: cannot load {source}. It must be a model on Hugging Face or a folder"
            f" that holds one ({reason})"
        ) from None
