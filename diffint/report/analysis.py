"""The report of `analyze`: its findings and their plots, on one page."""

from os import PathLike
from pathlib import Path

from diffint.analysis import Analysis
from diffint.figures import HLine, Line, Panel, Plot, Scatter, plot
from diffint.report.page import write_page


def write_report(analysis: Analysis, path: str | PathLike[str]) -> None:
    """Write a page that needs no other file."""
    plots = [figure for figure in (drift_plot(analysis), rate_plot(analysis)) if figure]
    write_page("analysis.html", Path(path), analysis=analysis, plots=plots)


def drift_plot(analysis: Analysis) -> Plot:
    """Each estimate of the dimension against the number of points behind it."""
    lines = []
    for name in analysis.dimension.labelled():
        found = {row.n: each for row in analysis.drift if (each := row.labelled()[name])}
        values = [each.value for each in found.values()]
        # An open interval keeps its lower end, which shows how large chance is.
        low = [each.interval[0] for each in found.values()]
        high = [2 * value - end for value, end in zip(values, low, strict=True)]
        if found:
            # d* often equals the MLE, and dashes let both show.
            band, dashed = (low, high), name == "d*"
            lines.append(
                Line(list(found), values, band=band, label=name, markers=True, dashed=dashed)
            )
    sizes = [row.n for row in analysis.drift]
    return plot(
        Panel(*lines, xlabel="points used, n", ylabel="dimension", xlog=True, xticks=sizes),
        caption="Trust an estimate that has levelled off; one that still rises is a lower bound. "
        "Bands show chance alone, not bias.",
    )


def rate_plot(analysis: Analysis) -> Plot | None:
    """The measured Wasserstein error against n, if a rate was fitted."""
    if (rate := analysis.rate) is None:
        return None
    sizes = [n for n, errors in zip(rate.sizes, rate.errors, strict=True) for _ in errors]
    fitted = rate.sizes[rate.fitted]
    marks = (
        Scatter(sizes, [error for errors in rate.errors for error in errors], label="one subset"),
        Line(fitted, rate.line(fitted), label=f"slope {rate.slope:.3f}", color="ink", dashed=True),
        HLine(rate.floor, label="floor"),
    )
    ylabel = f"Wasserstein-{analysis.p:g} error"
    return plot(
        Panel(*marks, xlabel="subset size, n", ylabel=ylabel, xlog=True, ylog=True),
        caption="The distance from n random rows to a fixed number of other rows. A straight line "
        "is a power law. The floor is the distance between two sets of that fixed size.",
    )
