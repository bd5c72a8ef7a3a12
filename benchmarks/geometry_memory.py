"""Peak memory of the geometry routines on large inputs, each in a fresh process (Linux, macOS).

The figure is the whole process, PyTorch included. Exits with 1 if any job passes 2 GB.
"""

import multiprocessing
import resource
import sys

from diffint import geometry

LIMIT = 2e9
ESTIMATORS = {
    "mle": geometry.intrinsic_dimension,
    "twonn": lambda x: geometry.intrinsic_dimension(x, "twonn"),
    "d*": geometry.wasserstein_dimension,
    "upper": geometry.upper_wasserstein_dimension,
    "local": lambda x: geometry.local_dimensions(x).median(),
    "lower": geometry.lower_wasserstein_dimension,
    "minkowski": geometry.minkowski_dimension,
}
# The dimension, the ambient dimension, the second sample's size, and p.
TRANSPORTS = [(2, 3, 20_000, 2), (10, 64, 20_000, 1), (4, 64, 19_999, 1)]


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def estimate(name: str) -> tuple[str, float, int]:
    x = geometry.measure("sphere", 4, 64, curved=True).sample(100_000).double().numpy()
    return f"{name}, 100,000 × 64", float(ESTIMATORS[name](x)), peak_bytes()


def transport(d: int, D: int, m: int, p: int) -> tuple[str, float, int]:
    mu = geometry.measure("sphere", d, D)
    value = geometry.wasserstein(mu.sample(20_000, seed=0), mu.sample(m, seed=1), p)
    return f"W{p}, 20,000 to {m:,}, d = {d}, D = {D}", value, peak_bytes()


def main() -> int:
    jobs = [(transport, job) for job in TRANSPORTS] + [(estimate, (name,)) for name in ESTIMATORS]
    worst = 0
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for function, arguments in jobs:
            label, value, peak = pool.apply(function, arguments)
            print(f"{label:<40} value {value:6.3f}   peak {peak / 1e9:.2f} GB", flush=True)
            worst = max(worst, peak)
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
