"""The members of the zoo, each in its own few coordinates. All draw in float64."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from scipy import special
from torch import Generator, Tensor

from diffint.arguments import count, generator, positive

_NODES = 2**17


def normal(stream: Generator, *size: int) -> Tensor:
    return torch.randn(size, generator=stream, dtype=torch.float64)


def _uniform(stream: Generator, *size: int) -> Tensor:
    return torch.rand(size, generator=stream, dtype=torch.float64)


def _directions(stream: Generator, n: int, coordinates: int) -> Tensor:
    return torch.nn.functional.normalize(normal(stream, n, coordinates))


@dataclass(frozen=True)
class Shape(ABC):
    """A law whose (ε, τ)-cover takes about ε^(−dimension) τ^(−tail_exponent) balls."""

    d: int
    bounded = True

    @abstractmethod
    def draw(self, n: int, stream: Generator) -> Tensor:
        """n independent points."""

    def quadrature(self, stream: Generator) -> tuple[Tensor, Tensor]:
        """Nodes and the logarithms of their weights, for taking means."""
        nodes = self.draw(_NODES, stream)
        return nodes, nodes.new_zeros(_NODES).log_softmax(0)

    @property
    def coordinates(self) -> int:
        return self.d

    @property
    def dimension(self) -> float:
        return self.d

    @property
    def tail_index(self) -> float:
        return math.inf

    @property
    def tail_exponent(self) -> float:
        return 0.0


class Cube(Shape):
    """Uniform on [−½, ½]^d."""

    def draw(self, n: int, stream: Generator) -> Tensor:
        return _uniform(stream, n, self.d) - 0.5


class Sphere(Shape):
    """Uniform on the unit sphere of ℝ^(d+1)."""

    @property
    def coordinates(self) -> int:
        return self.d + 1

    def draw(self, n: int, stream: Generator) -> Tensor:
        return _directions(stream, n, self.coordinates)


class Torus(Shape):
    """Uniform on a product of d circles, scaled to lie on the unit sphere."""

    @property
    def coordinates(self) -> int:
        return 2 * self.d

    def draw(self, n: int, stream: Generator) -> Tensor:
        return _directions(stream, n * self.d, 2).view(n, -1) / math.sqrt(self.d)


class SwissRoll(Shape):
    """A spiral of one and a half turns, times a cube of dimension d − 1."""

    @property
    def coordinates(self) -> int:
        return self.d + 1

    def draw(self, n: int, stream: Generator) -> Tensor:
        u = _uniform(stream, n, self.d)
        radius = (1 + 2 * u[:, :1]) / 3
        angle = 4.5 * math.pi * radius
        return torch.cat([radius * angle.cos(), radius * angle.sin(), u[:, 1:] - 0.5], 1)


@dataclass(frozen=True)
class Cantor(Shape):
    """A product of d Cantor sets in [−½, ½], each keeping two end pieces of length `ratio`."""

    ratio: float = 1 / 3

    def __post_init__(self) -> None:
        if positive("ratio", self.ratio) > 0.5:
            raise ValueError(f"ratio must be at most 0.5, got {self.ratio!r}")

    @property
    def dimension(self) -> float:
        return self.d * math.log(2) / -math.log(self.ratio)

    def draw(self, n: int, stream: Generator) -> Tensor:
        points = torch.zeros((n, self.d), dtype=torch.float64)
        for _ in range(math.ceil(math.log(2**-53, self.ratio))):
            side = torch.randint(2, points.shape, generator=stream, dtype=torch.float64) - 0.5
            points = self.ratio * points + (1 - self.ratio) * side
        return points


@dataclass(frozen=True)
class Mixture(Sphere):
    """A share `weight` on the d-sphere, and the rest on its great sphere of dimension `low`."""

    low: int = 2
    weight: float = 0.01

    def __post_init__(self) -> None:
        if count("low", self.low) >= self.d:
            raise ValueError(f"d must be above low = {self.low}, got {self.d}")
        if positive("weight", self.weight) >= 1:
            raise ValueError(f"weight must be below 1, got {self.weight!r}")

    def draw(self, n: int, stream: Generator) -> Tensor:
        points = normal(stream, n, self.coordinates)
        points[_uniform(stream, n) >= self.weight, self.low + 1 :] = 0
        return torch.nn.functional.normalize(points)


class Gaussian(Shape):
    """The standard Gaussian on ℝ^d."""

    bounded = False

    def draw(self, n: int, stream: Generator) -> Tensor:
        return normal(stream, n, self.d)

    def log_density(self, radius: Tensor) -> Tensor:
        """Up to a constant."""
        return -(radius**2) / 2

    def quadrature(self, stream: Generator) -> tuple[Tensor, Tensor]:
        # Draws would miss a heavy tail: use the trapezoid rule, out to a radius of e^272.
        u = torch.linspace(-4.5, 6.3, _NODES, dtype=torch.float64)
        radius = u.sinh().exp()
        log_weights = self.log_density(radius) + self.d * u.sinh() + u.cosh().log()
        return radius[:, None] * _directions(stream, _NODES, self.d), log_weights.log_softmax(0)


@dataclass(frozen=True)
class Student(Gaussian):
    """The multivariate Student-t on ℝ^d, with `tail` degrees of freedom."""

    tail: float = 5.0

    def __post_init__(self) -> None:
        positive("tail", self.tail)

    @property
    def tail_index(self) -> float:
        return self.tail

    @property
    def tail_exponent(self) -> float:
        return self.d / self.tail  # all but τ of the mass lies within a radius τ^(−1/tail)

    def draw(self, n: int, stream: Generator) -> Tensor:
        chi_squared = torch.from_numpy(special.chdtri(self.tail, _uniform(stream, n, 1).numpy()))
        return normal(stream, n, self.d) * (self.tail / chi_squared).sqrt()

    def log_density(self, radius: Tensor) -> Tensor:
        return -(self.tail + self.d) / 2 * torch.log1p(radius**2 / self.tail)


@dataclass(frozen=True)
class Finite(Shape):
    """Equal atoms at `size` fixed points of the cube."""

    size: int = 8

    def __post_init__(self) -> None:
        count("size", self.size)

    @property
    def dimension(self) -> float:
        return 0.0

    def draw(self, n: int, stream: Generator) -> Tensor:
        return self.quadrature(stream)[0][torch.randint(self.size, (n,), generator=stream)]

    def quadrature(self, stream: Generator) -> tuple[Tensor, Tensor]:
        atoms = Cube(self.d).draw(self.size, generator(0xA70_5EED))
        return atoms, atoms.new_zeros(self.size).log_softmax(0)


@dataclass(frozen=True)
class Atoms(Shape):
    """Atoms at 1, 2, 4, … with P(X ≥ 2^j) = 2^(−j·tail): a heavy tail that is cheap to cover."""

    tail: float = 3.0
    bounded = False

    def __post_init__(self) -> None:
        positive("tail", self.tail)
        if self.d != 1:
            raise ValueError(f"d must be 1, since the atoms lie on a line, got {self.d}")

    @property
    def dimension(self) -> float:
        return 0.0

    @property
    def tail_index(self) -> float:
        return self.tail

    def draw(self, n: int, stream: Generator) -> Tensor:
        return torch.exp2((-torch.log2(1 - _uniform(stream, n, 1)) / self.tail).floor())

    def quadrature(self, stream: Generator) -> tuple[Tensor, Tensor]:
        j = torch.arange(500, dtype=torch.float64)
        return torch.exp2(j)[:, None], (-math.log(2) * self.tail * j).log_softmax(0)


#: The names that `measure` takes, each with the class of its shape.
SHAPES: dict[str, type[Shape]] = {
    "cube": Cube,
    "sphere": Sphere,
    "torus": Torus,
    "swiss-roll": SwissRoll,
    "gaussian": Gaussian,
    "cantor": Cantor,
    "student": Student,
    "mixture": Mixture,
    "finite": Finite,
    "atoms": Atoms,
}
