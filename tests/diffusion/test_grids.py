import math

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

import diffint as di


@given(st.floats(0.01, 20), st.floats(1e-9, 3), st.floats(0.01, 2))
def test_partition_follows_the_papers_recursion(T, delta0, kappa):
    assume(delta0 < T)
    nodes = [delta0]
    while nodes[-1] < T:
        nodes.append(nodes[-1] + kappa * min(nodes[-1], 1))
    assume(T - nodes[-2] > 1e-8)
    grid = di.partition(T, delta0, kappa)
    assert (grid.dtype, grid[0].item(), grid[-1].item()) == (torch.float64, delta0, T)
    np.testing.assert_allclose(grid[:-1], nodes[:-1], rtol=1e-9)


def test_rounding_adds_no_sliver_of_a_step():
    assert di.partition(T=2.0, delta0=1.0, kappa=0.1).diff().tolist() == pytest.approx([0.1] * 10)
    assert di.partition(T=1.0, delta0=0.125, kappa=1.0).tolist() == pytest.approx(
        [1 / 8, 1 / 4, 1 / 2, 1]
    )


@pytest.mark.parametrize(
    ("T", "delta0", "kappa", "cause"),
    [
        (5, 1e-3, 0, "kappa"),
        (5, 1e-3, -1, "kappa"),
        (5, 5, 0.1, "delta0 must be below T"),
        (5, 0, 0.1, "delta0"),
        (math.nan, 1e-3, 0.1, "T must"),
        (math.inf, 1e-3, 0.1, "T must"),
        (5, 1e-3, 1e-6, "limit is 10,000,000"),
        (5, 1e-3, 5e-324, "limit is 10,000,000"),
    ],
)
def test_bad_arguments_name_their_cause(T, delta0, kappa, cause):
    with pytest.raises(ValueError, match=cause):
        di.partition(T, delta0, kappa)
