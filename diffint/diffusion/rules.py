"""One step of the reverse process, four ways. Every rule takes its noise as an argument."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Level:
    """The process at one node: its time, β, A(0, t), and the scales of the data and the noise."""

    t: float
    beta: float
    integral: float
    m: float
    sigma: float

    @property
    def log_signal_to_noise(self) -> float:
        return -self.integral - math.log(self.sigma) if self.sigma else math.inf


@dataclass(frozen=True)
class State:
    """Points at one level, with the score there."""

    level: Level
    x: Tensor
    score: Tensor

    def clean(self, at: Level) -> Tensor:
        """Tweedie's estimate of the data, times the mean scale of the level `at`."""
        growth = math.exp(self.level.integral - at.integral)
        return growth * (self.x + self.level.sigma**2 * self.score)


# (where we are, the level to reach, standard normal noise, where we were a step ago)
type Rule = Callable[[State, Level, Tensor, State | None], Tensor]


def exponential(now: State, to: Level, noise: Tensor, before: State | None = None) -> Tensor:
    """The paper's (5): the reverse SDE solved exactly while the score is held fixed."""
    a = now.level.integral - to.integral
    return _combine(now, noise, math.exp(a), 2 * math.expm1(a), math.sqrt(math.expm1(2 * a)))


def euler(now: State, to: Level, noise: Tensor, before: State | None = None) -> Tensor:
    """Euler–Maruyama: the whole drift is held fixed."""
    a = now.level.beta * (now.level.t - to.t)
    return _combine(now, noise, 1 + a, 2 * a, math.sqrt(2 * a))


def ancestral(now: State, to: Level, noise: Tensor, before: State | None = None) -> Tensor:
    """DDPM's step: a draw of the earlier point, given this one and the estimate of the data."""
    a = now.level.integral - to.integral
    variance = -math.expm1(-2 * a)
    spread = math.sqrt(variance) * to.sigma / now.level.sigma
    return _combine(now, noise, math.exp(a), math.exp(a) * variance, spread)


def ode(now: State, to: Level, noise: Tensor, before: State | None = None) -> Tensor:
    """The probability-flow ODE, to second order with one score a step. It adds no noise.

    The estimate of the data is extrapolated from the last two nodes, linearly in the log
    signal-to-noise ratio: the multistep rule of DPM-Solver++.
    """
    step = to.log_signal_to_noise - now.level.log_signal_to_noise
    clean = now.clean(to)
    if before is not None:
        last_step = now.level.log_signal_to_noise - before.level.log_signal_to_noise
        # Extrapolating far beyond a short step (or to t = 0) would only magnify its error.
        if step < 5 * last_step:
            clean = clean + step / (2 * last_step) * (clean - before.clean(to))
    return to.sigma / now.level.sigma * now.x - math.expm1(-step) * clean


def _combine(now: State, noise: Tensor, keep: float, pull: float, spread: float) -> Tensor:
    """keep·x + pull·score + spread·noise, with one new array."""
    return (keep * now.x).add_(now.score, alpha=pull).add_(noise, alpha=spread)


RULES: dict[str, Rule] = {
    "exponential": exponential,
    "euler": euler,
    "ancestral": ancestral,
    "ode": ode,
}
