"""The paper's bounds and prescriptions, and the exact laws that test them."""

from diffint.theory.gaussian import DiagonalGaussian, standard_moment
from diffint.theory.prescriptions import Prescription, prescribe

__all__ = ["DiagonalGaussian", "Prescription", "prescribe", "standard_moment"]
