import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from diffint.diffusion.byte_keys import WIDEST, ByteKeys

LAWS = {
    "uniform": lambda rng, shape: rng.uniform(-1, 1, shape),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape),
    "signs": lambda rng, shape: np.sign(rng.normal(size=shape)),
    "uneven columns": lambda rng, shape: rng.normal(size=shape) * 0.5 ** np.arange(shape[1]),
    "dead columns": lambda rng, shape: rng.normal(size=shape) * (np.arange(shape[1]) % 3 == 0),
    "a line": lambda rng, shape: rng.normal(size=(shape[0], 1)) * np.ones(shape),
}


def keys_of(points):
    return torch.cat([points, -points.square().sum(1, keepdim=True) / 2], dim=1)


def errors_and_bounds(points, x):
    keys, queries = keys_of(points), torch.cat([x, torch.ones(len(x), 1)], dim=1)
    rounded, unit, bound = (packed := ByteKeys(keys, points.shape[1])).round(queries)
    errors = unit * (rounded.double() @ packed.rounded.double().T)
    errors -= queries.double() @ keys.double().T
    # Float32's own rounding is allowed for apart.
    slack = 1e-6 * (queries.abs() @ keys.abs().T).amax(1)
    return (errors.amax(1) - errors.amin(1)) / 2 - slack, bound[:, 0]


@given(st.sampled_from(list(LAWS)), st.integers(1, 90), st.integers(-6, 6), st.integers(0, 999))
def test_the_error_never_passes_its_bound(law, D, log_scale, seed):
    draws = LAWS[law](np.random.default_rng(seed), (260, D)) * 10.0**log_scale
    points = torch.from_numpy(draws).float()
    errors, bounds = errors_and_bounds(points[:200], points[170:])
    assert (errors <= bounds).all()


def test_the_bound_is_a_small_share_of_a_product():
    points = torch.from_numpy(LAWS["uniform"](np.random.default_rng(0), (500, 300))).float()
    _, bounds = errors_and_bounds(points, points)
    assert (bounds < 0.015 * points.square().sum(1)).all()


def test_the_widest_keys_do_not_overflow():
    keys = ByteKeys(keys_of(torch.tensor([[-1.0], [0.0], [1.0]]).expand(3, WIDEST)), WIDEST)
    assert 127**2 * keys.rounded.shape[1] < 2**31
