"""A steady choice among the dual potentials that prove a plan optimal.

A plan falls into groups that trade no mass, and each group's potentials can shift some way. The
simplex returns an extreme choice, which edges outside its candidates then violate, round after
round, even once the plan is right.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

type Edges = tuple[np.ndarray, np.ndarray]


def centred(
    edges: Edges, costs: np.ndarray, plan: Edges, u: np.ndarray, v: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Potentials that prove the plan optimal on these edges, as u and v do, with v near level.

    Adding s to v and taking it from u needs s[column] − s[row] ≤ the reduced cost of each edge,
    with equality on the plan's. Shortest paths give the highest v below zero that meets this and,
    in reverse, the lowest above zero. The result is their mean, up to a constant.
    """
    (rows, columns), (source, target), n, m = edges, plan, len(u), len(v)
    start, end, every_column = n + m, n + m + 1, np.arange(n, n + m)
    reduced = np.maximum(costs - u[rows] - v[columns], 0)
    tails = np.concatenate([rows, n + target, np.full(m, start), every_column], dtype=np.int32)
    heads = np.concatenate([n + columns, source, every_column, np.full(m, end)], dtype=np.int32)
    lengths = np.concatenate([reduced, np.zeros(len(source)), v.max() - v, v - v.min()])
    graph = csr_array((lengths, (tails, heads)), (n + m + 2,) * 2)
    shift = (dijkstra(graph, indices=start) - dijkstra(graph.T, indices=end))[:start] / 2
    return u - shift[:n], v + shift[n:]
