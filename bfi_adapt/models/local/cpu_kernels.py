"""Runs a model's linear layers through oneDNN, which torch's compiler uses but its layers do not.

Weights are laid out for the processor once, and not again in every call.
"""

from typing import Any

import torch

_TYPICAL_ROWS = 640


def speed_up_linear_layers(model: Any) -> None:
    has_kernels = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    if model.device.type != "cpu" or not has_kernels or not torch.backends.mkldnn.is_available():
        return
    supported = {
        torch.float32: True,
        torch.bfloat16: torch.ops.mkldnn._is_mkldnn_bf16_supported(),
    }
    # No list may hold the old layers, or both copies of every weight would be alive at once.
    for parent in [each for each in model.modules() if type(each) is not torch.nn.Linear]:
        for name, layer in parent.named_children():
            if type(layer) is torch.nn.Linear and supported.get(layer.weight.dtype):
                setattr(parent, name, PackedLinear(layer))


class PackedLinear(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.data, _TYPICAL_ROWS)
        self.bias = layer.bias

    def forward(self, rows: Any) -> Any:
        return torch.ops.mkldnn._linear_pointwise(rows, self.weight, self.bias, "none", [], "")
