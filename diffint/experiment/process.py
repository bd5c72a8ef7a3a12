"""A cell's forward process and its grids."""

import numpy as np
import torch
from torch import Tensor

from diffint.diffusion import OU, partition
from diffint.experiment.cell import Cell

SCHEDULE_FIELDS = {
    "ou": ("T", "delta0", "kappa"),
    "ddpm": (),
    "prescribed": ("p", "q", "assumed_d", "d"),
}


def process(cell: Cell, points: Tensor) -> tuple[OU, Tensor]:
    """The process and the training grid, for the training set `points`."""
    if cell.schedule == "ddpm":
        return (ou := OU.ddpm()), ou.grid
    if cell.schedule == "ou":
        return OU(), partition(cell.T, cell.delta0, cell.kappa)

    from diffint.theory import prescribe

    if (d := cell.assumed_d or cell.d) is None:
        raise ValueError("schedule='prescribed' needs d or assumed_d")
    norms = points.cpu().double().reshape(len(points), -1).norm(dim=1)
    moments = ((norms**2).mean().sqrt().item(), (norms**cell.q).mean().item() ** (1 / cell.q))
    return OU(), prescribe(cell.n, d, points[0].numel(), cell.p, cell.q, moments=moments).grid


def sampling_grid(cell: Cell, grid: Tensor) -> Tensor:
    """The training grid, thinned or refined to `sampling_steps` if the cell asks for that."""
    if cell.sampling_steps is None:
        return grid
    places = np.linspace(0, len(grid) - 1, cell.sampling_steps + 1)
    return torch.from_numpy(np.interp(places, np.arange(len(grid)), grid))
