"""Find the few terms that matter in a sharp softmax, from coarsely rounded logits."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pad

from diffint.diffusion.precision import has_fast_bfloat16

# The search stops paying once the keys with any weight are over this share of all keys.
SPARSE = 1 / 512
GROUP, PROBES = 16, 16


def heavy_pairs(
    queries: Tensor, keys_as: Callable[[torch.dtype], Tensor], largest: float, wanted: torch.dtype
) -> tuple[Tensor, Tensor] | None:
    """Indices of every query and key whose weight could show in `wanted`; None if they are many.

    A logit is the inner product of a float32 query and a key. `largest` bounds the sum of the
    sizes of its terms.
    """
    keys = keys_as(torch.float32)
    most = max(4, SPARSE * len(keys))
    # A few queries tell which rounding, if any, leaves few enough pairs.
    probes = queries[:: 1 + len(queries) // PROBES] @ keys.T
    shortfalls = probes.amax(1, keepdim=True) - probes
    fast = queries.is_cpu and has_fast_bfloat16(queries.device)
    for dtype in (torch.bfloat16, torch.float32) if fast else (torch.float32,):
        # Two logits are compared, each rounded in both its factors, in its sum and at the end.
        rounding = 3.1 * torch.finfo(dtype).eps + keys.shape[1] * torch.finfo(keys.dtype).eps
        negligible = math.log(len(keys) / torch.finfo(wanted).eps) + rounding * largest
        if (shortfalls <= negligible).count_nonzero() <= most * len(probes):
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
