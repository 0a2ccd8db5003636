"""Where a value falls along an axis, and which values get a tick."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Scale(NamedTuple):
    place: Callable[[Floats], Floats]  # from values to shares of the axis's length
    ticks: dict[float, str]


def linear(low: float, high: float, *, whole: bool = False) -> Scale:
    """At most six ticks, at multiples of 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(power * size for size in (1, 2, 5, 10) if (high - low) / (power * size) < 6)
    step = max(step, 1) if whole else step
    ticks = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Scale(lambda values: (values - low) / (high - low), {t: _name(t) for t in ticks})


def fitted(values: Floats, *, whole: bool = False) -> Scale:
    """A linear scale with a margin around the values."""
    low, high = float(values.min()), float(values.max())
    margin = 0.05 * (high - low) if high - low > 1e-9 else 0.5
    return linear(low - margin, high + margin, whole=whole)


def logarithmic(values: Floats) -> Scale:
    """Whole powers of ten around the values. Zero, if it occurs, gets a place of its own."""
    positive = values[values > 0] if values.any() else np.ones(1)
    first, last = math.floor(math.log10(positive.min())), math.floor(math.log10(positive.max())) + 1
    powers = range(first, last + 1, (last - first) // 4 + 1)
    between = [size * 10.0**first for size in (2, 5)] if last - first == 1 else []
    ticks = {tick: _name(tick) for tick in (*(10.0**power for power in powers), *between)}
    zero = first if values.all() else first - (last - first) / 4
    low, high = zero - (last - zero) / 20, last + (last - zero) / 15

    def place(values: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return (np.maximum(np.log10(values), zero) - low) / (high - low)

    return Scale(place, ticks if values.all() else {0.0: "0"} | ticks)


def named(names: Sequence[str]) -> Scale:
    """One equal share of the axis for each name, at the values 0, 1, ..."""
    ticks = {float(place): name for place, name in enumerate(names)}
    return Scale(lambda values: (values + 0.5) / len(names), ticks)


def _name(value: float) -> str:
    return f"{value:z,.10g}"
