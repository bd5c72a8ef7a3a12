import copy
import math
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import diffint as di
from diffint import onednn, processor
from diffint.diffusion import CustomScore, attention, empirical, screening

OU = di.OU()
needs_sigmoids = pytest.mark.skipif(
    not onednn.accepts(torch.zeros(1)), reason="needs oneDNN on x86"
)


@pytest.fixture(
    params=["as it comes", "by sigmoids", "screened in float32", "screened in bytes"],
    scope="module",
)
def route(request):
    """Sends even small inputs the ways that large ones take."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "by sigmoids":
            patch.setattr(empirical, "MANY_QUERIES", 0)
            patch.setattr(empirical, "MUCH_WORK", 0)
            patch.setattr(processor, "is_intel", lambda: False)
        elif request.param != "as it comes":
            patch.setattr(empirical, "MANY_PRODUCTS", 0)
            if "float32" in request.param:
                patch.setattr(processor, "multiplies_bytes", lambda: False)
        yield


def normal(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=shape))


def autograd_score(data, x, t):
    x = x.double().clone().requires_grad_()
    gaps = (x[:, None] - math.exp(-t) * data.double()).square().sum(2)
    return torch.autograd.grad((gaps / (2 * math.expm1(-2 * t))).logsumexp(1).sum(), x)[0]


def worst_error(found, expected):
    return ((found - expected).norm(dim=1) / expected.norm(dim=1)).max().item()


@given(st.integers(1, 40), st.integers(1, 9), st.floats(-6, 1), st.integers(0, 1000))
def test_empirical_score_is_the_gradient_of_the_log_density(n, D, log_t, seed):
    data, x, t = normal(n, D, seed=seed), normal(7, D, seed=seed + 1), 10**log_t
    assert worst_error(di.EmpiricalScore(data, OU)(x, t), autograd_score(data, x, t)) < 1e-7


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("t", [1e-6, 1e-3, 0.1, 3.0])
@pytest.mark.parametrize("D", [2, 64, 2352])
@pytest.mark.parametrize(("shift", "gap"), [(0, 0), (1e4, 0), (0, 1e3), (0, 1e7)])
def test_empirical_score_survives_hard_cases(dtype, t, D, shift, gap, device):
    # Twins a noise scale apart keep two weights in play, so that errors in the logits show.
    base = normal(20, D) + shift + gap * (torch.arange(20) % 2)[:, None]
    twins = base + normal(20, D, seed=1) * OU.noise_scale(t) / D**0.5
    data = torch.cat([base, twins]).to(device, dtype)
    x = OU.noise(data[:10], t, seed=2)
    found = di.EmpiricalScore(data, OU)(x, t)
    assert (found.dtype, found.device) == (dtype, x.device)
    tolerance = 1e-3 if dtype == torch.float32 else 1e-5
    assert worst_error(found, autograd_score(data, x, t)) < tolerance


@pytest.mark.usefixtures("route")
@given(st.floats(-5, 1), st.integers(-25, 25), st.booleans(), st.booleans())
def test_wide_points_at_any_time_and_scale(log_t, log_scale, flat, single):
    # On a line many points have weight, and in general position only one does.
    data = 10.0**log_scale * (normal(60, 1) * normal(300, seed=1) if flat else normal(60, 300))
    data = data.float() if single else data
    x = OU.noise(data[:5], 10**log_t, seed=2)
    found = di.EmpiricalScore(data, OU)(x, 10**log_t)
    # Far beyond the noise's scale, the inputs' own rounding is all that is left of the score.
    if log_scale <= 3:
        assert worst_error(found, autograd_score(data, x, 10**log_t)) < (1e-3 if single else 1e-6)
    assert found.isfinite().all()


@pytest.mark.usefixtures("route")
@given(st.integers(100, 400), st.floats(-3, -1.5), st.integers(0, 1000))
def test_screening_finds_every_pair_with_weight(n, log_t, seed):
    # Midway between two points, rounding decides which of them leads.
    keys, t = normal(n, 64, seed=seed), 10**log_t
    queries = (keys[:30] + keys[30:60]) / (4 * t)
    keys = torch.cat([keys, -keys.square().sum(1, keepdim=True) / 2], dim=1)
    queries = torch.cat([queries, torch.full((30, 1), 1 / (2 * t))], dim=1)
    largest = (queries.abs() @ keys.abs().T).max().item()
    shortfalls = screening.probe(queries, keys)
    search = queries.float(), shortfalls, largest, torch.float32
    rows, columns = screening.Screen(keys.float(), 64).heavy_pairs(*search)
    left_out = (queries @ keys.T).softmax(1).index_put((rows, columns), torch.zeros(1).double())
    assert left_out.sum(1).max() < torch.finfo(torch.float32).eps
    assert len(set(zip(rows.tolist(), columns.tolist(), strict=True))) == len(rows)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("times", [[0.05], [0.05] * 599 + [40.0]], ids=["sharp", "one flat"])
def test_screening_keeps_track_of_many_queries(times):
    data, t = normal(1003, 40).float(), torch.tensor(times)
    x = data[:600] + 0.3 * normal(600, 40, seed=1).float()
    found = di.EmpiricalScore(data, OU)(x, t.squeeze())
    assert worst_error(found[:-1], autograd_score(data, x[:-1], times[0])) < 1e-3
    assert worst_error(found[-1:], autograd_score(data, x[-1:], times[-1])) < 1e-3


@needs_sigmoids
@given(st.integers(1, 5000), st.floats(-2, 1.5), st.floats(-150, 150), st.integers(-9, 9))
def test_sigmoid_attention_is_right_however_poor_its_guess(n, log_sharpness, lead, log_scale):
    keys = (normal(n, 6) * 10.0**log_scale).float()
    queries = (normal(40, 6, seed=1) * 10.0 ** (log_sharpness - log_scale)).float()
    expected = (queries.double() @ keys.double().T).softmax(1) @ keys.double()[:, :5]
    found = attention.SigmoidAttention(keys, 5)(queries, lead)
    assert (found - expected).abs().max() < 2e-4 * 10.0**log_scale


@needs_sigmoids
def test_no_guess_slips_a_saturated_or_underflowed_weight_through():
    keys, queries = normal(200, 6).float(), normal(10, 6, seed=1).float()
    expected = (queries.double() @ keys.double().T).softmax(1) @ keys.double()[:, :5]
    means = attention.SigmoidAttention(keys, 5)
    assert max((means(queries, lead) - expected).abs().max() for lead in range(-60, 70)) < 1e-5


@needs_sigmoids
@pytest.mark.parametrize(("D", "t"), [(2, 3.0), (2, 0.01), (64, 1.0), (64, 0.3)])
def test_large_inputs_seldom_need_a_second_attempt(D, t, monkeypatch):
    data = normal(4100, D).float() / 2
    x, score = OU.noise(data[:300], t, seed=1), di.EmpiricalScore(data, OU)
    again = mock.Mock(wraps=attention.attend)
    monkeypatch.setattr(processor, "is_intel", lambda: False)
    for module in (attention, empirical):
        monkeypatch.setattr(module, "attend", again)
    assert worst_error(score(x, t)[:40], autograd_score(data, x[:40], t)) < 1e-3
    assert sum(len(call.args[0]) for call in again.call_args_list) < len(x) / 20
    assert torch.equal(copy.deepcopy(score)(x, t), score(x, t))


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("t", [0.01, 1.0])
def test_a_callers_autocast_leaves_the_exact_score_exact(t, device):
    score, x = di.EmpiricalScore(normal(300, 40).float().to(device), OU), normal(50, 40, seed=1)
    expected = score(x.float().to(device), t)
    with torch.autocast(expected.device.type, torch.bfloat16):
        torch.testing.assert_close(score(x.float().to(device), t), expected)


def test_large_inputs_keep_their_gradient():
    data, x = normal(4100, 2).float(), normal(300, 2, seed=1).float().requires_grad_()
    score, step = di.EmpiricalScore(data, OU), torch.tensor([1e-4, 0.0]).double()
    (found,) = torch.autograd.grad(score(x, 0.5).sum(), x)
    ahead, behind = (score(x.detach() + sign * step, 0.5).sum(1) for sign in (1, -1))
    torch.testing.assert_close(found[:, 0], ((ahead - behind) / 2e-4).float(), atol=1e-4, rtol=1e-3)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak memory")
def test_memory_does_not_grow_with_queries_times_points():
    # The 30,000² pairs would take 3.6 GB.
    program = """if True:
        import pathlib, re, torch, diffint as di
        status = pathlib.Path("/proc/self/status")
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1])
        x = torch.rand(30_000, 3)
        score = di.EmpiricalScore(x, di.OU())
        before = peak()
        score(x, 0.5)
        print(peak() - before)"""
    assert int(subprocess.check_output([sys.executable, "-c", program])) < 200_000


@pytest.mark.parametrize("rank", [1, 4])
def test_gaussian_score_matches_torchs_density(rank, device):
    factor, mean = normal(4, rank).to(device), normal(4, seed=1).to(device)
    cov, m = factor @ factor.T, math.exp(-0.3)
    x = normal(9, 4, seed=2).to(device).requires_grad_()
    noised = m**2 * cov + (1 - m**2) * torch.eye(4).to(cov)
    density = torch.distributions.MultivariateNormal(m * mean, noised).log_prob(x)
    expected = torch.autograd.grad(density.sum(), x)[0]
    torch.testing.assert_close(di.GaussianScore(mean, cov, OU)(x, 0.3), expected)


def test_a_diagonal_covariance_acts_as_its_matrix(device):
    mean, x = normal(4).to(device), normal(5, 4, seed=1).to(device)
    variances = mean.new_tensor([0.5, 0, 3, 1])
    short, full = (di.GaussianScore(mean, cov, OU) for cov in (variances, variances.diag()))
    torch.testing.assert_close(short(x, 0.3), full(x, 0.3))
    torch.testing.assert_close((short.axes * short.variances) @ short.axes.T, variances.diag())
    torch.testing.assert_close(short.draw(20_000).var(0), variances, rtol=0.05, atol=1e-12)


def test_one_variance_for_a_large_image_needs_no_matrix():
    x = normal(2, 3, 512, 512)
    torch.testing.assert_close(di.GaussianScore(torch.zeros(3, 512, 512), 1.0, OU)(x, 0.3), -x)


@pytest.mark.parametrize("n", [1, 3, 50])
def test_fitted_gaussian_has_the_sample_moments(n, device):
    data, x = normal(n, 6).to(device) + 5, normal(4, 6, seed=1).to(device)
    expected = di.GaussianScore(data.mean(0), data.T.cov(correction=0), OU)(x, 0.01)
    torch.testing.assert_close(di.GaussianScore.fit(data, OU)(x, 0.01), expected)


@pytest.mark.parametrize("n", [5, 400])
@pytest.mark.parametrize("largest", [1e3, 1e7, 1e9])
def test_fitted_gaussian_keeps_small_columns_beside_large_ones(n, largest, device):
    data = normal(n, 8).to(device)
    data[:, :2] += largest * normal(n, 1, seed=1).to(device)  # as a start and an end time
    fitted = di.GaussianScore.fit(data, OU)
    # The small columns, and the small difference between the two large ones.
    views = torch.eye(8).to(data)[1:]
    views[0, 0] = -1
    factor = views @ fitted.axes * fitted.variances.sqrt()
    expected = (views @ data.T).cov(correction=0)
    torch.testing.assert_close(factor @ factor.T, expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    "make",
    [
        lambda data: di.EmpiricalScore(data, OU),
        lambda data: di.GaussianScore.fit(data, OU),
        lambda data: di.train_score(data, OU, [0.01, 1.0], steps=5, width=8),
        lambda data: CustomScore(lambda x, t: -x * t, OU, data.shape[1:]),
    ],
)
def test_every_score_takes_images_a_time_per_point_and_any_device(make, device):
    data, times = normal(6, 2, 3, 3), [0.01, 0.5, 2.0]
    score = make(data)
    apart = torch.cat([score(data[i : i + 1].numpy(), t) for i, t in enumerate(times)])
    together = score.to(device)(data[:3].to(device), times)
    torch.testing.assert_close(together.cpu(), apart, rtol=1e-4, atol=1e-4)


def test_denoise_is_the_posterior_mean():
    x, t = normal(5, 1), 0.4
    expected = torch.tanh(OU.mean_scale(t) * x / OU.noise_scale(t) ** 2)
    torch.testing.assert_close(di.EmpiricalScore([[-1.0], [1.0]], OU).denoise(x, t), expected)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: di.EmpiricalScore(np.zeros((0, 2)), OU), "empty"),
        (lambda: di.EmpiricalScore([[math.inf]], OU), "finite"),
        (lambda: di.EmpiricalScore([[1.0]], 1.0), "ou must"),
        (lambda: di.EmpiricalScore([[1.0]], OU)([[0.0]], 0.0), "t must be above 0"),
        (lambda: di.EmpiricalScore([[1.0]], OU)([[0.0]], -1.0), "t must be above 0"),
        (lambda: di.EmpiricalScore([[1.0]], OU)([[0.0]], math.nan), "t must be finite"),
        (lambda: di.EmpiricalScore([[1.0]], OU)([[0.0, 1.0]], 1.0), r"shape \(1,\)"),
        (lambda: di.GaussianScore([0, 0], np.eye(3), OU), "to match mean"),
        (lambda: di.GaussianScore([0, 0], [[1, 2], [2, 1]], OU), "semi-definite"),
        (lambda: di.GaussianScore([0, 0], [[1, 0.5], [0, 1]], OU), "symmetric"),
        (lambda: CustomScore(lambda x, t: x[:, 0], OU, [2])([[0, 1]], 1), "shape of x"),
    ],
)
def test_bad_arguments_name_their_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
