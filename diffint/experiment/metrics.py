"""How far generated points are from real ones."""

import numpy as np
import torch
from torch import Tensor

from diffint.arguments import Array, as_rows, generator
from diffint.diffusion import Score
from diffint.diffusion.precision import widen
from diffint.geometry import nearest_neighbours

KERNEL_ROWS = 1024


def frechet_distance(a: Array, b: Array) -> float:
    r"""The Fréchet distance between two sets of features, as FID defines it.

    .. math:: \|\mu_a - \mu_b\|^2 + \operatorname{tr}\big(\Sigma_a + \Sigma_b
        - 2(\Sigma_a\Sigma_b)^{1/2}\big)

    That is the squared W₂ between Gaussians with the sample means and covariances. With
    Σ = FᵀF, the last trace is the sum of the singular values of F_a F_bᵀ, so no matrix square
    root is taken, and the result is real and never negative at any rank.

    >>> round(frechet_distance([0.0, 2.0], [3.0, 5.0]), 9)
    9.0
    """
    # NumPy, unlike torch, works out only half of a symmetric product.
    x, y = (side.cpu().numpy() for side in _feature_sets(a, b))
    left, right = _covariance_factor(x), _covariance_factor(y)
    shared = np.linalg.norm(left @ right.T, "nuc")
    spread = np.square(left).sum() + np.square(right).sum() - 2 * shared
    return float(np.square(x.mean(0) - y.mean(0)).sum() + max(spread, 0))


def _covariance_factor(x: np.ndarray) -> np.ndarray:
    """F with FᵀF the covariance of `x`, and no more rows than columns."""
    centred = x - x.mean(0)
    centred /= (len(x) - 1) ** 0.5
    if len(x) <= x.shape[1]:
        return centred
    try:
        return np.linalg.cholesky(centred.T @ centred).T
    except np.linalg.LinAlgError:  # singular, as when a feature never varies
        return np.asarray(np.linalg.qr(centred, mode="r"))


def kernel_distance(a: Array, b: Array) -> float:
    """KID: the unbiased squared MMD under the kernel (x·y/D + 1)³. It can fall below zero."""
    x, y = _feature_sets(a, b)

    def total(u: Tensor, v: Tensor) -> Tensor:
        return torch.stack(
            [((rows @ v.T / u.shape[1] + 1) ** 3).sum() for rows in u.split(KERNEL_ROWS)]
        ).sum()

    def within(u: Tensor) -> Tensor:
        diagonal = ((u.square().mean(1) + 1) ** 3).sum()
        return (total(u, u) - diagonal) / (len(u) * (len(u) - 1))

    return (within(x) + within(y) - 2 * total(x, y) / (len(x) * len(y))).item()


def _feature_sets(a: Array, b: Array) -> tuple[Tensor, Tensor]:
    x, y = widen(as_rows("a", a, at_least=2)), widen(as_rows("b", b, at_least=2))
    if x.shape[1] != y.shape[1]:
        raise ValueError(f"a has {x.shape[1]} features and b has {y.shape[1]}: they must match")
    return x, y.to(x.device)


def memorisation_ratio(samples: Array, training: Array, held_out: Array) -> float:
    """Mean distance to the nearest training point: of the samples, over that of held-out data.

    Copies score 0 and new draws from the data's law about 1. Above 1, samples lie off the data.
    It is NaN if every held-out point is itself a training point.

    >>> memorisation_ratio([0.5, 4.5], training=[0.0, 4.0], held_out=[1.0, 3.0])
    0.5
    """
    new, real = (nearest_neighbours(x, training).distances.mean() for x in (samples, held_out))
    return (new / real).item() if real > 0 else torch.nan


@torch.no_grad()
def denoising_loss(score: Score, points: Tensor, grid: Tensor, seed: int, passes: int = 4) -> float:
    """The mean squared error in the noise, with the points spread evenly over ``grid[1:]``."""
    clean = points.repeat(passes, *[1] * (points.ndim - 1)).reshape(passes * len(points), -1)
    t = grid[1:][(2 * torch.arange(len(clean)) + 1) * (len(grid) - 1) // (2 * len(clean)), None]
    m, sigma = score.scales(t, clean)
    noise = torch.empty_like(clean).normal_(generator=generator(seed, clean.device))
    return (sigma * score.evaluate(m * clean + sigma * noise, t) + noise).square().mean().item()
