"""Find the few smallest entries in each row of a wide matrix."""

import math

import numpy as np
import torch
from torch import Tensor

# A matrix's width must be a multiple of this.
GROUP = 16


def smallest(block: Tensor, k: int) -> Tensor:
    """Where each row's k smallest entries are. They lie in the k groups of least minimum."""
    rows, width = block.shape
    size = min(GROUP, 2 ** int(math.log2(width / k) / 2))
    if size == 1 or k == 1:
        return _select(block, k)
    groups = width // size
    grouped = block.view(rows, size, groups)
    best = _select(grouped.amin(1), k)
    members = _select(grouped.gather(2, best[:, None].expand(rows, size, k)).flatten(1), k)
    return members // k * groups + best.gather(1, members % k)


def _select(block: Tensor, k: int) -> Tensor:
    if not block.is_cpu:
        return block.topk(k, largest=False, sorted=False).indices
    values = block.numpy()
    return torch.from_numpy(values.argmin(1)[:, None] if k == 1 else _up_to_kth(values, k))


def _up_to_kth(values: np.ndarray, k: int) -> np.ndarray:
    """NumPy finds the k-th value far faster than it tracks indices, so only ties need those."""
    kth = np.partition(values, k - 1)[:, k - 1, None]
    places = np.flatnonzero(~(values > kth))  # at least k in each row, even with NaNs
    starts = np.arange(0, values.size + 1, values.shape[1])
    if len(places) == k * len(values):
        return places.reshape(-1, k) - starts[:-1, None]
    firsts = places.searchsorted(starts)
    found = places[firsts[:-1, None] + np.arange(k)] - starts[:-1, None]
    tied = np.diff(firsts) > k
    found[tied] = values[tied].argpartition(k - 1)[:, :k]
    return found
