import math

import numpy as np
import pytest
import torch
from scipy import special, stats

from diffint.geometry import SHAPES, measure, solve_dimension


def member(name, **fields):
    return measure(name, 1 if name == "atoms" else 3, **fields)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize(("curved", "noise"), [(False, 0.0), (True, 0.0), (True, 0.3)])
def test_moments_match_a_sample(name, curved, noise):
    mu = member(name, D=9, curved=curved, noise=noise)
    for q in (1, 1.3) if name in ("atoms", "student") else (1, 4):
        powers = mu.sample(30_000, seed=1).double().norm(dim=1) ** q
        error = 4 * powers.std() / math.sqrt(len(powers)) + 1e-6
        assert abs(powers.mean() - mu.moment(q) ** q) < 1.2 * error


@pytest.mark.parametrize(
    ("mu", "q", "power", "tolerance"),
    [
        (measure("gaussian", 3, 50), 4, 15, 1e-6),
        (measure("gaussian", 3, noise=1.0), 4, 60, 1e-6),
        (measure("student", 3), 4, 125, 1e-6),
        (measure("student", 3, noise=2.0), 2, 17, 1e-6),
        (measure("atoms", 1), 2.5, 7 / 8 / (1 - 2**-0.5), 1e-6),
        (measure("torus", 4, 20, noise=0.1), 2, 1.2, 1e-6),
        (measure("cube", 5), 2, 5 / 12, 6e-3),
        (measure("cantor", 2), 2, 2 / 8, 6e-3),
    ],
)
def test_moments_match_closed_forms(mu, q, power, tolerance):
    assert mu.moment(q) ** q == pytest.approx(power, rel=tolerance)


def test_heavy_tails_have_their_laws():
    assert measure("student", 3).moment(5) == measure("atoms", 1).moment(3) == math.inf
    squares = measure("student", 3).sample(20_000).square().sum(1)
    assert stats.kstest(squares / 3, stats.f(3, 5).cdf).pvalue > 0.01
    atoms = measure("atoms", 1).sample(100_000)
    assert [(atoms >= 2**j).float().mean() * 8**j for j in range(3)] == pytest.approx([1] * 3, 0.08)


def test_cantor_dust_fills_the_right_boxes():
    x = measure("cantor", 2).sample(5000, dtype=torch.float64) + 0.5
    assert [len((x * 3**j).floor().unique(dim=0)) for j in (1, 2, 3)] == [4, 16, 64]


@pytest.mark.parametrize(
    ("mu", "minkowski", "star"),
    [
        (measure("sphere", 4, 64, curved=True), 4, 4),
        (measure("swiss-roll", 1), 1, 2),
        (measure("cantor", 5), 3.1546, 3.1546),
        (measure("mixture", 10), 10, 10),
        (measure("finite", 3), 0, 2),
        (measure("gaussian", 3), math.inf, 3),
        (measure("student", 3), math.inf, 4.4524),
        (measure("atoms", 1), math.inf, 2),
        (measure("sphere", 3, 8, noise=0.05), math.inf, 8),
    ],
)
def test_known_dimensions(mu, minkowski, star):
    assert mu.minkowski_dimension == pytest.approx(minkowski, abs=1e-4)
    assert mu.wasserstein_dimension(p=1, q=4) == pytest.approx(star, abs=1e-4)


@pytest.mark.parametrize(("k", "gamma", "p", "q"), [(3, 0.6, 1, 4), (1, 0.5, 2, 3), (7, 0, 1, 2)])
def test_the_solved_dimension_is_the_least_that_definition_6_allows(k, gamma, p, q):
    s = np.arange(2 * p + 1e-4, 30, 1e-4)
    allowed = k + gamma * s * p * q / ((q - p) * (s - 2 * p)) <= s
    assert solve_dimension(k, gamma, p, q) == pytest.approx(s[allowed][0], abs=2e-4)


@pytest.mark.parametrize("name", SHAPES)
def test_the_flat_embedding_is_an_isometry_and_seeds_repeat(name):
    state = torch.get_rng_state()
    small, large = (member(name, D=D).sample(50, 3, torch.float64) for D in (None, 40))
    torch.testing.assert_close(torch.pdist(small), torch.pdist(large))
    assert torch.equal(member(name).sample(50, 3), member(name).sample(50, 3))
    assert not torch.equal(member(name).sample(50, 3), member(name).sample(50, 4))
    assert torch.equal(torch.get_rng_state(), state)


def test_the_embedding_does_not_depend_on_the_seed():
    x = torch.cat([measure("sphere", 2, 30).sample(20, seed, torch.float64) for seed in range(3)])
    assert torch.linalg.matrix_rank(x) == 3


@pytest.mark.parametrize("D", [64, 1024])
def test_the_curved_embedding_spans_every_coordinate(D):
    x = measure("sphere", 4, D, curved=True).sample(D + 200, dtype=torch.float64)
    assert torch.linalg.matrix_rank(x - x.mean(0)) == D


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "ball", "d": 2}, "name must be one of"),
        ({"name": "sphere", "d": 0}, "d must be a whole number"),
        ({"name": "torus", "d": 3, "D": 5}, "D must be at least 6"),
        ({"name": "cube", "d": 3, "D": 3, "curved": True}, "D must be at least 4"),
        ({"name": "cube", "d": 3, "curved": "no"}, "curved must be"),
        ({"name": "cube", "d": 3, "noise": -1}, "noise must be"),
        ({"name": "cube", "d": 3, "tail": 2}, "no parameter 'tail'"),
        ({"name": "mixture", "d": 2}, "d must be above low"),
        ({"name": "atoms", "d": 2}, "d must be 1"),
        ({"name": "cantor", "d": 2, "ratio": 0.6}, "ratio must be"),
    ],
)
def test_bad_fields_are_named(fields, message):
    with pytest.raises(ValueError, match=message):
        measure(**fields)


@pytest.mark.parametrize("D", [5, 128, 1024, 3000])
@pytest.mark.parametrize("q", [0.5, 1, 4, 7.3, 100])
def test_moments_of_a_noisy_sphere_match_the_non_central_chi_squared(D, q):
    for noise in (1e-3, 0.016, 0.023, 0.1, 0.3, 5.0):
        law = stats.ncx2(D, noise**-2)
        # Gauss's rule, out to where the density has no weight even under the highest power.
        low, high = max(0, law.mean() - 12 * law.std()), law.mean() + 12 * law.std() + 4 * q
        places, weights = special.roots_legendre(600)
        radii = np.interp(places, [-1, 1], [low**0.5, high**0.5])
        mass = weights * radii * law.pdf(radii**2)
        expected = noise * radii[-1] * np.average((radii / radii[-1]) ** q, weights=mass) ** (1 / q)
        assert measure("sphere", 4, D, noise=noise).moment(q) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("tail", [0.02, 2.5, 4.0])
@pytest.mark.parametrize("share", [0.5, 0.99, 0.9999])
def test_moments_just_below_the_tail_index(tail, share):
    q = share * tail
    atoms = (1 - 2**-tail) / (1 - 2 ** (q - tail))
    student = tail ** (q / 2) * special.poch(1.5, q / 2) * special.poch(tail / 2, -q / 2)
    assert measure("atoms", 1, tail=tail).moment(q) ** q == pytest.approx(atoms, rel=1e-6)
    assert measure("student", 3, 7, tail=tail).moment(q) ** q == pytest.approx(student, rel=1e-6)


@pytest.mark.parametrize(("name", "d"), [("atoms", 1), ("student", 3)])
def test_a_tail_that_overflows_is_refused(name, d):
    with pytest.raises(ValueError, match=r"tail=0.02 gives points too large for torch.float32"):
        measure(name, d, tail=0.02).sample(1000)
