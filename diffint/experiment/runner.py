"""Running a sweep."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from diffint.arguments import count, one_of
from diffint.experiment import launch
from diffint.experiment.folder import publish
from diffint.experiment.preflight import check_disk, disk_needed, find_devices
from diffint.experiment.results import Results, read_results
from diffint.experiment.spec import Spec, load_spec
from diffint.experiment.stages import Stages
from diffint.experiment.store import Store
from diffint.experiment.worker import UNTIL


def run(
    spec: Spec | str | Path,
    out: str | Path,
    *,
    device: str | Sequence[str] = "auto",
    until: str = "evaluate",
    lanes: int | None = None,
    slurm_jobs: int | None = None,
    slurm: Mapping[str, Any] | None = None,
) -> Results:
    """Run a sweep into the folder `out`, reusing every stage that is already stored there.

    Args:
        spec: A profile's name, a TOML file, or the result of :func:`load_spec`.
        out: The run folder.
        device: ``"auto"``, ``"cpu"``, ``"cuda"``, ``"cuda:1"`` or ``"mps"``; or a list, for one
            process each. In a script, several processes need ``if __name__ == "__main__":``.
        until: The last stage: ``"data"``, ``"fit"``, ``"sample"`` or ``"evaluate"``.
        lanes: How many cells each process works on at once. By default, one on a CPU, and on a
            GPU one for each 12 GB of its memory, up to six.
        slurm_jobs: Submit a Slurm array of this many jobs, instead of working here.
        slurm: Options for submitit's ``SlurmExecutor``, such as ``partition`` and ``gres``.

    Returns:
        The results. A cell that diverged, or a distance that could not be proved exact, is
        listed in ``failures``, and does not stop the rest.

    Raises:
        RuntimeError: If Slurm refuses the jobs, or a job or a worker process stops early.

    >>> from tempfile import TemporaryDirectory
    >>> spec = load_spec("smoke", {"d": 10, "n": 64, "model": "gaussian", "size": 8})
    >>> with TemporaryDirectory() as out:
    ...     run(spec, out, device="cpu")
    Results('smoke': 1 of 1 cells finished, 0 failed)
    """
    spec, out = spec if isinstance(spec, Spec) else load_spec(spec), Path(out)
    names = [device] if isinstance(device, str) else list(device)
    one_of("until", until, UNTIL)
    lanes = None if lanes is None else count("lanes", lanes)
    if slurm and slurm_jobs is None:
        raise ValueError("Slurm options need a number of Slurm jobs")
    if not names or (slurm_jobs is not None and len(names) > 1):
        raise ValueError(f"device must name one device or more, and on Slurm just one: {names}")
    devices = (
        [] if slurm_jobs is not None else [found for name in names for found in find_devices(name)]
    )

    plan, store = [Stages(cell) for cell in spec.cells()], Store(out, torch.device("cpu"))
    check_disk(disk_needed(plan, store), out)
    publish(spec, plan, store)
    if slurm_jobs is None:
        launch.on_devices(spec, out, devices, until, lanes)
    else:
        jobs = min(count("slurm_jobs", slurm_jobs), len(plan))
        launch.on_slurm(spec, out, names[0], until, lanes, jobs, slurm or {})
    return read_results(out)
