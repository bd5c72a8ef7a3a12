"""Turns frames into the compact string that `web/unpack.js` reads.

The string is base64 of zlib of: a 4-byte length, that much JSON, then the arrays' bytes.
Coordinates are stored as positions in the panel, after any logarithm, so the rounding is the same
small part of a pixel whatever the data's offset or scale.
"""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from diffint.figures.frames import Frame
from diffint.figures.images import Images
from diffint.figures.layers import Floats
from diffint.figures.layout import Axis, Chart, columns_for, settle

STEPS = 4096
GAP = -32768


def pack(frames: Sequence[Frame]) -> str:
    """Every frame, with each distinct array and axis stored once."""
    tables = _Tables()
    settled = settle([frame.panels for frame in frames])
    described = [
        {"panels": [tables.panel(panel) for panel in panels], "readouts": frame.readouts}
        for frame, panels in zip(frames, settled, strict=True)
    ]
    header = {
        "frames": described,
        "columns": columns_for(len(settled[0])),
        "axes": [{"label": axis.label, "ticks": axis.ticks} for axis in tables.axes],
        "arrays": tables.arrays,
        "steps": STEPS,
        "gap": GAP,
    }
    text = json.dumps(header, separators=(",", ":"), allow_nan=False).encode()
    whole = len(text).to_bytes(4, "little") + text + tables.body
    return base64.b64encode(zlib.compress(whole)).decode()


class _Tables:
    """The axes and arrays that panels refer to by number."""

    def __init__(self) -> None:
        self.axes: dict[Axis, int] = {}
        self.arrays: list[dict[str, Any]] = []
        self.body = bytearray()
        # Frames share equal arrays and keep them alive, so identity is enough.
        self.numbers: dict[tuple[int, Axis | None], int] = {}

    def panel(self, panel: Chart | Images) -> dict[str, Any]:
        common = {"title": panel.title, "description": panel.description}
        if isinstance(panel, Images):
            return common | {
                "pixels": self.array(panel.pixels, None),
                "rows": panel.rows,
                "columns": panel.columns,
                "rowLabels": panel.row_labels,
                "columnLabels": panel.column_labels,
            }
        layers = [
            vars(layer.style)
            | {"kind": layer.kind}
            | {"x": self.array(layer.x, panel.x), "y": self.array(layer.y, panel.y)}
            for layer in panel.layers
        ]
        x, y = (self.axes.setdefault(axis, len(self.axes)) for axis in (panel.x, panel.y))
        return common | {"x": x, "y": y, "aspect": panel.aspect, "layers": layers}

    def array(self, values: np.ndarray, axis: Axis | None) -> int:
        key = (id(values), axis)
        if key not in self.numbers:
            stored = values if axis is None else _narrowed(axis.place(values))
            self.numbers[key] = len(self.arrays)
            self.arrays.append(
                {"type": stored.dtype.name, "start": len(self.body), "shape": stored.shape}
            )
            self.body += stored.tobytes()
        return self.numbers[key]


def _narrowed(places: Floats) -> np.ndarray:
    steps = np.rint(places * STEPS)
    if (np.abs(steps) >= -GAP).any():
        return places.astype("<f4")
    return np.nan_to_num(steps, nan=GAP).astype("<i2")
