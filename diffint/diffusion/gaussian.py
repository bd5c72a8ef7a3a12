"""The score of a Gaussian, given or fitted."""

from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from diffint.arguments import Array, Seed, as_points, as_real, count, generator
from diffint.diffusion.precision import widen
from diffint.diffusion.schedule import OU
from diffint.diffusion.score import Score

# The most variance that a fit may lose along an axis for speed. The forward process's noise has 1.
NEGLIGIBLE_VARIANCE = 1e-6


class GaussianScore(Score):
    r"""The exact score for data :math:`N(\text{mean}, \text{cov})`, which may be singular.

    `cov` is a D × D matrix, the D variances of a diagonal one, or one variance for all.

    Attributes:
        mean: The mean, flattened.
        variances: Eigenvalues of the covariance, largest first.
        axes: Their eigenvectors, as columns. Directions left out have no variance.

    >>> GaussianScore([0.0, 0.0], 1.0, OU())([[1.0, -2.0]], 0.3).round(decimals=6).tolist()
    [[-1.0, 2.0]]
    """

    _diagonal: Tensor | None = None  # a covariance given as one needs no D × D matrix

    def __init__(self, mean: Array, cov: Array, ou: OU) -> None:
        centre, matrix = as_real("mean", mean).detach(), as_real("cov", cov).detach()
        D = centre.numel()
        if D == 0:
            raise ValueError("mean is empty")
        super().__init__(ou, centre.shape, centre)
        if matrix.shape not in ((), (D,), (D, D)):
            raise ValueError(
                f"cov must be a number, or of shape ({D},) or ({D}, {D}) to match mean, "
                f"got shape {tuple(matrix.shape)}"
            )
        rounding = 16 * D * torch.finfo(matrix.dtype).eps * matrix.abs().max().item()
        self.mean = widen(centre).flatten().clone()
        matrix = widen(matrix).to(self.mean.device)
        if matrix.ndim < 2:
            variances = matrix.expand(D).sort().values
            self._diagonal = matrix.expand(D).clamp(min=0)
        elif (matrix - matrix.T).abs().max() > rounding:
            raise ValueError("cov must be symmetric, but differs from its transpose")
        else:
            variances, axes = torch.linalg.eigh(matrix)
            self.axes = axes.flip(1)
        if variances[0] < -rounding:
            raise ValueError(
                f"cov must be positive semi-definite, but has the eigenvalue {variances[0]:g}"
            )
        self.variances = variances.flip(0).clamp(min=0)

    @cached_property
    def axes(self) -> Tensor:
        assert self._diagonal is not None
        return torch.eye(len(self.mean)).to(self.mean)[:, self._diagonal.argsort(descending=True)]

    @classmethod
    def fit(cls, x: Array, ou: OU) -> Self:
        """The Gaussian with the mean and covariance (divided by n) of the points `x`."""
        points = as_points("x", x).detach()
        rows = widen(points).reshape(len(points), -1)
        mean = rows.mean(0)
        rows = (rows - mean) / len(rows) ** 0.5
        if not rows.any():
            axis = torch.eye(rows.shape[1], 1).to(rows)
            return cls.from_axes(mean, rows.new_zeros(1), axis, ou, points)
        return cls.from_axes(mean, *_principal_axes(rows), ou, points)

    @classmethod
    def from_axes(cls, mean: Tensor, variances: Tensor, axes: Tensor, ou: OU, like: Tensor) -> Self:
        """The score with these attributes, for points shaped and placed like those of `like`."""
        score = cls.__new__(cls)
        Score.__init__(score, ou, like.shape[1:], like)
        parts = (part.to(widen(score.like)) for part in (mean, variances, axes))
        score.mean, score.variances, score.axes = parts
        return score

    def evaluate(self, rows: Tensor, t: Tensor) -> Tensor:
        x = widen(rows)
        m, sigma = self.scales(t, x)
        if self._diagonal is not None:
            variances = m**2 * self._diagonal.to(x.device) + sigma**2
            return ((m * self.mean.to(x.device) - x) / variances).to(rows)
        return self.assemble(*self.resolve(x, m, sigma), sigma).to(rows)

    def draw(self, n: int, seed: Seed = 0) -> Tensor:
        """n points of the Gaussian itself."""
        z = self.mean.new_empty(count("n", n), len(self.variances))
        z.normal_(generator=generator(seed, z.device))
        if self._diagonal is not None:
            points = self.mean + z * self._diagonal.sqrt()
        else:
            points = self.mean + z * self.variances.sqrt() @ self.axes.T
        return points.reshape(n, *self.shape).to(self.like)

    def resolve(self, x: Tensor, m: Tensor, sigma: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Noised points centred, their coordinates along the axes, and the score along each."""
        centred = x - m * self.mean.to(x.device)
        along = centred @ self.axes.to(x.device)
        return centred, along, -along / (m**2 * self.variances.to(x.device) + sigma**2)

    def assemble(self, centred: Tensor, along: Tensor, score: Tensor, sigma: Tensor) -> Tensor:
        """The whole score from its part along the axes. Off them there is only noise."""
        axes = self.axes.to(centred.device)
        if axes.shape[1] == len(axes):
            return score @ axes.T
        return (score + along / sigma**2) @ axes.T - centred / sigma**2


def _principal_axes(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues of rowsᵀ·rows that are clear of rounding, largest first, and their axes."""
    resolution = 1e-14 * min(rows.shape)
    if resolution * rows.norm() ** 2 > NEGLIGIBLE_VARIANCE:
        # A Gram matrix squares the range of scales: beside timestamps, it loses columns of size 1.
        _, spreads, axes = torch.linalg.svd(torch.linalg.qr(rows, mode="r").R, full_matrices=False)
        kept = spreads > resolution * spreads[0]
        return spreads[kept] ** 2, axes[kept].T
    wide = rows.shape[1] > len(rows)
    variances, vectors = torch.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    kept = variances > resolution * variances[-1]
    variances, vectors = variances[kept].flip(0), vectors[:, kept].flip(1)
    return variances, rows.T @ vectors / variances.sqrt() if wide else vectors
