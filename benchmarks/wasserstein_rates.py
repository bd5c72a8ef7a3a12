"""Measure Wasserstein rates on curved spheres, and write data/dimension/rates.csv."""

from itertools import product
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from diffint import geometry


def main() -> None:
    rows = []
    for d, D, p in tqdm(list(product([2, 3, 4, 6, 8], [16, 64, 1024], [1, 2]))):
        rate = geometry.measure_rate(geometry.measure("sphere", d, D, curved=True), p=p)
        rows += [
            (d, D, p, n, repeat, error, rate.floor)
            for n, errors in zip(rate.sizes, rate.errors, strict=True)
            for repeat, error in enumerate(errors)
        ]
    table = pd.DataFrame(rows, columns=["d", "D", "p", "n", "repeat", "error", "floor"])
    table.round(5).to_csv(Path(__file__).parents[1] / "data/dimension/rates.csv", index=False)


if __name__ == "__main__":
    main()
