"""Scan all pairs of two point sets in bounded memory.

Inner products make the scan fast but lose digits on near-copies and on far clusters. So a scan
only ever yields lower bounds: callers recompute the pairs they pick from differences, compare
with the bound on the rest, and move to the next of `PRECISIONS` if that settles nothing.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from diffint import onednn
from diffint.arguments import Array, as_rows, generator
from diffint.geometry.selection import GROUP, smallest
from diffint.progress import progress_bar

# Inner products in float32, then in float64, then plain differences.
PRECISIONS = (torch.float32, torch.float64, None)
# From this many coordinates, it pays to hold all pairs within one set and work out half of them.
_WIDE, _SQUARE_PAIRS, _STRIP = 512, 2**26, 512
# From this many coordinates, oneDNN's products repay their set-up. A tile stays in the cache.
_LONG_ROWS, _TILE = 64, 2048
# Packing the tiles once pays if so many rows use them, in blocks too thin to hide a copy each time.
_MANY_QUERIES, _THIN = 4096, 256
# A block of so many pairs needs no tiles, and so no copying. Larger ones cost page faults.
_ONE_TILE = 2**22


def as_cloud(name: str, points: Array, at_least: int = 1) -> Tensor:
    """Points as rows, on a device that has float64 (Apple's MPS has none)."""
    rows = as_rows(name, points, at_least)
    return rows.cpu() if rows.is_mps else rows


def as_clouds(names: tuple[str, str], first: Array, second: Array) -> tuple[Tensor, Tensor]:
    """Two sets of points in one space, with one dtype, on the accelerator if either is."""
    x, y = as_cloud(names[0], first), as_cloud(names[1], second)
    if x.shape[1] != y.shape[1]:
        raise ValueError(
            f"{names[0]} and {names[1]} must have the same number of coordinates, "
            f"got {x.shape[1]} and {y.shape[1]}"
        )
    device, dtype = y.device if x.is_cpu else x.device, torch.promote_types(x.dtype, y.dtype)
    return x.to(device, dtype), y.to(device, dtype)


def distinct(x: Tensor) -> tuple[Tensor, Tensor]:
    """The index of one copy of each distinct row, and for every row its place in that index."""
    # Sorting whole rows is slow, so sort only those that share a checksum with another.
    rows = x.contiguous().as_strided(x.shape, (x.shape[1], 1))  # one column can have any stride
    checksums = rows.view(torch.int32).sum(1, dtype=torch.int32)
    checksums &= 2**31 - 1  # without the signs, since -0.0 equals 0.0
    _, group, sizes = checksums.unique(return_inverse=True, return_counts=True)
    label = torch.arange(len(x), device=x.device)
    suspects = label[sizes[group] > 1]
    if len(suspects):
        _, same = x[suspects].unique(dim=0, return_inverse=True)
        first = torch.full_like(same, len(x)).scatter_reduce(0, same, suspects, "amin")
        label[suspects] = first[same]
    return label.unique(return_inverse=True)


def pair_distances(x: Tensor, y: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """‖x[rows] − y[columns]‖ from differences, in float64. `columns` holds a row for each row."""
    result = torch.empty(columns.shape, dtype=torch.float64, device=x.device)
    step = max(1, (2**17 if x.is_cpu else 2**25) // (columns.shape[1] * x.shape[1]))
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        ends = y.index_select(0, columns[part].flatten()).double()
        gaps = ends.view(-1, columns.shape[1], x.shape[1]).sub_(x[rows[part], None].double())
        torch.linalg.vector_norm(gaps, dim=2, out=result[part])
    return result


def lowest(
    x: Tensor,
    y: Tensor,
    k: int,
    precision: torch.dtype | None,
    unit: float = 1.0,
    power: float = 2.0,
    discount: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """For each x_i, the k lowest of a lower bound on (‖x_i − y_j‖ / unit)^power − discount_j.

    Returns those bounds, in float64 and in no order, and their indices j.
    """
    width = math.ceil(len(y) / GROUP) * GROUP
    # A block stays in the cache, unless the matrix product needs more rows to run at speed.
    step = max(2**19 // width, min(x.shape[1], 512), 16) if x.is_cpu else len(x)
    step = max(1, min(step, len(x), 2**25 // width))
    if x is y and precision and x.shape[1] >= _WIDE and len(x) * width <= _SQUARE_PAIRS:
        step = len(x)
    dtype = torch.float32 if precision == torch.float32 and _has_float32(x) else torch.float64
    buffer = torch.empty((step, width), dtype=dtype, device=x.device)
    squares = (
        _from_products(x, y, unit, buffer) if precision else _from_differences(y, unit, buffer)
    )
    if discount is not None:
        # Rounding up keeps the result a lower bound, also where a large power underflows.
        info = torch.finfo(dtype)
        discount = (discount + 2 * info.eps * discount.abs() + info.tiny).to(dtype)
    # Filled in place: small results kept between large temporaries would fragment the heap.
    bounds = torch.empty((len(x), k), dtype=torch.float64, device=x.device)
    indices = torch.empty_like(bounds, dtype=torch.int64)
    with progress_bar("comparing", len(x)) as bar:
        for start in range(0, len(x), step):
            part = slice(start, start + step)
            rows = x[part]
            block = squares(rows)
            if power != 2:
                block.clamp_(min=0).pow_(power / 2)
            if discount is not None:
                block[:, : len(y)] -= discount
            block[:, len(y) :] = math.inf
            indices[part] = smallest(block, k)
            bounds[part] = block.gather(1, indices[part])
            bar.update(len(rows))
    # Padding is picked only where a cost overflowed, and then any point serves as well.
    return bounds, indices.clamp_(max=len(y) - 1)


def _has_float32(x: Tensor) -> bool:
    """Whether float32 products keep all their bits: a caller may have set TF32 or bfloat16."""
    if not x.is_cpu:
        return False  # a GPU chooses its kernel by shape, so no probe is safe
    probe = torch.full((64, 64), 1 + 2**-20, dtype=torch.float32)
    identity = torch.eye(64, dtype=torch.float32)
    return torch.equal(probe @ identity, probe) and (
        not _suits_onednn(x) or torch.equal(onednn.product(probe, identity), probe)
    )


def _suits_onednn(x: Tensor) -> bool:
    return x.shape[1] >= _LONG_ROWS and onednn.outruns_torch(x)


def _from_products(x: Tensor, y: Tensor, unit: float, buffer: Tensor) -> Callable[[Tensor], Tensor]:
    """Squared distances less their worst rounding error, as one matrix product."""
    width, dtype = buffer.shape[1], buffer.dtype
    D, info = x.shape[1], torch.finfo(dtype)
    centre = y[:: max(1, len(y) // 64)].median(0).values  # an outlier would drag a mean away
    shrink = 1 - (1.5 * D + 16) * info.eps

    def lift(points: Tensor, out: Tensor, norm_at: int) -> Tensor:
        wide = points.to(torch.promote_types(points.dtype, dtype))
        out[:, :D] = (wide - centre).div_(unit)
        out[:, D:] = 1
        out[:, norm_at] = shrink * out[:, :D].square().sum(1) - D * info.tiny
        return out

    right = torch.zeros((width, D + 2), dtype=dtype, device=x.device)
    for points, out in zip(y.split(4096), right[: len(y)].split(4096), strict=True):
        lift(points, out, D)[:, :D] *= -2

    tiled = dtype == torch.float32 and _suits_onednn(x)
    reused = tiled and len(x) >= _MANY_QUERIES and D <= _THIN
    tile_size = width if reused and buffer.numel() <= _ONE_TILE else _TILE
    packed = [onednn.pack(tile) for tile in right.split(tile_size)] if reused else []

    def multiply(rows: Tensor, columns: Tensor, out: Tensor) -> Tensor:
        left = lift(rows, right.new_empty(len(rows), D + 2), D + 1)
        if not tiled:
            return torch.mm(left, columns.T, out=out)
        tiles = packed if packed and columns is right else columns.split(_TILE)
        if tiles is packed and len(tiles) == 1:
            return onednn.product(left, tiles[0])
        for tile, part in zip(tiles, out.split(_TILE, dim=1), strict=True):
            part.copy_(onednn.product(left, tile))
        return out

    def squares(rows: Tensor) -> Tensor:
        block = buffer[: len(rows)]
        if x is not y or len(rows) < len(x):
            return multiply(rows, right, block)
        for start in range(0, len(x), _STRIP):
            stop = min(start + _STRIP, len(x))
            multiply(rows[start:stop], right[start:], block[start:stop, start:])
            block[stop:, start:stop] = block[start:stop, stop : len(x)].T
        return block

    return squares


def _from_differences(y: Tensor, unit: float, buffer: Tensor) -> Callable[[Tensor], Tensor]:
    points = y.double()

    def squares(rows: Tensor) -> Tensor:
        distances = torch.cdist(rows.double(), points, compute_mode="donot_use_mm_for_euclid_dist")
        torch.square(distances.div_(unit), out=buffer[: len(rows), : len(y)])
        return buffer[: len(rows)]

    return squares


def extent(x: Tensor, y: Tensor) -> float:
    """The diagonal of the box that holds both sets: no distance is longer."""
    high, low = x.amax(0), x.amin(0)
    if y is not x:
        high, low = high.maximum(y.amax(0)), low.minimum(y.amin(0))
    diagonal = math.hypot(*(high - low).tolist())
    if diagonal and not 1e-140 < diagonal < 1e140:
        raise ValueError(f"the points span {diagonal:g}, too far from 1 to square: rescale them")
    return diagonal


def typical_distance(x: Tensor, norm: float = 2) -> float:
    """The median distance between two different points, from a fixed random choice of pairs."""
    first, step = torch.randint(len(x) * (len(x) - 1), (2, 1000), generator=generator(0))
    first %= len(x)
    second = (first + 1 + step % (len(x) - 1)) % len(x)
    return float((x[first] - x[second]).double().norm(norm, dim=1).median())
