"""Work out a table's delimiter, decimal mark, title and header from its first lines."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, pairwise
from statistics import mode

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "?", "-", ".")
# Also 1,234.5 or $3 or 12 % or 7 kg, none of which may be dropped as if it were a name.
MEASUREMENT = r"\W*\d[\d.,'’\s]*(?:[eE][+-]?\d+)?(?:\W*|\s\D{1,5})"
_NUMBER = re.compile(r"[+−-]?((\d+([.,]\d*)?|[.,]\d+)(e[+−-]?\d+)?|inf)", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# A comma comes late because it may be a decimal mark, and a space because it may be padding.
_DELIMITERS = "\t;|, "
_SAMPLED_LINES = 200

type Rows = dict[int, list[str]]


@dataclass(frozen=True)
class Layout:
    """How to parse a table. `start` is the line, from 1, of the first row of data."""

    delimiter: str
    decimal: str
    start: int
    header: list[str]
    notes: tuple[str, ...]


def find_layout(lines: Iterable[str]) -> Layout:
    """Raises ValueError where the lines could be read in two ways."""
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip(" \t\r\n,;|"))
    delimiter, rows = _split(dict(islice(filled, _SAMPLED_LINES)))
    body = _body(rows)
    width = mode(map(len, body))
    numeric = [j for j in range(width) if any(_is_number(_cell(row, j)) for row in body)]

    def numbers(row: list[str]) -> int:
        return sum(_is_number(_cell(row, j)) for j in numeric)

    def names(row: list[str]) -> int:
        cells = {_cell(row, j) for j in numeric} - {*MISSING}
        return 0 if any(map(_is_measurement, cells)) else len(cells)

    complete = next((line for line, row in rows.items() if numbers(row) == len(numeric)), max(rows))
    above = [line for line in rows if line < complete]
    # Of a title, a row of names and a row of units, the names are the most varied.
    headers = [line for line in above if 2 * names(rows[line]) > min(len(numeric), 4)]
    header = rows[max(reversed(headers), key=lambda line: names(rows[line]))] if headers else []
    start = next(
        (line for line in above if line > max(headers, default=0) and _is_data(rows[line], width)),
        complete,
    )
    data = [line for line in rows if line >= start]
    skipped = sum(line < start for line in rows) - bool(header)
    notes = [f"Left out {skipped} line(s) of text above the data."] if skipped else []
    if not header and len(data) > 1 and _is_numbered_header(start, [rows[line] for line in data]):
        header = rows[data.pop(0)]
        notes.append(f"Took line {start}, whose numbers rise evenly, as the header.")
    pairs = (
        delimiter == ","
        and width == 2
        and all("".join(row).lstrip("-").isdecimal() for row in body)
    )
    if pairs and not header and len(rows.get(start - 1, ())) == 1:
        raise ValueError(
            f"line {start} could be two numbers, or one with a decimal comma: "
            "name both columns, or use decimal points"
        )
    decimal = _decimal_mark({line: rows[line] for line in data}, delimiter)
    return Layout(delimiter, decimal, data[0], _fit(header, rows[data[0]], width), tuple(notes))


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _is_measurement(cell: str) -> bool:
    return _is_number(cell) or re.fullmatch(MEASUREMENT, cell) is not None


def _cell(row: list[str], j: int) -> str:
    return row[j] if j < len(row) else ""


def _body(rows: Rows) -> list[list[str]]:
    """Rows that are surely data: the later half of those with a number in them."""
    body = [row for row in rows.values() if any(map(_is_number, row))]
    return body[(len(body) - 1) // 2 :]


def _split(lines: dict[int, str]) -> tuple[str, Rows]:
    """Split on the first delimiter that sets a number apart in most lines."""

    def split(delimiter: str) -> Rows:
        rows = {}
        for number, line in lines.items():
            # NumPy writes its header as a comment.
            text = re.sub(r"^#\s+(?=\D)", "", line.strip(" \r\n"))
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
            rows[number] = [cell.strip() for cell in cells]
        return rows

    whole = split("\t")
    for delimiter in _DELIMITERS:
        rows = split(delimiter)
        parted = sum(len(row) > 1 for row in _body(rows))
        if 2 * parted > len(_body(whole)) * (delimiter == " ") and 5 * parted >= len(rows) / 2:
            return delimiter, rows
    if not _body(whole):
        raise ValueError(
            "found no rows of numbers: save plain numbers, one point per row, with commas, "
            "semicolons or tabs between them"
        )
    return "\t", whole


def _is_data(row: list[str], width: int) -> bool:
    """A faulty first row is still data, so that it is reported and not lost as a title."""
    if len(row) == width and all(cell in MISSING for cell in row):
        return True
    long = len(row) >= max(width - 1, 2)
    return _is_number(row[0]) or (long and any(map(_is_measurement, row)))


def _is_numbered_header(line: int, rows: list[list[str]]) -> bool:
    """pandas names columns 0, 1, 2, ..., and people name them by year or wavelength."""

    def even_run(row: list[str]) -> list[int]:
        cells = [cell for cell in row if _is_number(cell)]
        run = [int(cell) for cell in cells] if all(map(str.isdecimal, cells)) else []
        steps = {b - a for a, b in pairwise(run)}
        return run if len(steps) == 1 and min(steps) > 0 else []

    first, run = rows[0], even_run(rows[0])
    if not run or (len(even_run(rows[1])) == len(run)):
        return False
    whole = all(cell.lstrip("-").isdecimal() for row in rows for cell in row if _is_number(cell))
    from_zero = run[:2] == [0, 1]
    if (from_zero and first[0] == "") or len(run) >= (10 if whole else 4):
        return True
    if from_zero or len(run) >= 4 or (run[:2] == [1, 2] and not whole):
        raise ValueError(
            f"line {line} ({', '.join(first)}) could be a header or the first point: "
            "give the columns names that are not numbers, such as x1, x2"
        )
    return False


def _decimal_mark(rows: Rows, delimiter: str) -> str:
    cells = [(line, cell) for line, row in rows.items() for cell in row if _is_number(cell)]
    marked = {mark: [(line, cell) for line, cell in cells if mark in cell] for mark in ".,"}
    usual = "," if delimiter == ";" else "."
    mark = max(marked, key=lambda mark: (len(marked[mark]), mark == usual))
    if mark != usual and all(_THOUSANDS.fullmatch(cell) for _, cell in marked[mark]):
        line, cell = marked[mark][0]
        raise ValueError(
            f"in {cell!r} on line {line}, {mark!r} could mark decimals or thousands: save the "
            "table with commas between cells, decimal points and no thousands separators"
        )
    return mark


def _fit(header: list[str], first: list[str], width: int) -> list[str]:
    """One name for each column; "" where there is none."""
    if len(header) == width - 1 and first[-1]:
        return ["", *header]  # R gives its column of row names no cell in the header
    if any(header[width:]) or (header and any(first[len(header) :])):
        raise ValueError(
            f"the header has {len(header)} cells but the rows have {width}: give every column one "
            "name, and put semicolons between cells if commas mark decimals"
        )
    return [_cell(header, j) for j in range(width)]
