"""Decide which columns of a table are coordinates."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from diffint.loading.dataset import Columns, listed

_TAG = (
    "id|ids|uid|idx|index|row|rowid|no|nr|key|timestamp|subject|label|labels|class|classes|target|"
    "category|cluster|group|digit|species|split|fold|unnamed"
)
_IS_TAG = re.compile(rf"{_TAG}|unnamed \d+")
_HAS_TAG = re.compile(rf".* ({_TAG})|(id|label|class|row) \D+")
_MOST_CLASSES = 100


def named(names: list[str], columns: Columns) -> list[str]:
    """The names that `columns` asks for, with each range a:b spelt out."""
    if isinstance(columns, str):
        wanted = [columns] if columns in names else [part.strip() for part in columns.split(",")]
    else:
        wanted = list(map(str, columns)) if isinstance(columns, Iterable) else [str(columns)]
    chosen = []
    for item in wanted:
        ends = [item] if item in names else item.split(":", 1)
        if not set(ends) <= set(names):
            raise ValueError(f"columns must be among {listed(names)}, got {item!r}")
        if names.index(ends[0]) > names.index(ends[-1]):
            raise ValueError(f"columns must give a range from left to right, got {item!r}")
        chosen += names[names.index(ends[0]) : names.index(ends[-1]) + 1]
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"columns must name at least one column, and none twice, got {columns!r}")
    return chosen


def is_tag(name: str, values: pd.Series) -> bool:
    """Whether the name marks an id or a label. A "refractive index" has fractions, and stays."""
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
    if _IS_TAG.fullmatch(words) or name == "#":
        return True
    return bool(_HAS_TAG.fullmatch(words)) and _is_whole(values.dropna().to_numpy())


def row_counters(table: dict[str, np.ndarray]) -> list[str]:
    """The columns that go up by one from row to row, unless most do."""
    counters = [name for name, v in table.items() if len(v) > 3 and (np.diff(v) == 1).all()]
    return counters if 2 * len(counters) <= len(table) else []


def refuse_doubtful(table: dict[str, np.ndarray], names: list[str]) -> None:
    """Raise ValueError for a column that looks like ids or labels though its name does not."""
    varying = [name for name, values in table.items() if values.min() < values.max()]
    whole = [name for name in varying if _is_whole(table[name])]
    classes = [name for name in whole if _is_classes(table[name])]
    used = list(table)
    outer = [name for name in whole if name in (used[0], used[-1])]
    if len(whole) < len(varying):
        doubtful = [name for name in whole if name in outer or name in classes]
    else:
        # Among counts or pixels, only an outer column that is unlike the rest stands out.
        unique = [name for name in whole if len(np.unique(table[name])) == len(table[name]) > 20]
        doubtful = [
            name
            for name in outer
            if any(name in kind and 2 * len(kind) < len(whole) for kind in (classes, unique))
        ]
    if doubtful:
        without = _ranges([name for name in used if name not in doubtful], names)
        raise ValueError(
            f"the whole numbers in column {listed(doubtful)} could be ids, labels or coordinates: "
            f"pass --columns {without!r} to leave them out, or --columns {_ranges(used, names)!r} "
            "to keep them (in Python, columns=...)"
        )


def _is_whole(values: np.ndarray) -> bool:
    return bool((values == np.round(values)).all())


def _is_classes(values: np.ndarray) -> bool:
    """A few consecutive values from 0 or 1, none of them rare."""
    levels, counts = np.unique(values, return_counts=True)
    consecutive = levels[0] in (0, 1) and levels[-1] - levels[0] == len(levels) - 1
    few = len(levels) <= min(_MOST_CLASSES, len(values) / 2)
    return bool(consecutive and few and 4 * counts.min() >= counts.mean())


def _ranges(chosen: list[str], names: list[str]) -> str:
    """The shortest `columns` that selects the chosen names."""
    places = np.flatnonzero(np.isin(names, chosen))
    runs = np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
    return ",".join(names[r[0]] + (f":{names[r[-1]]}" if len(r) > 1 else "") for r in runs)
