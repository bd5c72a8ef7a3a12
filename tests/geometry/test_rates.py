import math

import numpy as np
import pytest
from scipy import stats

from diffint.geometry import fit_rate, measure, measure_rate

SIZES = np.array([16, 32, 64, 128, 256, 512])


@pytest.mark.parametrize("d", [3, 4, 6, 8])
def test_the_slope_reads_the_dimension_of_a_sphere(d):
    assert measure_rate(measure("sphere", d), repeats=3).dimension == pytest.approx(d, rel=0.15)


@pytest.mark.parametrize("d", [3, 8])
def test_the_slope_ignores_the_ambient_dimension(d):
    low, high = (
        measure_rate(measure("sphere", d, D, curved=True), repeats=2, reference=2048).dimension
        for D in (64, 1024)
    )
    assert high == pytest.approx(low, rel=0.1)


def test_a_data_set_reads_like_its_measure(device):
    rate = measure_rate(measure("sphere", 4).sample(3000).to(device))
    assert rate.dimension == pytest.approx(4, rel=0.15)
    assert rate.floor < rate.means.min()


def test_the_interval_covers_the_true_slope_95_times_in_100():
    rng = np.random.default_rng(0)
    spread = np.linspace(0.2, 0.02, 6)[:, None]
    errors = SIZES[:, None] ** -0.25 * (1 + spread * rng.normal(size=(600, 6, 4)))
    intervals = np.array([fit_rate(SIZES, trial).interval for trial in errors])
    assert np.mean((intervals[:, 0] < -0.25) & (intervals[:, 1] > -0.25)) == pytest.approx(
        0.95, 0.03
    )


def test_single_runs_get_the_interval_of_a_regression():
    errors = SIZES**-0.2 * np.random.default_rng(0).uniform(0.9, 1.1, 6)
    line = stats.linregress(np.log(SIZES), np.log(errors))
    expected = stats.t.interval(0.95, 4, line.slope, line.stderr)
    assert fit_rate(SIZES, errors).interval == pytest.approx(expected)


def test_sizes_on_the_floor_are_left_out():
    rate = fit_rate(SIZES, np.maximum(SIZES**-0.5, 0.1), floor=0.1)
    assert rate.fitted.tolist() == [True] * 3 + [False] * 3
    assert rate.dimension == pytest.approx(2)
    assert rate.line(64) == pytest.approx(1 / 8)


def test_an_error_that_does_not_fall_has_no_finite_dimension():
    assert fit_rate([10, 10, 20, 20], [1.0, 1.1, 1.2, 1.3]).dimension == math.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit_rate(SIZES, np.ones(6), floor=1.0), "clear of the floor"),
        (lambda: fit_rate(SIZES, np.ones(5)), "a row for each"),
        (lambda: fit_rate([0, 1], [1, 1]), "sizes must be whole"),
        (lambda: fit_rate([1, 2], [1, -1]), "negative"),
        (lambda: measure_rate(np.ones((30, 2))), "128 points"),
        (lambda: measure_rate(np.ones((300, 2)), reference=200), "at most half"),
        (lambda: measure_rate(measure("cube", 2), [8, 5000]), "below reference"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
