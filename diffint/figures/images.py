"""A labelled grid of small pictures."""

import math
from collections.abc import Iterable

import numpy as np

from diffint.arguments import Array, count
from diffint.figures.layers import as_floats
from diffint.figures.ticks import write_labels

ROUNDING = 1e-3


class Images:
    """A grid of grey or RGB pictures with values in [0, 1], filled row by row.

    It takes the place of a `Panel`. `images` has shape (n, H, W) or (n, C, H, W) with C = 1 or 3.
    `columns` is a count or a list of labels, and `rows` is a list of labels.
    """

    def __init__(
        self,
        images: Array,
        *,
        columns: int | Iterable[object] | None = None,
        rows: Iterable[object] = (),
        title: str = "",
    ) -> None:
        stack = as_floats("images", images, 3, 4)
        stack = stack[:, None] if stack.ndim == 3 else stack
        if stack.shape[1] not in (1, 3) or stack.size == 0:
            raise ValueError(f"images must be (n, H, W) or (n, 1 or 3, H, W), got {stack.shape}")
        if not (stack.min() >= -ROUNDING and stack.max() <= 1 + ROUNDING):
            raise ValueError(
                f"images must lie in [0, 1], got {stack.min():.4g} to {stack.max():.4g}: "
                "rescale or clamp them"
            )
        self.title = str(title)
        self.pixels = np.rint(255 * stack.clip(0, 1)).astype(np.uint8).transpose(0, 2, 3, 1)
        self.row_labels = write_labels("rows", rows)
        self.column_labels: list[str] = []
        if isinstance(columns, Iterable):
            self.column_labels = write_labels("columns", columns)
            columns = len(self.column_labels)
        elif columns is None and self.row_labels:
            columns = math.ceil(len(stack) / len(self.row_labels))
        self.columns = min(len(stack), 8) if columns is None else count("columns", columns)
        self.rows = math.ceil(len(stack) / self.columns)
        if self.row_labels and len(self.row_labels) != self.rows:
            raise ValueError(f"rows must hold {self.rows} labels, got {len(self.row_labels)}")

    @property
    def description(self) -> str:
        """What a screen reader says."""
        parts = [self.title, f"A grid of {len(self.pixels)} images"]
        for name, labels in (("Rows", self.row_labels), ("Columns", self.column_labels)):
            if labels:
                parts.append(f"{name}: {', '.join(labels)}")
        return ". ".join(filter(None, parts))
