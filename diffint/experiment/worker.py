"""One process working through a sweep's cells."""

import logging
import time
from pathlib import Path

import torch
from filelock import Timeout

from diffint.experiment.folder import failure_key, publish
from diffint.experiment.pipeline import Pipeline
from diffint.experiment.spec import Spec
from diffint.experiment.stages import Stages
from diffint.experiment.store import Store
from diffint.geometry.simplex import UnprovedError

UNTIL = ("data", "fit", "sample", "evaluate")
PUBLISH_SECONDS = 20.0
log = logging.getLogger(__name__)


def work(
    spec: Spec, out: Path, device: torch.device, until: str, share: slice = slice(None)
) -> None:
    """Take the cells of `share` as far as `until`, leaving to other processes those they hold."""
    plan, store = [Stages(cell) for cell in spec.cells()], Store(out, device)
    # Dealt out in order of cost, so that no share gets all the networks.
    by_cost = sorted(enumerate(plan, start=1), key=lambda pair: -pair[1].cell.training_steps)
    mine, published = sorted(by_cost[share], key=lambda pair: pair[0]), time.monotonic()
    # The second pass waits for cells held elsewhere, and takes over if their holder has died.
    for blocking in (False, True):
        held_elsewhere = []
        for number, stages in mine:
            try:
                with store.lock(f"cell-{stages.sample.key}").acquire(blocking=blocking):
                    if outcome := _advance(stages, store, until):
                        log.info("[%d/%d] %s: %s", number, len(plan), stages.cell, outcome)
            except Timeout:
                held_elsewhere.append((number, stages))
            if time.monotonic() - published > PUBLISH_SECONDS:
                publish(spec, plan, store)
                published = time.monotonic()
        mine = held_elsewhere
    publish(spec, plan, store)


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
