"""Keeps a run folder's results up to date with its stored stages."""

import json
import math
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from diffint.experiment.cell import digest
from diffint.experiment.results import (
    COLUMNS,
    FORMAT,
    LABELS,
    RECORD,
    REHEARSAL,
    REPORTS,
    TABLE,
    Results,
    read_record,
    read_results,
)
from diffint.experiment.spec import Spec
from diffint.experiment.stages import Stages
from diffint.experiment.store import Stage, Store
from diffint.files import write_whole


def failure_key(stage: Stage) -> str:
    """Where the store notes why this stage could not be made."""
    return f"failed-{stage.key}"


def publish(spec: Spec, plan: list[Stages], store: Store) -> Results:
    """Write `results.csv` and `run.json` from whatever is stored."""
    folder = store.folder.parent
    with FileLock(store.folder / "locks" / "results"):
        _set_aside_other_results(folder, plan)
        notes = {
            key: store.notes(key) for key in {stage.key for cell in plan for stage in cell.all()}
        }
        rows, failures, finished = [], [], 0
        for stages in plan:
            failed = _failures(stages, store, notes)
            found = _rows(stages, store, notes, failed)
            rows += found
            finished += not failed and len(found) == len(stages.evaluations)
            failures += [f"{stages.cell}: {failure['error']}" for failure in failed.values()]

        made = [(key.split("-")[0], note) for key, note in sorted(notes.items()) if note]
        machines: dict[str, dict[str, Any]] = {}
        for kind, note in made:
            entry = machines.setdefault(digest(note["machine"]), note["machine"] | {"seconds": {}})
            entry["seconds"][kind] = round(entry["seconds"].get(kind, 0) + note["seconds"], 3)
        record = {
            "format": FORMAT,
            "key": _key(plan),
            "spec": asdict(spec),
            "rehearsal": any(stages.cell.rehearsal for stages in plan),
            "cells": len(plan),
            "finished": finished,
            "failures": failures,
            "machines": list(machines.values()),
            "samples": _pictures(plan, notes),
        }
        write_whole(folder / RECORD, json.dumps(record, indent=1) + "\n")
        table = pd.DataFrame(rows, columns=COLUMNS).astype({"d": "Int64"})
        write_whole(folder / TABLE, table.to_csv(index=False, lineterminator="\n"))
        return read_results(folder)


def _failures(stages: Stages, store: Store, notes: dict[str, Any]) -> dict[str, dict]:
    """By key, why the cell has no samples, or else why some metrics have no value."""
    needed = stages.evaluations.values() if notes[stages.sample.key] else [stages.sample]
    return {
        stage.key: failure
        for stage in needed
        if not notes[stage.key] and (failure := store.notes(failure_key(stage)))
    }


def _rows(stages: Stages, store: Store, notes: dict[str, Any], failed: dict) -> list[dict]:
    cell, sampled, diverged = stages.cell, notes[stages.sample.key], failed.get(stages.sample.key)
    own = [notes[stage.key] for stage in (stages.fit, stages.sample) if stage and notes[stage.key]]
    shared = cell.pick(*LABELS) | {
        "D": math.prod(stages.source.shape),
        "steps": cell.training_steps,
        "status": REHEARSAL if cell.rehearsal else "done",
        "seconds": round(sum(note["seconds"] for note in own), 2),
        "hardware": (diverged or sampled or {}).get("machine", {}).get("hardware", ""),
    }
    rows = []
    for metric, stage in stages.evaluations.items():
        stored = store.read(stage.key) if notes[stage.key] else None
        # A script that looks for "fid" must never find a number made with other weights.
        row = shared | {"metric": f"{REHEARSAL}-{metric}" if cell.rehearsal else metric}
        if stored:
            rows.append(row | {"value": stored["value"].item()})
        elif diverged or stage.key in failed:
            rows.append(row | {"value": math.nan, "status": "failed"})
    return rows


def _pictures(plan: list[Stages], notes: dict[str, Any]) -> list[dict[str, Any]]:
    """Which stage holds the images of each cell of the first repeat."""
    return [
        stages.cell.pick(*LABELS)
        | {"D": math.prod(stages.source.shape), "stage": stages.sample.key}
        for stages in plan
        if stages.source.images and stages.cell.repeat == 0 and notes[stages.sample.key]
    ]


def _key(plan: list[Stages]) -> str:
    return digest(
        [[stages.cell.variant, *(stage.key for stage in stages.all())] for stages in plan]
    )


def _set_aside_other_results(folder: Path, plan: list[Stages]) -> None:
    """Results of another spec go to `earlier/`. Files that are not ours are never replaced."""
    present = [name for name in (TABLE, RECORD, *REPORTS) if (folder / name).exists()]
    if not present:
        return
    try:
        key = read_record(folder)["key"]
    except ValueError as error:
        raise ValueError(f"{error}, and its {present[0]} would be overwritten") from None
    if key != _key(plan):
        (earlier := folder / "earlier" / key).mkdir(parents=True, exist_ok=True)
        for name in present:
            shutil.copy2(folder / name, earlier)
        for name in REPORTS:
            (folder / name).unlink(missing_ok=True)
