"""The real BigGAN, pytorch-fid and diffusers classes, with random weights from a folder."""

import json
from unittest import mock

import pytest
import safetensors.torch
import torch
from pytorch_fid import inception
from torchvision.models import inception_v3

from diffint.diffusion import precision
from diffint.experiment import FeatureNetwork, draw_latents, generators, load_spec, render, run
from diffint.experiment import weights as published
from diffint.report.sweep import write_report

biggan = pytest.importorskip("pytorch_pretrained_biggan")
IMAGES = render("hills", draw_latents(3, 10))


def calibrated(model):
    """Random weights give features near 1e-8 until batch norm has seen some images."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model.train()(2 * torch.nn.functional.interpolate(IMAGES, 299, mode="bilinear") - 1)
    return model.eval()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    (folder / "biggan-deep-128").mkdir()
    (folder / "inception_v3.tv_in1k").mkdir()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        config = biggan.BigGANConfig(channel_width=4)
        model = biggan.BigGAN(config)
        # The library leaves these two uninitialised.
        model.generator.bn.weight.data.fill_(1)
        model.generator.bn.bias.data.fill_(0)
        for _ in range(3):
            model(torch.randn(1, 128), torch.eye(1000)[:1], 1.0)
        with (
            mock.patch.object(inception, "load_state_dict_from_url"),
            mock.patch.object(torch.nn.Module, "load_state_dict"),
        ):
            reference = calibrated(inception.fid_inception_v3())
        torchvisions = calibrated(inception_v3(aux_logits=False, init_weights=False))
    (folder / published.BIGGAN_CONFIG.name).write_text(config.to_json_string())
    torch.save(model.state_dict(), folder / published.BIGGAN_MODEL.name)
    torch.save(reference.state_dict(), folder / published.REFERENCE_INCEPTION.name)
    safetensors.torch.save_file(
        torchvisions.state_dict(), folder / published.TORCHVISION_INCEPTION.name
    )
    return folder


def small_paper(folder, **changes):
    sizes = {"n": 4, "repeats": 1, "pool": 4, "held_out": 4, "samples": 2, "reference": 2, "d": 10}
    training = {
        "widths": [8, 8, 8, 8],
        "blocks": 1,
        "epochs": 2,
        "batch_size": 2,
        "sampling_steps": 3,
        "compile": False,
    }
    return load_spec("paper", sizes | training | {"weights": str(folder)} | changes)


def test_the_paper_profile_runs_and_is_marked_as_no_result(folder, tmp_path, device):
    results = run(small_paper(folder, rehearsal=True), tmp_path, device=device.type)
    table = results.table
    assert (results.record["finished"], set(table["status"])) == (12, {"rehearsal"})
    assert table["metric"].str.startswith("rehearsal-").all()
    floors = table.query("model == 'fresh' and metric == 'rehearsal-fid'")["value"]
    assert floors.nunique() == 3
    assert (floors > 0).all()
    assert "not a result" in write_report(tmp_path).read_text()


@pytest.mark.parametrize(
    ("changes", "cause"), [({}, "never trained"), ({"source": "hills"}, "not the published file")]
)
def test_random_weights_are_refused_by_default(changes, cause, folder, tmp_path):
    with pytest.raises(ValueError, match=cause):
        run(small_paper(folder, **changes), tmp_path)


def test_incomplete_biggan_weights_are_an_error(folder, tmp_path):
    state = torch.load(folder / published.BIGGAN_MODEL.name)
    del state["embeddings.weight"]
    torch.save(state, tmp_path / "part.bin")
    with pytest.raises(ValueError, match=r"lacks 1, such as embeddings\.weight"):
        generators.load_biggan(folder / published.BIGGAN_CONFIG.name, tmp_path / "part.bin", True)


def test_biggan_forbids_cudas_rounded_convolutions():
    allowed = []
    model = mock.Mock()
    model.to.return_value = lambda z, *_: allowed.append(torch.backends.cudnn.allow_tf32) or z
    generators.biggan(model, "goldfish")(draw_latents(1, 10))
    assert allowed == [False]


def test_a_failed_download_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.hub, "get_dir", lambda: str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", mock.Mock(side_effect=OSError))
    with pytest.raises(ValueError, match=r"missing weights.*set weights=DIR"):
        FeatureNetwork("reference")


def test_reference_features_are_pytorch_fids(folder, device, monkeypatch):
    state = torch.load(folder / published.REFERENCE_INCEPTION.name)
    ours = FeatureNetwork("reference", str(folder), rehearsal=True)(IMAGES.to(device))
    monkeypatch.setattr(inception, "load_state_dict_from_url", lambda *_, **__: state)
    theirs = inception.InceptionV3().eval()(IMAGES)[0].flatten(1)
    assert (ours.cpu() - theirs).norm() < 2e-3 * theirs.norm()


@pytest.mark.parametrize("name", ["reference", "inception", "random"])
def test_features_ignore_the_batch_size_and_refuse_a_wrong_range(name, folder, device):
    network, images = FeatureNetwork(name, str(folder), rehearsal=True), IMAGES.to(device)
    apart, together = network(images, batch_size=1), network(images, batch_size=3)
    assert (apart - together).norm() < 2e-3 * (together[0] - together[1]).norm()
    for wrong in (2 * images - 1, 255 * images):
        with pytest.raises(ValueError, match=r"must lie in \[0, 1\]"):
            network(wrong)


def test_bfloat16_spares_inceptions_stem(folder, monkeypatch):
    monkeypatch.setattr(precision, "has_fast_bfloat16", lambda _: True)
    seen = []

    def record(layer, _, output):
        if isinstance(layer, torch.nn.Conv2d):
            seen.append(output.dtype)

    with torch.nn.modules.module.register_module_forward_hook(record):
        features = FeatureNetwork("inception", str(folder), True, bfloat16=True)(IMAGES[:1])
    assert seen[:3] == [torch.float32] * 3
    assert (set(seen[3:]), features.dtype) == ({torch.bfloat16}, torch.float32)


def test_cifar_images_are_a_deterministic_function_of_their_latents(tmp_path, device):
    diffusers = pytest.importorskip("diffusers")
    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"]}
    model = diffusers.UNet2DModel(
        32,
        block_out_channels=[8],
        norm_num_groups=4,
        layers_per_block=1,
        add_attention=False,
        **blocks,
    )
    (tmp_path / "config.json").write_text(json.dumps(dict(model.config)))
    safetensors.torch.save_file(model.state_dict(), tmp_path / "model.safetensors")
    generate = generators.cifar(
        generators.load_cifar(tmp_path / "config.json", tmp_path / "model.safetensors"), 10
    )
    latents = draw_latents(2, 10).to(device)
    first, second, again = generate(latents[[0, 1, 0]])
    assert (first - again).norm() < 1e-3 * (first - second).norm()
