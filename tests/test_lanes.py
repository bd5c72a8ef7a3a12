import threading
import time
from types import SimpleNamespace

import pytest
import torch

from diffint import lanes

CPU = torch.device("cpu")


def test_lanes_overlap_only_when_they_step_aside():
    everyone, inside, seen = threading.Barrier(3, timeout=30), [], []

    def alone():
        inside.append(1)
        time.sleep(0.01)
        seen.append(len(inside))
        inside.pop()

    def job():
        alone()
        with lanes.aside():
            everyone.wait()
            with lanes.turn():
                alone()
            everyone.wait()
        alone()

    lanes.side_by_side(job, 3, CPU)
    assert seen == [1] * 9


def test_an_error_in_one_lane_stops_the_others_and_is_the_one_raised():
    roles, finished = ["fails", "loops", "loops"], []

    def job():
        if roles.pop() == "fails":
            raise OSError("no room")
        with lanes.aside():
            for _ in range(2000):
                lanes.leave_if_stopped()
                time.sleep(0.01)
        finished.append(1)

    with pytest.raises(OSError, match="no room"):
        lanes.side_by_side(job, 3, CPU)
    assert not finished


@pytest.mark.parametrize(("gigabytes", "expected"), [(8, 1), (15.8, 1), (42, 3), (85, 6), (150, 6)])
def test_only_a_large_gpu_gets_several_lanes(gigabytes, expected, monkeypatch):
    card = SimpleNamespace(total_memory=gigabytes * 1e9)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    assert (lanes.default_lanes(torch.device("cuda")), lanes.default_lanes(CPU)) == (expected, 1)
