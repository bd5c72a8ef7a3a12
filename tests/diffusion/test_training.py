import math

import numpy as np
import pytest
import torch

import diffint as di
from diffint.diffusion import ReLUNetwork
from diffint.diffusion.learned import relu_score
from diffint.diffusion.losses import Batches
from diffint.geometry import measure

OU = di.OU()
GRID = di.partition(5.0, 1e-4, 0.1)


def test_relu_network_is_definition_2():
    network, x = ReLUNetwork([2, 5, 4, 3]), np.array([[0.3, -2.0]], dtype=np.float32)
    network.layers[1].bias.data[0] = -7
    (w1, b1, w2, b2, w3, b3) = (p.detach().numpy() for p in network.parameters())
    by_hand = np.maximum(np.maximum(x @ w1.T + b1, 0) @ w2.T + b2, 0) @ w3.T + b3
    np.testing.assert_allclose(network(torch.tensor(x)).detach(), by_hand, rtol=1e-5)
    assert (network.L, network.W, network.B) == (3, 10 + 20 + 12, 7)


def test_defaults_learn_a_sphere_in_128_dimensions(device):
    rng = np.random.default_rng(0)
    frame = torch.tensor(np.linalg.qr(rng.normal(size=(128, 5)))[0], device=device).float()
    sphere = torch.nn.functional.normalize(torch.tensor(rng.normal(size=(2000, 5)))).to(frame)
    score = di.train_score(5 + sphere @ frame.T, OU, GRID)
    y = di.sample(score, GRID, 2000) - 5
    on_frame = y @ frame
    # The fitted Gaussian's radii have a spread of 0.31.
    assert (on_frame.norm(dim=1) - 1).square().mean().sqrt() < 0.06
    assert (y - on_frame @ frame.T).norm(dim=1).mean() < 1.15 * OU.noise_scale(1e-4) * 123**0.5
    assert (on_frame.T.cov() - torch.eye(5, device=device) / 5).abs().max() < 0.03
    assert on_frame.mean(0).abs().max() < 0.06


@pytest.mark.parametrize(
    "options",
    [{}, {"loss": "ddpm"}, {"loss": "monte-carlo", "draws": 500}, {"precondition": False}],
    ids=str,
)
def test_each_loss_learns_the_exact_score_of_two_atoms(options, device):
    atoms, grid = torch.tensor([[-1.0], [1.0]], device=device), di.partition(2, 0.05, 0.3)
    score = di.train_score(atoms, OU, grid, 600, width=48, **options)
    x = OU.noise(atoms.repeat(500, 1), 0.2)
    exact = di.EmpiricalScore(atoms, OU)(x, 0.2)
    assert (score(x, 0.2) - exact).square().mean() < 0.03 * exact.square().mean()


def test_untrained_score_is_the_fitted_gaussian_even_past_the_rank(device):
    data = torch.tensor(np.random.default_rng(0).normal(size=(8, 12)), device=device) + 3
    learned = di.train_score(data, OU, GRID, steps=0, rank=3)
    x = OU.noise(data, 0.05)
    expected = di.GaussianScore.fit(data, OU)(x, 0.05)
    torch.testing.assert_close(learned(x, 0.05), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("loss", ["denoising", "ddpm"])
def test_times_are_drawn_in_proportion_to_their_weight(loss):
    grid = torch.tensor([0.01, 0.02, 0.5, 3.0], dtype=torch.float64)
    batches = Batches(torch.zeros(1, 1), OU, grid, loss, None, 1000, torch.Generator())
    sigmas = torch.cat([scales[:, 2] for _, scales, _ in batches.round()])
    weights = np.array([0.01, 0.48, 2.5]) / (1 - np.exp(-2 * np.array([0.02, 0.5, 3.0])))
    expected = weights / weights.sum() if loss == "denoising" else [1 / 3] * 3
    np.testing.assert_allclose(
        sigmas.unique(return_counts=True)[1] / len(sigmas), expected, atol=0.01
    )


def test_monte_carlo_loss_reuses_its_draws():
    batches = Batches(
        torch.arange(9.0)[:, None], OU, GRID[:4], "monte-carlo", 5, 64, torch.Generator()
    )
    seen = torch.cat([torch.cat(batch, dim=1) for _ in range(2) for batch in batches.round()])
    assert len(seen.unique(dim=0)) == 3 * 5


def test_an_epoch_shows_each_point_once():
    batches = Batches(torch.arange(12.0)[:, None], OU, GRID, "ddpm", None, 4, torch.Generator())
    epochs = torch.cat([clean for clean, _, _ in batches.round()]).reshape(-1, 12)
    assert (epochs.sort().values == torch.arange(12)).all()
    assert not torch.equal(epochs[0], epochs[1])


def test_resumed_training_gives_the_same_numbers(device):
    class StopsOnce:
        state = None

        def load(self):
            return self.state

        def offer(self, snapshot):
            if self.state is None:
                self.state = {name: value.cpu().clone() for name, value in snapshot().items()}
                raise KeyboardInterrupt

    def train(checkpoint):
        data = torch.linspace(0, 1, 30, device=device).reshape(10, 3) ** 2
        options = {"loss": "ddpm", "draws": None, "batch_size": 64, "learning_rate": 0.01}
        score = relu_score(data, OU, None, width=16, depth=3, rank=3, seed=0)
        return score.fit(data, GRID, 130, seed=0, anneal=True, checkpoint=checkpoint, **options)

    checkpoint = StopsOnce()
    with pytest.raises(KeyboardInterrupt):
        train(checkpoint)
    assert 0 < len(checkpoint.state["losses"]) < 130
    assert torch.equal(train(checkpoint).losses, train(None).losses)


def test_divergence_is_an_error():
    with pytest.raises(FloatingPointError, match="learning_rate"):
        di.train_score([[0.0], [1.0]], OU, GRID, 100, width=8, learning_rate=1e20)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"x": [[math.nan]]}, "x must be finite"),
        ({"x": []}, "empty"),
        ({"loss": "l2"}, "loss must be one of"),
        ({"loss": "monte-carlo"}, "draws"),
        ({"draws": 3}, "draws"),
        ({"loss": "monte-carlo", "draws": 10**9}, "would hold"),
        ({"steps": -1}, "steps"),
        ({"width": 0}, "width"),
        ({"learning_rate": 0}, "learning_rate"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        di.train_score(**{"x": [[0.0], [1.0]], "ou": OU, "grid": GRID} | arguments)


def test_predicting_the_point_learns_a_curved_manifold():
    law = measure("sphere", 4, 128, curved=True)
    x, fresh = law.sample(256, seed=0), law.sample(512, seed=1)
    learned = di.train_score(x, OU, GRID, 700, width=128, predict="point")
    error, rival = (
        di.wasserstein(di.sample(score, GRID, 512), fresh)
        for score in (learned, di.GaussianScore.fit(x, OU))
    )
    assert error < 1.25 * di.wasserstein(x, fresh) < rival
    with pytest.raises(ValueError, match="predict='point' needs precondition"):
        di.train_score(x, OU, GRID, predict="point", precondition=False)
