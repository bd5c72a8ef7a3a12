"""The sampling loop."""

import math

import torch
from torch import Tensor

from diffint import lanes
from diffint.arguments import Array, Seed, as_points, count, generator, one_of, positive
from diffint.diffusion.grids import as_grid
from diffint.diffusion.rules import RULES, Level, State
from diffint.diffusion.schedule import OU
from diffint.diffusion.score import Score
from diffint.progress import progress_bar

MAX_NUMBERS = 2**31


@torch.no_grad()
def sample(
    score: Score,
    grid: Array,
    n: int | None = None,
    *,
    method: str = "exponential",
    seed: Seed = 0,
    R: float | None = None,
    start: Array | None = None,
    trajectory: bool = False,
) -> Tensor:
    """Run the reverse process from noise at ``grid[-1]`` down to ``grid[0]``.

    Args:
        score: Any score. Samples have its device, dtype and shape.
        grid: Ascending forward times. The score is never evaluated at ``grid[0]``.
        n: How many points to draw, from standard Gaussian noise.
        method: ``"exponential"``, the paper's (5); ``"euler"``, Euler–Maruyama;
            ``"ancestral"``, DDPM's rule; or ``"ode"``, second order and without noise.
        seed: Fixes all the noise.
        R: If given, apply :func:`truncate` to the final points. Otherwise nothing is clipped.
        start: Points to start from, in place of `n` draws of noise.
        trajectory: Keep every step, along a new first axis: entry j is at time ``grid[j]``.

    Raises:
        ValueError: For a bad argument, or a result of more than 2³¹ numbers.
        FloatingPointError: If the steps diverge.

    >>> from diffint import GaussianScore, partition
    >>> grid = partition(T=5.0, delta0=1e-3, kappa=0.1)
    >>> round(sample(GaussianScore([5.0], 1.0, OU()), grid, n=1000).mean().item())
    5
    """
    if not isinstance(score, Score):
        raise ValueError(f"score must be a Score (wrap a function in CustomScore), got {score!r}")
    grid, rule = as_grid(grid), RULES[one_of("method", method, RULES)]
    R = None if R is None else positive("R", R)
    if start is None:
        n = count("n", n)  # type: ignore[arg-type]
    else:
        start = score.accept("start", start)
        if n not in (None, len(start)):
            raise ValueError(f"n={n} disagrees with the {len(start)} points of start")
        n = len(start)
    kept, D = len(grid) if trajectory else 1, math.prod(score.shape)
    if kept * n * D > MAX_NUMBERS:
        raise ValueError(
            f"n={n} points of {D} numbers at {kept} time(s) is over the limit of 2³¹ numbers: "
            "draw them in several calls"
        )

    stream = generator(seed, score.like.device)
    path, noise = score.like.new_empty(kept, n, D), score.like.new_empty(n, D)
    x = path[-1].normal_(generator=stream) if start is None else start.reshape(n, D).to(path)
    path[-1] = x
    nodes, evaluate, before = levels(score.ou, grid), score.for_loops(), None
    with lanes.aside(), progress_bar("sampling", len(grid) - 1) as bar:
        for j in range(len(grid) - 1, 0, -1):
            lanes.leave_if_stopped()
            now = State(nodes[j], x, evaluate(x, grid[j].reshape(1, 1)))
            x, before = rule(now, nodes[j - 1], noise.normal_(generator=stream), before), now
            if trajectory:
                path[j - 1] = x
            bar.update()

    if not x.isfinite().all():
        raise FloatingPointError(
            f"sampling diverged: the score is not finite, or the grid's steps (up to "
            f"{grid.diff().max():.3g}) are too long for method={method!r}"
        )
    path[0] = x if R is None else truncate(x, R)
    path = path.reshape(kept, n, *score.shape)
    return path if trajectory else path[0]


def truncate(x: Array, R: float) -> Tensor:
    """The paper's T_R: a point with any coordinate beyond ±R goes to the origin."""
    points = as_points("x", x)
    rows = points.reshape(len(points), -1)
    inside = rows.abs().amax(dim=1, keepdim=True) <= positive("R", R)
    return torch.where(inside, rows, 0.0).reshape(points.shape)


def levels(ou: OU, grid: Tensor) -> list[Level]:
    """A `Level` for each node of `grid`.

    >>> to, now = levels(OU(), torch.tensor([0.5, 1.0], dtype=torch.float64))
    >>> x = torch.ones(1, 1)
    >>> RULES["euler"](State(now, x, score=-x), to, noise=torch.zeros(1, 1)).item()
    0.5
    """
    columns = (grid, ou.beta(grid), ou.integral(grid), ou.mean_scale(grid), ou.noise_scale(grid))
    return [Level(*node) for node in torch.stack(columns, dim=1).tolist()]
