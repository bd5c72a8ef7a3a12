"""The ReLU networks of Definition 2, and the noise predictors built on them."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import Tensor, nn

from diffint import onednn
from diffint.arguments import count

LEVEL_FEATURES = 16
# How far a point predictor trusts its own guess, as a share of the data's scale.
BLUR = 0.1


@contextmanager
def seeded_initialisation(seed: int) -> Iterator[None]:
    """torch's layers draw their weights from the global generator: seed it, then put it back."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(count("seed", seed, at_least=0))
        yield


class ReLUNetwork(nn.Module):
    """Affine maps with a ReLU between each two: the paper's Definition 2.

    `sizes` lists the widths N₀, …, N_L, from input to output.

    >>> network = ReLUNetwork([3, 8, 2])
    >>> network.L, network.W
    (2, 40)
    """

    def __init__(self, sizes: Sequence[int], seed: int = 0) -> None:
        super().__init__()
        self.sizes = [count("sizes", size) for size in sizes]
        if len(self.sizes) < 2:
            raise ValueError(f"sizes must give an input and an output width, got {self.sizes}")
        with seeded_initialisation(seed):
            self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(self.sizes))

    def forward(self, x: Tensor) -> Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            x = onednn.linear(layer, x).relu_()
        return onednn.linear(last, x)

    @property
    def L(self) -> int:
        """The depth, which is the number of affine maps."""
        return len(self.layers)

    @property
    def W(self) -> int:
        """The number of weights. As in the paper, biases are not counted."""
        return sum(inputs * outputs for inputs, outputs in pairwise(self.sizes))

    @property
    def B(self) -> float:
        """The largest absolute weight or bias."""
        return max(parameter.abs().max().item() for parameter in self.parameters())

    def __repr__(self) -> str:
        return f"ReLUNetwork(sizes={self.sizes}, L={self.L}, W={self.W}, B={self.B:.3g})"


def level_features(m: Tensor, sigma: Tensor, scale: float) -> Tensor:
    """Smooth features of the noise level, measured against the data's own `scale`."""
    level = (sigma.log() - (m * scale).clamp(min=1e-30).log()) / 4
    angles = level * torch.arange(1, LEVEL_FEATURES // 2, device=m.device) * (math.pi / 4)
    return torch.cat([level, level.tanh(), angles.sin(), angles.cos()], dim=1)


class NoisePredictor(nn.Module):
    """Maps (n, D) noised points, with columns of t, m_t and σ_t, to the noise that was added."""

    network: nn.Module

    def forward(self, x: Tensor, t: Tensor, m: Tensor, sigma: Tensor) -> Tensor:
        raise NotImplementedError

    def for_loops(self) -> Callable[..., Tensor]:
        """The same map, for thousands of calls on one shape."""
        return self


class PlainPredictor(NoisePredictor):
    """The network alone, given the point and the noise level."""

    def __init__(self, D: int, hidden: Sequence[int], seed: int) -> None:
        super().__init__()
        self.network = ReLUNetwork([D + LEVEL_FEATURES, *hidden, D], seed)

    def forward(self, x: Tensor, t: Tensor, m: Tensor, sigma: Tensor) -> Tensor:
        return self.network(torch.cat([x, level_features(m, sigma, 1.0)], dim=1))


class CorrectedGaussian(NoisePredictor):
    """The best linear guess of the noise, plus a network's correction, in principal coordinates.

    The correction starts at zero and is scaled to the error that the linear guess leaves, so
    the network's targets have unit size at every noise level and scale of the data.
    """

    variances: Tensor

    def __init__(self, variances: Tensor, hidden: Sequence[int], seed: int) -> None:
        super().__init__()
        self.register_buffer("variances", variances.float())
        self.scale = variances.mean().sqrt().item() or 1.0
        rank = len(variances)
        self.network = network = ReLUNetwork([rank + LEVEL_FEATURES, *hidden, rank], seed)
        for parameter in network.layers[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, t: Tensor, m: Tensor, sigma: Tensor) -> Tensor:
        signal = m**2 * self.variances
        variance = signal + sigma**2
        scaled = x * ((m * self.scale) ** 2 + sigma**2).rsqrt()
        return sigma * x / variance + (signal / variance).sqrt() * self.output(scaled, m, sigma)

    def output(self, inputs: Tensor, m: Tensor, sigma: Tensor) -> Tensor:
        return self.network(torch.cat([inputs, level_features(m, sigma, self.scale)], dim=1))


class PointPredictor(CorrectedGaussian):
    """The network turns the linear guess of the clean point into a better one.

    A curved manifold fills many principal axes. To predict the noise, a network must carry them
    all; to predict the point, only the manifold's few. The score is that of a narrow Gaussian
    about the guess. Its width keeps the loss bounded as σ falls, and stops the sampler from
    drifting along the network's errors.
    """

    def forward(self, x: Tensor, t: Tensor, m: Tensor, sigma: Tensor) -> Tensor:
        size = m * self.scale
        linear = x * m * self.variances / ((m**2 * self.variances + sigma**2) * self.scale)
        guess = size * self.output(linear, m, sigma)
        return sigma * (x - guess) / ((BLUR * size) ** 2 + sigma**2)
