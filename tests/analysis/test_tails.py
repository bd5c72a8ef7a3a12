"""The tail index against laws whose moments are known."""

import numpy as np
import pytest
import torch

from diffint.analysis.tails import tail_index


def estimates(draw):
    stream = np.random.default_rng(0)
    return [tail_index(torch.from_numpy(draw(stream))) for _ in range(200)]


@pytest.mark.parametrize("a", [1, 3, 6])
def test_the_interval_covers_a_pareto_index(a):
    found = estimates(lambda stream: 1 + stream.pareto(a, 5000))
    assert np.median([each.value for each in found]) == pytest.approx(a, rel=0.05)
    assert np.mean([each.interval[0] < a < each.interval[1] for each in found]) > 0.9


def test_a_very_heavy_tail_is_recognised():
    found = estimates(lambda stream: np.abs(stream.standard_cauchy(5000)))
    assert not any(each.lower_bound for each in found)


@pytest.mark.parametrize("law", ["uniform", "standard_normal", "standard_exponential"])
def test_a_light_tail_gives_a_lower_bound(law):
    found = estimates(lambda stream: np.abs(getattr(stream, law)(size=5000)))
    assert np.mean([each.lower_bound for each in found]) > 0.9
