"""Float32 matrix products through oneDNN, which on AMD's CPUs can be twice as fast as torch.mm."""

import torch
from torch import Tensor


def accepts(tensor: Tensor) -> bool:
    """Whether `product` can take this tensor. It gives no gradient."""
    return (
        tensor.is_cpu
        and not tensor.requires_grad
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    )


def product(left: Tensor, right: Tensor, activation: str = "none") -> Tensor:
    """activation(left rightᵀ), by the operator that torch's compiler uses for a linear layer."""
    return torch.ops.mkldnn._linear_pointwise(left, right, None, activation, [], "")
