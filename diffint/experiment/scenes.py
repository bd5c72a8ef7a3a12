"""Built-in image generators: smooth maps from 128 latents to pictures, with nothing to download.

A scene is drawn from some 150 controls (positions, sizes, colours), a fixed linear mix of the
latents. Every edge is soft, so the images form a smooth manifold with one dimension for each
latent that is free.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor

from diffint.arguments import Array, as_rows, count, one_of

LATENTS = 128


def render(scene: str, latents: Array, size: int = 28) -> Tensor:
    """Images of shape (n, 3, size, size) in [0, 1], from (n, 128) latents of about unit size.

    `scene` is "bubbles", "glass" or "hills".

    >>> render("bubbles", torch.zeros(1, 128)).shape
    torch.Size([1, 3, 28, 28])
    """
    paint, controls = SCENES[one_of("scene", scene, SCENES)]
    z = (
        latents
        if isinstance(latents, Tensor) and latents.requires_grad
        else as_rows("latents", latents)
    )
    if z.shape[1] != LATENTS:
        raise ValueError(f"latents must have {LATENTS} columns, got shape {tuple(z.shape)}")
    pixels = (torch.arange(count("size", size)).to(z) + 0.5) / size
    return paint((0.35 * z @ _mixing(controls).to(z)).tanh(), pixels)


@cache
def _mixing(controls: int) -> Tensor:
    """Orthogonal rows, so no latent is lost, scaled to give each control unit variance."""
    frame, triangle = np.linalg.qr(np.random.default_rng(controls).normal(size=(controls, LATENTS)))
    return torch.tensor((frame * np.sign(triangle.diagonal())).T * math.sqrt(controls / LATENTS))


def _spread(number: int, like: Tensor) -> Tensor:
    """Points that fill the unit square evenly, from the plastic number's additive sequence."""
    steps = torch.tensor([0.7548776662, 0.5698402910], dtype=torch.float64)
    return (0.07 + 0.86 * ((0.5 + torch.arange(number)[:, None] * steps) % 1)).to(like)


def _tints(palette: list[list[float]], shifts: Tensor) -> Tensor:
    """The palette's colours in turn, each moved by its three controls."""
    base = shifts.new_tensor(palette)[torch.arange(shifts.shape[1]) % len(palette)]
    return (base.logit() + shifts).sigmoid()


def _squared_distances(centres: Tensor, pixels: Tensor) -> Tensor:
    across, down = ((pixels - centres[..., axis, None]).square() for axis in (0, 1))
    return across[..., None, :] + down[..., :, None]


def _bubbles(controls: Tensor, pixels: Tensor) -> Tensor:
    """24 glowing discs in deep water."""
    palette = [
        [0.95, 0.55, 0.2],
        [0.2, 0.75, 0.85],
        [0.9, 0.3, 0.55],
        [0.9, 0.85, 0.4],
        [0.4, 0.45, 0.95],
    ]
    shift, growth, tint = controls.unflatten(1, (24, 6)).split([2, 1, 3], dim=2)
    radii = 0.085 * (0.4 * growth[..., None]).exp()
    squares = _squared_distances(_spread(24, pixels) + 0.11 * shift, pixels)
    discs = ((radii**2 - squares) / (0.03 * radii)).sigmoid()
    light = torch.einsum("nkc,nkyx->ncyx", 1.7 * _tints(palette, 1.1 * tint) ** 1.5, discs)
    water = pixels.new_tensor([0.03, 0.06, 0.16])[:, None, None] * (1.5 - pixels[:, None])
    return 1 - (-water - light).exp()


def _glass(controls: Tensor, pixels: Tensor) -> Tensor:
    """A stained-glass window of 30 panes."""
    palette = [
        [0.9, 0.25, 0.2],
        [0.95, 0.75, 0.2],
        [0.15, 0.45, 0.85],
        [0.2, 0.7, 0.55],
        [0.6, 0.3, 0.75],
        [0.9, 0.85, 0.7],
        [0.3, 0.7, 0.9],
    ]
    shift, tint = controls.unflatten(1, (30, 5)).split([2, 3], dim=2)
    squares = _squared_distances(_spread(30, pixels) + 0.08 * shift, pixels)
    # The floor keeps far panes from underflowing into slow subnormal numbers.
    panes = ((squares.amin(1, keepdim=True) - squares) / 0.004).clamp(min=-30).softmax(dim=1)
    # Where two panes share a pixel, the lead between them darkens it.
    lead = panes.square().sum(1, keepdim=True)
    return torch.einsum("nkc,nkyx->ncyx", _tints(palette, 0.9 * tint), panes) * lead


def _hills(controls: Tensor, pixels: Tensor) -> Tensor:
    """Five ridges under a setting sun."""
    palette = [[0.35, 0.45, 0.8], [0.97, 0.65, 0.45], [0.97, 0.93, 0.65]]
    slopes = [
        [0.62, 0.42, 0.62],
        [0.3, 0.3, 0.58],
        [0.2, 0.52, 0.55],
        [0.1, 0.3, 0.28],
        [0.42, 0.55, 0.2],
    ]
    sun, sky, ridges = controls.split([3, 9, 150], dim=1)
    above, horizon, glow = _tints(palette, 0.8 * sky.unflatten(1, (3, 3)))[..., None, None].unbind(
        1
    )
    depth = pixels[:, None]
    image = torch.lerp(above, horizon, (2.5 * depth).clamp(max=1))
    centre = pixels.new_tensor([0.5, 0.2]) + pixels.new_tensor([0.35, 0.08]) * sun[:, None, :2]
    radius = 0.1 * (0.3 * sun[:, 2, None, None, None]).exp()
    disc = ((radius**2 - _squared_distances(centre, pixels)) / (0.035 * radius)).sigmoid()
    image = torch.lerp(image, glow, disc)

    orders = torch.arange(18).to(pixels)[:, None]
    waves = (math.pi * orders * pixels).cos() / (1 + (orders / 4) ** 2) ** 0.75
    for k, ridge in enumerate(ridges.unflatten(1, (5, 30)).unbind(1)):
        crest = 0.34 + 0.135 * k + 0.045 * (ridge[:, :18] @ waves)[:, None, None]
        shade = 0.3 * ridge[:, 18:].unflatten(1, (3, 4)) @ waves[:4]
        colour = (pixels.new_tensor(slopes[k])[:, None].logit() + shade).sigmoid()
        image = torch.lerp(image, colour[:, :, None], ((depth - crest) / 0.014).sigmoid())
    return image


SCENES: dict[str, tuple[Callable[[Tensor, Tensor], Tensor], int]] = {
    "bubbles": (_bubbles, 144),
    "glass": (_glass, 150),
    "hills": (_hills, 162),
}
