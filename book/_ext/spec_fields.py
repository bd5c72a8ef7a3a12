"""A directive that tabulates a spec's fields from their definitions."""

import json

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from diffint.experiment.cell import Cell


class SpecFields(SphinxDirective):
    def run(self) -> list[nodes.Node]:
        rows = ["| Field | Default | Meaning |", "|---|---|---|"]
        rows.append("| `repeats` | `1` | Independent runs of each cell |")
        for name, field in Cell.model_fields.items():
            if field.description:
                unset = field.is_required() or field.default is None
                default = "" if unset else f"`{json.dumps(field.default)}`"
                rows.append(f"| `{name}` | {default} | {field.description} |")
        return self.parse_text_to_nodes("\n".join(rows))


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("spec-fields", SpecFields)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
