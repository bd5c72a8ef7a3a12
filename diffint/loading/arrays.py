"""Read NumPy, PyTorch and safetensors files. Nothing in a file is ever executed."""

from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from diffint.arguments import as_points
from diffint.loading.dataset import Columns, Dataset, listed

ARRAY_ENDINGS = (".npy", ".npz", ".pt", ".pth", ".safetensors")


def read_array(path: Path, columns: Columns) -> Dataset:
    """The file's one array of points, or the array that `columns` names."""
    contents = _contents(path)
    if isinstance(contents, np.ndarray | Tensor):
        if columns is not None:
            raise ValueError("an array has no named columns: leave out `columns`, or slice it")
        return Dataset(_points(contents), (), "the whole array")
    if isinstance(contents, list | tuple):
        contents = dict(enumerate(contents))
    named = contents.items() if isinstance(contents, dict) else ()
    arrays = {str(name): item for name, item in named if isinstance(item, np.ndarray | Tensor)}
    name = _choose(arrays, columns)
    others = [other for other in arrays if other != name]
    notes = (f"Left out the other arrays: {listed(others)}.",) if others else ()
    return Dataset(_points(arrays[name]), (name,), f"the array {name!r}", notes)


def _contents(path: Path) -> Any:
    ending = path.suffix.lower()
    with path.open("rb") as file:
        try:
            if ending == ".safetensors":
                # load_file maps the file, so writing to it later would change the points.
                return safetensors.torch.load(file.read())
            if ending in (".pt", ".pth"):
                return torch.load(file, map_location="cpu", weights_only=True)
            contents = np.load(file, allow_pickle=False)
            return contents if isinstance(contents, np.ndarray) else dict(contents)
        except MemoryError:
            raise ValueError("the array does not fit in memory: save a random subset") from None
        # On a damaged file these libraries raise anything from EOFError to IndexError.
        except Exception as error:
            if "allow_pickle" in str(error) or "Unsupported global" in str(error):
                raise ValueError(
                    f"this is not a plain {ending} file of numbers, and pickled Python objects "
                    "are never loaded: save the points alone, as one array or tensor"
                ) from None
            raise ValueError(
                f"the file is cut off, damaged or not in {ending} format: save or download it again"
            ) from None


def _choose(arrays: dict[str, Any], columns: Columns) -> str:
    if not arrays:
        raise ValueError("the file holds no array: save the points as one array or tensor")
    if columns is not None:
        wanted = list(columns) if isinstance(columns, list | tuple) else [columns]
        if len(wanted) != 1 or str(wanted[0]) not in arrays:
            raise ValueError(
                f"columns must name one of the arrays {listed(list(arrays))}, got {columns!r}"
            )
        return str(wanted[0])
    # Labels and ids are flat, and points are not.
    candidates = [name for name, array in arrays.items() if array.ndim > 1] or list(arrays)
    if len(candidates) > 1:
        raise ValueError(
            f"the file holds several arrays, {listed(candidates)}: name the one to use, as in "
            f"--columns {candidates[0]!r} (in Python, columns={candidates[0]!r})"
        )
    return candidates[0]


def _points(array: np.ndarray | Tensor) -> Tensor:
    if isinstance(array, np.ndarray):
        if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
            raise ValueError(f"the array holds {array.dtype}: save it as float32 or float64")
        array = torch.from_numpy(array.astype(array.dtype.newbyteorder("="), copy=False))
    array = array.detach().to_dense().contiguous()
    if array.ndim > 1 and array.dtype.is_floating_point and array.isnan().any():
        row, column = divmod(int(array.isnan().byte().argmax()), array[0].numel())
        raise ValueError(
            f"row {row}, column {column} (counting from 0) is missing (NaN): "
            "fill it in or delete the row"
        )
    return as_points("the array", array)
