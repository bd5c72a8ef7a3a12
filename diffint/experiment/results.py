"""A run folder's results: `results.csv`, and `run.json`, which says how they were made."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

FORMAT = 1
TABLE, RECORD = "results.csv", "run.json"
REPORTS = ("report.html", "figure-1.pdf", "figure-1.png")
LABELS = ["source", "d", "D", "n", "model", "variant", "repeat"]
COLUMNS = [*LABELS, "steps", "metric", "value", "status", "seconds", "hardware"]
REHEARSAL = "rehearsal"


@dataclass(frozen=True)
class Results:
    """What a run has produced so far.

    Attributes:
        table: One row for each cell and metric.
        record: The spec, the versions and hardware, the times, and any failures.
    """

    table: pd.DataFrame
    record: dict[str, Any]

    @property
    def failures(self) -> list[str]:
        """A line for each cell that diverged, or whose transport could not be proved optimal."""
        return self.record["failures"]

    def summary(self, metric: str) -> pd.DataFrame:
        """The `mean`, `std` and `count` of a metric over the repeats."""
        if metric not in (known := self.table["metric"].unique().tolist()):
            raise ValueError(f"metric must be one of {known}, got {metric!r}")
        rows = self.table[self.table["metric"] == metric].dropna(subset="value")
        groups = rows.groupby(LABELS[:-1], dropna=False)["value"]
        return groups.agg(["mean", "std", "count"]).reset_index()

    def __repr__(self) -> str:
        record = self.record
        return (
            f"Results({record['spec']['name']!r}: {record['finished']} of {record['cells']} cells "
            f"finished, {len(self.failures)} failed)"
        )


def read_results(folder: str | Path) -> Results:
    """The :class:`Results` in a run folder.

    >>> from tempfile import TemporaryDirectory
    >>> from diffint.experiment import load_spec, run
    >>> spec = load_spec("smoke", {"d": 10, "n": 64, "model": "gaussian", "size": 8})
    >>> with TemporaryDirectory() as out:
    ...     _ = run(spec, out, device="cpu")
    ...     read_results(out).summary("w2")[["n", "count"]].to_numpy().tolist()
    [[64, 1]]
    """
    folder = Path(folder)
    record = read_record(folder)
    texts = dict.fromkeys(("source", "model", "variant", "metric", "status", "hardware"), "str")
    try:
        table = pd.read_csv(
            folder / TABLE,
            dtype=texts | {"d": "Int64", "value": "float64"},
            keep_default_na=False,
            na_values={"d": [""], "value": [""]},
        )[COLUMNS]
    except (OSError, ValueError, KeyError) as error:
        raise ValueError(
            f"{folder / TABLE} cannot be read ({error}): run the spec again to restore it"
        ) from None
    return Results(table, record)


def read_record(folder: Path) -> dict[str, Any]:
    """A folder's `run.json`."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        version = record["format"]
    except (OSError, ValueError, KeyError, TypeError):
        raise ValueError(f"{folder} is not a run folder: it has no readable {RECORD}") from None
    if version != FORMAT:
        raise ValueError(
            f"{folder} has format {version}, and this diffint reads {FORMAT}: upgrade it"
        )
    return record
