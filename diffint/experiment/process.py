"""A cell's forward process and its grids."""

import numpy as np
import torch
from torch import Tensor

from diffint.diffusion import OU, partition
from diffint.experiment.cell import Cell
from diffint.theory import prescribe
from diffint.theory.moments import sample_moment

SCHEDULE_FIELDS = {
    "ou": ("T", "delta0", "kappa"),
    "ddpm": (),
    "prescribed": ("p", "q", "assumed_d", "d", "kappa"),
}


def process(cell: Cell, points: Tensor) -> tuple[OU, Tensor]:
    """The process and the training grid, for the training set `points`."""
    if cell.schedule == "ddpm":
        return (ou := OU.ddpm()), ou.grid
    if cell.schedule == "ou":
        return OU(), partition(cell.T, cell.delta0, cell.kappa)

    if (d := cell.assumed_d or cell.d) is None:
        raise ValueError("schedule='prescribed' needs d or assumed_d")
    rows = points.cpu().double().reshape(len(points), -1)
    norms, spread = rows.norm(dim=1), rows.var(0, correction=0).sum().sqrt().item()
    moments = sample_moment(norms, 2), sample_moment(norms, cell.q)
    # Training points that all coincide say nothing of the data's spread.
    choices = prescribe(
        cell.n, d, rows.shape[1], cell.p, cell.q, moments=moments, spread=spread or None
    )
    return OU(), partition(choices.T, choices.delta0, min(choices.kappa, cell.kappa))


def sampling_grid(cell: Cell, grid: Tensor) -> Tensor:
    """The training grid, with `sampling_steps` steps and a last one to 0 if the cell asks."""
    if cell.sampling_steps is not None:
        places = np.linspace(0, len(grid) - 1, cell.sampling_steps + 1)
        grid = torch.from_numpy(np.interp(places, np.arange(len(grid)), grid))
    return torch.cat([grid.new_zeros(1), grid]) if cell.denoise and grid[0] > 0 else grid
