"""What chapter 9 shows of the pretrained networks, which a chapter may not download."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import interpolate

import diffint as di
from diffint.experiment import FeatureNetwork, draw_latents, load_spec, render, weights
from diffint.experiment.generators import cifar, load_cifar
from diffint.experiment.pipeline import Pipeline
from diffint.experiment.stages import Stages
from diffint.experiment.store import Store, machine

HERE = Path(__file__).resolve().parent
CPU = torch.device("cpu")
DIMENSIONS = (1, 2, 5, 10, 20, 50, 100)
WALKED = range(122, 128)
SHOWN, POOL, SIDE, DRAWS = 7, 1280, 256, 8


@torch.no_grad()
def natural(latents: Tensor, d: int) -> np.ndarray:
    files = (weights.CIFAR_CONFIG, weights.CIFAR_MODEL)
    model = load_cifar(*(file.verified(None, False)[0] for file in files))
    images = interpolate(cifar(model, d, bfloat16=True)(latents), 28, mode="bilinear")
    return (255 * images.clamp(0, 1)).round().byte().numpy()


def pictures() -> dict[str, np.ndarray]:
    """Draws at each d, and walks along each of the six coarsest latents."""
    found = {f"d{d}": natural(draw_latents(SHOWN, d, 1, matched=False), d) for d in DIMENSIONS}
    for latent in WALKED:
        z = torch.zeros(SHOWN, 128)
        z[:, latent] = torch.linspace(-2, 2, SHOWN)
        found[f"walk{latent}"] = natural(z, 10)
    return found


def dimensions() -> list[dict]:
    """Estimates from the first 1,500 training images of the `natural` study."""
    store, rows = Store(HERE.parents[1] / "runs/studies", CPU), []
    for d in (10, 100):
        cell = load_spec(HERE.parent / "natural/spec.toml", {"d": d}).cells()[0]
        x = Pipeline(Stages(cell), store).data[:1500]
        rows.append({"d": d, "mle": di.intrinsic_dimension(x).value, "variance": x.var(0).sum()})
    return [{name: float(value) for name, value in row.items()} for row in rows]


def traps(name: str) -> list[dict]:
    """The floor, copying and the wrong range, each averaged over random choices of images."""
    network, rng, rows = FeatureNetwork(name, bfloat16=True), np.random.default_rng(0), []
    images = {d: render("bubbles", draw_latents(POOL, d, seed=1)) for d in (10, 100)}
    features = {d: network(x) for d, x in images.items()}
    for d, real in features.items():
        shifted, other = network((images[d][:SIDE] + 1) / 2), features[100 if d == 10 else 10]
        for _ in range(DRAWS):
            mixed, rest = real[rng.permutation(POOL)], real[SIDE + rng.permutation(POOL - SIDE)]
            cases = [("floor", m, mixed[:m], mixed[-m:]) for m in (32, 64, 128, 256, 512)]
            for n in (16, 64, 256, 1024):
                cases.append(("copying", n, mixed[rng.integers(n, size=SIDE)], mixed[-SIDE:]))
            cases.append(("wrong range", SIDE, shifted, rest[:SIDE]))
            cases.append(("other d", SIDE, other[:SIDE], rest[:SIDE]))
            rows += [
                {"metric": f"fd-{name}", "d": d, "trap": trap, "size": size}
                | {"value": di.frechet_distance(a, b), "hardware": machine(CPU)["hardware"]}
                for trap, size, a, b in cases
            ]
    return rows


if __name__ == "__main__":
    np.savez_compressed(HERE / "cifar.npz", **pictures())
    pd.DataFrame(dimensions()).to_csv(HERE / "cifar.csv", index=False, float_format="%.4g")
    table = pd.DataFrame([*traps("inception"), *traps("random")])
    means = table.groupby(["metric", "d", "trap", "size", "hardware"]).mean()
    means.to_csv(HERE / "traps.csv", float_format="%.4g")
