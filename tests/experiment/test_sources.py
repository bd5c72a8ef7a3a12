import numpy as np
import pytest
import torch
from PIL import Image
from scipy.stats import kstest, truncnorm

from diffint.experiment import draw_latents, render, run
from diffint.experiment.scenes import SCENES


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("matched", [True, False])
@pytest.mark.parametrize("d", [2, 10, 100])
def test_a_scenes_jacobian_has_rank_d(scene, matched, d):
    nudges = 1e-6 * torch.eye(128, dtype=torch.float64)[-d:]
    for z in draw_latents(2, d, seed=d, matched=matched).double():
        jacobian = (render(scene, z + nudges) - render(scene, z - nudges)).flatten(1)
        singular = torch.linalg.svdvals(jacobian)
        assert singular[d - 1] / singular[0] > 1e-3


@pytest.mark.parametrize("scene", SCENES)
def test_scenes_are_images_and_the_same_on_every_device(scene, device):
    latents = draw_latents(8, 10)
    images = render(scene, latents.to(device), size=14)
    assert images.shape == (8, 3, 14, 14)
    assert 0 <= images.min() < images.max() <= 1
    expected = render(scene, latents.double(), size=14).float()
    torch.testing.assert_close(images.cpu(), expected, atol=1e-4, rtol=0)


def test_latents_follow_the_papers_recipe():
    latents = draw_latents(2000, 10, matched=False)
    assert not latents[:, :118].any()
    assert kstest(latents[:, 118:].flatten(), truncnorm(-2, 2).cdf).statistic < 0.015
    variances = [draw_latents(2000, d).var(0).sum().item() for d in (10, 100)]
    assert variances[0] == pytest.approx(variances[1], rel=0.04)


def test_a_sorted_file_is_shuffled_unclipped_and_reread_when_it_changes(tiny, tmp_path):
    points = np.linspace(5, 6, 400)[:, None] * np.ones(3)
    spec = tiny(
        source="file",
        path=str(tmp_path / "x.npy"),
        model="empirical",
        metrics=["w1"],
        sampling_steps=100,
    )
    distances = []
    for scale in (1, 4):
        np.save(tmp_path / "x.npy", scale * points)
        distances += run(spec, tmp_path / "out").table["value"].tolist()
    # Unshuffled, training and held-out points would lie 1.2 apart.
    assert distances[0] < 0.35
    assert distances[1] > 2 * distances[0]


def test_a_folder_of_grey_images_takes_the_image_path(tiny, tmp_path):
    (folder := tmp_path / "images").mkdir()
    for i, pixels in enumerate(
        np.random.default_rng(0).integers(0, 256, (24, 8, 8), dtype=np.uint8)
    ):
        Image.fromarray(pixels).save(folder / f"{i}.png")
    sizes = {"n": 16, "pool": 16, "held_out": 8, "reference": 8}
    table = run(tiny(source="file", path=str(folder), **sizes), tmp_path / "out").table
    assert (table["D"] == 64).all()
    assert table.set_index("metric").loc["fd-random", "value"] > 0
