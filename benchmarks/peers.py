"""Each job beside its best peer, on the same inputs and threads, with the answers compared.

python benchmarks/peers.py                             # every job; about 90 minutes
python benchmarks/peers.py transport --largest 4000    # one job, on smaller inputs
"""

import argparse
import math
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any
from unittest import mock

import numpy as np
import ot
import safetensors.torch
import skdim
import torch
from pytorch_fid import fid_score, inception
from scipy.linalg import sqrtm
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors
from torchvision.models import inception_v3

import diffint as di
from diffint.experiment import FeatureNetwork, draw_latents, load_spec, render, run
from diffint.experiment.store import machine
from diffint.geometry import measure, nearest_neighbours

RNG = np.random.default_rng(2027)


def timed(*jobs: Callable[[], Any]) -> list[tuple[float, Any]]:
    """Each job's best time and answer. It runs for a second, and thrice if that fits in ten."""
    times: dict[Callable, list[float]] = {job: [] for job in jobs}
    answers = {}

    def enough(runs: list[float]) -> bool:
        return sum(runs) >= (10 if len(runs) < 3 else 1) or len(runs) == 500

    # In turns, so that a slow spell of the machine falls on all alike.
    while due := [job for job in jobs if not enough(times[job])]:
        for job in due:
            start = time.perf_counter()
            answers[job] = job()
            times[job].append(time.perf_counter() - start)
    return [(min(times[job]), answers[job]) for job in jobs]


def race(name: str, ours: Callable[[], Any], *peers: Callable[[], Any], tolerance: float) -> float:
    """Prints one row, and returns how many times faster we are than the fastest peer."""
    (mine, answer), *others = timed(ours, *peers)
    theirs, expected = min(others, key=lambda pair: pair[0])
    error = np.linalg.norm(np.subtract(answer, expected)) / np.linalg.norm(expected)
    print(
        f"{name:<44}{mine:9.4f} s {theirs:9.4f} s {theirs / mine:8.2f}×  differs by {error:.0e}",
        flush=True,
    )
    assert error <= tolerance, f"{name}: the answers differ by {error:.1e}"
    return theirs / mine


def by_simplex(x: np.ndarray, y: np.ndarray, p: int, distances: Callable = ot.dist) -> float:
    cost = distances(x, y, "euclidean" if p == 1 else "sqeuclidean")
    return float(ot.emd2([], [], cost, numItermax=10**10)) ** (1 / p)


def by_assignment(x: np.ndarray, y: np.ndarray, p: int) -> float:
    cost = cdist(x, y, "euclidean" if p == 1 else "sqeuclidean")
    return cost[linear_sum_assignment(cost)].mean() ** (1 / p)


def solve_each(job: Callable[..., float], pairs: list[tuple], p: int) -> list[float]:
    return [job(x, y, p) for x, y in pairs]


def clusters(shape: tuple[int, int, int], width: float = 0.15) -> np.ndarray:
    centres = RNG.normal(scale=2, size=(6, shape[2]))
    return centres[RNG.integers(6, size=shape[:2])] + RNG.normal(scale=width, size=shape)


def scattered(shape: tuple[int, int, int], least: int, most: int) -> np.ndarray:
    """Points whose sizes lie between these powers of ten."""
    return RNG.normal(size=shape) * 10 ** RNG.uniform(least, most, (*shape[:2], 1))


# Each draws a pair of clouds, of shape (2, n, d).
LAWS = {
    "Gaussian": lambda shape: RNG.normal(size=shape),
    "uniform": lambda shape: RNG.uniform(size=shape),
    "heavy tails": lambda shape: RNG.standard_t(2, size=shape),
    "apart": lambda shape: RNG.normal([[[0]], [[3]]], size=shape),
    "clusters": clusters,
}
EXTREMES = {
    "specks": partial(clusters, width=1e-8),
    "all sizes": lambda shape: scattered(shape, -8, 8),
    "near-copies": lambda shape: RNG.normal(size=shape[1:]) + scattered(shape, -9, -1),
}


def race_transport(law: str, n: int, d: int, share: int, p: int) -> float:
    # A small problem's time depends on the draw, and a CPU learns the branches of one repeated.
    draws = [(LAWS | EXTREMES)[law]((2, n, d)) for _ in range(max(1, 2080 // n))]
    pairs = [(x, y[: n // share]) for x, y in draws]
    # POT's own distances come from inner products, which lose digits between the closest points.
    simplex = partial(by_simplex, distances=cdist) if law in EXTREMES else by_simplex
    # With sizes of 1:8, an assignment needs each point eight times, and is then the slower.
    peers = [simplex, by_assignment] if share == 1 else [simplex]
    jobs = (partial(solve_each, job, pairs, p) for job in (di.wasserstein, *peers))
    return race(f"W{p}, {n} × {n // share}, d = {d}, {law}", *jobs, tolerance=1e-8)


def transport(largest: int) -> Iterator[float]:
    sizes = [n for n in (104, 504, 2000, 4000, 8000, 16_000) if n <= largest]
    for n, d, share, p in product(sizes, (2, 4, 10, 50), (1, 8), (1, 2)):
        ratio = race_transport("Gaussian", n, d, share, p)
        if n >= 4000:
            yield ratio


def laws() -> Iterator[float]:
    """Small transport, where the gain is least, on points that are not Gaussian."""
    for case in product(list(LAWS)[1:], (104, 504, 2000), (2, 10), (1, 8), (1, 2)):
        yield race_transport(*case)


def extremes() -> Iterator[float]:
    """Transport where distances span many orders of magnitude, so that costs nearly tie."""
    for case in product(EXTREMES, [2000], (2, 10), (1, 8), (1, 2)):
        yield race_transport(*case)


def by_softmax(points: torch.Tensor, x: torch.Tensor, m: float, sigma: float) -> torch.Tensor:
    weights = (torch.cdist(x, m * points).square() / (-2 * sigma**2)).softmax(dim=1)
    return (m * weights @ points - x) / sigma**2


def score() -> Iterator[float]:
    ou = di.OU()
    for D, t in product((2, 64, 2352), (1.0, 0.1, 0.01)):
        points = torch.from_numpy(RNG.uniform(-1, 1, (10_000, D))).float()
        x = ou.noise(points[: 4096 if D < 100 else 1024], t)
        peer = partial(by_softmax, points, x, ou.mean_scale(t), ou.noise_scale(t))
        ours = partial(di.EmpiricalScore(points, ou), x, t)
        yield race(f"score, {len(x)} queries, D = {D}, t = {t}", ours, peer, tolerance=1e-2)


def dimension() -> Iterator[float]:
    peers = {"mle": skdim.id.MLE, "twonn": skdim.id.TwoNN}
    for (n, d, D), method in product([(5000, 10, 2352), (20_000, 8, 64), (100_000, 2, 3)], peers):
        x = measure("sphere", d, D, curved=D > 3).sample(n, dtype=torch.float64).numpy()
        yield race(
            f"{method}, {n} × {D}",
            lambda x=x, method=method: di.intrinsic_dimension(x, method).value,
            lambda x=x, method=method: peers[method]().fit(x).dimension_,
            tolerance=1e-2,
        )


def neighbours() -> Iterator[float]:
    """The search inside those estimators, on points whose distances tie or cancel."""
    kinds = {
        "binary": lambda n, D: 1.0 * (RNG.random((n, D)) < 0.1),
        "tight clusters": lambda n, D: clusters((1, n, D), width=1e-3)[0],
    }
    for (n, D), kind in product([(20_000, 64), (5000, 784)], kinds):
        x = kinds[kind](n, D)
        yield race(
            f"20 neighbours, {n} × {D}, {kind}",
            lambda x=x: nearest_neighbours(x, k=20).distances.numpy(),
            lambda x=x: NearestNeighbors(n_neighbors=20).fit(x).kneighbors()[0],
            tolerance=1e-6,
        )


def by_pytorch_fid(a: np.ndarray, b: np.ndarray) -> float:
    moments = a.mean(0), np.cov(a.T), b.mean(0), np.cov(b.T)
    # pytorch-fid passes `disp`, which SciPy has dropped.
    with mock.patch("scipy.linalg.sqrtm", lambda matrix, disp: (sqrtm(matrix), None)):
        return fid_score.calculate_frechet_distance(*moments)


def frechet() -> Iterator[float]:
    mixing = RNG.normal(size=(2048, 2048)) / np.arange(1, 2049)[:, None] ** 0.5
    for n in (256, 10_000):
        a, b = (np.abs(RNG.normal(size=(n, 2048)) @ mixing) for _ in range(2))
        jobs = (partial(job, a, b) for job in (di.frechet_distance, by_pytorch_fid))
        yield race(f"Fréchet distance, {n} × 2048", *jobs, tolerance=1e-5)


def images() -> Iterator[float]:
    """pytorch-fid's network with torchvision's weights, which cost the same as FID's own."""
    sides = [render("bubbles", draw_latents(256, d)) for d in (10, 100)]
    ours = FeatureNetwork("inception")
    ours(sides[0][:1])
    model = inception_v3(weights=None, aux_logits=False, init_weights=False)
    model.load_state_dict(safetensors.torch.load_file(ours.path))
    with mock.patch.object(inception, "_inception_v3", return_value=model):
        theirs = inception.InceptionV3(use_fid_inception=False).eval()

    def features(side: torch.Tensor) -> np.ndarray:
        return torch.cat([theirs(batch)[0] for batch in side.split(50)]).flatten(1).double().numpy()

    yield race(
        "images to distance, 256 a side",
        lambda: di.frechet_distance(*map(ours, sides)),
        lambda: by_pytorch_fid(*map(features, sides)),
        tolerance=5e-3,
    )


def evaluations() -> Iterator[float]:
    """The same trained UNets, sampled by 1,000 ancestral steps and by 50 steps of two rules."""
    cell = {"model": "unet", "d": 10, "n": 4000, "size": 14, "schedule": "ddpm", "repeats": 3}
    cell |= {"widths": [16, 32], "attention": [], "blocks": 1, "samples": 128}
    cell |= {"steps": 600, "batch_size": 32, "learning_rate": 4e-3}
    metrics = ["fd-inception", "fd-random", "w2"]
    with tempfile.TemporaryDirectory() as folder:
        for method, steps in (("ancestral", 1000), ("ancestral", 50), ("ode", 50)):
            changes = {"method": method, "sampling_steps": steps, "metrics": metrics}
            results = run(load_spec("quick", cell | changes | {"bfloat16": True}), folder)
            rows = {metric: results.summary(metric).iloc[0] for metric in metrics}
            found = (f"{name} {row['mean']:.3g} ± {row['std']:.2g}" for name, row in rows.items())
            print(f"{steps} {method} steps:", ", ".join(found), flush=True)
    return iter(())


JOBS = {
    job.__name__: job
    for job in (
        *(transport, laws, extremes),
        *(score, dimension, neighbours, frechet, images, evaluations),
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time diffint beside its peers.")
    parser.add_argument("jobs", nargs="*", help=f"any of: {', '.join(JOBS)}")
    parser.add_argument("--largest", type=int, default=math.inf, help="points, for transport")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(machine(torch.device("cpu")))
    for job in options.jobs or JOBS:
        if ratios := list(transport(options.largest) if job == "transport" else JOBS[job]()):
            print(f"{job}: {statistics.geometric_mean(ratios):.1f}× in geometric mean\n")
