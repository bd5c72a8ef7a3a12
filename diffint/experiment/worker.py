"""One process working through a sweep's cells."""

import gc
import logging
import time
from collections import deque
from pathlib import Path

import torch
from filelock import Timeout

from diffint.experiment.folder import failure_key, publish
from diffint.experiment.pipeline import Pipeline
from diffint.experiment.spec import Spec
from diffint.experiment.stages import Stages
from diffint.experiment.store import Store
from diffint.geometry.simplex import UnprovedError
from diffint.lanes import default_lanes, leave_if_stopped, side_by_side

UNTIL = ("data", "fit", "sample", "evaluate")
# Publishing reads every stage, so a large sweep does it less often, for this share of its time.
PUBLISH_SECONDS, PUBLISH_SHARE = 20.0, 0.01
log = logging.getLogger(__name__)


def work(
    spec: Spec,
    out: Path,
    device: torch.device,
    until: str,
    lanes: int | None = None,
    share: slice = slice(None),
) -> None:
    """Take the cells of `share` as far as `until`, leaving to other processes those they hold."""
    lanes = lanes or default_lanes(device)
    while True:
        try:
            return _work_in_lanes(spec, out, device, until, lanes, share)
        except torch.OutOfMemoryError:
            if lanes == 1:
                raise
        log.warning("%s has no room for %d cells at once: trying %d", device, lanes, lanes // 2)
        lanes //= 2
        gc.collect()  # the stopped lanes' tensors are in cycles with their tracebacks


def _work_in_lanes(
    spec: Spec, out: Path, device: torch.device, until: str, lanes: int, share: slice
) -> None:
    plan = [Stages(cell) for cell in spec.cells()]
    # Dealt out in order of cost, so that no share gets all the networks.
    by_cost = sorted(range(len(plan)), key=lambda index: -plan[index].cell.training_steps)
    queue = deque((index, False) for index in sorted(by_cost[share]))
    publish_at = time.monotonic() + PUBLISH_SECONDS

    def take_cells() -> None:
        nonlocal publish_at
        store = Store(out, device)
        while queue:
            leave_if_stopped()
            index, blocking = queue.popleft()
            stages = plan[index]
            try:
                with store.lock(f"cell-{stages.sample.key}", blocking):
                    if outcome := _advance(stages, store, until):
                        log.info("[%d/%d] %s: %s", index + 1, len(plan), stages.cell, outcome)
            except Timeout:
                # Waited for at the end, and taken over if its holder has died.
                queue.append((index, True))
            if (start := time.monotonic()) > publish_at:
                publish(spec, plan, store)
                end = time.monotonic()
                publish_at = end + max(PUBLISH_SECONDS, (end - start) / PUBLISH_SHARE)

    side_by_side(take_cells, lanes, device)
    publish(spec, plan, Store(out, device))


def _advance(stages: Stages, store: Store, until: str) -> str:
    """Run one cell. Returns what to tell the user: nothing if it was all stored already."""
    pipeline, written, outcome = Pipeline(stages, store), store.writes, f"{until} stored"
    try:
        if until == "evaluate":
            outcome = ", ".join(_evaluate(pipeline, metric) for metric in stages.evaluations)
        elif until == "sample":
            _ = pipeline.samples
        else:
            _ = pipeline.score if until == "fit" and stages.fit else pipeline.data
    except FloatingPointError as error:
        store.write(failure_key(stages.sample), {}, {"error": str(error)})
        return f"FAILED: {error}"
    return outcome if store.writes > written else ""


def _evaluate(pipeline: Pipeline, metric: str) -> str:
    """One metric, in words. Transport that cannot be proved optimal fails that metric alone."""
    stages, store = pipeline.stages, pipeline.store
    try:
        return f"{metric} {pipeline.value(metric):.4g}"
    except UnprovedError as error:
        store.write(failure_key(stages.evaluations[metric]), {}, {"error": f"{metric}: {error}"})
        return f"{metric} FAILED: {error}"
