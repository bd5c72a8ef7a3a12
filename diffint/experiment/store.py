"""Stages on disk: written whole or not at all, and checked whenever they are read."""

import hashlib
import json
import logging
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy
import safetensors
import safetensors.torch
import scipy
import torch
from filelock import FileLock, Timeout
from torch import Tensor

import diffint
from diffint import lanes
from diffint.experiment.cell import digest
from diffint.files import write_whole

FORMAT = 1
CHECKPOINT_SECONDS = 30.0
LOCK_POLL_SECONDS = 0.05
type Arrays = dict[str, Tensor]
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stage:
    """One stored step of a cell. Its key changes whenever its result could."""

    kind: str
    version: int
    fields: dict[str, Any]
    parents: tuple["Stage", ...] = ()

    @cached_property
    def key(self) -> str:
        parents = [parent.key for parent in self.parents]
        return f"{self.kind}-{digest([self.version, self.fields, parents])}"


class Store:
    """The stages of a run folder. Several processes may share it."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        self.folder, self.device = folder / "stages", device
        self.writes, self._nested_seconds = 0, 0.0

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"

    @contextmanager
    def lock(self, key: str, blocking: bool = True) -> Iterator[None]:
        """The system releases it when its holder dies. Unless `blocking`, may raise `Timeout`."""
        lock = FileLock(self.folder / "locks" / key)
        while not lock.is_locked:
            try:
                lock.acquire(blocking=False)
            except Timeout:
                if not blocking:
                    raise
                with lanes.aside():  # the holder may be a lane that needs its turn to finish
                    time.sleep(LOCK_POLL_SECONDS)
        try:
            yield
        finally:
            lock.release()

    def get(self, stage: Stage, make: Callable[[], Arrays]) -> Arrays:
        """The stage's arrays, on the CPU: read if stored intact, made and stored if not."""
        with self.lock(stage.key):
            if (arrays := self.read(stage.key)) is not None:
                return arrays
            outer, self._nested_seconds, start = self._nested_seconds, 0.0, time.perf_counter()
            arrays = {name: value.detach().cpu() for name, value in make().items()}
            seconds = time.perf_counter() - start
            # A stage's time leaves out the stages that it had to make first.
            own, self._nested_seconds = seconds - self._nested_seconds, outer + seconds
            self.write(stage.key, arrays, {"fields": stage.fields, "seconds": round(own, 3)})
            return arrays

    def write(self, key: str, arrays: Arrays, notes: dict[str, Any]) -> None:
        arrays = {name: value.detach().cpu().contiguous().clone() for name, value in arrays.items()}
        notes = notes | {"format": FORMAT, "machine": machine(self.device), "sum": checksum(arrays)}
        write_whole(self.path(key), safetensors.torch.save(arrays, {"notes": json.dumps(notes)}))
        self.writes += 1

    def read(self, key: str) -> Arrays | None:
        """None if the file is missing or damaged."""
        if not self.path(key).exists():
            return None
        if notes := self.notes(key):
            arrays = safetensors.torch.load(self.path(key).read_bytes())
            if checksum(arrays) == notes.get("sum"):
                return arrays
        log.warning("%s is damaged and will not be used", self.path(key))
        return None

    def notes(self, key: str) -> dict[str, Any] | None:
        """What a stage records about how it was made; None if it cannot be read."""
        try:
            with safetensors.safe_open(self.path(key), "pt") as file:
                return json.loads(file.metadata()["notes"])
        except (FileNotFoundError, safetensors.SafetensorError, KeyError, TypeError, ValueError):
            return None


class StoredCheckpoint:
    """A training run's state, saved every half minute beside the stage that it will become."""

    def __init__(self, store: Store, stage: Stage) -> None:
        self.store, self.key, self.saved_at = store, f"partial-{stage.key}", time.monotonic()

    def load(self) -> Arrays | None:
        return self.store.read(self.key)

    def offer(self, snapshot: Callable[[], Arrays]) -> None:
        if time.monotonic() - self.saved_at >= CHECKPOINT_SECONDS:
            self.store.write(self.key, snapshot(), {})
            self.saved_at = time.monotonic()

    def discard(self) -> None:
        self.store.path(self.key).unlink(missing_ok=True)


def checksum(arrays: Arrays) -> str:
    """Covers names, types, shapes and values."""
    total = hashlib.sha256()
    for name, value in sorted(arrays.items()):
        total.update(f"{name} {value.dtype} {tuple(value.shape)}".encode())
        total.update(value.contiguous().numpy().reshape(-1).data)
    return total.hexdigest()


def machine(device: torch.device) -> dict[str, Any]:
    """The hardware and versions that a stage was made with."""
    if device.type == "cuda":
        hardware = torch.cuda.get_device_name(device)
    else:
        vectors = torch.backends.cpu.get_cpu_capability()
        hardware = f"{device.type.upper()} ({platform.machine()}, {vectors})"
    versions = {
        module.__name__: str(module.__version__) for module in (diffint, torch, numpy, scipy)
    }
    return {
        "hardware": hardware,
        "threads": torch.get_num_threads(),
        "python": platform.python_version(),
    } | versions
