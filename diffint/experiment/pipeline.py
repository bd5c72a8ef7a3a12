"""The work of each stage. A stage is made only when something needs it and it is not stored."""

from functools import cached_property, partial

import torch
from torch import Tensor

from diffint.arguments import generator
from diffint.diffusion import OU, EmpiricalScore, GaussianScore, LearnedScore, Score, sample
from diffint.experiment import metrics
from diffint.experiment.cell import FEATURE_METRICS
from diffint.experiment.models import training_options, training_precision, untrained_score
from diffint.experiment.process import process, sampling_grid
from diffint.experiment.stages import Stages, network_for
from diffint.experiment.store import Arrays, Stage, Store, StoredCheckpoint
from diffint.geometry import wasserstein


class Pipeline:
    """One cell's points, model, samples and metrics, read from a store or made into it."""

    def __init__(self, stages: Stages, store: Store) -> None:
        self.stages, self.store = stages, store
        self.cell, self.source, self.device = stages.cell, stages.source, store.device

    @cached_property
    def data(self) -> Tensor:
        """The pool, then the held-out points."""
        stage, number = self.stages.data, self.source.pool + self.cell.held_out
        draw = partial(self.source.draw, number, stage.fields["seed"], self.device)
        return self.store.get(stage, lambda: {"points": draw()})["points"]

    @property
    def training(self) -> Tensor:
        return self.data[: self.cell.n]

    @cached_property
    def held_out(self) -> Tensor:
        """In this repeat's order: the reference from the front, fresh data from the back."""
        stream = generator(self.stages.split["order"])
        return self.data[self.source.pool :][torch.randperm(self.cell.held_out, generator=stream)]

    @property
    def reference(self) -> Tensor:
        return self.held_out[: self.cell.reference]

    def _to_model(self, points: Tensor) -> Tensor:
        """Models see images in [−1, 1]. Everything stored or measured is in [0, 1]."""
        return (2 * points - 1 if self.source.images else points).to(self.device)

    def _from_model(self, points: Tensor) -> Tensor:
        return ((points + 1) / 2).clamp(0, 1) if self.source.images else points

    @cached_property
    def _inputs(self) -> Tensor:
        return self._to_model(self.training)

    @cached_property
    def process(self) -> tuple[OU, Tensor]:
        return process(self.cell, self._inputs)

    @cached_property
    def gaussian(self) -> GaussianScore | None:
        """Stored, because another machine would find other signs for the network's axes."""
        if self.stages.gaussian is None:
            return None
        ou = self.process[0]

        def make() -> Arrays:
            fitted = GaussianScore.fit(self._inputs, ou)
            return {name: getattr(fitted, name) for name in ("mean", "variances", "axes")}

        parts = self.store.get(self.stages.gaussian, make)
        return GaussianScore.from_axes(ou=ou, like=self._inputs, **parts)

    @cached_property
    def score(self) -> Score:
        """The cell's model, trained if it is a network."""
        if self.stages.fit:
            return self._trained(self.stages.fit)
        return self.gaussian or EmpiricalScore(self._inputs, self.process[0])

    def _trained(self, stage: Stage) -> LearnedScore:
        (ou, grid), seed = self.process, stage.fields["seed"]
        score = untrained_score(self.cell, self._inputs, ou, self.gaussian, seed)
        checkpoint = StoredCheckpoint(self.store, stage)

        def make() -> Arrays:
            options = training_options(self.cell)
            with training_precision(self.cell, self.device):
                score.fit(self._inputs, grid, seed=seed, checkpoint=checkpoint, **options)
            return score.predictor.state_dict() | {"losses": score.losses}

        weights = dict(self.store.get(stage, make))
        checkpoint.discard()
        score.losses = weights.pop("losses")
        score.predictor.load_state_dict(weights)
        return score.to(self.device).requires_grad_(False)

    @cached_property
    def samples(self) -> Arrays:
        """The generated points, and the held-out loss, which needs the model while it is here."""
        return self.store.get(self.stages.sample, self._generate)

    def _generate(self) -> Arrays:
        cell = self.cell
        if cell.model == "fresh":
            return {"points": self.held_out[-cell.samples :]}
        seed = self.stages.sample.fields["seed"]
        if cell.model == "training":
            return {"points": self.training}
        if cell.model == "resample":
            return {
                "points": self.training[
                    torch.randint(cell.n, (cell.samples,), generator=generator(seed))
                ]
            }
        if cell.model == "cut":
            return {"points": self._cut(self.held_out[-cell.samples :], seed)}
        score, grid = self.score, self.process[1]
        if isinstance(score, GaussianScore):
            points = score.draw(cell.samples, seed)
        else:
            points = self._sample(score, seed)
        loss = metrics.denoising_loss(
            score, self._to_model(self.reference), grid, self.stages.split["order"]
        )
        return {
            "points": self._from_model(points),
            "denoising-loss": torch.tensor(loss, dtype=torch.float64),
        }

    def _sample(self, score: Score, seed: int) -> Tensor:
        grid = sampling_grid(self.cell, self.process[1])
        return sample(score, grid, self.cell.samples, method=self.cell.method, seed=seed)

    def _cut(self, real: Tensor, seed: int) -> Tensor:
        """Real along the network's axes and Gaussian along the rest, as a perfect network is."""
        assert self.gaussian is not None
        drawn = self._sample(self.gaussian, seed)
        axes = self.gaussian.axes[:, : self.cell.rank].to(drawn)
        change = (self._to_model(real) - drawn).reshape(len(real), -1) @ axes @ axes.T
        return self._from_model(drawn + change.reshape(drawn.shape))

    def value(self, metric: str) -> float:
        """One metric."""
        stage = self.stages.evaluations[metric]
        stored = self.store.get(
            stage, lambda: {"value": torch.tensor(self._measure(metric), dtype=torch.float64)}
        )
        return stored["value"].item()

    def _measure(self, metric: str) -> float:
        if network := network_for(metric):
            is_frechet = metric == FEATURE_METRICS[network][0]
            return (metrics.frechet_distance if is_frechet else metrics.kernel_distance)(
                *self._features(network)
            )
        if metric == "denoising-loss":
            return self.samples[metric].item()
        if metric == "memorisation":
            points = (self.samples["points"], self.training, self.reference)
            return metrics.memorisation_ratio(*(part.to(self.device) for part in points))
        return wasserstein(self.samples["points"], self.reference, p={"w1": 1, "w2": 2}[metric])

    def _features(self, name: str) -> tuple[Tensor, Tensor]:
        def extract(images: Tensor) -> Arrays:
            return {"features": self.stages.networks[name](images.to(self.device))}

        generated, real = self.stages.features[name]
        return (
            self.store.get(generated, lambda: extract(self.samples["points"]))["features"],
            self.store.get(real, lambda: extract(self.reference))["features"],
        )
