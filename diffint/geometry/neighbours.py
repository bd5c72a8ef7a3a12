"""Exact nearest neighbours in the Euclidean distance."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from diffint.arguments import Array, count, generator
from diffint.geometry.pairs import as_cloud, as_clouds, distinct, extent
from diffint.geometry.ranking import rank_all_pairs

MAX_PAIRS = 10**12
MAX_NEIGHBOURS = 10**8
_TREE_DIMENSION = 8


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
    wide = x.shape[1] > _TREE_DIMENSION
    if wide and len(x) * len(y) > MAX_PAIRS:
        raise ValueError(
            f"{len(x):,} queries against {len(y):,} points is over the limit of "
            f"{MAX_PAIRS:.0e} pairs: pass a random subset"
        )
    unit = extent(x, y) or 1.0
    # A tree cannot split copies, and a scan cannot tell which of them are nearest.
    if (kept := _first_copies(y, wanted)) is not None:
        y = y[kept]
    distances, indices = rank_all_pairs(x, y, wanted, unit) if wide else _through_tree(x, y, wanted)
    if kept is not None:
        indices = kept[indices]
    if points is not None:
        return Neighbours(distances, indices)
    itself = indices == torch.arange(len(x), device=x.device)[:, None]
    itself[:, 0] |= ~itself.any(1)  # a point can be crowded out by its own copies
    return Neighbours(distances[:, 1:], indices[~itself].view(-1, k))


def _through_tree(x: Tensor, y: Tensor, k: int) -> tuple[Tensor, Tensor]:
    tree = KDTree(y.cpu().numpy(), leafsize=24, balanced_tree=False)
    # In the tree's own order, one query finds the leaves of the last still in the cache.
    order = tree.indices if x is y else np.arange(len(x))
    found = tree.query(
        x.cpu().numpy().take(order, 0), range(1, k + 1), workers=torch.get_num_threads()
    )
    back = np.empty_like(order)
    back[order] = np.arange(len(order))
    distances, indices = (torch.from_numpy(part.take(back, 0)).to(x.device) for part in found)
    return distances, indices


def _first_copies(y: Tensor, k: int) -> Tensor | None:
    """The rows of y, less each point's copies beyond the first k. None if that leaves them all."""
    direction = torch.rand(y.shape[1], generator=generator(0)).to(y)
    shadow = np.sort((y @ direction).double().cpu().numpy())
    if not (shadow[k:] == shadow[:-k]).any():  # far quicker than comparing whole rows
        return None
    labels, order = distinct(y)[1].sort(stable=True)
    surplus = torch.zeros_like(labels, dtype=torch.bool)
    surplus[order[k:]] = labels[k:] == labels[:-k]
    return (~surplus).nonzero()[:, 0] if surplus.any() else None
