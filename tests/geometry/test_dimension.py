import functools
import math

import numpy as np
import pytest
import skdim
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from diffint.geometry import (
    intrinsic_dimension,
    local_dimensions,
    measure,
    neighbourhoods,
    upper_wasserstein_dimension,
    wasserstein_dimension,
)

ESTIMATORS = {
    "mle": intrinsic_dimension,
    "twonn": lambda x: intrinsic_dimension(x, "twonn"),
    "wasserstein": wasserstein_dimension,
}


@functools.cache
def searched(name, d, **fields):
    return neighbourhoods(measure(name, d, **fields).sample(20_000))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("d", "side"), [(2, 30), (2, 100), (3, 25)])
def test_ties_on_a_grid_do_not_inflate_the_mle(d, side, dtype):
    found = intrinsic_dimension(
        torch.cartesian_prod(*d * [torch.linspace(0, 1, side, dtype=dtype)])
    )
    assert found.value == pytest.approx(d, rel=0.1)
    assert found.resolved


@pytest.mark.parametrize(("d", "side"), [(1, 2000), (2, 40), (3, 12)])
def test_twonn_refuses_a_shaken_grid(d, side):
    grid = np.indices([side] * d).reshape(d, -1).T
    x = grid + 0.01 * np.random.default_rng(0).normal(size=grid.shape)
    with pytest.raises(ValueError, match="as on a grid"):
        intrinsic_dimension(x, "twonn")


def test_rounding_that_hides_noise_is_reported():
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 2 * np.pi, 3000)
    noisy = np.c_[np.cos(angle), np.sin(angle), 0 * angle] + 0.01 * rng.normal(size=(3000, 3))
    for estimator in (intrinsic_dimension, wasserstein_dimension):
        assert "rises" in str(estimator(noisy))
        assert " tie" not in str(estimator(noisy))
        assert "noise was not checked for" in str(estimator(noisy.round(2)))


def test_many_neighbours_read_a_large_grid_closely():
    grid = np.indices((100, 100)).reshape(2, -1).T
    assert abs(intrinsic_dimension(grid, k=100).value - 2) < 0.1


def test_agrees_with_scikit_dimension_on_its_benchmark_manifolds():
    manifolds = skdim.datasets.BenchmarkManifolds(random_state=0).generate(n=1000)
    assert len(manifolds) > 20
    for name, x in manifolds.items():
        for method, peer in (("mle", skdim.id.MLE()), ("twonn", skdim.id.TwoNN())):
            expected = peer.fit(x).dimension_
            assert intrinsic_dimension(x, method).value == pytest.approx(expected, rel=1e-4), name


def test_local_dimensions_agree_with_scikit_dimension():
    x = measure("swiss-roll", 2).sample(500, dtype=torch.float64)
    expected = skdim.id.MLE().fit(x.numpy()).dimension_pw_
    np.testing.assert_allclose(local_dimensions(torch.cat([x, x[:9]])), [*expected, *expected[:9]])


@pytest.mark.parametrize("name", ["sphere", "torus"])
@pytest.mark.parametrize("d", [3, 4])
def test_the_wasserstein_dimension_of_a_manifold(name, d):
    found = wasserstein_dimension(searched(name, d), p=1, q=4)
    assert found.value == pytest.approx(d, rel=0.1)
    assert found.resolved


@pytest.mark.parametrize(("p", "q"), [(1, 4), (2, 8)])
def test_a_curve_sits_on_the_floor(p, q):
    found = wasserstein_dimension(searched("swiss-roll", 1), p, q)
    assert found.value == pytest.approx(2 * p, abs=0.15)
    assert "floor" in repr(found)


def test_a_heavy_tail_raises_the_wasserstein_dimension():
    student = searched("student", 3)
    values = [wasserstein_dimension(student, 1, q).value for q in (2, 3, 4, 8)]
    assert values[2] == pytest.approx(4.45, rel=0.15)
    assert values[2] >= wasserstein_dimension(searched("gaussian", 3)).value + 0.5
    assert (np.diff([*values, upper_wasserstein_dimension(student).value]) < 0).all()


@pytest.mark.parametrize("name", ESTIMATORS)
@settings(max_examples=6)
@given(scale=st.sampled_from([1e-8, 3.7, 1e8]), shift=st.floats(-1e6, 1e6), D=st.integers(3, 20))
def test_units_and_origin_do_not_matter(name, scale, shift, D):
    x = measure("student", 3, D).sample(1000, dtype=torch.float64)
    plain, moved = ESTIMATORS[name](x), ESTIMATORS[name](scale * (x + shift))
    assert moved.value == pytest.approx(plain.value, rel=1e-6)
    assert moved.scales == pytest.approx([scale * s for s in plain.scales], rel=1e-6)


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("jitter", [0, 1e-7, 1e-3])
@pytest.mark.parametrize(("share", "copies"), [(0.1, 1), (1, 1), (1, 4)])
def test_copies_are_left_out_and_reported(name, jitter, share, copies):
    x = measure("sphere", 5).sample(800, dtype=torch.float64)
    extra = x[: int(share * 800)].repeat(copies, 1)
    extra += jitter * measure("cube", 6).sample(len(extra))
    found = ESTIMATORS[name](torch.cat([x, extra]))
    assert found.value == pytest.approx(ESTIMATORS[name](x).value, rel=0.01)
    assert "copies" in repr(found)


@pytest.mark.parametrize("mu", [measure("finite", 3, 30), measure("atoms", 1)])
def test_atoms_have_dimension_zero(mu):
    x = mu.sample(2000)
    assert [estimator(x).value for estimator in ESTIMATORS.values()] == [0, 0, 2]
    assert "finite set" in repr(intrinsic_dimension(x, "covering"))
    assert not local_dimensions(x).any()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_one_wild_outlier_changes_little(name, device):
    x = measure("sphere", 4, 12).sample(2000).to(device)
    x[0] = 1e12
    assert ESTIMATORS[name](x).value == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize(
    ("mu", "n"),
    [
        (measure("sphere", 30), 2000),
        (measure("sphere", 5, 100), 30),
        (measure("sphere", 8, 64, curved=True), 1000),
        (measure("sphere", 3, 8, noise=0.05), 5000),
    ],
    ids=["high", "few", "curved", "noisy"],
)
def test_an_unresolved_dimension_gets_a_lower_bound(name, mu, n):
    found = ESTIMATORS[name](mu.sample(n))
    assert not found.resolved
    assert 0 <= found.interval[0] <= mu.dimension < found.interval[1] == math.inf
    assert "at least" in repr(found)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_interval_matches_the_scatter_between_samples(name):
    found = [ESTIMATORS[name](measure("student", 3).sample(1500, seed)) for seed in range(40)]
    values, (low, high) = [f.value for f in found], np.transpose([f.interval for f in found])
    assert np.mean((low <= np.mean(values)) & (np.mean(values) <= high)) >= 0.9
    assert np.median(high - low) < 2.5 * (2 * 1.96 * np.std(values))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: intrinsic_dimension(np.eye(9), "pca"), "method must be one of"),
        (lambda: intrinsic_dimension(np.eye(9)), "more than k = 20 distinct"),
        (lambda: intrinsic_dimension(np.eye(9), k=1), "k must be"),
        (lambda: intrinsic_dimension(np.eye(30)), "equally far"),
        (lambda: intrinsic_dimension(np.indices((20, 20)).reshape(2, -1).T, "twonn"), "grid"),
        (lambda: intrinsic_dimension(searched("sphere", 3), k=30), "at least 30 neighbours"),
        (lambda: intrinsic_dimension(searched("sphere", 3), "covering"), "points themselves"),
        (lambda: wasserstein_dimension(np.eye(9), p=2, q=2), "q must be above p"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("n", [8, 12, 25])
def test_a_tiny_sample_gets_an_interval_that_holds_its_estimate(n):
    for seed in range(100):
        x = np.random.default_rng(seed).normal(size=(n, 9))
        found = intrinsic_dimension(neighbourhoods(x, k=min(20, n - 1)), "twonn")
        assert 0 <= found.interval[0] <= found.value <= found.interval[1]
