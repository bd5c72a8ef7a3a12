"""The UNet as a noise predictor, in the precision that the hardware does well."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial

import torch
from torch import Tensor

from diffint.diffusion.gaussian import GaussianScore
from diffint.diffusion.networks import NoisePredictor
from diffint.diffusion.precision import has_fast_bfloat16, mixed_precision
from diffint.diffusion.unet import UNet

# The first layer's outputs for one block of images. Larger blocks overflow a CPU's cache.
CACHED_NUMBERS = 2**20


class ImagePredictor(NoisePredictor):
    """A UNet that predicts the noise in images of `shape`, or corrects `gaussian`'s prediction.

    With a Gaussian, the UNet also sees that Gaussian's denoised image, and its output is scaled
    along each principal axis as in :class:`CorrectedGaussian`. `compiled` asks for
    ``torch.compile`` on recent GPUs, which takes minutes and pays only in a long sweep.
    """

    network: UNet
    mean: Tensor
    variances: Tensor
    axes: Tensor

    def __init__(
        self,
        shape: Sequence[int],
        gaussian: GaussianScore | None,
        widths: Sequence[int],
        attention: Collection[int],
        blocks: int,
        seed: int,
        compiled: bool = False,
    ) -> None:
        super().__init__()
        if len(shape) != 3:
            raise ValueError(f"a UNet needs images of shape (C, H, W), got {tuple(shape)}")
        self.shape, self.corrects = tuple(shape), gaussian is not None
        self.compiled = compiled
        inputs = shape[0] * (2 if self.corrects else 1)
        self.network = UNet(inputs, shape[0], widths, attention, blocks, seed)
        if gaussian is not None:
            for name in ("mean", "variances", "axes"):
                self.register_buffer(name, getattr(gaussian, name).float(), persistent=False)

    def forward(self, x: Tensor, t: Tensor, m: Tensor, sigma: Tensor) -> Tensor:
        return self._predict(self.network, x, t, m, sigma)

    def _predict(self, network: UNet, x: Tensor, t: Tensor, m: Tensor, sigma: Tensor) -> Tensor:
        if not self.corrects:
            return self._unet(network, [x], t)
        signal = m**2 * self.variances
        share = signal / (signal + sigma**2)
        along = (x - m * self.mean) @ self.axes
        denoised = m * self.mean + (share * along) @ self.axes.T
        correction = share.sqrt() * (self._unet(network, [x, denoised], t) @ self.axes)
        return (x - denoised) / sigma + correction @ self.axes.T

    def for_loops(self) -> Callable[..., Tensor]:
        device = next(self.parameters()).device
        if self.compiled and device.type == "cuda" and has_fast_bfloat16(device):
            return torch.compile(self, dynamic=False)
        if device.type == "cpu" and not torch.is_grad_enabled():
            dtype = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
            return partial(self._predict, self.network.frozen(dtype))
        return self

    def _unet(self, network: UNet, inputs: list[Tensor], t: Tensor) -> Tensor:
        images = torch.cat([rows.unflatten(1, self.shape) for rows in inputs], dim=1)
        size = len(images)
        if images.is_cpu and not torch.is_grad_enabled():
            size = max(1, CACHED_NUMBERS // (images[0, 0].numel() * network.widths[0]))
        blocks = math.ceil(len(images) / size)
        with mixed_precision(images.device):
            noise = map(network, images.chunk(blocks), (1000 * t - 1).chunk(blocks))
            return torch.cat(list(noise)).flatten(1).float()
