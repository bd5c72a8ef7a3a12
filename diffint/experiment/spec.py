"""Specs: the TOML that describes a sweep, and the cells that it expands to."""

import itertools
import math
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from diffint.experiment.cell import Cell

PROFILES = {path.stem: path for path in sorted((Path(__file__).parent / "profiles").glob("*.toml"))}
AXES = ("source", "d", "D", "n", "model")
KEYS = [*(name for name in Cell.model_fields if name != "repeat"), "repeats"]
MAX_CELLS = 100_000

type Table = dict[str, Any]


@dataclass(frozen=True)
class Spec:
    """A named list of grids, in which `source`, `d`, `D`, `n` and `model` may each be a list."""

    name: str
    grids: list[Table]

    def cells(self) -> list[Cell]:
        """Every cell, once, with all of one repeat before any of the next."""
        total = sum(
            _repeats(grid) * math.prod(map(len, _axes(grid).values())) for grid in self.grids
        )
        if total > MAX_CELLS:
            raise ValueError(f"{self.name} has {total:,} cells; the limit is {MAX_CELLS:,}")
        rows: dict[tuple, Cell] = {}
        for grid in self.grids:
            axes = _axes(grid)
            fixed = {key: value for key, value in grid.items() if key != "repeats"}
            for *values, repeat in itertools.product(*axes.values(), range(_repeats(grid))):
                cell = _cell(fixed | dict(zip(axes, values, strict=True)) | {"repeat": repeat})
                row = tuple(cell.pick(*AXES, "size", "variant", "repeat").values())
                if rows.setdefault(row, cell) != cell:
                    raise ValueError(
                        f"two grids give different cells the one label '{cell}': "
                        "give one of them its own variant"
                    )
        return sorted(rows.values(), key=lambda cell: cell.repeat)


def load_spec(name: str | Path, overrides: Mapping[str, Any] | None = None) -> Spec:
    """A profile by name, or a TOML file. An override holds in every grid.

    >>> len(load_spec("paper", {"model": "unet"}).cells())
    600
    """
    path = PROFILES.get(str(name), Path(name))
    if not path.is_file():
        raise ValueError(f"{name} is neither a file nor a profile ({', '.join(PROFILES)})")
    try:
        top = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path} is not TOML saved as UTF-8: {error}") from None

    more, parent = top.pop("also", []), top.pop("profile", None)
    if not isinstance(more, list) or not all(isinstance(table, dict) for table in more):
        raise ValueError(f"in {path}, start each further grid with [[also]]")
    top, *more = (_checked(table, path.parent) for table in (top, *more))
    if parent is None:
        grids = [top]
    elif isinstance(parent, str) and parent in PROFILES:
        grids = load_spec(parent, top).grids
    else:
        raise ValueError(f"profile must be one of {', '.join(PROFILES)}, got {parent!r}")
    grids = grids + [_merged(grids[0], table) for table in more]
    changes = _checked(dict(overrides or {}), Path())
    return Spec(path.stem, [_merged(grid, changes) for grid in grids])


def parse_overrides(assignments: Sequence[str]) -> Table:
    """``key=value`` pairs from a command line: TOML values, with bare words as strings."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise ValueError(f"--set takes key=value, got {assignment!r}")
        try:
            overrides[key] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            is_list = text.startswith("[") and text.endswith("]")
            overrides[key] = [word.strip() for word in text[1:-1].split(",")] if is_list else text
    return overrides


def _merged(grid: Table, changes: Table) -> Table:
    """A budget in epochs replaces one in steps, which would otherwise win."""
    return {k: v for k, v in grid.items() if k != "steps" or "epochs" not in changes} | changes


def _checked(table: Table, folder: Path) -> Table:
    """Refuse unknown keys, and read paths from the spec's own folder."""
    for key in table.keys() - set(KEYS):
        guess = get_close_matches(key, KEYS, n=1)
        raise ValueError(
            f"unknown spec key {key!r}" + (f": did you mean {guess[0]!r}?" if guess else "")
        )
    paths = [key for key in ("path", "weights") if isinstance(table.get(key), str)]
    return table | {key: str((folder / Path(table[key]).expanduser()).resolve()) for key in paths}


def _axes(grid: Table) -> dict[str, list]:
    axes = {
        key: grid[key] if isinstance(grid[key], list) else [grid[key]]
        for key in AXES
        if key in grid
    }
    if empty := [key for key, values in axes.items() if not values]:
        raise ValueError(f"{empty[0]} is an empty list")
    return axes


def _repeats(grid: Table) -> int:
    repeats = grid.get("repeats", 1)
    if type(repeats) is not int or repeats < 1:
        raise ValueError(f"repeats must be a whole number of at least 1, got {repeats!r}")
    return repeats


def _cell(fields: Table) -> Cell:
    try:
        return Cell(**fields)
    except ValidationError as errors:
        error = errors.errors()[0]
        message = error["msg"].removeprefix("Value error, ")
        if error["type"] == "missing":
            message = f"the spec needs a value for {error['loc'][0]}"
        elif error["loc"]:
            message = (
                f"{error['loc'][0]}: {message[0].lower()}{message[1:]}, got {error['input']!r}"
            )
        raise ValueError(message) from None
