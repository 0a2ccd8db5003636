"""Plain data into typed structures, with errors that name the place and the likely fix."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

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
        case types.LiteralType():
            return f"one of {', '.join(map(str, info.values))}"
        case types.TupleType():
            return f"{len(info.item_types)} values, each {_describe(info.item_types[0])}"
        case types.CollectionType():
            return f"a list in which each entry is {_describe(info.item_type)}"
    return "a table of names and values"


def explain(error: msgspec.ValidationError, shape: Any) -> str:
    """msgspec's message, with the nearest key of `shape` where a key is unknown."""
    message = str(error).replace("`$.", "`") + "."
    if unknown := re.search(r"unknown field `(.*?)`", message):
        _, structs = msgspec.json.schema_components([shape])
        keys = [key for struct in structs.values() for key in struct.get("properties", ())]
        message += suggest(unknown[1], set(keys) - {unknown[1]})
    return message


def convert(data: object, shape: type[T], source: object) -> T:
    try:
        return msgspec.convert(data, shape)
    except msgspec.ValidationError as error:
        raise BadInput(f"{source}: {explain(error, shape)}") from None


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_toml(path: Path) -> dict[str, Any]:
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
