"""Dimensions estimated from the distances between neighbours."""

import math

import numpy as np
import torch
from torch import Tensor

from diffint.arguments import Array, count, one_of
from diffint.geometry.covering import lower_wasserstein_dimension
from diffint.geometry.estimate import Dimension, estimate
from diffint.geometry.exponents import mass_exponent, solve_dimension
from diffint.geometry.locality import Neighbourhoods, neighbourhoods

# TwoNN needs two neighbours; the others expose near-copies and drift.
_TWONN_NEIGHBOURS = 6
# The tail is read from the distance to this neighbour, at the sparsest 1% to 10% of the points.
_TAIL_NEIGHBOUR, _TAIL_SHARES = 10, np.geomspace(0.01, 0.1, 10)
# Distances whose ratio is this close to 1 are equal. Random points never have such a share of ties.
_TIE, _GRID_TIES = 1e-5, 1 / 3


def intrinsic_dimension(x: Array | Neighbourhoods, method: str = "mle", k: int = 20) -> Dimension:
    """The local :class:`Dimension` of the data, assumed to be the same everywhere.

    Args:
        x: Points, or their `neighbourhoods`, which says what becomes of repeated points.
        method: "mle" is Levina and Bickel's estimate from k neighbours, dividing by k − 1 and
            averaging the inverses. "twonn" is the line of Facco et al. through the ratios of the
            first two distances, less the largest tenth. Both are scikit-dimension's defaults.
            "covering" is `lower_wasserstein_dimension`. Only "mle" uses k.

    Boundaries and high dimensions bias all three down; curvature and noise bias them up. On a
    grid, "mle" leaves out the neighbours that tie with the k-th, and "twonn" is refused.

    >>> from diffint.geometry import measure
    >>> found = intrinsic_dimension(measure("sphere", d=4, D=50).sample(2000))
    >>> round(found.value), found.interval[0] < found.value < found.interval[1]
    (4, True)
    """
    method, k = one_of("method", method, ("mle", "twonn", "covering")), count("k", k, at_least=2)
    if method == "covering":
        if isinstance(x, Neighbourhoods):
            raise ValueError("x must be the points themselves for method='covering'")
        return lower_wasserstein_dimension(x)
    found, r = _distances(x, k if method == "mle" else _TWONN_NEIGHBOURS)
    if found.finite:
        return estimate(method, 0, (0, 0), (0, 0), None, found.notes)
    if method == "mle":
        inverses = _inverse_dimensions(r)
        value, margin = found.jackknife(lambda rows: _invert(inverses[rows].mean()))
    else:
        value, margin = _twonn_off_a_grid(found, np.log(r[:, 1] / r[:, 0]))
    scales = np.median(r[:, 0]), np.median(r[:, -1 if method == "mle" else 1])
    doubt, ceiling = _doubt(found, r, scales[1])
    interval = min(value - margin, ceiling), value + margin
    return estimate(method, value, interval, scales, doubt, _notes(found, r))


def local_dimensions(x: Array | Neighbourhoods, k: int = 20) -> Tensor:
    """The MLE at each point, as a float64 tensor on the CPU: the exponent in μ(B(x, r)) ≈ r^d.

    Each scatters by about d/√k. It is infinite at a point whose k neighbours are equally far.
    """
    found, r = _distances(x, count("k", k, at_least=2))
    if found.finite:
        return torch.zeros(len(found.labels), dtype=torch.float64)
    return 1 / torch.from_numpy(_inverse_dimensions(r)[found.labels])


def wasserstein_dimension(
    x: Array | Neighbourhoods, p: float = 1, q: float = 4, k: int = 20
) -> Dimension:
    """The Wasserstein dimension d*(p, q) of Definition 6, under a model, as a :class:`Dimension`.

    The definition is a limit, which no sample reaches. The model is that an (ε, τ)-cover takes
    about ε^(−d) τ^(−γ) balls, with one local dimension d everywhere; `solve_dimension` then gives
    d*. Here d is the MLE from k neighbours, and γ comes from how fast the volume around a point
    grows among the sparsest tenth of the points.

    The interval covers chance and leaves out bias: a rare part of higher dimension, faint noise,
    or a tail that starts beyond the sample all make the true value larger. A finite result does
    not show that the q-th moment is finite.

    >>> from diffint.geometry import measure
    >>> x = measure("sphere", d=3, D=50).sample(2000)
    >>> round(wasserstein_dimension(x, p=1, q=4).value)
    3
    >>> wasserstein_dimension(x, p=2, q=8).value  # never below 2p
    4.0
    """
    mass_exponent(p, q)
    method = f"d*(p={p:g}, q={q:g})"
    found, r = _distances(x, count("k", k, at_least=2))
    if found.finite:
        return estimate(method, 2 * p, (2 * p, 2 * p), (0, 0), None, found.notes)
    inverses, radii = _inverse_dimensions(r), np.log(r[:, min(k, _TAIL_NEIGHBOUR) - 1])

    def solve(d: float, growth: float) -> float:
        # If the volume at the sparsest share u is u^(−growth), summing over u > τ gives τ^(−γ).
        return solve_dimension(max(d, 0), max(growth - 1, 0), p, q)

    def growth_of(rows: np.ndarray) -> float:
        quantiles = np.quantile(radii[rows], 1 - _TAIL_SHARES)
        return -np.polyfit(np.log(_TAIL_SHARES), quantiles, 1)[0] * _invert(inverses[rows].mean())

    d, d_margin = found.jackknife(lambda rows: _invert(inverses[rows].mean()))
    growth, margin = found.jackknife(growth_of)
    value = solve(d, growth)
    # Both ends of both intervals, since a jackknife is blind where γ or d* sits on its floor.
    high = solve(d + d_margin, growth + margin) if margin < math.inf else math.inf
    doubt, ceiling = _doubt(found, r, np.median(r[:, -1]))
    interval = solve(min(d - d_margin, ceiling), growth - margin), high
    scales = np.median(r[:, 0]), max(np.median(r[:, -1]), np.exp(np.quantile(radii, 0.99)))
    floor = (f"At its floor of 2p; the local dimension is {d:.2f}.",) if value == 2 * p else ()
    return estimate(method, value, interval, scales, doubt, (*floor, *_notes(found, r)))


def upper_wasserstein_dimension(x: Array | Neighbourhoods, p: float = 1, k: int = 20) -> Dimension:
    """Weed and Bach's :math:`d^*_p` (Definition 5): :func:`wasserstein_dimension` with q = ∞."""
    return wasserstein_dimension(x, p, math.inf, k)


def _distances(x: Array | Neighbourhoods, k: int) -> tuple[Neighbourhoods, np.ndarray]:
    found = x if isinstance(x, Neighbourhoods) else neighbourhoods(x, k)
    if not found.finite and found.distances.shape[1] < k:
        raise ValueError(f"x must hold at least {k} neighbours of each point, got {found}")
    return found, found.distances[:, :k]


def _inverse_dimensions(r: np.ndarray) -> np.ndarray:
    terms = np.log(r[:, -1:] / r[:, :-1])
    if not _on_a_grid(r):
        return terms.mean(1)
    # The likelihood is for points inside the ball. Those that tie with the last are on its edge.
    return terms.sum(1) / max(1, (terms > _TIE).sum(1).mean())


def _on_a_grid(r: np.ndarray) -> bool:
    """Whether ties are common, in about a thousand of the rows."""
    some = r[:: 1 + len(r) // 1009]
    return bool(np.mean(some[:, 1:] < some[:, :-1] * (1 + _TIE)) > _GRID_TIES)


def _notes(found: Neighbourhoods, r: np.ndarray) -> tuple[str, ...]:
    ties = "Many distances tie, as on a grid or after rounding, so noise was not checked for."
    return (ties, *found.notes) if _on_a_grid(r) else found.notes


def _invert(inverse: float) -> float:
    if inverse < 1e-6:
        raise ValueError("x has no dimension to read: each point's neighbours are equally far")
    return 1 / inverse


def _twonn_off_a_grid(found: Neighbourhoods, log_ratios: np.ndarray) -> tuple[float, float]:
    if np.mean(log_ratios < _TIE) <= 0.1:
        value, margin = found.jackknife(lambda rows: _twonn(log_ratios[rows]))
        # On a shaken grid nothing quite ties, but the reading is one that D coordinates rule out.
        if value - margin <= 2 * found.D:
            return value, margin
    raise ValueError(
        "x has too many points whose two nearest neighbours are about equally far, as on a "
        "grid, for method='twonn': use 'mle'"
    )


def _twonn(log_ratios: np.ndarray) -> float:
    """log(r₂/r₁) is exponential with rate d: fit its survival function through the origin."""
    n = len(log_ratios)
    kept = np.sort(log_ratios)[: int(0.9 * n)]
    return _invert((kept @ kept) / (kept @ -np.log1p(-np.arange(1, len(kept) + 1) / n)))


def _doubt(found: Neighbourhoods, r: np.ndarray, reach: float) -> tuple[str | None, float]:
    """Why these distances give only a lower bound, if they do, and the most that it may be."""
    inner = max(2, r.shape[1] // 4)
    fine, coarse = _inverse_dimensions(r[:, :inner]), _inverse_dimensions(r)
    d_fine, d_coarse = 1 / max(fine.mean(), 1e-6), _invert(coarse.mean())
    if reach > found.spread / 2:
        # Curvature inflates the MLE in proportion to r²: follow any fall down to r = 0.
        widening = np.median(r[:, -1] / r[:, inner - 1]) ** 2 - 1
        fall = d_coarse - d_fine
        ceiling = d_fine - fall / widening if fall > 0 and widening else math.inf
        share = reach / found.spread
        return f"the neighbours lie {share:.0%} as far away as a typical point", ceiling
    if _on_a_grid(r):
        return None, math.inf  # a few shells of neighbours drift by themselves
    change = coarse - fine  # noise below the scales seen makes it positive
    if d_fine > 1.05 * d_coarse and change.mean() > 4 * change.std() / math.sqrt(len(r)):
        return f"the MLE rises from {d_coarse:.2f} to {d_fine:.2f} at finer scales", math.inf
    return None, math.inf
