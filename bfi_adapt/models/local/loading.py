"""Loads the text side of a model onto its devices, or refuses one that would not fit."""

import gc
from copy import deepcopy
from typing import Any

import torch
import transformers
from transformers.initialization import no_init_weights

from bfi_adapt.errors import InputError
from bfi_adapt.models.local.devices import CPU, devices_to_use, free_memory, is_out_of_memory
from bfi_adapt.models.local.repository import Repository, reporting_load_errors
from bfi_adapt.models.local.weights import (
    SIXTEEN_BIT,
    CompactLinear,
    PackedLinear,
    compact_bytes,
    fill_compactly,
    is_supported,
    release_mapped_files,
)

_BYTES_PER_GB = 1e9


def own_precision(source: str) -> str:
    """The precision in which a checkpoint is stored. This downloads none of its weights."""
    with reporting_load_errors(source):
        dtype = _stored_dtype(Repository(source).config())
    return str(dtype if dtype in SIXTEEN_BIT else torch.float32).removeprefix("torch.")


def load_model(repository: Repository, precision: str, devices: list[Any]) -> Any:
    """The model, on as many of the `devices` as it needs."""
    gc.collect()  # the model before this one may be waiting to be freed
    dtype, config = getattr(torch, precision), repository.config()
    free = {device: free_memory(device, with_swap=True) for device in devices}
    is_on_cpu = devices == [CPU]
    is_plain = not is_quantized(config) and not repository.is_adapter
    if is_quantized(config):
        needed = sum(path.stat().st_size for path in repository.weight_files())
    else:
        with torch.device("meta"):
            outline = _empty_model(config)
        needed = outline.num_parameters() * dtype.itemsize
    is_widened = dtype == torch.float32 and _stored_dtype(config) in SIXTEEN_BIT
    if is_on_cpu and is_plain and is_widened and is_supported(CompactLinear, dtype):
        require_memory(repository.source, compact_bytes(_text_side(outline)), free, None)
        model = _text_side(_empty_model(config))
        if fill_compactly(model, repository):
            return model
        del model
    require_memory(repository.source, needed, free, None if is_quantized(config) else dtype)
    model = _read_model(repository, config, dtype, placement(needed, free))
    if is_on_cpu and is_plain and is_supported(PackedLinear, dtype):
        release_mapped_files(model, repository)
    return model


def is_quantized(config: Any) -> bool:
    parts = (config, config.get_text_config())
    return any(getattr(part, "quantization_config", None) for part in parts)


def placement(needed: int, free: dict[Any, int]) -> dict[str, Any]:
    """The arguments with which `from_pretrained` puts weights straight onto their devices."""
    devices = devices_to_use(needed, free)
    if len(devices) == 1:
        return {"device_map": {"": devices[0]}}
    return {"device_map": "balanced", "max_memory": {gpu.index: free[gpu] for gpu in devices}}


def require_memory(source: str, needed: int, free: dict[Any, int], dtype: Any) -> None:
    """Refuses weights of `needed` bytes that the devices cannot hold together."""
    if needed > (total := sum(free.values())):
        raise _too_large(
            f"{source} needs {needed / _BYTES_PER_GB:,.1f} GB of memory for its weights, and"
            f" {total / _BYTES_PER_GB:,.1f} GB is free on {' and '.join(map(str, free))}",
            dtype,
        )


def _too_large(problem: str, dtype: Any) -> InputError:
    advice = ""
    if dtype == torch.float32:
        advice = " In a new run, --precision bfloat16 takes half as much, but changes some ratings."
    elif dtype in SIXTEEN_BIT:
        advice = " Its weights would be 16-bit, so no --precision takes less."
    return InputError(
        f"--model: {problem}.{advice} You can choose a smaller or quantized model or another"
        " --device, or serve the model with llama.cpp or Ollama and use server/NAME"
    )


def _read_model(repository: Repository, config: Any, dtype: Any, where: dict[str, Any]) -> Any:
    too_large = _too_large(f"{repository.source} does not fit in the memory", dtype)
    try:
        model, report = repository.load(
            _auto_class(config), dtype=dtype, output_loading_info=True, **where
        )
    except (MemoryError, OSError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise too_large from None
        raise
    # accelerate leaves what the GPUs cannot hold on the disk, and reads it again at every step.
    if "disk" in getattr(model, "hf_device_map", {}).values():
        raise too_large
    names = {name for name, _ in _text_side(model).named_parameters()}
    if missing := sorted(names.intersection(report["missing_keys"])):
        raise InputError(
            f"--model: the files of {repository.source} lack {len(missing):,} of its tensors, such"
            f" as {missing[0]}, so its answers would be random. Use a complete checkpoint"
        )
    return model.eval()


def _auto_class(config: Any) -> Any:
    is_multimodal = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    if is_multimodal and type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def _stored_dtype(config: Any) -> Any:
    return config.dtype or config.get_text_config().dtype


def _empty_model(config: Any) -> Any:
    """A float32 model whose weights were never written to, and so take no memory yet."""
    with no_init_weights():
        model = _auto_class(config).from_config(
            deepcopy(config), dtype=torch.float32, trust_remote_code=False
        )
    model.tie_weights()
    return model.eval().requires_grad_(False)


def _text_side(model: Any) -> Any:
    """Removes a model's encoders of images and sound, and returns it."""
    encoders = [model.get_encoder(modality) for modality in ("image", "audio")]
    for name, module in list(model.named_modules()):
        # A model that lacks an encoder gives itself or its base.
        if module in encoders and module not in (model, model.base_model):
            model.set_submodule(name, torch.nn.Identity())
    return model
