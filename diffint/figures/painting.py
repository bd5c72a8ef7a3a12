"""Paints settled panels with matplotlib, without pyplot or any global setting."""

import math
import textwrap
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from diffint.figures.images import Images
from diffint.figures.layers import PALETTE, Floats, Layer
from diffint.figures.layout import Chart

INK = "#222833"
POINTS_PER_PIXEL = 0.75
DASHES = (0, (3.5, 2.5))
# Beyond this many coordinates a layer is smaller as pixels than as outlines.
MOST_OUTLINED = 1_500
TEXT: dict[str, Any] = {"color": INK, "fontsize": 9, "parse_math": False, "usetex": False}
CHARACTERS_PER_INCH = 13
LONGEST_TICK = 20


def paint(axes: Axes, panel: Chart | Images, inches: float) -> None:
    """Fills `axes`, about `inches` wide, with all of a panel but its title and legend."""
    axes.set_facecolor("none")
    axes.tick_params(length=0, pad=5)
    axes.spines[:].set_visible(False)
    if isinstance(panel, Images):
        _paint_images(axes, panel, inches)
        return
    _paint_axes(axes, panel, inches)
    for order, layer in enumerate(panel.layers, start=3):
        x, y = np.broadcast_arrays(panel.x.place(layer.x), panel.y.place(layer.y))
        if y.size:
            artist = _paint_layer(axes, layer, x, y)
            # Ink stays as outlines, which the page can recolour.
            crowded = y.size > MOST_OUTLINED and layer.style.color != PALETTE["ink"]
            artist.set(zorder=order, rasterized=crowded, in_layout=False)
    axes.set(xlim=(0, 1), ylim=(0, 1))


def add_title(axes: Axes, title: str, inches: float) -> None:
    """A panel's title, for a file; a page sets it as text."""
    wrapped = textwrap.fill(title, int(inches * CHARACTERS_PER_INCH * 0.8))
    axes.set_title(wrapped, **TEXT).set(fontsize=10, fontweight="bold")


def add_legend(figure: Figure, layers: list[Layer]) -> None:
    """One legend above all panels, where it hides no data. The figure grows to make room."""
    distinct = {(str(layer.style.label), layer.style.color): layer for layer in layers}
    labels = [label for label, _ in distinct]
    entry = 0.6 + max(map(len, labels)) / CHARACTERS_PER_INCH
    columns = max(1, int(figure.get_figwidth() / entry))
    keys = [_key(layer) for layer in distinct.values()]
    legend = figure.legend(
        keys, labels, loc="outside upper center", ncols=columns, frameon=False, fontsize=9
    )
    for text in legend.get_texts():
        text.set(**TEXT)
    figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(labels) / columns))


def _colour(layer: Layer) -> str:
    return INK if layer.style.color == PALETTE["ink"] else str(layer.style.color)


def _key(layer: Layer) -> Artist:
    if layer.kind == "rects":
        return Patch(color=_colour(layer), alpha=max(layer.style.opacity, 0.4), linewidth=0)
    if layer.kind == "dots":
        return Line2D([], [], color=_colour(layer), marker="o", markersize=5, linestyle="none")
    return Line2D([], [], color=_colour(layer), linestyle=DASHES if layer.style.dashed else "-")


def _paint_axes(axes: Axes, chart: Chart, inches: float) -> None:
    for side, axis in ((axes.xaxis, chart.x), (axes.yaxis, chart.y)):
        labels = _wrapped(tick[1] for tick in axis.ticks)
        side.set_ticks([tick[0] for tick in axis.ticks], labels, **TEXT)
        side.set_label_text(axis.label, **TEXT).set(fontsize=9.75)
    _slant_if_crowded(axes, [tick[1] for tick in chart.x.ticks], inches)
    axes.grid(visible=True, color=INK, alpha=0.1, linewidth=0.75)
    axes.set_axisbelow(True)
    axes.spines[["left", "bottom"]].set(visible=True, color=INK, alpha=0.45, linewidth=0.75)
    if chart.aspect:
        axes.set_box_aspect(chart.aspect)


def _wrapped(labels: Iterable[str]) -> list[str]:
    return [textwrap.fill(label, LONGEST_TICK) for label in labels]


def _slant_if_crowded(axes: Axes, labels: list[str], inches: float) -> None:
    widths = [(len(a) + len(b)) / 2 for a, b in pairwise(labels)]
    if max(widths, default=0) * len(labels) > (inches - 0.5) * CHARACTERS_PER_INCH * 1.1:
        side = "left" if axes.xaxis.get_ticks_position() == "top" else "right"
        for label in axes.get_xticklabels():
            label.set(rotation=35, horizontalalignment=side, rotation_mode="anchor")


def _paint_layer(axes: Axes, layer: Layer, x: Floats, y: Floats) -> Artist:
    style, colour = layer.style, _colour(layer)
    size, tint = style.size * POINTS_PER_PIXEL, to_rgba(colour, style.opacity)
    match layer.kind:
        case "line":
            paths = list(np.stack([x, y], axis=-1))
            dashes = DASHES if style.dashed else "solid"
            return axes.add_collection(
                LineCollection(paths, colors=[tint], linewidths=size, linestyles=[dashes])
            )
        case "band":
            return axes.fill_between(x[0], y[0], y[1], color=tint, linewidth=0)
        case "dots":
            return axes.scatter(x.ravel(), y.ravel(), s=size**2, color=tint, linewidths=0)
        case "arrows":
            return axes.quiver(
                *(x[:, 0], y[:, 0], x[:, 1] - x[:, 0], y[:, 1] - y[:, 0]),
                angles="xy",
                scale_units="xy",
                scale=1,
                units="inches",
                width=size / 72,
                headwidth=4,
                color=tint,
            )
        case "rects":
            corners = np.stack([x[:, [0, 1, 1, 0]], y[:, [0, 0, 1, 1]]], axis=-1)
            whole = list(corners[np.isfinite(corners).all(axis=(1, 2))])
            return axes.add_collection(
                PolyCollection(whole, facecolors=[tint], edgecolors=colour, linewidths=size)
            )


def _paint_images(axes: Axes, grid: Images, inches: float) -> None:
    _, height, width, _ = grid.pixels.shape
    # Enlarged so that the gap between pictures is thin even when they have few pixels.
    zoom = -(-24 // width)
    tiles = grid.pixels.repeat(zoom, axis=1).repeat(zoom, axis=2)
    height, width = height * zoom, width * zoom
    gap = max(1, width // 14)
    sheet = np.zeros((grid.rows * (height + gap), grid.columns * (width + gap), 4), np.uint8)
    for number, tile in enumerate(tiles):
        top, left = number // grid.columns * (height + gap), number % grid.columns * (width + gap)
        sheet[top : top + height, left : left + width, :3] = tile
        sheet[top : top + height, left : left + width, 3] = 255
    axes.imshow(sheet[:-gap, :-gap], interpolation="none")
    axes.xaxis.tick_top()
    axes.grid(visible=False)
    for side, labels, length in (
        (axes.xaxis, grid.column_labels, width),
        (axes.yaxis, grid.row_labels, height),
    ):
        middles = np.arange(len(labels)) * (length + gap) + (length - 1) / 2
        side.set_ticks(middles, _wrapped(labels), **TEXT)
    _slant_if_crowded(axes, grid.column_labels, inches)
