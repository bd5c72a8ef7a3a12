"""The exact Wasserstein distance between two samples."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from diffint.arguments import Array, transport_order
from diffint.geometry.dense import dense_flow
from diffint.geometry.pairs import as_clouds, distinct
from diffint.geometry.simplex import Flow, optimal_flow, staircase

MAX_POINTS = 50_000
# Up to these sizes a whole cost matrix is quicker than a search for the edges that matter.
_DENSE_PAIRS, _DENSE_NUMBERS = 360_000, 20_000_000


@dataclass(frozen=True, repr=False)
class Plan:
    """An optimal plan: a share `mass[k]` moves from `x[source[k]]` to `y[target[k]]`."""

    distance: float
    source: Tensor
    target: Tensor
    mass: Tensor

    def __repr__(self) -> str:
        return f"Plan(distance={self.distance:.6g}, {len(self.mass):,} moves)"


def wasserstein(x: Array, y: Array, p: float = 1) -> float:
    """The exact Euclidean W_p between the uniform measures on the points of x and of y.

    The sizes may differ. The value is the optimum to nine digits, or a RuntimeError says that
    none could be proved. Points on a line are sorted, at any size; otherwise each side may hold
    up to 50,000 distinct points.

    >>> wasserstein([0.0, 1.0], [3.0])
    2.5
    """
    return _solve(*as_clouds(("x", "y"), x, y), p)[0]


def transport_plan(x: Array, y: Array, p: float = 1) -> Plan:
    """:func:`wasserstein`, with the :class:`Plan` that attains it, on the input's device.

    >>> plan = transport_plan([0.0, 1.0], [3.0, 2.0])
    >>> plan.distance, plan.source.tolist(), plan.target.tolist(), plan.mass.tolist()
    (2.0, [0, 1], [1, 0], [0.5, 0.5])
    """
    x, y = as_clouds(("x", "y"), x, y)
    distance, flow = _solve(x, y, p)
    parts = flow.source, flow.target, flow.mass / flow.mass.sum()
    return Plan(distance, *(torch.from_numpy(part).to(x.device) for part in parts))


def _solve(x: Tensor, y: Tensor, p: float) -> tuple[float, Flow]:
    p, n, m = transport_order(p), len(x), len(y)
    # Whole-number weights keep every flow exact.
    a, b = np.full(n, float(m // math.gcd(n, m))), np.full(m, float(n // math.gcd(n, m)))
    flow = None
    if x.shape[1] == 1:
        flow = _on_a_line(x.cpu().double().numpy()[:, 0], y.cpu().double().numpy()[:, 0], a, b)
    elif n * m <= _DENSE_PAIRS and n * m * x.shape[1] <= _DENSE_NUMBERS:
        flow = dense_flow(x.cpu().numpy(), y.cpu().numpy(), a, b, p)
    if flow is None:
        flow = _merging_copies(x, y, a, b, p)
    longest = flow.length.max()
    if longest == 0:
        return 0.0, flow
    return float(longest * (flow.mass @ (flow.length / longest) ** p / a.sum()) ** (1 / p)), flow


def _on_a_line(x: np.ndarray, y: np.ndarray, a: np.ndarray, b: np.ndarray) -> Flow:
    source, target, mass = staircase(a, b)
    source, target = x.argsort()[source], y.argsort()[target]
    return Flow(source, target, mass, np.abs(x[source] - y[target]))


def _merging_copies(x: Tensor, y: Tensor, a: np.ndarray, b: np.ndarray, p: float) -> Flow:
    """Solve between the distinct points, then share each move out among their copies."""
    (x_kept, x_label), (y_kept, y_label) = distinct(x), distinct(y)
    if max(len(x_kept), len(y_kept)) > MAX_POINTS:
        raise ValueError(
            f"x and y may each hold at most {MAX_POINTS:,} distinct points, got "
            f"{len(x_kept):,} and {len(y_kept):,}: pass random subsets"
        )
    if len(x_kept) == len(x) and len(y_kept) == len(y):
        return optimal_flow(x, y, a, b, p)
    rows, columns = x_label.cpu().numpy(), y_label.cpu().numpy()
    flow = optimal_flow(x[x_kept], y[y_kept], np.bincount(rows, a), np.bincount(columns, b), p)
    source, move, mass = _share_out(flow.source, flow.mass, rows, a)
    target, piece, mass = _share_out(flow.target[move], mass, columns, b)
    return Flow(source[piece], target, mass, flow.length[move[piece]])


def _share_out(
    ends: np.ndarray, mass: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split moves that end at labels into (point, move, mass) pieces that end at points."""
    points, moves = labels.argsort(), ends.argsort()
    i, j, pieces = staircase(weights[points], mass[moves])
    return points[i], moves[j], pieces
