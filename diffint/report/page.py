"""Filling a template. Every value is escaped unless the template marks it safe."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from diffint.files import write_whole

_TEMPLATES = Environment(
    loader=PackageLoader("diffint.report", "."), autoescape=True, undefined=StrictUndefined
)


def write_page(template: str, path: Path, /, **context: object) -> None:
    """Write the page at `path`. Templates extend base.html, filling its `title` and `body`."""
    write_whole(path, _TEMPLATES.get_template(template).render(context))
