"""Spreading a sweep over processes: the devices of one machine, or a Slurm job array."""

import logging
import multiprocessing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from diffint.experiment.extras import import_extra
from diffint.experiment.preflight import find_devices
from diffint.experiment.spec import Spec
from diffint.experiment.worker import work
from diffint.progress import log_to_stderr

log = logging.getLogger(__name__)


def on_devices(
    spec: Spec, out: Path, devices: list[torch.device], until: str, lanes: int | None
) -> None:
    """One process for each entry of `devices`. Each takes the next cell that is free."""
    if len(devices) == 1:
        return work(spec, out, devices[0], until, lanes)
    # CUDA does not survive a fork.
    context = multiprocessing.get_context("spawn")
    threads = max(1, torch.get_num_threads() // len(devices))
    level = log.getEffectiveLevel()
    workers = [
        context.Process(
            target=_child,
            args=(spec, out, str(device), until, lanes, slice(None), threads, level),
            daemon=True,
        )
        for device in devices
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if stopped := [
        str(device) for device, worker in zip(devices, workers, strict=True) if worker.exitcode
    ]:
        raise RuntimeError(f"the worker on {', '.join(stopped)} stopped early: run again to resume")


def on_slurm(
    spec: Spec,
    out: Path,
    device: str,
    until: str,
    lanes: int | None,
    jobs: int,
    options: Mapping[str, Any],
) -> None:
    """A job array that shares out the cells. Waits until the jobs end."""
    executor = import_extra("cluster").SlurmExecutor(out / "slurm")
    if isinstance(line := options.get("setup"), str):
        options = {**options, "setup": [line]}
    # Without a time, submitit asks for five minutes.
    executor.update_parameters(**{"job_name": f"diffint-{spec.name}", "time": 24 * 60, **options})
    with executor.batch():
        array = [
            executor.submit(
                _child,
                spec,
                out.resolve(),
                device,
                until,
                lanes,
                slice(i, None, jobs),
                None,
                logging.INFO,
            )
            for i in range(jobs)
        ]
    log.info("submitted Slurm job %s, which goes on if you interrupt this wait", array[0].job_id)
    if stopped := [job.job_id for job in array if job.exception()]:
        raise RuntimeError(
            f"Slurm job {', '.join(stopped)} stopped early: see {out / 'slurm'}, then run again"
        )


def _child(
    spec: Spec,
    out: Path,
    device: str,
    until: str,
    lanes: int | None,
    share: slice,
    threads: int | None,
    level: int,
) -> None:
    log_to_stderr(level)
    if threads:
        torch.set_num_threads(threads)
    work(spec, out, find_devices(device)[0], until, lanes, share)
