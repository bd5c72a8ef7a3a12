import pytest

from diffint.experiment import load_spec, run
from diffint.experiment.spec import PROFILES, parse_overrides


def test_paper_profile_is_section_2():
    cells = [cell for cell in load_spec("paper").cells() if cell.model == "unet"]
    assert len(cells) == 3 * 2 * 10 * 10
    assert {cell.n: cell.training_steps for cell in cells if cell.n in (1000, 10_000)} == {
        1000: 750,
        10_000: 7800,
    }
    assert sum(cell.training_steps for cell in cells) == pytest.approx(2.57e6, rel=0.005)
    protocol = {
        "pool": 10_000, "held_out": 1000, "size": 28, "latents": "zeroed", "schedule": "ddpm",
        "loss": "ddpm", "batch_size": 64, "learning_rate": 1e-4, "anneal": False,
        "precondition": False, "attention": (1,), "method": "ancestral", "sampling_steps": None,
        "samples": 256, "reference": 256,
    }  # fmt: skip
    assert all(cell.pick(*protocol) == protocol and cell.metrics[0] == "fid" for cell in cells)


@pytest.mark.parametrize("name", PROFILES)
def test_every_profile_has_the_floor_and_both_baselines(name):
    assert {cell.model for cell in load_spec(name).cells()} > {"fresh", "resample", "gaussian"}


def test_a_file_extends_a_profile_and_overrides_hold_in_every_grid(tmp_path):
    text = 'profile = "quick"\nsource = "hills"\n[[also]]\nvariant = "short"\nsteps = 7\n'
    (path := tmp_path / "mine.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    cells = load_spec(path, parse_overrides(["n=[512]", "d = 5", "latents=zeroed"])).cells()
    assert {(cell.source, cell.d, cell.n, cell.latents) for cell in cells} == {
        ("hills", 5, 512, "zeroed")
    }
    assert {cell.variant: cell.training_steps for cell in cells if cell.model == "relu"} == {
        "main": 256,
        "short": 7,
    }


def test_epochs_replace_a_profiles_steps():
    assert load_spec("smoke", {"epochs": 3}).cells()[0].training_steps == 6


def test_two_cells_cannot_share_a_label(tmp_path):
    (path := tmp_path / "clash.toml").write_text('profile = "smoke"\n[[also]]\nsteps = 7\n')
    with pytest.raises(ValueError, match="its own variant"):
        load_spec(path).cells()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"epocs": 3}, "'epocs': did you mean 'epochs'"),
        ({"d": 129}, "d=129 is above the generator's 128 latents"),
        ({"n": 257}, "n=257 is above the data"),
        ({"n": []}, "n is an empty list"),
        ({"n": 2.5}, "n: input should be a valid integer"),
        ({"repeats": 0}, "repeats must"),
        ({"repeats": 10**9}, "the limit is 100,000"),
        ({"source": "bubles"}, "source must be one of"),
        ({"metrics": ["FID"]}, "metrics has 'FID'"),
        ({"model": "fresh", "samples": 100}, "held_out=128 is too few"),
        ({"model": "unet", "widths": [12]}, "multiples of 8"),
        ({"model": "unet", "attention": [4]}, "attention must"),
        ({"delta0": 9.0}, "delta0 must be below T"),
        ({"source": "sphere"}, "needs images"),
        ({"source": "file"}, "needs path"),
        ({"source": "biggan-goldfish", "weights": "nowhere"}, "missing weights"),
        ({"metrics": ["fid"], "weights": "nowhere"}, "missing weights"),
        ({"pool": 10**12}, "GB is free"),
    ],
)
def test_a_bad_spec_is_refused_before_any_work(changes, cause, tiny, tmp_path):
    with pytest.raises(ValueError, match=cause):
        run(tiny(**changes), tmp_path / "out")
    assert not (tmp_path / "out").exists()
