"""Pretrained image generators, as maps from 128 latents to images in [0, 1]."""

import math
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from scipy.fft import idctn
from torch import Tensor

from diffint.diffusion import OU, CustomScore, sample
from diffint.diffusion.networks import seeded_initialisation
from diffint.diffusion.precision import exact_convolutions, mixed_precision
from diffint.experiment.extras import import_extra
from diffint.experiment.scenes import LATENTS

type Generator = Callable[[Tensor], Tensor]
IMAGENET_CLASSES = {"goldfish": 1, "basenji": 253, "bubble": 971}


@lru_cache(maxsize=1)
def load_biggan(config: Path, weights: Path, rehearsal: bool) -> torch.nn.Module:
    """BigGAN-deep. The library's own loader would let missing weights pass in silence."""
    library = import_extra("biggan")
    with seeded_initialisation(0):
        model = library.BigGAN(library.BigGANConfig.from_json_file(config))
    try:
        state = torch.load(weights, "cpu", weights_only=True)
        missing = model.load_state_dict(state, strict=False).missing_keys
    # torch has several errors for a damaged file.
    except Exception as error:
        raise ValueError(f"{weights} does not hold the weights that {config} describes") from error
    if missing:
        raise ValueError(f"missing weights: {weights} lacks {len(missing)}, such as {missing[0]}")
    if not rehearsal and (model.generator.bn.running_vars == 1).all():
        raise ValueError(f"{weights} was never trained: set rehearsal=true to test with it")
    return model.eval().requires_grad_(False)


def biggan(model: torch.nn.Module, name: str) -> Generator:
    """One ImageNet class, at truncation 1."""

    def generate(latents: Tensor) -> Tensor:
        labels = latents.new_zeros(len(latents), 1000)
        labels[:, IMAGENET_CLASSES[name]] = 1
        with exact_convolutions():
            return (model.to(latents.device)(latents, labels, 1.0) + 1) / 2

    return generate


@lru_cache(maxsize=1)
def load_cifar(config: Path, weights: Path) -> torch.nn.Module:
    """Ho, Jain and Abbeel's CIFAR-10 UNet."""
    unet = import_extra("cifar").UNet2DModel
    with seeded_initialisation(0):
        model = unet.from_config(unet.load_config(config))
    state = safetensors.torch.load_file(weights)
    # The file predates the present names of the attention layers.
    renamed = {
        ".query.": ".to_q.",
        ".key.": ".to_k.",
        ".value.": ".to_v.",
        ".proj_attn.": ".to_out.0.",
    }
    for old, new in renamed.items():
        state = {name.replace(old, new): value for name, value in state.items()}
    model.load_state_dict(state)
    return model.to(memory_format=torch.channels_last).eval().requires_grad_(False)


def cifar(model: torch.nn.Module, d: int, bfloat16: bool = False) -> Generator:
    """Natural images: a fixed noise image, its `d` coarsest waves set by latents, denoised.

    The ODE rule is deterministic, so an image is a smooth function of its latents.
    """
    ou = OU.ddpm()
    grid = ou.grid[[0, 20, 80, 190, 340, 520, 700]]
    waves, background = _coarsest_waves(d)

    def score(x: Tensor, t: float) -> Tensor:
        with mixed_precision(x.device, bfloat16):
            noise = model(x.contiguous(memory_format=torch.channels_last), round(1000 * t) - 1)
        return -noise.sample.to(x) / ou.noise_scale(t)

    def generate(latents: Tensor) -> Tensor:
        model.to(latents.device)
        start = background.to(latents) + (latents @ waves.to(latents)).unflatten(1, (3, 32, 32))
        field = CustomScore(score, ou, (3, 32, 32), latents.dtype, latents.device)
        with exact_convolutions():
            return (sample(field, grid, start=start, method="ode") + 1) / 2

    return generate


def _coarsest_waves(d: int) -> tuple[Tensor, Tensor]:
    """A cosine wave for each latent, the coarsest last, and fixed noise in all but the last d."""
    shape = (3, 32, 32)
    colour, down, across = np.indices(shape).reshape(3, -1)
    # Along the colour axis the first wave is brightness, which carries most of a picture.
    order = np.argsort(np.hypot(down, across) + 2 * (colour > 0), kind="stable")[:LATENTS][::-1]
    units = np.zeros((LATENTS, math.prod(shape)))
    units[np.arange(LATENTS), order] = 1
    rest = np.random.default_rng(0).normal(size=math.prod(shape))
    # Zeroing the waves that are not free would leave a nearly blank picture.
    rest[order[-d:]] = 0
    images = idctn(np.vstack([units, rest]).reshape(-1, *shape), axes=(1, 2, 3), norm="ortho")
    return torch.tensor(images[:-1]).flatten(1), torch.tensor(images[-1])
