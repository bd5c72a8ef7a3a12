"""Means of a fixed set of keys, weighted by the softmax of their inner products with a query."""

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from diffint import onednn, processor

TILE, LANDMARKS = 2048, 128
# The log of a query's total weight must lie this near the target. Above, a sigmoid is no longer exp
# to float32's precision. Below, the weights that underflow, from about -87, could matter.
TARGET, ROOM, UNDERFLOW = -36, 20, 87
# Values are scaled up to this, so that no product with so small a weight is subnormal.
LARGEST_VALUE = 2.0**50


def attend(queries: Tensor, keys: Tensor, width: int) -> Tensor:
    """The first `width` columns of softmax(queries keysᵀ) keys, on any device, with gradients."""
    keys = keys[None, None]
    means = scaled_dot_product_attention(queries[None, None], keys, keys, scale=1.0)
    return means[0, 0, :, :width]


def steady_lead(shortfalls: Tensor) -> float | None:
    """How far the best key leads the best of a few landmarks, if `SigmoidAttention` would pay.

    It does not where queries differ much in that lead, or where `attend` is at its best: on
    Intel's CPUs, with few weights that underflow. `shortfalls` come from `screening.probe`.
    """
    if processor.is_intel() and (shortfalls > UNDERFLOW).count_nonzero() < shortfalls.numel() / 50:
        return None
    leads = shortfalls[:, :: 1 + shortfalls.shape[1] // LANDMARKS].amin(1)
    lead = leads.median()
    return lead.item() if (leads - lead).abs().median() < ROOM / 2 else None


class SigmoidAttention:
    """`attend` for float32 that `onednn.accepts`, with the softmax folded into the first product.

    oneDNN can apply a sigmoid as it multiplies, and far below zero a sigmoid is exp. So each
    query's logits are shifted down, by a guess at their largest. The total weight then shows
    whether the guess was good; where it was not, `attend` answers.

    Keys must be zero beyond their first `width` + 1 columns.
    """

    def __init__(self, keys: Tensor, width: int) -> None:
        self.keys, self.width = keys, width
        self.landmarks = keys[:: 1 + len(keys) // LANDMARKS]
        self.gain = LARGEST_VALUE / float(keys[:, :width].abs().max())
        # A column of ones carries each query's shift into its logits.
        self.tiles = [
            (pad(tile[:, : width + 1], (0, 1), value=1), self.gain * tile[:, :width].T.contiguous())
            for tile in keys.split(TILE)
        ]

    def __call__(self, queries: Tensor, lead: float) -> Tensor:
        """The means, given the `steady_lead` of these queries."""
        tops = (queries @ self.landmarks.T).amax(1, keepdim=True) + lead
        sums, totals = self._sums(torch.cat([queries[:, : self.width + 1], TARGET - tops], dim=1))
        means = sums / (self.gain * totals[:, None])
        if (wrong := (totals.log() - TARGET).abs() > ROOM).any():
            means[wrong] = attend(queries[wrong], self.keys, self.width)
        return means

    def _sums(self, shifted: Tensor) -> tuple[Tensor, Tensor]:
        sums, totals = shifted.new_zeros(len(shifted), self.width), shifted.new_zeros(len(shifted))
        for keys, values in self.tiles:
            weights = onednn.product(shifted, keys, "sigmoid")
            sums += onednn.product(weights, values)
            totals += weights.sum(1)
            del weights  # so that the next tile reuses this memory, and takes no fresh pages
        return sums, totals
