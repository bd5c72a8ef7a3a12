import base64
import json
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffint.figures import Line, Panel, Scatter, Slider
from diffint.figures.frames import evaluate
from diffint.figures.packing import pack

NOISE = np.random.default_rng(0).normal(size=(1000, 2))
PANEL = Panel(Line([0, 1], [0, 1]))


def unpacked(draw, values):
    whole = zlib.decompress(base64.b64decode(pack(evaluate(draw, {"k": Slider(values)}))))
    length = int.from_bytes(whole[:4], "little")
    return json.loads(whole[4 : 4 + length]), whole[4 + length :]


def heights(panel):
    """The stored positions of the first layer, from 0 at the bottom to 1 at the top."""
    header, body = unpacked(lambda k: panel, [0, 1])
    array = header["arrays"][header["frames"][0]["panels"][0]["layers"][0]["y"]]
    stored = np.frombuffer(body, array["type"], np.prod(array["shape"]), array["start"])
    if array["type"] == "float32":
        return stored
    return np.where(stored == header["gap"], np.nan, stored / header["steps"])


@given(st.floats(-1e9, 1e9), st.integers(-100, 100))
def test_shifted_and_scaled_data_move_by_under_a_tenth_of_a_pixel(shift, power):
    places = np.random.default_rng(1).random(50)
    y, limits = (places + shift) * 10.0**power, (np.array([0, 1]) + shift) * 10.0**power
    assert np.abs(heights(Panel(Line(places, y), ylim=limits)) - places).max() < 0.1 / 800


def test_a_log_axis_keeps_its_small_values():
    exponents = np.linspace(-200, 100, 31)
    panel = Panel(Line(exponents, 10**exponents), ylog=True, ylim=(1e-200, 1e100))
    np.testing.assert_allclose(heights(panel), np.linspace(0, 1, 31), atol=2e-4)


@pytest.mark.parametrize("outlier", [7.9, -8, 8, 1e300])
def test_gaps_and_outliers_leave_the_rest_alone(outlier):
    found = heights(Panel(Line(range(4), [0.123, np.nan, 0.5, outlier]), ylim=(0, 1)))
    np.testing.assert_allclose(found[:3], [0.123, np.nan, 0.5], atol=2e-4)
    assert found[3] / np.sign(outlier) > 7


def test_an_array_that_recurs_is_stored_once():
    header, body = unpacked(lambda k: Panel(Scatter(NOISE.copy()), title=str(k)), range(600))
    assert len(header["frames"]) == 600
    assert len(body) == 2 * NOISE.size


def test_too_many_frames_are_refused_before_any_is_drawn():
    with pytest.raises(ValueError, match="50 × 50 = 2,500 frames"):
        evaluate(pytest.fail, {"a": Slider(range(50)), "b": Slider(range(50))})


def test_too_many_bytes_stop_the_drawing_early():
    drawn = []

    def draw(k):
        drawn.append(k)
        return Panel(Scatter(NOISE.repeat(100, axis=0) + k))

    with pytest.raises(ValueError, match="limit of 2 MB"):
        evaluate(draw, {"k": Slider(range(1000))})
    assert len(drawn) < 10


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda k: None, "must return Panels"),
        (lambda k: "text", "at least one Panel"),
        (lambda k: [PANEL] * k, "same number of panels"),
        (lambda k: Panel(Line([0, 1], [0] * (k + 1))), "frame at {'k': 2}"),
    ],
)
def test_a_bad_frame_is_named(draw, message):
    with pytest.raises(ValueError, match=message):
        evaluate(draw, {"k": Slider([1, 2])})
