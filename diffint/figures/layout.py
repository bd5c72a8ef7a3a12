"""Settles limits, ticks and colours, so that the two painters have nothing left to decide."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from diffint.figures.images import Images
from diffint.figures.layers import CYCLE, PALETTE, Floats, Layer
from diffint.figures.panel import AxisRequest, Panel
from diffint.figures.ticks import linear_ticks, log_ticks, write_numbers

type Span = tuple[float, float]
NOTHING: Span = (np.inf, -np.inf)
MARGIN = 0.04
# Painters misdraw coordinates much further away than this many panel widths.
FAR = 1e4


@dataclass(frozen=True)
class Axis:
    """A settled axis. `low` and `high` are exponents of ten if it is logarithmic."""

    label: str
    log: bool
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...] = ()

    def place(self, values: Floats) -> Floats:
        """Positions along the axis: 0 at its low end and 1 at its high end."""
        with np.errstate(over="ignore"):
            scaled = _scaled(values, self.log)
            places = ((scaled - self.low) / (self.high - self.low)).clip(-FAR, FAR)
        return np.where(np.isinf(scaled), 0.5 + np.sign(scaled), places)


@dataclass(frozen=True)
class Chart:
    """A settled panel. `aspect` is the height over the width of its axes, if that is fixed."""

    title: str
    x: Axis
    y: Axis
    aspect: float | None
    layers: list[Layer]

    @property
    def legend(self) -> list[Layer]:
        """The first layer with each label."""
        first: dict[str, Layer] = {}
        for layer in self.layers:
            if layer.style.label:
                first.setdefault(layer.style.label, layer)
        return list(first.values())

    @property
    def description(self) -> str:
        """What a screen reader says."""
        x, y = (
            f"{axis.label or name}{' (log scale)' if axis.log else ''}"
            for axis, name in ((self.x, "x"), (self.y, "y"))
        )
        shown = ", ".join(str(layer.style.label) for layer in self.legend)
        parts = [self.title, f"A chart of {y} against {x}", shown and f"It shows {shown}"]
        return ". ".join(filter(None, parts))


def columns_for(panels: int) -> int:
    """How many panels stand side by side on a wide page."""
    return 2 if panels == 4 else min(panels, 3)


def settle(frames: Sequence[Sequence[Panel | Images]]) -> list[list[Chart | Images]]:
    """Lays out every frame. Panels in the same place share limits, and a label keeps its colour."""
    shared: dict[tuple[int, str, bool], Span] = defaultdict(lambda: NOTHING)
    colours: dict[str, str] = {}
    for frame in frames:
        for place, panel in enumerate(frame):
            if isinstance(panel, Panel):
                for name in "xy":
                    key = (place, name, getattr(panel, name).log)
                    (low, high), seen = _extent(panel, name), shared[key]
                    shared[key] = min(low, seen[0]), max(high, seen[1])
                for style in (layer.style for layer in panel.layers):
                    if style.label and style.color:
                        colours.setdefault(style.label, style.color)

    def chart(place: int, panel: Panel) -> Chart:
        spans = []
        for name, request in (("x", panel.x), ("y", panel.y)):
            extent = _extent(panel, name) if panel.rescale else shared[place, name, request.log]
            spans.append(_limits(name, request, extent))
        x, y = _squared(panel, *spans) if panel.equal else spans
        aspect = (y[1] - y[0]) / (x[1] - x[0]) if panel.equal else None
        layers = _coloured(panel, colours)
        return Chart(panel.title, _axis(panel.x, x), _axis(panel.y, y), aspect, layers)

    return [
        _levelled([it if isinstance(it, Images) else chart(i, it) for i, it in enumerate(frame)])
        for frame in frames
    ]


def _levelled(panels: list[Chart | Images]) -> list[Chart | Images]:
    """Gives free charts the shape of a neighbour with equal scales, so that their axes line up."""
    fixed = [panel.aspect for panel in panels if isinstance(panel, Chart) and panel.aspect]
    aspect = float(np.clip(max(fixed), 0.6, 1)) if fixed else None
    return [
        replace(panel, aspect=panel.aspect or aspect) if isinstance(panel, Chart) else panel
        for panel in panels
    ]


def _scaled(values: Floats, log: bool) -> Floats:
    if not log:
        return values
    with np.errstate(divide="ignore"):
        return np.log10(np.maximum(values, 0))


def _extent(panel: Panel, name: str) -> Span:
    values = np.concatenate([getattr(layer, name).ravel() for layer in panel.layers])
    values = _scaled(values, getattr(panel, name).log)
    values = values[np.isfinite(values)]
    if not values.size:
        return NOTHING
    low, high = float(values.min()), float(values.max())
    if name == "y" and panel.y.log and panel.x.categories:
        low -= 0.5  # Or the shortest bar would have no height.
    return low, high


def _limits(name: str, request: AxisRequest, extent: Span) -> Span:
    if request.categories:
        return -0.6, len(request.categories) - 0.4
    first, last = (
        None if end is None else float(_scaled(np.array(end), request.log))
        for end in request.limits
    )
    low, high = (0.0, 1.0) if extent == NOTHING else extent
    low, high = low if first is None else first, high if last is None else last
    margin = MARGIN * (high - low)
    if margin <= 1e-14 * abs(low):
        # Constant data, or data wholly beyond the one limit given.
        low = high = first if first is not None else last if last is not None else low
        margin = 0.5 if request.log or low == 0 else 0.1 * abs(low)
    elif name == "y" and low == 0 and not request.log:
        first = low  # Bars and densities stand on the axis.
    return low - margin if first is None else first, high + margin if last is None else last


def _squared(panel: Panel, x: Span, y: Span) -> tuple[Span, Span]:
    """Widens a free axis, if need be, so that equal scales do not leave a sliver."""

    def at_least(span: Span, length: float, request: AxisRequest) -> Span:
        extra = max(0.0, length - (span[1] - span[0])) / 2
        return (span[0] - extra, span[1] + extra) if request.limits == (None, None) else span

    return at_least(x, y[1] - y[0], panel.x), at_least(y, 0.6 * (x[1] - x[0]), panel.y)


@lru_cache(maxsize=64)
def _axis(request: AxisRequest, span: Span) -> Axis:
    values: Sequence[float]
    labels: Sequence[str]
    if request.categories:
        values, labels = range(len(request.categories)), request.categories
    elif request.ticks is not None:
        values, labels = request.ticks, write_numbers(request.ticks)
    else:
        values, labels = log_ticks(*span) if request.log else linear_ticks(*span)
    axis = Axis(request.label, request.log, *span)
    places = axis.place(np.array(values, dtype=np.float64)).round(5).tolist()
    ticks = tuple(tick for tick in zip(places, labels, strict=True) if 0 <= tick[0] <= 1)
    return replace(axis, ticks=ticks)


def _coloured(panel: Panel, by_label: dict[str, str]) -> list[Layer]:
    """Gives each mark without a colour its label's, or else the first that is free."""
    styles = [next((x.style for x in mark if x.style.label), mark[0].style) for mark in panel.marks]
    taken = [style.color or by_label.get(style.label or "") for style in styles]
    layers = []
    for mark, style in zip(panel.marks, styles, strict=True):
        name = style.color or by_label.get(style.label or "")
        if name is None:
            elsewhere = list(by_label.values()) if style.label else []
            name = min(CYCLE, key=lambda colour: (taken.count(colour), elsewhere.count(colour)))
            taken.append(name)
            if style.label:
                by_label[style.label] = name
        layers += [replace(x, style=replace(x.style, color=PALETTE[name])) for x in mark]
    return layers
