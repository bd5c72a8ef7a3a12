"""A metric against the size of the training set, as in the paper's Figure 1."""

from itertools import cycle

import pandas as pd

from diffint.experiment.cell import BASELINES
from diffint.figures import HLine, Line, Panel

COLOURS = ("blue", "orange", "green", "purple", "red", "brown")
NAMES = {
    "fresh": "fresh data",
    "cut": "cut alone",
    "training": "training set",
    "resample": "resampled",
    "gaussian": "Gaussian",
}


def curves(summary: pd.DataFrame, title: str = "", ylabel: str = "") -> Panel:
    """One panel from rows of `Results.summary`: a colour for each d (and D), bands of ± 1 s.d.

    Models are solid. The fitted Gaussian is dashed, the resampled training set thin, and fresh
    data, the floor, a dashed level. A baseline measured at one n is drawn across the panel.
    """
    marks: list[Line | HLine] = []
    span = summary["n"].agg(["min", "max"]).to_numpy()
    varying = [name for name in ("d", "D") if summary[name].nunique() > 1]
    models = summary.loc[~summary["model"].isin(BASELINES), "model"].unique().tolist()
    for (_, family), colour in zip(
        summary.groupby(["d", "D"], dropna=False), cycle(COLOURS), strict=False
    ):
        tags = [f"{name} = {family[name].iloc[0]}" for name in varying]
        for model, rows in sorted(family.groupby("model"), key=lambda pair: pair[0] in BASELINES):
            rows = rows.sort_values("n")
            n, mean, spread = (rows[name].to_numpy() for name in ("n", "mean", "std"))
            name = [] if models == [model] and tags else [NAMES.get(str(model), str(model))]
            label = ", ".join(tags + name)
            if model == "fresh":
                marks.append(HLine(mean.mean(), color=colour, label=label, dashed=True))
            elif model in BASELINES:
                n, mean = (span, mean.repeat(2)) if len(rows) == 1 else (n, mean)
                width = 1.6 if model == "gaussian" else 0.8
                marks.append(
                    Line(
                        n, mean, color=colour, label=label, dashed=model == "gaussian", width=width
                    )
                )
            else:
                band = (mean - spread, mean + spread) if rows["count"].min() > 1 else None
                opacity = 1 / (1 + models.index(model))
                marks.append(
                    Line(
                        n, mean, color=colour, label=label, band=band, markers=True, opacity=opacity
                    )
                )
    ticks = sorted(summary["n"].unique().tolist())
    return Panel(
        *marks,
        title=title,
        xlabel="training points n",
        ylabel=ylabel,
        xlog=True,
        xticks=ticks if len(ticks) <= 6 else None,
    )
