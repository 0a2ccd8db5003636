"""Plain data into typed structures, with errors that name the place and the likely fix."""

import difflib
import os
import re
import reprlib
from collections.abc import Iterable
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import msgspec
import platformdirs

from listen_async.errors import BadInput

T = TypeVar("T")

# tomllib takes quadratic time over a key with many dots. Ours have two at most.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){20}""")


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error about an unknown word, or nothing."""
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word[:100].lower(), by_lower, n=1)
    return f" Did you mean {by_lower[close[0]]!r}?" if close else ""


def describe(shape: Any) -> str:
    """What a type accepts, in words that follow "must be"."""
    return _describe(msgspec.inspect.type_info(shape))


def _describe(info: msgspec.inspect.Type) -> str:
    types = msgspec.inspect
    match info:
        case types.Metadata():
            return _describe(info.type)
        case types.UnionType():
            real = (one for one in info.types if not isinstance(one, types.NoneType))
            return " or ".join(map(_describe, real))
        case types.IntType() | types.FloatType():
            noun = "a whole number" if isinstance(info, types.IntType) else "a number"
            bounds = {"above": info.gt, "at least": info.ge, "at most": info.le}
            stated = (f"{w} {n:,.12g}" for w, n in bounds.items() if n is not None and n < 1e15)
            return ", ".join(filter(None, [noun, " and ".join(stated)]))
        case types.BoolType():
            return "true or false"
        case types.StrType():
            return f"text of at most {info.max_length:,} characters" if info.max_length else "text"
        case types.BytesType():
            return "text in base64"
        case types.LiteralType():
            return f"one of {', '.join(map(str, info.values))}"
        case types.TupleType():
            return f"{len(info.item_types)} values, each {_describe(info.item_types[0])}"
        case types.CollectionType():
            return f"a list in which each entry is {_describe(info.item_type)}"
    return "a table of names and values"


def convert(data: object, shape: type[T], source: object, *, strict: bool = True) -> T:
    """Without `strict`, text that spells a number is accepted as that number."""
    try:
        return msgspec.convert(data, shape, strict=strict)
    except msgspec.ValidationError:
        raise BadInput(f"{source}: {_fault(data, shape, '', strict)}") from None


def _fault(data: Any, shape: Any, place: str, strict: bool) -> str:
    """A sentence about the first place where the data does not fit the shape."""
    subject = f"`{place}`" if place else "it"
    parts: list[tuple[str, Any, Any]] = []
    for option in get_args(shape) if get_origin(shape) in (Union, UnionType) else [shape]:
        bare = get_args(option)[0] if get_origin(option) is Annotated else option
        if data in ("", []) and type(data) is (get_origin(bare) or bare):
            return f"{subject} must not be empty."
        if isinstance(data, list) and get_origin(bare) is list:
            parts += [(f"{place}[{n}]", part, get_args(bare)[0]) for n, part in enumerate(data)]
        elif isinstance(data, dict) and get_origin(bare) is dict:
            names, values = get_args(bare)
            if any(not _fits(key, names, strict) for key in data):
                return f"each name in {subject} must be {describe(names)}, and not empty."
            parts += [(f"{place}.{key}", part, values) for key, part in data.items()]
        elif isinstance(data, dict) and hasattr(bare, "__struct_fields__"):
            fields = {field.name: field for field in msgspec.structs.fields(bare)}
            unknown = [str(key)[:100] for key in data if key not in fields]
            if unknown and bare.__struct_config__.forbid_unknown_fields:
                return f"{subject} has the unknown key {unknown[0]!r}.{suggest(unknown[0], fields)}"
            if lacking := [key for key, one in fields.items() if one.required and key not in data]:
                return f"{subject} needs the key `{lacking[0]}`."
            parts += [(f"{place}.{k}", data[k], one.type) for k, one in fields.items() if k in data]
    for inner, part, expected in parts:
        if not _fits(part, expected, strict):
            return _fault(part, expected, inner.lstrip("."), strict)
    found = f", not {reprlib.repr(data)}" if isinstance(data, str | bool | float) else ""
    return f"{subject} must be {describe(shape)}{found}."


def _fits(data: object, shape: Any, strict: bool) -> bool:
    try:
        msgspec.convert(data, shape, strict=strict)
    except msgspec.ValidationError:
        return False
    return True


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_toml(path: Path) -> dict[str, Any]:
    import tomllib  # most commands read no TOML

    text = read_text(path)
    if _DEEP_KEY.search(text):
        raise BadInput(f"{path} has a key with more than 20 dotted parts.")
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}.") from None
    except ValueError:  # Python's limit on an integer's digits
        raise BadInput(f"{path} has a number with thousands of digits.") from None


def check_version(found: object, known: int, what: object) -> None:
    """Refuse a stored file that a later release wrote."""
    if not isinstance(found, int) or abs(found) > 2**31:
        raise BadInput(f"{what} has no format version, so listen-async did not write it.")
    if found > known:
        raise BadInput(
            f"{what} has format version {found}, which is newer than this release reads "
            f"({known}). Upgrade listen-async."
        )


def cache_dir() -> Path:
    return Path(os.environ.get("LISTEN_CACHE_DIR") or platformdirs.user_cache_dir("listen-async"))
