import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytorch_fid import fid_score
from sklearn.metrics.pairwise import polynomial_kernel

import diffint as di
from diffint.experiment import kernel_distance, memorisation_ratio
from diffint.experiment.metrics import denoising_loss


def with_moments(mean, factor, n, rng):
    """Points whose sample mean and covariance are exactly `mean` and factor·factorᵀ."""
    z = rng.normal(size=(n, len(mean)))
    return mean + np.linalg.qr(z - z.mean(0))[0] * (n - 1) ** 0.5 @ factor.T


@given(st.integers(1, 12), st.integers(0, 1000))
def test_frechet_distance_is_the_closed_form_for_commuting_gaussians(D, seed):
    rng = np.random.default_rng(seed)
    (m1, m2), (s1, s2) = rng.normal(size=(2, D)), rng.uniform(0, 3, (2, D))
    rotation = np.linalg.qr(rng.normal(size=(D, D)))[0]
    a, b = with_moments(m1, rotation * s1, 30, rng), with_moments(m2, rotation * s2, 50, rng)
    assert di.frechet_distance(a, b) == pytest.approx(((m1 - m2) ** 2 + (s1 - s2) ** 2).sum())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("n", "m", "D"), [(500, 300, 64), (700, 400, 300), (40, 300, 64), (50, 50, 128)]
)
def test_frechet_distance_matches_pytorch_fid(n, m, D, device, monkeypatch):
    # pytorch-fid passes `disp`, which newer SciPy has dropped.
    root = scipy.linalg.sqrtm
    monkeypatch.setattr(scipy.linalg, "sqrtm", lambda a, disp: (root(a), None))
    rng = np.random.default_rng(0)
    a, b = (np.abs(rng.normal(size=(k, D)) @ rng.normal(size=(D, D))) for k in (n, m))
    theirs = fid_score.calculate_frechet_distance(a.mean(0), np.cov(a.T), b.mean(0), np.cov(b.T))
    monkeypatch.delattr(scipy.linalg, "sqrtm")
    assert di.frechet_distance(torch.tensor(a, device=device), b) == pytest.approx(theirs, rel=1e-6)


@given(st.sampled_from([(20, 2048, 20), (300, 40, 5)]), st.integers(0, 1000))
def test_frechet_distance_of_a_singular_set_to_itself_is_zero(sizes, seed):
    (n, D, rank), rng = sizes, np.random.default_rng(seed)
    a = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, D))
    assert 0 <= di.frechet_distance(a, a[::-1]) < 1e-9 * a.var(0).sum()


def test_kernel_distance_matches_scikit_learns_kernel():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(1100, 6)), rng.normal(size=(40, 6)) + 0.5
    within = [polynomial_kernel(x)[~np.eye(len(x), dtype=bool)].mean() for x in (a, b)]
    assert kernel_distance(a, b) == pytest.approx(sum(within) - 2 * polynomial_kernel(a, b).mean())


def test_memorisation_ratio_tells_copies_from_new_points():
    training, held_out, new = np.random.default_rng(0).normal(size=(3, 500, 5))
    assert memorisation_ratio(training[:50], training, held_out) == 0
    assert memorisation_ratio(new, training, held_out) == pytest.approx(1, abs=0.1)


def test_denoising_loss_of_a_standard_gaussian_is_the_mean_of_m_squared():
    ou, grid = di.OU(), di.partition(3, 0.01, 0.3)
    points = torch.from_numpy(np.random.default_rng(0).normal(size=(4000, 10)))
    loss = denoising_loss(di.GaussianScore(np.zeros(10), 1, ou), points, grid, seed=1)
    assert loss == pytest.approx((ou.mean_scale(grid[1:]) ** 2).mean().item(), rel=0.02)


@pytest.mark.parametrize(
    ("a", "cause"), [(np.ones((1, 2)), "at least 2"), (np.ones((5, 3)), "must match")]
)
def test_bad_features_are_refused(a, cause):
    with pytest.raises(ValueError, match=cause):
        di.frechet_distance(a, np.ones((5, 2)))
