"""The `diffint` command. Commands import torch only once they run, so that --help is instant."""

import sys

import typer

from diffint.cli.analyze import analyze
from diffint.cli.report import report
from diffint.cli.run import run

app = typer.Typer(
    help="Diffusion models on intrinsically low-dimensional data.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (run, report, analyze):
    app.command()(command)


def main() -> None:
    """Exit with 0 on success, 2 on bad input, and 1 if work failed."""
    try:
        app(prog_name="diffint")
    except (ValueError, OSError, RuntimeError) as error:
        print("diffint:", *str(error).split("\n"), file=sys.stderr)
        sys.exit(2 if isinstance(error, ValueError) else 1)
