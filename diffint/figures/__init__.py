"""One vocabulary of marks for interactive figures (`Explorer`) and static ones (`plot`)."""

from typing import TYPE_CHECKING, Any

from diffint.figures.images import Images
from diffint.figures.marks import (
    Arrows,
    Bars,
    Boxes,
    Histogram,
    HLine,
    Line,
    Scatter,
    Segments,
    VLine,
)
from diffint.figures.panel import Panel
from diffint.figures.slider import Slider
from diffint.figures.static import Plot, plot

if TYPE_CHECKING:
    from diffint.figures.explorer import Explorer

__all__ = [
    "Arrows",
    "Bars",
    "Boxes",
    "Explorer",
    "HLine",
    "Histogram",
    "Images",
    "Line",
    "Panel",
    "Plot",
    "Scatter",
    "Segments",
    "Slider",
    "VLine",
    "plot",
]


def __getattr__(name: str) -> Any:
    # Static figures must work where Jupyter is not installed.
    if name == "Explorer":
        from diffint.figures.explorer import Explorer

        return Explorer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
