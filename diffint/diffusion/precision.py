"""How finely numbers are rounded: less where that is faster, and not at all where it would show."""

from contextlib import AbstractContextManager

import torch
from torch import Tensor

from diffint import processor


def widen(values: Tensor) -> Tensor:
    """`values` in float64. Apple's MPS has none, so there they go to the CPU."""
    return (values.cpu() if values.is_mps else values).double()


def send(values: Tensor, like: Tensor) -> Tensor:
    """`values` with the dtype and device of `like`, without waiting for a GPU's earlier work."""
    return values.to(like, non_blocking=like.is_cuda)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the device multiplies faster in bfloat16 than in float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and processor.gains_from_bfloat16()


def mixed_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """A context in which layers multiply in bfloat16, if that is `wanted` and fast."""
    enabled = wanted and has_fast_bfloat16(device)
    # A CUDA graph cannot use autocast's cache of converted weights.
    return torch.autocast(device.type if enabled else "cpu", torch.bfloat16, enabled, False)


def exact_convolutions() -> AbstractContextManager:
    """CUDA rounds float32 convolutions to 10 bits unless told not to."""
    return torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
