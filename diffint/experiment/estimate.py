"""A dry run: what a sweep would do, and how long that would take on this machine."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch

from diffint.arguments import count
from diffint.diffusion import EmpiricalScore, GaussianScore, LearnedScore, sample
from diffint.experiment.cell import Cell
from diffint.experiment.models import training_options, training_precision, untrained_score
from diffint.experiment.preflight import disk_needed, find_devices, network_kind
from diffint.experiment.process import process, sampling_grid
from diffint.experiment.spec import Spec
from diffint.experiment.stages import Stages
from diffint.experiment.store import Stage, Store
from diffint.geometry import wasserstein
from diffint.lanes import default_lanes, side_by_side

PROBE_SECONDS = 0.5
# Does so many units of a stage's work.
type Work = Callable[[int], object]


@dataclass(frozen=True)
class Estimate:
    """A sweep's cells, with the time for each kind of stage and the disk space still needed."""

    cells: list[Cell]
    seconds: dict[str, float]
    disk: int
    device: torch.device

    def __str__(self) -> str:
        lines = [f"{cell} steps={cell.training_steps}" for cell in self.cells]
        steps = sum(cell.training_steps for cell in self.cells)
        total = _duration(sum(self.seconds.values()))
        parts = ", ".join(f"{kind} {_duration(value)}" for kind, value in self.seconds.items())
        return "\n".join(
            [
                *lines,
                f"{len(self.cells):,} cells, {steps:,} training steps, {self.disk / 1e9:.1f} GB",
                f"about {total} on {self.device} ({parts or 'all stored'})",
            ]
        )


def estimate(spec: Spec, out: Path, device: str = "auto", lanes: int | None = None) -> Estimate:
    """Time a little of each kind of stage that is not yet stored, and scale up. Writes nothing."""
    store = Store(out, find_devices(device)[0])
    plan = [Stages(cell) for cell in spec.cells()]
    disk, seconds, seen, rates = disk_needed(plan, store), defaultdict[str, float](float), set(), {}
    lanes = default_lanes(store.device) if lanes is None else count("lanes", lanes)
    networks = {stages.fit.key for stages in plan if stages.fit}
    for stages in plan:
        probes = [_Probe(stages, store.device) for _ in range(min(lanes, len(networks) or 1))]
        for stage in stages.all():
            if stage.key not in seen and not store.path(stage.key).exists():
                seen.add(stage.key)
                # Only the two loops overlap between lanes.
                sharing = probes if stage.kind in ("fit", "sample") else probes[:1]
                if jobs := [job for probe in sharing if (job := probe.job(stage))]:
                    kind, units, _ = jobs[0]
                    if (stage.kind, kind) not in rates:
                        work = [do for _, _, do in jobs]
                        rates[stage.kind, kind] = _seconds_per_unit(work, units, store.device)
                    seconds[stage.kind] += units * rates[stage.kind, kind]
    return Estimate([stages.cell for stages in plan], dict(seconds), disk, store.device)


class _Probe:
    """A cell's stages on random points, cut down to any number of their units of work."""

    def __init__(self, stages: Stages, device: torch.device) -> None:
        self.stages, self.cell, self.device = stages, stages.cell, device

    def points(self, number: int) -> torch.Tensor:
        shape = (number, *self.stages.source.shape)
        return torch.rand(shape, generator=torch.Generator().manual_seed(number)).to(self.device)

    def job(self, stage: Stage) -> tuple[object, int, Work] | None:
        """What makes two such stages cost alike, this one's units, and a way to do k of them."""
        cell, source, kind = self.cell, self.stages.source, network_kind(self.stages)
        match stage.kind:
            case "data":
                return (
                    (cell.source, source.shape),
                    source.pool + cell.held_out,
                    lambda k: source.draw(k, 0, self.device),
                )
            case "gaussian":
                ou = process(cell, self.points(1))[0]
                return (
                    (cell.n, source.shape),
                    1,
                    lambda _: GaussianScore.fit(self.points(cell.n), ou),
                )
            case "fit":
                return kind, cell.training_steps, self.train
            case "sample" if self.stages.fit or cell.model == "empirical":
                steps = len(sampling_grid(cell, process(cell, self.points(1))[1])) - 1
                return (kind, cell.samples, self.stages.fit is None and cell.n), steps, self.sample
            case "features":
                network = self.stages.networks[stage.fields["network"]]
                images = stage.fields.get("reference", cell.samples)
                return network.name, images, lambda k: network(self.points(k))
            case "evaluate" if stage.fields["metric"] in ("w1", "w2"):
                sizes = (cell.samples, cell.reference + 1)
                return (
                    (sizes, source.shape),
                    1,
                    lambda _: wasserstein(self.points(sizes[0]), self.points(sizes[1])),
                )
        return None

    @cached_property
    def network(self) -> LearnedScore:
        points = self.points(min(self.cell.n, self.cell.rank + 1))
        ou = process(self.cell, points)[0]
        gaussian = GaussianScore.fit(points, ou) if self.cell.precondition else None
        return untrained_score(self.cell, points, ou, gaussian, 0).to(self.device)

    def train(self, steps: int) -> None:
        points = self.points(self.cell.batch_size)
        # A tiny rate, since divergence on random points would say nothing about the real run.
        options = training_options(self.cell)
        options.update(steps=steps, learning_rate=1e-9)
        network, grid = self.network, process(self.cell, points)[1]
        with training_precision(self.cell, self.device):
            network.fit(points, grid, seed=0, **options)

    def sample(self, steps: int) -> None:
        ou, grid = process(self.cell, self.points(1))
        score = self.network if self.stages.fit else EmpiricalScore(self.points(self.cell.n), ou)
        times = torch.linspace(grid[-2].item(), grid[-1].item(), steps + 1, dtype=torch.float64)
        sample(score, times, self.cell.samples, method=self.cell.method)


def _seconds_per_unit(work: list[Work], units: int, device: torch.device) -> float:
    """Doubles the work in each lane until it takes long enough.

    The last difference leaves out set-up costs.
    """

    def timed(k: int) -> float:
        start, waiting = time.perf_counter(), list(work)
        side_by_side(lambda: waiting.pop()(k), len(work), device)
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return time.perf_counter() - start

    k = max(1, min(units, 8 if device.type == "cuda" else 1))
    timed(k)
    short = timed(k)
    while 2 * k <= units:
        long = timed(2 * k)
        if long - short > PROBE_SECONDS:
            return (long - short) / (k * len(work))
        k, short = 2 * k, long
    return short / (k * len(work))


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.0f} s"
