"""The paper's bounds and prescriptions, and the exact laws that test them."""

from diffint.theory.gaussian import DiagonalGaussian

__all__ = ["DiagonalGaussian"]
