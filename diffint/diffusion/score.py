"""The interface that every score shares."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from diffint.arguments import Array, as_points, count
from diffint.diffusion.precision import send
from diffint.diffusion.schedule import OU, times_for


class Score(torch.nn.Module):
    r"""A field :math:`s(x, t) \approx \nabla \log p_t(x)`, called as ``score(x, t)``.

    `t` is one forward time above 0, or one for each point. The result has the shape and dtype
    of `x`. Move a score with ``score.to(device)``.

    Attributes:
        ou: The forward process.
        shape: The shape of one point.
    """

    like: Tensor  # empty; carries the device and dtype in which samples are made

    def __init__(self, ou: OU, shape: Sequence[int], like: Tensor) -> None:
        super().__init__()
        if not isinstance(ou, OU):
            raise ValueError(f"ou must be an OU process, such as OU(beta=1.0), got {ou!r}")
        self.ou, self.shape = ou, tuple(shape)
        self.register_buffer("like", like.new_empty(0), persistent=False)

    def evaluate(self, rows: Tensor, t: Tensor) -> Tensor:
        """The score at (n, D) `rows`, unchecked. `t` is a float64 column on the CPU."""
        raise NotImplementedError

    def for_loops(self) -> Callable[[Tensor, Tensor], Tensor]:
        """`evaluate`, for many calls in a row without gradients."""
        return self.evaluate

    def forward(self, x: Array, t: Array) -> Tensor:
        points = self.accept("x", x)
        times = times_for(points, t)
        if (times <= 0).any():
            raise ValueError(f"t must be above 0 for a score, got {times.min().item():g}")
        return self.evaluate(points.reshape(len(points), -1), times).reshape(points.shape)

    def denoise(self, x: Array, t: Array) -> Tensor:
        r"""Tweedie's estimate of the clean point, :math:`(x + \sigma_t^2 s(x, t)) / m_t`."""
        points = self.accept("x", x)
        m, sigma = self.scales(times_for(points, t), points)
        rows, score = (field.reshape(len(points), -1) for field in (points, self(points, t)))
        return ((rows + sigma**2 * score) / m).reshape(points.shape)

    def accept(self, name: str, x: Array) -> Tensor:
        """Check that `x` holds points of this score's shape, on its device."""
        points = as_points(name, x)
        if points.shape[1:] != self.shape:
            raise ValueError(
                f"{name} must hold points of shape {self.shape} along its first axis, "
                f"got an array of shape {tuple(points.shape)}"
            )
        if isinstance(x, Tensor) and x.device != self.like.device:
            raise ValueError(f"{name} is on {x.device} but the score is on {self.like.device}")
        return points.to(self.like.device)

    def scales(self, t: Tensor, like: Tensor) -> tuple[Tensor, Tensor]:
        """m_t and σ_t, with the device and dtype of `like`."""
        return send(self.ou.mean_scale(t), like), send(self.ou.noise_scale(t), like)

    def extra_repr(self) -> str:
        return f"{self.ou}, shape={self.shape}"


class CustomScore(Score):
    """Your own ``function(x, t)`` as a score, sampled in the dtype and on the device given.

    The function gets a batch of points and a float, or a column of times that broadcasts
    against the batch.

    >>> standard_normal = CustomScore(lambda x, t: -x, OU(), shape=(2,))
    """

    def __init__(
        self,
        function: Callable[..., Tensor],
        ou: OU,
        shape: Sequence[int],
        dtype: torch.dtype = torch.float64,
        device: torch.device | str = "cpu",
    ) -> None:
        sizes = [count("shape", size) for size in shape]
        super().__init__(ou, sizes, torch.empty(0, dtype=dtype, device=device))
        self.function = function

    def evaluate(self, rows: Tensor, t: Tensor) -> Tensor:
        x = rows.reshape(len(rows), *self.shape)
        times = t.item() if len(t) == 1 else t.to(rows).reshape(-1, *[1] * len(self.shape))
        values = torch.as_tensor(self.function(x, times))
        if values.shape != x.shape:
            raise ValueError(
                f"function must return the shape of x, {tuple(x.shape)}, got {tuple(values.shape)}"
            )
        return values.reshape(rows.shape).to(rows)
