"""The first cell of every notebook, with a local repository and a stand-in for Colab."""

import runpy
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[2]
STAMPER = runpy.run_path(ROOT / "book/_ext/colab_cell.py")
NOTEBOOKS = STAMPER["notebooks"]()
COLAB = """
import sys
from unittest import mock
colab = sys.modules["google.colab"] = mock.Mock()
"""
CHAPTER = """
import pathlib, torch, diffint
from diffint.experiment import read_results
from diffint.figures import Explorer, Line, Panel

colab.output.enable_custom_widget_manager.assert_called_once()
assert pathlib.Path(diffint.__file__).is_relative_to(sys.prefix)
assert not pathlib.Path(torch.__file__).is_relative_to(sys.prefix)
print(read_results("../data/quick"))
print("<diffint-explorer" in Explorer(lambda k: Panel(Line([0, 1], [0, k])), k=[1, 2]).to_html())
"""


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_first_cell_has_the_configured_address(path):
    expected = STAMPER["first_cell"](path, STAMPER["repository"]())
    assert nbformat.read(path, 4).cells[0].source == expected, "run `make address`"


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_page_has_a_button_that_opens_its_notebook(path):
    name = path.relative_to(ROOT)
    repository = STAMPER["repository"]().removeprefix("https://github.com/")
    link = f"https://colab.research.google.com/github/{repository}/blob/main/{name.as_posix()}"
    assert link in (ROOT / "_build/html" / name).with_suffix(".html").read_text(encoding="utf-8")


@pytest.fixture
def run_first_cell(tmp_path, monkeypatch):
    """Runs the cell in a new environment that, like Colab's, has torch but not diffint."""
    origin = tmp_path / "origin"
    for name in ("diffint", "data/quick", "book/_ext"):
        shutil.copytree(ROOT / name, origin / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, origin)
    venv.create(tmp_path / "runtime")
    (packages,) = (tmp_path / "runtime").glob("lib/*/site-packages")
    (packages / "preinstalled.pth").write_text(sysconfig.get_path("purelib"))
    # pip may use no index, and reads the variable for its build isolation backwards.
    for name, value in {"HOME": tmp_path, "PIP_NO_INDEX": 1, "PIP_NO_BUILD_ISOLATION": 0}.items():
        monkeypatch.setenv(name, str(value))

    def run(then=""):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (["init"], ["add", "."], [*author, "commit", "-m", "The book"]):
            subprocess.run(["git", *command], cwd=origin, check=True, capture_output=True)
        cell = STAMPER["first_cell"](ROOT / "book/welcome.ipynb", origin.as_uri())
        program = [tmp_path / "runtime/bin/python", "-I", "-c", "\n".join([COLAB, cell, then])]
        return subprocess.run(program, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_the_cell_brings_the_package_and_the_data_and_keeps_torch(run_first_cell):
    done = run_first_cell(CHAPTER)
    assert done.returncode == 0, done.stderr
    assert done.stdout == "Results('quick': 14 of 14 cells finished, 0 failed)\nTrue\n"


def test_the_cell_stops_rather_than_replace_torch(run_first_cell, tmp_path):
    project = tmp_path / "origin/pyproject.toml"
    project.write_text(project.read_text().replace('"torch>=', '"torch>=999,>='))
    done = run_first_cell()
    assert "pip could not install diffint" in done.stderr
    assert "conflict" in done.stderr
