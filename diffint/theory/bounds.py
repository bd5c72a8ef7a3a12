"""The paper's inequalities, in the forms that hold and with explicit constants.

book/reference/paper.md says where each differs from the printed one.
"""

import math

from scipy.special import xlog1py

from diffint.arguments import count, positive, transport_order
from diffint.diffusion import OU
from diffint.theory.moments import standard_moment


def mixing_bound(ou: OU, t: float, D: int, M2: float) -> float:
    """Lemma 16: KL(P̂_t ‖ γ_D) ≤ exp(−2β₋t)(D + M₂²), from t = (log 2)/(2β₋) on."""
    least = ou.beta_range[0]
    if positive("t", t) < (earliest := math.log(2) / (2 * least)):
        raise ValueError(f"t must be at least log 2/(2β₋) = {earliest:g} for Lemma 16, got {t:g}")
    return math.exp(-2 * least * t) * (count("D", D) + _size("M2", M2) ** 2)


def steps_bound(T: float, delta0: float, kappa: float) -> float:
    """Lemmas 12 and 33: at most this many steps in the partition, for κ ≤ ½ and δ₀ ≤ 1."""
    if positive("kappa", kappa) > 0.5 or positive("delta0", delta0) > 1:
        raise ValueError(f"need kappa ≤ 0.5 and delta0 ≤ 1, got {kappa:g} and {delta0:g}")
    return -math.log(delta0) / math.log1p(kappa) + positive("T", T) / kappa


def step_sum_bound(ou: OU, T: float, delta0: float, kappa: float) -> float:
    """Lemma 33: a bound on Σ h²/σ⁴ over the partition, with σ taken at each step's earlier end."""
    return steps_bound(T, delta0, kappa) * (kappa / math.expm1(-2 * ou.beta_range[0])) ** 2


def early_stopping_bound(ou: OU, delta0: float, D: int, p: float, Mp: float) -> float:
    r"""Lemma 28's price of stopping at δ₀, with m and σ taken there.

    .. math:: W_p(\hat\mu_n, \hat P_{\delta_0}) \le (1 - m) M_p + \sigma M_p(\gamma_D)
    """
    shrinkage = -math.expm1(-ou.integral(positive("delta0", delta0)))
    noise = ou.noise_scale(delta0) * standard_moment(D, transport_order(p))
    return shrinkage * _size("Mp", Mp) + noise


def truncation_bound(
    ou: OU, delta0: float, R: float, D: int, p: float, q: float, Mq: float
) -> float:
    r"""Lemma 28's price of truncating, with m and σ taken at δ₀.

    .. math:: W_p^p(\hat P_{\delta_0}, \mathcal T_R \hat P_{\delta_0})
        \le \big(m M_q + \sigma M_q(\gamma_D)\big)^q / R^{q-p}
    """
    if positive("q", q) <= transport_order(p):
        raise ValueError(f"q must be above p = {p:g}, got {q:g}")
    size = ou.mean_scale(positive("delta0", delta0)) * _size("Mq", Mq)
    size += ou.noise_scale(delta0) * standard_moment(D, q)
    return size * (size / positive("R", R)) ** (q / p - 1)


def transport_bound(kl: float, R: float, D: int, p: float) -> float:
    """Lemma 28 with Pinsker's inequality: W_p between two laws on [−R, R]^D, from their KL."""
    diameter = 2 * positive("R", R) * math.sqrt(count("D", D))
    return diameter * (_size("kl", kl) / 2) ** (1 / (2 * transport_order(p)))


def minimax_lower_bound(n: int, d: int) -> float:
    """§5.4: for any estimator from n points, some law on [0, 1]^d has E W₁ at least this.

    Pair off the points of a lattice with k to a side, and let a coin choose which of each pair
    carries its mass. A pair that the sample misses costs half the spacing, whatever we guess.

    >>> round(minimax_lower_bound(1000, 4), 4)
    0.0461
    """
    n, d = count("n", n), count("d", d)

    def cost(k: int) -> float:
        return math.exp(xlog1py(n, -1 / (k**d // 2))) / (2 * (k - 1))

    # The best lattice has about 2dn points.
    side = round(math.exp(math.log(2 * d * n) / d))
    return max(cost(k) for k in range(max(2, side - 2), side + 3))


def _size(name: str, value: float) -> float:
    return 0.0 if value == 0 else positive(name, value)
