"""Several jobs at once on one GPU, each in a thread with its own stream.

A small network's kernels each fill only part of a GPU, so those of several jobs can overlap. But
torch keeps its seeds, precision flags and compiler for the whole process. So lanes take turns, and
step `aside` only to wait or to run a loop that uses none of those.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager

import torch

MOST_LANES, BYTES_PER_LANE = 6, 12e9


class _Lane(threading.local):
    stop: threading.Event | None = None  # None outside a lane
    has_turn = False


_lane, _turn = _Lane(), threading.Lock()


def default_lanes(device: torch.device) -> int:
    """More than one only on a large GPU: a single job fills a small one, or a CPU."""
    if device.type != "cuda":
        return 1
    room = torch.cuda.get_device_properties(device).total_memory // BYTES_PER_LANE
    return int(min(max(room, 1), MOST_LANES))


def side_by_side(job: Callable[[], object], lanes: int, device: torch.device) -> None:
    """Run `job` once in each lane. An error in one, or an interrupt, stops them all."""
    if lanes == 1:
        job()
        return
    stop = threading.Event()

    def lane() -> None:
        _lane.stop = stop
        if device.type == "cuda":
            torch.cuda.set_device(device)
            torch.cuda.set_stream(torch.cuda.Stream())
        with turn():
            job()

    with ThreadPoolExecutor(lanes) as pool:
        try:
            ended, _ = wait([pool.submit(lane) for _ in range(lanes)], return_when=FIRST_EXCEPTION)
        finally:
            stop.set()
    for future in ended:
        future.result()


@contextmanager
def turn(wanted: bool = True) -> Iterator[None]:
    """A context in which other lanes run only what they run `aside`."""
    had = _lane.has_turn
    try:
        _hold(wanted)
        leave_if_stopped()
        yield
    finally:
        _hold(had)


@contextmanager
def aside() -> Iterator[None]:
    """A context in which another lane may have its turn."""
    with turn(False):
        yield


def leave_if_stopped() -> None:
    """Called in loops, so that a lane ends soon after it is told to."""
    if _lane.stop and _lane.stop.is_set():
        raise CancelledError


def _hold(wanted: bool) -> None:
    if _lane.stop and wanted != _lane.has_turn:
        (_turn.acquire if wanted else _turn.release)()
        _lane.has_turn = wanted
