"""Diffusion models on intrinsically low-dimensional data."""

from importlib import import_module
from typing import Any

__version__ = "0.3.4"

# Names load on first use, so that `import diffint` and `diffint --help` stay instant.
_HOMES = {
    "OU": "diffusion",
    "partition": "diffusion",
    "EmpiricalScore": "diffusion",
    "GaussianScore": "diffusion",
    "train_score": "diffusion",
    "sample": "diffusion",
    "wasserstein": "geometry",
    "intrinsic_dimension": "geometry",
    "wasserstein_dimension": "geometry",
    "frechet_distance": "experiment",
    "prescribe": "theory",
    "load": "loading",
    "analyze": "analysis",
    "Explorer": "figures",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'diffint' has no attribute {name!r}")
    return getattr(import_module(f"diffint.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
