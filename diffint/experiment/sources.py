"""Where a cell's data comes from: images of known dimension, measures, or the user's files."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import ndtr, ndtri
from torch import Tensor
from torch.nn.functional import interpolate

from diffint.arguments import as_points, count, generator, one_of
from diffint.experiment import generators, weights
from diffint.experiment.cell import Cell
from diffint.experiment.extras import import_extra
from diffint.experiment.scenes import LATENTS, SCENES, render
from diffint.experiment.store import checksum
from diffint.geometry import SHAPES, measure
from diffint.progress import progress_bar

PRETRAINED = [*(f"biggan-{name}" for name in generators.IMAGENET_CLASSES), "cifar"]
SOURCES = [*SCENES, *PRETRAINED, *SHAPES, "file"]
DEFAULT_POOL = 10_000
IMAGES_PER_BATCH = 64


@dataclass(frozen=True)
class Source:
    """Data on demand.

    Attributes:
        identity: Everything but the seed that the points depend on, checksums included.
        shape: The shape of a point.
        images: Whether points are pictures: (C, H, W), with values in [0, 1].
        pool: How many points may be trained on.
        draw: ``draw(number, seed, device)`` gives points on the CPU.
    """

    identity: dict[str, Any]
    shape: tuple[int, ...]
    images: bool
    pool: int
    draw: Callable[[int, int, torch.device], Tensor]


def open_source(cell: Cell) -> Source:
    """The cell's source, with its weights or files found and checked."""
    if one_of("source", cell.source, SOURCES) == "file":
        source = _file_source(cell)
    elif cell.path is not None:
        raise ValueError(f"path goes with source='file', but source is {cell.source!r}")
    elif cell.d is None:
        raise ValueError(f"source {cell.source!r} needs d")
    else:
        source = (_measure_source if cell.source in SHAPES else _image_source)(cell, cell.d)
    if cell.n > source.pool:
        raise ValueError(
            f"n={cell.n} is above the data: {cell.source} has a pool of {source.pool} training "
            f"points, after held_out={cell.held_out}"
        )
    return source


def draw_latents(number: int, d: int, seed: int = 0, matched: bool = True) -> Tensor:
    """(number, 128) latents, the first 128 − d zero and the rest normals conditioned on [−2, 2].

    With `matched`, the free ones are scaled so that the total variance does not depend on d.

    >>> int((draw_latents(5, d=10)[0] != 0).sum())
    10
    """
    _check_free_latents(d)
    levels = np.random.default_rng(seed).uniform(
        ndtr(-2), ndtr(2), (count("number", number), LATENTS)
    )
    latents = torch.from_numpy(ndtri(levels)).float()
    latents[:, : LATENTS - d] = 0
    return latents * math.sqrt(LATENTS / d) if matched else latents


def _check_free_latents(d: int) -> None:
    if count("d", d) > LATENTS:
        raise ValueError(f"d={d} is above the generator's {LATENTS} latents")


def _image_source(cell: Cell, d: int) -> Source:
    _check_free_latents(d)
    if cell.D is not None:
        raise ValueError(f"D is for measures; set the side of {cell.source}'s images with size")
    checksums, generate = _generator(cell, d)

    @torch.no_grad()
    def draw(number: int, seed: int, device: torch.device) -> Tensor:
        latents, batches = draw_latents(number, d, seed, cell.latents == "matched"), []
        with progress_bar(f"drawing {cell.source}", number) as bar:
            for batch in latents.to(device).split(IMAGES_PER_BATCH):
                images = interpolate(generate(batch), cell.size, mode="bilinear")
                batches.append(images.clamp(0, 1).cpu().contiguous())
                bar.update(len(batch))
        return torch.cat(batches)

    identity = cell.pick("source", "d", "size", "latents") | {"weights": checksums}
    identity |= cell.rounding if cell.source == "cifar" else {}
    return Source(identity, (3, cell.size, cell.size), True, cell.pool or DEFAULT_POOL, draw)


def _generator(cell: Cell, d: int) -> tuple[list[str], generators.Generator]:
    if cell.source in SCENES:
        return [], partial(render, cell.source, size=cell.size)
    is_cifar = cell.source == "cifar"
    # Before the download, which is long.
    import_extra("cifar" if is_cifar else "biggan")
    files = (
        (weights.CIFAR_CONFIG, weights.CIFAR_MODEL)
        if is_cifar
        else (weights.BIGGAN_CONFIG, weights.BIGGAN_MODEL)
    )
    paths, checksums = zip(
        *(file.verified(cell.weights, cell.rehearsal) for file in files), strict=True
    )
    if is_cifar:
        return list(checksums), generators.cifar(generators.load_cifar(*paths), d, cell.bfloat16)
    model = generators.load_biggan(*paths, cell.rehearsal)
    return list(checksums), generators.biggan(model, cell.source.removeprefix("biggan-"))


def _measure_source(cell: Cell, d: int) -> Source:
    law = measure(cell.source, d, cell.D, cell.curved, **cell.parameters)
    identity = cell.pick("source", "d", "curved", "parameters") | {"D": law.D}
    pool = cell.pool or DEFAULT_POOL
    return Source(identity, (law.D,), False, pool, lambda number, seed, _: law.sample(number, seed))


def _file_source(cell: Cell) -> Source:
    if cell.path is None:
        raise ValueError("source 'file' needs path")
    path = Path(cell.path)
    changes = tuple(file.stat().st_mtime_ns for file in (path, *path.rglob("*")) if file.exists())
    points, content = _read(path, cell.columns, changes)
    available = len(points) - cell.held_out
    if available < (cell.pool or 1):
        raise ValueError(
            f"{path} has {len(points)} points: too few for held_out={cell.held_out} and a pool "
            f"of {cell.pool or 'any size'}"
        )
    images = points.ndim == 4 and points.shape[1] in (1, 3)
    images = images and bool(points.min() >= 0 and points.max() <= 1)

    def draw(number: int, seed: int, device: torch.device) -> Tensor:
        # Files are often sorted, by label for instance.
        return points[torch.randperm(len(points), generator=generator(seed))[:number]]

    identity = {"source": "file", "content": content}
    return Source(identity, tuple(points.shape[1:]), images, cell.pool or available, draw)


@lru_cache(maxsize=2)
def _read(path: Path, columns: tuple[str, ...] | None, changes: tuple) -> tuple[Tensor, str]:
    from diffint.loading import load

    points = as_points(str(path), load(path, columns))
    return points, checksum({"points": points})
