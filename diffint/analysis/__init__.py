"""How many dimensions a data set has, and how many samples it will need."""

from diffint.analysis.measuring import analyze
from diffint.analysis.result import Analysis, Dimensions, Estimate

__all__ = ["Analysis", "Dimensions", "Estimate", "analyze"]
