"""The Python side of the widget."""

import pytest

from diffint.figures import Explorer, Line, Panel, Slider


def draw(**sliders):
    return Panel(Line([0, 1], [0, sliders["t"]]))


def test_values_and_index_follow_each_other():
    explorer = Explorer(draw, t=Slider([0.1, 0.2, 0.4], start=0.2), method=["a", "b"])
    assert explorer.values == {"t": 0.2, "method": "a"}
    explorer.values = {"method": "b"}
    assert explorer.index == [1, 1]
    explorer.index = [2, 0]
    assert explorer.values == {"t": 0.4, "method": "a"}


@pytest.mark.parametrize(
    ("name", "value"), [("index", [2]), ("index", []), ("values", {"t": 9}), ("values", {"s": 1})]
)
def test_a_slider_cannot_leave_its_track(name, value):
    explorer = Explorer(draw, t=[1, 2])
    with pytest.raises(ValueError, match="must"):
        setattr(explorer, name, value)
    assert explorer.index == [0]


def test_one_object_serves_a_kernel_a_page_and_nbval():
    data, _ = Explorer(draw, t=[1, 2])._repr_mimebundle_()
    assert set(data) == {"application/vnd.jupyter.widget-view+json", "text/html", "text/plain"}
    assert data["text/plain"] == "<Explorer of t: run the cell to draw it>"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({}, "needs a slider"), ({"t": 1.0}, "slider t"), ({"t": [1, 2], "play": "s"}, "play")],
)
def test_bad_sliders_are_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        Explorer(draw, **arguments)
