import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from diffint.geometry import (
    cover,
    covering_number,
    intrinsic_dimension,
    lower_wasserstein_dimension,
    measure,
    minkowski_dimension,
    packing_number,
)


@given(
    st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=7),
    st.sampled_from([0.5, 1, 1.5, 2, 3]),
)
def test_the_bounds_hold_the_exact_numbers(points, epsilon):
    x = np.array(points, float)
    subsets = [s for size in range(len(x)) for s in itertools.combinations(range(len(x)), size + 1)]
    packing = max(
        len(s) for s in subsets if (cdist(x[[*s]], x[[*s]], "chebyshev") < epsilon).sum() == len(s)
    )
    balls = [set(s) for s in subsets if np.ptp(x[[*s]], axis=0).max() < 2 * epsilon]
    left, covering = {frozenset(range(len(x)))}, 0
    while frozenset() not in left:
        left, covering = {rest - ball for rest in left for ball in balls}, covering + 1
    low, high = covering_number(x, epsilon)
    assert low <= covering <= high
    low, high = packing_number(x, epsilon)
    assert low <= packing <= high


def test_open_balls_do_not_reach_their_boundary():
    grid = np.indices((20, 20)).reshape(2, -1).T
    assert covering_number(grid, 1)[1] == 400
    assert covering_number(grid, 1.01)[1] <= 100


@pytest.mark.parametrize("tau", [0.2, 0.02])
def test_a_cover_is_a_packing_that_holds_its_mass_on_fresh_points(device, tau):
    mu = measure("student", 2, 5)
    found = cover(mu.sample(10_000).to(device), 0.4, tau)
    assert found.resolved
    assert found.centres.device.type == device.type
    centres = found.centres.cpu()
    assert torch.pdist(centres, math.inf).min() >= 0.4
    missed = (cdist(mu.sample(10_000, seed=1), centres, "chebyshev").min(1) >= 0.4).mean()
    assert tau / 2 < missed < tau + 3 * math.sqrt(tau / 5000)


def test_a_cover_that_fails_on_held_out_points_says_so():
    found = cover(measure("cube", 10).sample(500), 0.1)
    assert not found.resolved
    assert "at least 250 balls" in repr(found)


@pytest.mark.parametrize("estimator", [lower_wasserstein_dimension, minkowski_dimension])
@pytest.mark.parametrize(("name", "d"), [("sphere", 1), ("sphere", 4), ("torus", 3), ("cantor", 2)])
def test_slopes_read_the_dimension(estimator, name, d):
    found = estimator(measure(name, d).sample(20_000))
    assert found.value == pytest.approx(measure(name, d).dimension, rel=0.1)
    assert found.resolved


def test_the_slope_ignores_units_and_copies():
    x = measure("sphere", 2).sample(4000, dtype=torch.float64)
    moved = intrinsic_dimension(1e-8 * x.repeat(2, 1) + 1e-3, "covering")
    assert moved.value == pytest.approx(intrinsic_dimension(x, "covering").value)


@pytest.mark.parametrize(
    ("mu", "n"),
    [
        (measure("sphere", 20), 3000),
        (measure("sphere", 6, 32, curved=True), 5000),
        (measure("sphere", 2), 10),
        (measure("student", 3), 20_000),
    ],
)
def test_an_unresolved_slope_gets_a_lower_bound(mu, n):
    found = minkowski_dimension(mu.sample(n))
    assert not found.resolved
    assert found.interval[0] <= mu.minkowski_dimension <= found.interval[1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cover([0.0, 1.0], 0), "epsilon must be"),
        (lambda: cover([0.0, 1.0], 1, tau=1), "tau must be below 1"),
        (lambda: cover([0.0], 1), "at least 2 points"),
        (lambda: covering_number(np.arange(200_001), 1), "at most 200,000"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
