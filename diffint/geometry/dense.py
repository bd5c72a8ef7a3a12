"""Exact transport between sets so small that the whole matrix of costs can be held."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from diffint.geometry import simplex
from diffint.geometry.simplex import OPTIMAL, Flow, rounding

# With this many rows, Sinkhorn's potentials save an assignment more time than they take.
_MANY_ROWS = 80
# With this many pairs, and sizes this unequal, it pays to guess which edges the plan will use.
_MANY_PAIRS, _LOPSIDED = 20_000, 4
_TEMPERATURES, _SWEEPS, _RELAXATION = (8, 1), 20, 1.8
# An edge is likely if it is within this many blurs of its row's best.
_REACH = 6
_LEAST_BLUR = 1e-30  # float32 must hold it
# A plan's sources, targets and masses, and the potential of each column.
Attempt = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray] | None


def dense_flow(x: np.ndarray, y: np.ndarray, a: np.ndarray, b: np.ndarray, p: float) -> Flow | None:
    """The cheapest plan between points with uniform weights a and b.

    None where the costs leave float64's range, or the plan cannot be proved optimal.
    """
    if len(a) < len(b):
        flow = dense_flow(y, x, b, a, p)
        return flow and flow.reversed()
    # One matrix, changed in place: at these sizes, fresh memory costs more than arithmetic.
    power = 2 if p == 2 else 1
    costs = cdist(x, y, "sqeuclidean" if power == 2 else "euclidean")
    longest = float(costs.max()) ** (1 / power)
    if not 1e-140 < longest < 1e140:
        return None
    costs *= longest**-power
    if p != power:
        costs **= p
    if len(a) == len(b):
        costs -= _head_start(costs)
        (source, target), mass = linear_sum_assignment(costs), a
    elif plan := _proved_plan(costs, a, b):
        source, target, mass, _ = plan
    else:
        return None
    steps = np.subtract(x.take(source, 0), y.take(target, 0), dtype=np.float64)
    lengths = np.sqrt(np.einsum("ij,ij->i", steps, steps))
    underflowed = (float(lengths.max()) / longest) ** p < 1e-200
    return None if underflowed else Flow(source, target, mass, lengths)


def _proved_plan(costs: np.ndarray, a: np.ndarray, b: np.ndarray) -> Attempt:
    for solve in (_on_likely_edges, _on_all_edges):
        if attempt := solve(costs, a, b):
            source, target, mass, v = attempt
            v = v - v[0]
            # With this u, the potentials are feasible on every edge, and so bound the optimum.
            u, cost = (costs - v).min(1), mass @ costs[source, target]
            if cost - a @ u - b @ v + rounding(a, u, b, v) <= simplex.TOLERANCE * cost:
                return attempt
    return None


def _head_start(costs: np.ndarray) -> np.ndarray:
    """Column potentials. Taken off the costs, they change no best assignment, and hasten it."""
    rough = costs.astype(np.float32)
    u, v = _reduce(rough)
    if len(costs) < _MANY_ROWS:
        return v
    blur = 0.75 * _blur(rough, rows=8, rank=2)
    # Potentials far above the optimum, as between near-copies, would round its digits away.
    if not _LEAST_BLUR < blur < 100 * u.sum() / len(u):
        return v
    return v + _sinkhorn(rough, blur, sweeps=5 + len(costs) // 32)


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
    _, v = _reduce(reduced := costs.copy())
    if (blur := _blur(reduced, rows=64, rank=1) / 2) < _LEAST_BLUR:
        return None
    reduced /= blur
    for temperature in _TEMPERATURES:
        guess = _sinkhorn(reduced.astype(np.float32), temperature, _SWEEPS, relaxed=True)
        reduced -= guess
        reduced -= reduced.min(1, keepdims=True)
        v += blur * guess
    edges = np.flatnonzero(reduced <= _REACH)
    ends = (end.astype(np.uint64) for end in divmod(edges, len(b)))
    source, target, mass, _, _, dv, status = emd_c_sparse(
        a, b, *ends, reduced.ravel()[edges], 2**62, None, None
    )
    if status != OPTIMAL:
        return None
    return source.astype(np.int64), target.astype(np.int64), mass, v + blur * dv


def _reduce(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Takes the row minima off `costs`, then the column minima, and returns both."""
    u = costs.min(1)
    costs -= u[:, None]
    v = costs.min(0)
    costs -= v
    return u, v


def _blur(reduced: np.ndarray, rows: int, rank: int) -> float:
    """The typical step from a row's best edge to the one so many ranks behind, in a few rows."""
    steps = np.partition(reduced[:: 1 + len(reduced) // rows], rank)[:, rank]
    return float(steps.sum()) / len(steps)


def _sinkhorn(reduced: np.ndarray, blur: float, sweeps: int, relaxed: bool = False) -> np.ndarray:
    """Rough column potentials, from entropic transport. Overwrites the float32 `reduced`."""
    n, m = reduced.shape
    reduced *= -1 / blur
    kernel = np.exp(reduced.clip(-30, 0, out=reduced), out=reduced)
    v = np.ones(m, np.float32)
    for _ in range(sweeps):
        balanced = np.reciprocal(np.reciprocal(kernel.dot(v)).dot(kernel))
        v = v * (n / m * balanced / v).clip(0.2, 5) ** _RELAXATION if relaxed else balanced
    return blur * np.log(v, dtype=np.float64)
