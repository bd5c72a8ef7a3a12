"""The UNet's training and sampling steps beside diffusers', and the cost of the `paper` grid.

python benchmarks/unet.py            # on the GPU if there is one
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from unittest import mock

import torch
from diffusers import DDPMScheduler, UNet2DModel
from torch import Tensor

from diffint.diffusion import OU, LearnedScore, image_predictor, precision, sample
from diffint.diffusion.replay import Replay
from diffint.experiment import draw_latents, load_spec, render
from diffint.experiment.models import training_options, untrained_score
from diffint.experiment.preflight import find_devices
from diffint.experiment.store import machine

DEVICE = find_devices("auto")[0]
ON_GPU = DEVICE.type == "cuda"
CELLS = [cell for cell in load_spec("paper").cells() if cell.model == "unet"]
OU_DDPM, CELL = OU.ddpm(), CELLS[0]
STEPS = 50 if ON_GPU else 3


def per_step(do: Callable[[int], object]) -> float:
    """Seconds for a step: a long run less a short one, so that set-up costs cancel."""

    def timed(steps: int) -> float:
        start = time.perf_counter()
        do(steps)
        if ON_GPU:
            torch.cuda.synchronize()
        return time.perf_counter() - start

    short = 6 if ON_GPU else 1
    timed(short)
    return (
        min(timed(short + STEPS) for _ in range(2)) - min(timed(short) for _ in range(2))
    ) / STEPS


def images(size: int) -> Tensor:
    return 2 * render("bubbles", draw_latents(1024, 10).to(DEVICE), size) - 1


def train(data: Tensor, steps: int, score: LearnedScore | None = None) -> LearnedScore:
    score = score or untrained_score(CELL, data, OU_DDPM, None, seed=0)
    return score.fit(data, OU_DDPM.grid, seed=0, **training_options(CELL) | {"steps": steps})


def ours(data: Tensor, samples: int) -> tuple[float, float]:
    score = train(data, 1)

    def draw(steps: int) -> None:
        sample(score, OU_DDPM.grid[-steps - 1 :], samples, method="ancestral")

    return per_step(lambda steps: train(data, steps, score)), per_step(draw)


def theirs(data: Tensor, samples: int, bfloat16: bool) -> tuple[float, float]:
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

    return per_step(fit), per_step(draw)


@contextmanager
def eager_float32() -> Iterator[None]:
    """Our own loop with no bfloat16, no compiler and no CUDA graph."""
    with (
        mock.patch.object(image_predictor, "has_fast_bfloat16", return_value=False),
        mock.patch.object(precision, "has_fast_bfloat16", return_value=False),
        mock.patch.object(Replay, "__call__", lambda self, *arguments: self.function(*arguments)),
    ):
        yield


def show(name: str, times: tuple[float, float], base: tuple[float, float] | None = None) -> None:
    ratios = (
        f"  (ours is {times[0] / base[0]:.2f}× and {times[1] / base[1]:.2f}× as fast)"
        if base
        else ""
    )
    print(f"{name}: training {1e3 * times[0]:.2f} ms, sampling {1e3 * times[1]:.2f} ms{ratios}")


def against_diffusers() -> None:
    print("Batch 64, 32 × 32")
    data = images(32)
    show("  diffint", base := ours(data, 64))
    show("  diffusers, float32", theirs(data, 64, bfloat16=False), base)
    show("  diffusers, bfloat16", theirs(data, 64, bfloat16=True), base)


def loss_curves() -> None:
    data, steps = images(28), 300 if ON_GPU else 20
    fast = train(data, steps).losses
    with eager_float32():
        plain = train(data, steps).losses
    gap, noise = (fast / plain - 1).abs().mean(), (plain.diff() / plain[1:]).abs().mean()
    print(
        f"Loss over {steps} steps: {gap:.2%} from eager float32's; from step to step, {noise:.2%}"
    )
    assert gap < noise


def paper_grid() -> None:
    print("The paper's cell: batch 64, 256 samples, 28 × 28")
    data, steps = images(28), sum(cell.training_steps for cell in CELLS)
    show("  diffint", fast := ours(data, 256))
    with eager_float32():
        show("  eager float32", plain := ours(data, 256), fast)
    hours = [(steps * fit + 1000 * len(CELLS) * draw) / 3600 for fit, draw in (fast, plain)]
    print(f"  all {len(CELLS)} cells: {hours[0]:.2f} h against {hours[1]:.2f} h")


if __name__ == "__main__":
    print(machine(DEVICE))
    against_diffusers()
    loss_curves()
    if ON_GPU:
        paper_grid()
