import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter
from itertools import count
from unittest import mock

import pandas as pd
import pytest
import torch

from diffint.diffusion.training import Trainer
from diffint.experiment import launch, pipeline, read_results, run
from diffint.experiment.store import Store
from diffint.experiment.worker import work
from diffint.geometry import simplex


def values(results):
    return results.table.drop(columns="seconds")


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("stages/*.safetensors")}


def remade(folder, before):
    """How many stages of each kind were written since `before`."""
    return Counter(
        name.split("-")[0] for name, time in stamps(folder).items() if before.get(name) != time
    )


def test_every_model_runs_and_is_recorded(tiny, tmp_path, device):
    models = ["relu", "unet", "empirical", "fresh", "resample", "gaussian"]
    spec = tiny(model=models, widths=[8, 8], blocks=1, steps=6, sampling_steps=20)
    results = run(spec, tmp_path, device=device.type)
    table = results.table.set_index(["model", "metric"])
    assert table["value"].notna().all()
    assert (table.loc["resample", "memorisation"]["value"], table.loc["relu", "w2"]["steps"]) == (
        0,
        6,
    )
    assert table.loc["fresh", "memorisation"]["value"] == pytest.approx(1, abs=0.15)
    assert table.loc["empirical", "memorisation"]["value"] < 0.3
    (machine,) = results.record["machines"]
    assert machine["torch"] == torch.__version__
    assert set(machine["seconds"]) == {"data", "gaussian", "fit", "sample", "features", "evaluate"}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, set()),
        ({"variant": "renamed"}, set()),
        ({"metrics": ["w1"]}, {"evaluate"}),
        ({"method": "euler"}, {"sample", "features", "evaluate"}),
        ({"learning_rate": 0.01}, {"fit", "sample", "features", "evaluate"}),
        ({"kappa": 0.2}, {"fit", "sample", "features", "evaluate"}),
        ({"n": 65}, {"gaussian", "fit", "sample", "features", "evaluate"}),
        ({"latents": "zeroed"}, {"data", "gaussian", "fit", "sample", "features", "evaluate"}),
        ({"seed": 1}, {"data", "gaussian", "fit", "sample", "features", "evaluate"}),
    ],
    ids=str,
)
def test_a_change_remakes_just_what_depends_on_it(changes, expected, tiny, tmp_path):
    first = run(tiny(), tmp_path / "a", device="cpu")
    before = stamps(tmp_path / "a")
    second = run(tiny(**changes), tmp_path / "a", device="cpu")
    assert set(remade(tmp_path / "a", before)) == expected
    pd.testing.assert_frame_equal(
        values(second), values(run(tiny(**changes), tmp_path / "b", device="cpu"))
    )
    earlier = [read_results(folder).table for folder in tmp_path.glob("a/earlier/*")]
    assert [table.equals(first.table) for table in earlier] == ([True] if changes else [])


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_run_resumes_mid_training_with_the_same_numbers(tiny, tmp_path, monkeypatch):
    spec = tiny(n=[64, 128], steps=200)
    program = f"""if True:
        import itertools, os, signal
        from diffint.diffusion.training import Trainer
        from diffint.experiment import Spec, run, store
        store.CHECKPOINT_SECONDS, calls, step = 0, itertools.count(), Trainer._step
        die = lambda: os.kill(os.getpid(), signal.SIGKILL)
        Trainer._step = lambda *a: die() if next(calls) == 330 else step(*a)
        run({spec!r}, {str(tmp_path / "a")!r}, device="cpu")"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    steps, step = [], Trainer._step
    monkeypatch.setattr(Trainer, "_step", lambda *arguments: steps.append(1) or step(*arguments))
    resumed = run(spec, tmp_path / "a", device="cpu")
    assert len(steps) == 100
    assert not list(tmp_path.glob("a/stages/partial-*"))
    pd.testing.assert_frame_equal(
        values(resumed), values(run(spec, tmp_path / "b", device="cpu")), check_exact=True
    )


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:-1] + bytes([b[-1] ^ 1])]
)
def test_damaged_stages_are_made_again(damage, tiny, tmp_path, caplog):
    whole = run(tiny(), tmp_path, device="cpu")
    for path in (paths := list(tmp_path.glob("stages/*.safetensors"))):
        path.write_bytes(damage(path.read_bytes()))
    pd.testing.assert_frame_equal(
        values(run(tiny(), tmp_path, device="cpu")), values(whole), check_exact=True
    )
    assert all(f"{path} is damaged" in caplog.text for path in paths)


@pytest.mark.parametrize("room", [1, 4, 5, 9])
def test_a_full_disk_loses_nothing(room, tiny, tmp_path, monkeypatch):
    writes = iter(range(room))

    def fsync(descriptor):
        if next(writes, None) is None:
            os.ftruncate(descriptor, 10)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match="No space left"):
            run(tiny(), tmp_path / "a", device="cpu")
    before = stamps(tmp_path / "a")
    assert len(before) == max(0, room - 2)
    assert not list(tmp_path.rglob("*.tmp"))
    resumed = run(tiny(), tmp_path / "a", device="cpu")
    assert before.items() <= stamps(tmp_path / "a").items()
    pd.testing.assert_frame_equal(
        values(resumed), values(run(tiny(), tmp_path / "b", device="cpu"))
    )


def test_two_processes_share_a_folder_and_split_the_work(tiny, tmp_path, device, capfd, caplog):
    caplog.set_level("INFO", "diffint")
    spec = tiny(n=[64, 128], repeats=3, metrics=["w2"])
    shared = run(spec, tmp_path / "a", device=[device.type] * 2)
    assert Counter(
        line.split("]")[0] for line in capfd.readouterr().err.splitlines() if line.startswith("[")
    ) == Counter(f"[{i}/6" for i in range(1, 7))
    alone = run(spec, tmp_path / "b", device=device.type)
    pd.testing.assert_frame_equal(values(shared), values(alone), rtol=1e-3)


@pytest.mark.parametrize("model", ["relu", "unet"])
def test_lanes_give_the_numbers_of_one_cell_at_a_time(model, tiny, tmp_path, device):
    # The variant shares each network, so that one lane has to wait for another's training.
    spec = tiny(model=[model, "gaussian"], repeats=2, widths=[8, 8], blocks=1, steps=12)
    spec.grids.append(spec.grids[0] | {"variant": "euler", "model": model, "method": "euler"})
    together, alone = (
        values(run(spec, tmp_path / str(lanes), device=device.type, lanes=lanes))
        for lanes in (3, 1)
    )
    pd.testing.assert_frame_equal(together, alone, rtol=1e-3, check_exact=device.type == "cpu")


@pytest.fixture
def interruptible():
    """A shell's background jobs start with Ctrl-C ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.usefixtures("interruptible")
def test_an_interrupt_stops_every_lane_and_the_run_resumes(tiny, tmp_path, monkeypatch):
    spec, calls, step = tiny(repeats=3, steps=400, metrics=["w2"]), count(1), Trainer._step

    def interrupting(*arguments):
        if next(calls) == 500:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return step(*arguments)

    monkeypatch.setattr("diffint.experiment.store.CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Trainer, "_step", interrupting)
    with pytest.raises(KeyboardInterrupt):
        run(spec, tmp_path / "a", device="cpu", lanes=3)
    assert next(calls) < 3 * 400
    assert list(tmp_path.glob("a/stages/partial-*"))
    resumed, whole = (
        values(run(spec, tmp_path / name, device="cpu", lanes=lanes))
        for name, lanes in (("a", 2), ("b", 1))
    )
    pd.testing.assert_frame_equal(resumed, whole, check_exact=True)


def test_lanes_are_halved_until_they_fit_in_memory(tiny, tmp_path, monkeypatch, caplog):
    spec, real = tiny(repeats=3, metrics=["w2"]), pipeline.sample
    whole = values(run(spec, tmp_path / "whole", device="cpu"))

    def only_alone(*arguments, **options):
        if threading.current_thread() is not threading.main_thread():
            raise torch.OutOfMemoryError
        return real(*arguments, **options)

    monkeypatch.setattr(pipeline, "sample", only_alone)
    halved = values(run(spec, tmp_path / "halved", device="cpu", lanes=6))
    pd.testing.assert_frame_equal(halved, whole, check_exact=True)
    assert "no room for 3 cells at once: trying 1" in caplog.text

    monkeypatch.setattr(pipeline, "sample", mock.Mock(side_effect=torch.OutOfMemoryError))
    with pytest.raises(torch.OutOfMemoryError):
        run(spec, tmp_path / "never", device="cpu", lanes=2)


def test_a_diverged_cell_is_recorded_and_the_rest_go_on(tiny, tmp_path):
    results = run(tiny(model=["relu", "gaussian"], learning_rate=1e30, metrics=["w2"]), tmp_path)
    assert results.table["status"].tolist() == ["failed", "done"]
    assert results.table["value"].isna().tolist() == [True, False]
    assert ["diverged" in failure for failure in results.failures] == [True]


def test_unproved_transport_fails_one_metric_and_is_tried_again(tiny, tmp_path, monkeypatch):
    spec = tiny(model=["gaussian", "fresh"], samples=30, reference=41, metrics=["w2", "fd-random"])
    with monkeypatch.context() as patch:
        patch.setattr(simplex, "TOLERANCE", 1e-18)
        results = run(spec, tmp_path, device="cpu")
    assert results.table["status"].tolist() == ["failed", "done"] * 2
    assert results.table["value"].isna().tolist() == [True, False] * 2
    assert ["w2: no plan" in failure for failure in results.failures] == [True, True]
    again = run(spec, tmp_path, device="cpu")
    assert (results.record["finished"], again.record["finished"], again.failures) == (0, 2, [])


def test_a_fault_before_transport_is_not_blamed_on_the_metric(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "sample", mock.Mock(side_effect=RuntimeError("out of memory")))
    with pytest.raises(RuntimeError, match="out of memory"):
        run(tiny(model="empirical", metrics=["w2"]), tmp_path, device="cpu")


def test_samples_alone_are_enough_to_evaluate_elsewhere(tiny, tmp_path, device):
    assert run(tiny(), tmp_path / "a", device=device.type, until="sample").table.empty
    (tmp_path / "b/stages").mkdir(parents=True)
    shutil.copy(next(tmp_path.glob("a/stages/sample-*")), tmp_path / "b/stages")
    elsewhere = run(tiny(), tmp_path / "b", device="cpu")
    assert not list(tmp_path.glob("b/stages/fit-*"))
    pd.testing.assert_frame_equal(
        values(elsewhere), values(run(tiny(), tmp_path / "a", device=device.type)), rtol=1e-3
    )


def test_someone_elses_results_are_not_overwritten(tiny, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(ValueError, match="would be overwritten"):
        run(tiny(), tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(ValueError, match="format 2"):
        read_results(tmp_path)


def test_the_store_keeps_scalars_and_any_memory_layout(tmp_path):
    store = Store(tmp_path, torch.device("cpu"))
    arrays = {"scalar": torch.tensor(0.5), "turned": torch.arange(6).reshape(2, 3).T}
    store.write("key", arrays, {})
    torch.testing.assert_close(store.read("key"), arrays)


def test_the_cut_is_fresh_data_at_full_rank_and_worse_below(tiny, tmp_path, device):
    def distance(**changes):
        spec = tiny(source="sphere", d=2, D=3, n=256, metrics=["w2"], **changes)
        return run(spec, tmp_path, device=device.type).table["value"].item()

    assert distance(model="cut", rank=3) == pytest.approx(distance(model="fresh"), rel=1e-4)
    assert distance(model="cut", rank=1) > distance(model="fresh")


def test_slurm_jobs_share_the_training_equally(tiny, tmp_path, monkeypatch):
    submitit = pytest.importorskip("submitit")
    monkeypatch.setattr(submitit, "SlurmExecutor", submitit.DebugExecutor)
    trained_by_job = []

    def job(spec, out, device, until, lanes, share, *_):
        before = stamps(out)
        work(spec, out, torch.device(device), until, lanes, share)
        trained_by_job.append(remade(out, before)["fit"])

    monkeypatch.setattr(launch, "_child", job)
    results = run(tiny(model=["relu", "fresh"], repeats=2), tmp_path, device="cpu", slurm_jobs=2)
    assert (trained_by_job, results.record["finished"]) == ([1, 1], 4)
