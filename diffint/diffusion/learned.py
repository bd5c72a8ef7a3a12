"""Scores learned from data."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Self

import torch
from torch import Tensor

from diffint.arguments import Array, as_points, count, generator, one_of
from diffint.diffusion.gaussian import GaussianScore
from diffint.diffusion.grids import as_grid
from diffint.diffusion.losses import Batches
from diffint.diffusion.networks import (
    CorrectedGaussian,
    NoisePredictor,
    PlainPredictor,
    PointPredictor,
)
from diffint.diffusion.precision import send, widen
from diffint.diffusion.replay import Replay
from diffint.diffusion.schedule import OU
from diffint.diffusion.score import Score
from diffint.diffusion.training import Checkpoint, Trainer

NUMBERS_PER_BLOCK = 2**20
POINTS_PER_BLOCK = 4096
PREDICTORS = {"noise": CorrectedGaussian, "point": PointPredictor}


class LearnedScore(Score):
    """A trained noise predictor as a score. :func:`train_score` makes these.

    Attributes:
        losses: The mean squared error in the noise at each training step.
    """

    def __init__(self, predictor: NoisePredictor, ou: OU, points: Tensor) -> None:
        super().__init__(ou, points.shape[1:], points)
        self.predictor, self.losses = predictor, torch.empty(0)

    @property
    def network(self) -> torch.nn.Module:
        """The network inside. A :class:`ReLUNetwork` reports its ``L``, ``W`` and ``B``."""
        return self.predictor.network

    def training_points(self, rows: Tensor) -> Tensor:
        """Clean points in the predictor's coordinates."""
        return rows.float()

    def fit(
        self,
        points: Tensor,
        grid: Tensor,
        steps: int,
        *,
        seed: int,
        loss: str,
        draws: int | None,
        batch_size: int,
        learning_rate: float,
        anneal: bool,
        checkpoint: Checkpoint | None = None,
    ) -> Self:
        """Train in place, on the device of `points`. :func:`train_score` explains the options."""
        self.to(points.device).requires_grad_(True)
        clean = self.training_points(points.reshape(len(points), -1))
        stream = generator(seed, points.device)
        trainer = Trainer(
            self.predictor, Batches(clean, self.ou, grid, loss, draws, batch_size, stream)
        )
        self.losses = trainer.run(steps, learning_rate, anneal, checkpoint)
        self.zero_grad()
        return self.requires_grad_(False)

    def evaluate(self, rows: Tensor, t: Tensor) -> Tensor:
        return self._evaluate(self.predictor, rows, t)

    def for_loops(self) -> Callable[[Tensor, Tensor], Tensor]:
        predict = self.predictor.for_loops()
        by_size: dict[int, Replay] = defaultdict(lambda: Replay(predict))
        return partial(self._evaluate, lambda *block: by_size[len(block[0])](*block))

    def _evaluate(self, predict: Callable[..., Tensor], rows: Tensor, t: Tensor) -> Tensor:
        x = rows.float()
        t, m, sigma = (column.expand(len(x), 1) for column in (send(t, x), *self.scales(t, x)))
        size = min(POINTS_PER_BLOCK, max(1, NUMBERS_PER_BLOCK // x.shape[1]))
        noise = map(predict, *(part.split(size) for part in (x, t, m, sigma)))
        return (-torch.cat(list(noise)) / sigma).to(rows)

    def __repr__(self) -> str:
        return f"LearnedScore({self.extra_repr()}, steps={len(self.losses)}, {self.network!r})"


class PrincipalScore(LearnedScore):
    """Learned along the data's leading principal axes, and the fitted Gaussian's along the rest."""

    def __init__(self, gaussian: GaussianScore, predictor: CorrectedGaussian, points: Tensor):
        super().__init__(predictor, gaussian.ou, points)
        self.gaussian, self.rank = gaussian, len(predictor.variances)

    def training_points(self, rows: Tensor) -> Tensor:
        centred = widen(rows) - self.gaussian.mean
        return (centred @ self.gaussian.axes[:, : self.rank]).float().to(rows.device)

    def _evaluate(self, predict: Callable[..., Tensor], rows: Tensor, t: Tensor) -> Tensor:
        x = widen(rows)
        m, sigma = self.scales(t, x)
        centred, along, score = self.gaussian.resolve(x, m, sigma)
        leading = along[:, : self.rank].float().to(rows.device)
        score = torch.cat(
            [widen(super()._evaluate(predict, leading, t)), score[:, self.rank :]], dim=1
        )
        return self.gaussian.assemble(centred, along, score, sigma).to(rows)


def relu_score(
    like: Tensor,
    ou: OU,
    gaussian: GaussianScore | None,
    width: int,
    depth: int,
    rank: int,
    seed: int,
    predict: str = "noise",
) -> LearnedScore:
    """An untrained ReLU network for points like those of `like`, correcting `gaussian` if given."""
    hidden = [count("width", width)] * (count("depth", depth) - 1)
    predictor = PREDICTORS[one_of("predict", predict, PREDICTORS)]
    if gaussian is None:
        if predict != "noise":
            raise ValueError(f"predict={predict!r} needs precondition")
        return LearnedScore(PlainPredictor(like[0].numel(), hidden, seed), ou, like)
    leading = gaussian.variances[: count("rank", rank)]
    return PrincipalScore(gaussian, predictor(leading, hidden, seed), like)


def train_score(
    x: Array,
    ou: OU,
    grid: Array,
    steps: int = 2000,
    *,
    seed: int = 0,
    loss: str = "denoising",
    draws: int | None = None,
    width: int = 256,
    depth: int = 4,
    precondition: bool = True,
    predict: str = "noise",
    rank: int = 384,
    batch_size: int = 256,
    learning_rate: float = 3e-3,
    anneal: bool = True,
) -> LearnedScore:
    """A :class:`LearnedScore`: a ReLU network fitted to the points `x`, at times ``grid[1:]``.

    Args:
        x: Training points. Training runs on their device, in float32.
        ou: The forward process.
        grid: Ascending forward times.
        steps: Steps of Adam.
        seed: Fixes the initial weights and every batch.
        loss: ``"denoising"``, the paper's (7), with fresh noise at every step;
            ``"monte-carlo"``, its (8), with `draws` fixed pairs of point and noise at each time;
            or ``"ddpm"``, the error in the noise, with all times weighted alike.
        draws: For ``"monte-carlo"``, the number of fixed pairs at each time.
        width: Units in each hidden layer.
        depth: The number of affine maps, L.
        precondition: Let the network correct the score of the Gaussian fitted to `x`. A network
            on its own fails on data that leaves many directions empty.
        predict: With `precondition`, what the network outputs: a correction to the ``"noise"``,
            or the clean ``"point"``, which suits a manifold that curves through many axes.
        rank: With `precondition`, the network works along at most this many principal axes.
            Along the others the score stays Gaussian.
        batch_size: Points in a step.
        learning_rate: Adam's peak rate.
        anneal: Warm the rate up and then lower it to zero, instead of holding it fixed.

    Raises:
        ValueError: For a bad argument.
        FloatingPointError: If training diverges.

    >>> from diffint import partition, sample
    >>> grid = partition(T=5.0, delta0=1e-3, kappa=0.1)
    >>> score = train_score([[-1.0], [1.0]], OU(), grid, steps=10)
    >>> score.network.L, sample(score, grid, n=5).shape
    (4, torch.Size([5, 1]))
    """
    points, grid = as_points("x", x).detach(), as_grid(grid)
    gaussian = GaussianScore.fit(points, ou) if precondition else None
    return relu_score(points, ou, gaussian, width, depth, rank, seed, predict).fit(
        points,
        grid,
        steps,
        seed=seed,
        loss=loss,
        draws=draws,
        batch_size=batch_size,
        learning_rate=learning_rate,
        anneal=anneal,
    )
