import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from diffint.diffusion import OU, EmpiricalScore, GaussianScore, partition, sample, truncate
from diffint.geometry import measure, wasserstein
from diffint.theory import TERMS, DiagonalGaussian, error_budget, gaussian_budget


def powers(low, high):
    return st.floats(low, high).map(lambda power: 10**power)


def vectors(entries):
    return st.lists(entries, min_size=2, max_size=2)


laws = st.builds(DiagonalGaussian, vectors(st.floats(-3, 3)), vectors(st.just(0.0) | powers(-2, 1)))
processes = st.builds(OU, powers(-2, 0.3)) | st.builds(OU.linear, powers(-2, 0.3), powers(-2, 0.3))
grids = st.builds(partition, st.floats(0.5, 8), powers(-4, -1), st.floats(0.03, 0.4))


def draws(law, n=300):
    """Even quantiles in each coordinate, paired the same way for every law."""
    z = stats.norm.ppf((np.arange(n) + 0.5) / n)
    z = np.stack([z, np.random.default_rng(0).permutation(z)], axis=1)
    return law.mean + np.sqrt(law.variance) * z


@given(laws, laws, processes, grids)
def test_lemma_29(data, learned, ou, grid):
    for guess in (data, learned):
        kl = data.noised(ou, grid[0].item()).kl(guess.sampled(ou, grid))
        assert kl <= sum(gaussian_budget(data, ou, grid, 1, learned=guess).kl.values())


@given(laws, laws, laws, processes, grids, powers(-0.5, 1.5))
def test_lemma_14(data, fitted, learned, ou, grid, R):
    budget = gaussian_budget(data, ou, grid, R, fitted=fitted, learned=learned)
    generated = learned.sampled(ou, grid)
    assert wasserstein(draws(data), truncate(draws(generated), R), 2) <= sum(budget.bound.values())
    assert data.w2(generated) <= sum(budget.measured.values())
    for term in ("early stopping", "truncation"):
        assert budget.measured[term] <= budget.bound[term] * (1 + 1e-9)


def test_gaussian_truncation_against_draws():
    data, ou = DiagonalGaussian([1, 0, -0.5], [1, 2, 0]), OU()
    law = data.noised(ou, 0.1)
    y = torch.tensor(np.random.default_rng(0).normal(law.mean, law.variance**0.5, (400_000, 3)))
    for R in (0.01, 1, 3):
        cost = (y - truncate(y, R)).square().sum(1).mean().sqrt().item()
        measured = gaussian_budget(data, ou, [0.1, 1], R).measured["truncation"]
        assert measured == pytest.approx(cost, rel=0.01)


def test_monte_carlo_agrees_with_the_exact_budget_for_a_point(device):
    ou, grid = OU.linear(0.5, 1.5), partition(1.5, 0.01, 0.3)
    point, wrong = DiagonalGaussian([2], [0]), DiagonalGaussian([2.2], [0.05])
    exact = gaussian_budget(point, ou, grid, R=2.1, learned=wrong)
    x = torch.tensor([[2.0]], dtype=torch.float64, device=device)
    score = GaussianScore(x[0] + 0.2, 0.05, ou)
    simulated = error_budget(score, x, x, grid, R=2.1, p=2, paths=20_000)
    assert simulated.kl == pytest.approx(exact.kl, rel=0.03)
    assert simulated.bound == pytest.approx(exact.bound, rel=0.02)
    for term in ("early stopping", "initialisation", "score"):
        assert simulated.measured[term] == pytest.approx(exact.measured[term], rel=0.05)
    # Its stand-in for the continuous process keeps an eighth of the error.
    expected = 7 / 8 * exact.measured["discretisation"]
    assert simulated.measured["discretisation"] == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize(
    ("term", "change"),
    [
        ("generalisation", {}),
        ("early stopping", {"delta0": 0.3}),
        ("truncation", {"R": 2}),
        ("initialisation", {"T": 0.05}),
        ("score", {"shift": 1.0}),
    ],
)
def test_one_knob_makes_one_term_take_over(term, change):
    knobs = {"T": 5, "delta0": 1e-3, "R": 10, "shift": 0.0} | change
    law, ou = measure("sphere", 1, 2), OU()
    x, fresh = law.sample(16, seed=0) + 2, law.sample(300, seed=1) + 2
    score, grid = (
        EmpiricalScore(x + knobs["shift"], ou),
        partition(knobs["T"], knobs["delta0"], 0.4),
    )
    budget = error_budget(score, x, fresh, grid, knobs["R"], paths=200)
    assert budget.largest == term
    assert wasserstein(fresh, sample(score, grid, 300, R=knobs["R"])) < sum(budget.bound.values())
    assert (budget.kl["score"] > 0) == (term == "score")
    assert all(name in repr(budget) for name in TERMS)


def test_bad_arguments_name_their_cause():
    x = torch.zeros(3, 2)
    good = {"score": EmpiricalScore(x, OU()), "x": x, "fresh": x, "grid": [0.1, 1], "R": 1}
    for change, message in [
        ({"score": len}, "score must"),
        ({"fresh": torch.zeros(3, 5)}, "fresh must"),
        ({"grid": [0, 1]}, r"grid\[0\] must"),
        ({"q": 1}, "q must be above p"),
    ]:
        with pytest.raises(ValueError, match=message):
            error_budget(**good | change)
