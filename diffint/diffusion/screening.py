"""Find the few terms that matter in a sharp softmax, from coarsely rounded logits."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pad

from diffint.diffusion.precision import has_fast_bfloat16

# The search stops paying once the keys with any weight are over this share of all keys: the second
# where the full sum has quick kernels.
SPARSE, VERY_SPARSE = 1 / 512, 1 / 2048
GROUP, PROBES = 16, 16


def probe(queries: Tensor, keys: Tensor) -> Tensor:
    """For a few of the queries, how far each logit falls short of the largest."""
    logits = queries[:: 1 + len(queries) // PROBES] @ keys.T
    return logits.amax(1, keepdim=True) - logits


def heavy_pairs(
    queries: Tensor,
    keys_as: Callable[[torch.dtype], Tensor],
    shortfalls: Tensor,
    largest: float,
    wanted: torch.dtype,
    quick_sum: bool = False,
) -> tuple[Tensor, Tensor] | None:
    """Indices of every query and key whose weight could show in `wanted`; None if they are many.

    A logit is the inner product of a float32 query and a key. `largest` bounds the sum of the
    sizes of its terms. `shortfalls`, from `probe`, tell which rounding leaves few enough pairs.
    """
    keys = keys_as(torch.float32)
    most = max(4, (VERY_SPARSE if quick_sum else SPARSE) * len(keys))
    roundings = [torch.float32]
    if queries.is_cpu and has_fast_bfloat16(queries.device):
        roundings = [torch.bfloat16] if quick_sum else [torch.bfloat16, torch.float32]
    for dtype in roundings:
        # Two logits are compared, each rounded in both its factors, in its sum and at the end.
        rounding = 3.1 * torch.finfo(dtype).eps + keys.shape[1] * torch.finfo(keys.dtype).eps
        negligible = math.log(len(keys) / torch.finfo(wanted).eps) + rounding * largest
        if (shortfalls <= negligible).count_nonzero() <= most * len(shortfalls):
            return _near_the_top(queries.to(dtype) @ keys_as(dtype).T, negligible, 2 * most)
    return None


def _near_the_top(logits: Tensor, margin: float, most: float) -> tuple[Tensor, Tensor] | None:
    """Where logits lie within `margin` of their row's largest; None if over `most` a row do."""
    if spare := -logits.shape[1] % GROUP:
        logits = pad(logits, (0, spare), value=-math.inf)
    # One pass takes the best of each group of columns, and few groups need a second look.
    grouped = logits.unflatten(1, (GROUP, -1))
    best = grouped.amax(1).float()
    least = best.amax(1, keepdim=True) - margin
    row, group = (best >= least).nonzero().T
    found, member = (grouped[row, :, group] >= least[row]).nonzero().T
    if len(found) > most * len(logits):
        return None
    return row[found], member * best.shape[1] + group[found]
