"""Remakes the stored results in this folder.

python data/make.py                  # all of them
python data/make.py quick controls   # some
python data/make.py gpu              # the `gpu` profile, which is not among the stored
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

from diffint.experiment import read_results, run
from diffint.experiment.results import RECORD, TABLE
from diffint.experiment.store import Store
from diffint.progress import log_to_stderr
from diffint.report.sweep import write_report

HERE = Path(__file__).resolve().parent
STUDIES = {name: HERE / name / "spec.toml" for name in ("scenes", "controls", "unet", "natural")}
SWEEPS = {"quick": "quick", "rates": "rates", **STUDIES, "gpu": "gpu"}
SCRIPTS = {
    "images": HERE / "images/make.py",
    "score-matching": HERE / "score-matching/make.py",
    "dimension-zoo": HERE.parent / "benchmarks/dimension_zoo.py",
    "dimension-rates": HERE.parent / "benchmarks/wasserstein_rates.py",
}
SAMPLES_KEPT = 6


def export(folder: Path, target: Path) -> None:
    """Copy a run's results, with the first few images of each cell of its first repeat."""
    target.mkdir(parents=True, exist_ok=True)
    for name in (TABLE, RECORD):
        shutil.copy(folder / name, target)
    store, strips = Store(folder, torch.device("cpu")), {}
    for cell in read_results(folder).record["samples"]:
        if cell["model"] in ("relu", "unet", "fresh", "gaussian"):
            images = store.read(cell["stage"])["points"][:SAMPLES_KEPT]
            strips[cell["stage"]] = (255 * images).round().byte().numpy()
    if strips:
        np.savez_compressed(target / "samples.npz", **strips)
    if target.name == "quick":
        write_report(folder)
        shutil.copy(folder / "figure-1.png", target)


def main() -> None:
    parser = argparse.ArgumentParser(description="Remake the results stored in data/.")
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join([*SWEEPS, *SCRIPTS])}")
    names = parser.parse_args().names or [name for name in (*SWEEPS, *SCRIPTS) if name != "gpu"]
    if unknown := set(names) - {*SWEEPS, *SCRIPTS}:
        parser.error(f"there is no stored result called {unknown.pop()}")
    log_to_stderr()
    for name in names:
        if name in SCRIPTS:
            subprocess.run([sys.executable, SCRIPTS[name]], check=True)
        else:
            # The studies have many stages in common, and so share a folder.
            folder = HERE.parent / "runs" / ("studies" if name in STUDIES else name)
            print(run(SWEEPS[name], folder))
            export(folder, HERE / name)


if __name__ == "__main__":
    main()
