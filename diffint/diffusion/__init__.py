"""The forward process, its scores, and the loops that train and sample them."""

from diffint.diffusion.empirical import EmpiricalScore
from diffint.diffusion.gaussian import GaussianScore
from diffint.diffusion.grids import partition
from diffint.diffusion.learned import LearnedScore, train_score
from diffint.diffusion.networks import ReLUNetwork
from diffint.diffusion.sampling import sample, truncate
from diffint.diffusion.schedule import OU
from diffint.diffusion.score import CustomScore, Score

__all__ = [
    "OU",
    "CustomScore",
    "EmpiricalScore",
    "GaussianScore",
    "LearnedScore",
    "ReLUNetwork",
    "Score",
    "partition",
    "sample",
    "train_score",
    "truncate",
]
