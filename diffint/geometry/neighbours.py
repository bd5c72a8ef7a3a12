"""Exact nearest neighbours in the Euclidean distance."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from diffint.arguments import Array, count
from diffint.geometry.pairs import (
    PRECISIONS,
    as_cloud,
    as_clouds,
    distinct,
    extent,
    lowest,
    pair_distances,
)

MAX_PAIRS = 10**12
MAX_NEIGHBOURS = 10**8
_TREE_DIMENSION = 8
_SPARE_CANDIDATES = 4


class Neighbours(NamedTuple):
    """One row for each query, nearest first."""

    #: (queries, k) distances, in float64.
    distances: Tensor
    #: (queries, k) rows of the points.
    indices: Tensor


def nearest_neighbours(queries: Array, points: Array | None = None, k: int = 1) -> Neighbours:
    """The k nearest of `points` to each query, with distances exact to ten digits.

    Without `points`, each query's neighbours are the other queries. Copies, near-copies and data
    far from the origin are safe, and memory grows with the input, not with the number of pairs.
    Refuses more than 10^8 neighbours in all or, above 8 coordinates, more than 10^12 pairs.

    >>> nearest_neighbours([0.0, 1.0, 3.0]).indices.flatten().tolist()
    [1, 0, 1]
    """
    k = count("k", k)
    if points is None:
        x = y = as_cloud("queries", queries)
    else:
        x, y = as_clouds(("queries", "points"), queries, points)
    wanted = k + (points is None)
    if wanted > len(y):
        raise ValueError(f"k must be at most {len(y) + k - wanted}, the points on offer, got {k}")
    if len(x) * k > MAX_NEIGHBOURS:
        raise ValueError(f"k = {k} for {len(x):,} queries is over {MAX_NEIGHBOURS:,} neighbours")
    unit = extent(x, y) or 1.0
    if x.shape[1] <= _TREE_DIMENSION:
        distances, indices = _through_tree(x, y, wanted)
    else:
        distances, indices = _scan(x, y, wanted, unit)
    if points is not None:
        return Neighbours(distances, indices)
    itself = indices == torch.arange(len(x), device=x.device)[:, None]
    itself[:, 0] |= ~itself.any(1)  # a point can be crowded out by its own copies
    return Neighbours(distances[:, 1:], indices[~itself].view(-1, k))


def _through_tree(x: Tensor, y: Tensor, k: int) -> tuple[Tensor, Tensor]:
    # A tree cannot split copies, and would compare each query with all of them.
    kept = _first_copies(y, k)
    tree = KDTree(y.cpu().numpy()[kept], leafsize=24, balanced_tree=False)
    # In the tree's own order, one query finds the leaves of the last still in the cache.
    order = tree.indices if x is y and len(kept) == len(y) else np.arange(len(x))
    distances, indices = np.empty((len(x), k)), np.empty((len(x), k), np.int64)
    distances[order], indices[order] = tree.query(
        x.cpu().numpy()[order], range(1, k + 1), workers=torch.get_num_threads()
    )
    return torch.from_numpy(distances).to(x.device), torch.from_numpy(kept[indices]).to(x.device)


def _first_copies(y: Tensor, k: int) -> np.ndarray:
    """The rows of y, less each point's copies beyond the first k."""
    column = np.sort(y[:, 0].cpu().numpy())
    if not (column[k:] == column[:-k]).any():  # far quicker than comparing whole rows
        return np.arange(len(y))
    labels = distinct(y)[1].cpu().numpy()
    order = labels.argsort(kind="stable")
    surplus = order[k:][labels[order[k:]] == labels[order[:-k]]]
    return np.delete(np.arange(len(y)), surplus)


def _scan(x: Tensor, y: Tensor, k: int, unit: float) -> tuple[Tensor, Tensor]:
    if len(x) * len(y) > MAX_PAIRS:
        raise ValueError(
            f"{len(x):,} queries against {len(y):,} points is over the limit of "
            f"{MAX_PAIRS:.0e} pairs: pass a random subset"
        )
    distances = torch.empty((len(x), k), dtype=torch.float64, device=x.device)
    indices = torch.empty_like(distances, dtype=torch.int64)
    unsettled = torch.arange(len(x), device=x.device)
    width = min(len(y), k + _SPARE_CANDIDATES)
    for precision in PRECISIONS:
        rest = x if len(unsettled) == len(x) else x[unsettled]
        bounds, candidates = lowest(rest, y, width, precision, unit)
        exact = pair_distances(x, y, unsettled, candidates)
        nearest, order = exact.topk(k, largest=False)
        distances[unsettled], indices[unsettled] = nearest, candidates.gather(1, order)
        # Every point left out is at least as far as the highest bound. The margin settles ties.
        farthest = (nearest[:, -1] / unit) ** 2 * (1 - 1e-10)
        unsettled = unsettled[farthest > bounds.amax(1).clamp(min=0)]
        if width == len(y) or not len(unsettled):
            break
    return distances, indices
