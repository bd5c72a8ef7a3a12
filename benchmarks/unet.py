"""The UNet's training and sampling steps beside diffusers', and the cost of the `paper` grid.

python benchmarks/unet.py            # on the GPU if there is one
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import torch
from diffusers import DDPMScheduler, UNet2DModel
from torch import Tensor

from diffint.diffusion import OU, LearnedScore, group_norm, image_predictor, precision, sample, unet
from diffint.diffusion.replay import Replay
from diffint.experiment import FeatureNetwork, draw_latents, load_spec, render, run
from diffint.experiment.models import training_options, untrained_score
from diffint.experiment.preflight import find_devices
from diffint.experiment.store import machine
from diffint.lanes import default_lanes

DEVICE = find_devices("auto")[0]
ON_GPU = DEVICE.type == "cuda"
CELLS = [cell for cell in load_spec("paper").cells() if cell.model == "unet"]
OU_DDPM, CELL = OU.ddpm(), CELLS[0]
SHORT, LONG, ROUNDS = (6, 106, 3) if ON_GPU else (1, 7, 9)
# Something that takes so many steps; a model has one for training and one for sampling.
type Loop = Callable[[int], object]


def per_step(*models: tuple[Loop, Loop]) -> list[np.ndarray]:
    """Seconds for each loop's step: a long run less a short one, so that set-up costs cancel.

    The models take turns, so that a slow spell of the machine falls on all of them.
    """

    def timed(do: Loop, steps: int) -> float:
        start = time.perf_counter()
        do(steps)
        if ON_GPU:
            torch.cuda.synchronize()
        return time.perf_counter() - start

    def one_round() -> list[list[float]]:
        return [[timed(do, LONG) - timed(do, SHORT) for do in model] for model in models]

    for do in chain(*models):
        do(SHORT)
    return list(np.median([one_round() for _ in range(ROUNDS)], axis=0) / (LONG - SHORT))


def images(size: int) -> Tensor:
    return 2 * render("bubbles", draw_latents(1024, 10).to(DEVICE), size) - 1


def train(
    data: Tensor, steps: int, score: LearnedScore | None = None, **changes: float
) -> LearnedScore:
    score = score or untrained_score(CELL, data, OU_DDPM, None, seed=0)
    options = training_options(CELL) | {"steps": steps} | changes
    return score.fit(data, OU_DDPM.grid, seed=0, **options)


def ours(data: Tensor, samples: int) -> tuple[Loop, Loop]:
    score = train(data, 1)

    def draw(steps: int) -> None:
        sample(score, OU_DDPM.grid[-steps - 1 :], samples, method="ancestral")

    return lambda steps: train(data, steps, score), draw


def theirs(data: Tensor, samples: int, bfloat16: bool) -> tuple[Loop, Loop]:
    """As diffusers' unconditional training example and DDPM pipeline run it."""
    kinds = ["Attn" if level in CELL.attention else "" for level in range(len(CELL.widths))]
    model = UNet2DModel(
        block_out_channels=CELL.widths,
        down_block_types=[f"{kind}DownBlock2D" for kind in kinds],
        up_block_types=[f"{kind}UpBlock2D" for kind in reversed(kinds)],
        norm_num_groups=8,
        attention_head_dim=None,
    ).to(DEVICE)
    scheduler, optimiser = DDPMScheduler(), torch.optim.AdamW(model.parameters(), 1e-4)
    predict = torch.autocast(DEVICE.type, torch.bfloat16, bfloat16)(
        lambda *x: model(*x).sample.float()
    )

    def fit(steps: int) -> None:
        for _ in range(steps):
            clean, noise = data[:64], torch.randn_like(data[:64])
            times = torch.randint(1000, (64,), device=DEVICE)
            loss = (
                (predict(scheduler.add_noise(clean, noise, times), times) - noise).square().mean()
            )
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            optimiser.zero_grad()
            loss.item()

    @torch.no_grad()
    def draw(steps: int) -> None:
        x = torch.randn_like(data[:samples])
        for t in scheduler.timesteps[:steps]:
            x = scheduler.step(predict(x, t), t, x).prev_sample

    return fit, draw


@contextmanager
def eager_float32() -> Iterator[None]:
    """Our own loop with torch's own layers, and no bfloat16, compiler or CUDA graph."""
    with (
        mock.patch.object(group_norm, "VECTOR", 1),
        mock.patch.object(unet, "FEW_PIXELS", 0),
        mock.patch.object(image_predictor, "has_fast_bfloat16", return_value=False),
        mock.patch.object(precision, "has_fast_bfloat16", return_value=False),
        mock.patch.object(Replay, "__call__", lambda self, *arguments: self.function(*arguments)),
    ):
        yield


def show(name: str, times: np.ndarray, base: np.ndarray | None = None) -> None:
    ratios = (
        f"  (ours is {times[0] / base[0]:.2f}× and {times[1] / base[1]:.2f}× as fast)"
        if base is not None
        else ""
    )
    print(f"{name}: training {1e3 * times[0]:.2f} ms, sampling {1e3 * times[1]:.2f} ms{ratios}")


def against_diffusers() -> None:
    print("Batch 64, 32 × 32")
    data = images(32)
    base, plain, mixed = per_step(ours(data, 64), theirs(data, 64, False), theirs(data, 64, True))
    show("  diffint", base)
    show("  diffusers, float32", plain, base)
    show("  diffusers, bfloat16", mixed, base)


def loss_curves() -> None:
    """At ten times the paper's rate, so that the loss falls far within these few steps."""
    data, steps = images(28), 300 if ON_GPU else 40
    fast = train(data, steps, learning_rate=1e-3).losses
    with eager_float32():
        plain = train(data, steps, learning_rate=1e-3).losses
    gap, noise = (fast / plain - 1).abs().mean(), (plain.diff() / plain[1:]).abs().mean()
    print(f"Loss over {steps} steps: from {fast[0]:.2f} to {fast[-1]:.2f}")
    print(f"  {gap:.2%} from eager float32's, which moves by {noise:.2%} from step to step")
    assert gap < noise


def paper_grid() -> None:
    print("The paper's cell: batch 64, 256 samples, 28 × 28")
    data, steps = images(28), sum(cell.training_steps for cell in CELLS)
    show("  diffint, one cell at a time", fast := per_step(ours(data, 256))[0])
    with eager_float32():
        show("  eager float32", plain := per_step(ours(data, 256))[0], fast)
    alone, eager = ((steps * fit + 1000 * len(CELLS) * draw) / 3600 for fit, draw in (fast, plain))
    print(f"  those steps for all {len(CELLS)} networks: {alone:.2f} h against {eager:.2f} h")
    hours = whole_grid_hours()
    print(f"  the whole grid: {hours:.2f} h, or {eager / hours:.1f}× as fast as the eager steps")


def whole_grid_hours() -> float:
    """Projected from one curve of the paper's figure, with its baselines, metrics and files.

    A scene stands in for BigGAN, and torchvision's Inception for FID's, whose cost is the same.
    """
    metrics = ["fd-inception", "kid-inception", "w2", "denoising-loss", "memorisation"]
    # Largest first, or lanes would stand idle at the end: in the grid, the next curve fills them.
    sizes = sorted({cell.n for cell in CELLS}, reverse=True)
    curve = {"source": "bubbles", "d": 10, "n": sizes, "repeats": 1, "metrics": metrics}
    spec = load_spec("paper", curve)
    FeatureNetwork("inception")(images(28)[:64] / 2 + 0.5)  # the grid loads it only once
    with TemporaryDirectory() as out:
        start = time.perf_counter()
        results = run(spec, out, device=str(DEVICE))
        seconds = time.perf_counter() - start
    assert not results.failures
    print(f"  {len(spec.cells())} cells in {default_lanes(DEVICE)} lanes: {seconds:.0f} s")
    return seconds / 3600 * len(load_spec("paper").cells()) / len(spec.cells())


if __name__ == "__main__":
    print(machine(DEVICE))
    against_diffusers()
    loss_curves()
    if ON_GPU:
        paper_grid()
