import os
import subprocess
import sys

import pandas as pd
import pytest
import torch

from diffint.cli import main

SMALL = ["--set", "d=10", "--set", "n=128", "--set", "size=8"]


@pytest.fixture
def diffint(monkeypatch, capsys, tmp_path):
    """Runs the command in a fresh folder, and returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["diffint", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return call


def test_help_and_import_load_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "diffint", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"torch", "numpy", "matplotlib", "IPython", "pandas"}


def test_run_writes_results_and_a_report_in_which_text_stays_text(diffint, tmp_path):
    assert diffint("run", "smoke", *SMALL, "--set", "variant=<script>$x^{$</script>")[0] == 0
    out = tmp_path / "runs/smoke"
    columns = ["source", "d", "D", "n", "model", "variant", "repeat", "steps", "metric", "value"]
    assert pd.read_csv(out / "results.csv").columns.tolist()[:10] == columns
    page = (out / "report.html").read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert 'src="http' not in page
    (out / "figure-1.pdf").unlink()
    assert diffint("report", str(out))[0] == 0
    assert (out / "figure-1.pdf").read_bytes().startswith(b"%PDF")
    assert (out / "figure-1.png").read_bytes().startswith(b"\x89PNG")


def test_dry_run_lists_cells_estimates_time_and_writes_nothing(diffint, tmp_path):
    status, output, _ = diffint("run", "smoke", *SMALL, "--dry-run")
    assert status == 0
    assert "bubbles relu main d=10 n=128 repeat=0 steps=100\n" in output
    assert "4 cells, 100 training steps" in output
    assert ", fit " in output
    assert not list(tmp_path.iterdir())


def test_a_diverged_cell_sets_the_exit_status(diffint):
    status, _, errors = diffint(
        "run", "smoke", *SMALL, "--set", "learning_rate=1e30", "--set", "metrics=[w2]"
    )
    assert status == 1
    assert "failed: bubbles relu" in errors


@pytest.mark.skipif(os.name != "posix", reason="needs a shell script")
@pytest.mark.parametrize(
    ("programs", "cause"), [((), "slurm cluster"), (("srun", "sbatch"), "invalid partition")]
)
def test_a_refusal_from_slurm_is_no_traceback(programs, cause, diffint, tmp_path, monkeypatch):
    pytest.importorskip("submitit")
    for name in programs:
        (tmp_path / name).write_text("#!/bin/sh\necho invalid partition >&2\nexit 1\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    status, _, errors = diffint(
        "run", "smoke", *SMALL, "--slurm-jobs", "2", "--slurm", "setup=module load cuda"
    )
    assert status == 1
    assert errors.splitlines()[-1].startswith("diffint: ")
    assert cause in errors.splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "quik"], "neither a file nor a profile"),
        (["run", "smoke", "--set", "epocs=2"], "did you mean 'epochs'"),
        (["run", "smoke", "--set", "epochs"], "key=value"),
        (["run", "smoke", "--until", "end"], "until must"),
        (
            ["run", "smoke", "--device", "cuda:99" if torch.cuda.is_available() else "cuda"],
            "not available",
        ),
        (["report", "."], "not a run folder"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(arguments, cause, diffint, tmp_path):
    status, _, errors = diffint(*arguments)
    assert (status, errors.count("\n")) == (2, 1)
    assert cause in errors
    assert not list(tmp_path.iterdir())
