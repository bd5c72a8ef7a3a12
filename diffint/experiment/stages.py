"""The stages of a cell, and what each depends on. Naming them does no work."""

from diffint.experiment.cell import BASELINES, FEATURE_METRICS, NETWORKS, SCORELESS, Cell
from diffint.experiment.features import FeatureNetwork
from diffint.experiment.models import ARCHITECTURE_FIELDS, training_options
from diffint.experiment.process import SCHEDULE_FIELDS
from diffint.experiment.sources import open_source
from diffint.experiment.store import Stage

# Raise a stage's version when a change to the code changes what it stores.
VERSIONS = {"data": 1, "gaussian": 1, "fit": 1, "sample": 1, "features": 1, "evaluate": 1}


def _stage(kind: str, fields: dict, *parents: Stage | None) -> Stage:
    return Stage(kind, VERSIONS[kind], fields, tuple(parent for parent in parents if parent))


class Stages:
    """data → fit → sample → evaluate. Cells that agree on a stage's fields share that stage."""

    def __init__(self, cell: Cell) -> None:
        self.cell, self.source = cell, open_source(cell)
        if not self.source.images and (cell.feature_networks or cell.model == "unet"):
            raise ValueError(
                f"{'model unet' if cell.model == 'unet' else 'a feature metric'} needs images of "
                f"shape (1 or 3, H, W) in [0, 1]; {cell.source} gives points of shape "
                f"{self.source.shape} that are not"
            )
        self.networks = {
            name: FeatureNetwork(name, cell.weights, cell.rehearsal, cell.bfloat16)
            for name in cell.feature_networks
        }

        def seed(purpose: str, *more: object) -> dict[str, int]:
            return {"seed": cell.seed_for(purpose, cell.source, cell.d, *more)}

        sizes = {"pool": self.source.pool, "held_out": cell.held_out}
        draw = seed("data", cell.repeat if cell.redraw else 0)
        self.data = _stage("data", self.source.identity | sizes | draw)
        self.split = cell.pick("reference") | {"order": seed("split", cell.repeat)["seed"]}

        corrects = cell.model in NETWORKS and cell.precondition
        self.gaussian = self.fit = None
        if corrects or cell.model in ("gaussian", "cut"):
            self.gaussian = _stage("gaussian", cell.pick("n"), self.data)
        schedule = cell.pick("n", "schedule", *SCHEDULE_FIELDS[cell.schedule])
        if cell.model in NETWORKS:
            network = cell.pick("model", *ARCHITECTURE_FIELDS[cell.model]) | training_options(cell)
            fields = schedule | network | seed("fit", cell.n, cell.repeat)
            fields |= cell.rounding if cell.model == "relu" else {}
            self.fit = _stage("fit", fields, self.data, self.gaussian)

        fields = cell.pick("model", "samples") | self.split
        if cell.model != "fresh":
            fields |= cell.pick("n") | seed("sample", cell.n, cell.repeat)
        if cell.model == "cut":
            fields |= cell.pick("rank")
        if cell.model == "gaussian":
            fields |= schedule
        if cell.model == "cut" or cell.model not in BASELINES:
            fields |= schedule | cell.pick("method", "sampling_steps", "denoise")
        self.sample = _stage("sample", fields, self.data, self.fit, self.gaussian)

        self.features: dict[str, tuple[Stage, Stage]] = {}
        for name, extractor in self.networks.items():
            fields = {"network": name, "weights": extractor.checksum}
            fields |= cell.rounding if extractor.bfloat16 else {}
            real = _stage("features", fields | self.split, self.data)
            self.features[name] = _stage("features", fields, self.sample), real

        # With no score there is no loss.
        skipped = "denoising-loss" if cell.model in SCORELESS else None
        self.evaluations = {
            metric: _stage(
                "evaluate",
                {"metric": metric, "n": cell.n},
                *self.features.get(network_for(metric), [self.sample]),
            )
            for metric in cell.metrics
            if metric != skipped
        }

    def all(self) -> list[Stage]:
        """Every stage, each after those that it needs."""
        early = [self.data, self.gaussian, self.fit, self.sample]
        features = [stage for pair in self.features.values() for stage in pair]
        return [stage for stage in (*early, *features, *self.evaluations.values()) if stage]


def network_for(metric: str) -> str:
    """The feature network that a metric is taken in; empty if it is taken on the points."""
    return next((name for name, pair in FEATURE_METRICS.items() if metric in pair), "")
