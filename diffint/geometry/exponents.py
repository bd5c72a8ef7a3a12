"""Definition 6 of the paper, solved for covering numbers that follow a power law."""

import math

from diffint.arguments import positive


def mass_exponent(p: float, q: float) -> float:
    """ρ = pq / (q − p): Definition 6 lets a cover miss a mass of ε^(sρ / (s − 2p))."""
    p = positive("p", p)
    if q == math.inf:
        return p
    if positive("q", q) <= p:
        raise ValueError(f"q must be above p = {p:g}, got {q!r}")
    return p * q / (q - p)


def solve_dimension(k: float, gamma: float, p: float, q: float) -> float:
    """d*(p, q) of a measure whose (ε, τ)-cover takes about ε^(−k) τ^(−γ) balls.

    Definition 6 asks for the least s > 2p with k + γρs / (s − 2p) ≤ s, where ρ = pq/(q − p):
    the larger root of a quadratic. With γ = 0 that is max(k, 2p).

    >>> solve_dimension(10, 0, p=1, q=4), solve_dimension(1, 0, p=1, q=4)
    (10.0, 2.0)
    """
    tail = gamma * mass_exponent(p, q)
    if tail == 0:
        return float(max(k, 2 * p))
    b = k + 2 * p + tail
    return (b + math.sqrt(max(b * b - 8 * p * k, 0))) / 2
