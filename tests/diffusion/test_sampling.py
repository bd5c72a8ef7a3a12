import numpy as np
import pytest
import torch

import diffint as di
from diffint.diffusion import CustomScore
from diffint.diffusion.rules import RULES, State
from diffint.diffusion.sampling import levels
from diffint.theory import DiagonalGaussian

OU = di.OU()
DATA = DiagonalGaussian([1, 0, 0], [4, 0.25, 0])
GRID = di.partition(5.0, 1e-4, 0.1)


def law_of_rule(method, ou, grid, start):
    """The exact law that a rule ends with on DATA: push each source of noise through alone."""
    score, nodes = di.GaussianScore(DATA.mean, DATA.variance, ou), levels(ou, grid)
    sources = torch.eye(len(grid) + 1, dtype=torch.float64)[:, :, None]
    x = torch.tensor(start.mean) + sources[-1] * torch.tensor(start.variance).sqrt()
    before = None
    for j in range(len(grid) - 1, 0, -1):
        now = State(nodes[j], x, score(x, nodes[j].t))
        x, before = RULES[method](now, nodes[j - 1], sources[j], before), now
    return DiagonalGaussian(x[0], (x - x[0]).square().sum(0))


@pytest.mark.parametrize(
    ("kappa", "steps", "w2", "kl"),
    [
        (0.2, 71, 0.074437, 0.011330),
        (0.1, 139, 0.035655, 0.0030976),
        (0.05, 275, 0.017454, 0.00081312),
        (0.025, 547, 0.0086350, 0.00020853),
    ],
)
def test_integrator_reproduces_the_exact_recursion(kappa, steps, w2, kl):
    grid, target = di.partition(10, 0.01, kappa), DATA.noised(OU, 0.01)
    law = law_of_rule("exponential", OU, grid, DiagonalGaussian.standard(3))
    assert len(grid) - 1 == steps
    assert (target.w2(law), target.kl(law)) == pytest.approx((w2, kl), rel=5e-5)
    assert law.w2(DATA.sampled(OU, grid)) < 1e-10


@pytest.mark.parametrize("method", RULES)
def test_samples_have_the_exact_law(method, device):
    grid, n = di.partition(3, 0.01, 0.3), 100_000
    score = di.GaussianScore(DATA.mean, DATA.variance, OU).to(device)
    y = di.sample(score, grid, n, method=method)
    law = law_of_rule(method, OU, grid, DiagonalGaussian.standard(3))
    assert y.device.type == device.type
    assert (abs(y.mean(0).cpu().numpy() - law.mean) < 4 * np.sqrt(law.variance / n)).all()
    np.testing.assert_allclose(y.var(0).cpu(), law.variance, rtol=4 * (2 / n) ** 0.5)


@pytest.mark.parametrize("ou", [OU, di.OU.linear(0.5, 2, T=3)], ids=repr)
@pytest.mark.parametrize(
    ("method", "order"), [("exponential", 1), ("euler", 1), ("ancestral", 1), ("ode", 2)]
)
def test_orders_of_convergence(ou, method, order):
    kappas, target = [0.02, 0.01, 0.005], DATA.noised(ou, 0.05)
    # The step cut short at T is no fixed share of κ, so it would blur the error's constant.
    grids = [di.partition(2, 0.05, kappa)[:-1] for kappa in kappas]
    laws = [law_of_rule(method, ou, grid, DATA.noised(ou, grid[-1].item())) for grid in grids]
    for distance, expected in ((target.w2, order), (target.kl, 2 * order)):
        slope = np.polyfit(np.log(kappas), np.log([distance(law) for law in laws]), 1)[0]
        assert slope == pytest.approx(expected, rel=0.06)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.float64, 1e-9)])
def test_ancestral_rule_matches_diffusers_at_every_step(dtype, tolerance):
    diffusers = pytest.importorskip("diffusers")
    scheduler, ou = diffusers.DDPMScheduler(clip_sample=False), di.OU.ddpm()
    if dtype == torch.float64:
        # diffusers keeps this table in float32, which rounds 1 − ᾱ by up to 2e-4 of itself.
        scheduler.alphas_cumprod = (1 - torch.linspace(1e-4, 0.02, 1000, dtype=dtype)).cumprod(0)
    images = 2 * torch.rand(5, 3, 4, 4, generator=torch.Generator(), dtype=dtype) - 1
    score = di.EmpiricalScore(images, ou)
    stream = torch.Generator().manual_seed(7)
    start = torch.randn(4, 3, 4, 4, generator=torch.Generator().manual_seed(1))
    path = di.sample(score, ou.grid, start=start, method="ancestral", seed=7, trajectory=True)
    for k in reversed(range(1000)):
        t = (k + 1) / 1000
        noise = -ou.noise_scale(t) * score(path[k + 1], t)
        theirs = scheduler.step(noise, k, path[k + 1], generator=stream).prev_sample
        assert (theirs - path[k]).abs().max() < tolerance, k


@pytest.mark.parametrize("method", RULES)
@pytest.mark.parametrize("ddpm", [False, True])
def test_exact_score_returns_unclipped_training_points(method, ddpm, device):
    data = (5 + torch.randn(20, 2, generator=torch.Generator().manual_seed(0))).to(device)
    ou = di.OU.ddpm(200, 5e-4, 0.1) if ddpm else OU
    y = di.sample(di.EmpiricalScore(data, ou), ou.grid if ddpm else GRID, 500, method=method)
    assert (y.mean(0) - data.mean(0)).abs().max() < 0.2
    assert torch.cdist(y, data).amin(1).median() < 0.06


def test_truncation_sends_outliers_to_the_origin():
    score = di.GaussianScore([0.0, 0.0], 1.0, OU)
    free, cut = (di.sample(score, GRID, 200, R=R) for R in (None, 1.0))
    outside = (free.abs() > 1).any(1)
    assert 0 < outside.sum() < 200
    assert (cut[outside] == 0).all()
    assert torch.equal(cut[~outside], free[~outside])


def test_trajectory_runs_from_the_sample_to_the_start_and_skips_the_first_node():
    seen, start = [], torch.ones(3, 2, dtype=torch.float64)
    score = CustomScore(lambda x, t: seen.append(t) or -x, OU, (2,))
    path = di.sample(score, GRID, start=start, trajectory=True)
    assert seen == GRID[1:].flip(0).tolist()
    assert (path[-1] == 1).all()
    assert (start == 1).all()
    assert torch.equal(path[0], di.sample(score, GRID, start=start))


def test_randomness_comes_from_the_seed_alone():
    state = torch.get_rng_state()
    a, b, c = (
        di.sample(di.train_score([[0.0], [1.0]], OU, GRID, 5, seed=s, width=8), GRID, 4, seed=s)
        for s in (1, 1, 2)
    )
    assert torch.equal(a, b)
    assert not torch.equal(a, c)
    assert torch.equal(state, torch.get_rng_state())


def test_divergence_is_an_error():
    with pytest.raises(FloatingPointError, match="diverged"):
        di.sample(CustomScore(lambda x, t: x**3, OU, (1,)), GRID, 10)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"method": "heun"}, "method must be one of .*'heun'"),
        ({"n": 0}, "n must"),
        ({"n": 2.5}, "n must"),
        ({"n": 10**10}, "over the limit"),
        ({"R": -1}, "R must"),
        ({"seed": None}, "seed must"),
        ({"grid": GRID.flip(0)}, "ascend"),
        ({"grid": [1.0]}, "at least 2"),
        ({"grid": [-1.0, 1.0]}, "at least 0"),
        ({"start": np.ones((2, 1))}, "disagrees"),
        ({"score": lambda x, t: -x}, "CustomScore"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        di.sample(**{"score": di.GaussianScore([0.0], 1, OU), "grid": GRID, "n": 3} | arguments)
