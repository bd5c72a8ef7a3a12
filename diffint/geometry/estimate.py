"""The result of estimating a dimension."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Dimension:
    """An estimate, with what a reader needs to judge it.

    Attributes:
        method: Which estimator gave it.
        value: The estimate, which `float` also gives.
        interval: 95%, for chance alone. It leaves out bias, which is usually the larger error.
        scales: The shortest and longest distances that the estimate rests on, in the data's units.
        resolved: False where the sample is too sparse to settle the dimension. The interval then
            has no upper end, and its lower end is a lower bound, unless the data is curved or
            noisy on scales that the sample does not reveal.
        notes: Why it is unresolved, and whatever was done about ties and repeated points.
    """

    method: str
    value: float
    interval: tuple[float, float]
    scales: tuple[float, float]
    resolved: bool = True
    notes: tuple[str, ...] = ()

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        (low, high), (fine, coarse) = self.interval, self.scales
        reading = f"[{low:.2f}, {high:.2f}]" if self.resolved else f"(at least {low:.2f})"
        summary = f"{self.method}: {self.value:.2f} {reading}, at scales {fine:.3g} to {coarse:.3g}"
        return "\n  ".join([summary, *self.notes])


def estimate(
    method: str,
    value: float,
    interval: tuple[float, float],
    scales: tuple[float, float],
    doubt: str | None,
    notes: tuple[str, ...],
) -> Dimension:
    """A `Dimension`; a doubt makes it a lower bound."""
    low, high = max(float(interval[0]), 0.0), math.inf if doubt else float(interval[1])
    notes = (f"Unresolved: {doubt}.", *notes) if doubt else notes
    span = float(scales[0]), float(scales[1])
    return Dimension(method, float(value), (low, high), span, doubt is None, notes)


def is_finite_set(distinct: int, n: int) -> bool:
    """Whether so few of n points are distinct that they are atoms, not accidental copies."""
    return distinct**2 <= n


def copies_note(distinct: int, n: int) -> tuple[str, ...]:
    if distinct == n:
        return ()
    if is_finite_set(distinct, n):
        return (f"Only {distinct:,} of {n:,} points are distinct: read as a finite set.",)
    return (f"Left out {n - distinct:,} of {n:,} points as copies or near-copies of others.",)
