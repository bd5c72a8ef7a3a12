"""Checks on what callers pass in. Each error names the argument and its value."""

import math
import numbers
from collections.abc import Collection

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

type Array = Tensor | ArrayLike
type Seed = int | torch.Generator


def as_real(name: str, values: Array) -> Tensor:
    """Finite float32 or float64 numbers, on the input's device. May share the input's memory."""
    try:
        # The copy frees torch from read-only and negatively strided arrays.
        tensor = values if isinstance(values, Tensor) else torch.from_numpy(np.array(values))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of real numbers: {error}") from None
    if tensor.is_complex():
        raise ValueError(f"{name} must be real, got {tensor.dtype}")
    if tensor.dtype not in (torch.float32, torch.float64):
        # float32 holds every value of the narrow types exactly.
        tensor = tensor.float() if tensor.element_size() <= 2 else tensor.double()
    # A finite sum is quick to see, and settles all but the largest numbers.
    if not math.isfinite(tensor.detach().sum()) and not tensor.isfinite().all():
        where = tuple((~tensor.isfinite()).nonzero()[0].tolist())
        index = f" at index {where}" if where else ""
        raise ValueError(f"{name} must be finite, got {tensor[where].item()}{index}")
    return tensor


def as_points(name: str, points: Array, at_least: int = 1) -> Tensor:
    """Points along the first axis, of any trailing shape. A flat array is n points on a line."""
    tensor = as_real(name, points)
    if tensor.ndim == 0 or tensor.numel() == 0:
        raise ValueError(
            f"{name} must hold one point per row, but is empty: shape {tuple(tensor.shape)}"
        )
    if len(tensor) < at_least:
        raise ValueError(f"{name} must hold at least {at_least} points, got {len(tensor)}")
    return tensor


def as_rows(name: str, points: Array, at_least: int = 1) -> Tensor:
    """Points as an (n, D) matrix, detached from autograd."""
    tensor = as_points(name, points, at_least)
    return tensor.detach().reshape(len(tensor), -1)


def positive(name: str, value: float) -> float:
    """A finite number above zero."""
    if isinstance(value, Tensor | np.ndarray) and math.prod(value.shape) == 1:
        value = value.item()
    if not isinstance(value, numbers.Real) or not 0 < value < math.inf:
        raise ValueError(f"{name} must be a finite number above 0, got {value!r}")
    return float(value)


def transport_order(p: float) -> float:
    """The p of W_p."""
    if (order := positive("p", p)) < 1:
        raise ValueError(f"p must be at least 1, or W_p has no triangle inequality, got {order:g}")
    return order


def count(name: str, value: int, at_least: int = 1) -> int:
    """A whole number of at least `at_least`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < at_least:
        raise ValueError(f"{name} must be a whole number of at least {at_least}, got {value!r}")
    return int(value)


def one_of(name: str, value: str, choices: Collection[str]) -> str:
    """One of a fixed set of names."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return value


def generator(seed: Seed, device: torch.device | str = "cpu") -> torch.Generator:
    """A private stream of random numbers; a generator is passed through, to continue its stream."""
    if isinstance(seed, torch.Generator):
        return seed
    return torch.Generator(device).manual_seed(count("seed", seed, at_least=0))
