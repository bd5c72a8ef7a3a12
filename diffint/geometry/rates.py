"""Measure how fast an error falls with the sample size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import stdtrit
from torch import Tensor

from diffint.arguments import Array, Seed, as_real, count, generator
from diffint.geometry.measures import Measure
from diffint.geometry.pairs import as_cloud
from diffint.geometry.transport import wasserstein
from diffint.progress import progress_bar

# A mean error within this factor of the floor says more about the evaluation than about n.
_ABOVE_FLOOR = 1.1


@dataclass(frozen=True, repr=False)
class Rate:
    """A power law, mean error ≈ exp(intercept) · n^slope, and the measurements behind it.

    Attributes:
        sizes: The sample sizes, ascending.
        errors: For each size, the errors of its repeats.
        floor: What a perfect model scores at this evaluation size.
        fitted: For each size, whether it stood clear of the floor and so entered the fit.
        interval: 95% for the slope. It covers the scatter of independent repeats, and not the
            gap between the slope at these sizes and its limit.
    """

    sizes: np.ndarray
    errors: tuple[np.ndarray, ...]
    floor: float
    fitted: np.ndarray
    slope: float
    intercept: float
    interval: tuple[float, float]

    @property
    def means(self) -> np.ndarray:
        """The mean error at each size."""
        return np.array([repeats.mean() for repeats in self.errors])

    @property
    def dimension(self) -> float:
        """−1/slope, the d of a rate n^(−1/d). Infinite if the error does not fall."""
        return _dimension(self.slope)

    @property
    def dimension_interval(self) -> tuple[float, float]:
        """The slope's interval, as dimensions."""
        return _dimension(self.interval[0]), _dimension(self.interval[1])

    def line(self, n: np.ndarray | float) -> np.ndarray:
        """The fitted error at sample size n."""
        return math.exp(self.intercept) * np.asarray(n, dtype=float) ** self.slope

    def __repr__(self) -> str:
        used, (low, high) = self.sizes[self.fitted], self.interval
        return (
            f"Rate(slope {self.slope:.3f} [{low:.3f}, {high:.3f}], −1/slope {self.dimension:.2f}, "
            f"fitted on n = {used[0]:,} to {used[-1]:,}, floor {self.floor:.3g})"
        )


def _dimension(slope: float) -> float:
    return -1 / slope if slope < 0 else math.inf


def fit_rate(sizes: Array, errors: Array, floor: float = 0.0) -> Rate:
    """A :class:`Rate`: log(mean error) against log(n), where that error is above 1.1 × `floor`.

    `errors` has one entry, or one row of repeats, for each entry of `sizes`. A size may appear
    many times, as in a table of results. Raises ValueError if fewer than two sizes are left.

    >>> round(fit_rate([16, 256, 4096], [0.5, 0.25, 0.125]).dimension, 6)
    4.0
    """
    n = as_real("sizes", sizes).detach().cpu().double().numpy()
    values = as_real("errors", errors).detach().cpu().double().numpy()
    if n.ndim != 1 or values.shape[:1] != n.shape or not values.size:
        raise ValueError(
            f"errors must have a row for each of the sizes, got shapes {values.shape} and {n.shape}"
        )
    if (n < 1).any() or (n % 1).any():
        raise ValueError(f"sizes must be whole numbers of at least 1, got {n.tolist()}")
    if values.min() < 0:
        raise ValueError(f"errors must not be negative, got {values.min():g}")
    if not 0 <= floor < math.inf:
        raise ValueError(f"floor must be a finite number of at least 0, got {floor!r}")
    distinct = np.unique(n).astype(int)
    groups = tuple(values[n == size].ravel() for size in distinct)
    means = np.array([group.mean() for group in groups])
    fitted = means > _ABOVE_FLOOR * floor
    if fitted.sum() < 2:
        raise ValueError(
            f"errors must stand clear of the floor, {floor:.3g}, at two sizes or more, but do at "
            f"{fitted.sum()} of {len(fitted)}: add smaller sizes or evaluate on more points"
        )
    log_n, log_error = np.log(distinct[fitted]), np.log(means[fitted])
    slope, intercept = map(float, np.polyfit(log_n, log_error, 1))
    kept = [group for group, keep in zip(groups, fitted, strict=True) if keep]
    margin = _margin(log_n - log_n.mean(), kept, log_error - slope * log_n - intercept)
    interval = slope - margin, slope + margin
    return Rate(distinct, groups, float(floor), fitted, slope, intercept, interval)


def _margin(centred: np.ndarray, groups: list[np.ndarray], residuals: np.ndarray) -> float:
    """Half the slope's 95% interval: Welch's, from the repeats, or else from the residuals."""
    weights = centred / (centred @ centred)
    repeats = np.array([len(group) for group in groups])
    if repeats.min() > 1:
        terms = weights**2 * [group.var(ddof=1) / group.mean() ** 2 for group in groups] / repeats
        if not terms.any():
            return 0.0
        variance, freedom = terms.sum(), terms.sum() ** 2 / (terms**2 / (repeats - 1)).sum()
    elif (freedom := len(groups) - 2) > 0:
        variance = (weights @ weights) * (residuals @ residuals) / freedom
    else:
        return math.inf
    return float(stdtrit(freedom, 0.975) * math.sqrt(variance))


def measure_rate(
    source: Measure | Array,
    sizes: Sequence[int] | None = None,
    p: float = 1,
    repeats: int = 5,
    reference: int | None = None,
    seed: Seed = 0,
) -> Rate:
    """The :class:`Rate` at which W_p from n points to a reference sample of fixed size falls.

    Args:
        source: A measure to draw from, or points to draw disjoint random subsets from.
        sizes: By default up to six, doubling up to an eighth of `reference`: 16 to 512.
        repeats: Independent draws at each size.
        reference: The size of the sample that stands in for the measure: by default 4,096, or
            half of the points if that is fewer. The floor is W_p between two such samples.

    >>> from diffint.geometry import measure
    >>> round(measure_rate(measure("sphere", d=4), [8, 16, 32], reference=512).dimension)
    4
    """
    stream, repeats = generator(seed), count("repeats", repeats)
    pool = source if isinstance(source, Measure) else as_cloud("source", source)
    most = math.inf if isinstance(pool, Measure) else len(pool) // 2
    m = int(min(4096, most)) if reference is None else count("reference", reference)
    if m > most:
        raise ValueError(f"reference must be at most half of the points, {most:,}, got {m:,}")
    if sizes is None:
        sizes = [m >> halvings for halvings in range(8, 2, -1) if m >> halvings >= 4]
        if len(sizes) < 2:
            raise ValueError(
                f"a rate needs a reference of at least 64, so a source of 128 points, got {m}"
            )
    sizes = [count("sizes", n) for n in sizes]
    if len(set(sizes)) < 2 or max(sizes) >= m:
        raise ValueError(f"sizes must be two or more, all below reference = {m:,}, got {sizes}")

    def draw(n: int) -> Tensor:
        if isinstance(pool, Measure):
            return pool.sample(n, stream)
        return pool[torch.randperm(len(pool), generator=stream, device=stream.device)[:n]]

    trials, errors = np.repeat(sizes, repeats), []
    with progress_bar("Measuring the rate", len(trials) + 1) as bar:
        for n in (*trials, m):
            points = draw(n + m)
            errors.append(wasserstein(points[:n], points[n:], p))
            bar.update()
    return fit_rate(trials, errors[:-1], floor=errors[-1])
