"""Nearest neighbours from a scan of all pairs, for points with too many coordinates for a tree."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from diffint.arguments import generator
from diffint.geometry.pairs import PRECISIONS, lowest, pair_distances

_SPARE_CANDIDATES = 4
# A cluster is a ball this many times as wide as its centre's neighbourhood.
_CLUSTER_RADIUS = 16
# After each of PRECISIONS, the queries that a cluster must hold to be quicker than the next one.
_CLUSTER_QUERIES = (128, 16, math.inf)
_CLUSTER_SHARE = 0.75  # of the points, at most, so that clusters within clusters come to an end
_MISSES = 3


def rank_all_pairs(x: Tensor, y: Tensor, k: int, unit: float) -> tuple[Tensor, Tensor]:
    """Distances and rows of the k nearest of y to each of x. `unit` is about the sets' width."""
    distances = torch.empty((len(x), k), dtype=torch.float64, device=x.device)
    indices = torch.empty_like(distances, dtype=torch.int64)
    unsettled = torch.arange(len(x), device=x.device)
    width = min(len(y), k + _SPARE_CANDIDATES)
    for precision, least in zip(PRECISIONS, _CLUSTER_QUERIES, strict=True):
        rest = x if len(unsettled) == len(x) else x[unsettled]
        bounds, candidates = lowest(rest, y, width, precision, unit)
        exact = pair_distances(x, y, unsettled, candidates)
        nearest, order = exact.topk(k, largest=False)
        distances[unsettled], indices[unsettled] = nearest, candidates.gather(1, order)
        if width == len(y):
            break
        # Every point left out is at least as far as the highest bound. The margin settles ties.
        doubt = (nearest[:, -1] / unit) ** 2 * (1 - 1e-10) - bounds.amax(1).clamp(min=0)
        # Between whole numbers, a nearer point would be nearer by 1 in the square.
        allowed = 0.5 / unit**2 if (doubt > 0).any() and _is_whole(x) and _is_whole(y) else 0
        unsettled = unsettled[doubt > allowed]
        # Measured from its own centre, a tight cluster has the digits that this scan lacked.
        for queries, points, radius in _clusters(x, y, unsettled, distances[:, -1], least):
            distances[queries], found = rank_all_pairs(x[queries], y[points], k, radius)
            indices[queries] = points[found]
            unsettled = unsettled[~torch.isin(unsettled, queries)]
        if not len(unsettled):
            break
    return distances, indices


def _is_whole(points: Tensor) -> bool:
    return not any(part.frac().any() for part in points.split(256))


def _clusters(
    x: Tensor, y: Tensor, queries: Tensor, reach: Tensor, least: float
) -> Iterator[tuple[Tensor, Tensor, float]]:
    """Balls that each hold `least` queries and all within their reach: rows of x, of y, radius."""
    queries = queries[torch.randperm(len(queries), generator=generator(0)).to(x.device)]
    every_point, tries = torch.arange(len(y), device=y.device), float(_MISSES)
    while len(queries) >= least and tries > 0:
        centre, radius = queries[0], _CLUSTER_RADIUS * float(reach[queries[0]])
        gaps = pair_distances(x, x, queries, centre.expand(len(queries), 1))[:, 0]
        inside = gaps + reach[queries] <= radius * (1 - 1e-9)
        members, queries, tries = queries[inside], queries[~inside], tries - 1
        if len(members) >= least:
            near = pair_distances(y, x, every_point, centre.expand(len(y), 1))[:, 0] <= radius
            if near.sum() <= _CLUSTER_SHARE * len(y):
                tries += len(members) / least
                yield members, every_point[near], radius
