"""The paper's bounds and prescriptions, and the exact laws that test them."""

from diffint.theory.bounds import (
    early_stopping_bound,
    minimax_lower_bound,
    mixing_bound,
    step_sum_bound,
    steps_bound,
    transport_bound,
    truncation_bound,
)
from diffint.theory.budget import TERMS, Budget, error_budget, gaussian_budget
from diffint.theory.gaussian import DiagonalGaussian
from diffint.theory.moments import standard_moment
from diffint.theory.prescriptions import Prescription, prescribe

__all__ = [
    "TERMS",
    "Budget",
    "DiagonalGaussian",
    "Prescription",
    "early_stopping_bound",
    "error_budget",
    "gaussian_budget",
    "minimax_lower_bound",
    "mixing_bound",
    "prescribe",
    "standard_moment",
    "step_sum_bound",
    "steps_bound",
    "transport_bound",
    "truncation_bound",
]
