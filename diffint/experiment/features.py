"""The three networks whose features images are compared in. None stands in for another."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from unittest import mock

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, interpolate
from torch.nn.utils import fuse_conv_bn_eval

from diffint.arguments import Array, as_points, count, one_of
from diffint.diffusion.networks import seeded_initialisation
from diffint.diffusion.precision import exact_convolutions, mixed_precision
from diffint.experiment.weights import REFERENCE_INCEPTION, TORCHVISION_INCEPTION
from diffint.progress import progress_bar

WEIGHTS = {"reference": REFERENCE_INCEPTION, "inception": TORCHVISION_INCEPTION, "random": None}
STEM = 3


class FeatureNetwork:
    """Maps (n, 1 or 3, H, W) images in [0, 1] to float32 features, on the images' device.

    Args:
        name: ``"reference"``, pytorch-fid's Inception, which defines FID; ``"inception"``,
            torchvision's; or ``"random"``, a small fixed network that needs no download.
        weights: A folder that holds the weights, in place of a download.
        rehearsal: Accept weights other than the published ones.
        bfloat16: Run Inception past its first layers in bfloat16, where that is faster.

    >>> FeatureNetwork("random")(torch.zeros(2, 3, 28, 28)).shape
    torch.Size([2, 128])
    """

    def __init__(
        self, name: str, weights: str | None = None, rehearsal: bool = False, bfloat16: bool = False
    ) -> None:
        self.name, file = name, WEIGHTS[one_of("name", name, WEIGHTS)]
        found = file.verified(weights, rehearsal) if file else None
        self.path, self.checksum = found and found[0], found and found[1]
        self.bfloat16 = bfloat16 and file is not None

    @torch.no_grad()
    def __call__(self, images: Array, batch_size: int | None = None) -> Tensor:
        pixels = as_points("images", images).float()
        if pixels.ndim != 4 or pixels.shape[1] not in (1, 3):
            raise ValueError(f"images must have shape (n, 1 or 3, H, W), got {tuple(pixels.shape)}")
        if pixels.min() < 0 or pixels.max() > 1:
            raise ValueError(
                f"images must lie in [0, 1], got values from {pixels.min():g} to {pixels.max():g}"
            )
        network, features = _load(self.name, self.path, self.checksum, pixels.device), []
        # On a CPU, small batches keep Inception's activations in the cache.
        size = count("batch_size", batch_size or (4 if pixels.is_cpu and self.path else 64))
        with exact_convolutions(), progress_bar("features", len(pixels)) as bar:
            for batch in pixels.expand(-1, 3, -1, -1).split(size):
                with mixed_precision(pixels.device, self.bfloat16):
                    rows = network(batch.contiguous(memory_format=torch.channels_last))
                features.append(rows.float())
                bar.update(len(batch))
        return torch.cat(features)

    def __repr__(self) -> str:
        return f"FeatureNetwork({self.name!r})"


@lru_cache(maxsize=3)
def _load(
    name: str, path: Path | None, checksum: str | None, device: torch.device
) -> Callable[[Tensor], Tensor]:
    if path is None:
        return _random_network(device)
    with seeded_initialisation(0):
        model = _reference_inception(path) if name == "reference" else _torchvision_inception(path)
    for layer in list(model.eval().modules()):
        if isinstance(conv := getattr(layer, "conv", None), nn.Conv2d):
            layer.conv, layer.bn = fuse_conv_bn_eval(conv, layer.bn), nn.Identity()  # type: ignore[arg-type]
    # Most of bfloat16's error in the features arises in the stem, so that is never rounded.
    for conv in [layer for layer in model.modules() if isinstance(layer, nn.Conv2d)][:STEM]:
        conv.forward = torch.autocast(device.type, enabled=False)(conv.forward)  # type: ignore[method-assign]
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if name == "reference":
        return lambda images: model(images)[0].flatten(1)
    # These weights were ported from TensorFlow, and take [−1, 1] as the reference ones do.
    return lambda images: model(2 * interpolate(images, 299, mode="bilinear") - 1)


def _reference_inception(path: Path) -> nn.Module:
    from pytorch_fid import inception

    # pytorch-fid has no argument for its weights, and always goes to its own address.
    state = torch.load(path, "cpu", weights_only=True)
    with mock.patch.object(inception, "load_state_dict_from_url", return_value=state):
        return inception.InceptionV3()


def _torchvision_inception(path: Path) -> nn.Module:
    from torchvision.models import inception_v3

    model = inception_v3(weights=None, aux_logits=False, init_weights=False)
    model.load_state_dict(safetensors.torch.load_file(path))
    model.fc = nn.Identity()
    return model


def _random_network(device: torch.device) -> Callable[[Tensor], Tensor]:
    """Two layers of random 3 × 3 filters, and each filter's mean response.

    Deeper layers see where things are, which varies so much between images that the bias of a
    small sample hides the differences between models.
    """
    rng = np.random.default_rng(0)
    first, second = (
        torch.tensor(rng.normal(size=(64, inputs, 3, 3)) * (2 / (9 * inputs)) ** 0.5)
        .float()
        .to(device)
        for inputs in (3, 64)
    )

    def network(images: Tensor) -> Tensor:
        fine = conv2d(2 * images - 1, first, padding=1).relu()
        coarse = conv2d(fine, second, stride=2, padding=1).relu()
        # The factor brings distances to about the size of FID's.
        return 50 * torch.cat([fine.mean((2, 3)), coarse.mean((2, 3))], dim=1)

    return network
