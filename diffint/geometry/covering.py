"""Covers and packings by open ℓ∞ balls, and the dimensions read from their growth."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree
from scipy.special import stdtrit
from torch import Tensor

from diffint.arguments import Array, Seed, generator, positive
from diffint.geometry.estimate import Dimension, copies_note, estimate, is_finite_set
from diffint.geometry.pairs import as_cloud, distinct, typical_distance

MAX_POINTS = 200_000
# A slope uses covers of this many balls: fewer show the overall shape, more cost only time.
_FEWEST_BALLS, _MOST_BALLS = 16, 3000


@dataclass(frozen=True, repr=False)
class Cover:
    """Balls of radius `epsilon`, the heaviest first. `len` gives their number.

    Attributes:
        centres: The balls' centres, which are points of the sample.
        missed: The share of the held-out points outside the balls' cells.
        resolved: Whether `missed` is at most `tau`. If not, the sample is too small for this
            `epsilon`, and the number of balls is a lower bound on what the method needs.
    """

    centres: Tensor
    epsilon: float
    tau: float
    missed: float

    @property
    def resolved(self) -> bool:
        return self.missed <= self.tau

    def __len__(self) -> int:
        return len(self.centres)

    def __repr__(self) -> str:
        return (
            f"Cover({'' if self.resolved else 'at least '}{len(self):,} balls of radius "
            f"{self.epsilon:.3g}, missing {self.missed:.2%} where τ = {self.tau:.2%})"
        )


class _Nets:
    """Greedy nets on shuffled points: a point that no earlier ball holds becomes a centre."""

    def __init__(self, points: Tensor, seed: Seed):
        if len(points) > MAX_POINTS:
            raise ValueError(
                f"x may hold at most {MAX_POINTS:,} points for a cover, got {len(points):,}: "
                "pass a random subset"
            )
        stream = generator(seed)
        order = torch.randperm(len(points), generator=stream, device=stream.device)
        self.points = points[order.to(points.device)]
        self.array = self.points.cpu().double().numpy()
        self.half = (len(points) + 1) // 2

    def net(
        self, epsilon: float, candidates: int, most: float = math.inf
    ) -> tuple[list[int], np.ndarray]:
        """Centres among the first `candidates` points, and a ball that holds each point, or −1."""
        centres: list[int] = []
        cell, outside = np.full(len(self.array), -1), np.arange(len(self.array))
        # Batches grow, and only the points still outside every ball meet each new batch.
        while len(outside) and outside[0] < candidates and len(centres) <= most:
            batch = outside[: 8 + len(centres) // 2]
            batch = batch[batch < candidates]
            batch = batch[_spaced(self.array[batch], epsilon)]
            distance, ball = KDTree(self.array[batch]).query(
                self.array[outside],
                p=math.inf,
                distance_upper_bound=epsilon,
                workers=torch.get_num_threads(),
            )
            inside = distance < epsilon
            cell[outside[inside]] = len(centres) + ball[inside]
            centres += batch.tolist()
            outside = outside[~inside]
        return centres, cell

    def size(self, epsilon: float) -> int:
        return len(self.net(epsilon, len(self.array))[0])

    def cover(self, epsilon: float, tau: float, most: float = math.inf) -> tuple[Cover, int]:
        """The cover, and the size of the net that it was trimmed from."""
        centres, cell = self.net(epsilon, self.half, most)
        fitted, held_out = (
            np.bincount(part + 1, minlength=len(centres) + 1)[1:]
            for part in (cell[: self.half], cell[self.half :])
        )
        order, judges = np.argsort(-fitted, kind="stable"), len(cell) - self.half
        missed = (judges - held_out[order].cumsum()) / judges
        balls = min(int((missed > tau).sum()) + 1, len(centres))
        chosen = self.points[np.array(centres)[order[:balls]].tolist()]
        return Cover(chosen, epsilon, tau, float(missed[balls - 1])), len(centres)


def _spaced(points: np.ndarray, epsilon: float) -> np.ndarray:
    """A mask that keeps each point unless an earlier kept one is closer than ε."""
    pairs = KDTree(points).query_pairs(np.nextafter(epsilon, 0), p=math.inf, output_type="ndarray")
    keep = np.ones(len(points), bool)
    for earlier, later in pairs[pairs[:, 0].argsort()].tolist():
        if keep[earlier]:
            keep[later] = False
    return keep


def covering_number(x: Array, epsilon: float, seed: Seed = 0) -> tuple[int, int]:
    """Bounds (low, high) on the fewest open ℓ∞ balls of radius ε that cover the points.

    The exact number is NP-hard to find. An ε-net is a cover, and no ball holds two points of a
    2ε-net (Lemma 37).

    >>> covering_number([0.0, 0.1, 5.0, 5.1], epsilon=1)
    (2, 2)
    """
    epsilon, nets = positive("epsilon", epsilon), _Nets(as_cloud("x", x), seed)
    return nets.size(2 * epsilon), nets.size(epsilon)


def packing_number(x: Array, epsilon: float, seed: Seed = 0) -> tuple[int, int]:
    """Bounds (low, high) on the most points that lie at least ε apart in ℓ∞."""
    return covering_number(x, positive("epsilon", epsilon) / 2, seed)


def cover(x: Array, epsilon: float, tau: float = 0.1, seed: Seed = 0) -> Cover:
    """A :class:`Cover` by ℓ∞ balls of the measure that x was drawn from, missing a mass of τ.

    Half of the points place the balls and rank them by mass. The other half decide how many are
    needed, because balls always look fuller to the points that placed them. The count is that of
    a greedy cover, so it exceeds the least possible.

    >>> found = cover([0.0, 5.0] * 50, epsilon=1)
    >>> len(found), found.resolved
    (2, True)
    """
    nets = _Nets(as_cloud("x", x, at_least=2), seed)
    return nets.cover(positive("epsilon", epsilon), _share(tau))[0]


def _share(tau: float) -> float:
    if positive("tau", tau) >= 1:
        raise ValueError(f"tau must be below 1, got {tau!r}")
    return float(tau)


def lower_wasserstein_dimension(x: Array, tau: float = 0.1, seed: Seed = 0) -> Dimension:
    """Weed and Bach's lower :class:`Dimension`: how fast an (ε, τ)-cover grows with 1/ε.

    The definition lets τ tend to 0; a sample needs it fixed, and cannot see a part of the measure
    that is lighter than τ. The interval comes from the scatter about the line.
    """
    return _slope("covering", x, _share(tau), seed)


def minkowski_dimension(x: Array, seed: Seed = 0) -> Dimension:
    """The :class:`Dimension` read from covers that miss 1% of held-out points, as ε shrinks.

    A sample cannot vouch for a cover of the whole support, and covers of the whole sample read
    low, because the finer ones have more holes. So a part lighter than 1% goes unseen. If that
    last share takes many more balls, as in an unbounded tail, the result is a lower bound.
    """
    return _slope("minkowski", x, 0.01, seed)


def _slope(method: str, x: Array, tau: float, seed: Seed) -> Dimension:
    points = as_cloud("x", x, at_least=4)
    kept = distinct(points)[0]
    notes = copies_note(len(kept), len(points))
    if is_finite_set(len(kept), len(points)):
        return estimate(method, 0, (0, 0), (0, 0), None, notes)
    nets = _Nets(points[kept], seed)
    widest = 2 * typical_distance(nets.points, math.inf)
    radii, counts, untrimmed = _refine(nets, widest, tau)
    # The mean slope from well above the data's size: safer than the slope that curvature inflates.
    chord = math.log(counts[-1]) / math.log(2 * widest / radii[-1]) if len(counts) else 0.0
    used = counts >= max(_FEWEST_BALLS, counts.max(initial=0) / 40)
    if used.sum() < 3 or counts[used].max() < 2 * counts[used].min():
        sparse = "too few radii give a cover that holds on held-out points"
        scales = radii.min(initial=widest), widest
        return estimate(method, chord, (chord, chord), scales, sparse, notes)
    radii, counts = radii[used], counts[used]
    (slope, _), covariance = np.polyfit(-np.log(radii), np.log(counts), 1, cov=True)
    margin = stdtrit(len(radii) - 2, 0.975) * math.sqrt(covariance[0, 0])
    low, span, doubt = slope - margin, radii[0] / radii[-1], None
    if span < 2:
        low, doubt = min(low, chord), f"the usable radii span a factor of only {span:.2f}"
    elif margin > slope / 3:
        low, doubt = min(low, chord), "the counts stray too far from a power law"
    elif method == "minkowski" and np.median(untrimmed[used] / counts) > 1.5:
        doubt = "the sparsest 1% of the points take over a third of the balls"
    return estimate(method, slope, (low, slope + margin), (radii[-1], radii[0]), doubt, notes)


def _refine(nets: _Nets, epsilon: float, tau: float) -> np.ndarray:
    """Radii, cover sizes and net sizes, as ε shrinks until the points run short."""
    most, slope = min(_MOST_BALLS, nets.half // 6), 4.0
    rows: list[tuple[float, int, int]] = []
    for _ in range(60):
        found, net_size = nets.cover(epsilon, tau, most)
        if net_size > most or not found.resolved:
            break
        rows.append((epsilon, len(found), net_size))
        if len(rows) > 2 and len(found) > 4:
            slope = max(1, math.log(len(found) / rows[-3][1]) / math.log(rows[-3][0] / epsilon))
        epsilon /= 1.5 ** (1 / slope)  # aims at half as many balls again
    return np.reshape(rows, (-1, 3)).T
