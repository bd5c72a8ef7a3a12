import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import group_norm

from diffint.diffusion.group_norm import GROUPS, GroupNorm


def both_ways(shape, shift, dtype, seed):
    """The output and its three gradients: ours in `dtype`, and torch's in float64."""
    stream = torch.Generator().manual_seed(seed)
    images, pull = torch.randn(2, *shape, generator=stream)
    images = (images + shift).to(dtype, memory_format=torch.channels_last)
    layer = GroupNorm(shape[1]).to(torch.promote_types(dtype, torch.float32))
    for parameter in layer.parameters():
        parameter.detach().normal_(generator=stream)

    def results(function, inputs):
        output = function(*inputs)
        return output, *torch.autograd.grad(output, inputs, pull.to(output))

    inputs = [images.requires_grad_(), layer.weight, layer.bias]
    exact = [value.detach().double().contiguous().requires_grad_() for value in inputs]
    ours = results(lambda x, *_: layer(x), inputs)
    return zip(ours, results(lambda x, *rest: group_norm(x, GROUPS, *rest), exact), strict=True)


@given(
    st.integers(1, 3), st.integers(1, 5), st.integers(1, 6), st.integers(2, 6), st.integers(0, 99)
)
def test_values_and_gradients_are_torchs(n, per_group, height, width, seed):
    for found, expected in both_ways(
        (n, GROUPS * per_group, height, width), 3, torch.float64, seed
    ):
        torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(
    ("dtype", "shift", "tolerance"),
    [(torch.bfloat16, 0, 0.01), (torch.bfloat16, 4, 0.02), (torch.float32, 1000, 1e-3)],
)
def test_rounding_stays_small_away_from_zero(dtype, shift, tolerance):
    for found, expected in both_ways((4, 32, 28, 28), shift, dtype, seed=0):
        assert (found - expected).norm() < tolerance * expected.norm()
