"""What `analyze` finds, as attributes, as text and as JSON."""

import json
import math
import textwrap
from dataclasses import asdict, dataclass
from typing import Any

from diffint.geometry import Rate
from diffint.theory.prescriptions import Choices, Prescription


@dataclass(frozen=True, repr=False)
class Estimate:
    """A value and its 95% interval, which covers chance but not bias.

    Where `lower_bound` is true the sample cannot rule out a larger value, and the interval has no
    upper end.
    """

    value: float
    interval: tuple[float, float]
    lower_bound: bool = False

    def __repr__(self) -> str:
        value, low, high = map(_short, (self.value, *self.interval))
        return f"{value} [{low} to {high}]" + ", only a lower bound" * self.lower_bound


@dataclass(frozen=True)
class Dimensions:
    """The MLE, TwoNN and d*(p, q) from n distinct points. TwoNN is None on a grid."""

    n: int
    mle: Estimate
    twonn: Estimate | None
    wasserstein: Estimate

    def labelled(self) -> dict[str, Estimate | None]:
        """The three estimates, under the names that a reader sees."""
        return {"MLE": self.mle, "TwoNN": self.twonn, "d*": self.wasserstein}


@dataclass(frozen=True, repr=False)
class Analysis:
    """The findings of :func:`analyze`. Print it for a summary.

    Attributes:
        used: The columns, the array or the image files that were read.
        drift: The dimensions of nested random subsets, the largest last.
        moments: The tail index: moments of every lower order are finite.
        rate: W_p from random subsets to a fixed number of other rows; None if none could be fitted.
        d: The dimension that `prescription` is for: d*, or just above 2p if d* is on that floor.
        prescription: From :func:`~diffint.theory.prescribe`, for ``OU(beta=1)`` and the data
            in its own units.
        notes: What was left out or subsampled, and why a number is doubtful or absent.
    """

    source: str
    description: str
    used: tuple[str, ...]
    n: int
    D: int
    p: float
    q: float
    seed: int
    drift: tuple[Dimensions, ...]
    moments: Estimate
    rate: Rate | None
    d: float
    prescription: Prescription
    notes: tuple[str, ...]

    @property
    def dimension(self) -> Dimensions:
        """The estimates from the most points."""
        return self.drift[-1]

    @property
    def halving(self) -> dict[str, Estimate | None]:
        """The factor 2^d of extra data that halves the error, "measured" and by the "theorem"."""
        measured = _power_of_two(_as_dimension(self.rate)) if self.rate else None
        return {"measured": measured, "theorem": _power_of_two(self.dimension.wasserstein)}

    def sections(self) -> dict[str, dict[str, str]]:
        """The findings in words, by heading and label."""
        rate, choices, factors = self.rate, self.prescription, self.halving
        dimensions = {name: _text(each) for name, each in self.dimension.labelled().items()}
        drift = {
            name: "  ".join(f"{_value(row.labelled()[name]):>7}" for row in self.drift)
            for name in dimensions
        }
        fit = {"slope": _text(None)}
        if rate:
            first, last = rate.sizes[rate.fitted][[0, -1]]
            fit = {
                "slope": f"{Estimate(rate.slope, rate.interval)}, for n = {first} to {last}",
                "as a dimension": str(_as_dimension(rate)),
            }
        steps = len(choices.grid) - 1
        return {
            "Data": {"size": f"n = {self.n:,}, D = {self.D:,}", "used": self.description},
            f"Dimension, with 95% intervals (p = {self.p:g}, q = {self.q:g})": dimensions,
            f"Drift with n, on random subsets (seed {self.seed})": {
                "n": "  ".join(f"{row.n:>7,}" for row in self.drift),
                **drift,
            },
            "Moments": {"finite below order": str(self.moments)},
            f"Measured rate of the Wasserstein-{self.p:g} error": fit,
            "Factor of extra data to halve the error": {
                "at the measured rate": _text(factors["measured"]),
                "at the rate of d*": _text(factors["theorem"]),
            },
            f"Grid for sample(), with OU(beta=1), for d = {self.d:.3g}": {
                f"to use ({steps:,} steps)": _call(choices),
                "as in the theorem": _call(choices.corrected),
            },
        }

    def to_json(self) -> str:
        """Strict JSON: an absent number, or the open end of an interval, is null."""
        rate = self.rate and {
            "slope": self.rate.slope,
            "interval": self.rate.interval,
            "dimension": self.rate.dimension,
            "sizes": self.rate.sizes.tolist(),
            "errors": self.rate.means.tolist(),
            "fitted": self.rate.fitted.tolist(),
            "floor": self.rate.floor,
        }
        record = {
            "format": 1,
            **{name: getattr(self, name) for name in ("source", "n", "D", "p", "q", "seed")},
            "dimension": _record(self.dimension),
            "drift": [_record(row) for row in self.drift],
            "moments": asdict(self.moments),
            "rate": rate,
            "halving": {name: each and asdict(each) for name, each in self.halving.items()},
            "prescription": {
                "d": self.d,
                **{
                    name: getattr(self.prescription, name) for name in ("T", "delta0", "kappa", "R")
                },
                "theorem": asdict(self.prescription.corrected),
            },
            "notes": self.notes,
            "used": self.used,
        }
        return json.dumps(json.loads(json.dumps(record), parse_constant=lambda _: None), indent=1)

    def __repr__(self) -> str:
        lines = []
        for heading, rows in self.sections().items():
            lines += [heading, *(f"  {label:<22}{text}" for label, text in rows.items())]
        lines += ["Notes"] * bool(self.notes)
        for note in self.notes:
            lines.append(textwrap.fill(note, 88, initial_indent="  - ", subsequent_indent="    "))
        return "\n".join(lines)


def _as_dimension(rate: Rate) -> Estimate:
    return Estimate(rate.dimension, rate.dimension_interval)


def _power_of_two(d: Estimate) -> Estimate:
    value, low, high = (2**x if x < 1000 else math.inf for x in (d.value, *d.interval))
    return Estimate(value, (low, high), d.lower_bound)


def _record(row: Dimensions) -> dict[str, Any]:
    record = asdict(row)
    record["twonn"] = record["twonn"] or {"value": None, "interval": None, "lower_bound": False}
    return record


def _short(number: float) -> str:
    return f"{float(f'{number:.3g}'):,g}"


def _value(estimate: Estimate | None) -> str:
    return "-" if estimate is None else f"{estimate.value:.2f}"


def _text(estimate: Estimate | None) -> str:
    return "none: see the notes" if estimate is None else str(estimate)


def _call(choices: Choices) -> str:
    return f"partition(T={choices.T:.3g}, delta0={choices.delta0:.3g}, kappa={choices.kappa:.3g})"
