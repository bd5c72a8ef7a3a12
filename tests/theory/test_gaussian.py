import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import diffint as di
from diffint.theory import DiagonalGaussian

means, spreads = st.floats(-3, 3), st.floats(0.1, 3)


@given(means, spreads, means, spreads)
def test_distances_match_quantiles_and_torch(a, s, b, r):
    first, second = DiagonalGaussian([a], [s**2]), DiagonalGaussian([b], [r**2])
    levels = (np.arange(20_000) + 0.5) / 20_000
    by_quantiles = np.sqrt(np.mean((norm.ppf(levels, a, s) - norm.ppf(levels, b, r)) ** 2))
    assert first.w2(second) == pytest.approx(by_quantiles, rel=1e-3, abs=1e-9)
    pair = (torch.distributions.Normal(*torch.tensor(p, dtype=float)) for p in ([a, s], [b, r]))
    assert first.kl(second) == pytest.approx(torch.distributions.kl_divergence(*pair).item())


def test_kl_between_singular_laws():
    line = DiagonalGaussian([0, 0], [1, 0])
    assert line.kl(line) == 0
    assert line.kl(DiagonalGaussian.standard(2)) == math.inf
    assert line.kl(DiagonalGaussian([0, 1], [1, 0])) == math.inf


def test_standard_gaussian_is_stationary():
    standard = DiagonalGaussian.standard(3)
    assert standard.noised(di.OU.ddpm(), 0.3).w2(standard) < 1e-12


def test_steps_too_long_for_the_schedule_are_named_as_the_cause():
    with pytest.raises(ValueError, match=r"steps \(up to 0.5\) are too long for OU\(beta=10\)"):
        DiagonalGaussian([0], [1]).sampled(di.OU(10), di.partition(50, 1e-3, 0.5))
