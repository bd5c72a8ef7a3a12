"""Time `diffint analyze` on two large data sets, and measure its peak memory.

Run it with `python benchmarks/analyze.py`, on Linux or macOS. It writes 330 MB of temporary files.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

IMAGES, EMBEDDINGS = "10,000 images of 28 × 28 × 3", "100,000 × 768 embeddings"
FILES = {IMAGES: "images", EMBEDDINGS: "embeddings.npy"}
TARGETS = {IMAGES: "60 s", EMBEDDINGS: "180 s and 3 GB"}


def write_data(folder: Path) -> None:
    """Both sets have 10 intrinsic dimensions, and are curved."""
    import numpy as np
    from PIL import Image

    from diffint.experiment.scenes import render
    from diffint.experiment.sources import draw_latents
    from diffint.geometry import measure

    (images := folder / FILES[IMAGES]).mkdir()
    for batch, latents in enumerate(draw_latents(10_000, d=10).split(100)):
        pixels = (255 * render("bubbles", latents, size=28)).round().byte().permute(0, 2, 3, 1)
        for k, image in enumerate(pixels.numpy()):
            Image.fromarray(image).save(images / f"{batch:02}{k:02}.png")
    embeddings = measure("sphere", d=10, D=768, curved=True).sample(100_000)
    np.save(folder / FILES[EMBEDDINGS], embeddings.numpy())


def time_command(path: Path) -> str:
    command = [Path(sys.executable).with_name("diffint"), "analyze", path, "--json"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"diffint analyze failed on {path.name}")
    gigabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    dimension = json.loads(output)["dimension"]
    return (
        f"{seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {gigabytes:.2f} GB; "
        f"MLE {dimension['mle']['value']:.2f} from {dimension['n']:,} rows"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # A child inherits its parent's peak memory, so this process must never hold the data.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(write_data, [Path(folder)])
        for case, name in FILES.items():
            print(f"{case} (target {TARGETS[case]}): {time_command(Path(folder, name))}")


if __name__ == "__main__":
    main()
