"""Where an axis is marked, and how numbers are written."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator

from diffint.figures.layers import to_host

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
# Counts and lengths that fit the narrowest panel.
MOST_TICKS = 7
MOST_CHARACTERS = 30


def write_numbers(values: Sequence[float], digits: int = 3) -> list[str]:
    """Each value to `digits` significant figures, or as many more as tell them all apart."""
    for precision in range(digits, 18):
        labels = [_write(value, precision) for value in values]
        if len(set(labels)) == len(set(values)):
            break
    return labels


def write_labels(name: str, values: Iterable[object]) -> list[str]:
    """Names as they are, and numbers rounded for reading."""
    if isinstance(values, str):
        raise ValueError(f"{name} must be a list of labels, got the single string {values!r}")
    plain = [np.asarray(to_host(value)).tolist() for value in values]
    if all(type(value) in (int, float) for value in plain):
        return write_numbers(plain)
    return [str(value) for value in plain]


def linear_ticks(low: float, high: float) -> tuple[list[float], list[str]]:
    """Round numbers between two limits, fewer if they are long."""
    for bins in (6, 4, 3, 2):
        found = np.asarray(MaxNLocator(bins, steps=[1, 2, 5, 10]).tick_values(low, high))
        step = found[1] - found[0]
        decimals = 1 - math.floor(math.log10(step))
        inside = found[(found >= low - 1e-6 * step) & (found <= high + 1e-6 * step)]
        values = [round(float(value), decimals) for value in inside]
        labels = write_numbers(values, digits=15)
        if sum(map(len, labels)) <= MOST_CHARACTERS:
            break
    return values, labels


def log_ticks(low: float, high: float) -> tuple[list[float], list[str]]:
    """Powers of ten between 10**low and 10**high, with round numbers between if they are few."""
    powers = range(math.ceil(low - 1e-9), math.floor(high + 1e-9) + 1)
    if len(powers) >= 3:
        stride = math.ceil(len(powers) / MOST_TICKS)
        kept = [power for power in powers if power % stride == 0]
        values = [10.0**power for power in kept]
        plain = kept[0] >= -3 and kept[-1] <= 4
        return values, write_numbers(values) if plain else [_power(power) for power in kept]
    for leads in ((1, 2, 5), (1, 3)):
        decades = range(math.floor(low), math.floor(high) + 1)
        values = [float(f"{lead}e{power}") for power in decades for lead in leads]
        values = [value for value in values if low - 1e-9 <= math.log10(value) <= high + 1e-9]
        if len(values) < 3:
            return linear_ticks(10**low, 10**high)
        if len(values) < MOST_TICKS:
            break
    return values, write_numbers(values)


def _power(exponent: int) -> str:
    return "10" + str(exponent).translate(SUPERSCRIPTS)


def _write(value: float, digits: int) -> str:
    if not math.isfinite(value):
        return str(value).replace("inf", "∞").replace("-", "−")
    if value == round(value) and abs(value) < 1e6:
        return f"{round(value):,}".replace("-", "−")
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if 1e-3 <= abs(float(f"{mantissa}e{exponent}")) < 1e6:
        text = f"{value:,.{max(0, digits - 1 - int(exponent))}f}"
        text = text.rstrip("0").rstrip(".") if "." in text else text
    else:
        mantissa = mantissa.rstrip("0").rstrip(".")
        text = {"1": "", "-1": "-"}.get(mantissa, mantissa + "×") + _power(int(exponent))
    return text.replace("-", "−")
