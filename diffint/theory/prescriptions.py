"""Theorem 13's choices of T, δ₀, κ and R: as printed, as corrected, and as we run them."""

import math
from dataclasses import dataclass

from scipy.optimize import brentq
from scipy.special import logsumexp
from torch import Tensor

from diffint.arguments import count, positive, transport_order
from diffint.diffusion import OU, partition
from diffint.geometry.exponents import mass_exponent
from diffint.theory.moments import standard_moment

# Each end of the sampler may cost this share of the statistical error, spread · n^(−1/d).
_SHARE = 0.02
_LARGEST_KAPPA = 0.1
# Allowances for what the caller does not tell us. They cost steps only logarithmically.
_UNKNOWN_SPREAD, _UNKNOWN_SIZE = 1e-2, 1e3
_SCALES = (1e-30, 1e30)


@dataclass(frozen=True, repr=False)
class Choices:
    """The horizon T, the early stop δ₀, the step size κ and the truncation level R."""

    T: float
    delta0: float
    kappa: float
    R: float

    @property
    def grid(self) -> Tensor:
        """The partition of §5.1 for these choices."""
        return partition(self.T, self.delta0, self.kappa)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(T={self.T:.4g}, delta0={self.delta0:.4g}, "
            f"kappa={self.kappa:.4g}, R={self.R:.4g})"
        )


@dataclass(frozen=True)
class Orders:
    """Base-10 logarithms of the sizes that Theorem 13 prints, which overflow any float.

    They are the depth L, the number of weights W, the largest weight B and the Monte Carlo
    draws m_i at each time, for data within [−1, 1]^D, with hidden constants of 1. W and m_i leave
    out their powers of log n.
    """

    log10_L: float
    log10_W: float
    log10_B: float
    log10_m: float


@dataclass(frozen=True, repr=False)
class Prescription(Choices):
    """Choices that give a working sampler, with the theorem's own beside them.

    Attributes:
        T: The horizon.
        delta0: The early stop δ₀.
        kappa: The step size κ.
        R: The truncation level.
        grid: Their partition, ready for `train_score` and `sample`.
        printed: Theorem 13 as printed in v1, with hidden constants of 1 and c_q = 2^(q−1).
        corrected: The same with the exponents that p > 1 needs. At p = 1 the two agree.
        orders: The printed sizes of the network and of the Monte Carlo sample.
    """

    printed: Choices
    corrected: Choices
    orders: Orders


def prescribe(
    n: int,
    d: float,
    D: int,
    p: float = 1,
    q: float = 4,
    *,
    ou: OU | None = None,
    moments: tuple[float, float] | None = None,
    spread: float | None = None,
) -> Prescription:
    """Choose T, δ₀, κ, R and the grid, so that the sampler adds little to the error n^(−1/d).

    T, δ₀ and R follow the corrected Theorem 13, with constants that allow for D and for the
    scale of the data. κ is of order n^(−1/d), far coarser than the proof asks: that rests on the
    exact error for Gaussian data and on measurement, not on the theorem.

    Args:
        n: The number of training points.
        d: The intrinsic dimension; for the theorem, any number above d*(p, q).
        D: The ambient dimension.
        p: The order of the Wasserstein distance.
        q: The order of a moment that the data has.
        ou: The forward process; by default β = 1.
        moments: (M₂, M_q), where M_q = (E‖X‖^q)^(1/q) is taken about the origin. Without them
            the choices allow for coordinates up to about 1,000, and `printed` takes those of γ_D.
        spread: The root mean square distance from the mean. Moments about the origin cannot
            reveal it, so without it the choices allow for a spread down to about min(M₂, 1)/1000.
            Giving it saves steps.

    Raises:
        ValueError: For what the theorem does not cover: p < 1, q ≤ 2, q < 2p or d ≤ 2p.

    >>> choices = prescribe(n=10_000, d=10, D=2352, p=1, q=4)
    >>> choices.kappa, round(choices.printed.delta0, 4), round(choices.orders.log10_W)
    (0.1, 0.1585, 2196)
    """
    n, D = count("n", n, at_least=2), count("D", D)
    d, p, q = _covered(d, p, q)
    ou = OU() if ou is None else ou
    if not isinstance(ou, OU):
        raise ValueError(f"ou must be an OU process, such as OU(beta=1.0), got {ou!r}")
    noise = standard_moment(D, 2), standard_moment(D, q)
    stated = noise if moments is None else _as_moments(moments)
    M2, Mq = (_UNKNOWN_SIZE * M if moments is None else M for M in stated)
    spread = _UNKNOWN_SPREAD * min(M2, 1) if spread is None else _as_scale("spread", spread)
    if spread > M2 * (1 + 1e-3):
        raise ValueError(f"spread cannot exceed M₂ = {M2:g}, got {spread:g}: check moments")

    rate = n ** (-1 / d)
    allowed = _SHARE * spread * rate
    # Stopping early leaves noise of size √(2A)·M_p(γ_D), and shrinks the data by a share A.
    first = min((allowed / standard_moment(D, p)) ** 2 / 2, allowed / Mq)
    # By Lemma 16, the total variation between P̂_T and γ_D is then below _SHARE · rate.
    last = math.log(math.hypot(math.sqrt(D), M2) / (_SHARE * rate))
    size = Mq + math.sqrt(2 * first) * noise[1]
    log_n, rho = math.log(n), p * (1 + q - p) / (q - p)

    def theorem(rho: float, delta_power: float, R_power: float) -> Choices:
        tails = (q - 1) * math.log(2) + logsumexp([q * math.log(M) for M in (stated[1], noise[1])])
        return Choices(
            T=(2 * rho / d * log_n + math.log(D + stated[0] ** 2)) / (2 * ou.beta_range[0]),
            delta0=rate**delta_power,
            kappa=rate ** (2 * rho),
            R=math.exp((R_power * log_n / d + tails) / (q - p)),
        )

    decades, weights = math.log10(n) / d, (2 + D) * rho + D / p
    return Prescription(
        T=_time_of(ou, last),
        delta0=_time_of(ou, first),
        kappa=min(_LARGEST_KAPPA, rate) / max(1.0, ou.beta_range[1]),
        # Twice the size, so that a sphere's worth of points at ‖x‖ = M_q is never on the edge.
        R=2 * size * (size / allowed) ** (p / (q - p)),
        printed=theorem(rho, 2 / p, 1),
        corrected=theorem(mass_exponent(p, q), 2, p),
        orders=Orders(
            log10_L=math.log10(log_n),
            log10_W=decades * weights,
            log10_B=decades * (rho + 3 / p),
            log10_m=decades * (weights + 6 * rho),  # σ⁴/h² is of order 1/κ² at every node
        ),
    )


def _covered(d: float, p: float, q: float) -> tuple[float, float, float]:
    d, p, q = positive("d", d), transport_order(p), positive("q", q)
    if q <= 2:
        raise ValueError(f"q must be above 2, as Assumption 1 asks of the moments, got {q:g}")
    if q < 2 * p:
        raise ValueError(
            f"q must be at least 2p = {2 * p:g}, got {q:g}: with fewer moments the tail, and not "
            "the dimension, can set the rate"
        )
    if d <= 2 * p:
        raise ValueError(
            f"d must be above 2p = {2 * p:g}, got {d:g}: the theorem needs d > d*, and d* is never "
            f"below 2p. For data of lower dimension, pass d just above {2 * p:g}"
        )
    return d, p, q


def _as_moments(moments: tuple[float, float]) -> tuple[float, float]:
    try:
        M2, Mq = moments
    except (TypeError, ValueError):
        raise ValueError(f"moments must be the pair (M₂, M_q), got {moments!r}") from None
    M2, Mq = _as_scale("moments[0]", M2), _as_scale("moments[1]", Mq)
    # The slack admits rounding where the two are equal, as on a sphere.
    if Mq < M2 * (1 - 1e-3):
        raise ValueError(f"moments must be norms (M₂, M_q), with M₂ ≤ M_q, got ({M2:g}, {Mq:g})")
    return M2, Mq


def _as_scale(name: str, value: float) -> float:
    low, high = _SCALES
    if not low <= (value := positive(name, value)) <= high:
        raise ValueError(
            f"{name} must be from {low:g} to {high:g}, got {value:g}: rescale the data"
        )
    return value


def _time_of(ou: OU, integral: float) -> float:
    """The time t at which A(0, t) = `integral`."""
    least, greatest = ou.beta_range
    share = brentq(
        lambda share: ou.integral(share * integral) / integral - 1, 0.5 / greatest, 2 / least
    )
    return float(share * integral)
