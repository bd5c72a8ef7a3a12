"""More candidate edges for points that all want the same partners.

Near-copies rank the other set alike, so their best edges lead to the same few points, and a round
of the search could place only those few. Such a crowd needs as many partners as it has mass for.
"""

from collections.abc import Callable, Iterator

import numpy as np

# A crowd draws on this many times the partners that it could fill.
_SPARE = 2
# Crowds within this factor in size share a scan, whose memory is then linear in the points.
_SIZE_STEP = 4

# Given some points and k: the prices and indices of each one's k best partners, in no order.
type Scan = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]


def other_partners(
    scan: Scan, prices: np.ndarray, partners: np.ndarray, own: int, others: int, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A column of points in crowds, and for each a row of random partners from its crowd's best.

    `prices` and `partners` are a scan of some of a set of `own` points, against `others` partners.
    """
    k = partners.shape[1]
    favourites = partners[np.arange(len(partners)), prices.argmin(1)]
    _, first, crowd, sizes = np.unique(
        favourites, return_index=True, return_inverse=True, return_counts=True
    )
    reach = np.minimum(_SPARE * sizes * others / own, others).astype(int)
    least = 2 * _SPARE * k
    while least < reach.max():
        chosen = (least < reach) & (reach <= _SIZE_STEP * least)
        least *= _SIZE_STEP
        if not chosen.any():
            continue
        prices, partners = scan(first[chosen], int(reach[chosen].max()))
        ranked = np.take_along_axis(partners, prices.argsort(1), 1)
        members = np.flatnonzero(chosen[crowd])[:, None]
        shape = len(members), max(2, k // 2)
        ranks = np.random.default_rng(seed).integers(reach[crowd[members]], size=shape)
        yield members, ranked[chosen.cumsum()[crowd[members]] - 1, ranks]
