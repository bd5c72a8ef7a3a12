"""Group normalisation that is quick on a CPU for narrow layers too."""

from typing import Any

import torch
from torch import Tensor, nn

GROUPS = 8
# With channels last, torch's CPU kernel is ten times slower unless a group fills whole vectors.
VECTOR = 16


class GroupNorm(nn.GroupNorm):
    """torch's layer with `GROUPS` groups, for images with their channels last in memory."""

    def __init__(self, channels: int) -> None:
        super().__init__(GROUPS, channels)

    def forward(self, images: Tensor) -> Tensor:
        if not images.is_cpu or self.num_channels % (GROUPS * VECTOR) == 0:
            return super().forward(images)
        return _ByChannel.apply(images, self.weight, self.bias, self.eps)


class _ByChannel(torch.autograd.Function):
    """Every pass over the images is a sum or an affine map for each channel of each image."""

    @staticmethod
    def forward(context: Any, images: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
        centred = images - _spread(_in_groups(_means(images, weight)), images)
        squares = centred * centred
        precision = (_in_groups(_means(squares, weight)) + eps).rsqrt()
        context.save_for_backward(centred, precision, weight)
        shift, scale = _spread(bias, images), _spread(weight * precision, images)
        return torch.addcmul(shift, centred, scale, out=squares)  # fresh memory costs page faults

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        centred, precision, weight = context.saved_tensors
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        mean, overlap = _means(gradient, weight), precision * _means(gradient * centred, weight)
        # Normalising is blind to a shift or a stretch of a group, so those parts are taken out.
        shift = -precision * _in_groups(weight * mean)
        stretch = -(precision**2) * _in_groups(weight * overlap)
        result = torch.addcmul(_spread(shift, centred), centred, _spread(stretch, centred))
        result.addcmul_(gradient, _spread(weight * precision, centred))
        pixels = centred[0, 0].numel()
        return result, pixels * overlap.sum(0), pixels * mean.sum(0), None


def _means(images: Tensor, like: Tensor) -> Tensor:
    """(n, C) means over the pixels, in the dtype of `like`."""
    return images.permute(0, 2, 3, 1).flatten(1, 2).sum(1).to(like) / images[0, 0].numel()


def _in_groups(values: Tensor) -> Tensor:
    """Each channel's value replaced by the mean over its group."""
    grouped = values.unflatten(1, (GROUPS, -1))
    return grouped.mean(2, keepdim=True).expand_as(grouped).flatten(1)


def _spread(values: Tensor, images: Tensor) -> Tensor:
    """Values for each channel, repeated along a row: one pixel is too short a run to vectorise."""
    _, channels, _, width = images.shape
    return values.to(images).view(-1, 1, 1, channels).repeat(1, 1, width, 1).permute(0, 3, 1, 2)
