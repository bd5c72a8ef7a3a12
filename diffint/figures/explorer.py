"""A figure with sliders, for JupyterLab and for pages with no kernel."""

import html
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import anywidget
import traitlets

from diffint.arguments import one_of
from diffint.figures import assets
from diffint.figures.frames import evaluate
from diffint.figures.packing import pack
from diffint.figures.slider import Slider


class Explorer(anywidget.AnyWidget):
    """A figure with one slider for each keyword argument of `draw`.

    `draw` returns a `Panel` or `Images`, or a list of them and of strings, which become readouts.
    It is called at once for every combination of the sliders' values: at most 2,000 frames, and
    2 MB of distinct coordinates at two bytes each. `play` names a slider that gets a play button.

    >>> import numpy as np
    >>> from diffint.figures import Explorer, Line, Panel
    >>> x = np.linspace(0, 6, 100)
    >>> explorer = Explorer(lambda k: Panel(Line(x, np.sin(k * x))), k=[1, 2, 3])
    >>> explorer.values = {"k": 3}
    >>> explorer.index
    [2]
    """

    _esm = assets.script("widget.js")
    _css = assets.read("figure.css")
    _spec = traitlets.Dict().tag(sync=True)
    index = traitlets.List(traitlets.Int(), help="The position of each slider.").tag(sync=True)

    def __init__(
        self,
        draw: Callable[..., Any],
        /,
        *,
        caption: str = "",
        play: str | None = None,
        **sliders: Slider | Iterable[Any],
    ) -> None:
        if not callable(draw):
            raise ValueError(f"draw must be a function, got {draw!r:.60}")
        if not sliders:
            raise ValueError("an Explorer needs a slider, such as t=[0, 1, 2]; plot() needs none")
        if play is not None:
            one_of("play", play, sliders)
        self._sliders = {name: _slider(name, given) for name, given in sliders.items()}
        controls = [
            {"label": str(slider.label or name), "texts": slider.texts, "play": name == play}
            for name, slider in self._sliders.items()
        ]
        packed = pack(evaluate(draw, self._sliders))
        super().__init__(
            _spec={"sliders": controls, "caption": str(caption), "packed": packed},
            index=[slider.start for slider in self._sliders.values()],
        )

    @property
    def values(self) -> dict[str, Any]:
        """Where the sliders stand. Assign a dict of some or all of them to move them."""
        places = zip(self._sliders.items(), self.index, strict=True)
        return {name: slider.values[place] for (name, slider), place in places}

    @values.setter
    def values(self, chosen: Mapping[str, Any]) -> None:
        for name in chosen:
            one_of("a key of values", name, self._sliders)
        wanted = self.values | dict(chosen)
        self.index = [slider.position(name, wanted[name]) for name, slider in self._sliders.items()]

    def to_html(self) -> str:
        """A fragment of HTML that works with no kernel and no network."""
        spec = html.escape(json.dumps(self._spec | {"index": self.index}))
        return (
            f"<style>{assets.read('figure.css')}</style>"
            f'<diffint-explorer data-spec="{spec}">'
            "<noscript>This figure needs JavaScript.</noscript></diffint-explorer>"
            f'<script type="module">{assets.script("element.js")}</script>'
        )

    @traitlets.validate("index")
    def _check_index(self, proposal: Mapping[str, Any]) -> list[int]:
        index, sizes = proposal["value"], [len(slider.values) for slider in self._sliders.values()]
        if len(index) != len(sizes) or not all(
            0 <= place < size for place, size in zip(index, sizes, strict=True)
        ):
            raise ValueError(f"index must hold a position below each of {sizes}, got {index}")
        return index

    def __repr__(self) -> str:
        return f"<Explorer of {', '.join(self._sliders)}: run the cell to draw it>"

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict, dict]:
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return data | {"text/plain": repr(self), "text/html": self.to_html()}, metadata


def _slider(name: str, given: Slider | Iterable[Any]) -> Slider:
    try:
        return given if isinstance(given, Slider) else Slider(given)
    except ValueError as error:
        raise ValueError(f"slider {name}: {error}") from None
