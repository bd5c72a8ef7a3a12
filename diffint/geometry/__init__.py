"""Measures of known dimension, exact transport, rates, covers and dimension estimators."""

from diffint.geometry.covering import (
    Cover,
    cover,
    covering_number,
    lower_wasserstein_dimension,
    minkowski_dimension,
    packing_number,
)
from diffint.geometry.dimension import (
    intrinsic_dimension,
    local_dimensions,
    upper_wasserstein_dimension,
    wasserstein_dimension,
)
from diffint.geometry.estimate import Dimension
from diffint.geometry.exponents import solve_dimension
from diffint.geometry.locality import Neighbourhoods, neighbourhoods
from diffint.geometry.measures import Measure, measure
from diffint.geometry.neighbours import Neighbours, nearest_neighbours
from diffint.geometry.rates import Rate, fit_rate, measure_rate
from diffint.geometry.shapes import SHAPES
from diffint.geometry.transport import Plan, transport_plan, wasserstein

__all__ = [
    "SHAPES",
    "Cover",
    "Dimension",
    "Measure",
    "Neighbourhoods",
    "Neighbours",
    "Plan",
    "Rate",
    "cover",
    "covering_number",
    "fit_rate",
    "intrinsic_dimension",
    "local_dimensions",
    "lower_wasserstein_dimension",
    "measure",
    "measure_rate",
    "minkowski_dimension",
    "nearest_neighbours",
    "neighbourhoods",
    "packing_number",
    "solve_dimension",
    "transport_plan",
    "upper_wasserstein_dimension",
    "wasserstein",
    "wasserstein_dimension",
]
