"""Options are declared once, as the annotated fields of a dataclass.

The keyword of the Python API, the key of a sweep file, the flag, its help and the check of its
value all follow from that declaration.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import msgspec
from msgspec import Meta

from listen_async.errors import BadInput
from listen_async.validation import describe, suggest

T = TypeVar("T")

Positive = Annotated[float, Meta(gt=0, le=1e15)]
Count = Annotated[int, Meta(ge=1, le=10_000_000)]
Dollars = Annotated[float, Meta(ge=0, le=1e15)]


@dataclass(frozen=True, eq=False, repr=False)
class Flag:
    """Annotate a field with this to give it a flag on the command line."""

    help: str
    metavar: str = ""
    name: str = ""  # without the dashes, where it is not the field's name
    repeats: bool = False  # each use adds a value to a list, or a NAME=VALUE pair to a dict


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Axis(Flag):
    """The flag of an option whose values a sweep combines. See `axes.py`."""

    repeats: bool = True
    label: str = ""  # a format for the value in reports; by default `name=value`
    heeded_by: tuple[str, ...] = ()  # names of algorithms; by default, all that ask a model
    key: str = ""  # in a sweep file and in Python, where it is not the field's name


@dataclass(frozen=True, eq=False, repr=False)
class Option:
    name: str
    type: Any
    default: Any
    flag: Flag | None

    @property
    def spelling(self) -> str:
        """As a message should name it."""
        return f"--{self.flag.name or self.name.replace('_', '-')}" if self.flag else self.name

    @property
    def is_path(self) -> bool:
        return self.flag is not None and self.flag.metavar in ("FILE", "PATH", "DIR")

    @property
    def is_axis(self) -> bool:
        return isinstance(self.flag, Axis)

    @property
    def scalar(self) -> Any:
        """The type of one value, without None and without bounds: `int`, `str` and so on."""
        return type(self.choices[0]) if self.choices else self._layers()[-1]

    @property
    def container(self) -> Any:
        """`tuple`, `Mapping` and so on, where the value is a collection."""
        origins: list[Any] = [get_origin(layer) for layer in self._layers()]
        return next((o for o in origins if o in (tuple, dict, Mapping, Sequence)), None)

    @property
    def choices(self) -> tuple[Any, ...]:
        return next((get_args(k) for k in self._layers() if get_origin(k) is Literal), ())

    def _layers(self) -> list[Any]:
        """The type, its first argument, the first argument of that, and so on."""
        layers = [self.type]
        while parts := get_args(layers[-1]):
            layers.append(parts[0])
        return layers

    def check(self, value: Any) -> Any:
        """The value in the option's own type."""
        if self.type is Any:
            return value
        if self.is_axis and isinstance(value, str) and value == "default":
            return self.default  # which lets a flag undo a sweep file's value
        try:
            return msgspec.convert(plain(value), self.type)
        except msgspec.ValidationError:
            # Headers and URLs may hold a key, so only numbers are quoted back.
            given = f", not {value}" if isinstance(value, int | float) else ""
            hint = f" {self.flag.help.partition(' [')[0]}" if self.flag and self.container else ""
            raise BadInput(f"{self.spelling} must be {describe(self.type)}{given}.{hint}") from None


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


def check(given: Mapping[str, Any], holder: Any) -> dict[str, Any]:
    """Each given option in its own type."""
    options = options_of(holder)
    for name in given:
        if name not in options:
            raise BadInput(f"There is no option {name!r}.{suggest(str(name), options)}")
    return {name: options[name].check(value) for name, value in given.items()}


def parse(given: Mapping[str, Any], holder: type[T]) -> T:
    """The given options and the defaults of the others, as one typed value."""
    return holder(**check(given, holder))


def narrow(options: object, holder: Any) -> dict[str, Any]:
    """The values of just those options that `holder` declares."""
    return {name: getattr(options, name) for name in options_of(holder)}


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
