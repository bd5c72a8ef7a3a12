"""Repeat a small computation on a GPU without paying for each kernel launch."""

import threading
from collections.abc import Callable

import torch
from torch import Tensor

from diffint import lanes

WARM_UP_CALLS = 3
# torch cannot replay one graph while it records another.
_graphs = threading.Lock()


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
            # Warming up on these same tensors keeps a compiled function from recompiling later.
            if self.calls == 1:
                self.slots = [argument.new_empty(argument.shape) for argument in arguments]
                self.stream, self.graph = _recording_stream(), torch.cuda.CUDAGraph()
            for slot, argument in zip(self.slots, arguments, strict=True):
                slot.copy_(argument)
            if self.calls <= WARM_UP_CALLS + 1:
                with lanes.turn(), _graphs:
                    self._warm_up() if self.calls <= WARM_UP_CALLS else self._record()
            if self.calls > WARM_UP_CALLS:
                with _graphs:
                    self.graph.replay()
            return self.result.clone()

    def _warm_up(self) -> None:
        """Libraries set themselves up on first use; a recording needs that done on its stream."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            self.result = self.function(*self.slots)
        torch.cuda.current_stream().wait_stream(self.stream)

    def _record(self) -> None:
        with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
            self.result = self.function(*self.slots)


def _recording_stream() -> torch.cuda.Stream:
    """A lane's own, since graphs recorded on one stream share cuBLAS's scratch memory."""
    current = torch.cuda.current_stream()
    return torch.cuda.Stream() if current == torch.cuda.default_stream() else current
