"""The networks that a cell can train."""

from typing import Any

import torch
from torch import Tensor

from diffint.diffusion import OU, GaussianScore, LearnedScore
from diffint.diffusion.image_predictor import ImagePredictor
from diffint.diffusion.learned import relu_score
from diffint.diffusion.precision import mixed_precision
from diffint.experiment.cell import Cell

ARCHITECTURE_FIELDS = {
    "relu": ("width", "depth", "rank", "predict"),
    "unet": ("widths", "attention", "blocks"),
}


def untrained_score(
    cell: Cell, like: Tensor, ou: OU, gaussian: GaussianScore | None, seed: int
) -> LearnedScore:
    """The cell's network for points like those of `like`, correcting `gaussian` if given."""
    architecture = cell.pick(*ARCHITECTURE_FIELDS[cell.model])
    if cell.model == "relu":
        return relu_score(like, ou, gaussian, seed=seed, **architecture)
    return LearnedScore(
        ImagePredictor(like.shape[1:], gaussian, seed=seed, compiled=cell.compile, **architecture),
        ou,
        like,
    )


def training_options(cell: Cell) -> dict[str, Any]:
    """The cell's arguments to `LearnedScore.fit`."""
    options = cell.pick("loss", "draws", "batch_size", "learning_rate", "anneal")
    return options | {"steps": cell.training_steps}


def training_precision(cell: Cell, device: torch.device) -> torch.autocast:
    """The context to train in. A UNet chooses its own, for its convolutions alone."""
    return mixed_precision(device, cell.bfloat16 and cell.model == "relu")
