"""Exact transport between sets so small that the whole matrix of costs can be held."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from diffint.geometry import simplex
from diffint.geometry.simplex import OPTIMAL, Flow, rounding

# With this many rows, Sinkhorn's potentials save an assignment more time than they take.
_MANY_ROWS = 80
# With this many rows, whose favourites are so small a share of the columns, the simplex is quicker.
_CROWD, _FEW_FAVOURITES = 300, 0.6
# With this many pairs, it pays to guess which edges the plan will use.
_MANY_PAIRS = 20_000
_TEMPERATURES, _SWEEPS, _RELAXATION = (8, 1), 20, 1.8
# Columns still this far from their shares need mass from afar, as between clusters of unequal
# weight. No guess from nearby edges will then hold a plan.
_IMBALANCE = 0.03
# An edge is likely if it is within this many blurs of its row's best.
_REACH = 6
# Past this share of the edges, or so many rounds of guesses, the whole matrix is quicker.
_FEW_EDGES, _ROUNDS = 0.25, 3
_LEAST_BLUR = 1e-30  # float32 must hold it


class Attempt(NamedTuple):
    """A plan not yet proved optimal, and the potential v of each column."""

    source: np.ndarray
    target: np.ndarray
    mass: np.ndarray
    v: np.ndarray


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
    if len(a) == len(b) and not _crowded(costs, start := _head_start(costs)):
        costs -= start
        (source, target), mass = linear_sum_assignment(costs), a
    elif plan := _proved_plan(costs, a, b):
        source, target, mass, _ = plan
    else:
        return None
    steps = np.subtract(x.take(source, 0), y.take(target, 0), dtype=np.float64)
    lengths = np.sqrt(np.einsum("ij,ij->i", steps, steps))
    underflowed = (float(lengths.max()) / longest) ** p < 1e-200
    return None if underflowed else Flow(source, target, mass, lengths)


def _proved_plan(costs: np.ndarray, a: np.ndarray, b: np.ndarray) -> Attempt | None:
    for plan in filter(None, _candidates(costs, a, b)):
        v = plan.v - plan.v[0]
        # With this u, the potentials are feasible on every edge, and so bound the optimum.
        u, used = (costs - v).min(1), costs[plan.source, plan.target]
        # Summed edge by edge, the gap has no large terms whose rounding could hide it.
        gap = plan.mass @ (used - v[plan.target] - u[plan.source])
        if gap + rounding(a, u, b, v) <= simplex.TOLERANCE * (plan.mass @ used):
            return plan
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
    scaling = _sinkhorn(_kernel(rough, blur), sweeps=5 + len(costs) // 32)
    return v + blur * np.log(scaling, dtype=np.float64)


def _crowded(costs: np.ndarray, v: np.ndarray) -> bool:
    """Whether many rows want the same columns, which makes an assignment's searches long."""
    n = len(costs)
    return n >= _CROWD and len(np.unique((costs - v).argmin(1))) < _FEW_FAVOURITES * n


def _candidates(costs: np.ndarray, a: np.ndarray, b: np.ndarray) -> Iterator[Attempt | None]:
    """Plans to put to the proof, the quickest to find first."""
    if not (guess := _rough_reduction(costs)):
        yield _on_all_edges(costs, a, b)
        return
    reduced, v, blur = guess
    likely = reduced <= _REACH * blur
    for _ in range(_ROUNDS):
        edges = np.flatnonzero(likely)
        if len(edges) > _FEW_EDGES * likely.size or not (plan := _on_edges(edges, reduced, a, b)):
            break
        yield plan._replace(v=v + plan.v)
        # The plan's own potentials point to the edges that it missed.
        priced = reduced - plan.v
        likely |= priced <= priced.min(1, keepdims=True) + _REACH * blur / 2
    # Even a guess that missed shortens the search of the whole matrix.
    plan = _on_all_edges(reduced, a, b)
    yield plan and plan._replace(v=v + plan.v)


def _rough_reduction(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray, float] | None:
    """Where it pays: the costs less rough potentials, those of the columns, and their blur."""
    if costs.size < _MANY_PAIRS or costs.shape[1] <= _REACH:
        return None
    _, v = _reduce(reduced := costs.copy())
    if (blur := _blur(reduced, rows=64, rank=1) / 2) < _LEAST_BLUR:
        return None
    for temperature in _TEMPERATURES:
        kernel = _kernel(reduced.astype(np.float32), temperature * blur)
        scaling = _sinkhorn(kernel, _SWEEPS, relaxed=True)
        if temperature == _TEMPERATURES[0] and _imbalance(kernel, scaling) > _IMBALANCE:
            return None
        guess = temperature * blur * np.log(scaling, dtype=np.float64)
        reduced -= guess
        reduced -= reduced.min(1, keepdims=True)
        v += guess
    return reduced, v, blur


def _on_all_edges(costs: np.ndarray, a: np.ndarray, b: np.ndarray) -> Attempt | None:
    from ot.lp.emd_wrap import emd_c  # slow to import

    plan, _, _, v, status = emd_c(a, b, costs, 2**62, 1)
    source, target = divmod(np.flatnonzero(plan > 0), len(b))
    return Attempt(source, target, plan[source, target], v) if status == OPTIMAL else None


def _on_edges(edges: np.ndarray, costs: np.ndarray, a: np.ndarray, b: np.ndarray) -> Attempt | None:
    """The best plan on these entries of the flattened costs, if they can carry one."""
    from ot.lp.emd_wrap import emd_c_sparse  # slow to import

    ends = (end.astype(np.uint64) for end in divmod(edges, len(b)))
    unit = float((kept := costs.ravel()[edges]).max()) or 1.0  # the solver's tolerance is absolute
    source, target, mass, _, _, v, status = emd_c_sparse(
        a, b, *ends, kept / unit, 2**62, None, None
    )
    if status != OPTIMAL:
        return None
    return Attempt(source.astype(np.int64), target.astype(np.int64), mass, unit * v)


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


def _kernel(reduced: np.ndarray, blur: float) -> np.ndarray:
    """exp(−reduced / blur), in place."""
    reduced *= -1 / blur
    return np.exp(reduced.clip(-30, 0, out=reduced), out=reduced)


def _sinkhorn(kernel: np.ndarray, sweeps: int, relaxed: bool = False) -> np.ndarray:
    """The column scalings of entropic transport. Their logs are rough potentials, in blurs."""
    v = np.ones(kernel.shape[1], np.float32)
    for _ in range(sweeps):
        balanced = _balanced(kernel, v)
        v = v * (balanced / v).clip(0.2, 5) ** _RELAXATION if relaxed else balanced
    return v


def _balanced(kernel: np.ndarray, v: np.ndarray) -> np.ndarray:
    """The scalings that would give each column its share, with the rows fitted to v."""
    n, m = kernel.shape
    return (n / m) / np.reciprocal(kernel.dot(v)).dot(kernel)


def _imbalance(kernel: np.ndarray, v: np.ndarray) -> float:
    return float(np.abs(_balanced(kernel, v) / v - 1).mean())
