"""What a panel can show. Marks take NumPy arrays, lists, or tensors on any device.

Every mark takes a `label` for the legend and a `color`: "blue", "orange", "green", "purple",
"red", "brown", "grey", or "ink" (the colour of the page's text). NaN and infinity leave a gap.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from diffint.arguments import Array, count, positive
from diffint.figures.layers import Floats, Layer, Style, as_floats
from diffint.figures.ticks import write_labels

ACROSS = np.array([[-np.inf, np.inf]])


class Mark:
    """Layers that share a colour."""

    layers: list[Layer]


class Line(Mark):
    """One curve, or one curve per row of a 2-D `y`.

    `x` is one row shared by all curves, or has the shape of `y`. `band=(low, high)` shades the
    region between two curves. Many curves are drawn thinner and fainter unless told otherwise.
    """

    def __init__(
        self,
        x: Array,
        y: Array,
        *,
        label: str | None = None,
        color: str | None = None,
        band: tuple[Array, Array] | None = None,
        dashed: bool = False,
        markers: bool = False,
        width: float | None = None,
        opacity: float | None = None,
    ) -> None:
        xs, ys = np.atleast_2d(as_floats("x", x, 1, 2), as_floats("y", y, 1, 2))
        if xs.shape not in (ys.shape, (1, ys.shape[1])):
            raise ValueError(
                f"x must match y, which holds one curve per row: got {xs.shape} and {ys.shape}"
            )
        many = len(ys) > 1
        width = (1.1 if many else 2.0) if width is None else positive("width", width)
        if opacity is None:
            opacity = max(0.2, len(ys) ** -0.2) if many else 1.0
        style = Style.checked(color, label, width, opacity, dashed)
        self.layers = [Layer("line", xs, ys, style)]
        if band is not None:
            edges = as_floats("band", band, 2)
            if len(xs) != 1 or edges.shape != (2, xs.shape[1]):
                raise ValueError(f"band must be (low, high) along a 1-D x, got shape {edges.shape}")
            self.layers.insert(0, Layer("band", xs, edges, Style(color, opacity=0.18)))
        if markers:
            self.layers.append(Layer("dots", xs, ys, Style(color, size=6.0, opacity=opacity)))


class Scatter(Mark):
    """Dots at `points` of shape (n, 2), or at `Scatter(x, y)`. `size` is a diameter in pixels."""

    def __init__(
        self,
        points: Array,
        y: Array | None = None,
        *,
        label: str | None = None,
        color: str | None = None,
        size: float | None = None,
        opacity: float | None = None,
    ) -> None:
        if y is None:
            xs, ys = _plane("points", points).T
        else:
            xs, ys = np.atleast_1d(as_floats("x", points, 0, 1), as_floats("y", y, 0, 1))
            _same_shape(x=xs, y=ys)
        crowd = max(len(xs), 1)
        size = float(np.clip(11 * crowd**-0.19, 2, 8)) if size is None else positive("size", size)
        if opacity is None:
            opacity = float(np.clip(1.9 * crowd**-0.17, 0.35, 1))
        style = Style.checked(color, label, size, opacity)
        self.layers = [Layer("dots", xs[None], ys[None], style)]


class Arrows(Mark):
    """An arrow from each of `points` to `points + vectors`, both (n, 2), in the axes' units."""

    def __init__(
        self,
        points: Array,
        vectors: Array,
        *,
        label: str | None = None,
        color: str | None = None,
        width: float = 1.2,
        opacity: float = 0.9,
    ) -> None:
        tails, steps = _plane("points", points), _plane("vectors", vectors)
        _same_shape(points=tails, vectors=steps)
        style = Style.checked(color, label, positive("width", width), opacity)
        self.layers = [Layer("arrows", *_pairs(tails, tails + steps), style)]


class Segments(Mark):
    """A straight line from each of `starts` to the same row of `ends`, both (n, 2)."""

    def __init__(
        self,
        starts: Array,
        ends: Array,
        *,
        label: str | None = None,
        color: str | None = "grey",
        width: float = 1.0,
        opacity: float = 0.8,
    ) -> None:
        first, second = _plane("starts", starts), _plane("ends", ends)
        _same_shape(starts=first, ends=second)
        style = Style.checked(color, label, positive("width", width), opacity)
        self.layers = [Layer("line", *_pairs(first, second), style)]


class Boxes(Mark):
    """Squares around `centres` (n, 2): the l-infinity balls of the given `radius`, half a side."""

    def __init__(
        self,
        centres: Array,
        radius: float,
        *,
        label: str | None = None,
        color: str | None = None,
        opacity: float = 0.15,
    ) -> None:
        middle, reach = _plane("centres", centres), positive("radius", radius)
        style = Style.checked(color, label, 0.8, opacity)
        self.layers = [Layer("rects", *_pairs(middle - reach, middle + reach), style)]


class HLine(Mark):
    """A horizontal reference line at `y`, or one at each of several values."""

    def __init__(
        self, y: Array, *, label: str | None = None, color: str | None = "grey", dashed: bool = True
    ) -> None:
        levels = as_floats("y", y, 0, 1).reshape(-1, 1).repeat(2, axis=1)
        self.layers = [Layer("line", ACROSS, levels, Style.checked(color, label, 1.4, 1, dashed))]


class VLine(Mark):
    """A vertical reference line at `x`, or one at each of several values."""

    def __init__(
        self, x: Array, *, label: str | None = None, color: str | None = "grey", dashed: bool = True
    ) -> None:
        places = as_floats("x", x, 0, 1).reshape(-1, 1).repeat(2, axis=1)
        style = Style.checked(color, label, 1.4, 1, dashed)
        self.layers = [Layer("line", places, ACROSS.repeat(len(places), axis=0), style)]


class Histogram(Mark):
    """The density of 1-D `values`, in a number of equal `bins` or between given bin edges.

    Values outside the edges still count towards the total, so the heights can be compared with a
    probability density.
    """

    def __init__(
        self,
        values: Array,
        bins: int | Array = 40,
        *,
        label: str | None = None,
        color: str | None = None,
        opacity: float = 0.5,
    ) -> None:
        sample = as_floats("values", values, 1)
        if len(sample) == 0 or np.isnan(sample).any():
            raise ValueError("values must be one or more finite numbers")
        if isinstance(bins, int | np.integer):
            edges = np.histogram_bin_edges(sample, count("bins", int(bins)))
        else:
            edges = as_floats("bins", bins, 1)
            if len(edges) < 2 or not (np.diff(edges) > 0).all():
                raise ValueError(f"bins must be a count or increasing edges, got {edges}")
        heights = np.histogram(sample, edges)[0] / (len(sample) * np.diff(edges))
        style = Style.checked(color, label, 0, opacity)
        self.layers = [_columns(edges[:-1], edges[1:], heights, style)]


class Bars(Mark):
    """One bar for each of `categories`. Several `Bars` in a panel stand side by side."""

    def __init__(
        self,
        categories: Iterable[object],
        heights: Array,
        *,
        label: str | None = None,
        color: str | None = None,
    ) -> None:
        self.categories = tuple(write_labels("categories", categories))
        tops = as_floats("heights", heights, 1)
        if len(tops) != len(self.categories) or len(tops) == 0:
            raise ValueError(
                f"heights must hold one number for each category, and at least one: "
                f"got {len(tops)} for {len(self.categories)}"
            )
        middle = np.arange(len(tops), dtype=np.float64)
        style = Style.checked(color, label, 0, 0.85)
        self.layers = [_columns(middle - 0.38, middle + 0.38, tops, style)]

    def beside(self, place: int, places: int) -> list[Layer]:
        """The layers, narrowed to one of several places within each category."""
        (layer,) = self.layers
        left, width = layer.x[:, :1], np.diff(layer.x) / places
        return [replace(layer, x=left + width * np.array([place, place + 1]))]


def _plane(name: str, points: Array) -> Floats:
    array = np.atleast_2d(as_floats(name, points, 1, 2))
    if array.shape[1] != 2:
        raise ValueError(f"{name} must have shape (n, 2), got {array.shape}")
    return array


def _same_shape(**arrays: Floats) -> None:
    shapes = [array.shape for array in arrays.values()]
    if len(set(shapes)) > 1:
        raise ValueError(f"{' and '.join(arrays)} must have the same shape, got {shapes}")


def _pairs(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    both = np.stack([first, second], axis=1)
    return both[..., 0], both[..., 1]


def _columns(left: Floats, right: Floats, heights: Floats, style: Style) -> Layer:
    floor = np.zeros_like(heights)
    return Layer("rects", np.stack([left, right], 1), np.stack([floor, heights], 1), style)
