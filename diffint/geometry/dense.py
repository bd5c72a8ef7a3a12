"""Exact transport between sets so small that the whole matrix of costs can be held."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from diffint.geometry import simplex
from diffint.geometry.simplex import OPTIMAL, Flow, rounding

# With this many pairs, and sizes this unequal, it pays to guess which edges the plan will use.
_MANY_PAIRS, _LOPSIDED = 20_000, 4
_TEMPERATURES, _SWEEPS, _RELAXATION = (8, 1), 20, 1.8
# An edge is likely if it is within this many blurs of its row's best.
_REACH = 6
# A plan's sources, targets and masses, and the potential of each column.
Attempt = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray] | None


def dense_flow(lengths: np.ndarray, a: np.ndarray, b: np.ndarray, p: float) -> Flow | None:
    """The cheapest plan between uniform weights a and b.

    None where the costs leave float64's range, or the plan cannot be proved optimal.
    """
    if len(a) < len(b):
        flow = dense_flow(np.ascontiguousarray(lengths.T), b, a, p)
        return flow and flow.reversed()
    longest = lengths.max()
    if not 1e-140 < longest < 1e140:
        return None
    costs = lengths / longest
    if p != 1:
        costs **= p
    if len(a) == len(b):
        source, target = linear_sum_assignment(_reduced(costs)[0])
        underflowed = costs[source, target].max() < 1e-200
        return None if underflowed else Flow(source, target, a, lengths[source, target])
    for solve in (_on_likely_edges, _on_all_edges):
        if attempt := solve(costs, a, b):
            source, target, mass, v = attempt
            v = v - v[0]
            # With this u, the potentials are feasible on every edge, and so bound the optimum.
            u, cost = (costs - v).min(1), mass @ costs[source, target]
            if cost - a @ u - b @ v + rounding(a, u, b, v) <= simplex.TOLERANCE * cost:
                return Flow(source, target, mass, lengths[source, target])
    return None


def _reduced(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Costs less their row and column minima, which rank plans alike; and the column minima."""
    reduced = costs - costs.min(1, keepdims=True)
    v = reduced.min(0)
    return np.subtract(reduced, v, out=reduced), v


def _on_all_edges(costs: np.ndarray, a: np.ndarray, b: np.ndarray) -> Attempt:
    from ot.lp.emd_wrap import emd_c  # slow to import

    plan, _, _, v, status = emd_c(a, b, costs, 2**62, 1)
    source, target = divmod(np.flatnonzero(plan > 0), len(b))
    return (source, target, plan[source, target], v) if status == OPTIMAL else None


def _on_likely_edges(costs: np.ndarray, a: np.ndarray, b: np.ndarray) -> Attempt:
    """The best plan on the few edges of each row that rough potentials favour, if there is one."""
    from ot.lp.emd_wrap import emd_c_sparse  # slow to import

    if costs.size < _MANY_PAIRS or not _REACH < len(b) <= len(a) / _LOPSIDED:
        return None
    reduced, v = _reduced(costs)
    # Half the typical step from a row's best edge to its second best.
    blur = np.partition(reduced[:: 1 + len(a) // 64], 1)[:, 1].mean() / 2
    if blur < 1e-30:
        return None
    reduced /= blur
    reduced -= (guess := _sinkhorn(reduced))
    reduced -= reduced.min(1, keepdims=True)
    edges = np.flatnonzero(reduced <= _REACH)
    ends = (end.astype(np.uint64) for end in divmod(edges, len(b)))
    source, target, mass, _, _, dv, status = emd_c_sparse(
        a, b, *ends, reduced.ravel()[edges], 2**62, None, None
    )
    if status != OPTIMAL:
        return None
    return source.astype(np.int64), target.astype(np.int64), mass, v + blur * (guess + dv)


def _sinkhorn(costs: np.ndarray) -> np.ndarray:
    """Rough column potentials, from entropic transport at ever lower temperatures."""
    (n, m), costs = costs.shape, costs.astype(np.float32)
    potentials = np.zeros(m, np.float32)
    for temperature in _TEMPERATURES:
        kernel = potentials - costs
        kernel -= kernel.max(1, keepdims=True)
        kernel = np.exp((kernel / temperature).clip(min=-30))
        v = np.ones(m, np.float32)
        for _ in range(_SWEEPS):
            v *= (n / m / (v * ((1 / (kernel @ v)) @ kernel))).clip(0.2, 5) ** _RELAXATION
        potentials += temperature * np.log(v)
    return potentials.astype(np.float64)
