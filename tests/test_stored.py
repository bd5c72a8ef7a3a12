"""The results in data/ are the ones that their specs and today's code give."""

from pathlib import Path

import pytest

from diffint.experiment import load_spec, read_results, run
from diffint.experiment.spec import Spec
from diffint.experiment.stages import Stages

DATA = Path(__file__).parents[1] / "data"
STUDIES = ["scenes", "controls", "unet", "natural"]


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_is_whole_and_was_made_by_its_spec(name):
    spec, record = load_spec(DATA / name / "spec.toml"), read_results(DATA / name).record
    assert record["spec"]["grids"] == spec.grids
    assert (record["finished"], record["failures"]) == (len(spec.cells()), [])


@pytest.mark.parametrize("name", ["quick", "controls"])
def test_stored_stages_keep_their_names(name):
    """If they did not, a run folder from an earlier version would start again from nothing."""
    record = read_results(DATA / name).record
    grids = [grid | {"metrics": ["w2"]} for grid in record["spec"]["grids"]]
    stages = {Stages(cell).sample.key for cell in Spec(name, grids).cells()}
    assert record["samples"]
    assert {cell["stage"] for cell in record["samples"]} <= stages


def test_a_remade_cell_agrees_within_the_spread_of_the_repeats(tmp_path):
    cell = {"source": "bubbles", "d": 10, "n": 1000, "model": "relu"}
    metrics = ["fd-random", "w2", "denoising-loss", "memorisation"]
    spec = load_spec(DATA / "scenes/spec.toml", cell | {"repeats": 1, "metrics": metrics})
    remade = run(spec, tmp_path, device="cpu").table.set_index("metric")["value"]
    stored = read_results(DATA / "scenes").table
    stored = stored[(stored[list(cell)] == list(cell.values())).all(axis=1)]
    for metric in metrics:
        repeats = stored[stored["metric"] == metric].set_index("repeat")["value"]
        assert abs(remade[metric] - repeats[0]) < repeats.std(), metric


def test_the_stored_results_are_under_10_mb():
    assert sum(path.stat().st_size for path in DATA.rglob("*")) < 10_000_000
