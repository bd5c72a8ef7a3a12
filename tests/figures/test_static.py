import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageColor

from diffint.figures import Bars, Images, Line, Panel, Scatter, plot
from diffint.figures.layers import PALETTE

FIGURE = plot(
    Panel(Line([1, 10], [1, 5], label="_a $x^$", color="red"), xlog=True, title="$"),
    Panel(Bars(["$\\no$"], [1], label="bars", color="green"), Scatter(np.zeros((0, 2)))),
    Images(np.ones((3, 4, 4)), columns=["a", "b"], rows=["c", "d"]),
    caption="From $1 to $_.",
)


@pytest.mark.parametrize(("suffix", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_vector_files_are_written(tmp_path, suffix, start):
    FIGURE.save(tmp_path / f"figure.{suffix}")
    assert (tmp_path / f"figure.{suffix}").read_bytes().startswith(start)


def test_a_png_shows_the_panels_in_order_on_white(tmp_path):
    FIGURE.save(tmp_path / "figure.png")
    image = np.asarray(Image.open(tmp_path / "figure.png"), dtype=int)
    assert image[0, 0].tolist() == [255] * 4
    below_legend = image[len(image) // 6 :]
    for third, colour in enumerate(("red", "green")):
        near = np.abs(below_legend[..., :3] - ImageColor.getrgb(PALETTE[colour])).max(axis=-1) < 40
        assert int(3 * np.median(near.nonzero()[1]) / image.shape[1]) == third


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(ValueError, match="suffix"):
        FIGURE.save(tmp_path / "figure")


def test_plotting_needs_no_jupyter_and_changes_no_global_state(tmp_path):
    script = """
import sys, matplotlib
before = repr(dict.items(matplotlib.rcParams))
from diffint.figures import Line, Panel, plot
figure = plot(Panel(Line([0, 1], [0, 1])))
figure.save(sys.argv[1])
figure.to_html()
assert repr(dict.items(matplotlib.rcParams)) == before
assert not {"matplotlib.pyplot", "anywidget", "ipywidgets", "IPython"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "figure.png"], check=True)
