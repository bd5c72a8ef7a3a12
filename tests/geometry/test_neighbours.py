import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from diffint import processor
from diffint.geometry import nearest_neighbours, neighbours, ranking, wasserstein
from diffint.geometry.pairs import PRECISIONS, distinct, lowest
from diffint.geometry.selection import GROUP, smallest

TRAPS = {
    "plain": lambda x: x,
    "shifted": lambda x: x + 1e6,
    "tiny": lambda x: x * 1e-30,
    "huge": lambda x: x * 1e30,
    "ties": lambda x: (x > 0) * 1.0,
    "counts": lambda x: np.round(x * x) + 1000,
    "large counts": lambda x: np.round(x) + 3000 * (np.arange(len(x)) % 3)[:, None],
    "denormal": lambda x: x * 1e-43,
    "copies": lambda x: x[np.arange(len(x)) % 7],
    "near-copies": lambda x: x[np.arange(len(x)) % 7] + 1e-9 * x,
    "far clusters": lambda x: x + 1e9 * (np.arange(len(x)) % 2)[:, None],
    "outlier": lambda x: np.vstack([x[:-1], 1e25 * x[-1:]]),
}


@pytest.mark.parametrize("trap", TRAPS)
@given(
    n=st.integers(8, 400),
    D=st.sampled_from([1, 3, 9, 40, 70]),
    k=st.integers(1, 4),
    dtype=st.sampled_from([np.float32, np.float64]),
    split=st.booleans(),
)
def test_equals_brute_force(trap, n, D, k, dtype, split):
    points = TRAPS[trap](np.random.default_rng(n).normal(size=(n, D))).astype(dtype)
    x, y = (points[: n // 3], points[n // 3 :]) if split else (points, None)
    table = cdist(x, y) if split else cdist(x, x) + np.diag(np.full(n, np.inf))
    distances, indices = (part.numpy() for part in nearest_neighbours(x, y, k))
    np.testing.assert_allclose(distances, np.sort(table)[:, :k], rtol=1e-10)
    np.testing.assert_allclose(distances, np.take_along_axis(table, indices, 1), rtol=1e-10)
    assert all(len(set(row)) == k for row in indices)


@pytest.mark.parametrize("trap", ["plain", "shifted", "near-copies", "far clusters"])
def test_wide_points_of_which_half_the_pairs_are_worked_out(trap):
    x = TRAPS[trap](np.random.default_rng(0).normal(size=(601, 512)))
    expected = np.sort(cdist(x, x))[:, 1:4]
    np.testing.assert_allclose(nearest_neighbours(x, k=3).distances, expected, rtol=1e-10)


@pytest.fixture
def scans(monkeypatch):
    """The precision of each scan, and the number of pairs in it."""
    made = []

    def record(x, y, k, precision, unit):
        made.append((precision, len(x) * len(y)))
        return lowest(x, y, k, precision, unit)

    monkeypatch.setattr(ranking, "lowest", record)
    return made


def clustered(rng, n, D, widths, branches):
    """Clusters within clusters, each level as wide as the next of `widths`."""
    x, labels = rng.normal(size=(n, D)) * widths[-1], np.zeros(n, int)
    for width in widths[:-1]:
        labels = branches * labels + rng.integers(branches, size=n)
        x += width * rng.normal(size=(labels.max() + 1, D))[labels]
    return x


@given(
    exponents=st.lists(st.integers(1, 5), min_size=1, max_size=3),
    branches=st.integers(2, 9),
    k=st.sampled_from([1, 5, 40]),
    split=st.booleans(),
    seed=st.integers(0, 999),
)
def test_clusters_within_clusters_equal_brute_force(exponents, branches, k, split, seed):
    rng = np.random.default_rng(seed)
    points = clustered(rng, 1200, 10, 10.0 ** -np.cumsum([0, *exponents]), branches)
    x, y = (points[:800], points[800:]) if split else (points, None)
    table = cdist(x, y) if split else cdist(x, x) + np.diag(np.full(len(x), np.inf))
    distances, indices = (part.numpy() for part in nearest_neighbours(x, y, k))
    np.testing.assert_allclose(distances, np.sort(table)[:, :k], rtol=1e-10)
    np.testing.assert_allclose(distances, np.take_along_axis(table, indices, 1), rtol=1e-10)


def test_a_ball_holds_all_that_its_queries_can_reach():
    """A line has no gaps to cut at, so every ball splits some point's neighbours."""
    x = torch.arange(2000.0, dtype=torch.float64)[:, None]
    reach = torch.full((2000,), 5.0, dtype=torch.float64)
    balls = list(ranking._clusters(x, x, torch.arange(2000), reach, 16))
    assert sum(len(queries) for queries, _, _ in balls) > 1500
    for queries, points, _ in balls:
        wanted = (cdist(x[queries], x) <= 5).any(0).nonzero()[0]
        assert np.isin(wanted, points).all()


@pytest.mark.parametrize("width", [1e-9, 1e-12])
def test_tight_clusters_are_scanned_one_by_one(device, scans, width):
    x = clustered(np.random.default_rng(0), 1500, 20, [1, width], 5)
    found = nearest_neighbours(torch.tensor(x, device=device), k=3)
    np.testing.assert_allclose(found.distances.cpu(), np.sort(cdist(x, x))[:, 1:4], rtol=1e-10)
    assert [precision for precision, _ in scans] == [torch.float32] * 6
    assert sum(pairs for _, pairs in scans) < 1.3 * 1500**2


def test_ties_between_whole_numbers_need_no_second_scan(device, scans):
    x = 1.0 * (np.random.default_rng(0).random((900, 30)) < 0.2)
    found = nearest_neighbours(torch.tensor(x, device=device), k=10)
    np.testing.assert_allclose(found.distances.cpu(), np.sort(cdist(x, x))[:, 1:11], rtol=1e-10)
    assert len(scans) == 1


@given(
    groups=st.integers(1, 200),
    k=st.integers(1, GROUP),
    levels=st.sampled_from([1, 3, 300, 10**6]),
    seed=st.integers(0, 999),
)
def test_the_smallest_of_each_row_equal_a_sort(groups, k, levels, seed):
    values = np.random.default_rng(seed).integers(levels, size=(9, GROUP * groups)).astype("f4")
    values[0, 1:] = np.inf
    found = smallest(torch.from_numpy(values), k).numpy()
    assert (np.sort(np.take_along_axis(values, found, 1)) == np.sort(values)[:, :k]).all()
    assert all(len(set(row)) == k for row in found)


@pytest.mark.parametrize("shape", [(2,), (3, 8, 8)])
def test_finds_the_image_that_was_copied(device, shape):
    images = torch.rand(900, *shape, generator=torch.Generator().manual_seed(0)).to(device) + 100
    found = nearest_neighbours(images[5::9], images, k=2)
    assert found.indices.device == images.device
    assert found.indices[:, 0].tolist() == list(range(5, 900, 9))
    assert (found.distances[:, 0] == 0).all()
    assert (found.distances[:, 1] > 0).all()


@pytest.mark.parametrize(("n", "D"), [(2100, 70), (4200, 70), (2100, 520)])
@pytest.mark.parametrize("intel", [False, True])
def test_long_rows_across_several_tiles(n, D, intel, monkeypatch):
    monkeypatch.setattr(processor, "is_intel", lambda: intel)
    x = np.random.default_rng(0).normal(size=(n, D))
    expected = np.sort(cdist(x[::7], x))[:, 1:4]
    np.testing.assert_allclose(nearest_neighbours(x, k=3).distances[::7], expected, rtol=1e-10)


@pytest.mark.parametrize("copies", [20, 50])
@pytest.mark.parametrize("intel", [False, True])
def test_reduced_precision_set_by_the_caller_changes_nothing(device, copies, intel, monkeypatch):
    monkeypatch.setattr(processor, "is_intel", lambda: intel)
    x = torch.randn(500, 3, generator=torch.Generator().manual_seed(0)).repeat(1, copies).to(device)
    y = x.flip(1)
    expected, distance = nearest_neighbours(x, k=5), wasserstein(x, y)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(device.type, torch.bfloat16):
            found = nearest_neighbours(x, k=5)
        assert wasserstein(x, y) == pytest.approx(distance, rel=1e-9)
    finally:
        torch.set_float32_matmul_precision("highest")
    assert torch.equal(found.indices, expected.indices)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("power", [1, 2, 60, 200])
def test_a_scan_bounds_costs_from_below_however_small(device, precision, power):
    x, y = np.random.default_rng(0).normal(size=(2, 200, 3))
    costs = (cdist(x, y) / 30) ** power
    discount = np.median(costs, axis=0)
    x_, y_, discount_ = (torch.tensor(values, device=device) for values in (x, y, discount))
    bounds, _ = lowest(x_, y_, 1, precision, 30, power, discount_)
    least = (costs - discount).min(1)
    assert (bounds[:, 0].cpu().numpy() <= least + 1e-12 * np.abs(least)).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_distinct_rows_are_told_apart_despite_equal_checksums(device, dtype):
    x = torch.tensor([[1.0, 2], [2, 1], [1, 2], [0, -0.0], [0, 0]], dtype=dtype, device=device)
    kept, label = distinct(x)
    assert kept.tolist() == [0, 1, 3]
    assert label.tolist() == [0, 1, 0, 2, 2]


@pytest.mark.parametrize(("n", "D"), [(1, 1), (6, 1), (1, 4), (6, 4)])
def test_distinct_rows_of_a_transpose(n, D):
    x = (torch.arange(9.0, dtype=torch.float64) % 3).repeat(D, 1).T[:n]
    assert distinct(x)[1].tolist() == [row % 3 for row in range(n)]


def test_a_tree_holds_no_more_copies_than_can_be_neighbours(device, monkeypatch):
    def record(points, **options):
        sizes.append(len(points))
        return KDTree(points, **options)

    sizes = []
    monkeypatch.setattr(neighbours, "KDTree", record)
    x = torch.tensor([[0.0, 0], [0, 1]], device=device).repeat(500, 1)
    x[-1, 1] = 3
    found = nearest_neighbours(x, k=4)
    assert sizes == [11]
    assert found.distances.sum(0).tolist() == [2, 2, 2, 2]
    assert (found.indices != torch.arange(1000, device=device)[:, None]).all()


def test_a_scan_holds_no_more_copies_than_can_be_neighbours(device, scans):
    x = torch.eye(12, device=device)[:2].repeat(500, 1) / 3
    found = nearest_neighbours(x, k=4)
    assert not found.distances.any()
    assert sum(pairs for _, pairs in scans) == 1000 * 10
    assert torch.equal(x[found.indices], x[:, None].expand(-1, 4, -1))


def test_limits_are_refused():
    with pytest.raises(ValueError, match="k must be at most 2"):
        nearest_neighbours([0.0, 1.0, 2.0], k=3)
    with pytest.raises(ValueError, match="neighbours"):
        nearest_neighbours(torch.zeros(20_000), k=10_000)
    with pytest.raises(ValueError, match="pass a random subset"):
        nearest_neighbours(torch.zeros(1_000_001, 9))
