"""Optional dependencies, imported when a sweep needs them."""

from importlib import import_module
from types import ModuleType

# For each extra of pyproject.toml, its module and its requirement.
EXTRAS = {
    "biggan": ("pytorch_pretrained_biggan", "pytorch-pretrained-biggan>=0.1.1,<0.2"),
    "cifar": ("diffusers", "diffusers>=0.32,<1"),
    "cluster": ("submitit", "submitit>=1.5,<2"),
}


def import_extra(extra: str) -> ModuleType:
    """The extra's library, or an error with a command that works however diffint was installed."""
    module, requirement = EXTRAS[extra]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ValueError(
            f'{error.name} is not installed: for the {extra} extra, run pip install "{requirement}"'
        ) from None
