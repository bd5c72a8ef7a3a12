import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

import diffint as di

SCHEDULES = [di.OU(0.7), di.OU.linear(0.1, 3.0, T=0.8), di.OU.ddpm(10), di.OU.ddpm()]


@given(st.floats(0.01, 20), st.floats(1e-15, 10))
def test_constant_schedule_matches_its_closed_form(beta, t):
    ou = di.OU(beta)
    assert ou.mean_scale(t) == pytest.approx(math.exp(-beta * t), rel=1e-12, abs=0)
    assert ou.noise_scale(t) ** 2 == pytest.approx(-math.expm1(-2 * beta * t), rel=1e-12, abs=0)


def test_linear_schedule_rises_and_then_stays():
    ou = di.OU.linear(1.0, 3.0, T=2.0)
    assert ou.beta(np.array([0.0, 1.0, 2.0, 50.0])).tolist() == pytest.approx([1, 2, 3, 3])
    assert ou.integral(5.0) == pytest.approx(4 + 9)
    assert ou.beta_range == pytest.approx((1, 3))


@pytest.mark.parametrize("ou", SCHEDULES[:3], ids=repr)
def test_integral_is_the_quadrature_of_beta(ou):
    area = quad(ou.beta, 0, 1.5, points=np.arange(1, 11) / 10)[0]
    assert ou.integral(1.5) == pytest.approx(area, rel=1e-9)


@pytest.mark.parametrize("steps", [2, 10, 1000])
def test_ddpm_is_exact_at_its_nodes_and_positive_between(steps):
    ou = di.OU.ddpm(steps)
    alpha_bar = np.cumprod(1 - np.linspace(1e-4, 0.02, steps))
    assert ou.grid.tolist() == [k / steps for k in range(steps + 1)]
    np.testing.assert_allclose(ou.mean_scale(ou.grid[1:]) ** 2, alpha_bar, rtol=1e-12)
    rates = ou.beta(np.linspace(0, 2, 20_001))
    low, high = ou.beta_range
    assert 0 < low <= rates.min()
    assert rates.max() <= high * (1 + 1e-12)


@pytest.mark.parametrize("ou", SCHEDULES, ids=repr)
def test_noise_matches_a_fine_simulation_of_the_sde(ou, device):
    x0 = torch.full((20_000, 1), 2.0, device=device)
    stream, h, x = torch.Generator(device).manual_seed(1), 1e-3, x0
    for beta in ou.beta((np.arange(400) + 0.5) * h).tolist():
        kick = torch.empty_like(x).normal_(generator=stream)
        x = x - beta * h * x + math.sqrt(2 * beta * h) * kick
    direct = ou.noise(x0, 0.4, seed=2)
    assert direct.device == x0.device
    assert direct.mean().item() == pytest.approx(x.mean().item(), abs=0.04)
    assert direct.std().item() == pytest.approx(x.std().item(), rel=0.03)


def test_noise_is_independent_of_data_drawn_from_the_same_seed():
    x0 = torch.randn(5000, 2, generator=torch.Generator().manual_seed(0))
    assert di.OU().noise(x0, 0.35, seed=0).var().item() == pytest.approx(1, abs=0.06)


def test_noise_takes_a_time_for_each_point():
    x0 = np.full((2, 50, 50), 3.0)
    x0.flags.writeable = False
    clean, dissolved = di.OU().noise(x0[::-1], [0.0, 30.0])
    assert (clean == 3).all()
    assert dissolved.mean().abs() < 0.1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: di.OU(0), "beta"),
        (lambda: di.OU(math.nan), "beta"),
        (lambda: di.OU.linear(T=-1), "T must"),
        (lambda: di.OU.ddpm(beta_end=1.5), "beta_end"),
        (lambda: di.OU().grid, "partition"),
        (lambda: di.OU().mean_scale(-0.1), "t is forward time"),
        (lambda: di.OU().noise([[1.0, math.nan]], 1.0), r"x0 must be finite.*\(0, 1\)"),
        (lambda: di.OU().noise([], 1.0), "x0.*empty"),
        (lambda: di.OU().noise([[1, 2], [3]], 1.0), "x0.*rectangular"),
        (lambda: di.OU().noise(np.ones((3, 2)), [1.0, 2.0]), "3 points, got 2"),
    ],
)
def test_bad_arguments_name_their_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
