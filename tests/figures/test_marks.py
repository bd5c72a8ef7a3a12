import numpy as np
import pytest
import torch

from diffint.figures import (
    Arrows,
    Bars,
    Boxes,
    Histogram,
    Images,
    Line,
    Panel,
    Scatter,
    Segments,
    Slider,
    plot,
)

LINE = Line([1, 2], [3, 4])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_marks_take_tensors_and_lists_of_them(device, dtype):
    x = torch.tensor([1.0, 2.0], device=device, dtype=dtype, requires_grad=True)
    (layer,) = Line(x, [value**2 for value in x]).layers
    assert (layer.x.tolist(), layer.y.tolist()) == ([[1, 2]], [[1, 4]])
    assert Panel(LINE, xlim=(x[0], x[1])).x.limits == (1, 2)
    assert Slider(x, start=x[1]).start == 1
    assert Images(x.reshape(1, 1, 2) / 2).pixels.ravel().tolist() == [128, 255]


def test_a_mark_keeps_the_values_it_was_given():
    points = np.array([[1.0, np.inf]])
    (layer,) = Scatter(points).layers
    assert points[0, 1] == np.inf
    points[0, 0] = 7
    np.testing.assert_equal([layer.x, layer.y], [[[1]], [[np.nan]]])


def test_a_histogram_is_a_density_of_all_the_values():
    (layer,) = Histogram([0.1, 0.2, 2, 99], [0, 1, 3]).layers
    assert layer.y[:, 1].tolist() == [2 / 4, 1 / 4 / 2]


def test_bars_share_each_category_without_overlap():
    first, second = Panel(Bars(["a", "b"], [1, 2]), Bars(["a", "b"], [3, 4])).layers
    np.testing.assert_allclose(first.x[:, 1], [0, 1], atol=1e-12)
    np.testing.assert_allclose(second.x[:, 0], [0, 1], atol=1e-12)


def test_row_labels_shape_an_image_grid():
    grid = Images(np.zeros((6, 3, 4, 4)), rows=["a", "b"])
    assert (grid.rows, grid.columns) == (2, 3)


def test_labels_from_tensors_read_as_numbers():
    assert Bars(torch.tensor([0.1, 0.25]), [1, 2]).categories == ("0.1", "0.25")
    grid = Images(np.zeros((2, 4, 4)), columns=torch.tensor([10, 1000]))
    assert grid.column_labels == ["10", "1,000"]


def test_a_slider_starts_at_the_nearest_value_and_tells_its_values_apart():
    slider = Slider([1.0001, 1.0002, 1.0003], start=1.00021)
    assert (slider.start, slider.texts) == (1, ["1.0001", "1.0002", "1.0003"])
    assert [type(value) for value in Slider(torch.arange(2)).values] == [int, int]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Line([1, 2, 3], np.zeros((3, 2))), "one curve per row"),
        (lambda: Line([1, 2], [1j, 2]), "y must be .* real"),
        (lambda: Line(["a", "b"], [1, 2]), "x must be .* real"),
        (lambda: Line([1, 2], [1, 2], band=([1], [2])), "band"),
        (lambda: Line([1, 2], [1, 2], color="url(x)"), "color must be one of"),
        (lambda: Line([1, 2], [1, 2], opacity=2), "opacity"),
        (lambda: Scatter(np.zeros((4, 3))), r"points must have shape \(n, 2\)"),
        (lambda: Scatter([1, 2], [1]), "x and y"),
        (lambda: Arrows(np.zeros((4, 2)), np.zeros((1, 2))), "points and vectors"),
        (lambda: Segments(np.zeros((4, 2)), np.zeros((3, 2))), "starts and ends"),
        (lambda: Boxes([[0, 0]], -1), "radius"),
        (lambda: Histogram([1, np.nan]), "values"),
        (lambda: Histogram([1, 2], [2, 1]), "bins"),
        (lambda: Bars(["a"], [1, 2]), "heights"),
        (lambda: Images(-np.ones((1, 4, 4))), r"lie in \[0, 1\]"),
        (lambda: Images(np.full((1, 4, 4), np.nan)), r"lie in \[0, 1\]"),
        (lambda: Images(np.zeros((1, 8, 8, 3))), "1 or 3"),
        (lambda: Images(np.zeros((4, 8, 8)), columns=2, rows=["a"]), "rows must hold 2"),
        (lambda: Panel([LINE]), "marks"),
        (lambda: Panel(LINE, xlim=(2, 1)), "xlim"),
        (lambda: Panel(LINE, ylim=(0, 1), ylog=True), "ylim"),
        (lambda: Panel(LINE, ylim=(None, np.nan)), "ylim"),
        (lambda: Panel(Line([1, 2], [0, 1]), ylog=True), "y must be positive"),
        (lambda: Panel(Bars(["a"], [-1]), ylog=True), "y must be positive"),
        (lambda: Panel(Bars(["a"], [1]), Bars(["b"], [1])), "share their categories"),
        (lambda: Slider([1]), "two or more"),
        (lambda: Slider(3), "list"),
        (lambda: Slider([1, "a"]), "all numbers or all strings"),
        (lambda: Slider([1, 2], start=3), "start"),
        (lambda: plot(LINE), "panels"),
    ],
)
def test_bad_input_is_refused_by_name(make, message):
    with pytest.raises(ValueError, match=message):
        make()
