import math
from dataclasses import astuple

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from diffint.diffusion import OU, EmpiricalScore, sample
from diffint.geometry import measure, nearest_neighbours, wasserstein
from diffint.theory import DiagonalGaussian, prescribe, standard_moment


def flat_gaussian(k, D, scale=1.0, offset=0.0):
    """N(offset·e₁, scale²·I_k) inside ℝ^D."""
    return DiagonalGaussian(offset * (np.arange(D) == 0), scale**2 * (np.arange(D) < k))


def moments_of(data):
    """M₂ and M₄, in closed form."""
    second = data.mean @ data.mean + data.variance.sum()
    fourth = second**2 + 2 * data.variance @ data.variance + 4 * data.mean**2 @ data.variance
    return second**0.5, fourth**0.25


def test_printed_choices_by_hand():
    # E‖Z‖⁴ = k(k + 2): 15 for the data and 120 for the noise.
    result = prescribe(1000, 3, 10, moments=(3**0.5, 15**0.25))
    expected = (math.log(1000) * 8 / 9 + math.log(13)) / 2, 0.01, 10 ** (-8 / 3), 10_800 ** (1 / 3)
    assert astuple(result.printed) == pytest.approx(expected)
    assert astuple(result.corrected) == pytest.approx(expected)
    assert astuple(result.orders) == pytest.approx((math.log10(math.log(1000)), 26, 13 / 3, 34))


def test_corrected_exponents_differ_above_p_1():
    small, large = (prescribe(n, 10, 100, p=2, q=8) for n in (10**10, 10**20))
    for name, printed, corrected in [("delta0", -1, -2), ("kappa", -14 / 3, -16 / 3)]:
        for version, power in (("printed", printed), ("corrected", corrected)):
            a, b = (getattr(getattr(result, version), name) for result in (small, large))
            assert math.log10(b / a) == pytest.approx(power)
    assert math.log10(large.printed.R / small.printed.R) == pytest.approx(1 / 6)
    assert math.log10(large.corrected.R / small.corrected.R) == pytest.approx(1 / 3)


def test_printed_choices_lose_to_zero_in_pixel_space_and_ours_do_not():
    data, ou = flat_gaussian(10, 2352), OU()
    result = prescribe(10_000, 10, 2352, moments=moments_of(data))
    always_zero = data.w2(flat_gaussian(0, 2352))
    assert data.w2(data.sampled(ou, result.printed.grid)) > 8 * always_zero
    assert data.w2(data.sampled(ou, result.grid)) < 0.03 * always_zero
    assert len(result.grid) < 500


@given(
    scale=st.floats(-8, 8).map(lambda power: 10**power),
    offset=st.sampled_from([0, 1, 30, 1000]),
    n=st.integers(2, 10**5),
    k=st.integers(3, 12),
    D=st.sampled_from([12, 300]),
    ou=st.sampled_from([OU(), OU(0.3), OU(3.0), OU.linear(0.5, 2.0)]),
    told=st.booleans(),
)
def test_sampler_adds_little_at_any_scale_and_offset(scale, offset, n, k, D, ou, told):
    data, spread = flat_gaussian(k, D, scale, offset * scale), scale * k**0.5
    result = prescribe(n, k, D, ou=ou, moments=moments_of(data), spread=spread if told else None)
    assert data.w2(data.sampled(ou, result.grid)) < 0.4 * spread * n ** (-1 / k)
    assert offset * scale + 6 * scale < result.R


@pytest.mark.parametrize("scale", [1e-3, 1, 255])
def test_defaults_work_without_moments(scale):
    data, result = flat_gaussian(10, 2352, scale, 4 * scale), prescribe(10_000, 10, 2352)
    assert data.w2(data.sampled(OU(), result.grid)) < 0.05 * scale * 10**0.5
    assert 10 * scale < result.R
    assert len(result.grid) < 600


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-4, 0), (1e4, 0), (0.1, 50)])
def test_exact_score_returns_the_training_set(scale, offset):
    x = scale * measure("sphere", 4, 32).sample(16, seed=1) + offset
    norms = x.double().norm(dim=1)
    result = prescribe(16, 4, 32, moments=[norms.pow(q).mean() ** (1 / q) for q in (2, 4)])
    y = sample(EmpiricalScore(x, OU()), result.grid, 500, R=result.R)
    assert nearest_neighbours(y, x).distances.max() < 0.01 * scale
    assert wasserstein(x, y) < 0.2 * scale


def test_standard_moment_against_draws():
    norms = torch.randn(100_000, 5, generator=torch.Generator().manual_seed(0)).norm(dim=1)
    for q in (1, 2.5, 6):
        assert standard_moment(5, q) == pytest.approx(norms.pow(q).mean().item() ** (1 / q), 0.01)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"p": 0.5}, "p must be at least 1.*triangle"),
        ({"q": 2}, "q must be above 2.*Assumption 1"),
        ({"p": 2, "q": 3}, "q must be at least 2p = 4.*tail"),
        ({"d": 2}, "d must be above 2p = 2.*never below"),
        ({"p": 3, "q": 8}, "d must be above 2p = 6"),
        ({"n": 1}, "n must"),
        ({"D": 2.5}, "D must"),
        ({"q": math.nan}, "q must"),
        ({"ou": 1.0}, "ou must"),
        ({"moments": 1.0}, "moments must be the pair"),
        ({"moments": (2, 1)}, "M₂ ≤ M_q"),
        ({"moments": (1, math.inf)}, r"moments\[1\]"),
        ({"moments": (1e-200, 1)}, "rescale"),
        ({"moments": (1, 1), "spread": 2}, "spread cannot exceed"),
    ],
)
def test_refusals_say_why(change, message):
    with pytest.raises(ValueError, match=message):
        prescribe(**{"n": 100, "d": 5, "D": 10} | change)
