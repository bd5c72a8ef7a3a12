"""The browser's half of the figures, read from `web/`."""

import re
from importlib.resources import files

RENDERER = ("dom.js", "unpack.js", "layers.js", "chart.js", "images.js", "controls.js", "figure.js")


def read(name: str) -> str:
    """The text of one file."""
    return files("diffint.figures").joinpath("web", name).read_text(encoding="utf-8")


def script(entry: str) -> str:
    """The renderer and an entry point as one module: a widget cannot import sibling files."""
    joined = "\n".join(read(name) for name in (*RENDERER, entry))
    return re.sub(r"^import .*\n", "", joined, flags=re.MULTILINE)
