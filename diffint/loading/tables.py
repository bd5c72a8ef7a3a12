"""Read a CSV or TSV file as a matrix of coordinates."""

import csv
import re
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from diffint.loading.columns import is_tag, named, refuse_doubtful, row_counters
from diffint.loading.dataset import Columns, Dataset, listed
from diffint.loading.layout import MEASUREMENT, MISSING, Layout, find_layout

TABLE_ENDINGS = (".csv", ".tsv", ".txt")
_DATE = r"\d{1,4}\.\d\d?\.\d{1,4}"


def read_table(path: Path, columns: Columns) -> Dataset:
    """The chosen columns or, by default, every column of numbers that is no index, id or label."""
    layout, cells = _parse(path)
    names = list(cells.columns)
    wanted = names if columns is None else named(names, columns)
    numbers = {name: _numbers(cells[name], layout.decimal) for name in wanted}
    left_out: dict[str, list[str]] = {}
    if columns is None:
        # pandas and R leave the name of their index blank.
        index = names[0] if any(layout.header) and not layout.header[0] else None
        for name in names:
            if reason := _reason_to_leave(cells[name], numbers[name], name == index):
                left_out.setdefault(reason, []).append(name)
                del numbers[name]
    if not numbers:
        raise ValueError(
            f"none of the columns {listed(names)} holds coordinates: "
            "name the ones to use with --columns (in Python, columns=...)"
        )
    table = {name: values.to_numpy(dtype=np.float64) for name, values in numbers.items()}
    _refuse_gaps(table, cells)
    _refuse_totals(table, cells.index[-1])
    if columns is None:
        for name in row_counters(table):
            left_out.setdefault("row numbers", []).append(name)
            del table[name]
        refuse_doubtful(table, names)
    notes = [f"Left out {listed(group)} ({reason})." for reason, group in left_out.items()]
    points = torch.from_numpy(np.stack(list(table.values()), axis=1))
    description = f"{len(table):,} of {len(names):,} columns: {listed(list(table))}"
    return Dataset(points, tuple(table), description, (*layout.notes, *notes))


def _parse(path: Path) -> tuple[Layout, pd.DataFrame]:
    """The cells below the header, indexed by line, without the empty rows."""
    try:
        with path.open(encoding="utf-8-sig") as file, warnings.catch_warnings():
            layout = find_layout(file)
            file.seek(0)
            for _ in range(layout.start - 1):
                file.readline()
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            # Before pandas 3.1 the default precision can misread the last digit.
            warnings.filterwarnings("ignore", "The 'float_precision' argument")
            warnings.simplefilter("error", pd.errors.ParserWarning)
            cells = pd.read_csv(
                file,
                sep=r"\s+" if layout.delimiter == " " else layout.delimiter,
                decimal=layout.decimal,
                names=_names(layout.header),
                index_col=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=[""],
                float_precision="round_trip",
            )
    except UnicodeDecodeError:
        raise ValueError("the file is not UTF-8 text: save it again as CSV UTF-8") from None
    except csv.Error as error:
        raise ValueError(f"this is not a table ({error}): save it again as CSV") from None
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        if "EOF inside string" in str(error):
            raise ValueError(
                "a quote is never closed: if the file is cut off, save it again"
            ) from None
        found = re.search(r"in line (\d+)", str(error))
        raise ValueError(
            f"line {layout.start + (int(found[1]) - 1 if found else 0)} has more than "
            f"{len(layout.header)} cells: make every row the same length"
        ) from None
    cells.index += layout.start
    filled = cells.notna().any(axis=1)
    return layout, cells if filled.all() else cells[filled]


def _names(header: list[str]) -> list[str]:
    names = [name or f"c{j}" for j, name in enumerate(header, 1)]
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} (c{j})" for j, name in enumerate(names, 1)]


def _numbers(cells: pd.Series, decimal: str) -> pd.Series:
    """NaN where a cell is no number."""
    if cells.dtype.kind in "iuf":
        return cells
    text = cells.astype(str).str.strip().str.replace("−", "-")
    if decimal == ",":
        # Swapping the marks keeps 1.234 from passing as a decimal.
        text = text.str.translate(str.maketrans(",.", ".,"))
    # to_numeric finds the numbers, but only float() rounds them correctly.
    return text.where(pd.to_numeric(text, errors="coerce").notna()).astype(np.float64)


def _reason_to_leave(cells: pd.Series, numbers: pd.Series, is_index: bool) -> str | None:
    if cells.isna().all():
        return "empty"
    if cells.dtype.kind not in "iuf":
        text = cells[numbers.isna()].dropna().astype(str).str.strip()
        words = ~text.isin(MISSING) & (~text.str.fullmatch(MEASUREMENT) | text.str.fullmatch(_DATE))
        if 2 * words.sum() > cells.notna().sum():
            return "text"
    return "an index, id or label" if is_index or is_tag(str(cells.name), numbers) else None


def _refuse_gaps(table: dict[str, np.ndarray], cells: pd.DataFrame) -> None:
    gaps = {name: np.flatnonzero(~np.isfinite(values)) for name, values in table.items()}
    if not (total := sum(map(len, gaps.values()))):
        return
    name = min(gaps, key=lambda name: gaps[name].min(initial=len(cells)))
    row = cells.iloc[gaps[name][0]]
    where = f"line {row.name}, column {name!r}"
    more = f" ({total - 1:,} more cells need the same)" if total > 1 else ""
    if row.name == cells.index[-1] and row.loc[name:].isna().all():
        raise ValueError(
            f"the last row stops short, with a value missing at {where}: if the file is cut off, "
            "save it again; otherwise complete or delete that line"
        )
    if pd.isna(row[name]) or str(row[name]).strip() in MISSING:
        raise ValueError(f"a value is missing at {where}: fill it in or delete the row{more}")
    raise ValueError(
        f"{str(row[name])!r:.60} at {where} is not a finite, plain number: correct it, with one "
        f"decimal mark throughout and no units or thousands separators, or delete the row{more}"
    )


def _refuse_totals(table: dict[str, np.ndarray], last_line: int) -> None:
    def is_total(values: np.ndarray) -> bool:
        last, rest = values[-1], values[:-1]
        # In a lone column of few decimals, an ordinary value matches the sum too often by chance.
        is_coarse = len(table) == 1 and _last_place(values) > 0.005
        is_new = not rest.min() <= last <= rest.max() if is_coarse else last not in rest
        return is_new and np.isclose(last, rest.sum(), rtol=1e-3, atol=0)

    def is_rounded_total(values: np.ndarray) -> bool:
        # Four standard deviations of the rounding that a spreadsheet's export adds to a sum.
        slack = 4 * _last_place(values) * (len(values) / 12) ** 0.5
        return np.isclose(values[-1], values[:-1].sum(), rtol=1e-3, atol=slack)

    def stands_out(values: np.ndarray) -> bool:
        distances = np.abs(values - values[:-1].mean())
        return distances[-1] > 2 * distances[:-1].max()

    columns = table.values()
    if len(next(iter(columns))) > 5 and (
        all(map(is_total, columns))
        # An ordinary row could meet the wider margin by chance, but would not also stand out.
        or (all(map(is_rounded_total, columns)) and any(map(stands_out, columns)))
    ):
        raise ValueError(f"line {last_line} holds the totals of the rows above it: delete it")


def _last_place(values: np.ndarray) -> float:
    """0.01 for numbers with two decimals, and so on. 0 for whole numbers, whose sums are exact."""
    decimals = next((k for k in range(7) if (values.round(k) == values).all()), 0)
    return 10.0**-decimals if decimals else 0.0
