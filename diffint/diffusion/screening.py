"""Find the few terms that matter in a sharp softmax, from coarsely rounded logits."""

import math
from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from diffint import processor
from diffint.diffusion.byte_keys import WIDEST, ByteKeys

# The search stops paying once the keys with any weight are over this share of all keys: the second
# where the full sum has quick kernels.
SPARSE, VERY_SPARSE = 1 / 512, 1 / 2048
GROUP, PROBES = 16, 16
CACHED_ROWS = 256  # with more, each block of logits takes fresh pages of a CPU's memory

type Pairs = tuple[Tensor, Tensor]


def probe(queries: Tensor, keys: Tensor) -> Tensor:
    """For a few of the queries, how far each logit falls short of the largest."""
    logits = queries[:: 1 + len(queries) // PROBES] @ keys.T
    return logits.amax(1, keepdim=True) - logits


class Screen:
    """A search among float32 `keys`, laid out as for `ByteKeys`."""

    def __init__(self, keys: Tensor, width: int) -> None:
        self.keys, self.width = keys, width

    @cached_property
    def _bytes(self) -> ByteKeys:
        return ByteKeys(self.keys, self.width)

    def heavy_pairs(
        self,
        queries: Tensor,
        shortfalls: Tensor,
        largest: float,
        wanted: torch.dtype,
        quick_sum: bool = False,
    ) -> Pairs | None:
        """Indices of every query and key whose weight could show in `wanted`; None if many.

        A logit is the inner product of a float32 query and a key. `largest` bounds the sum of the
        sizes of its terms. `shortfalls`, from `probe`, tell which rounding leaves few enough pairs.
        """
        keys = self.keys
        most = max(4, (VERY_SPARSE if quick_sum else SPARSE) * len(keys))
        # Two logits are compared, each rounded in both its factors, in its sum and at the end.
        rounding = (3.1 + keys.shape[1]) * torch.finfo(keys.dtype).eps
        negligible = math.log(len(keys) / torch.finfo(wanted).eps) + rounding * largest

        def leaves_few(margin: float | Tensor) -> bool:
            return bool((shortfalls <= margin).count_nonzero() <= most * len(shortfalls))

        if not leaves_few(negligible):
            return None
        if keys.is_cpu and self.width <= WIDEST and processor.multiplies_bytes():
            rounded, unit, error = self._bytes.round(queries)
            margins = negligible + 2.01 * error  # the bound itself is rounded
            if leaves_few(margins.mean()):
                return _search(self._bytes.products, rounded, margins / unit, 2 * most)
            if quick_sum:
                return None
        margins = queries.new_full((len(queries), 1), negligible)
        return _search(lambda rows: rows @ keys.T, queries, margins, 2 * most)


def _search(
    logits_of: Callable[[Tensor], Tensor], queries: Tensor, margins: Tensor, most: float
) -> Pairs | None:
    """Where logits lie within a margin of their row's largest; None if over `most` a row do."""
    size = CACHED_ROWS if queries.is_cpu else len(queries)
    rows, columns, room = [], [], most * len(queries)
    for start in range(0, len(queries), size):
        part = slice(start, start + size)
        row, column = _near_the_top(logits_of(queries[part]), margins[part])
        if (room := room - len(row)) < 0:
            return None
        rows.append(start + row)
        columns.append(column)
    return torch.cat(rows), torch.cat(columns)


def _near_the_top(logits: Tensor, margins: Tensor) -> Pairs:
    width = logits.shape[1]
    if spare := -width % GROUP:
        lowest = -math.inf if logits.is_floating_point() else torch.iinfo(logits.dtype).min
        logits = pad(logits, (0, spare), value=lowest)
    # One pass takes the best of each group of columns, and few groups need a second look.
    grouped = logits.unflatten(1, (GROUP, -1))
    best = grouped.amax(1).float()
    least = best.amax(1, keepdim=True) - margins
    row, group = (best >= least).nonzero().T
    found, member = (grouped[row, :, group] >= least[row]).nonzero().T
    column = member * best.shape[1] + group[found]
    real = column < width  # a margin can be so wide that it takes in the padding
    return row[found][real], column[real]
