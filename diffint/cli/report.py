"""`diffint report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument


def report(folder: Annotated[Path, Argument(help="A run folder.")]) -> None:
    """Write report.html, figure-1.pdf and figure-1.png from a run's results."""
    from diffint.report.sweep import write_report

    print(write_report(folder))
