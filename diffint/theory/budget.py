"""Lemma 14's error budget: for each term, the bound and what the term really costs."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor

from diffint.arguments import Array, as_rows, count, generator, positive
from diffint.diffusion import OU, EmpiricalScore, Score, truncate
from diffint.diffusion.grids import as_grid
from diffint.diffusion.rules import Level, State, exponential
from diffint.diffusion.sampling import levels
from diffint.geometry import wasserstein
from diffint.theory.bounds import early_stopping_bound, transport_bound, truncation_bound
from diffint.theory.gaussian import DiagonalGaussian
from diffint.theory.moments import sample_moment

#: The names of the terms, in the order of a `Budget`.
TERMS = (
    "generalisation",
    "early stopping",
    "truncation",
    "discretisation",
    "initialisation",
    "score",
)
_SUBSTEPS = 8


@dataclass(frozen=True, repr=False)
class Budget:
    """The terms of Lemma 14, by name.

    Attributes:
        bound: The corrected lemma's terms. Their sum bounds W_p(μ, T_R Q̂).
        measured: How far each approximation moves the law, in W_p, when they are made one after
            another. The sampler's three are measured before truncation.
        kl: The sampler's three terms of Lemma 29. Their sum bounds KL(P̂_δ₀ ‖ Q̂).
    """

    bound: dict[str, float]
    measured: dict[str, float]
    kl: dict[str, float]

    @property
    def largest(self) -> str:
        """The term that costs most, as measured."""
        return max(TERMS, key=self.measured.__getitem__)

    def __repr__(self) -> str:
        rows = [
            f"{term:<15}{self.measured[term]:>10.3g}{self.bound[term]:>10.3g}" for term in TERMS
        ]
        return "\n".join([f"{'':<15}{'measured':>10}{'bound':>10}", *rows])


def gaussian_budget(
    data: DiagonalGaussian,
    ou: OU,
    grid: Array,
    R: float,
    *,
    fitted: DiagonalGaussian | None = None,
    learned: DiagonalGaussian | None = None,
) -> Budget:
    """The :class:`Budget` in W₂, with q = 4, where every law is Gaussian and nothing is simulated.

    The measured truncation is the cost of carrying the points outside the box to the origin.

    Args:
        data: μ.
        fitted: What stands for μ̂_n; by default `data`.
        learned: The law whose score the sampler uses; by default `fitted`.

    >>> from diffint.diffusion import partition
    >>> data = DiagonalGaussian(mean=[0, 0], variance=[1, 0])
    >>> gaussian_budget(data, OU(), partition(T=8, delta0=0.1, kappa=0.01), R=10).largest
    'early stopping'
    """
    grid, R, D = as_grid(grid), positive("R", R), len(data.mean)
    fitted = fitted or data
    learned = learned or fitted
    delta0 = positive("grid[0]", grid[0].item())
    stopped, last = fitted.noised(ou, delta0), fitted.noised(ou, grid[-1].item())
    stepped, started = fitted.sampled(ou, grid, start=last), fitted.sampled(ou, grid)
    measured = (
        data.w2(fitted),
        fitted.w2(stopped),
        _gaussian_truncation(stopped, R),
        stopped.w2(stepped),
        stepped.w2(started),
        started.w2(learned.sampled(ou, grid)),
    )

    def noised(law: DiagonalGaussian, t: Tensor) -> tuple[Tensor, Tensor]:
        m, sigma = ou.mean_scale(t)[..., None], ou.noise_scale(t)[..., None]
        return m * torch.tensor(law.mean), m**2 * torch.tensor(law.variance) + sigma**2

    nodes, steps = grid[1:], grid.diff()
    (mean, variance), (guess, spread) = noised(fitted, nodes), noised(learned, nodes)
    errors = ((guess - mean) / spread) ** 2 + variance * (1 / spread - 1 / variance) ** 2

    # With I(t) = E‖score‖², the score moves by I(t) + (1 − 2m_u/m_t)·I(u) between t and a later u.
    # Gauss's rule runs in log t, where I is smooth even over a long first step.
    places, weights = map(torch.from_numpy, np.polynomial.legendre.leggauss(16))
    half = grid.log().diff()[:, None] / 2
    t = nodes[:, None] * (half * (places - 1)).exp()
    ratio = (ou.integral(t) - ou.integral(nodes)[:, None]).exp()
    moves = (1 / noised(fitted, t)[1]).sum(2) + (1 - 2 * ratio) * (1 / variance).sum(1)[:, None]
    drift = (moves * t * half * weights).sum().item()

    second = fitted.mean @ fitted.mean + fitted.variance.sum()
    fourth = second**2 + (2 * fitted.variance + 4 * fitted.mean**2) @ fitted.variance
    sources = drift, last.kl(DiagonalGaussian.standard(D)), (steps @ errors.sum(1)).item()
    return _budget(measured, sources, (second**0.5, fourth**0.25), ou, delta0, R, D, 2, 4)


def _gaussian_truncation(law: DiagonalGaussian, R: float) -> float:
    """(E‖X‖² 1{‖X‖∞ > R})^½, summed from tails so that a tiny cost keeps its digits."""
    sd, means = np.sqrt(law.variance), np.stack([law.mean, -law.mean])
    z = (R - means) / sd
    tails, density = ndtr(-z), np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    squares = law.mean**2 + law.variance
    outside = (squares * tails + sd * (R + means) * density).sum(0)
    stays = np.log1p(-tails.sum(0).clip(max=1 - 1e-16))
    another_leaves = -np.expm1(stays.sum() - stays)
    return math.sqrt(np.sum(outside + (squares - outside) * another_leaves))


@torch.no_grad()
def error_budget(
    score: Score,
    x: Array,
    fresh: Array,
    grid: Array,
    R: float,
    p: float = 1,
    q: float = 4,
    *,
    paths: int = 1000,
    seed: int = 0,
) -> Budget:
    """The :class:`Budget` of any score, by Monte Carlo.

    The samplers that it compares share their noise, so a term that costs nothing reads near zero.
    Steps eight times shorter stand for the continuous process. KL(P̂_T ‖ γ_D) is replaced by the
    mean KL of the mixture's parts, which is at least as large.

    Args:
        score: The sampler's score.
        x: The training points.
        fresh: Held-out points, to stand for μ; many more than `x`.
        grid: Ascending forward times.
        R: The truncation level.
        p: The order of the distance.
        q: The order of the moment, above p.
        paths: Simulated paths, and draws at each step for the expectations.

    >>> from diffint.diffusion import partition
    >>> x, grid = torch.tensor([[-1.0], [1.0]]), partition(T=5, delta0=0.1, kappa=0.2)
    >>> error_budget(EmpiricalScore(x, OU()), x, fresh=x, grid=grid, R=10).largest
    'early stopping'
    """
    if not isinstance(score, Score):
        raise ValueError(f"score must be a Score, got {score!r}")
    grid, ou, paths = as_grid(grid), score.ou, count("paths", paths)
    R, delta0 = positive("R", R), positive("grid[0]", grid[0].item())
    x, fresh = as_rows("x", score.accept("x", x)).to(score.like), score.accept("fresh", fresh)
    D, norms = x.shape[1], x.double().norm(dim=1)
    truncation_bound(ou, delta0, R, D, p, q, 0)  # refuses a bad p or q before the long work
    Mp, Mq, M2 = (sample_moment(norms, order) for order in (p, q, 2))
    exact, stream, nodes = EmpiricalScore(x, ou), generator(seed, x.device), levels(ou, grid)
    clean = x[torch.randint(len(x), (paths,), generator=stream, device=x.device)]

    def normal() -> Tensor:
        return torch.empty_like(clean).normal_(generator=stream)

    def state(field: Score, level: Level, points: Tensor) -> State:
        return State(level, points, field.evaluate(points, grid.new_tensor([[level.t]])))

    started = generated = normal()
    fine = stepped = nodes[-1].m * clean + nodes[-1].sigma * started
    drift = error = 0.0
    for now, to in pairwise(reversed(nodes)):
        inner = levels(ou, torch.linspace(now.t, to.t, _SUBSTEPS + 1, dtype=torch.float64))
        noise = torch.zeros_like(clean)
        for here, there in pairwise(inner):
            z, a = normal(), here.integral - there.integral
            fine = exponential(state(exact, here, fine), there, z)
            noise = math.exp(a) * noise + math.sqrt(math.expm1(2 * a)) * z
        noise /= math.sqrt(math.expm1(2 * (now.integral - to.integral)))
        stepped = exponential(state(exact, now, stepped), to, noise)
        started = exponential(state(exact, now, started), to, noise)
        generated = exponential(state(score, now, generated), to, noise)

        # The lemma's expectations follow the forward process, through a time within the step.
        t = (
            to.t
            + (now.t - to.t) * (torch.arange(paths, dtype=torch.float64)[:, None] + 0.5) / paths
        )
        earlier, gap = ou.noise(clean, t, stream), (now.integral - ou.integral(t)).to(clean)
        later = (-gap).exp() * earlier + (-(-2 * gap).expm1()).sqrt() * normal()
        target = state(exact, now, later).score
        drift += (now.t - to.t) * _mean_square(exact.evaluate(earlier, t) - target)
        error += (now.t - to.t) * _mean_square(state(score, now, later).score - target)

    stopped = ou.noise(clean, delta0, stream)
    pairs = [(clean, stopped), (stopped, truncate(stopped, R))]
    pairs += pairwise([fine, stepped, started, generated])
    left = nodes[-1].m ** 2
    mixing = (left * M2**2 - D * (left + math.log1p(-left))) / 2
    measured = (
        wasserstein(as_rows("fresh", fresh), x, p),
        *(wasserstein(*pair, p=p) for pair in pairs),
    )
    return _budget(measured, (drift, mixing, error), (Mp, Mq), ou, delta0, R, D, p, q)


def _mean_square(rows: Tensor) -> float:
    return rows.double().square().sum(1).mean().item()


def _budget(
    measured: tuple[float, ...],
    sources: tuple[float, float, float],
    moments: tuple[float, float],
    ou: OU,
    delta0: float,
    R: float,
    D: int,
    p: float,
    q: float,
) -> Budget:
    """Lemma 14 from the score's drift within steps, the KL at T, and the score's error."""
    (drift, mixing, error), (Mp, Mq) = sources, moments
    weight = 2 * ou.beta_range[1]
    kl = [max(0.0, value) for value in (weight * drift, mixing, weight * error)]
    bound = (
        measured[0],
        early_stopping_bound(ou, delta0, D, p, Mp),
        truncation_bound(ou, delta0, R, D, p, q, Mq),
        *(transport_bound(value, R, D, p) for value in kl),
    )
    columns = ((TERMS, bound), (TERMS, measured), (TERMS[3:], kl))
    return Budget(*(dict(zip(names, map(float, values), strict=True)) for names, values in columns))
