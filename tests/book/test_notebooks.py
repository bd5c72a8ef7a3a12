"""Notebooks are stored so that nbval has something to compare."""

import ast
import doctest
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from diffint.figures import explorer

BOOK = Path(__file__).parents[2] / "book"
NOTEBOOKS = sorted(path for path in BOOK.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)
UNCHECKED = {"nbval-skip", "skip-execution", "raises-exception", "nbval-raises-exception"}


def asserts(source):
    """Whether there is an assert statement, or a call such as `assert_close`."""
    statements = ast.walk(ast.parse(re.sub(r"^(\s*)[%!].*", r"\1pass", source, flags=re.MULTILINE)))
    return any(
        isinstance(node, ast.Assert)
        or (isinstance(node, ast.Call) and "assert_" in ast.unparse(node.func))
        for node in statements
    )


def cell_faults(cell):
    tags = set(cell.metadata.get("tags", []))
    if cell.execution_count is None:
        yield "was not executed"
    if tags & UNCHECKED or re.search(r"#\s*(PYTEST_VALIDATE|NBVAL)_", cell.source):
        yield "escapes nbval"
    if "nbval-ignore-output" in tags and not asserts(cell.source):
        yield "ignores its output but asserts nothing"
    for output in cell.outputs:
        if output.get("name") != "stdout" and set(output.get("data", ())) != {"text/plain"}:
            yield "holds an output that is not plain text"


def faults(notebook):
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    found = [
        f"code cell {i} {fault}" for i, cell in enumerate(cells) for fault in cell_faults(cell)
    ]
    if not any(cell.outputs for cell in cells):
        found.append("no stored outputs")
    if "widgets" in notebook.metadata:
        found.append("holds widget state")
    return found


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_is_stored_for_nbval(path):
    assert faults(nbformat.read(path, as_version=4)) == [], "see book/reference/writing.md"


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"outputs": []}, "no stored outputs"),
        ({"execution_count": None}, "was not executed"),
        ({"outputs": [new_output("display_data", {"image/png": ""})]}, "not plain text"),
        ({"outputs": [new_output("stream", name="stderr", text="1")]}, "not plain text"),
        ({"metadata": {"tags": ["nbval-ignore-output"]}}, "asserts nothing"),
        ({"metadata": {"tags": ["nbval-skip"]}}, "escapes nbval"),
    ],
)
def test_each_fault_is_noticed(change, fault):
    sound = {"execution_count": 1, "outputs": [new_output("stream", name="stdout", text="1")]}
    cell = new_code_cell("print(1)  # assert", **sound | change)
    (found,) = faults(new_notebook(cells=[cell]))
    assert fault in found


def test_nbval_accepts_stored_outputs_and_rejects_a_changed_formula(tmp_path):
    sources = [
        "import sys\nfrom formula import value\nprint(id(sys), file=sys.stderr)\nprint(value)",
        "from IPython.display import HTML\nHTML(f'<p>{id(sys)}</p>')",
    ]
    path = tmp_path / "chapter.ipynb"
    nbformat.write(new_notebook(cells=[new_code_cell(source) for source in sources]), path)
    shutil.copy(BOOK / "conftest.py", tmp_path)
    (tmp_path / "formula.py").write_text("value = 0.25")
    runpy.run_path(BOOK / "_ext/store_outputs.py")["store_outputs"](path)
    assert faults(nbformat.read(path, as_version=4)) == []

    options = ["--nbval", "--nbval-current-env", "--nbval-sanitize-with", BOOK / "nbval.cfg"]
    command = [sys.executable, "-m", "pytest", *options, path]
    assert "2 passed" in subprocess.run(command, cwd=tmp_path, capture_output=True).stdout.decode()
    (tmp_path / "formula.py").write_text("value = 0.25**2")
    report = subprocess.run(command, cwd=tmp_path, capture_output=True).stdout.decode()
    assert "Cell outputs differ" in report


def test_the_documented_examples_run():
    manual = (BOOK / "reference/writing.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", manual, flags=re.DOTALL)
    exec(example, {})
    assert doctest.testmod(explorer).failed == 0
