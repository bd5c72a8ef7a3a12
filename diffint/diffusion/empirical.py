"""The exact score of a finite sample."""

from functools import cached_property, partial

import torch
from torch import Tensor
from torch.nn.functional import pad

from diffint import onednn
from diffint.arguments import Array, as_points
from diffint.diffusion.attention import SigmoidAttention, attend, steady_lead
from diffint.diffusion.precision import widen
from diffint.diffusion.schedule import OU
from diffint.diffusion.score import Score
from diffint.diffusion.screening import Screen, probe

PAIRS_PER_BLOCK = 2**24
CACHED_NUMBERS = 2**17  # a block of queries that stays in a CPU's cache
# The rounding error allowed in a softmax logit, and so the relative error in a weight.
LOGIT_TOLERANCE = {torch.float32: 1e-3, torch.float64: 1e-7}
# From this many coordinates, and products in a block, it pays to look for the points with weight.
WIDE, MANY_PRODUCTS = 32, 2**27
# From this many queries, and this much work, the sigmoid's kernels repay their set-up. A pair's
# work is its coordinates, plus about 30 for its weight.
MANY_QUERIES, MUCH_WORK = 128, 2**25


class EmpiricalScore(Score):
    r"""The exact score of the noised training set: what loss (6) asks a network to learn.

    .. math:: \nabla\log\hat p_t(x) = \frac{m_t \sum_i w_i X_i - x}{\sigma_t^2},
        \qquad w = \operatorname{softmax}_i\Big(-\frac{\|x - m_t X_i\|^2}{2\sigma_t^2}\Big).

    Memory grows with queries plus points, not their product. Precision rises as needed, so small
    `t` and data far from the origin are safe in float32 too.

    >>> score = EmpiricalScore([[-1.0], [1.0]], OU())
    >>> round(score([[0.5]], 0.5).item(), 4)
    -0.363
    """

    points: Tensor

    def __init__(self, x: Array, ou: OU) -> None:
        points = as_points("x", x).detach()
        super().__init__(ou, points.shape[1:], points)
        self.register_buffer("points", points.reshape(len(points), -1).clone())
        centred = widen(self.points)
        self._centre = centred.mean(0)
        centred = centred - self._centre
        half_norms = centred.square().sum(1, keepdim=True) / 2
        self._radius = float((2 * half_norms.max()).sqrt())
        # With the norms as one more coordinate, each logit is an inner product and the weighted
        # mean is attention. The fused kernels want a width that divides by 4.
        keys = torch.cat([centred, -half_norms], dim=1)
        self._keys = pad(keys, (0, -keys.shape[1] % 4))
        self._converted: dict[tuple[torch.device, torch.dtype], Tensor] = {}
        self._screens: dict[torch.device, Screen] = {}

    def evaluate(self, rows: Tensor, t: Tensor) -> Tensor:
        m, sigma = (scale.expand(len(rows), 1) for scale in self.scales(t, widen(rows[:0])))
        size = max(1, PAIRS_PER_BLOCK // len(self._keys))
        if rows.is_cpu:
            size = min(size, max(256, CACHED_NUMBERS // rows.shape[1]))
        size = 1 << size.bit_length() - 1  # a power of two divides evenly among threads
        blocks = map(self._evaluate_block, rows.split(size), m.split(size), sigma.split(size))
        with torch.autocast(m.device.type, enabled=False):  # a caller's would round the logits
            return torch.cat(list(blocks))

    def _evaluate_block(self, rows: Tensor, m: Tensor, sigma: Tensor) -> Tensor:
        x = torch.addcmul(widen(rows), m, self._centre.to(m.device), value=-1)
        reach = m * self._radius
        largest_logit = (reach * (x.norm(dim=1, keepdim=True) + reach) / sigma**2).max().item()
        mean = self._mean(x, m, sigma, largest_logit, rows.dtype)
        return (torch.addcmul(x, m, mean, value=-1) / -(sigma**2)).to(rows)

    def _mean(
        self, x: Tensor, m: Tensor, sigma: Tensor, largest_logit: float, wanted: torch.dtype
    ) -> Tensor:
        """Σ w_i X_i, by the quickest way that is precise enough."""
        precise = [
            dtype
            for dtype in (wanted, torch.float64)
            if torch.finfo(dtype).eps * largest_logit < LOGIT_TOLERANCE[dtype]
        ]
        queries, keys_as = self._queries(x, m, sigma), partial(self._keys_as, x.device)
        pairs = len(x) * len(self._keys)
        wide = x.shape[1] >= WIDE and pairs * x.shape[1] >= MANY_PRODUCTS
        many = len(x) >= MANY_QUERIES and pairs * (x.shape[1] + 30) >= MUCH_WORK
        fusable = many and torch.float32 in precise and onednn.accepts(queries)
        fits_float32 = largest_logit < 1e15 and 1e-10 < self._radius < 1e10
        if (wide or fusable) and fits_float32:
            single = queries.detach().float()
            shortfalls = probe(single, keys_as(torch.float32))
            lead = steady_lead(shortfalls) if fusable else None
            search = single, shortfalls, largest_logit, wanted, lead is not None
            if wide and (heavy := self._screen(x.device).heavy_pairs(*search)):
                return self._mean_over_pairs(x, m, sigma, *heavy)
            if lead is not None:
                return self._sigmoid_attention(single, lead).double()
        if precise:
            return attend(queries.to(precise[0]), keys_as(precise[0]), x.shape[1]).double()
        return self._mean_by_differences(x, m, sigma)

    @cached_property
    def _sigmoid_attention(self) -> SigmoidAttention:
        keys = self._keys_as(torch.device("cpu"), torch.float32)
        return SigmoidAttention(keys, self.points.shape[1])

    def _screen(self, device: torch.device) -> Screen:
        if device not in self._screens:
            keys = self._keys_as(device, torch.float32)
            self._screens[device] = Screen(keys, self.points.shape[1])
        return self._screens[device]

    def _keys_as(self, device: torch.device, dtype: torch.dtype) -> Tensor:
        if (device, dtype) not in self._converted:
            self._converted[device, dtype] = self._keys.to(device, dtype)
        return self._converted[device, dtype]

    def _queries(self, x: Tensor, m: Tensor, sigma: Tensor) -> Tensor:
        padding = x.new_zeros(len(x), self._keys.shape[1] - x.shape[1] - 1)
        return torch.cat([x, m, padding], dim=1).mul_(m / sigma**2)

    def _mean_over_pairs(
        self, x: Tensor, m: Tensor, sigma: Tensor, query: Tensor, point: Tensor
    ) -> Tensor:
        """From differences, where only these pairs of query and point have any weight."""
        points = self._keys_as(x.device, torch.float64)[point, : x.shape[1]]
        gaps = torch.addcmul(x[query], m[query], points, value=-1)
        logits = -0.5 * (gaps.norm(dim=1) / sigma[query, 0]) ** 2
        top = x.new_empty(len(x)).scatter_reduce(0, query, logits, "amax", include_self=False)
        weights = (logits - top[query]).exp()[:, None]
        totals = torch.zeros_like(m).index_add(0, query, weights)
        return torch.zeros_like(x).index_add(0, query, weights * points) / totals

    def _mean_by_differences(self, x: Tensor, m: Tensor, sigma: Tensor) -> Tensor:
        """Slow, for when inner products cancel even in float64, as with far-apart clusters."""
        points = self._keys_as(x.device, torch.float64)[:, : x.shape[1]]
        distances = torch.cdist(x / m, points, compute_mode="donot_use_mm_for_euclid_dist")
        return (-0.5 * (distances * (m / sigma)) ** 2).softmax(dim=1) @ points

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, n={len(self.points)}"
