"""The paper's statements, in the forms that hold, against quadrature and exact transport."""

import math
from itertools import product

import numpy as np
import ot
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp

from diffint import theory
from diffint.diffusion import OU, EmpiricalScore, partition, truncate
from diffint.geometry import solve_dimension, wasserstein
from diffint.theory import DiagonalGaussian
from diffint.theory.moments import sample_moment


def powers(low, high):
    return st.floats(low, high).map(lambda power: 10**power)


processes = st.builds(OU, powers(-1.5, 1)) | st.builds(OU.linear, powers(-1.5, 1), powers(-1.5, 1))
atoms = st.lists(st.floats(-4, 4), min_size=1, max_size=4).map(np.array)
clouds = st.builds(
    lambda seed, D, scale: scale * torch.tensor(np.random.default_rng(seed).standard_t(3, (40, D))),
    st.integers(0, 1000),
    st.integers(1, 6),
    powers(-2, 2),
)
Z = np.linspace(-7, 7, 141)
WEIGHTS = stats.norm.pdf(Z) / stats.norm.pdf(Z).sum()


def moment(x, q):
    return x.norm(dim=1).pow(q).mean().item() ** (1 / q)


def noised(x, ou, t):
    """Quadrature nodes of X_t: a row for each atom."""
    return ou.mean_scale(t) * x[:, None] + ou.noise_scale(t) * Z


def score_of(x, ou):
    score = EmpiricalScore(x[:, None], ou)
    return lambda y, t: score(y.reshape(-1, 1), t).numpy().reshape(y.shape)


def pair(x, ou, s, t):
    """Nodes of (X_s, X_t), the ratio m_t/m_s, and the mean over the nodes."""
    ratio, early = ou.mean_scale(t) / ou.mean_scale(s), noised(x, ou, s)[..., None]
    late = ratio * early + math.sqrt(1 - ratio**2) * Z
    return early, late, ratio, lambda f: (np.broadcast_to(f, late.shape) @ WEIGHTS @ WEIGHTS).mean()


@given(atoms, processes, st.floats(1, 6))
def test_lemma_16(x, ou, multiple):
    t = multiple * math.log(2) / (2 * ou.beta_range[0])
    y = noised(x, ou, t)
    parts = stats.norm.logpdf(y[..., None], ou.mean_scale(t) * x, ou.noise_scale(t))
    kl = ((logsumexp(parts, axis=2) - math.log(len(x)) - stats.norm.logpdf(y)) @ WEIGHTS).mean()
    assert kl <= theory.mixing_bound(ou, t, 1, np.mean(x**2) ** 0.5)


@given(processes, powers(-0.5, 1.3), powers(-9, -0.6), st.floats(0.01, 0.5))
def test_lemma_33(ou, T, delta0, kappa):
    grid = partition(T, delta0, kappa)
    assert len(grid) - 1 <= theory.steps_bound(T, delta0, kappa)
    total = (grid.diff() ** 2 / ou.noise_scale(grid[:-1]) ** 4).sum()
    assert total <= theory.step_sum_bound(ou, T, delta0, kappa)


@given(
    st.lists(st.just(0.0) | powers(-4, 3), min_size=1, max_size=5), powers(-6, -1), powers(-2, -0.3)
)
def test_lemmas_12_and_32(variances, delta0, kappa):
    D, ou, grid = len(variances), OU(), partition(5.0, delta0, kappa)
    data = DiagonalGaussian(np.zeros(D), variances)
    drift = theory.gaussian_budget(data, ou, grid, R=1).kl["discretisation"] / 2
    assert drift <= 2 * D * (grid.diff() ** 2 / ou.noise_scale(grid[:-1]) ** 4).sum()
    assert drift <= D * kappa * (5 - math.log(delta0))


@given(clouds, processes, powers(-6, 0), st.floats(1, 3), st.floats(0.5, 4), powers(-1, 1))
def test_lemma_28(x, ou, delta0, p, extra, reach):
    D, q = x.shape[1], p + extra
    x = x.repeat(5, 1)
    stopped, R = ou.noise(x, delta0), reach * moment(x, q)
    # The bounds are on laws. The 200 draws of noise that stand for γ_D can run 20% above its norm.
    assert wasserstein(x, stopped, p) <= 1.2 * theory.early_stopping_bound(
        ou, delta0, D, p, moment(x, p)
    )
    cost = wasserstein(stopped, truncate(stopped, R), p)
    assert cost <= theory.truncation_bound(ou, delta0, R, D, p, q, moment(x, q))


@given(st.integers(0, 1000), st.integers(1, 5), powers(-1, 2), st.floats(1, 3), powers(-1, 2))
def test_transport_is_bounded_by_kl_within_a_box(seed, D, R, p, evenness):
    random = np.random.default_rng(seed)
    corners = R * np.array(list(product([-1.0, 1.0], repeat=D)))
    a, b = random.dirichlet(np.full(len(corners), 1 + evenness), 2)
    distance = ot.emd2(a, b, ot.dist(corners, metric="euclidean") ** p) ** (1 / p)
    assert distance <= theory.transport_bound(stats.entropy(a, b), R, D, p)


@given(atoms, powers(-3, 0.5), st.floats(-2, 2), st.floats(-2, 2))
def test_lemma_21(x, t, slope, shift):
    ou = OU()
    y, sigma = noised(x, ou, t), ou.noise_scale(t)
    exact, guess = score_of(x, ou)(y, t), np.sin(slope * y) + shift
    denoising = (guess + Z / sigma) ** 2 + exact**2 - 1 / sigma**2
    assert ((guess - exact) ** 2 @ WEIGHTS).mean() == pytest.approx(
        (denoising @ WEIGHTS).mean(), rel=1e-5
    )


@given(atoms, powers(-3, 0.5), powers(-4, 0))
def test_lemmas_30_and_31(x, s, gap):
    ou = OU()
    score, (early, late, ratio, mean) = score_of(x, ou), pair(x, ou, s, s + gap)
    here = score(early, s)
    in_space = mean((here - score(late / ratio, s)) ** 2)
    in_time = mean((here - score(late, s + gap)) ** 2)
    assert in_time <= 6 * in_space + 4 * (1 - 1 / ratio) ** 2 * mean(here**2)
    assert in_space <= 4 * math.expm1(2 * gap) / ou.noise_scale(s) ** 4


@given(atoms, powers(-1.5, 0.5), powers(-2, 0))
def test_the_scores_drift_follows_from_its_size(x, s, gap):
    score, (early, late, ratio, mean) = score_of(x, OU()), pair(x, OU(), s, s + gap)
    here, there = score(early, s), score(late, s + gap)
    expected = mean(here**2) + (1 - 2 * ratio) * mean(there**2)
    assert mean((here - there) ** 2) == pytest.approx(expected, rel=1e-3)


@given(processes, st.floats(0, 3), powers(-2, 0.5), st.floats(0.001, 0.999))
def test_lemma_34(ou, s, c, share):
    growth = math.expm1(ou.integral(s + share * c) - ou.integral(s))
    assert growth**2 <= math.expm1(ou.beta_range[1] * c) ** 2 * share


@given(atoms, powers(-3, 0.5), st.integers(1, 4))
def test_lemmas_35_and_36(x, t, k):
    ou = OU()
    score, y, sigma = score_of(x, ou), noised(x, ou, t), ou.noise_scale(t)
    hessian = (score(y + 1e-4 * sigma, t) - score(y - 1e-4 * sigma, t)) / (2e-4 * sigma)
    size = theory.standard_moment(1, 2 * k)
    assert (np.abs(hessian) ** k @ WEIGHTS).mean() ** (1 / k) <= (1 + size**2) / sigma**2
    # A single atom attains this bound, up to the quadrature's error.
    assert (score(y, t) ** (2 * k) @ WEIGHTS).mean() ** (0.5 / k) <= (1 + 1e-6) * size / sigma


@given(st.floats(0.5, 12), st.floats(0, 2), st.floats(0.5, 3), st.floats(0.5, 5), st.floats(0, 0.4))
def test_proposition_9_a_to_d(k, gamma, p, extra, more):
    q, value = p + extra, solve_dimension(k, gamma, p, p + extra) + 1e-6
    assert solve_dimension(k, gamma, p, math.inf) <= value
    assert solve_dimension(k, gamma, p, q + more) <= value
    assert solve_dimension(k, gamma, p - more, q) <= value
    assert solve_dimension(k, 0, p, q) <= max(k, 2 * p)


@pytest.mark.parametrize(("tail", "p"), [(2.5, 1), (5, 2), (7, 3)])
def test_theorem_10_with_2p_moments(tail, p):
    # Reflected, so that the sums of mass start in the tail and keep its digits.
    places, random = -(2.0 ** np.arange(40)), np.random.default_rng(0)
    law = (1 - 2**-tail) * (-places) ** -tail
    # The cost of moving mass between coarse cells, which the printed proof leaves out. It falls
    # as n^(−1/2), faster than any n^(−p/d) with d > d* = 2p.
    constant = np.sum((-places) ** p * law**0.5)
    for n in (10**3, 10**5, 10**7, 10**9):
        draws = random.multinomial(n, law, 100) / n
        cost = np.mean([ot.wasserstein_1d(places, places, law, draw, p) for draw in draws])
        assert 0 < cost < constant / n**0.5


@given(st.floats(1, 3), st.floats(0.1, 10), st.floats(0.1, 10), st.integers(1, 100))
def test_theorem_13_corrected(p, more_q, more_d, D):
    q, d, ou = 2 * p + more_q, 2 * p + more_d, OU()

    def terms_over_rate(n):
        c = theory.prescribe(n, d, D, p, q, moments=(1, 1)).corrected
        return n ** (1 / d) * np.array(
            [
                theory.early_stopping_bound(ou, c.delta0, D, p, 1),
                theory.truncation_bound(ou, c.delta0, c.R, D, p, q, 1),
                theory.transport_bound(theory.mixing_bound(ou, c.T, D, 1), c.R, D, p),
                theory.transport_bound(c.kappa, c.R, D, p),
            ]
        )

    small, large = (terms_over_rate(int(10 ** (power * d))) for power in (6, 12))
    assert large == pytest.approx(small, rel=1e-2)


@pytest.mark.parametrize(("n", "d", "k"), [(8, 1, 17), (30, 2, 11), (40, 3, 6)])
def test_no_estimator_beats_the_minimax_bound(n, d, k):
    lattice = np.array(list(product(np.linspace(0, 1, k), repeat=d)))
    pairs, random = lattice[: k**d // 2 * 2].reshape(-1, 2, d), np.random.default_rng(0)
    errors = []
    for _ in range(20):
        law = pairs[np.arange(len(pairs)), random.integers(2, size=len(pairs))]
        seen = random.integers(len(law), size=n)
        # This estimator knows the pairs and their masses, and lacks only the unseen coins.
        informed = pairs.copy()
        informed[seen] = law[seen, None]
        errors.append([wasserstein(law, guess) for guess in (law[seen], informed.reshape(-1, d))])
    empirical, best = np.mean(errors, axis=0)
    bound = theory.minimax_lower_bound(n, d)
    assert 0.85 * bound < best < 1.3 * bound < empirical


@given(st.integers(1, 10**4), st.integers(2, 8))
def test_minimax_bound_takes_the_best_lattice(n, d):
    k = np.arange(2.0, 400)
    best = np.max((1 - 1 / (k**d // 2)) ** n / (2 * k - 2))
    assert theory.minimax_lower_bound(n, d) == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.mixing_bound(OU(0.01), 1.0, 1, 1.0), "t must be at least"),
        (lambda: theory.steps_bound(5, 1e-3, 0.6), "kappa ≤ 0.5"),
        (lambda: theory.truncation_bound(OU(), 0.1, 1, 1, 2, 2, 1), "q must be above p"),
        (lambda: theory.transport_bound(-1, 1, 1, 1), "kl must"),
        (lambda: theory.early_stopping_bound(OU(), 0.1, 1, 0.5, 1), "p must be at least 1"),
    ],
)
def test_bounds_refuse_what_they_do_not_cover(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("n", [10**9, 10**15, 10**18])
def test_the_minimax_bound_reaches_its_limit_at_any_large_n(n):
    assert theory.minimax_lower_bound(n, 2) * n**0.5 == pytest.approx(math.exp(-0.5) / 4, rel=1e-4)


def test_a_sample_moment_of_high_order_does_not_overflow():
    assert sample_moment(torch.tensor([0.0, 1e20]), 50) == pytest.approx(1e20 * 0.5**0.02)
