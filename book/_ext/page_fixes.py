"""A Sphinx extension that fits the pages to a book with no kernel and no network."""

from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment


def drop_widget_state(app: Sphinx, env: BuildEnvironment) -> None:
    """Each explorer carries its own frames; myst-nb would embed them all a second time."""
    for page in getattr(env, "nb_metadata", {}).values():
        page.get("js_files", {}).pop("ipywidgets_state", None)


def drop_thebe(
    app: Sphinx, page: str, template: str, context: dict[str, Any], tree: nodes.document | None
) -> None:
    """Jupyter Book always adds Thebe's scripts, one of them twice, which throws."""
    scripts = context.get("script_files", [])
    scripts[:] = [
        script
        for script in scripts
        if "thebe" not in f"{script.filename} {script.attributes.get('body')}"
    ]


def merge_folded_code(app: Sphinx, tree: nodes.document) -> None:
    """A folded cell with no output joins the folded cell after it, under one bar."""

    def is_folded(node: nodes.Node | None) -> bool:
        return isinstance(node, nodes.container) and node.get("hide_mode") == "input"

    for cell in list(tree.findall(is_folded)):
        following = cell.next_node(descend=False, siblings=True)
        if len(cell) == 1 and is_folded(following):
            following[0][:0] = cell[0].children
            cell.parent.remove(cell)


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-read", merge_folded_code)
    app.connect("env-updated", drop_widget_state)
    app.connect("html-page-context", drop_thebe, priority=900)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
