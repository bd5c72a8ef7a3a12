"""The five shapes that every mark reduces to, and their colours."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from diffint.arguments import Array, one_of, positive

type Floats = NDArray[np.float64]

# Mid-tones, each with a contrast of at least 3:1 on both the light and the dark page.
PALETTE = {
    "blue": "#2f7fd1",
    "orange": "#dd7410",
    "green": "#1a9c77",
    "purple": "#9a68d6",
    "red": "#dc4a5e",
    "brown": "#a07a4c",
    "grey": "#868e99",
    "ink": "currentColor",
}
CYCLE = tuple(PALETTE)[:6]


@dataclass(frozen=True)
class Style:
    """How a layer is painted. `size` is a stroke's width or a dot's diameter, in CSS pixels."""

    color: str | None = None
    label: str | None = None
    size: float = 0.0
    opacity: float = 1.0
    dashed: bool = False

    @classmethod
    def checked(
        cls, color: str | None, label: str | None, size: float, opacity: float, dashed: bool = False
    ) -> "Style":
        """A style from a caller's arguments."""
        if color is not None:
            one_of("color", color, PALETTE)
        if positive("opacity", opacity) > 1:
            raise ValueError(f"opacity must be at most 1, got {opacity!r}")
        name = None if label is None else str(label)
        return cls(color, name, float(size), float(opacity), bool(dashed))


@dataclass(frozen=True)
class Layer:
    """Coordinates in rows: `y` is (k, n), and `x` is (k, n) or one shared row (1, n).

    A row is a path for "line", a cloud for "dots", a tail and a head for "arrows", and two
    opposite corners for "rects". A "band" has a lower and an upper row. NaN is a gap, and an
    infinity is the edge of the panel.
    """

    kind: Literal["line", "band", "dots", "arrows", "rects"]
    x: Floats
    y: Floats
    style: Style


def to_host(values: Any) -> Any:
    """Tensors, however nested in lists, as NumPy arrays."""
    if isinstance(values, Tensor):
        tensor = values.detach().cpu()
        narrow = tensor.is_floating_point() and tensor.element_size() < 4
        return (tensor.float() if narrow else tensor).numpy()
    if isinstance(values, list | tuple):
        return [to_host(value) for value in values]
    return values


def as_floats(name: str, values: Array | tuple[Array, ...], *ndims: int) -> Floats:
    """A float64 copy with one of the given numbers of axes, and NaN for whatever is not finite."""
    try:
        array = np.asarray(to_host(values)).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of real numbers: {error}") from None
    if array.ndim not in ndims:
        allowed = " or ".join(map(str, ndims))
        raise ValueError(f"{name} must have {allowed} axes, got shape {array.shape}")
    finite = np.isfinite(array)
    return array if finite.all() else np.where(finite, array, np.nan)
