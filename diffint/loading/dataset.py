"""What every reader returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

type Columns = str | Sequence[str] | None


@dataclass(frozen=True, repr=False)
class Dataset:
    """Points, and an account of where in the file they came from.

    Attributes:
        points: One point per row along the first axis.
        used: The names of the columns, the array or the image files behind the points.
        description: `used` in a few words.
        notes: One sentence for each thing that was left out or altered.
    """

    points: Tensor
    used: tuple[str, ...]
    description: str
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return " ".join([f"Dataset({tuple(self.points.shape)}: {self.description})", *self.notes])


def listed(names: Sequence[str]) -> str:
    """Names in quotes, with the middle of a long list left out."""
    if len(names) > 8:
        return f"{listed(names[:2])}, ..., {names[-1]!r}"
    return ", ".join(map(repr, names))
