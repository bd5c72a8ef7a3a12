"""`diffint run`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def run(
    spec: Annotated[
        str, Argument(help="A profile (smoke, quick, cpu, gpu, paper, rates) or a TOML file.")
    ],
    out: Annotated[Path | None, Option(help="The run folder. By default, runs/SPEC.")] = None,
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Override a field of the spec. Repeatable."),
    ] = None,
    device: Annotated[
        list[str] | None,
        Option(help="auto, cpu, cuda, cuda:1 or mps. Repeat it for a process each."),
    ] = None,
    until: Annotated[
        str, Option(help="The last stage: data, fit, sample or evaluate.")
    ] = "evaluate",
    lanes: Annotated[
        int | None, Option(help="Cells at once in each process. By default, up to 6 on a GPU.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the cells and estimate the time.")
    ] = False,
    slurm_jobs: Annotated[
        int | None, Option(help="Submit a Slurm array of this many jobs.")
    ] = None,
    slurm: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="A Slurm option, such as gres=gpu:1. Repeatable."),
    ] = None,
) -> None:
    """Run a sweep, or resume it, and write results.csv and report.html."""
    from diffint import experiment
    from diffint.experiment.estimate import estimate
    from diffint.experiment.spec import parse_overrides
    from diffint.progress import log_to_stderr

    log_to_stderr()
    sweep = experiment.load_spec(spec, parse_overrides(overrides or []))
    out, device = out or Path("runs") / sweep.name, device or ["auto"]
    if dry_run:
        print(estimate(sweep, out, device[0], lanes))
        return
    results = experiment.run(
        sweep,
        out,
        device=device,
        until=until,
        lanes=lanes,
        slurm_jobs=slurm_jobs,
        slurm=parse_overrides(slurm or []),
    )
    if not results.table.empty:
        from diffint.report.sweep import write_report

        print(f"{results}\nsee {write_report(out)}")
    for failure in results.failures:
        typer.echo(f"diffint: failed: {failure}", err=True)
    raise typer.Exit(1 if results.failures else 0)
