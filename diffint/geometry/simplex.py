"""Exact transport between weighted points, without ever holding the cost matrix.

The network simplex runs on a few candidate edges for each point. Its dual potentials u and v then
price every other edge, and those with cost − u − v < 0 join the candidates. The potentials also
give a lower bound on the optimum, and the search ends only when the plan's cost meets it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from diffint.geometry.crowds import other_partners
from diffint.geometry.pairs import PRECISIONS, extent, lowest, pair_distances
from diffint.geometry.potentials import centred

# The relative gap between a plan's cost and the lower bound that counts as none.
TOLERANCE, _COARSE_TOLERANCE = 2e-10, 1e-7
_MANY_ROWS = 0.6  # once this share of rows is wrong, the columns are scanned too
_BLUNT_ROWS = 0.1
_MANY_GROUPS = 0.2  # per row; fewer leave the potentials too little play to repay centring
_PATIENCE = 8
OPTIMAL = 1  # POT's status code
_MAX_EDGES = 8_000_000
_FIRST_CANDIDATES, _LATER_CANDIDATES = 16, 12
_COARSENING, _COARSEST = 6, 500
_GOLDEN = (1 + math.sqrt(5)) / 2
# Where near edges cost less, as in far clusters, a search must find the precision and unit to use.
_PLAIN_COST = 1e-6


class UnprovedError(RuntimeError):
    """No plan could be proved optimal."""


class Flow(NamedTuple):
    """`mass[k]` whole units travel the distance `length[k]` from `source[k]` to `target[k]`."""

    source: np.ndarray
    target: np.ndarray
    mass: np.ndarray
    length: np.ndarray

    def reversed(self) -> "Flow":
        return self._replace(source=self.target, target=self.source)


def staircase(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sources, targets and masses of the plan that pairs off the weights a and b in order."""
    supplied, demanded = a.cumsum(), b.cumsum()
    cuts = np.union1d(supplied, demanded)
    return supplied.searchsorted(cuts), demanded.searchsorted(cuts), np.diff(cuts, prepend=0)


def rounding(a: np.ndarray, u: np.ndarray, b: np.ndarray, v: np.ndarray) -> float:
    """How far rounding and underflow can move the lower bound a·u + b·v."""
    return 3e-16 * (a @ np.abs(u) + b @ np.abs(v)) + 1e-200


def optimal_flow(x: Tensor, y: Tensor, a: np.ndarray, b: np.ndarray, p: float) -> Flow:
    """The cheapest plan between distinct points with whole-number weights of equal sum."""
    if len(x) < len(y):
        return optimal_flow(y, x, b, a, p).reversed()
    return _Search(x, y, a, b, p, extent(x, y) or 1.0).run(TOLERANCE)


class _Search:
    """Costs are (distance / unit)^p. Edge (i, j) has the key i·m + j. x is the larger set."""

    def __init__(self, x: Tensor, y: Tensor, a: np.ndarray, b: np.ndarray, p: float, unit: float):
        self.x, self.y, self.a, self.b, self.p, self.unit = x, y, a, b, p, unit
        self.n, self.m = len(x), len(y)
        self.keys, self.lengths = np.empty(0, np.int64), np.empty(0)
        self.u, self.v = np.zeros(self.n), np.zeros(self.m)
        # For each row, a lower bound on cost − v over the edges that are not candidates.
        self.floor = np.full(self.n, -math.inf)
        self.level, self.always_centre = 0, False

    def run(self, tolerance: float) -> Flow:
        flow = self.start()
        idle, least_cost, cost_at_rescale = 0, math.inf, math.inf
        while idle < _PATIENCE and len(self.keys) <= _MAX_EDGES:
            flow = self.solve(flow)
            if not flow.length.any():
                return flow
            cost = flow.mass @ self.costs(flow.length)
            # Only after a gain, or the same edges could come and go for ever.
            if len(self.keys) > _MAX_EDGES // 2 and cost < least_cost:
                self.keep_cheapest(_MAX_EDGES // 3, flow)
            allowed, edges = tolerance * cost, len(self.keys)
            # With far clusters or a large p, the potentials dwarf the costs they must resolve.
            if 2 * rounding(self.a, self.u, self.b, self.v) > allowed:
                if not self.always_centre:
                    # Uncentred, potentials can be huge between groups that trade no mass.
                    self.always_centre = True
                    self.forget_potentials()
                    continue
                if 2 * cost < cost_at_rescale:
                    self.unit = flow.length.max()
                    self.forget_potentials()
                    least_cost = cost_at_rescale = flow.mass @ self.costs(flow.length)
                    continue
            margin = allowed / self.a.sum() / 4
            self.scan_rows(np.flatnonzero(self.floor < self.u - margin), _LATER_CANDIDATES)
            rows, _, reduced = self.reduced_costs()
            slack = np.minimum.reduceat(reduced, rows.searchsorted(np.arange(self.n)))
            # Lowering each u by its row's worst violation makes the potentials feasible.
            feasible = self.u + np.minimum(slack, self.floor - self.u)
            gap = cost - math.fsum(self.a * feasible) - math.fsum(self.b * self.v)
            # A gap below zero is rounding too, and must not cancel the allowance for it.
            if abs(gap) + rounding(self.a, self.u, self.b, self.v) <= allowed:
                return flow
            # The scan is too blunt if it cannot tell a row's best edge, or finds none to blame.
            # Rounding can take the blame for ever, so idle rounds count as finding none.
            blameless = slack.min() > -margin or idle > 1
            if blameless or np.mean(self.floor - self.u < slack - margin) > _BLUNT_ROWS:
                self.level = min(self.level + 1, len(PRECISIONS) - 1)
            elif np.mean(slack < -margin) > _MANY_ROWS:
                self.scan_columns(_LATER_CANDIDATES)
            # With a large p, each round on the same edges resolves only the next digits of cost.
            idle = idle + 1 if len(self.keys) == edges and 2 * cost > least_cost else 0
            least_cost = min(least_cost, cost)
        raise UnprovedError(
            f"no plan between {self.n:,} and {self.m:,} points could be proved optimal for "
            f"p = {self.p:g}, within float64's precision and {_MAX_EDGES:,} candidate edges"
        )

    def start(self) -> Flow:
        """Guess potentials from a coarser problem, and take the edges that they favour."""
        if self.n > _COARSEST:
            (x, a), (y, b) = self.coarsen(self.x, self.a), self.coarsen(self.y, self.b)
            coarse = _Search(x, y, a, b, self.p, self.unit)
            coarse.find_rough_potentials()
            self.level = coarse.level
            if coarse.unit == self.unit:
                self.v = self.scan(self.y, x, 1, coarse.u)[0][:, 0]
        self.u = self.scan_rows(np.arange(self.n), _FIRST_CANDIDATES)
        self.move(0, self.scan_columns(_FIRST_CANDIDATES // 2) - self.v)
        source, target, mass = staircase(self.a, self.b)  # so that some plan exists
        self.add(source * self.m + target)
        return Flow(source, target, mass, self.lengths[self.places(source, target)])

    def find_rough_potentials(self) -> None:
        """They only guide a finer search, so the coarsest need no proof."""
        from ot.lp.emd_wrap import emd_c  # slow to import

        if self.n <= _COARSEST:
            x, y = (points.double() - self.y[0] for points in (self.x, self.y))
            lengths = torch.cdist(x, y).cpu().numpy()
            if (np.median(lengths.min(1)) / self.unit) ** max(self.p, 2) > _PLAIN_COST:
                u = emd_c(self.a, self.b, self.costs(lengths), 2**62, 1)[2]
                self.u = u - np.median(u)
                return
        self.run(_COARSE_TOLERANCE)

    def coarsen(self, points: Tensor, weights: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """Merge the points around evenly spread leaders, each group at its centre of mass."""
        size = self.n // _COARSENING
        if len(points) <= size:
            return points, weights
        # One from each stretch, but not at a fixed stride, which could fall in step with classes.
        stretch = np.arange(size)
        leaders = points[((stretch + stretch * _GOLDEN % 1) * len(points) / size).astype(int)]
        nearest = lowest(points, leaders, 1, torch.float64, self.unit)[1]
        _, group = np.unique(nearest.cpu().numpy().ravel(), return_inverse=True)
        merged = np.bincount(group, weights)
        shares = csr_array((weights / merged[group], (group, np.arange(len(group)))))
        return torch.from_numpy(shares @ points.cpu().numpy()).to(points), merged

    def scan(
        self, x: Tensor, y: Tensor, k: int, potential: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        discount = torch.from_numpy(potential).to(x.device)
        found = lowest(x, y, min(k, len(y)), PRECISIONS[self.level], self.unit, self.p, discount)
        return found[0].cpu().numpy(), found[1].cpu().numpy()

    def per_row(self, k: int) -> int:
        """The fewer the columns, the fewer of them a row has to choose between."""
        return max(2, round(k * (self.m / self.n) ** 0.4))

    def scan_rows(self, rows: np.ndarray, k: int) -> np.ndarray:
        """Add the k most promising edges of each of these rows; return their least cost − v."""
        if not len(rows):
            return np.empty(0)
        k = self.per_row(k)
        bounds = self.add_best(self.x[rows], self.y, k, self.v, lambda i, j: rows[i] * self.m + j)
        self.floor[rows] = bounds.max(1) if k < self.m else math.inf
        return bounds.min(1)

    def scan_columns(self, k: int) -> np.ndarray:
        k = self.per_row(k) * self.n // self.m
        return self.add_best(self.y, self.x, k, self.u, lambda j, i: i * self.m + j).min(1)

    def add_best(
        self, x: Tensor, y: Tensor, k: int, potential: np.ndarray, key: Callable[..., np.ndarray]
    ) -> np.ndarray:
        """Add the k best edges from each of x, and more in crowds; return the k best bounds."""
        bounds, best = self.scan(x, y, k, potential)
        others = other_partners(
            lambda some, width: self.scan(x[some], y, width, potential),
            bounds,
            best,
            own=self.n if y is self.y else self.m,
            others=len(y),
            seed=len(self.keys),
        )
        edges = (np.arange(len(x))[:, None], best), *others
        self.add(np.concatenate([key(*ends) for ends in edges], axis=None))
        return bounds

    def add(self, keys: np.ndarray) -> None:
        keys = np.sort(keys, axis=None)
        places = self.keys.searchsorted(keys)
        new = (np.diff(keys, prepend=-1) > 0) & (np.append(self.keys, -1)[places] != keys)
        rows, columns = (torch.from_numpy(i).to(self.x.device) for i in divmod(keys[new], self.m))
        lengths = pair_distances(self.x, self.y, rows, columns[:, None]).cpu().numpy().ravel()
        self.keys = np.insert(self.keys, places[new], keys[new])
        self.lengths = np.insert(self.lengths, places[new], lengths)

    def keep_cheapest(self, count: int, flow: Flow) -> None:
        """Drop all candidates but the flow's and so many of least reduced cost."""
        rows, columns, reduced = self.reduced_costs()
        drop = np.ones(len(rows), bool)
        drop[reduced.argpartition(count)[:count]] = False
        drop[self.places(flow.source, flow.target)] = False
        prices = self.costs(self.lengths[drop]) - self.v[columns[drop]]
        np.minimum.at(self.floor, rows[drop], prices)
        self.keys, self.lengths = self.keys[~drop], self.lengths[~drop]

    def places(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return self.keys.searchsorted(source * self.m + target)

    def costs(self, lengths: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return (lengths / self.unit) ** self.p

    def reduced_costs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows, columns = divmod(self.keys, self.m)
        return rows, columns, self.costs(self.lengths) - self.u[rows] - self.v[columns]

    def move(self, du: np.ndarray | float, dv: np.ndarray) -> None:
        self.u, self.v, self.floor = self.u + du, self.v + dv, self.floor - dv.max()

    def forget_potentials(self) -> None:
        self.u[:], self.v[:], self.floor[:] = 0, 0, -math.inf

    def solve(self, known: Flow) -> Flow:
        """The best plan on the candidates.

        The solver is given reduced costs. That starts it near the optimum, and lets each round
        correct the rounding errors of the last.
        """
        from ot.lp.emd_wrap import emd_c_sparse  # slow to import

        rows, columns, reduced = self.reduced_costs()
        least = reduced.min()
        reduced -= least
        # Masses are whole, so an edge dearer than a whole known plan is of no use at any price.
        ceiling = 2 * known.mass @ reduced[self.places(known.source, known.target)]
        scale = max(min(ceiling, reduced.max()), 1e-300)
        ends = rows.astype(np.uint64), columns.astype(np.uint64)
        costs = np.minimum(reduced, scale) / scale
        start = np.zeros(self.n), np.zeros(self.m)
        source, target, mass, _, du, dv, status = emd_c_sparse(
            self.a, self.b, *ends, costs, 2**62, *start
        )
        if status != OPTIMAL:
            raise UnprovedError(f"the network simplex stopped with status {status}")
        source, target = source.astype(np.int64), target.astype(np.int64)
        groups = self.n + self.m - len(source)  # the plan is a forest
        if self.always_centre or groups > _MANY_GROUPS * self.n:
            du, dv = centred((rows, columns), costs, (source, target), du, dv)
        shift = np.median(dv)
        self.move(scale * (du + shift) + least, scale * (dv - shift))
        return Flow(source, target, mass, self.lengths[self.places(source, target)])
