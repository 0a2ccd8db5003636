"""Options are declared once, as the annotated fields of a dataclass.

The keyword of the Python API, the key of a sweep file, the flag, its help and the check of its
value all follow from that declaration.
"""

import os
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from functools import cache
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from listen_async.errors import BadInput
from listen_async.validation import describe, suggest

T = TypeVar("T")

Positive = Annotated[float, Meta(gt=0, le=1e15)]
Count = Annotated[int, Meta(ge=1, le=10_000_000)]
Dollars = Annotated[float, Meta(ge=0, le=1e15)]


@dataclass(frozen=True)
class Flag:
    """Annotate a field with this to give it a flag on the command line."""

    help: str
    metavar: str = ""
    name: str = ""  # without the dashes, where it is not the field's name
    repeats: bool = False  # each use adds a value to a list, or a NAME=VALUE pair to a dict


@dataclass(frozen=True)
class Option:
    name: str
    type: Any
    default: Any
    flag: Flag | None

    @property
    def spelling(self) -> str:
        """As a message should name it."""
        return f"--{self.flag.name or self.name.replace('_', '-')}" if self.flag else self.name

    def check(self, value: Any) -> Any:
        """The value in the option's own type."""
        if self.type is Any:
            return value
        try:
            return msgspec.convert(plain(value), self.type)
        except msgspec.ValidationError:
            # Headers and URLs may hold a key, so only numbers are quoted back.
            given = f", not {value}" if isinstance(value, int | float) else ""
            raise BadInput(f"{self.spelling} must be {describe(self.type)}{given}.") from None


@cache
def options_of(holder: Any) -> dict[str, Option]:
    found = {}
    for field in fields(holder):
        flags = [note for note in getattr(field.type, "__metadata__", ()) if isinstance(note, Flag)]
        bare = field.type.__origin__ if flags else field.type  # type: ignore[union-attr]
        default = None if field.default is MISSING else field.default
        kind = bare if bare is Any else field.type
        found[field.name] = Option(field.name, kind, default, flags[0] if flags else None)
    return found


def parse(given: Mapping[str, Any], holder: type[T]) -> T:
    """Check each given option, and return them all as one typed value."""
    options = options_of(holder)  # type: ignore[arg-type]
    for name in given:
        if name not in options:
            raise BadInput(f"There is no option {name!r}.{suggest(str(name), options)}")
    return holder(**{name: options[name].check(value) for name, value in given.items()})


def listed(value: Any) -> list[Any]:
    """One value or several, as a list."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, list | tuple | range) else [value]


def plain(value: Any) -> Any:
    """Paths as text, and numpy's numbers and arrays as Python's."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    value = value.tolist() if hasattr(value, "tolist") else value
    return [plain(part) for part in value] if isinstance(value, list | tuple | range) else value
