"""Figures as a report's sentences and tables state them."""

import math
from collections.abc import Sequence

_MOST_NAMED = 5


def number(value: float | None, form: str = "z.3f") -> str:
    return "–" if value is None else format(value, form)


def measure(value: float | None) -> str:
    """Three significant digits or more, and never an exponent."""
    if not value:
        return number(value, ".0f")
    return f"{value:,.{max(2, 2 - math.floor(math.log10(value)))}f}"


def price(value: float | None) -> str:
    return "unknown" if value is None else f"${measure(value)}"


def gap(difference: float) -> str:
    return f"{abs(difference):.3f}" if abs(difference) >= 0.001 else "under 0.001"


def interval(low: float, high: float) -> str:
    return f"95% interval {low:z.3f} to {high:z.3f}"


def corrected(p: float) -> str:
    return "corrected p < 0.001" if p < 0.001 else f"corrected p = {p:.3f}"


def quoted(label: str) -> str:
    """A label of several axes gets brackets, so that its commas are not read as a list's."""
    return f"[{label}]" if "," in label else label


def listed(labels: Sequence[str]) -> str:
    *first, last = [quoted(label) for label in labels]
    if len(labels) > _MOST_NAMED + 1:
        first, last = first[:_MOST_NAMED], f"{len(labels) - _MOST_NAMED:,} more"
    return f"{', '.join(first)} and {last}" if first else last
