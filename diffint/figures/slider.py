"""The values that a reader can choose among."""

import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from diffint.figures.layers import to_host
from diffint.figures.ticks import write_numbers


class Slider:
    """Two or more distinct `values`, all numbers or all strings, in the order of the slider.

    It opens at the value nearest `start`, or else at the first. `label` defaults to the name of
    the argument that the slider feeds.
    """

    def __init__(
        self, values: Iterable[Any], *, label: str | None = None, start: float | str | None = None
    ) -> None:
        if isinstance(values, str) or not np.iterable(values):
            raise ValueError(f"values must be a list of numbers or of strings, got {values!r}")
        self.values = [np.asarray(value).tolist() for value in to_host(list(values))]
        self.label = label
        if all(isinstance(value, str | bool) for value in self.values):
            self.texts = [str(value) for value in self.values]
        elif all(isinstance(value, int | float) and not math.isnan(value) for value in self.values):
            self.texts = write_numbers(self.values)
        else:
            raise ValueError(f"values must be all numbers or all strings, got {self.values!r:.80}")
        if len(self.values) < 2 or len(set(self.values)) < len(self.values):
            raise ValueError(f"values must be two or more, all distinct, got {self.values!r:.80}")
        self.start = 0 if start is None else self.position("start", start)

    def position(self, name: str, value: Any) -> int:
        """The place of `value`, or of the nearest number if it lies within the slider's range."""
        value = np.asarray(to_host(value)).tolist()
        if value in self.values:
            return self.values.index(value)
        if isinstance(value, numbers.Real) and not isinstance(self.values[0], str):
            low, high = min(self.values), max(self.values)
            if low - 1e-6 * abs(low) <= value <= high + 1e-6 * abs(high):
                return int(np.abs(np.array(self.values) - float(value)).argmin())
        raise ValueError(
            f"{name} must be on the slider, from {self.texts[0]} to {self.texts[-1]}, got {value!r}"
        )
