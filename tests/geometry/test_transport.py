from pathlib import Path

import numpy as np
import ot
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment, linprog
from scipy.spatial.distance import cdist

from diffint.geometry import dense as small
from diffint.geometry import simplex, transport_plan, wasserstein
from diffint.geometry.potentials import centred

KINDS = ["gaussian", "ties", "repeated", "heavy", "clusters", "near-copies", "collinear", "apart"]
CROWDED = ["specks", "wild", "collapsed"]


def clouds(kind, n, m, D, seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(n + m, D))
    if kind == "ties":
        points = rng.integers(0, 4, points.shape).astype(float)
    elif kind == "repeated":
        points = points[rng.integers(0, (n + m) // 3 + 1, n + m)]
    elif kind == "heavy":
        points /= rng.normal(size=(n + m, 1))
    elif kind == "clusters":
        points[:, 0] += 1e4 * rng.integers(0, 3, n + m)
    elif kind == "near-copies":
        points[n:] = points[np.arange(m) % n] + 1e-2 * points[n:]
    elif kind == "collinear":
        points = points[:, :1] * points[0]
    elif kind == "apart":
        points[n:] = 3 * points[n:] + 10
    elif kind == "specks":
        points = points[rng.integers(0, 5, n + m)] + 1e-8 * points
    elif kind == "wild":
        points *= 10 ** rng.uniform(-8, 8, (n + m, 1))
    elif kind == "collapsed":
        points[n:] = points[rng.integers(0, 3, m)] + 1e-7 * points[n:]
    return points[:n], points[n:]


def dense(x, y, p):
    costs = cdist(x, y) ** p
    scale = costs.max() or 1.0
    a, b = np.full(len(x), float(len(y))), np.full(len(y), float(len(x)))
    cost, log = ot.emd2(a, b, costs / scale, numItermax=10**9, log=True)
    assert log["result_code"] == 1
    return (scale * cost / a.sum()) ** (1 / p)


def check_plan(plan, x, y, p):
    source, target, mass = (part.cpu().numpy() for part in (plan.source, plan.target, plan.mass))
    assert mass.min() > 0
    np.testing.assert_allclose(np.bincount(source, mass, len(x)), 1 / len(x))
    np.testing.assert_allclose(np.bincount(target, mass, len(y)), 1 / len(y))
    lengths = np.linalg.norm(x[source] - y[target], axis=1)
    assert (mass @ lengths**p) ** (1 / p) == pytest.approx(plan.distance, rel=1e-12, abs=0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("least", "most"), [(1, 60), (80, 200), (480, 700)], ids=["few", "matrix", "search"]
)
@settings(max_examples=10)
@given(data=st.data())
def test_equals_the_dense_solver(kind, least, most, data):
    n = data.draw(st.integers(least, most))
    m = data.draw(st.just(n) | st.integers(least, most))
    D, p = data.draw(st.sampled_from([2, 1, 3, 12])), data.draw(st.sampled_from([1, 2, 1.5]))
    scale, shift = data.draw(st.sampled_from([(1, 0), (1e-8, 0), (1e8, 0), (1, 1e6)]))
    x, y = (scale * z + shift for z in clouds(kind, n, m, D, data.draw(st.integers(0, 999))))
    plan = transport_plan(x, y, p)
    assert plan.distance == pytest.approx(dense(x, y, p), rel=1e-9, abs=0)
    check_plan(plan, x, y, p)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=10)
@given(st.integers(40, 90), st.integers(2, 12), st.sampled_from([1, 2, 8]), st.integers(0, 999))
def test_lopsided_sizes_equal_the_dense_solver(kind, n, D, p, seed):
    x, y = clouds(kind, n, 601, D, seed)
    plan = transport_plan(x, y, p)
    # The oracle's own tolerance is absolute, and loses the cheapest edges at a large p.
    assert plan.distance <= dense(x, y, p) * (1 + 1e-9)
    check_plan(plan, x, y, p)


def test_a_guess_at_the_edges_is_used_only_if_it_is_optimal(monkeypatch):
    x, y = clouds("gaussian", 600, 70, 5, 0)
    expected = pytest.approx(dense(x, y, 1), rel=1e-9)
    with monkeypatch.context() as patch:
        patch.setattr(small, "_on_all_edges", lambda *_: pytest.fail("the guess was not enough"))
        assert wasserstein(x, y) == expected
    poor = small.Attempt(*simplex.staircase(np.full(600, 7.0), np.full(70, 60.0)), np.zeros(70))
    monkeypatch.setattr(small, "_on_edges", lambda *_: poor)
    assert wasserstein(x, y) == expected


def test_a_guess_that_falls_short_is_widened(monkeypatch):
    solve, rounds = small._on_edges, []
    monkeypatch.setattr(small, "_on_edges", lambda *given: rounds.append(1) or solve(*given))
    monkeypatch.setattr(small, "_on_all_edges", lambda *_: pytest.fail("the guess was not enough"))
    draws = np.random.default_rng(0).uniform(size=(6, 1800, 2))
    for x, y in ((points[:1600], points[1600:]) for points in draws):
        assert wasserstein(x, y) == pytest.approx(dense(x, y, 1), rel=1e-9)
    assert len(rounds) > len(draws)


@pytest.mark.parametrize("p", [1, 2])
def test_rows_that_crowd_the_same_columns_go_to_the_simplex(monkeypatch, p):
    monkeypatch.setattr(small, "linear_sum_assignment", lambda _: pytest.fail("assigned"))
    x, y = clouds("gaussian", 400, 400, 2, 0)
    costs = cdist(x, y + 3) ** p
    expected = costs[linear_sum_assignment(costs)].mean() ** (1 / p)
    plan = transport_plan(x, y + 3, p)
    assert plan.distance == pytest.approx(expected, rel=1e-9)
    check_plan(plan, x, y + 3, p)


@pytest.mark.parametrize("p", [1, 2])
def test_no_edges_are_guessed_if_the_columns_stay_out_of_balance(monkeypatch, p):
    monkeypatch.setattr(small, "_on_edges", lambda *_: pytest.fail("guessed in vain"))
    x, y = clouds("gaussian", 600, 70, 3, 0)
    x[:300, 0] += 30
    y[:32, 0] += 30
    assert wasserstein(x, y, p) == pytest.approx(dense(x, y, p), rel=1e-9)


@pytest.mark.parametrize("p", [1, 2])
def test_a_guess_that_cannot_carry_the_mass_still_gives_a_proved_plan(p):
    x, y = clouds("gaussian", 600, 70, 3, 0)
    x[:300, 0] += 30
    y[:10, 0] += 30
    flow = small.dense_flow(x, y, np.full(600, 7.0), np.full(70, 60.0), p)
    found = np.average(flow.length**p, weights=flow.mass) ** (1 / p)
    assert found == pytest.approx(dense(x, y, p), rel=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [1, 50, 600])
def test_a_set_is_at_zero_from_itself(kind, n):
    x = clouds(kind, n, 1, 3, 0)[0] + 1e6
    assert wasserstein(x, x[::-1]) == 0
    assert wasserstein(x, np.tile(x, (2, 1)), p=2) == 0


@pytest.mark.parametrize(("n", "m"), [(20, 20), (20, 33), (300, 300), (300, 451)])
@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("apart", [1e7, 1e12])
def test_balanced_far_clusters_are_solved_one_by_one(n, m, p, apart):
    """The dense solver loses these, so the oracle is each cluster alone."""
    (x1, y1), (x2, y2) = clouds("gaussian", n, m, 3, 1), clouds("gaussian", n, m, 3, 2)
    x2, y2 = x2 + apart, y2 + apart
    expected = ((dense(x1, y1, p) ** p + dense(x2, y2, p) ** p) / 2) ** (1 / p)
    found = wasserstein(np.vstack([x1, x2]), np.vstack([y1, y2]), p)
    assert found == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("p", "apart"), [(1.5, 1e12), (8, 1e3)])
def test_rounding_in_a_bound_never_passes_for_a_proof(p, apart):
    """Over many rows the bound's rounding adds up, and can lift it above a poor plan's cost."""
    rng = np.random.default_rng(0)
    for _ in range(150):
        share, centres = rng.integers(30, 300), apart * rng.normal(size=(2, 1, 2))
        x, y = (centres + rng.normal(size=(2, n, 2)) for n in (2 * share, 2))
        expected = np.mean([dense(*cluster, p) ** p for cluster in zip(x, y, strict=True)])
        assert wasserstein(np.vstack(x), np.vstack(y), p) ** p == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("n", [30, 500])
def test_near_copies_keep_their_digits(n):
    x, noise = clouds("gaussian", n, n, 20, 0)
    y = x + 1e-11 * noise
    expected = np.sqrt(((x - y) ** 2).sum(1).mean())
    assert wasserstein(x, y[::-1], p=2) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("p", [1, 2])
def test_near_copies_in_tight_pairs_are_told_apart(p):
    """Which twin goes to which is decided far below the costs between pairs."""
    x, y = clouds("gaussian", 120, 120, 2, 0)
    centres = np.repeat(clouds("gaussian", 60, 1, 2, 1)[0], 2, axis=0)
    x, y = centres + 1e-11 * x, centres + 1e-11 * y
    costs = [cdist(x[i : i + 2], y[i : i + 2]) ** p for i in range(0, 120, 2)]
    expected = (sum(min(pair.trace(), pair[::-1].trace()) for pair in costs) / 120) ** (1 / p)
    assert wasserstein(x, y, p) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("kind", "n", "D"),
    [("gaussian", 30, 2), ("gaussian", 490, 2), ("heavy", 490, 2), ("apart", 490, 3)],
)
@pytest.mark.parametrize("p", [8, 60, 400])
@pytest.mark.parametrize("seed", range(4))
def test_large_p_equals_an_assignment(kind, n, D, p, seed):
    x, y = clouds(kind, n, n, D, seed)
    found = wasserstein(x, y, p)
    with np.errstate(over="ignore"):
        costs = np.minimum((cdist(x, y) / found) ** p, 1e9)
    assert costs[linear_sum_assignment(costs)].mean() ** (1 / p) == pytest.approx(1, rel=1e-9)


def test_a_translate_is_at_the_length_of_the_shift():
    x = clouds("gaussian", 1500, 1, 2, 0)[0]
    for p in (1, 2):
        assert wasserstein(x, x[::-1] + np.array([3.0, 4.0]), p) == pytest.approx(5, rel=1e-9)


def test_a_line_is_sorted_at_any_size():
    x, y = clouds("heavy", 200_000, 70_001, 1, 0)
    expected = ot.wasserstein_1d(x[:, 0], y[:, 0], p=1)
    assert wasserstein(x[:, 0], y[:, 0]) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("n", "m"), [(40, 40), (40, 25), (200, 1600)])
def test_images_on_any_device_are_left_as_they_were(device, n, m):
    x, y = (torch.tensor(z, device=device).float() for z in clouds("repeated", n, m, 12, 0))
    before = x.clone()
    plan = transport_plan(x.view(n, 3, 2, 2).requires_grad_(), y.view(m, 3, 2, 2))
    assert plan.distance == pytest.approx(dense(x.cpu(), y.cpu(), 1), rel=1e-9)
    assert plan.mass.device == x.device
    assert torch.equal(x, before)


@pytest.fixture
def rounds(monkeypatch):
    """The rows and candidate edges of each sparse problem that is solved."""
    solved, solve = [], simplex._Search.solve

    def counted(search, known):
        solved.append((search.n, len(search.keys)))
        return solve(search, known)

    monkeypatch.setattr(simplex._Search, "solve", counted)
    return solved


def test_far_clusters_need_few_candidate_edges(rounds):
    x, y = clouds("clusters", 1500, 1500, 3, 0)
    assert wasserstein(x, y) == pytest.approx(dense(x, y, 1), rel=1e-9)
    assert max(edges for _, edges in rounds) <= 40 * 1500


@pytest.mark.parametrize("kind", CROWDED)
@settings(max_examples=6)
@given(st.sampled_from([1200, 400]), st.integers(2, 8), st.integers(1, 3), st.integers(0, 999))
def test_crowded_points_equal_an_assignment(kind, m, D, p, seed):
    x, y = clouds(kind, 1200, m, D, seed)
    costs = cdist(x, y).repeat(1200 // m, axis=1) ** p
    plan = transport_plan(x, y, p)
    expected = costs[linear_sum_assignment(costs)].mean() ** (1 / p)
    assert plan.distance == pytest.approx(expected, rel=1e-9, abs=0)
    check_plan(plan, x, y, p)


@pytest.mark.parametrize("kind", CROWDED)
@pytest.mark.parametrize("p", [2, 3])
def test_points_that_want_the_same_partners_are_placed_in_few_rounds(device, rounds, kind, p):
    wasserstein(*(torch.from_numpy(z).to(device) for z in clouds(kind, 2400, 2400, 2, 0)), p)
    assert 1 <= sum(n == 2400 for n, _ in rounds) <= 6


@pytest.mark.parametrize("seed", range(3))
def test_a_plan_between_near_copies_is_proved_in_few_rounds(rounds, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(2400, 2))
    y = x + 10 ** rng.uniform(-9, -1, (2400, 1)) * rng.normal(size=x.shape)
    assert wasserstein(x, y) == pytest.approx(dense(x, y, 1), rel=1e-9)
    assert 1 <= sum(n == 2400 for n, _ in rounds) <= 4


@given(st.integers(2, 6), st.integers(1, 6), st.integers(0, 999))
def test_centred_potentials_are_midway_between_two_linear_programs(n, m, seed):
    costs = np.random.default_rng(seed).random((n, m))
    plan, log = ot.emd(np.full(n, float(m)), np.full(m, float(n)), costs, log=True)
    rows, columns = np.indices((n, m)).reshape(2, -1)
    u, v = centred((rows, columns), costs.ravel(), plan.nonzero(), log["u"], log["v"])
    sums, used = np.hstack([np.eye(n)[rows], np.eye(m)[columns]]), plan.ravel() > 0
    optimal = sums, costs.ravel(), sums[used], costs.ravel()[used]
    highest, lowest = (
        linprog([0] * n + [sign] * m, *optimal, [(None, None)] * n + [limits] * m).x
        for sign, limits in ((-1, (None, 0)), (1, (0, None)))
    )
    expected = (highest + lowest) / 2
    np.testing.assert_allclose(u[:, None] + v, expected[:n, None] + expected[n:], atol=1e-7)


def test_classes_that_take_turns_all_reach_the_coarse_problem():
    labels = np.arange(1200) % 6
    x = torch.from_numpy(100 * labels[:, None] + np.random.default_rng(0).normal(size=(1200, 2)))
    weights = np.ones(1200)
    centres, merged = simplex._Search(x, x, weights, weights, 1, 1e3).coarsen(x, weights)
    classes = (centres[:, 0] / 100).round().long()
    assert np.bincount(classes, merged).tolist() == [200] * 6
    assert np.bincount(classes).min() > 20


@pytest.mark.parametrize("kind", ["gaussian", "apart", *CROWDED])
def test_dear_candidates_make_room_for_new_ones(monkeypatch, rounds, kind):
    monkeypatch.setattr(simplex, "_MAX_EDGES", 10**9)
    x, y = clouds(kind, 1500, 1500, 2, 0)
    wasserstein(x, y, 2)
    needed = max(edges for _, edges in rounds)
    rounds.clear()
    monkeypatch.setattr(simplex, "_MAX_EDGES", needed - 1)
    assert wasserstein(x, y, 2) == pytest.approx(dense(x, y, 2), rel=1e-9)
    assert max(edges for _, edges in rounds) < needed


def test_dropped_candidates_still_count_in_the_proof():
    x, y = clouds("gaussian", 300, 300, 2, 0)
    search = simplex._Search(torch.tensor(x), torch.tensor(y), np.ones(300), np.ones(300), 1, 1.0)
    flow = search.solve(search.start())
    search.scan_rows(np.arange(300), 12)
    search.keep_cheapest(400, flow)
    prices = cdist(x, y) - search.v
    prices.flat[search.keys] = np.inf
    assert len(search.keys) <= 1000
    assert (search.floor <= prices.min(1) + 1e-12).all()


@pytest.mark.parametrize("size", [1, 1e9])
def test_wrong_rough_potentials_do_not_change_the_answer(monkeypatch, size):
    def mislead(coarse):
        coarse.u = size * np.random.default_rng(0).normal(size=coarse.n)
        misled.append(coarse.n)

    misled = []
    monkeypatch.setattr(simplex._Search, "find_rough_potentials", mislead)
    x, y = clouds("gaussian", 900, 450, 3, 0)
    assert wasserstein(x, y) == pytest.approx(dense(x, y, 1), rel=1e-9)
    assert misled


def test_one_edge_off_by_rounding_does_not_hide_a_blunt_scan(monkeypatch):
    def rounded(search, known):
        flow = solve(search, known)
        search.u[0] += simplex.TOLERANCE * np.average(search.costs(flow.length), weights=flow.mass)
        return flow

    solve = simplex._Search.solve
    monkeypatch.setattr(simplex._Search, "solve", rounded)
    x, y = clouds("gaussian", 700, 700, 2, 0)
    x[-50:], y[-50:] = x[-50:] + 1e5, y[-50:] + 1e5  # too far for float32, but only a few rows
    costs = cdist(x, y)
    assert wasserstein(x, y) == pytest.approx(costs[linear_sum_assignment(costs)].mean(), rel=1e-9)


def test_an_unproved_plan_is_never_returned(monkeypatch):
    monkeypatch.setattr(simplex, "TOLERANCE", 1e-18)
    with pytest.raises(RuntimeError, match="proved optimal"):
        wasserstein(*clouds("gaussian", 30, 41, 2, 0))


@pytest.mark.parametrize(
    ("x", "y", "p", "message"),
    [
        ([[0.0, 1.0]], [[0.0]], 1, "same number of coordinates"),
        ([0.0], [1.0], 0.5, "p must be at least 1"),
        ([0.0], [1.0], np.inf, "p must be a finite"),
        ([np.nan], [1.0], 1, "x must be finite"),
        ([0.0], [], 1, "y must hold"),
        ([[0.0, 0.0]], [[1e200, 0.0]], 1, "rescale"),
        (np.arange(100_002.0).reshape(-1, 2), np.eye(9, 2), 1, "at most 50,000"),
    ],
)
def test_bad_input_is_named(x, y, p, message):
    with pytest.raises(ValueError, match=message):
        wasserstein(x, y, p)


def test_clouds_whose_plan_falls_into_many_separate_groups():
    # The same 500 sampler paths on two grids. A warm start alone cannot prove this plan.
    stored = np.load(Path(__file__).with_name("nearly_equal_clouds.npz"))
    costs = cdist(stored["x"], stored["y"])
    expected = costs[linear_sum_assignment(costs)].mean()
    assert wasserstein(stored["x"], stored["y"]) == pytest.approx(expected, rel=1e-9)
