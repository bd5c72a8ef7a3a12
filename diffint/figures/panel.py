"""Marks on one pair of axes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from diffint.arguments import Array
from diffint.figures.layers import Layer, as_floats, to_host
from diffint.figures.marks import Bars, Mark

type Limits = tuple[float | None, float | None]


@dataclass(frozen=True)
class AxisRequest:
    """What the caller asked of one axis."""

    label: str
    log: bool
    limits: Limits
    ticks: tuple[float, ...] | None
    categories: tuple[str, ...] = ()


class Panel:
    """Marks on one pair of axes, painted in the order given.

    Limits cover the data of every frame of an explorer, so that motion is visible. `rescale=True`
    fits them to each frame instead, and `xlim` and `ylim` set them (None leaves one end free).
    `equal=True` gives a unit the same length on both axes. All text is plain Unicode, not TeX.

    >>> from diffint.figures import HLine, Line
    >>> errors = Line([16, 256, 4096], [0.5, 0.25, 0.125], label="error", markers=True)
    >>> panel = Panel(errors, HLine(0.1, label="floor"), xlabel="n", xlog=True, ylog=True)
    """

    def __init__(
        self,
        *marks: Mark,
        title: str = "",
        xlabel: str = "",
        ylabel: str = "",
        xlog: bool = False,
        ylog: bool = False,
        xlim: Limits | None = None,
        ylim: Limits | None = None,
        xticks: Array | None = None,
        yticks: Array | None = None,
        equal: bool = False,
        rescale: bool = False,
    ) -> None:
        if not marks or not all(isinstance(mark, Mark) for mark in marks):
            kinds = [type(mark).__name__ for mark in marks]
            raise ValueError(f"marks must be one or more of Line, Scatter, Bars, ..., got {kinds}")
        if equal and xlog != ylog:
            raise ValueError("equal needs two linear axes or two logarithmic ones")
        self.title, self.equal, self.rescale = str(title), equal, rescale
        self.x = _request("x", xlabel, xlog, xlim, xticks)
        self.y = _request("y", ylabel, ylog, ylim, yticks)

        bars = [mark for mark in marks if isinstance(mark, Bars)]
        if bars:
            if xlog or len({mark.categories for mark in bars}) > 1:
                raise ValueError("the Bars of a panel must share their categories, without xlog")
            self.x = replace(self.x, categories=bars[0].categories)
        self.marks = [
            mark.beside(bars.index(mark), len(bars)) if isinstance(mark, Bars) else mark.layers
            for mark in marks
        ]
        for layer in self.layers:
            _check_logarithms(layer, xlog, ylog)

    @property
    def layers(self) -> list[Layer]:
        """The layers of all marks, from back to front."""
        return [layer for mark in self.marks for layer in mark]


def _request(
    name: str, label: str, log: bool, limits: Limits | None, ticks: Array | None
) -> AxisRequest:
    ends: Any = [None, None] if limits is None else to_host(limits)
    if not isinstance(ends, list | np.ndarray) or len(ends) != 2:
        raise ValueError(f"{name}lim must be (low, high), got {limits!r}")
    low, high = (None if end is None else float(as_floats(f"{name}lim", end, 0)) for end in ends)
    floor = 0 if log else -np.inf
    if not (np.diff([floor, *(end for end in (low, high) if end is not None)]) > 0).all():
        raise ValueError(
            f"{name}lim must be finite and increasing, and positive on a log axis: got {limits!r}"
        )
    places = None if ticks is None else tuple(as_floats(f"{name}ticks", ticks, 1).tolist())
    return AxisRequest(str(label), bool(log), (low, high), places)


def _check_logarithms(layer: Layer, xlog: bool, ylog: bool) -> None:
    """Refuses data that a log axis would hide. Bands and bars may run down to the panel's floor."""
    heights = layer.y
    if layer.kind == "band":
        heights = heights[1]
    elif layer.kind == "rects":
        heights = heights[heights != 0]
    for name, log, values in (("x", xlog, layer.x), ("y", ylog, heights)):
        if log and (hidden := values[np.isfinite(values) & (values <= 0)]).size:
            raise ValueError(
                f"{name} must be positive when {name}log=True, got {hidden[0]:g}: "
                "use NaN to leave a gap"
            )
