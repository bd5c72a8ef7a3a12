"""Gaussian data, for which every law in the pipeline is known exactly."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from diffint.arguments import Array, as_real
from diffint.diffusion import OU
from diffint.diffusion.grids import as_grid


@dataclass(frozen=True, init=False)
class DiagonalGaussian:
    """A Gaussian with independent coordinates, which any Gaussian is along its principal axes.

    Variances may be zero: then the law lives on a subspace.

    >>> DiagonalGaussian([0, 0], [4, 0]).w2(DiagonalGaussian([0, 0], [1, 0]))
    1.0
    """

    mean: np.ndarray
    variance: np.ndarray

    def __init__(self, mean: Array, variance: Array) -> None:
        for name, values in (("mean", mean), ("variance", variance)):
            object.__setattr__(self, name, as_real(name, values).cpu().double().numpy().copy())
        if self.mean.ndim != 1 or self.mean.shape != self.variance.shape:
            raise ValueError(
                "mean and variance must be vectors of one length, "
                f"got shapes {self.mean.shape} and {self.variance.shape}"
            )
        if (self.variance < 0).any():
            raise ValueError(f"variance must be at least 0, got {self.variance.min():g}")

    @classmethod
    def standard(cls, D: int) -> Self:
        """The standard Gaussian in D dimensions."""
        return cls(np.zeros(D), np.ones(D))

    def noised(self, ou: OU, t: float) -> Self:
        """The law of X_t when X_0 has this law."""
        m = ou.mean_scale(t)
        return type(self)(m * self.mean, m**2 * self.variance + ou.noise_scale(t) ** 2)

    @np.errstate(over="ignore", invalid="ignore")
    def sampled(self, ou: OU, grid: Array, start: Self | None = None) -> Self:
        """The law that the exponential integrator (5) ends with, given this data's exact score.

        The score is linear, so each step maps a Gaussian to a Gaussian. It starts from γ_D, or
        from `start`.
        """
        nodes = as_grid(grid)
        begin = self._match(start or self.standard(len(self.mean)))
        mean, variance = begin.mean, begin.variance
        columns = (ou.integral(nodes).diff(), ou.mean_scale(nodes[1:]), ou.noise_scale(nodes[1:]))
        for a, m, sigma in zip(*(column.flip(0).tolist() for column in columns), strict=True):
            pull = 2 * math.expm1(a) / (m**2 * self.variance + sigma**2)
            gain = math.exp(a) - pull
            mean = gain * mean + pull * m * self.mean
            variance = gain**2 * variance + math.expm1(2 * a)
        if not np.isfinite([mean, variance]).all():
            raise ValueError(
                f"the integrator diverges: the grid's steps (up to {nodes.diff().max():.3g}) are "
                f"too long for {ou}"
            )
        return type(self)(mean, variance)

    def w2(self, other: Self) -> float:
        """The Wasserstein-2 distance to `other`."""
        spreads = np.sqrt(self.variance) - np.sqrt(self._match(other).variance)
        return math.sqrt(np.sum((self.mean - other.mean) ** 2 + spreads**2))

    def kl(self, other: Self) -> float:
        """KL(self ‖ other); infinite unless both live on the same subspace."""
        flat = self._match(other).variance == 0
        shift = self.mean - other.mean
        if ((self.variance == 0) != flat).any() or shift[flat].any():
            return math.inf
        ratio = self.variance[~flat] / other.variance[~flat]
        return float(
            np.sum(ratio - 1 - np.log(ratio) + shift[~flat] ** 2 / other.variance[~flat]) / 2
        )

    def _match(self, other: Self) -> Self:
        if len(other.mean) != len(self.mean):
            raise ValueError(f"dimensions differ: {len(self.mean)} and {len(other.mean)}")
        return other
