"""Evaluates a drawing function at every setting of its sliders."""

import copy
import hashlib
import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from diffint.figures.images import Images
from diffint.figures.panel import Panel
from diffint.figures.slider import Slider

MOST_FRAMES = 2_000
MOST_BYTES = 2_000_000


@dataclass(frozen=True)
class Frame:
    """What one setting of the sliders shows."""

    panels: list[Panel | Images]
    readouts: list[str]


def evaluate(draw: Callable[..., Any], sliders: Mapping[str, Slider]) -> list[Frame]:
    """All frames, the last slider moving fastest. Equal arrays become one shared object."""
    sizes = [len(slider.values) for slider in sliders.values()]
    total = math.prod(sizes)
    if total > MOST_FRAMES:
        raise ValueError(
            f"the sliders make {' × '.join(map(str, sizes))} = {total:,} frames, over the limit "
            f"of {MOST_FRAMES:,}: give them fewer values"
        )
    pool = _Pool()
    frames: list[Frame] = []
    for values in itertools.product(*(slider.values for slider in sliders.values())):
        setting = dict(zip(sliders, values, strict=True))
        try:
            frame = _frame(draw(**setting), pool)
        except Exception as error:
            error.add_note(f"while drawing the frame at {setting}")
            raise
        if frames and len(frame.panels) != len(frames[0].panels):
            raise ValueError(
                f"draw must always return the same number of panels: got "
                f"{len(frames[0].panels)}, then {len(frame.panels)} at {setting}"
            )
        frames.append(frame)
        if pool.packed_bytes > MOST_BYTES:
            raise ValueError(
                f"the first {len(frames):,} of {total:,} frames already pass the limit of "
                f"{MOST_BYTES / 1e6:g} MB: draw fewer points, or give the sliders fewer values"
            )
    return frames


class _Pool:
    """One copy of each distinct array."""

    def __init__(self) -> None:
        self.arrays: dict[tuple[object, ...], np.ndarray] = {}
        self.packed_bytes = 0

    def share(self, array: np.ndarray) -> np.ndarray:
        key = (array.shape, array.dtype, hashlib.sha256(array.tobytes()).digest())
        if key not in self.arrays:
            self.arrays[key] = array
            self.packed_bytes += array.size * min(array.itemsize, 2)
        return self.arrays[key]


def _frame(drawn: Any, pool: _Pool) -> Frame:
    items = drawn if isinstance(drawn, list | tuple) else [drawn]
    frame = Frame([], [item for item in items if isinstance(item, str)])
    for item in map(copy.copy, items):
        if isinstance(item, Panel):
            item.marks = [
                [replace(layer, x=pool.share(layer.x), y=pool.share(layer.y)) for layer in mark]
                for mark in item.marks
            ]
            frame.panels.append(item)
        elif isinstance(item, Images):
            item.pixels = pool.share(item.pixels)
            frame.panels.append(item)
        elif not isinstance(item, str):
            raise ValueError(f"draw must return Panels, Images and strings, got {item!r:.60}")
    if not frame.panels:
        raise ValueError("draw must return at least one Panel or Images")
    return frame
