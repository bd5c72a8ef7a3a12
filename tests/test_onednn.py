from unittest import mock

import pytest
import torch

from diffint import onednn, processor

pytestmark = pytest.mark.skipif(not onednn.accepts(torch.zeros(1)), reason="needs oneDNN on x86")


@pytest.mark.parametrize("shape", [(256, 400, 384), (301, 777, 150), (40_000, 900, 1)])
def test_a_large_layer_has_torchs_values_and_two_derivatives(shape, monkeypatch):
    torch.manual_seed(0)
    rows, inputs, outputs = shape
    layer, x = torch.nn.Linear(inputs, outputs), torch.randn(rows, inputs, requires_grad=True)
    monkeypatch.setattr(processor, "is_intel", lambda: False)
    monkeypatch.setattr(onednn, "product", product := mock.Mock(wraps=onednn.product))

    def derivatives(y):
        first = torch.autograd.grad(y.square().sum(), [x, *layer.parameters()], create_graph=True)
        return y, *first, *torch.autograd.grad(first[0].sum(), layer.weight)

    found = derivatives(onednn.linear(layer, x))
    assert product.called
    for ours, torchs in zip(found, derivatives(layer(x)), strict=True):
        assert (ours - torchs).norm() < 1e-4 * torchs.norm()


def test_autocast_and_float64_keep_their_precision(monkeypatch):
    monkeypatch.setattr(processor, "is_intel", lambda: False)
    layer, x = torch.nn.Linear(512, 512), torch.ones(256, 512)
    with torch.autocast("cpu", torch.bfloat16):
        assert onednn.linear(layer, x).dtype == torch.bfloat16
    assert torch.equal(onednn.linear(layer.double(), x.double()), layer(x.double()))
