"""Cases that break statements as v1 prints them. book/reference/paper.md explains each."""

import math

import numpy as np
import ot
import pytest
import torch
from scipy import stats

from diffint import theory
from diffint.diffusion import OU, GaussianScore, partition, truncate
from diffint.geometry import fit_rate, measure, wasserstein
from diffint.theory import DiagonalGaussian

POINT = DiagonalGaussian([0], [0])


def test_theorem_10_needs_2p_moments():
    assert measure("atoms", 1, tail=3).wasserstein_dimension(p=2, q=2.5) == 4
    # Reflected, so that the sums of mass start in the tail and keep its digits.
    places, random = -(2.0 ** np.arange(30)), np.random.default_rng(0)
    law = 7 / 8 * (-places) ** -3
    sizes = 8 ** np.arange(3, 12, 2)
    squares = np.array(
        [
            [
                ot.wasserstein_1d(places, places, law, draw / n, 2)
                for draw in random.multinomial(n, law, 200)
            ]
            for n in sizes
        ]
    )
    assert (squares.mean(1) > 7 / 64 * sizes ** (-1 / 3)).all()
    # Corollary 15 would allow −1/slope to be any number above 4.
    assert fit_rate(sizes, squares**0.5).dimension == pytest.approx(6, abs=0.3)


def test_theorem_13_stops_too_early_above_p_1():
    data = DiagonalGaussian(np.zeros(20), np.arange(20) < 10)
    scaled = {"printed": [], "corrected": []}
    for n in (10**3, 10**6, 10**9):
        result = theory.prescribe(
            n, 11, 20, p=2, q=20, moments=(10**0.5, theory.standard_moment(10, 20))
        )
        for version, errors in scaled.items():
            errors.append(
                n ** (1 / 11) * data.w2(data.sampled(OU(), getattr(result, version).grid))
            )
    assert scaled["printed"] == pytest.approx([5.0, 7.3, 10.7], abs=0.06)
    assert max(scaled["corrected"]) < 20**0.5


def test_lemma_28_needs_its_roots():
    for delta, least_constant in [(1e-2, 13), (1e-6, 1400), (1e-10, 140_000)]:
        cost = POINT.w2(POINT.noised(OU(), delta))
        assert cost > least_constant * delta  # printed: c_p·δ, for a c_p that depends on p alone
        assert cost == pytest.approx(theory.early_stopping_bound(OU(), delta, 1, 2, 0))


def test_lemma_28_needs_the_diameter():
    R, far = 100, 99 + 0.5 * torch.rand(50, 4, generator=torch.Generator().manual_seed(0))
    cost = wasserstein(torch.zeros(1, 4), truncate(far, R))
    assert 1.98 * R < cost < 2 * R * math.sqrt(4)  # printed: R·TV, which is at most R


def test_lemma_28_needs_the_qth_moment():
    for n in (10**3, 10**4):
        x, R = torch.zeros(n, 1, dtype=torch.float64), n / 10
        x[0] = n
        cost = wasserstein(x, truncate(x, R))
        printed = (x.mean() ** 3 + theory.standard_moment(1, 3) ** 3) / R**2
        assert cost > n**2 / 300 * printed
        assert cost <= theory.truncation_bound(OU(), 1e-12, R, 1, 1, 3, x.pow(3).mean() ** (1 / 3))


def test_lemma_29_needs_beta_unsquared():
    beta, grid, wrong = 0.01, partition(300, 10, 0.1), DiagonalGaussian([1], [0])
    ou = OU(beta)
    kl = POINT.noised(ou, 10).kl(wrong.sampled(ou, grid))
    terms = theory.gaussian_budget(POINT, ou, grid, R=1, learned=wrong).kl
    printed = terms["initialisation"] + 2 * beta * terms["score"] + 2 * terms["discretisation"]
    assert (kl, printed, sum(terms.values())) == pytest.approx((2.25, 0.12, 4.5), abs=0.04)


def test_proposition_9e_fails_for_a_heavy_tail():
    law, s = measure("student", 3, tail=5), 4
    assert law.dimension == 3
    for epsilon in (1e-4, 1e-8, 1e-16):
        # No set of a given volume holds more mass than the ball about the origin.
        tau = epsilon ** (s * (4 / 3) / (s - 2))
        radius = math.sqrt(5 / stats.beta.ppf(tau, 5 / 2, 3 / 2) - 5)
        cubes = 4 / 3 * math.pi * radius**3 / (2 * epsilon) ** 3
        assert math.log(cubes) / math.log(1 / epsilon) > s + 0.5
    assert law.wasserstein_dimension(1, 4) == pytest.approx(4.45, abs=0.005)


def test_lemma_16_needs_the_least_beta():
    ou, t = OU.linear(0.01, 10, T=100), math.log(2) / 10
    kl = POINT.noised(ou, t).kl(DiagonalGaussian.standard(1))
    assert kl == pytest.approx(2.64, abs=0.01)
    assert kl > math.exp(-2 * 0.01 * t)


def test_lemma_33_miscounts_the_steps():
    assert (5 + math.log(1e3)) / 0.5 < len(partition(5, 1e-3, 0.5)) - 1 == 26


def test_lemma_33_sum_depends_on_beta():
    grid, ou = partition(5, 1e-3, 0.1), OU(0.1)
    for ends in (grid[:-1], grid[1:]):
        total = (grid.diff() ** 2 / ou.noise_scale(ends) ** 4).sum()
        assert 15 * 0.1 * (5 + math.log(1e3)) < total < theory.step_sum_bound(ou, 5, 1e-3, 0.1)


def test_lemma_31_needs_the_fourth_power():
    ou = OU()
    score = GaussianScore(np.zeros(1), 0.0, ou)
    for s in (1e-2, 1e-4):
        early = ou.noise(np.zeros((20_000, 1)), s, seed=0)
        late = ou.noise(early, 0.1 * s, seed=1) / ou.mean_scale(0.1 * s)
        left = (score(early, s) - score(late, s)).square().mean().item()
        printed = math.expm1(0.1 * s) / ou.noise_scale(s) ** 2
        assert left / printed == pytest.approx(1 / s, rel=0.05)


def test_lemma_34_has_a_spare_beta():
    left = (1 - 1 / OU(0.5).mean_scale(1.0)) ** 2
    assert left == pytest.approx(4 * (1 - math.exp(0.5)) ** 2 * 0.5**2)


def test_lemma_21_misprints_sigma():
    # For a point mass and s = 0, the denoising loss and E‖score‖² are both 1/σ².
    left = 1 / OU().noise_scale(1.0) ** 2
    printed = 2 * left - 1 / math.exp(-2)
    assert printed < 0 < left
