"""Meta tensors hold no values and refuse to mix with the CPU's, as a GPU's would.

So these tests catch, on any machine, a tensor left on the CPU or a value read inside a step.
"""

import pytest
import torch

import diffint as di
from diffint.diffusion.image_predictor import ImagePredictor
from diffint.diffusion.rules import RULES, State
from diffint.diffusion.sampling import levels
from diffint.diffusion.unet import UNet

OU, GRID = di.OU(), di.partition(1.0, 0.1, 0.5)
DATA = torch.linspace(0, 1, 40).reshape(8, 5).sin()
NETWORKS = [{}, {"predict": "point"}, {"precondition": False}]


@pytest.mark.parametrize("options", [None, *NETWORKS], ids=str)
def test_a_sampling_step_stays_on_the_device(options):
    if options is None:
        score = di.GaussianScore.fit(DATA, OU)
    else:
        score = di.train_score(DATA, OU, GRID, steps=0, width=4, **options)
    x, (earlier, later, *_) = DATA.to("meta"), levels(OU, GRID)
    now = State(later, x, score.to("meta").for_loops()(x, GRID[1].reshape(1, 1)))
    assert all(rule(now, earlier, x, None).is_meta for rule in RULES.values())


@pytest.mark.parametrize("options", NETWORKS, ids=str)
def test_gradients_stay_on_the_device(options):
    score = di.train_score(DATA, OU, GRID, steps=0, width=4, **options)
    x = score.training_points(DATA).to("meta")
    predictor = score.predictor.to("meta").requires_grad_()
    predictor(x, *torch.ones(3, len(x), 1, device="meta")).sum().backward()
    assert all(parameter.grad.is_meta for parameter in predictor.parameters())


def test_the_unet_stays_on_the_device():
    unet = UNet(widths=(8, 8)).to("meta")
    unet(torch.ones(2, 3, 7, 7, device="meta"), torch.ones(2, 1, device="meta")).sum().backward()
    assert all(parameter.grad.is_meta for parameter in unet.parameters())


def test_off_the_cpu_the_unet_compiles_as_one_graph():
    predictor = ImagePredictor((3, 7, 7), None, (8, 8), (0,), 1, seed=0).to("meta")
    compiled = torch.compile(predictor, backend="aot_eager", fullgraph=True, dynamic=False)
    x, columns = torch.ones(2, 147, device="meta"), torch.ones(3, 2, 1, device="meta")
    compiled(x, *columns).sum().backward()
    assert all(parameter.grad.is_meta for parameter in predictor.parameters())
