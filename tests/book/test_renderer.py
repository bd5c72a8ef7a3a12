"""The JavaScript renderer, on a page that holds nothing but a figure."""

import base64
import io

import numpy as np
import pytest
from PIL import Image, ImageColor
from playwright.sync_api import expect

from diffint.figures import (
    Arrows,
    Bars,
    Boxes,
    Explorer,
    Histogram,
    HLine,
    Images,
    Line,
    Panel,
    Scatter,
    Segments,
    Slider,
    VLine,
    plot,
)
from diffint.figures.layers import PALETTE

UNIT = {"xlim": (0, 1), "ylim": (0, 1)}
RED = {"color": "red"}
NAN = float("nan")


@pytest.fixture
def show(tab, tmp_path):
    def show(*figures):
        path = tmp_path / "figure.html"
        fragments = "".join(figure.to_html() for figure in figures)
        path.write_text(f"<!doctype html><meta charset=utf-8>{fragments}", encoding="utf-8")
        tab.open(path)
        return tab.page.locator("figure").first

    return show


def pixels(figure):
    """The first canvas, as RGBA."""
    url = figure.locator("canvas").first.evaluate("canvas => canvas.toDataURL()")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))), dtype=int)


def where(image, colour):
    """The columns and rows of the pixels that have a colour's hue."""
    rgb = np.array(ImageColor.getrgb(PALETTE[colour]))
    rows, columns = np.nonzero(np.abs(image[..., :3] - rgb).max(axis=-1) < 30)
    return columns, rows


def line(height):
    return Panel(Line([0, 1], [0, height], label="rising"), xlabel="time", ylabel="height")


# Each mark, with the left, right, bottom and top of what it should cover.
MARKS = {
    "line": (Line([0.2, 0.7], [0.3, 0.9], **RED), (0.2, 0.7, 0.3, 0.9)),
    "paths": (Line([0.2, 0.7], [[0.3, 0.4], [0.6, 0.8]], **RED), (0.2, 0.7, 0.3, 0.8)),
    "loops": (
        Line([[0.1, 0.2], [0.5, 0.9]], [[0.3, 0.4], [0.6, 0.8]], **RED),
        (0.1, 0.9, 0.3, 0.8),
    ),
    "gap": (Line([0.1, 0.3, 0.5, 0.9], [0.2, 0.4, NAN, 0.9], **RED), (0.1, 0.3, 0.2, 0.4)),
    "markers": (Line([0.1, 0.5, 0.9], [0.2, NAN, 0.9], markers=True, **RED), (0.1, 0.9, 0.2, 0.9)),
    "band": (
        Line([0.2, 0.7], [0.5, 0.5], band=([0.1, 0.4], [0.6, 0.8]), **RED),
        (0.2, 0.7, 0.1, 0.8),
    ),
    "outlier": (Line([0.2, 0.4, 0.6], [0.3, 0.3, 1e30], **RED), (0.2, 0.4, 0.3, 1)),
    "scatter": (Scatter([[0.2, 0.6], [0.8, 0.3]], size=4, **RED), (0.2, 0.8, 0.3, 0.6)),
    "arrows": (Arrows([[0.2, 0.7]], [[0.4, -0.5]], **RED), (0.2, 0.6, 0.2, 0.7)),
    "segments": (Segments([[0.2, 0.7]], [[0.4, 0.1]], **RED), (0.2, 0.4, 0.1, 0.7)),
    "boxes": (Boxes([[0.3, 0.6]], 0.2, **RED), (0.1, 0.5, 0.4, 0.8)),
    "hline": (HLine(0.3, dashed=False, **RED), (0, 1, 0.3, 0.3)),
    "vline": (VLine(0.3, dashed=False, **RED), (0.3, 0.3, 0, 1)),
    "histogram": (Histogram([0.3, 5, 5, 5], [0.2, 0.7], **RED), (0.2, 0.7, 0, 0.5)),
}


def extent(image):
    """What is red, in the coordinates of two blue dots at (0.05, 0.05) and (0.95, 0.95)."""
    found = []
    for blue, red in zip(where(image, "blue"), where(image, "red"), strict=True):
        first, last = blue[blue < blue.mean()].mean(), blue[blue > blue.mean()].mean()
        found.append(0.05 + 0.9 * (np.array([red.min(), red.max()]) - first) / (last - first))
    return (*found[0], *(1 - found[1][::-1]))


@pytest.mark.parametrize("painter", ["browser", "matplotlib"])
def test_each_mark_is_drawn_in_its_place(show, tab, painter):
    corners = Scatter([[0.05, 0.05], [0.95, 0.95]], color="blue")
    panels = {name: Panel(mark, corners, **UNIT) for name, (mark, _) in MARKS.items()}
    if painter == "browser":
        figure = show(Explorer(lambda name: panels[name], name=list(MARKS)))
    else:
        show(*map(plot, panels.values()))
    for place, (name, (_, expected)) in enumerate(MARKS.items()):
        if painter == "browser":
            figure.get_by_role("slider").fill(str(place))
            image = pixels(figure)
        else:
            shot = tab.page.locator(".diffint-wide").nth(place).screenshot(omit_background=True)
            image = np.asarray(Image.open(io.BytesIO(shot)), dtype=int)
        assert extent(image) == pytest.approx(expected, abs=0.02), name


def test_bars_on_a_log_axis_grow_by_equal_steps(show):
    figure = show(
        Explorer(lambda h: Panel(Bars(["a"], [h], **RED), ylog=True), h=[1e-9, 1e-6, 1e-3])
    )
    heights = []
    for place in "012":
        figure.get_by_role("slider").fill(place)
        heights.append(np.ptp(where(pixels(figure), "red")[1]))
    assert heights[0] > 5
    assert heights[2] - heights[1] == pytest.approx(heights[1] - heights[0], abs=2)
    assert heights[1] - heights[0] > 50


def test_equal_scales_keep_a_square_square(show, tab):
    wide = Scatter([[-3, 0], [3, 0]])
    figure = show(Explorer(lambda r: Panel(wide, Boxes([0, 0], r, **RED), equal=True), r=[1, 2]))
    for width in (1400, 390):
        tab.resize(width)
        columns, rows = where(pixels(figure), "red")
        assert np.ptp(columns) == pytest.approx(np.ptp(rows), abs=2)


def test_images_keep_their_order_colours_and_orientation(show):
    rgb = np.zeros((2, 3, 2, 2))
    for image, row, column, colour in ((0, 0, 1, "red"), (0, 1, 0, "green"), (1, 1, 1, "blue")):
        rgb[image, :, row, column] = np.array(ImageColor.getrgb(PALETTE[colour])) / 255
    stacks = {"rgb": rgb, "grey": np.full((2, 2, 2), 0.4)}
    figure = show(Explorer(lambda kind: Images(stacks[kind]), kind=list(stacks)))
    red, green, blue = (np.mean(where(pixels(figure), c), axis=1) for c in ("red", "green", "blue"))
    assert green[0] < red[0] < blue[0]
    assert red[1] < green[1] == blue[1]
    figure.get_by_role("slider").fill("1")
    image = pixels(figure)
    assert np.unique(image[image[..., 3] == 255][:, :3]).tolist() == [102]


def test_sliders_pick_their_frame_from_the_keyboard(show, tab):
    figure = show(
        Explorer(
            lambda a, b: [line(a), f"{a} and {b}"],
            a=Slider([1, 2, 3], label="height", start=2),
            b=["x", "y"],
        )
    )
    expect(figure.get_by_role("status")).to_have_text("2 and x")
    tab.page.evaluate("addEventListener('keydown', event => window.lastKey = event.key)")
    for key in ("Tab", "ArrowRight", "Tab", "ArrowRight"):
        tab.page.keyboard.press(key)
    expect(figure.get_by_role("status")).to_have_text("3 and y")
    expect(figure.get_by_role("slider", name="height")).to_have_attribute("aria-valuetext", "3")
    expect(figure.get_by_role("img")).to_have_accessible_name(
        "A chart of height against time. It shows rising"
    )
    assert tab.page.evaluate("lastKey") == "Tab"


def test_play_runs_to_the_end_pauses_and_starts_again(show, tab):
    tab.page.clock.install(time=0)
    figure = show(Explorer(line, height=range(1, 12), play="height"))
    tab.page.clock.pause_at(1000)
    slider = figure.get_by_role("slider")
    figure.get_by_role("button", name="Play height").press("Enter")
    tab.page.clock.run_for(1000)
    figure.get_by_role("button", name="Pause height").press("Enter")
    tab.page.clock.run_for(10_000)
    assert 1 < int(slider.input_value()) < 10
    figure.get_by_role("button", name="Play height").press("Enter")
    tab.page.clock.run_for(10_000)
    assert slider.input_value() == "10"
    figure.get_by_role("button", name="Play height").press("Enter")
    assert slider.input_value() == "0"


def test_ink_follows_the_page(show, tab):
    figure = show(Explorer(lambda y: Panel(Line([0, 1], [0, y], color="ink")), y=[1, 2]))
    for ink in (230, 20):
        tab.page.evaluate(f"document.body.style.color = 'rgb({ink}, {ink}, {ink})'")
        tab.settle()
        image = pixels(figure)
        assert np.median(image[image[..., 3] == 255][:, :3]) == ink


def test_panels_stack_on_a_phone(show, tab):
    show(Explorer(lambda h: [line(h), line(2)], h=[1, 2]), plot(line(1), line(2)))
    for width, along, across in ((1400, "x", "y"), (390, "y", "x")):
        tab.resize(width)
        boxes = [panel.bounding_box() for panel in tab.page.get_by_role("img").all()]
        assert tab.overflow() <= 0
        for first, second in (boxes[:2], boxes[2:]):
            assert first[across] == second[across]
            assert first[along] < second[along]
            assert first["width"] > 340


def test_markup_in_any_text_stays_text(show, tab):
    text = "</script><b id='made'>\"&amp;$x^$</b><!--"

    def panels(_):
        return [
            Panel(Bars([text], [1], label=text), title=text, xlabel=text, ylabel=text),
            Images(np.zeros((1, 2, 2)), rows=[text], columns=[text], title=text),
        ]

    explorer = Explorer(
        lambda s: [*panels(s), s], s=Slider([text, "b"], label=text), play="s", caption=text
    )
    show(explorer, plot(*panels(0), caption=text))
    assert tab.page.locator("b").count() == 0
    for selector, times in (("figcaption", 2), (".diffint-title", 4), (".diffint-legend span", 2)):
        assert tab.page.locator(selector).all_text_contents() == [text] * times
    assert tab.page.get_by_role("status").text_content() == text
