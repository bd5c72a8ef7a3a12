"""From points or a path to an `Analysis`."""

import math
from os import PathLike

import torch
from torch import Tensor

from diffint.analysis.dimensions import NEIGHBOURS, dimension_drift, finite_set
from diffint.analysis.result import Analysis
from diffint.analysis.screening import distances_from, screen
from diffint.analysis.tails import tail_index
from diffint.arguments import Array, count, generator, positive
from diffint.geometry import Rate, measure_rate
from diffint.geometry.estimate import is_finite_set
from diffint.geometry.pairs import as_cloud
from diffint.geometry.simplex import UnprovedError
from diffint.loading import Dataset, read
from diffint.loading.dataset import Columns
from diffint.theory import prescribe
from diffint.theory.moments import sample_moment

# A neighbour search among m points costs m²·D, which this bounds.
_SEARCH_BUDGET = 3e11
_SUBSAMPLE_RANGE = (2_000, 50_000)
_FEWEST_ROWS, _FEWEST_FOR_RATE = NEIGHBOURS + 5, 128
_ABOVE_FLOOR = 0.1


def analyze(
    data: Array | str | PathLike[str],
    *,
    columns: Columns = None,
    p: float = 1,
    q: float = 4,
    seed: int = 0,
) -> Analysis:
    """Estimate the dimension, the moments and the rate of a data set, and prescribe its grid.

    Repeated rows and wild outliers are set aside. Dimensions and the rate come from at most
    50,000 random rows, and fewer when D is large. The result's notes state all three.

    Args:
        data: Points along the first axis, or a path for :func:`~diffint.loading.load`.
        columns: With a path, as for :func:`~diffint.loading.load`.
        p: The order of the Wasserstein distance.
        q: The order of the moment that Theorem 13 assumes finite.
        seed: Fixes every subsample.

    Raises:
        ValueError: For unreadable data, under 25 distinct rows, or p and q outside the theorem.

    >>> from diffint.geometry import measure
    >>> found = analyze(measure("sphere", d=3, D=20).sample(400))
    >>> found.D, round(found.dimension.mle.value)
    (20, 3)
    """
    p, seed = positive("p", p), count("seed", seed, at_least=0)
    prescribe(2, 2 * p + 1, 1, p, q)  # refuses p and q before any long work
    if isinstance(data, str | PathLike):
        source, dataset = str(data), read(data, columns)
    elif columns is None:
        source, dataset = "data", Dataset(as_cloud("data", data), (), "the whole array")
    else:
        raise ValueError(f"columns goes with a path, got {columns!r} with an array: slice it")
    try:
        return _analyze(source, dataset, p, float(q), seed)
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None


def _analyze(source: str, dataset: Dataset, p: float, q: float, seed: int) -> Analysis:
    x = dataset.points.reshape(len(dataset.points), -1)
    (n, D), screened = x.shape, screen(x)
    kept, notes = screened.kept, [*dataset.notes, *screened.notes]
    if n >= _FEWEST_ROWS and is_finite_set(len(kept), n):
        raise ValueError(finite_set(len(kept), n))
    if len(kept) < _FEWEST_ROWS:
        raise ValueError(
            f"{len(kept)} distinct rows are too few: comparing each with its {NEIGHBOURS} nearest "
            f"neighbours takes at least {_FEWEST_ROWS}. Check that each row is one point"
        )

    fewest, most = _SUBSAMPLE_RANGE
    size = min(most, max(fewest, round(math.sqrt(_SEARCH_BUDGET / D) / 1000) * 1000))
    if len(kept) > size:
        notes.append(
            f"Dimensions and the rate use {size:,} rows, drawn at random with seed {seed}."
        )
    shuffled = x[kept[torch.randperm(len(kept), generator=generator(seed))[:size]]]
    drift, sample, doubts = dimension_drift(shuffled, p, q)
    notes += doubts

    moments = tail_index(screened.radii)
    if moments.interval[0] <= q:
        notes.append(
            f"The theorem needs a finite moment of order q = {q:g}, which this tail "
            f"{'lacks' if moments.interval[1] <= q else 'may lack'}: its rate is not guaranteed."
        )
    d = max(drift[-1].wasserstein.value, 2 * p + _ABOVE_FLOOR)
    if d > drift[-1].wasserstein.value:
        notes.append(
            f"d* is at its floor of 2p = {2 * p:g}, or all but. The theorem needs a d above the "
            f"floor, so the choices are for d = {d:g}."
        )
    norms = distances_from(x.new_zeros(D, dtype=torch.float64), x)[kept]
    spread = sample_moment(distances_from(sample.mean(0).double(), x)[kept], 2)
    M2, Mq = sample_moment(norms, 2), sample_moment(norms, q)
    return Analysis(
        source=source,
        description=dataset.description,
        used=dataset.used,
        n=n,
        D=D,
        p=p,
        q=q,
        seed=seed,
        drift=tuple(drift),
        moments=moments,
        rate=_rate(sample, p, seed, notes),
        d=d,
        prescription=prescribe(len(kept), d, D, p, q, moments=(M2, Mq), spread=min(spread, M2)),
        notes=tuple(notes),
    )


def _rate(sample: Tensor, p: float, seed: int, notes: list[str]) -> Rate | None:
    """The rate or, with the reason added to `notes`, None."""
    if len(sample) < _FEWEST_FOR_RATE:
        notes.append(f"Measuring a rate takes {_FEWEST_FOR_RATE} distinct rows or more.")
        return None
    # Transport costs its two sizes times D, so wide data gets the smaller reference.
    reference = min(len(sample) // 2, 4096 if sample.shape[1] <= 1024 else 2048)
    try:
        rate = measure_rate(sample, p=p, reference=reference, seed=seed)
        if rate.interval[1] < 0:
            return rate
    except UnprovedError as error:
        notes.append(f"No rate was measured: {error}.")
        return None
    except ValueError as error:
        if "floor" not in str(error):
            raise
    notes.append(
        "The Wasserstein error falls too slowly or too erratically, at these sizes, to fit a rate."
    )
    return None
