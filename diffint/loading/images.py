"""Read a folder of images."""

import math
import os
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from diffint.loading.dataset import Dataset, listed
from diffint.progress import progress_bar

IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
MAX_NUMBERS = 10**9


def read_images(folder: Path) -> Dataset:
    """Every image below the folder, in order of path: one channel if all are grey, else three."""
    names, strays = _find(folder)
    if not names:
        raise ValueError(
            f"the folder holds no images ({', '.join(IMAGE_ENDINGS)}): "
            "pass a folder that does, or the path of an array or a table"
        )
    first, _ = _pixels(folder, names[0])
    points, transparent = _allocate(len(names), first.shape), 0
    with progress_bar("Reading images", len(names)) as bar:
        for row, name in enumerate(names):
            pixels, see_through = _pixels(folder, name)
            if pixels.shape[1:] != first.shape[1:]:
                raise ValueError(
                    f"{name!r} is {_size(pixels)} but {names[0]!r} is {_size(first)}: "
                    "resize or crop the images to one size"
                )
            if len(pixels) > points.shape[1]:
                grey, points = points, _allocate(len(names), pixels.shape)
                points[:row] = grey[:row]
            points[row] = pixels
            transparent += see_through
            bar.update()
    notes = [f"Left out what is not an image: {listed(strays)}."] if strays else []
    if transparent:
        notes.append(f"Laid the images that have transparent parts ({transparent:,}) over white.")
    kind = "grey" if points.shape[1] == 1 else "colour"
    description = f"{len(names):,} {kind} images of {_size(first)}"
    return Dataset(torch.from_numpy(points), tuple(names), description, tuple(notes))


def _find(folder: Path) -> tuple[list[str], list[str]]:
    """Images and other files. Hidden ones are thumbnails and checkpoints, and do not count."""
    images: list[str] = []
    strays: list[str] = []
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in files:
            if not name.startswith("."):
                kind = images if name.lower().endswith(IMAGE_ENDINGS) else strays
                kind.append(Path(parent, name).relative_to(folder).as_posix())
    return sorted(images), sorted(strays)


def _allocate(n: int, shape: tuple[int, ...]) -> np.ndarray:
    if n * math.prod(shape) > MAX_NUMBERS:
        raise ValueError(
            f"{n:,} images of {math.prod(shape):,} values each are over the limit of "
            f"{MAX_NUMBERS:,} values: shrink the images or use fewer"
        )
    return np.empty((n, *shape), dtype=np.float32)


def _size(pixels: np.ndarray) -> str:
    return f"{pixels.shape[2]}×{pixels.shape[1]}"


def _pixels(folder: Path, name: str) -> tuple[np.ndarray, bool]:
    """(C, H, W) in [0, 1], and whether any pixel was transparent."""
    try:
        with Image.open(folder / name) as file:
            # A camera's JPEG may carry a preview as a second frame.
            frames = 1 if file.format == "MPO" else getattr(file, "n_frames", 1)
            image = ImageOps.exif_transpose(file)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(
            f"{name!r} is cut off, damaged or not an image ({error}): replace or remove it"
        ) from None
    if frames > 1:
        raise ValueError(f"{name!r} has {frames} frames: save each as an image of its own")
    if image.mode.startswith(("I", "F")):
        white = 1 if image.mode == "F" else 65535
        pixels = np.asarray(image, dtype=np.float32)[None] / white
        if not 0 <= pixels.min() <= pixels.max() <= 1:
            raise ValueError(
                f"{name!r} has values outside 0 to {white}: rescale it, or save one .npy array"
            )
        return pixels, False
    mode = "LA" if image.mode in ("1", "L", "LA") else "RGBA"
    channels = np.asarray(image.convert(mode), dtype=np.float32).transpose(2, 0, 1) / 255
    colour, alpha = channels[:-1], channels[-1]
    return colour * alpha + (1 - alpha), bool(alpha.min() < 1)
