"""Repeat a small computation on a GPU without paying for each kernel launch."""

from collections.abc import Callable

import torch
from torch import Tensor

WARM_UP_CALLS = 3


class Replay:
    """A function of tensors, recorded as a CUDA graph once warm. Elsewhere, a plain call.

    The function must not synchronise or draw random numbers, and its arguments must keep
    their shapes.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self.function, self.calls = function, 0

    def __call__(self, *arguments: Tensor) -> Tensor:
        if not arguments[0].is_cuda:
            return self.function(*arguments)
        self.calls += 1
        with torch.cuda.device(arguments[0].device):
            if self.calls <= WARM_UP_CALLS:
                return self._warm_up(arguments)
            if self.calls == WARM_UP_CALLS + 1:
                self._record(arguments)
            for slot, argument in zip(self.slots, arguments, strict=True):
                slot.copy_(argument)
            self.graph.replay()
            return self.result.clone()

    def _warm_up(self, arguments: tuple[Tensor, ...]) -> Tensor:
        """Libraries set themselves up on first use; a recording needs that done on its stream."""
        if self.calls == 1:
            self.stream = torch.cuda.Stream()
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            result = self.function(*arguments)
        torch.cuda.current_stream().wait_stream(self.stream)
        return result

    def _record(self, arguments: tuple[Tensor, ...]) -> None:
        self.slots = [argument.clone() for argument in arguments]
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=self.stream):
            self.result = self.function(*self.slots)
