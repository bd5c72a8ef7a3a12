"""Run every dimension estimator on the whole zoo, and write data/dimension/zoo.csv."""

from pathlib import Path

import pandas as pd
from tqdm import tqdm

from diffint import geometry

POINTS, REPEATS = 20_000, 3
MEMBERS = [
    ("sphere", 1),
    ("sphere", 3),
    ("sphere", 4),
    ("sphere", 8),
    ("sphere", 20),
    ("torus", 3),
    ("torus", 4),
    ("cube", 4),
    ("swiss-roll", 2),
    ("cantor", 5),
    ("gaussian", 3),
    ("student", 3),
    ("mixture", 10),
    ("finite", 3),
    ("atoms", 1),
]
# Each variant: the coordinates added to those that the shape needs, curved or not, and the noise.
VARIANTS = {"flat": (0, False, 0.0), "curved": (16, True, 0.0), "noisy": (4, False, 0.05)}


def estimates(mu: geometry.Measure, seed: int) -> dict[str, tuple[float, geometry.Dimension]]:
    """For each estimator, the truth and the estimate."""
    x = mu.sample(POINTS, seed)
    near = geometry.neighbourhoods(x)
    # d_* is the largest local dimension of any part with mass, as is the packing dimension here.
    return {
        "mle": (mu.dimension, geometry.intrinsic_dimension(near, "mle")),
        "twonn": (mu.dimension, geometry.intrinsic_dimension(near, "twonn")),
        "covering": (mu.dimension, geometry.lower_wasserstein_dimension(x)),
        "minkowski": (mu.minkowski_dimension, geometry.minkowski_dimension(x)),
        "wasserstein": (mu.wasserstein_dimension(1, 4), geometry.wasserstein_dimension(near, 1, 4)),
    }


def main() -> None:
    rows = []
    for name, d in tqdm(MEMBERS):
        for variant, (extra, curved, noise) in VARIANTS.items():
            mu = geometry.measure(name, d, geometry.measure(name, d).D + extra, curved, noise)
            rows += [
                (name, d, mu.D, variant, seed, key, truth, e.value, *e.interval, e.resolved)
                for seed in range(REPEATS)
                for key, (truth, e) in estimates(mu, seed).items()
            ]
    columns = ["name", "d", "D", "variant", "seed", "estimator", "truth", "value", "low", "high"]
    path = Path(__file__).parents[1] / "data" / "dimension" / "zoo.csv"
    pd.DataFrame(rows, columns=[*columns, "resolved"]).round(3).to_csv(path, index=False)


if __name__ == "__main__":
    main()
