"""How many moments are finite."""

import math

from scipy.special import gammaincinv
from torch import Tensor

from diffint.analysis.result import Estimate

# Beyond this the index only measures how sharp an edge the data has.
_LARGEST_INDEX = 100.0
# A Gaussian's tail reads about this high, and one stray point could pass for a power law.
_LIGHT_INDEX = 10.0


def tail_index(radii: Tensor) -> Estimate:
    """Hill's estimate of a in P(radius > r) ≈ r^(−a), from the √n largest radii.

    Moments of order below a are finite. Hill's estimate is finite even for a bounded or Gaussian
    tail, so it is marked as a lower bound unless the sample shows that the tail is a power law.
    """
    k = math.isqrt(len(radii))
    logs = radii.topk(k + 1).values.log()
    excess = logs[:-1] - logs[-1]
    mean, mean_square = excess.mean().item(), excess.square().mean().item()
    if mean * _LARGEST_INDEX <= 1:
        return Estimate(_LARGEST_INDEX, (_LARGEST_INDEX, math.inf), lower_bound=True)
    # Under a power law the excesses are exponential, and their sum is Gamma(k).
    low, high = (float(gammaincinv(k, level)) / (k * mean) for level in (0.025, 0.975))
    # This moment estimator tends to 1/a for a power law and to at most 0 for any lighter tail,
    # where its standard error is about 1/√k.
    shape = mean + 1 - mean_square / (2 * max(mean_square - mean**2, 1e-300))
    if shape * math.sqrt(k) > 1.96 and low < _LIGHT_INDEX:
        return Estimate(1 / mean, (low, high), lower_bound=False)
    return Estimate(1 / mean, (low, math.inf), lower_bound=True)
