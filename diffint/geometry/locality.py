"""The one neighbour search behind the MLE, TwoNN and Wasserstein dimensions."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtrit
from torch import Tensor

from diffint.arguments import Array, count
from diffint.geometry.estimate import copies_note, is_finite_set
from diffint.geometry.neighbours import nearest_neighbours
from diffint.geometry.pairs import as_cloud, distinct, typical_distance

_FOLDS, _FEWEST_POINTS = 16, 4


@dataclass(frozen=True, repr=False)
class Neighbourhoods:
    """Each distinct point's distances to its nearest neighbours. Build one with `neighbourhoods`.

    Attributes:
        distances: One ascending row for each distinct point; no columns for a finite set.
        labels: For each point of the input, its row.
        folds: For each row, a group. Neighbours mostly share one, so groups are near independent.
        spread: The median distance between two points.
        D: The number of coordinates.
    """

    distances: np.ndarray
    labels: np.ndarray
    folds: np.ndarray
    spread: float
    D: int

    @property
    def finite(self) -> bool:
        return not self.distances.size

    @property
    def notes(self) -> tuple[str, ...]:
        return copies_note(len(self.distances), len(self.labels))

    def jackknife(self, statistic: Callable[[np.ndarray], float]) -> tuple[float, float]:
        """A statistic of the rows that a mask picks, and half its 95% interval."""
        value, folds = statistic(np.ones(len(self.folds), bool)), np.unique(self.folds)
        if len(self.folds) - np.bincount(self.folds).max() < _FEWEST_POINTS:
            return value, math.inf  # without its largest group, the sample gives no estimate
        variance = (len(folds) - 1) * np.var([statistic(self.folds != fold) for fold in folds])
        return value, float(stdtrit(len(folds) - 1, 0.975) * math.sqrt(variance))

    def __repr__(self) -> str:
        rows, k = self.distances.shape
        return f"Neighbourhoods({k} neighbours of {rows:,} distinct points)"


def neighbourhoods(x: Array, k: int = 20) -> Neighbourhoods:
    """Search once, and pass the result to several estimators in place of x.

    Repeated points would read as dimension 0, so each counts once. So do near-copies: groups of
    up to k points, at least 30 times closer to each other than to any other point, if there are
    more than chance explains and they would move the MLE by 1%. If n points have at most √n
    distinct values, the data is taken to be a finite set.
    """
    k, points = count("k", k, at_least=2), as_cloud("x", x, at_least=_FEWEST_POINTS)
    kept, inverse = distinct(points)
    labels, D = inverse.cpu().numpy(), points.shape[1]
    points = points if len(kept) == len(points) else points[kept]
    while not is_finite_set(len(points), len(labels)):
        if len(kept) <= k:
            raise ValueError(
                f"x must hold more than k = {k} distinct points, got {len(kept)}: "
                "lower k or add points"
            )
        if len(points) <= k:
            raise ValueError(
                f"the {len(kept):,} distinct points form only {len(points)} tight groups, each of "
                f"which counts once, and {k} neighbours take {k + 1}: add points, so that there "
                f"are more groups, or more than {k} points in each"
            )
        distances, indices = (part.cpu().numpy() for part in nearest_neighbours(points, k=k))
        groups = _near_copies(distances, indices)
        if groups is None:
            return Neighbourhoods(distances, labels, _folds(indices), typical_distance(points), D)
        labels, points = groups[labels], _first_of_each(points, groups)
    return Neighbourhoods(np.empty((len(points), 0)), labels, np.empty(0), 0.0, D)


def _first_of_each(points: Tensor, groups: np.ndarray) -> Tensor:
    return points[torch.from_numpy(np.unique(groups, return_index=True)[1])]


def _near_copies(distances: np.ndarray, indices: np.ndarray) -> np.ndarray | None:
    """A label for each point that its near-copies share, or None if there are none to speak of."""
    n, k = distances.shape
    steps = np.diff(np.log(np.maximum(distances, 1e-300)))
    # In dimension d, j·log(r_{j+1} / r_j) is exponential with rate d, so its median is log 2 / d.
    terms = steps * np.arange(1, k)
    unusual = 10 * np.median(terms[:: 1 + n // 5000])
    for ratio in (30, 300, 3000):
        jumps = steps > max(math.log(ratio), unusual)
        # On a curve, one point in `ratio` has such a jump by chance. The terms sum to the MLE.
        chance = n / ratio
        if (
            jumps.any(1).sum() > 2 * chance + 10 * math.sqrt(chance)
            and terms[jumps].sum() > 0.01 * terms.sum()
        ):
            break
    else:
        return None
    rows, ranks = np.logical_or.accumulate(jumps[:, ::-1], axis=1)[:, ::-1].nonzero()
    graph = csr_array((np.ones(len(rows)), (rows, indices[rows, ranks])), (n, n))
    return connected_components(graph, directed=False)[1]


def _folds(indices: np.ndarray) -> np.ndarray:
    """Each point takes the least random ticket near it, which makes patches; deal those out."""
    tickets = np.random.default_rng(0).permutation(len(indices))
    patches = np.minimum(tickets, tickets[indices.T].min(0))
    return np.unique(patches, return_inverse=True)[1] % _FOLDS
