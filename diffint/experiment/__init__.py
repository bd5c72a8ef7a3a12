"""Sweeps of diffusion models over data of known dimension."""

from diffint.experiment.features import FeatureNetwork
from diffint.experiment.metrics import frechet_distance, kernel_distance, memorisation_ratio
from diffint.experiment.results import Results, read_results
from diffint.experiment.runner import run
from diffint.experiment.scenes import render
from diffint.experiment.sources import draw_latents
from diffint.experiment.spec import Spec, load_spec

__all__ = [
    "FeatureNetwork",
    "Results",
    "Spec",
    "draw_latents",
    "frechet_distance",
    "kernel_distance",
    "load_spec",
    "memorisation_ratio",
    "read_results",
    "render",
    "run",
]
