"""The three dimension estimates, and how they drift as the sample grows."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from diffint.analysis.result import Dimensions, Estimate
from diffint.geometry.dimension import intrinsic_dimension, wasserstein_dimension
from diffint.geometry.estimate import Dimension
from diffint.geometry.locality import Neighbourhoods, neighbourhoods

NEIGHBOURS = 20
_FEWEST_FOR_DRIFT = 100
# A change of less than this share is no reason to doubt an estimate, however sure it is.
_SETTLED = 0.05


def dimension_drift(x: Tensor, p: float, q: float) -> tuple[list[Dimensions], Tensor, list[str]]:
    """Estimates on an eighth, a quarter, a half and all of the shuffled points x.

    Also returns x without its near-copies, and the reasons to doubt the last estimates.
    """
    found = neighbourhoods(x, NEIGHBOURS)
    if found.finite:
        raise ValueError(f"but for near-copies, {finite_set(len(found.distances), len(x))}")
    if len(found.distances) < len(x):
        x = x[torch.from_numpy(np.sort(np.unique(found.labels, return_index=True)[1]))]
    last, notes = _estimates(found, p, q)
    sizes = [n for halvings in (3, 2, 1) if (n := len(x) >> halvings) >= _FEWEST_FOR_DRIFT]
    drift = [row for n in sizes if (row := _on_a_subset(x[:n], p, q))]
    if len(drift) < len(sizes):
        notes.append("The drift leaves out subsets too sparse to read, as among tight clusters.")
    if drift and last.twonn and (change := _change(drift[-2:][0].mle, last.mle)):
        before = drift[-2:][0]
        moved = f"from {before.mle.value:.2f} at n = {before.n:,} to {last.mle.value:.2f}"
        if change > 0:
            notes.append(f"The MLE is still rising with n, {moved}: more data may show more.")
            last = Dimensions(
                last.n,
                _at_least(last.mle),
                last.twonn and _at_least(last.twonn),
                _at_least(last.wasserstein),
            )
        else:
            notes.append(f"The MLE is still falling with n, {moved}: curvature can inflate it.")
    return [*drift, last], x, notes


def finite_set(distinct: int, n: int) -> str:
    """Why there is nothing to estimate."""
    return (
        f"only {distinct:,} of the {n:,} rows are distinct. Such a finite set has dimension 0, "
        "and its d* is the floor, 2p: if you expected otherwise, check the columns and the rounding"
    )


def _on_a_subset(x: Tensor, p: float, q: float) -> Dimensions | None:
    """None if it cannot be read whole: thinned out, a cluster looks like copies of one point."""
    try:
        found = neighbourhoods(x, NEIGHBOURS)
        return _estimates(found, p, q)[0] if len(found.distances) == len(x) else None
    except ValueError:
        return None


def _estimates(found: Neighbourhoods, p: float, q: float) -> tuple[Dimensions, list[str]]:
    mle = intrinsic_dimension(found, "mle", NEIGHBOURS)
    star = wasserstein_dimension(found, p, q, NEIGHBOURS)
    notes = [*mle.notes, *(note for note in star.notes if note.startswith("Unresolved"))]
    try:
        two = intrinsic_dimension(found, "twonn")
    except ValueError:
        twonn = None
        notes.append(
            "Many distances tie, as on a grid or after coarse rounding. TwoNN fails on ties, and "
            "they can bias the MLE and d*: trust the smallest n of the drift."
        )
    else:
        twonn = _plain(two)
        notes += two.notes if mle.resolved else ()
    estimates = Dimensions(len(found.distances), _plain(mle), twonn, _plain(star))
    return estimates, list(dict.fromkeys(notes))


def _plain(dimension: Dimension) -> Estimate:
    return Estimate(dimension.value, dimension.interval, lower_bound=not dimension.resolved)


def _at_least(estimate: Estimate) -> Estimate:
    return replace(estimate, interval=(estimate.interval[0], math.inf), lower_bound=True)


def _change(before: Estimate, after: Estimate) -> float:
    """The difference, or 0 if it is small or within chance."""
    chance = math.hypot(*(each.value - each.interval[0] for each in (before, after)))
    change = after.value - before.value
    return change if abs(change) > max(chance, _SETTLED * after.value) else 0.0
