"""A zoo of probability measures whose dimensions and moments are known."""

import math
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import torch
from scipy import special
from scipy.interpolate import CubicSpline
from torch import Tensor

from diffint.arguments import Seed, count, generator, one_of, positive
from diffint.geometry.exponents import solve_dimension
from diffint.geometry.shapes import SHAPES, Shape, normal

# Radians per unit length of the sines that bend a measure.
_FREQUENCY = 2.0
# The embedding belongs to the measure, so it has a seed of its own, unrelated to any sample's.
_EMBEDDING_SEED = 0x5EED_F1A7
# Noise adds nothing to a squared norm this many times its own.
_FAR = 1e9


@dataclass(frozen=True)
class Measure:
    """A shape placed in ℝ^D, flat or curved, plus Gaussian noise. Build one with `measure`."""

    shape: Shape
    D: int
    curved: bool = False
    noise: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.curved, bool):
            raise ValueError(f"curved must be true or false, got {self.curved!r}")
        needed = self.shape.coordinates + self.curved
        if count("D", self.D) < needed:
            kind = "a curved " if self.curved else ""
            raise ValueError(f"D must be at least {needed} for {kind}{self.shape}, got {self.D}")
        if self.noise != 0:
            positive("noise", self.noise)

    def sample(self, n: int, seed: Seed = 0, dtype: torch.dtype = torch.float32) -> Tensor:
        """n independent points, as an (n, D) tensor on the CPU.

        One seed gives the same points of the shape in every D, embedding and level of noise.
        """
        stream = generator(seed)
        points = self.shape.draw(count("n", n), stream)
        result = torch.empty((n, self.D), dtype=dtype)
        for part, out in zip(points.split(4096), result.split(4096), strict=True):
            embedded = self.embed(part)
            out[:] = embedded + self.noise * normal(stream, *out.shape) if self.noise else embedded
        if self.tail_index < math.inf and not result.isfinite().all():
            raise ValueError(f"tail={self.tail_index:g} gives points too large for {dtype}")
        return result

    def embed(self, points: Tensor) -> Tensor:
        """Carry float64 points of the shape into ℝ^D.

        The flat map is a fixed isometry. The curved one keeps the shape's coordinates and fills
        all the others with sines of them. It stretches distances by a bounded factor, either
        way, so it changes no dimension.
        """
        matrix, phases = self._embedding
        if not self.curved:
            return points @ matrix
        waves = torch.sin(points @ matrix + phases) * math.sqrt(2 / len(phases))
        return torch.cat([points, waves], 1) / math.sqrt(2)

    @cached_property
    def _embedding(self) -> tuple[Tensor, Tensor]:
        stream, k = generator(_EMBEDDING_SEED), self.shape.coordinates
        # Drawn row by row, so that a larger D adds waves to those of a smaller one.
        draws = torch.stack([normal(stream, k + 1) for _ in range(self.D)])
        directions, phases = draws[:, :k], 2 * math.pi * torch.special.ndtr(draws[:, k])
        if self.curved:
            return _FREQUENCY * directions[k:].T, phases[k:]
        if k == self.D:
            return torch.eye(k, dtype=torch.float64), phases
        frame, triangle = torch.linalg.qr(directions)
        return (frame * triangle.diagonal().sign()).T, phases  # the same signs under any LAPACK

    @property
    def dimension(self) -> float:
        """The largest local dimension, which is the upper packing dimension of Definition 8."""
        return float(self.D if self.noise else self.shape.dimension)

    @property
    def minkowski_dimension(self) -> float:
        """That of the support; infinite if it is unbounded, for then no finite cover exists."""
        return self.dimension if self.shape.bounded and not self.noise else math.inf

    @property
    def tail_index(self) -> float:
        """The moments of every lower order are finite, and no others."""
        return self.shape.tail_index

    def wasserstein_dimension(self, p: float = 1, q: float = 4) -> float:
        """The exact d*(p, q) of Definition 6. `q=math.inf` gives Weed and Bach's :math:`d^*_p`."""
        return solve_dimension(self.dimension, self.shape.tail_exponent, p, q)

    def moment(self, q: float) -> float:
        """M_q = (E‖X‖^q)^(1/q), infinite from the tail index on.

        Cubes, Swiss rolls, Cantor dusts and curved measures have no closed form: theirs is an
        average over fixed nodes, good to about 0.3%. The others are good to six digits.
        """
        if positive("q", q) >= self.tail_index:
            return math.inf
        squares, log_weights = self._squared_norms
        logs = special.xlogy(q / 2, squares)
        if self.noise:
            # Given the clean point, ‖X‖² is a non-central χ².
            variance, half = 2 * self.noise**2, self.D / 2
            near = squares < _FAR * variance * half
            shifts = squares[near] / variance
            logs[near] = q / 2 * math.log(variance) + _log_moment(q / 2, half, shifts)
        power = self._log_total(logs + log_weights, q) - self._log_total(log_weights, 0)
        return math.exp(power / q)

    def _log_total(self, terms: np.ndarray, q: float) -> float:
        """log Σ exp(terms). Past the last node, a power-law tail adds a geometric series."""
        if self.tail_index < math.inf:
            # The step in log ‖x‖ at the last node, to second order.
            step = np.log(self._squared_norms[0][-3:]) @ [1, -4, 3] / 4
            fall = (self.tail_index - q) * step
            terms = np.r_[terms[:-1], terms[-1] - math.log(-math.expm1(-fall))]
        return float(special.logsumexp(terms))

    @cached_property
    def _squared_norms(self) -> tuple[np.ndarray, np.ndarray]:
        nodes, log_weights = self.shape.quadrature(generator(_EMBEDDING_SEED + 1))
        parts = (self.embed(part) if self.curved else part for part in nodes.split(4096))
        return torch.cat([part.square().sum(1) for part in parts]).numpy(), log_weights.numpy()


def _log_moment(order: float, shape: float, shifts: np.ndarray) -> np.ndarray:
    """log E G^order for each shift, where G is Gamma(shape + J) and J is Poisson(shift).

    The closed form is a ₁F₁, but SciPy's is infinite or NaN at ordinary shifts from shape 64 on.
    """
    unit = min(1, shape / order)  # the moment is linear in shifts below this
    knots = np.linspace(0, math.log1p(_FAR * shape / unit), 1024)
    means = unit * np.expm1(knots)[:, None]
    # Terms half a standard deviation apart stand for all those between them.
    first, stride = np.floor(means - 10 * means**0.5).clip(0), (means**0.5 // 2).clip(1)
    j = first + stride * np.arange(64 + 4 * order)
    log_weights = special.log_softmax(special.xlogy(j, means) - special.gammaln(j + 1), axis=1)
    given_j = special.gammaln(order) - special.betaln(shape + j, order)
    at_knots = special.logsumexp(log_weights + given_j, axis=1)
    return CubicSpline(knots, at_knots)(np.log1p(shifts / unit))


def measure(
    name: str,
    d: int,
    D: int | None = None,
    curved: bool = False,
    noise: float = 0.0,
    **parameters: float,
) -> Measure:
    """A :class:`Measure` of known dimension, by name.

    Args:
        name: "cube", "sphere", "torus", "swiss-roll", "gaussian", "student" (with `tail=5`
            degrees of freedom), "cantor" (a product of d Cantor sets of `ratio=1/3`), "mixture"
            (a d-sphere of `weight=0.01`, the rest on a sphere of dimension `low=2`), "finite"
            (`size=8` atoms in ℝ^d) or "atoms" (d = 1, with P(X ≥ 2^j) = 2^(−j·tail), `tail=3`).
        d: The shape's dimension, except as said for "cantor", "finite" and "atoms".
        D: The ambient dimension; by default the least that holds the shape.
        curved: Bend the shape through all D coordinates, instead of rotating it into them.
        noise: The standard deviation of Gaussian noise added to each coordinate.

    >>> measure("sphere", d=4, D=128, curved=True).sample(10, seed=0).shape
    torch.Size([10, 128])
    """
    kind = SHAPES[one_of("name", name, SHAPES)]
    known = [field.name for field in fields(kind)]
    if unknown := sorted(set(parameters) - set(known)):
        raise ValueError(f"{name} has no parameter {unknown[0]!r}, only {', '.join(known)}")
    shape = kind(count("d", d), **parameters)
    return Measure(shape, shape.coordinates + (curved is True) if D is None else D, curved, noise)
