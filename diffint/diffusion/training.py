"""The training loop."""

import math
from collections.abc import Callable
from itertools import islice
from typing import Protocol

import torch
from torch import Tensor

from diffint import lanes
from diffint.arguments import count, positive
from diffint.diffusion.losses import Batches
from diffint.diffusion.networks import NoisePredictor
from diffint.diffusion.replay import Replay
from diffint.progress import progress_bar

type Snapshot = dict[str, Tensor]


class Checkpoint(Protocol):
    """Where a training run keeps its state, so that it can be resumed."""

    def load(self) -> Snapshot | None:
        """The latest state, if there is one."""

    def offer(self, snapshot: Callable[[], Snapshot]) -> None:
        """Called whenever the state could be saved."""


class Trainer:
    """Adam on the squared error in the noise. Nothing in a step waits for the device."""

    def __init__(self, predictor: NoisePredictor, batches: Batches) -> None:
        self.predictor, self.batches = predictor, batches
        self.losses = torch.empty(0)
        # As a tensor, the rate can change inside a recorded CUDA graph.
        self.rate = batches.points.new_zeros(())
        self.optimiser = torch.optim.Adam(
            predictor.parameters(), self.rate, fused=True, capturable=self.rate.is_cuda
        )
        with torch.enable_grad():  # or a caller's no_grad would get a copy frozen for sampling
            self.predict = predictor.for_loops()

    def _step(self, clean: Tensor, scales: Tensor, noise: Tensor) -> Tensor:
        t, m, sigma = scales.split(1, dim=1)
        self.optimiser.zero_grad()
        loss = torch.nn.functional.mse_loss(
            self.predict(m * clean + sigma * noise, t, m, sigma), noise
        )
        loss.backward()
        self.optimiser.step()
        return loss.detach()

    @torch.enable_grad()
    def run(
        self, steps: int, learning_rate: float, anneal: bool, checkpoint: Checkpoint | None = None
    ) -> Tensor:
        """Train until `steps` have been taken, and return the loss at each."""
        steps, peak = count("steps", steps, at_least=0), positive("learning_rate", learning_rate)
        if checkpoint and (saved := checkpoint.load()):
            self.restore(saved)
        take_step = Replay(self._step)
        with lanes.aside(), progress_bar("training", steps, len(self.losses)) as bar:
            while (done := len(self.losses)) < steps:
                losses = []
                for step, batch in enumerate(islice(self.batches.round(), steps - done), done):
                    lanes.leave_if_stopped()
                    self.rate.fill_(peak * (one_cycle((step + 0.5) / steps) if anneal else 1.0))
                    losses.append(take_step(*batch))
                    bar.update()
                self.losses = torch.cat([self.losses, torch.stack(losses).cpu()])
                if not self.losses[done:].isfinite().all():
                    raise FloatingPointError(
                        f"training diverged by step {len(self.losses)}: "
                        f"lower learning_rate from {peak:g}"
                    )
                if checkpoint:
                    checkpoint.offer(self.snapshot)
        return self.losses

    def snapshot(self) -> Snapshot:
        """Everything that the next step depends on."""
        state = {
            "losses": self.losses,
            f"stream/{self.rate.device.type}": self.batches.stream.get_state(),
        }
        for name, parameter in self.predictor.named_parameters():
            state[f"weight/{name}"] = parameter.detach()
            for key, value in self.optimiser.state[parameter].items():
                state[f"{key}/{name}"] = value
        return state

    def restore(self, state: Snapshot) -> None:
        """Continue from a snapshot: exactly, on the kind of device that made it."""
        self.losses = state["losses"]
        if (stream := state.get(f"stream/{self.rate.device.type}")) is not None:
            self.batches.stream.set_state(stream)
        for name, parameter in self.predictor.named_parameters():
            parameter.detach().copy_(state[f"weight/{name}"])
            # The fused update needs each moment laid out in memory like its parameter.
            self.optimiser.state[parameter] = {
                key: torch.empty_like(parameter).copy_(state[f"{key}/{name}"])
                for key in ("exp_avg", "exp_avg_sq")
            } | {"step": state[f"step/{name}"].to(parameter.device)}


def one_cycle(progress: float) -> float:
    """The share of the peak rate: up over the first twentieth, then down a cosine to zero."""
    return min(20 * progress, (1 + math.cos(math.pi * progress)) / 2)
