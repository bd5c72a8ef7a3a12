"""The moments M_q = (E‖X‖^q)^(1/q) that the bounds and the prescriptions take."""

import math

from torch import Tensor

from diffint.arguments import count, positive


def standard_moment(D: int, q: float) -> float:
    """M_q(γ_D) = (E‖Z‖^q)^(1/q) for a standard Gaussian Z.

    >>> round(standard_moment(9, 2), 9)
    3.0
    """
    half, q = count("D", D) / 2, positive("q", q)
    return math.sqrt(2) * math.exp((math.lgamma(half + q / 2) - math.lgamma(half)) / q)


def sample_moment(norms: Tensor, q: float) -> float:
    """M_q of points with these norms. Scaled by the longest, so that no power overflows."""
    longest = float(norms.max()) or 1.0
    return longest * float((norms / longest).pow(q).mean()) ** (1 / q)
