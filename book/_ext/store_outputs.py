"""Executes notebooks and stores their text outputs, which nbval then holds them to.

Usage: python book/_ext/store_outputs.py NOTEBOOK...
"""

import argparse
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode
from nbformat.v4 import new_output

METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "file_extension": ".py", "pygments_lexer": "ipython3"},
}
# What the built page hides, JupyterLab folds.
FOLDED = {"hide-input", "hide-cell", "remove-cell"}


def text_only(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Printed text and the plain form of each result, however the kernel happened to split them."""
    kept: list[NotebookNode] = []
    for output in outputs:
        if output.output_type != "stream":
            if "text/plain" in output.data:
                plain = {"data": {"text/plain": output.data["text/plain"]}, "metadata": {}}
                kept.append(nbformat.from_dict(output | plain))
        elif output.name == "stdout":
            earlier = kept.pop().text if kept and kept[-1].output_type == "stream" else ""
            kept.append(new_output("stream", name="stdout", text=earlier + output.text))
    return kept


def store_outputs(path: Path) -> None:
    """Runs one notebook in a fresh kernel, and rewrites it only if every cell succeeds."""
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(
        notebook,
        kernel_name="python3",
        timeout=600,
        record_timing=False,
        store_widget_state=False,
        resources={"metadata": {"path": path.parent}},
    ).execute()
    notebook.metadata = nbformat.from_dict(METADATA)
    notebook.nbformat_minor = 5
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        cell.metadata = {
            key: value
            for key, value in cell.metadata.items()
            if key in ("tags", "mystnb") and value
        }
        if FOLDED & set(cell.metadata.get("tags", [])):
            cell.metadata["jupyter"] = {"source_hidden": True}
        if cell.cell_type == "code":
            cell.outputs = text_only(cell.outputs)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Execute notebooks and store their text outputs.")
    parser.add_argument("notebooks", nargs="+", type=Path)
    for notebook_path in parser.parse_args().notebooks:
        store_outputs(notebook_path)
        print(f"stored {notebook_path}")
