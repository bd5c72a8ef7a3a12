"""Time and memory of what users call, at a usual size and at ten times that (Linux).

Each size runs in a fresh process. Exits with 1 if a job grows much faster than it needs to.
"""

import multiprocessing
import re
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import diffint as di
from diffint.experiment import load_spec, run
from diffint.figures import Line, Panel
from diffint.geometry import measure

type Job = Callable[[], object]
OU, GRID = di.OU(), di.partition(5.0, 1e-3, 0.2)
SPHERE = measure("sphere", d=4, D=64, curved=True)
# For the machine's noise and its caches; and the megabytes that no job is blamed for.
SLACK, FREE_MEMORY = 1.5, 20


def transport(n: int, _: Path) -> Job:
    return partial(di.wasserstein, SPHERE.sample(n, 0), SPHERE.sample(n, 1))


def dimension(n: int, _: Path) -> Job:
    return partial(di.wasserstein_dimension, SPHERE.sample(n))


def exact_sampling(n: int, _: Path) -> Job:
    return partial(di.sample, di.EmpiricalScore(SPHERE.sample(n), OU), GRID, 500)


def network_sampling(n: int, _: Path) -> Job:
    return partial(di.sample, di.train_score(SPHERE.sample(500), OU, GRID, 1), GRID, n)


def training(n: int, _: Path) -> Job:
    return partial(di.train_score, SPHERE.sample(n), OU, GRID, n // 10)


def frechet(n: int, _: Path) -> Job:
    return partial(di.frechet_distance, *np.random.default_rng(0).random((2, n, 2048)))


def table(n: int, folder: Path) -> Job:
    np.savetxt(path := folder / f"{n}.csv", SPHERE.sample(n), "%.6f", ",")
    return partial(di.load, path)


def explorer(n: int, _: Path) -> Job:
    x = np.linspace(0, 1, 200)
    return partial(di.Explorer, lambda k: Panel(Line(x, np.sin(k * x))), k=range(n))


def sweep(n: int, folder: Path) -> Job:
    cell = {"model": "gaussian", "d": 10, "n": 64, "size": 8, "repeats": n}
    return partial(run, load_spec("smoke", cell), folder / str(n))


# Each job, what its size counts, the usual size, and how many times the work ten times that is.
JOBS = [
    (transport, "points a side", 2000, 100),
    (dimension, "points", 10_000, 100),
    (exact_sampling, "training points", 2000, 10),
    (network_sampling, "samples", 2000, 10),
    (training, "points, for equal epochs", 2000, 10),
    (frechet, "images", 2500, 10),
    (table, "rows", 20_000, 10),
    (explorer, "frames", 200, 10),
    (sweep, "cells", 30, 10),
]


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3


def cost(prepare: Callable[[int, Path], Job], n: int, warm_up: int) -> tuple[float, float]:
    """Seconds, and the megabytes that the job adds at its peak."""
    with tempfile.TemporaryDirectory() as folder:
        prepare(warm_up, Path(folder))()
        job = prepare(n, Path(folder))
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before, start = megabytes("VmRSS"), time.perf_counter()
        job()
        return time.perf_counter() - start, megabytes("VmHWM") - before


def main() -> int:
    too_steep = []
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for prepare, unit, n, work in JOBS:
            (short, little), (long, much) = (
                pool.apply(cost, (prepare, size, n // 2)) for size in (n, 10 * n)
            )
            print(
                f"{prepare.__name__}, {n:,} → {10 * n:,} {unit}: {short:.2f} → {long:.2f} s "
                f"({long / short:.0f}× for {work}× the work), {little:.0f} → {much:.0f} MB",
                flush=True,
            )
            if long > SLACK * work * short or much > SLACK * 10 * max(little, FREE_MEMORY):
                too_steep.append(prepare.__name__)
    print("Grew too fast:", ", ".join(too_steep) or "none")
    return int(bool(too_steep))


if __name__ == "__main__":
    sys.exit(main())
