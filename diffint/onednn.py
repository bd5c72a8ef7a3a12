"""Float32 matrix products through oneDNN, which on AMD's CPUs can be twice as fast as torch.mm."""

from typing import Any

import torch
from torch import Tensor

from diffint import processor

# In a layer with fewer multiplications, oneDNN's set-up eats most of its gain.
MANY_PRODUCTS = 2**25


def accepts(tensor: Tensor) -> bool:
    """Whether `product` can take this tensor. It gives no gradient."""
    return (
        tensor.is_cpu
        and not tensor.requires_grad
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    )


def outruns_torch(tensor: Tensor) -> bool:
    """Whether a large `product` with this tensor is faster than torch.mm."""
    return accepts(tensor) and not processor.is_intel()


def product(left: Tensor, right: Tensor, activation: str = "none") -> Tensor:
    """activation(left rightᵀ), by the operator that torch's compiler uses for a linear layer."""
    return torch.ops.mkldnn._linear_pointwise(left, right, None, activation, [], "")


def pack(right: Tensor) -> Tensor:
    """`right` in the layout that `product` would otherwise copy it to at every call."""
    return torch.ops.mkldnn._reorder_linear_weight(right, None)


def linear(layer: Any, x: Tensor) -> Tensor:
    """An ``nn.Linear`` applied to `x`: through oneDNN if it is being trained and that pays."""
    large = x.ndim == 2 and len(x) * layer.weight.numel() >= MANY_PRODUCTS
    plain = x.dtype == layer.weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if large and plain and layer.weight.requires_grad and outruns_torch(x.detach()):
        return _Product.apply(x, layer.weight) + layer.bias
    return layer(x)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, left: Tensor, right: Tensor) -> Tensor:
        context.save_for_backward(left, right)
        return product(left, right)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (left, right), (for_left, for_right) = context.saved_tensors, context.needs_input_grad
        return (
            _Product.apply(gradient, right.T) if for_left else None,
            _Product.apply(gradient.T, left.T) if for_right else None,
        )
