"""The UNet of the paper's §2, in the style of Ho, Jain and Abbeel's."""

import copy
import math
from collections.abc import Collection, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import conv_transpose2d, interpolate, scaled_dot_product_attention, silu

from diffint.arguments import count
from diffint.diffusion.group_norm import GROUPS, GroupNorm
from diffint.diffusion.networks import seeded_initialisation

FEW_PIXELS = 256


class ResidualBlock(nn.Module):
    """Two convolutions with the time added between them, and optionally self-attention after."""

    def __init__(self, inputs: int, outputs: int, time_width: int, attend: bool) -> None:
        super().__init__()
        self.norm1, self.conv1 = GroupNorm(inputs), _convolution(inputs, outputs)
        self.time = nn.Linear(time_width, outputs)
        self.norm2, self.conv2 = GroupNorm(outputs), _convolution(outputs, outputs)
        self.shortcut = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)
        self.attention = Attention(outputs) if attend else nn.Identity()

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        h = self.conv1(_activate(self.norm1(x))).add_(self.time(time)[:, :, None, None])
        return self.attention(self.conv2(_activate(self.norm2(h))).add_(self.shortcut(x)))


class Attention(nn.Module):
    """One head of self-attention over the pixels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = GroupNorm(width)
        self.project, self.output = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        mixed = _attend(self.project(self.norm(x).flatten(2).mT))
        return x + self.output(mixed).mT.unflatten(2, x.shape[2:])


def _attend(projected: Tensor) -> Tensor:
    # On a CPU, torch's fused kernel saves memory but gains nothing from bfloat16.
    if projected.is_cpu and projected.shape[1] <= FEW_PIXELS:
        queries, keys, values = projected.chunk(3, dim=-1)
        return (queries * keys.shape[-1] ** -0.5 @ keys.mT).softmax(-1) @ values
    with torch.autocast("cpu", enabled=False):
        heads = (projected.float() if projected.is_cpu else projected)[:, None]
        queries, keys, values = heads.chunk(3, dim=-1)
        return scaled_dot_product_attention(queries, keys, values)[:, 0]


class Enlargement(nn.Conv2d):
    """Stretches images by repeating pixels, and then convolves them."""

    folded: Tensor | None

    def __init__(self, width: int) -> None:
        super().__init__(width, width, 3, padding=1)
        self.register_buffer("folded", None, persistent=False)

    def fold(self) -> None:
        """At double the size, two of any three taps read one pixel: add their weights now."""
        kernel = self.weight
        for axis in (2, 3):
            first, middle, last = kernel.unbind(axis)
            kernel = torch.stack([last, middle + last, first + middle, first], dim=axis)
        self.folded = kernel.transpose(0, 1).contiguous(memory_format=torch.channels_last)

    def forward(self, x: Tensor, size: torch.Size) -> Tensor:  # type: ignore[override]
        if self.folded is None or size != (2 * x.shape[2], 2 * x.shape[3]):
            return super().forward(interpolate(x, size=size))
        return conv_transpose2d(x, self.folded, self.bias, stride=2, padding=1)


class UNet(nn.Module):
    """Maps images and DDPM timesteps to images.

    Args:
        inputs: Channels in.
        outputs: Channels out.
        widths: Channels at each level, multiples of 8. Each level halves the side, rounding
            up: 28, 14, 7, 4.
        attention: The levels with self-attention, counted from 0. The middle always has it.
        blocks: Residual blocks at each level on the way down; the way up has one more.
        seed: Fixes the initial weights.
    """

    def __init__(
        self,
        inputs: int = 3,
        outputs: int = 3,
        widths: Sequence[int] = (32, 64, 128, 256),
        attention: Collection[int] = (1,),
        blocks: int = 2,
        seed: int = 0,
    ) -> None:
        super().__init__()
        if not widths or any(count("widths", width) % GROUPS for width in widths):
            raise ValueError(f"widths must be multiples of {GROUPS}, got {list(widths)}")
        if not set(attention) <= set(range(len(widths))):
            raise ValueError(
                f"attention must list levels below {len(widths)}, got {list(attention)}"
            )
        self.widths = list(widths)
        with seeded_initialisation(seed):
            self._build(inputs, outputs, attention, count("blocks", blocks))
        self.to(memory_format=torch.channels_last)

    def _build(self, inputs: int, outputs: int, attention: Collection[int], blocks: int) -> None:
        width, time = self.widths[0], 4 * self.widths[0]
        self.time = nn.Sequential(
            nn.Linear(width, time), nn.SiLU(), nn.Linear(time, time), nn.SiLU()
        )
        self.first = _convolution(inputs, width)

        self.down, skips = nn.ModuleList(), [width]
        for level, width in enumerate(self.widths):
            if level:
                self.down.append(_convolution(skips[-1], skips[-1], stride=2))
                skips.append(skips[-1])
            for _ in range(blocks):
                self.down.append(ResidualBlock(skips[-1], width, time, level in attention))
                skips.append(width)

        self.middle = nn.ModuleList(ResidualBlock(width, width, time, a) for a in (True, False))

        self.up = nn.ModuleList()
        for level, narrower in reversed(list(enumerate(self.widths))):
            for _ in range(blocks + 1):
                self.up.append(
                    ResidualBlock(width + skips.pop(), narrower, time, level in attention)
                )
                width = narrower
            if level:
                self.up.append(Enlargement(width))

        self.norm, self.last = GroupNorm(width), _convolution(width, outputs)
        for parameter in self.last.parameters():
            nn.init.zeros_(parameter)

    def forward(self, images: Tensor, timesteps: Tensor) -> Tensor:
        half = self.widths[0] // 2
        frequencies = (torch.arange(half, device=images.device) * (-math.log(1e4) / half)).exp()
        angles = timesteps.reshape(-1, 1) * frequencies
        time = self.time(torch.cat([angles.cos(), angles.sin()], dim=1))

        skips = [self.first(images.contiguous(memory_format=torch.channels_last))]
        for layer in self.down:
            is_block = isinstance(layer, ResidualBlock)
            skips.append(layer(skips[-1], time) if is_block else layer(skips[-1]))
        x = skips[-1]
        for layer in self.middle:
            x = layer(x, time)
        for layer in self.up:
            if isinstance(layer, ResidualBlock):
                x = layer(torch.cat([x, skips.pop()], dim=1), time)
            else:
                x = layer(x, skips[-1].shape[2:])
        return self.last(_activate(self.norm(x)))

    def frozen(self, dtype: torch.dtype) -> "UNet":
        """A copy for sampling, with its weights made ready once for products in `dtype`."""
        network = copy.deepcopy(self).requires_grad_(False)
        for layer in network.modules():
            if isinstance(layer, Enlargement):
                layer.fold()
            if isinstance(layer, nn.Conv2d | nn.Linear):
                layer.to(dtype)
        return network

    def __repr__(self) -> str:
        return f"UNet(widths={self.widths}, weights={sum(p.numel() for p in self.parameters()):,})"


def _activate(x: Tensor) -> Tensor:
    return silu(x, inplace=not x.requires_grad)


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1)
