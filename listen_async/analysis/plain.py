"""Results as plain data, ready for JSON."""

from dataclasses import fields
from math import isnan
from typing import Any


def plain_fields(record: Any) -> dict[str, Any]:
    """A dataclass's fields, without those marked `repr=False`, which only this package reads."""
    return {one.name: getattr(record, one.name) for one in fields(record) if one.repr}


def none_if_nan(value: Any) -> float | None:
    return None if isnan(value) else float(value)
