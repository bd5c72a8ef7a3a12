"""Writes each notebook's first cell, which sets Colab up, from the address in _config.yml.

Usage: python book/_ext/colab_cell.py
"""

import json
from pathlib import Path

import nbformat
import yaml
from nbformat.v4 import new_code_cell

ROOT = Path(__file__).resolve().parents[2]
OPENING = "# On Colab, fetch the package and the book's data. Elsewhere this cell does nothing."
TEMPLATE = """{opening}
import sys

if "google.colab" in sys.modules:
    import pathlib
    import runpy
    import subprocess

    clone = pathlib.Path.home() / "diffint-book"
    if not clone.exists():
        address = {url}
        subprocess.run(["git", "clone", "--depth=1", address, clone], check=True)
    runpy.run_path(f"{{clone}}/book/_ext/on_colab.py")["prepare"](clone / {folder})"""


def notebooks() -> list[Path]:
    """The book's notebooks."""
    return sorted([*ROOT.glob("book/*.ipynb"), *ROOT.glob("book/guides/*.ipynb")])


def repository() -> str:
    """The address that the buttons and the first cells share."""
    return yaml.safe_load((ROOT / "_config.yml").read_text(encoding="utf-8"))["repository"]["url"]


def first_cell(path: Path, url: str) -> str:
    """The source of the first cell of the notebook at `path`."""
    folder = path.parent.relative_to(ROOT).as_posix()
    return TEMPLATE.format(opening=OPENING, url=json.dumps(url), folder=json.dumps(folder))


def stamp(path: Path, url: str) -> None:
    """Add the first cell to a notebook, or rewrite the one that it has."""
    notebook = nbformat.read(path, as_version=4)
    if not notebook.cells[0].source.startswith(OPENING):
        hidden = {"tags": ["remove-cell"], "jupyter": {"source_hidden": True}}
        notebook.cells.insert(0, new_code_cell(id="colab", execution_count=1, metadata=hidden))
    notebook.cells[0].source = first_cell(path, url)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for notebook_path in notebooks():
        stamp(notebook_path, repository())
