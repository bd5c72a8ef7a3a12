"""The three training losses, as three ways of drawing (point, time, noise).

Each is the mean squared error in the noise. A loss that weights time u_j by w_j is estimated
by drawing u_j with probability proportional to w_j, which leaves its minimiser unchanged.
"""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from diffint.arguments import count, one_of
from diffint.diffusion.schedule import OU

LOSSES = ("denoising", "monte-carlo", "ddpm")
MAX_FIXED_NUMBERS = 2**29
MIN_ROUND_STEPS = 50


class Batches:
    """Draws training batches for a loss, a round of whole epochs at a time."""

    def __init__(
        self,
        points: Tensor,
        ou: OU,
        grid: Tensor,
        loss: str,
        draws: int | None,
        size: int,
        stream: torch.Generator,
    ) -> None:
        one_of("loss", loss, LOSSES)
        if (loss == "monte-carlo") != (draws is not None):
            raise ValueError(
                f"draws goes with loss='monte-carlo' and no other: got loss={loss!r}, draws={draws}"
            )
        self.points, self.size, self.stream = points, count("batch_size", size), stream
        m, sigma = ou.mean_scale(grid[1:]), ou.noise_scale(grid[1:])
        self.scales = torch.stack([grid[1:], m, sigma], dim=1).to(points)
        # (7) and (8) weight the score's error by h_j, and so the noise's by h_j/σ_j².
        weights = torch.ones_like(sigma) if loss == "ddpm" else grid.diff() / sigma**2
        self.weights = (weights / weights.sum()).to(points)

        self.fixed: tuple[Tensor, Tensor] | None = None
        if draws is not None:
            shape = (len(sigma), count("draws", draws))
            if math.prod(shape) * points.shape[1] > MAX_FIXED_NUMBERS:
                raise ValueError(
                    f"draws={draws} at each of {len(sigma)} times would hold over 2²⁹ numbers: "
                    "lower it, or use loss='denoising'"
                )
            self.fixed = self._integers(len(points), shape), self._noise(*shape)

    def round(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Batches of clean points, their (t, m_t, σ_t) and their noise."""
        order = self._shuffled_epochs()
        nodes = torch.multinomial(self.weights, order.numel(), True, generator=self.stream)
        for rows, node in zip(order, nodes.reshape(order.shape), strict=True):
            if self.fixed is None:
                noise = self._noise(self.size)
            else:
                draw = self._integers(self.fixed[0].shape[1], (self.size,))
                rows, noise = (table[node, draw] for table in self.fixed)
            yield self.points[rows], self.scales[node], noise

    def _shuffled_epochs(self) -> Tensor:
        """Rows of point indices. An epoch drops its last, short batch; a small set is repeated."""
        n = len(self.points)
        copies = math.ceil(self.size / n)
        per_epoch = copies * n // self.size
        keys = self.points.new_empty(math.ceil(MIN_ROUND_STEPS / per_epoch), copies * n)
        order = keys.uniform_(generator=self.stream).argsort(dim=1) % n
        return order[:, : per_epoch * self.size].reshape(-1, self.size)

    def _integers(self, high: int, shape: tuple[int, ...]) -> Tensor:
        return torch.randint(high, shape, generator=self.stream, device=self.points.device)

    def _noise(self, *shape: int) -> Tensor:
        return self.points.new_empty(*shape, self.points.shape[1]).normal_(generator=self.stream)
