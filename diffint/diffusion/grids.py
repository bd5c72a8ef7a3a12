"""Time grids: ascending float64 tensors of forward times, on the CPU."""

import math

import torch
from torch import Tensor

from diffint.arguments import Array, as_real, positive

MAX_STEPS = 10**7


def partition(T: float, delta0: float, kappa: float) -> Tensor:
    """The paper's grid (§5.1): from `delta0`, steps of ``kappa * min(t, 1)``, the last cut at `T`.

    Both ends are exact. A grid of more than 10⁷ steps is refused.

    >>> partition(T=2.0, delta0=0.25, kappa=1.0).tolist()
    [0.25, 0.5, 1.0, 2.0]
    """
    T, delta0, kappa = positive("T", T), positive("delta0", delta0), positive("kappa", kappa)
    if delta0 >= T:
        raise ValueError(f"delta0 must be below T, got delta0={delta0:g} and T={T:g}")

    growth = math.log1p(kappa)
    geometric = max(0.0, math.log(min(T, 1.0)) - math.log(delta0)) / growth
    steps = geometric + max(0.0, T - max(delta0, 1.0)) / kappa
    if steps > MAX_STEPS:
        raise ValueError(
            f"kappa={kappa:g} needs about {steps:.3g} steps from delta0={delta0:g} to T={T:g}; "
            f"the limit is {MAX_STEPS:,}. Raise kappa."
        )

    # The slack keeps rounding from adding a step where a node lands exactly on 1 or on T.
    slack = 1e-9
    powers = torch.arange(math.ceil(geometric - slack) + 1, dtype=torch.float64)
    fine = (math.log(delta0) + growth * powers).exp()
    uniform = max(0, math.ceil((T - fine[-1].item()) / kappa - slack))
    coarse = fine[-1] + kappa * torch.arange(1, uniform + 1, dtype=torch.float64)
    inner = torch.cat([fine, coarse])[1:-1]
    return as_grid(torch.cat([fine.new_tensor([delta0]), inner, fine.new_tensor([T])]))


def as_grid(grid: Array) -> Tensor:
    """Check a caller's grid."""
    nodes = as_real("grid", grid).detach().cpu().double()
    if nodes.ndim != 1 or len(nodes) < 2:
        raise ValueError(f"grid must list at least 2 times, got shape {tuple(nodes.shape)}")
    if nodes[0] < 0:
        raise ValueError(f"grid must start at a time of at least 0, got {nodes[0].item():g}")
    if (stalls := (nodes.diff() <= 0).nonzero()).numel():
        j = int(stalls[0])
        raise ValueError(
            f"grid must ascend strictly, from data to noise, but grid[{j}]={nodes[j]:g} "
            f"is followed by {nodes[j + 1]:g}"
        )
    return nodes
