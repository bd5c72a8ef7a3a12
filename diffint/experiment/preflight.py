"""What is checked before any work: devices, networks and room on the disk."""

import math
import shutil
from pathlib import Path

import torch

from diffint.diffusion import OU, GaussianScore
from diffint.experiment.cell import NETWORKS, Cell
from diffint.experiment.models import ARCHITECTURE_FIELDS, untrained_score
from diffint.experiment.process import process
from diffint.experiment.stages import Stages
from diffint.experiment.store import Store


def find_devices(name: str) -> list[torch.device]:
    """The devices that a name stands for: `auto` and `cuda` are every GPU, `cuda:1` is one."""
    gpus = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    known = {str(gpu): [gpu] for gpu in gpus} | {"cpu": [torch.device("cpu")], "cuda": gpus}
    known["mps"] = [torch.device("mps")] if torch.backends.mps.is_available() else []
    known["auto"] = gpus or known["cpu"]
    if not known.get(name):
        choices = ", ".join(choice for choice, found in known.items() if found)
        raise ValueError(f"device {name!r} is not available here: choose from {choices}")
    return known[name]


def stored_bytes(plan: list[Stages]) -> dict[str, int]:
    """An upper estimate of each stage's size. It builds each network, which checks its fields."""
    sizes: dict[str, int] = {}
    networks: dict[str, int] = {}
    for stages in plan:
        cell, source, D = stages.cell, stages.source, math.prod(stages.source.shape)
        process(cell, torch.ones(1, D))
        sizes[stages.data.key] = 4 * D * (source.pool + cell.held_out)
        sizes[stages.sample.key] = 4 * D * cell.samples
        if stages.gaussian:
            sizes[stages.gaussian.key] = 8 * D * min(D, cell.n)
        if stages.fit:
            if (kind := network_kind(stages)) not in networks:
                networks[kind] = _weights(cell, source.shape)
            sizes[stages.fit.key] = 4 * (networks[kind] + cell.training_steps)
        for pair in stages.features.values():
            sizes |= {stage.key: 4 * 2048 * max(cell.samples, cell.reference) for stage in pair}
    return sizes


def network_kind(stages: Stages) -> str:
    """The same for any two cells whose steps cost the same."""
    cell = stages.cell
    fields = (
        (*ARCHITECTURE_FIELDS[cell.model], "precondition", "batch_size")
        if cell.model in NETWORKS
        else ()
    )
    return str([stages.source.shape, cell.pick("model", *fields)])


def _weights(cell: Cell, shape: tuple[int, ...]) -> int:
    like, D = torch.zeros(1, *shape), math.prod(shape)
    rank, gaussian = min(D, cell.rank), None
    if cell.precondition:
        gaussian = GaussianScore.from_axes(
            torch.zeros(D), torch.ones(rank), torch.eye(D, rank), OU(), like
        )
    return sum(p.numel() for p in untrained_score(cell, like, OU(), gaussian, 0).parameters())


def disk_needed(plan: list[Stages], store: Store) -> int:
    """Bytes still to be written, with room for a checkpoint and its replacement."""
    sizes = [size for key, size in stored_bytes(plan).items() if not store.path(key).exists()]
    return sum(sizes) + 6 * max(sizes, default=0)


def check_disk(needed: int, out: Path) -> None:
    """Refuse a run that would fill the disk."""
    existing = next(folder for folder in (out.resolve(), *out.resolve().parents) if folder.exists())
    if not existing.is_dir():
        raise ValueError(f"{existing} is a file, so {out} cannot be the run's folder")
    if needed > (free := shutil.disk_usage(existing).free):
        raise ValueError(
            f"the run needs about {needed / 1e9:.1f} GB in {out}, and {free / 1e9:.1f} GB is free"
        )
