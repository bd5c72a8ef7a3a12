"""Inner products with fixed keys in 8-bit integers, with a bound on their error."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

LEVELS = 127
# With up to three times as many columns, as `ByteKeys` can have, sums still fit 32 bits.
WIDEST = 40_000


class ByteQueries(NamedTuple):
    """For each row, `unit` times a product is within `error` of the truth plus a constant."""

    rounded: Tensor
    unit: Tensor
    error: Tensor


class ByteKeys:
    """Centred points in `width` columns, then minus half their squared norms, rounded to bytes.

    Each column is shifted and scaled to fill a byte. The shift adds the same to all of a query's
    products, which a softmax ignores.
    """

    def __init__(self, keys: Tensor, width: int) -> None:
        low, high = keys.amin(0), keys.amax(0)
        reach = (high - low) / 2
        # The norms would dwarf the rest of a query, and so are shared among several columns.
        copies = math.ceil(min(2 * width, float(reach[width] / reach[:width].max() ** 2))) or 1
        self.columns = torch.arange(width + copies, device=keys.device).clamp(max=width)
        self.steps = reach[self.columns] / LEVELS
        scaled = keys[:, self.columns].sub_(((low + high) / 2)[self.columns])
        scaled /= self.steps.where(self.steps > 0, 1)
        self.steps[width:] /= copies
        rounded = scaled.round().clamp_(-LEVELS, LEVELS)
        self.longest = rounded.norm(dim=1).max()
        self.worst_rounding = scaled.sub_(rounded).norm(dim=1).max()
        self.rounded = rounded.to(torch.int8)

    def round(self, queries: Tensor) -> ByteQueries:
        scaled = queries[:, self.columns] * self.steps
        unit = (scaled.abs().amax(1, keepdim=True) / LEVELS).clamp(min=1e-30)
        rounded = scaled.div_(unit).round()
        # Cauchy–Schwarz, once for the rounding of each factor.
        error = (scaled - rounded).norm(dim=1, keepdim=True) * self.longest
        error += scaled.norm(dim=1, keepdim=True) * self.worst_rounding
        return ByteQueries(rounded.to(torch.int8), unit, unit * error)

    def products(self, rounded_queries: Tensor) -> Tensor:
        return torch._int_mm(rounded_queries, self.rounded.T)
