"""`diffint analyze`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo


def analyze(
    path: Annotated[
        str,
        Argument(help="A .npy, .npz, .pt, .safetensors, .csv or .tsv file, or a folder of images."),
    ],
    columns: Annotated[
        str | None,
        Option(metavar="NAMES", help="The columns to use, as x,y,z or first:last; or one array."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a summary.")] = False,
    report: Annotated[
        Path | None, Option(metavar="PAGE.html", help="Also write a page with plots.")
    ] = None,
    p: Annotated[float, Option("--p", help="The order of the Wasserstein distance.")] = 1,
    q: Annotated[float, Option("--q", help="The order of the moment assumed finite.")] = 4,
    seed: Annotated[int, Option(help="Fixes every subsample.")] = 0,
) -> None:
    """Estimate the dimension of your data, and how many samples it will need."""
    # The ending guards the data: `--report points.csv` would otherwise overwrite it.
    if report is not None and (report.suffix.lower() not in (".html", ".htm") or report.is_dir()):
        raise ValueError(f"--report must name a file ending in .html, got {str(report)!r}")
    from diffint import analysis

    result = analysis.analyze(path, columns=columns, p=p, q=q, seed=seed)
    echo(result.to_json() if as_json else repr(result))
    if report is not None:
        from diffint.report.analysis import write_report

        write_report(result, report)
        echo(f"see {report}", err=True)
