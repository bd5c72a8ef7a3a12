"""Set aside the rows that would mislead every estimate: repeats and wild outliers."""

from dataclasses import dataclass

import torch
from torch import Tensor

from diffint.geometry.pairs import distinct

# A power-law tail of index a leaves a gap this wide with probability about _GAP^(−a).
_GAP = 10
_ROWS_PER_OUTLIER = 1000


@dataclass(frozen=True)
class Screened:
    """The indices of the rows kept, their distances from the median point, and what was done."""

    kept: Tensor
    radii: Tensor
    notes: list[str]


def screen(x: Tensor) -> Screened:
    """Keep one copy of each row, unless it lies far beyond all but a handful of the others."""
    kept, _ = distinct(x)
    notes = []
    if repeats := len(x) - len(kept):
        notes.append(f"Left out rows that repeat another ({repeats:,}): a copy is no new sample.")
    centre = x[kept[:: 1 + len(kept) // 4096]].median(0).values.double()
    radii = distances_from(centre, x)[kept]
    farthest, order = radii.topk(min(len(kept), 4 + len(kept) // _ROWS_PER_OUTLIER))
    if len(gaps := (farthest[:-1] > _GAP * farthest[1:]).nonzero()) and farthest[-1] > 0:
        outliers = int(gaps.max()) + 1
        rows = ", ".join(map(str, kept[order[:outliers]][:5].tolist())) + ", ..." * (outliers > 5)
        notes.append(
            f"Left out wild outliers ({outliers:,}), at least "
            f"{farthest[outliers - 1] / farthest[outliers]:.3g} times as far from the centre as "
            f"any other point: row {rows}, counting from 0. Remove them before training; "
            "if they are real, the tail is heavier than reported."
        )
        inside = radii <= farthest[outliers]
        kept, radii = kept[inside], radii[inside]
    if constant := int((x.amin(0) == x.amax(0)).sum()):
        notes.append(f"Constant coordinates ({constant:,}) count in D but change no distance.")
    return Screened(kept, radii, notes)


def distances_from(centre: Tensor, x: Tensor) -> Tensor:
    """In the precision of `centre`, a block at a time, so that x is never copied whole."""
    blocks = x.split(1 + 2**20 // x.shape[1])
    return torch.cat([(block - centre).norm(dim=1) for block in blocks])
