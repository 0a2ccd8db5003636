"""Tests and intervals for paired differences. All are seeded, so a report can be made again."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from listen_async.analysis.columns import Floats

ALPHA = 0.05
FEWEST = 6  # pairs that can show a difference: five wins of five have p = 2 / 2**5 > ALPHA
RESAMPLES = 2000
_MOST_COUNTED = 1000  # differences; beyond that, the normal approximation is as good and quicker
_TAILS = (ALPHA / 2, 1 - ALPHA / 2)


def bounded_p(differences: Floats, bound: float) -> float:
    """The two-sided p for a mean of zero, where no difference can be larger than `bound`.

    NAR is mostly hit or miss, so a small steady lead may only mean that a rare miss has not come
    up yet. A t-test or a permutation test takes that for a finding. Gaffke's test adds one pair of
    the worst kind, and asks how often the sum under exponential weights is then not positive.
    With only hits and misses it is the exact sign test. The tail is a saddlepoint approximation
    (Barndorff-Nielsen's r*), since sampling it would put a floor under p.
    """
    leads = np.append(differences * np.sign(differences.sum()), -bound)
    if leads.sum() <= 0:
        return 1.0
    values, counts = np.unique(leads, return_counts=True)
    low, high = 1 / values[0], 0.0  # the saddlepoint lies between these, and bisection finds it
    for _ in range(30):
        tilt = (low + high) / 2
        tilted = values / (1 - tilt * values)
        low, high = (low, tilt) if counts @ tilted > 0 else (tilt, high)
    w = math.sqrt(max(0.0, 2 * counts @ np.log1p(-tilt * values)))
    u = -tilt * math.sqrt(counts @ tilted**2)
    return min(1.0, math.erfc((w + math.log(u / w) / w) / math.sqrt(2))) if w > 1e-3 else 1.0


def pooled_p(differences: Sequence[Floats], bounds: Sequence[float]) -> float:
    """`bounded_p` over the replicates of several preferences, each preference weighing the same.

    It speaks of these preferences alone, however many replicates there are.
    """
    paired = [(one, bound) for one, bound in zip(differences, bounds, strict=True) if len(one)]
    if not paired:
        return 1.0
    shares = np.concatenate([one / len(one) for one, _ in paired])
    return bounded_p(shares, max(bound / len(one) for one, bound in paired))


def sign_flip_p(differences: Floats) -> float:
    """The two-sided p of the paired permutation test, for the mean of the differences.

    If two settings were interchangeable, each difference could as well have the other sign. The
    sizes are rounded up to whole steps, so that all ways of choosing signs can be counted.
    """
    leads = differences[differences != 0] * np.sign(differences.sum())
    if not leads.any():
        return 1.0
    if len(leads) > _MOST_COUNTED:
        return math.erfc(leads.sum() / math.sqrt(2 * leads @ leads))
    sizes = np.abs(leads)
    steps = np.ceil(sizes * (max(4096, 16 * len(sizes)) / sizes.sum())).astype(np.intp)
    # `chances[n]` is the chance that the differences against the leader add up to n steps.
    # Sums that are nearer than half the least difference count as equal, to err on the safe side.
    chances = np.zeros(steps[leads < 0].sum() + steps.min() // 2 + 1)
    chances[0] = 1
    for step in steps.tolist():
        chances[step:] += chances[: max(len(chances) - step, 0)]
        chances /= 2
    return min(1.0, 2 * float(chances.sum()))


def wins_p(differences: Floats) -> float:
    """The two-sided p for the side with the lower mean winning more pairs than it loses.

    This is the sign test, which holds however large a rare loss may be. The permutation test must
    agree, so that this and `bounded_p` do not each add false findings between identical settings.
    """
    signs = np.sign(differences)
    if signs.sum() * differences.sum() <= 0:
        return 1.0
    return max(sign_flip_p(signs), sign_flip_p(differences))


def preferences_needed(comparisons: int) -> int:
    """The fewest preferences on which a test can show anything, after `holm`."""
    return math.ceil(math.log2(2 * max(comparisons, 1) / ALPHA))


def holm(p: Sequence[float], family: int = 0) -> list[float]:
    """Each p, adjusted to bound the chance of any false finding, however the tests depend.

    `family` is the number of tests, where `p` holds only some of them.
    """
    order = np.argsort(p)
    remaining = max(family, len(p)) - np.arange(len(p))
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(np.take(p, order) * remaining)
    return [min(1.0, value) for value in adjusted.tolist()]


def bootstrap_interval(differences: Floats) -> tuple[float, float] | None:
    """The 95% percentile bootstrap interval of the mean. None where it would mislead."""
    if len(differences) < FEWEST or not np.ptp(differences):
        return None
    values, counts = np.unique(differences, return_counts=True)
    n, random = len(differences), np.random.default_rng(0)
    if n > 4 * len(values):  # the same resampling, at a cost that does not grow with n
        means = random.multinomial(n, counts / n, RESAMPLES) @ values / n
    else:
        means = random.choice(differences, (RESAMPLES, n)).mean(axis=1)
    low, high = np.quantile(means, _TAILS)
    return float(low), float(high)


def bounded_interval(values: Floats, least: float, most: float) -> tuple[float, float]:
    """Gaffke's 95% interval for the mean of values that lie between `least` and `most`.

    Each end allows for one more value at that extreme, so it holds for a single value too, and
    has a width where all are equal. On hits and misses it is Clopper and Pearson's interval.
    """
    weights = _exponentials(len(values) + 1)
    sums, total = weights[:, 1:] @ values.astype(np.float32), weights.sum(axis=1)
    low = np.quantile((sums + weights[:, 0] * least) / total, _TAILS[0])
    high = np.quantile((sums + weights[:, 0] * most) / total, _TAILS[1])
    mean = float(values.mean())
    return min(max(float(low), least), mean), max(min(float(high), most), mean)


@lru_cache(maxsize=2)
def _exponentials(count: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_exponential((RESAMPLES, count), np.float32)
