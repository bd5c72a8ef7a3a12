"""The Ornstein–Uhlenbeck forward process and its noise schedules."""

from collections.abc import Callable
from typing import Self, overload

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.interpolate import CubicHermiteSpline, PPoly
from torch import Tensor

from diffint.arguments import Array, Seed, as_points, as_real, count, generator, positive


class OU:
    r"""The forward process :math:`dX_t = -\beta_t X_t\,dt + \sqrt{2\beta_t}\,dW_t`.

    Given :math:`X_0`, :math:`X_t` is Gaussian with mean :math:`m_t X_0` and standard deviation
    :math:`\sigma_t`. ``OU(beta)`` holds β constant; :meth:`linear` and :meth:`ddpm` let it rise.
    Functions of time map a number to a float, and an array to a tensor.

    >>> round(OU(beta=1.0).mean_scale(1.0), 4)
    0.3679
    """

    def __init__(self, beta: float = 1.0) -> None:
        beta = positive("beta", beta)
        self._define(f"OU(beta={beta:g})", PPoly([[beta], [0.0]], [0.0, 1.0]))

    @classmethod
    def linear(cls, beta_start: float = 0.05, beta_end: float = 10.0, T: float = 1.0) -> Self:
        """β moves in a straight line from `beta_start` to `beta_end` at time `T`, then stays."""
        start, end = positive("beta_start", beta_start), positive("beta_end", beta_end)
        T = positive("T", T)
        integral = PPoly([[(end - start) / (2 * T)], [start], [0.0]], [0.0, T])
        return cls()._define(f"OU.linear({start:g}, {end:g}, T={T:g})", integral)

    @classmethod
    def ddpm(cls, steps: int = 1000, beta_start: float = 1e-4, beta_end: float = 0.02) -> Self:
        """DDPM's schedule on [0, 1], exact at every timestep: timestep k is t = (k + 1)/steps.

        `beta_start` and `beta_end` are DDPM's variances per step. Its grid is :attr:`grid`.
        """
        steps = count("steps", steps, at_least=2)
        for name, variance in (("beta_start", beta_start), ("beta_end", beta_end)):
            if positive(name, variance) >= 1:
                raise ValueError(f"{name} is a variance per step and must be below 1: {variance}")
        rises = -0.5 * np.log1p(-np.linspace(beta_start, beta_end, steps))
        # Harmonic means as slopes keep β positive between the nodes, where a spline can dip.
        slopes = steps * np.r_[rises[0], 2 / (1 / rises[:-1] + 1 / rises[1:]), rises[-1]]
        nodes = np.arange(steps + 1) / steps
        integral = CubicHermiteSpline(nodes, np.r_[0.0, rises.cumsum()], slopes)
        return cls()._define(f"OU.ddpm({steps}, {beta_start:g}, {beta_end:g})", integral)

    def _define(self, name: str, integral: PPoly) -> Self:
        """Take A(0, t) on a first interval, and continue it with β held at its last value."""
        self._name, self._knots = name, integral.x.copy()
        end = self._knots[-1]
        self._integral = PPoly(integral.c, integral.x)
        self._integral.extend(np.array([[integral(end, 1)], [integral(end)]]), np.array([2 * end]))
        self._beta = self._integral.derivative()
        return self

    @property
    def grid(self) -> Tensor:
        """The schedule's own nodes. For :meth:`ddpm`, time 0 and every timestep."""
        if len(self._knots) == 2:
            raise ValueError(f"{self} has no timesteps of its own: build a grid with partition()")
        return torch.tensor(self._knots)

    @property
    def beta_range(self) -> tuple[float, float]:
        """The least and greatest β over all time, which are the constants of Assumption 2."""
        turns = self._beta.derivative().roots(extrapolate=False)
        values = self._beta(np.r_[self._knots, turns[np.isfinite(turns)]])
        return float(values.min()), float(values.max())

    @overload
    def beta(self, t: float) -> float: ...
    @overload
    def beta(self, t: Tensor | np.ndarray) -> Tensor: ...
    def beta(self, t: Array) -> float | Tensor:
        r"""The rate :math:`\beta_t`."""
        return _at_times(self._beta, t)

    @overload
    def integral(self, t: float) -> float: ...
    @overload
    def integral(self, t: Tensor | np.ndarray) -> Tensor: ...
    def integral(self, t: Array) -> float | Tensor:
        r""":math:`A(0, t) = \int_0^t \beta_s\,ds`."""
        return _at_times(self._integral, t)

    @overload
    def mean_scale(self, t: float) -> float: ...
    @overload
    def mean_scale(self, t: Tensor | np.ndarray) -> Tensor: ...
    def mean_scale(self, t: Array) -> float | Tensor:
        r""":math:`m_t = e^{-A(0, t)}`, the share of the data left at time t."""
        return _at_times(lambda u: np.exp(-self._integral(u)), t)

    @overload
    def noise_scale(self, t: float) -> float: ...
    @overload
    def noise_scale(self, t: Tensor | np.ndarray) -> Tensor: ...
    def noise_scale(self, t: Array) -> float | Tensor:
        r""":math:`\sigma_t = \sqrt{1 - m_t^2}`, accurate however small t is."""
        return _at_times(lambda u: np.sqrt(-np.expm1(-2 * self._integral(u))), t)

    def noise(self, x0: Array, t: Array, seed: Seed = 0) -> Tensor:
        """A draw of X_t for each point of `x0`, at one time or at a time for each point."""
        x0 = as_points("x0", x0)
        times = times_for(x0, t).reshape(-1, *[1] * (x0.ndim - 1))
        z = torch.empty(x0.shape, dtype=x0.dtype, device=x0.device)
        if not isinstance(seed, torch.Generator):
            # Data drawn from the same seed would otherwise be given itself as its noise.
            seed = count("seed", seed, at_least=0) ^ 0x9E3779B9
        z.normal_(generator=generator(seed, x0.device))
        return self.mean_scale(times).to(x0) * x0 + self.noise_scale(times).to(x0) * z

    def __repr__(self) -> str:
        return self._name


def times_for(points: Tensor, t: Array) -> Tensor:
    """`t` as a float64 column on the CPU: one time for all points, or one for each."""
    times = as_real("t", t).detach().cpu().double().reshape(-1, 1)
    if len(times) not in (1, len(points)):
        raise ValueError(
            f"t must be one time, or one for each of the {len(points)} points, got {len(times)}"
        )
    return times


def _at_times(function: Callable[[np.ndarray], ArrayLike], t: Array) -> float | Tensor:
    times = as_real("t", t)
    if (times < 0).any():
        raise ValueError(f"t is forward time and must be at least 0, got {times.min().item():g}")
    values = torch.tensor(function(times.detach().cpu().double().numpy()), dtype=times.dtype)
    return values.to(times.device) if times.ndim or isinstance(t, Tensor) else values.item()
