"""A metric against the size of the training set, as in the paper's Figure 1."""

from typing import Any

import pandas as pd

from diffint.experiment.cell import BASELINES
from diffint.figures import Line, Panel
from diffint.figures.marks import Mark

STYLES = {
    "relu": ("ReLU", "orange"),
    "unet": ("UNet", "blue"),
    "empirical": ("exact score", "red"),
    "gaussian": ("Gaussian", "green"),
    "cut": ("cut alone", "ink"),
    "training": ("training set", "brown"),
    "resample": ("resampled", "purple"),
    "fresh": ("floor", "grey"),
}


def curves(summary: pd.DataFrame, *more: Mark, **options: Any) -> Panel:
    """One panel from rows of `Results.summary`: a colour for each model, and bands of ± 1 s.d.

    The rows hold one or two dimensions, and the second is dashed. A baseline that was measured
    at one n is drawn across the panel. `more` marks and `options` go to the `Panel`.
    """
    marks, sizes = [], sorted(summary["n"].unique().tolist())
    varying = [name for name in ("d", "D") if summary[name].nunique() > 1]
    for model, (name, colour) in STYLES.items():
        families = summary[summary["model"] == model].groupby(["d", "D"], dropna=False)
        for place, (_, family) in enumerate(families):
            rows, is_baseline = family.sort_values("n"), model in BASELINES
            if is_baseline and len(rows) == 1:
                rows = pd.concat([rows.assign(n=sizes[0]), rows.assign(n=sizes[-1])])
            n, mean, spread = (rows[column].to_numpy() for column in ("n", "mean", "std"))
            line = Line(
                n,
                mean,
                label=", ".join([name, *(f"{key} = {rows[key].iloc[0]}" for key in varying)]),
                color=colour,
                dashed=place > 0,
                band=(mean - spread, mean + spread) if rows["count"].min() > 1 else None,
                markers=not is_baseline,
                width=1.2 if is_baseline else 2.4,
            )
            marks.append(line)
    ticks = sizes if len(sizes) <= 6 else None
    return Panel(*more, *marks, xlabel="training points n", xlog=True, xticks=ticks, **options)
