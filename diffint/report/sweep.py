"""The report of a sweep: its figures, samples, numbers and provenance, on one page."""

import json
from pathlib import Path

import torch

from diffint.experiment.results import REPORTS, Results, read_results
from diffint.experiment.store import Store
from diffint.figures import Images, Plot, plot
from diffint.report.curves import curves
from diffint.report.page import write_page

SAMPLES_SHOWN = 8
MEANINGS = {
    "fid": "FID, with the reference Inception weights",
    "fd-inception": "Fréchet distance on torchvision's Inception (not the published FID)",
    "fd-random": "Fréchet distance on a fixed random network",
    "kid": "KID, with the reference Inception weights",
    "kid-inception": "Kernel distance on torchvision's Inception",
    "kid-random": "Kernel distance on a fixed random network",
    "w1": "W₁ to held-out points",
    "w2": "W₂ to held-out points",
    "denoising-loss": "Squared error in the noise, on held-out points",
    "memorisation": "Distance to the nearest training point, relative to held-out data's",
}
WARNING = "Rehearsal with weights that may be untrained: these numbers are not a result."


def write_report(folder: Path) -> Path:
    """Write report.html, and the first metric's figure as figure-1.pdf and figure-1.png."""
    results = read_results(folder)
    if results.table.empty:
        raise ValueError(f"{folder} has no evaluated cell yet: finish it with diffint run")
    sections = [
        {"metric": metric, "figure": _figure(results, metric), "table": _numbers(results, metric)}
        for metric in results.table.dropna(subset="value")["metric"].unique()
    ]
    page, *figures = (folder / name for name in REPORTS)
    for path in figures if sections else ():
        sections[0]["figure"].save(path)
    write_page(
        "sweep.html",
        page,
        record=results.record,
        warning=WARNING if results.record["rehearsal"] else "",
        sections=sections,
        samples=_samples(results, folder),
        spec=json.dumps(results.record["spec"]["grids"], indent=1, ensure_ascii=False),
    )
    return page


def _figure(results: Results, metric: str) -> Plot:
    summary = results.summary(metric)
    panels = []
    for (source, variant), rows in summary.groupby(["source", "variant"]):
        title = f"{source}" if variant == "main" else f"{source}, {variant}"
        families = rows.groupby(["d", "D"], dropna=False)
        if families.ngroups <= 2:
            panels.append(curves(rows, title=title, ylabel=metric))
        else:
            panels += [
                curves(part, title=f"{title}, d = {d}, D = {D}", ylabel=metric)
                for (d, D), part in families
            ]
    models = ", ".join(summary["model"].unique())
    hardware = ", ".join(results.table["hardware"].unique())
    spread = "Bands are ± 1 s.d. over repeats." if summary["count"].max() > 1 else "One repeat."
    meaning = MEANINGS.get(metric, WARNING).removesuffix(".")
    return plot(*panels, caption=f"{meaning}. {spread} Models: {models}. Made on {hardware}.")


def _numbers(results: Results, metric: str) -> str:
    return results.summary(metric).to_html(
        index=False, na_rep="", float_format="{:.4g}".format, border=0
    )


def _samples(results: Results, folder: Path) -> list[Plot]:
    """For each source and d, every model's images at the largest n."""
    store = Store(folder, torch.device("cpu"))
    grids: dict[str, dict[str, dict]] = {}
    for cell in sorted(results.record["samples"], key=lambda cell: cell["n"]):
        title = f"{cell['source']}, {cell['variant']}, d = {cell['d']}, D = {cell['D']}"
        grids.setdefault(title.replace(", d = None", ""), {})[cell["model"]] = cell
    figures = []
    for title, cells in grids.items():
        stored = {
            f"{model}, n = {cell['n']}": store.read(cell["stage"]) for model, cell in cells.items()
        }
        if rows := {
            label: found["points"][:SAMPLES_SHOWN] for label, found in stored.items() if found
        }:
            columns = min(map(len, rows.values()))
            images = torch.cat([row[:columns] for row in rows.values()])
            figures.append(plot(Images(images, columns=columns, rows=list(rows), title=title)))
    return figures
