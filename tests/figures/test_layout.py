import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffint.figures import HLine, Line, Panel, Scatter
from diffint.figures.layers import PALETTE
from diffint.figures.layout import settle
from diffint.figures.ticks import log_ticks


def charts(*panels):
    """Each panel as a frame of its own."""
    return [chart for (chart,) in settle([[panel] for panel in panels])]


def read(label):
    plain = label.translate(str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789", ","))
    if not set(label) & set("⁰¹²³⁴⁵⁶⁷⁸⁹"):
        return float(plain)
    return float(plain.replace("×10", "e") if "×" in plain else plain.replace("10", "1e", 1))


def test_limits_cover_every_frame_unless_rescaled():
    small, large = charts(*(Panel(Line([0, 1], [1, top])) for top in (2, 100)))
    assert small.y == large.y
    assert small.y.low < 1 < 100 < small.y.high
    small, large = charts(*(Panel(Line([0, 1], [1, top]), rescale=True) for top in (2, 100)))
    assert small.y.high < 3 < 100 < large.y.high


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("limits", [None, (9, None), (None, 2)])
@pytest.mark.parametrize("y", [[5, 5], [np.nan, np.nan], [3, 4]])
def test_degenerate_data_still_get_an_axis(y, limits, log):
    (chart,) = charts(Panel(Line([0, 1], y), ylim=limits, ylog=log))
    assert chart.y.low < chart.y.high
    assert len(chart.y.ticks) >= 2


@given(st.floats(-1e6, 1e6), st.integers(-30, 30), st.floats(1, 10))
def test_linear_ticks_say_where_they_stand(offset, power, length):
    ends = np.array([offset, offset + length]) * 10.0**power
    (chart,) = charts(Panel(Line([0, 1], ends)))
    assert 2 <= len(chart.y.ticks) <= 8
    for place, label in chart.y.ticks:
        assert chart.y.place(np.array(read(label))) == pytest.approx(place, abs=1e-4)


@given(st.floats(-40, 40), st.floats(-2, 2))
def test_log_ticks_say_where_they_stand(low, log_decades):
    (chart,) = charts(Panel(Line([0, 1], [10**low, 10 ** (low + 10**log_decades)]), ylog=True))
    assert 2 <= len(chart.y.ticks) <= 8
    for place, label in chart.y.ticks:
        exponent = chart.y.low + place * (chart.y.high - chart.y.low)
        assert math.log10(read(label)) == pytest.approx(exponent, abs=1e-3)


def test_log_ticks_are_round():
    assert log_ticks(3, 4)[1] == ["1,000", "2,000", "5,000", "10,000"]
    assert log_ticks(-6.2, -3.9)[1] == ["10⁻⁶", "10⁻⁵", "10⁻⁴"]


def test_a_reference_line_stretches_only_its_own_axis():
    (chart,) = charts(Panel(Scatter([[10, 1], [11, 2]]), HLine(50)))
    assert 9 < chart.x.low < chart.x.high < 12
    assert chart.y.high > 50


def test_a_label_keeps_its_colour_across_panels():
    a, b = (Line([0, 1], [0, 1], label=name) for name in "ab")
    ((first, second),) = settle([[Panel(a, b), Panel(b, a)]])
    colours = [layer.style.color for layer in first.layers + second.layers]
    assert colours == [PALETTE[name] for name in ("blue", "orange", "orange", "blue")]


@pytest.mark.parametrize("name", [name for name in PALETTE if name != "ink"])
def test_colours_stand_out_on_light_and_dark_pages(name):
    def luminance(colour):
        rgb = np.array(list(bytes.fromhex(colour[1:]))) / 255
        linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
        return linear @ [0.2126, 0.7152, 0.0722] + 0.05

    assert 3 * luminance("#222832") < luminance(PALETTE[name]) < luminance("#ffffff") / 3
