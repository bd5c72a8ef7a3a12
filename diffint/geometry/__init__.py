"""Measures of known dimension, exact transport, rates, covers and dimension estimators."""

from diffint.geometry.exponents import solve_dimension
from diffint.geometry.measures import Measure, measure
from diffint.geometry.neighbours import Neighbours, nearest_neighbours
from diffint.geometry.rates import Rate, fit_rate, measure_rate
from diffint.geometry.shapes import SHAPES
from diffint.geometry.transport import Plan, transport_plan, wasserstein

__all__ = [
    "SHAPES",
    "Measure",
    "Neighbours",
    "Plan",
    "Rate",
    "fit_rate",
    "measure",
    "measure_rate",
    "nearest_neighbours",
    "solve_dimension",
    "transport_plan",
    "wasserstein",
]
