import copy

import pytest
import torch

import diffint as di
from diffint.diffusion import LearnedScore, image_predictor
from diffint.diffusion.image_predictor import ImagePredictor
from diffint.diffusion.unet import Attention, ResidualBlock, UNet
from diffint.experiment import draw_latents, render


def test_levels_are_28_14_7_and_4_with_attention_at_14_and_the_middle():
    unet, sides = UNet(widths=(8, 8, 16, 16)), {ResidualBlock: set(), Attention: set()}
    for layer in unet.modules():
        if (seen := sides.get(type(layer))) is not None:
            layer.register_forward_hook(lambda _, __, out, seen=seen: seen.add(out.shape[-1]))
    assert unet(torch.zeros(2, 3, 28, 28), torch.zeros(2)).shape == (2, 3, 28, 28)
    assert sides == {ResidualBlock: {28, 14, 7, 4}, Attention: {14, 4}}


def test_unet_computes_what_diffusers_does_with_the_same_weights():
    diffusers = pytest.importorskip("diffusers")
    theirs = diffusers.UNet2DModel(
        block_out_channels=(8, 16, 24),
        down_block_types=("DownBlock2D", "AttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "AttnUpBlock2D", "UpBlock2D"),
        norm_num_groups=8,
        attention_head_dim=None,
    )
    images, timesteps = render("glass", draw_latents(2, 10), 16), torch.tensor([3.0, 900.0])
    ours = UNet(widths=(8, 16, 24))

    def layers_in_order_of_use(model):
        used = []
        leaves = [layer for layer in model.modules() if list(layer.parameters(recurse=False))]
        hooks = [
            layer.register_forward_hook(lambda layer, *_: used.append(layer)) for layer in leaves
        ]
        model(images, timesteps)
        for hook in hooks:
            hook.remove()
        return used

    # Ours fuses the query, key and value maps, and takes each shortcut a little earlier.
    def kind(layer):
        return getattr(layer, "kernel_size", type(layer).__name__)

    sources = layers_in_order_of_use(theirs)
    for layer in layers_in_order_of_use(ours):
        alike = [source for source in sources if kind(source) == kind(layer)]
        parts = alike[: len(layer.weight) // len(alike[0].weight)]
        layer.load_state_dict(
            {key: torch.cat([getattr(p, key) for p in parts]) for key in ("weight", "bias")}
        )
        sources = [source for source in sources if source not in parts]
    assert not sources
    torch.testing.assert_close(
        ours(images, timesteps), theirs(images, timesteps).sample, atol=1e-4, rtol=0
    )


def scrambled(module):
    """A new UNet's last layer is zero, which would hide any fault before it."""
    stream = torch.Generator().manual_seed(0)
    for parameter in module.requires_grad_(False).parameters():
        parameter += 0.05 * torch.randn(parameter.shape, generator=stream)
    return module


@pytest.mark.parametrize("shape", [(28, 28), (16, 8), (7, 12), (1, 1)])
def test_a_frozen_unet_computes_the_same(shape):
    unet = scrambled(UNet(widths=(8, 16, 16, 24))).double()
    images = torch.randn(3, 3, *shape, generator=torch.Generator().manual_seed(1)).double()
    times = torch.tensor([1.0, 50.0, 900.0]).double()
    torch.testing.assert_close(unet.frozen(torch.float64)(images, times), unet(images, times))


@pytest.mark.parametrize("corrects", [False, True])
def test_sampling_predicts_what_training_does_and_leaves_the_weights(corrects, monkeypatch):
    monkeypatch.setattr(image_predictor, "CACHED_NUMBERS", 3 * 8 * 8 * 8)  # three images a block
    images = render("hills", draw_latents(7, 10), 8)
    gaussian = di.GaussianScore.fit(images, di.OU()) if corrects else None
    predictor = scrambled(ImagePredictor((3, 8, 8), gaussian, (8, 16), (1,), 1, seed=0))
    arguments = images.flatten(1), *torch.linspace(0.1, 0.9, 21).view(3, 7, 1)
    expected, weights = predictor(*arguments), copy.deepcopy(predictor.state_dict())
    with torch.no_grad():
        found = predictor.for_loops()(*arguments)
    assert (found - expected).norm() < 0.03 * expected.norm()  # bfloat16, where that is fast
    torch.testing.assert_close(predictor.state_dict(), weights, atol=0, rtol=0)


def test_a_unet_trains_the_same_under_a_callers_no_grad():
    images, ou = render("hills", draw_latents(8, 10), 8), di.OU.ddpm(100, 1e-3, 0.2)
    options = {"loss": "ddpm", "draws": None, "batch_size": 8, "anneal": False, "steps": 3}

    def losses():
        score = LearnedScore(ImagePredictor((3, 8, 8), None, (8, 16), (), 1, seed=0), ou, images)
        return score.fit(images, ou.grid, learning_rate=1e-3, seed=0, **options).losses

    assert torch.equal(torch.no_grad()(losses)(), losses())


def test_a_narrow_unet_gives_back_eight_images_in_their_own_range(device):
    images, ou = render("bubbles", draw_latents(8, 100), 8).to(device), di.OU.ddpm(100, 1e-3, 0.2)
    score = LearnedScore(ImagePredictor((3, 8, 8), None, (16, 32), (), 1, seed=0), ou, images)
    options = {
        "loss": "ddpm",
        "draws": None,
        "batch_size": 16,
        "learning_rate": 5e-3,
        "anneal": True,
    }
    score.fit(images, ou.grid, 1000, seed=0, **options)
    samples = di.sample(score, ou.grid, 48, method="ancestral")
    distances, nearest = torch.cdist(samples.flatten(1), images.flatten(1)).min(1)
    assert distances.median() < 0.25 * torch.pdist(images.flatten(1)).min()
    assert len(nearest.unique()) >= 6
    assert samples.mean().item() == pytest.approx(images.mean().item(), abs=0.03)


@pytest.mark.parametrize("n", [20, 100])
def test_an_untrained_correction_leaves_the_gaussian_score(n, device):
    images, ou = render("hills", draw_latents(n, 100), 4).to(device), di.OU.ddpm()
    gaussian = di.GaussianScore.fit(images, ou)
    score = LearnedScore(ImagePredictor((3, 4, 4), gaussian, (8,), (), 1, seed=0), ou, images)
    x = ou.noise(images, 0.1)
    torch.testing.assert_close(score.to(device)(x, 0.1), gaussian(x, 0.1), atol=1e-3, rtol=1e-3)
