"""`analyze` on measures whose dimension, tail and rate are known."""

import json
import math

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from sklearn.datasets import load_digits, make_blobs

import diffint as di
from diffint.analysis import analyze, measuring
from diffint.geometry import measure, nearest_neighbours, simplex

SPHERE = measure("sphere", 5, 100).sample(1000)


@pytest.fixture(scope="module")
def clean():
    return analyze(SPHERE)


def values(analysis):
    return [estimate.value for estimate in analysis.dimension.labelled().values()]


def said(analysis, words):
    return any(words in note for note in analysis.notes)


def test_a_sphere_reads_its_dimension(device):
    found = analyze(SPHERE.to(device))
    assert (found.n, found.D) == (1000, 100)
    assert [*values(found), found.rate.dimension] == pytest.approx([5] * 4, abs=0.6)
    assert [row.n for row in found.drift] == [125, 250, 500, 1000]
    assert found.moments.lower_bound
    # The factor must be the one that halves the fitted error.
    factor = found.halving["measured"].value
    assert found.rate.line(10 * factor) == pytest.approx(found.rate.line(10) / 2)


@pytest.mark.parametrize("clusters", [8, 15, 20])
def test_tight_clusters_are_read_though_small_subsets_cannot_be(clusters):
    x, _ = make_blobs(1000, 3, centers=clusters, cluster_std=0.01, random_state=0)
    found = analyze(x)
    assert found.dimension.mle.value == pytest.approx(3, abs=0.5)
    assert {row.n for row in found.drift} <= {250, 500, 1000}
    assert said(found, "The drift leaves out subsets")


def test_too_few_groups_of_near_copies_are_named_as_the_cause():
    x, _ = make_blobs(150, 3, centers=15, cluster_std=1e-4, random_state=0)
    with pytest.raises(ValueError, match="150 distinct points form only 15 tight groups"):
        analyze(x)


def test_every_format_gives_the_same_answer(tmp_path, clean):
    np.save(tmp_path / "x.npy", SPHERE.numpy())
    np.savez(tmp_path / "x.npz", points=SPHERE.numpy())
    torch.save(SPHERE, tmp_path / "x.pt")
    safetensors.torch.save_file({"points": SPHERE}, tmp_path / "x.safetensors")
    pd.DataFrame(SPHERE.numpy()).to_csv(tmp_path / "x.csv")
    np.savetxt(tmp_path / "x.tsv", SPHERE.numpy(), delimiter="\t")
    for path in tmp_path.iterdir():
        found = analyze(path)
        assert values(found) == pytest.approx(values(clean), rel=1e-5)
        assert found.rate.slope == pytest.approx(clean.rate.slope, rel=1e-5)
        assert found.prescription.delta0 == pytest.approx(clean.prescription.delta0, rel=1e-5)


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (SPHERE.repeat(3, 1), "repeat another (2,000)"),
        (torch.cat([SPHERE, torch.full((1, 100), 1e30)]), "row 1000"),
    ],
    ids=["repeats", "outlier"],
)
def test_repeats_and_outliers_change_nothing(clean, x, words):
    found = analyze(x)
    assert found.n == len(x)
    assert said(found, words)
    assert values(found) == pytest.approx(values(clean))
    assert found.rate.slope == pytest.approx(clean.rate.slope)
    assert found.prescription.delta0 == pytest.approx(clean.prescription.delta0)


def test_constant_columns_and_pixels_keep_the_dimension(clean):
    padded = analyze(torch.cat([SPHERE, torch.full((1000, 3), 1e6)], dim=1))
    assert said(padded, "Constant coordinates (3)")
    assert values(padded) == pytest.approx(values(clean), rel=1e-5)
    pixels = (128 + 200 * SPHERE).round().byte().numpy().reshape(1000, 10, 10)
    assert values(analyze(pixels)) == pytest.approx(values(clean), rel=0.03)


def test_thirty_rows_give_lower_bounds_and_no_rate():
    found = analyze(SPHERE[:30])
    assert all(each.lower_bound for each in found.dimension.labelled().values())
    assert said(found, "rate takes 128")
    assert "only a lower bound" in repr(found)
    record = json.loads(found.to_json(), parse_constant=pytest.fail)
    assert record["rate"] is record["dimension"]["mle"]["interval"][1] is None


def test_an_estimate_that_rises_with_n_is_a_lower_bound():
    found = analyze(load_digits().data)
    assert said(found, "still rising")
    assert found.dimension.twonn.lower_bound


def test_a_grid_is_no_lower_bound():
    found = analyze(torch.cartesian_prod(torch.arange(30), torch.arange(30)))
    assert said(found, "distances tie")
    assert found.drift[0].mle.value == pytest.approx(2, abs=0.3)
    assert not found.dimension.mle.lower_bound
    assert json.loads(found.to_json())["dimension"]["twonn"]["value"] is None


@pytest.mark.parametrize("p", [1, 2])
def test_the_floor_is_stated_and_the_grid_samples_the_data(p):
    circle = 50 * measure("sphere", 1, 10).sample(300)
    found = analyze(circle, p=p, q=8)
    assert found.dimension.wasserstein.value == 2 * p < found.d < 2 * p + 0.2
    assert said(found, "floor of 2p")
    y = di.sample(di.EmpiricalScore(circle, di.OU()), found.prescription.grid, n=50)
    # prescribe allows the leftover noise, and the shrinking, 2% of spread · n^(−1/d) each.
    assert nearest_neighbours(y, circle).distances.mean() < 0.04 * 50 * 300 ** (-1 / found.d)


def test_unproved_transport_costs_the_rate_alone(monkeypatch):
    monkeypatch.setattr(simplex, "TOLERANCE", 1e-18)
    found = analyze(SPHERE[:200])
    assert found.rate is None
    assert said(found, "proved optimal")
    assert found.dimension.mle.value == pytest.approx(5, abs=1)


def test_a_heavy_tail_is_set_against_q():
    found = analyze(measure("student", 3, tail=2).sample(2000))
    assert said(found, "q = 4, which this tail lacks")
    assert found.dimension.wasserstein.value > found.dimension.mle.value + 1


def test_subsampling_is_seeded_and_stated(monkeypatch):
    monkeypatch.setattr(measuring, "_SUBSAMPLE_RANGE", (200, 200))
    first, again, other = (analyze(SPHERE, seed=seed) for seed in (3, 3, 4))
    assert (first.n, first.dimension.n) == (1000, 200)
    assert said(first, "200 rows, drawn at random with seed 3")
    assert first.to_json() == again.to_json()
    assert values(first) != values(other)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (SPHERE[:10], {}, "too few"),
        (torch.ones(100, 3), {}, "only 1 of the 100 rows are distinct"),
        (torch.full((50, 2), math.nan), {}, "must be finite"),
        (SPHERE, {"p": 3}, "q must be at least 2p"),
        (SPHERE, {"seed": -1}, "seed"),
        (SPHERE, {"columns": "a"}, "columns goes with a path"),
    ],
)
def test_refusals(x, options, message):
    with pytest.raises(ValueError, match=message):
        analyze(x, **options)
