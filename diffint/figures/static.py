"""Figures without sliders, for a page or a file."""

import io
import math
import re
import textwrap
from html import escape
from os import PathLike
from pathlib import Path

from matplotlib.figure import Figure

from diffint.arguments import one_of
from diffint.figures import assets
from diffint.figures.images import Images
from diffint.figures.layers import Layer
from diffint.figures.layout import Chart, columns_for, settle
from diffint.figures.painting import CHARACTERS_PER_INCH, INK, TEXT, add_legend, add_title, paint
from diffint.figures.panel import Panel

# A panel's width in inches, by the number of columns. A phone shows the two-column size.
WIDTHS = {1: 6.4, 2: 3.6, 3: 2.6}
TALLEST = 3.7


def plot(*panels: Panel | Images, caption: str = "") -> "Plot":
    """A static figure. It shows itself as the last expression of a cell, and can be saved.

    >>> from diffint.figures import Line, Panel, plot
    >>> figure = plot(Panel(Line([1, 2, 3], [1, 4, 9]), xlabel="n"), caption="Squares.")
    """
    if not panels or not all(isinstance(panel, Panel | Images) for panel in panels):
        kinds = [type(panel).__name__ for panel in panels]
        raise ValueError(f"panels must be one or more of Panel and Images, got {kinds}")
    return Plot(settle([panels])[0], str(caption))


class Plot:
    """What `plot` returns."""

    def __init__(self, panels: list[Chart | Images], caption: str) -> None:
        self._panels, self._caption = panels, caption
        self._columns = columns_for(len(panels))

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a .png, .pdf or .svg file, on white, with the caption underneath."""
        one_of("the suffix of path", Path(path).suffix.lower(), (".png", ".pdf", ".svg"))
        rows, width = math.ceil(len(self._panels) / self._columns), WIDTHS[min(self._columns, 2)]
        caption = textwrap.wrap(self._caption, int(self._columns * width * CHARACTERS_PER_INCH))
        height = max(_height(panel, width) for panel in self._panels) + 0.3
        size = (self._columns * width, rows * height + 0.17 * len(caption))
        figure = Figure(size, layout="constrained")
        for place, panel in enumerate(self._panels, start=1):
            axes = figure.add_subplot(rows, self._columns, place)
            paint(axes, panel, width)
            add_title(axes, panel.title, width)
        charts = [panel for panel in self._panels if isinstance(panel, Chart)]
        if labelled := [layer for chart in charts for layer in chart.legend]:
            add_legend(figure, labelled)
        if caption:
            figure.supxlabel("\n".join(caption), **TEXT)
        figure.savefig(path, dpi=200, facecolor="white")

    def to_html(self) -> str:
        """A self-contained fragment of HTML that takes the colour of the text around it."""
        panels = "".join(self._panel_html(panel) for panel in self._panels)
        caption = self._caption and f"<figcaption>{escape(self._caption)}</figcaption>"
        return (
            f"<style>{assets.read('figure.css')}</style>"
            '<figure class="diffint-figure tex2jax_ignore mathjax_ignore">'
            f'<div class="diffint-panels" style="--columns: {self._columns}">{panels}</div>'
            f"{caption}</figure>"
        )

    def _panel_html(self, panel: Chart | Images) -> str:
        if self._columns == 1:
            pictures = _svg(panel, WIDTHS[1], "wide") + _svg(panel, WIDTHS[2], "narrow")
        else:
            pictures = _svg(panel, WIDTHS[self._columns], "any")
        keys = "".join(map(_key_html, panel.legend)) if isinstance(panel, Chart) else ""
        return (
            f'<div class="diffint-panel"><div class="diffint-title">{escape(panel.title)}</div>'
            f'<div role="img" aria-label="{escape(panel.description)}">{pictures}</div>'
            f'<div class="diffint-legend">{keys}</div></div>'
        )

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        return "<Plot: run the cell to draw it>"


def _height(panel: Chart | Images, width: float) -> float:
    if isinstance(panel, Images):
        _, tall, wide, _ = panel.pixels.shape
        labels = max(map(len, panel.row_labels), default=0) / CHARACTERS_PER_INCH
        side = min(max(width - labels - 0.15, 1) / panel.columns, 1.3)
        return side * panel.rows * tall / wide + (0.35 if panel.column_labels else 0.1)
    if panel.aspect:
        return min(TALLEST, (width - 0.6) * panel.aspect + 0.55)
    return min(3.3, 0.6 * width + 0.65)


def _svg(panel: Chart | Images, width: float, room: str) -> str:
    figure = Figure((width, _height(panel, width)), layout="constrained")
    paint(figure.add_subplot(), panel, width)
    buffer = io.StringIO()
    # The layout engine can clip the row labels of a grid, whose shape is fixed.
    box = "tight" if isinstance(panel, Images) else None
    figure.savefig(buffer, format="svg", dpi=170, transparent=True, bbox_inches=box)
    svg = buffer.getvalue()
    svg = svg[svg.index("<svg") :]
    # Inline, matplotlib's style sheet would apply to the whole page.
    svg = re.sub(r"<(metadata|style)\b.*?</\1>|<!--.*?-->", "", svg, flags=re.DOTALL)
    svg = re.sub(r"\s+", " ", svg).replace(INK, "currentColor")
    return svg.replace("<svg", f'<svg class="diffint-{room}" aria-hidden="true"', 1)


def _key_html(layer: Layer) -> str:
    kind = "dashed" if layer.style.dashed else layer.kind
    swatch = f'<i class="diffint-key-{kind}" style="color: {layer.style.color}"></i>'
    return f"<span>{swatch}{escape(str(layer.style.label))}</span>"
