"""Loads a model's weights, in as little memory as its precision allows.

Most checkpoints store 16-bit weights. Widening them for float32 arithmetic would double their
memory and add no information, so on a CPU they stay *compact*: as narrow as they were stored.

The linear layers here run faster on an x86 CPU than torch's own, because each lays its weights out
for the processor once. They rest on operators that torch does not promise to keep, so each kind is
tried before it is used.
"""

import gc
import hashlib
import json
import math
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

import psutil
import safetensors
import torch
import transformers
from transformers.initialization import no_init_weights

from bfi_adapt.errors import InputError

_16_BIT = (torch.bfloat16, torch.float16)
_BYTES_PER_GB = 1e9
_TYPICAL_ROWS = 640
_LARGEST_FLOAT16_EXPONENT = 15
_SAMPLES_PER_FILE = 1000
_SAMPLE_BYTES = 4096


class Repository:
    """A model's files, in a folder or at one revision on Hugging Face.

    `revision` is by default the latest. It is None for a folder.
    """

    def __init__(self, source: str, revision: str | None = None) -> None:
        self.source = source
        is_folder = Path(source).is_dir()
        self.revision = None if is_folder else revision
        if not is_folder and (file := self.find("tokenizer_config.json")):
            self.revision = file.parent.name  # the hub's cache has a folder for each commit

    def digest(self) -> str:
        """A digest of a folder's weights, from samples that are spread evenly over each file."""
        digest = hashlib.sha256()
        for path in sorted(Path(self.source).glob("*")):
            if path.suffix in (".safetensors", ".bin") and "model" in path.name:
                size = path.stat().st_size
                with path.open("rb") as file:
                    for start in range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES_PER_FILE)):
                        file.seek(start)
                        digest.update(file.read(_SAMPLE_BYTES))
        return digest.hexdigest()[:12]

    def find(self, name: str) -> Path | None:
        """The path of one of the files, which is downloaded if necessary."""
        try:
            path = transformers.utils.cached_file(self.source, name, revision=self.revision)
        except OSError:
            return None
        return Path(path) if path else None

    def load(self, auto_class: Any, **arguments: Any) -> Any:
        return auto_class.from_pretrained(
            self.source, revision=self.revision, trust_remote_code=False, **arguments
        )


class PackedLinear(torch.nn.Module):  # type: ignore[misc]
    """A linear layer that runs through oneDNN, in the precision of its weights."""

    def __init__(self, weight: Any, bias: Any) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)
        self.bias = bias

    def forward(self, rows: Any) -> Any:
        return torch.ops.mkldnn._linear_pointwise(rows, self.weight, self.bias, "none", [], "")


class CompactLinear(torch.nn.Module):  # type: ignore[misc]
    """A linear layer that stores 16-bit weights and computes in float32, through FBGEMM.

    FBGEMM stores float16, which has more digits than bfloat16 but a narrower range. So the weights
    are scaled by a power of two, which changes no digit, until the largest is at the top of that
    range. Every weight above a billionth of the largest is then stored exactly.
    """

    def __init__(self, weight: Any, bias: Any) -> None:
        super().__init__()
        weight = weight.to(torch.float32, copy=True)
        largest = max(abs(bound.item()) for bound in weight.aminmax())
        self._scale = 2.0 ** (math.frexp(largest)[1] - _LARGEST_FLOAT16_EXPONENT)
        self._packed = torch.ops.quantized.linear_prepack_fp16(weight.div_(self._scale), None)
        self.bias = None if bias is None else bias.float()

    def forward(self, rows: Any) -> Any:
        output = torch.ops.quantized.linear_dynamic_fp16(rows, self._packed).mul_(self._scale)
        return output if self.bias is None else output.add_(self.bias)


class _CompactEmbedding(torch.nn.Module):  # type: ignore[misc]
    """A table of 16-bit embeddings that are widened to float32 as they are looked up."""

    def __init__(self, table: Any) -> None:
        super().__init__()
        self._table = table

    def forward(self, tokens: Any) -> Any:
        return self._table[tokens].float()


def load_model(repository: Repository, precision: str, device: Any) -> Any:
    """The model on `device`. One that would not fit in the memory is refused before it is read."""
    gc.collect()  # the model before this one may be waiting to be freed
    dtype = getattr(torch, precision)
    # An adapter or a quantized model has other weights than its configuration describes.
    config = None if repository.find("adapter_config.json") else _plain_config(repository)
    if config is not None:
        with torch.device("meta"):
            n_weights = _empty_model(config).num_parameters()
        may_be_compact = dtype == torch.float32 and device.type == "cpu" and config.dtype in _16_BIT
        if may_be_compact and is_supported(CompactLinear, dtype):
            _require_memory(repository, n_weights, config.dtype)
            if (model := _compact_model(repository, config)) is not None:
                return model
        _require_memory(repository, n_weights, dtype)
    try:
        return repository.load(transformers.AutoModelForCausalLM, dtype=dtype).to(device).eval()
    except (MemoryError, OSError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise _too_large(f"{repository.source} does not fit in the memory", dtype) from None
        raise


def speed_up_linear_layers(model: Any) -> None:
    """Replaces a model's plain linear layers with packed ones, where those are supported."""
    if model.device.type != "cpu":
        return
    dtypes = [each for each in (torch.float32, torch.bfloat16) if is_supported(PackedLinear, each)]
    # No list may hold the old layers, or both copies of every weight would be alive at once.
    for parent in [each for each in model.modules() if type(each) is not torch.nn.Linear]:
        for name, layer in parent.named_children():
            if type(layer) is torch.nn.Linear and layer.weight.dtype in dtypes:
                setattr(parent, name, PackedLinear(layer.weight.data, layer.bias))


def is_supported(kind: Callable[[Any, Any], Any], dtype: Any) -> bool:
    """Whether this build of torch, on this processor, runs such a layer and gets it right."""
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    weight = torch.arange(12, dtype=dtype).reshape(3, 4)
    try:
        return bool(torch.equal(kind(weight, None)(torch.eye(4, dtype=dtype)), weight.T))
    except (AttributeError, RuntimeError, TypeError):
        return False


def is_out_of_memory(error: BaseException) -> bool:
    """Whether the memory ran out. Only on CUDA has torch a class for that error."""
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(
        words in str(error) for words in ("out of memory", "allocate memory")
    )


def _plain_config(repository: Repository) -> Any:
    config = repository.load(transformers.AutoConfig)
    return None if getattr(config, "quantization_config", None) else config


def _empty_model(config: Any) -> Any:
    """A float32 model whose weights were never written to, and so take no memory yet."""
    with no_init_weights():
        model = transformers.AutoModelForCausalLM.from_config(
            deepcopy(config), dtype=torch.float32, trust_remote_code=False
        )
    model.tie_weights()
    return model.eval().requires_grad_(False)


def _require_memory(repository: Repository, n_weights: int, dtype: Any) -> None:
    needed = n_weights * dtype.itemsize
    free = psutil.virtual_memory().available + psutil.swap_memory().free
    if needed > free:
        raise _too_large(
            f"{repository.source} needs {needed / _BYTES_PER_GB:,.1f} GB of memory for its weights,"
            f" and {free / _BYTES_PER_GB:,.1f} GB is free",
            dtype,
        )


def _too_large(problem: str, dtype: Any) -> InputError:
    if dtype in _16_BIT:
        advice = "Its weights would be 16-bit, so no --precision takes less."
    else:
        advice = "--precision bfloat16 takes half as much memory, but changes some ratings."
    return InputError(
        f"--model: {problem}. {advice} You can also choose a smaller model, or serve a quantized"
        " copy with llama.cpp or Ollama and use server/NAME"
    )


def _compact_model(repository: Repository, config: Any) -> Any:
    """A float32 model with compact weights, or None if this checkpoint cannot be one."""
    model, files = _empty_model(config), _weight_files(repository)
    tensors = model.state_dict(keep_vars=True)
    # A tied weight has several names, and is usually stored under one of them.
    stored_as = {id(tensors[name]): name for name in files if name in tensors}
    if any(id(tensor) not in stored_as for tensor in tensors.values()):
        return None

    def read(name: str) -> Any:
        stored = name if name in files else stored_as[id(tensors[name])]
        # A file stays in memory while it is open, so it is opened anew for each tensor.
        with safetensors.safe_open(files[stored], framework="pt") as file:
            return file.get_tensor(stored)

    if any(read(name).shape != tensor.shape for name, tensor in tensors.items()):
        return None
    # The largest go first, while there is most room for the float32 copy that packing needs.
    for name in sorted(tensors, key=lambda name: -tensors[name].numel()):
        path, _, kind = name.rpartition(".")
        layer, stored = model.get_submodule(path), read(name)
        is_narrow = kind == "weight" and stored.dtype in _16_BIT
        if is_narrow and type(layer) is torch.nn.Linear:
            model.set_submodule(path, CompactLinear(stored, layer.bias))
        elif is_narrow and type(layer) is torch.nn.Embedding:
            model.set_submodule(path, _CompactEmbedding(stored))
        else:
            tensors[name].copy_(stored)
    if not _can_write(model):
        return None
    if repository.find("generation_config.json"):
        model.generation_config = repository.load(transformers.GenerationConfig)
    return model


def _weight_files(repository: Repository) -> dict[str, Path]:
    """The safetensors file that holds each tensor."""
    names = {"model.safetensors"}
    if index := repository.find("model.safetensors.index.json"):
        names = set(json.loads(index.read_bytes())["weight_map"].values())
    files: dict[str, Path] = {}
    for path in filter(None, map(repository.find, sorted(names))):
        with safetensors.safe_open(path, framework="pt") as file:
            files |= dict.fromkeys(file.keys(), path)
    return files


def _can_write(model: Any) -> bool:
    """Whether the model generates. A few read a layer's `weight`, which a compact one lacks."""
    try:
        prompt = torch.tensor([[1, 2]])
        model.generate(
            prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=2, pad_token_id=0
        )
    except (AttributeError, StopIteration):
        return False
    return True
