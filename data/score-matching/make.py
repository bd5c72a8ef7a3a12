"""Trains the networks of chapter 4's explorer, and writes frames.npz beside this file."""

from itertools import product
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import diffint as di
from diffint.diffusion import Score

POINTS = torch.tensor([[-1.5], [-0.6], [1.0], [1.5]], dtype=torch.float64)
PROCESS = di.OU(beta=1.0)
GRID = di.partition(T=3.0, delta0=0.01, kappa=0.2)
EXACT = di.EmpiricalScore(POINTS, PROCESS)

WIDTHS = [4, 16, 64]
STEPS = [50, 200, 800, 3200]
DRAWS = [2, 8, 32, 128, 0]  # 0 stands for fresh noise at every step
SEEDS = [0, 1, 2]

SHOWN_TIMES = GRID[[1, 8, 15, 22]]
SHOWN_PLACES = torch.linspace(-2.5, 2.5, 201, dtype=torch.float64)
BIN_EDGES = np.linspace(-2.5, 2.5, 101)
SAMPLES = 20_000


def score_error(score: Score) -> float:
    """The paper's loss (6), with the mean over the noise taken by quadrature."""
    z = torch.linspace(-8, 8, 801, dtype=torch.float64)
    weights = (-(z**2) / 2).softmax(0)
    total = 0.0
    for h, t in zip(GRID.diff(), GRID[1:], strict=True):
        x = (PROCESS.mean_scale(t) * POINTS + PROCESS.noise_scale(t) * z).reshape(-1, 1)
        squares = (score(x, t) - EXACT(x, t)).reshape(len(POINTS), -1) ** 2
        total += float(h * (squares @ weights).mean())
    return total


def training_loss(losses: Tensor) -> float:
    """The loss over the last tenth of training, rescaled from the noise's error to (7) or (8)."""
    total_weight = (GRID.diff() / PROCESS.noise_scale(GRID[1:]) ** 2).sum()
    return float(losses[-len(losses) // 10 :].mean() * total_weight)


def sample_density(score: Score) -> np.ndarray:
    samples = di.sample(score, GRID, n=SAMPLES, seed=0).numpy()
    return np.histogram(samples, BIN_EDGES)[0] / (SAMPLES * np.diff(BIN_EDGES))


def main() -> None:
    errors, losses, curves, densities = [], [], [], []
    for width, steps, draws, seed in product(WIDTHS, STEPS, DRAWS, SEEDS):
        score = di.train_score(
            POINTS,
            PROCESS,
            GRID,
            steps,
            seed=seed,
            loss="monte-carlo" if draws else "denoising",
            draws=draws or None,
            width=width,
            precondition=False,
            learning_rate=1e-2,
        )
        errors.append(score_error(score))
        losses.append(training_loss(score.losses))
        if seed == SEEDS[0]:
            curves.append([score(SHOWN_PLACES[:, None], t).numpy() for t in SHOWN_TIMES])
            densities.append(sample_density(score))

    settings = (len(WIDTHS), len(STEPS), len(DRAWS))
    np.savez_compressed(
        Path(__file__).with_name("frames.npz"),
        points=POINTS.numpy(),
        grid=GRID.numpy(),
        widths=WIDTHS,
        steps=STEPS,
        draws=DRAWS,
        times=SHOWN_TIMES.numpy(),
        places=SHOWN_PLACES.numpy(),
        edges=BIN_EDGES,
        errors=np.reshape(errors, (*settings, -1)),
        losses=np.reshape(losses, (*settings, -1)),
        curves=np.reshape(curves, (*settings, len(SHOWN_TIMES), -1)).astype(np.float32),
        densities=np.reshape(densities, (*settings, -1)).astype(np.float32),
    )


if __name__ == "__main__":
    main()
