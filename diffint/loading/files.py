"""Choose the reader for a path."""

import logging
from os import PathLike
from pathlib import Path

from torch import Tensor

from diffint.loading.arrays import ARRAY_ENDINGS, read_array
from diffint.loading.dataset import Columns, Dataset
from diffint.loading.images import read_images
from diffint.loading.tables import TABLE_ENDINGS, read_table


def load(path: str | PathLike[str], columns: Columns = None) -> Tensor:
    r"""The points in a file or a folder of images, one per row along the first axis.

    Arrays (.npy, .npz, .pt, .safetensors) keep their shape and values. Tables (.csv, .tsv, .txt)
    become float64 (n, D), less any index, id, label or text columns. Images become float32
    (n, C, H, W) in [0, 1]. Whatever is left out is logged; `read` returns that account instead.

    Args:
        columns: The columns of a table to use, as a list of names or as "x,y,z". "a:b" means a to
            b inclusive, and unnamed columns are called c1, c2, .... For a file of several arrays,
            the name of one.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "points.csv").write_text("x,y,z\n0.5,1.5,2.5\n3.5,4.5,5.5\n")
    ...     load(Path(folder, "points.csv"), columns="x,z").tolist()
    [[0.5, 2.5], [3.5, 5.5]]
    """
    dataset = read(path, columns)
    if dataset.notes:
        logging.getLogger("diffint").warning(
            "%s: used %s. %s", path, dataset.description, " ".join(dataset.notes)
        )
    return dataset.points


def read(path: str | PathLike[str], columns: Columns = None) -> Dataset:
    """:func:`load` as a :class:`Dataset`, with the columns or files used and what was left out."""
    if not isinstance(path, str | PathLike) or path == "":
        raise ValueError(f"path must name a file or a folder, got {path!r:.60}")
    try:
        return _read(Path(path).expanduser(), columns)
    except OSError as error:
        raise ValueError(f"{error.filename or path}: {error.strerror or error}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _read(path: Path, columns: Columns) -> Dataset:
    if path.is_dir():
        if columns is not None:
            raise ValueError("a folder of images has no columns to choose: leave out `columns`")
        return read_images(path)
    if path.stat().st_size == 0:
        raise ValueError("the file is empty: save or download it again")
    if path.suffix.lower() in TABLE_ENDINGS:
        return read_table(path, columns)
    if path.suffix.lower() in ARRAY_ENDINGS:
        return read_array(path, columns)
    raise ValueError(
        f"cannot read a file ending in {path.suffix!r}: save the data as one of "
        f"{', '.join(ARRAY_ENDINGS + TABLE_ENDINGS)}, or pass a folder of images"
    )
