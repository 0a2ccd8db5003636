"""The shape of a rubric, and how plain data is read as one."""

import re
from typing import Annotated, Any, Literal, get_args

import msgspec
import orjson
from msgspec import Meta

from listen_async.errors import Unusable
from listen_async.validation import explain

MAX_BYTES = 50_000
MAX_DEPTH = 12  # of JSON lists and objects, which leaves room for three levels of any and all

Arithmetic = Literal["sum", "difference", "distance", "product", "ratio", "min", "max"]
OPS = {
    "<": "is under",
    "<=": "is at most",
    ">": "is over",
    ">=": "is at least",
    "=": "is",
    "!=": "is not",
    "between": "is between",
    "in": "is",
    "not in": "is not",
    "contains": "mentions",
    "lacks": "does not mention",
    "missing": "is missing",
    "present": "is given",
}
RELATIVE = re.compile(r"(min|max|median|mean|p\d\d?)(?:([+-]\d{1,15}(?:\.\d{1,15})?)(%?))?")
_ALIASES = {"==": "=", "<>": "!=", "≤": "<=", "≥": ">=", "not contains": "lacks"}

Text = Annotated[str, Meta(max_length=500)]
Value = bool | int | float | Text


class _Part(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Derived(_Part, frozen=True):
    name: Text
    op: Arithmetic
    of: Annotated[list[Value], Meta(min_length=2, max_length=50)]


class Condition(_Part, frozen=True):
    """A test of one column, or `any` or `all` of other conditions."""

    column: Text = ""
    op: Text = ""
    value: Value | Annotated[list[Value], Meta(max_length=100)] | None = None
    any: "list[Condition]" = []
    all: "list[Condition]" = []


class Priority(Condition, frozen=True):
    """An end of a column to go for or, without `best`, a condition to meet if any row does."""

    best: Literal["lowest", "highest"] | None = None
    within: Value = 0


class Curve(_Part, frozen=True, kw_only=True):
    label: Text = ""
    column: Text
    points: Annotated[
        list[Annotated[list[Value], Meta(min_length=2, max_length=2)]],
        Meta(min_length=2, max_length=30),
    ]
    when: list[Condition] | Condition = []


class Bonus(_Part, frozen=True, kw_only=True):
    label: Text = ""
    when: list[Condition] | Condition
    points: Value


class Rubric(_Part, frozen=True):
    derive: Annotated[list[Derived], Meta(max_length=20)] = []
    require: Annotated[list[Condition], Meta(max_length=40)] = []
    priorities: Annotated[list[Priority], Meta(max_length=20)] = []
    curves: Annotated[list[Curve], Meta(max_length=60)] = []
    bonuses: Annotated[list[Bonus], Meta(max_length=60)] = []


def listed(when: list[Condition] | Condition) -> list[Condition]:
    return when if isinstance(when, list) else [when]


def read(data: object) -> Rubric:
    """Plain data as a rubric, not yet held against a table. Raises `Unusable`."""
    try:
        encoded = orjson.dumps(data)
        if len(encoded) > MAX_BYTES:
            raise Unusable(f"the rubric is longer than {MAX_BYTES:,} bytes.")
        return msgspec.convert(_tidy(orjson.loads(encoded), 0), Rubric)
    except orjson.JSONEncodeError as error:
        raise Unusable(f"the rubric is not plain JSON data: {error}.") from None
    except msgspec.ValidationError as error:
        problem = explain(error, Rubric)
        if "Invalid enum" in problem:
            options = ("lowest", "highest") if ".best`" in problem else get_args(Arithmetic)
            problem += f" Use one of: {', '.join(options)}."
        raise Unusable(problem) from None


def _tidy(data: Any, depth: int) -> Any:
    """Without nulls, and with our own words in one spelling."""
    if depth > MAX_DEPTH:
        raise Unusable("the rubric's conditions are nested too deeply.")
    if type(data) is list:
        return [_tidy(part, depth + 1) if type(part) in (list, dict) else part for part in data]
    if type(data) is not dict:
        return data
    tidy = {}
    for key, part in data.items():
        key = key.lower()
        if key in ("label", "reason", "version") and "points" not in data:
            continue  # remarks, where no label is kept
        if type(part) in (list, dict):
            tidy[key] = _tidy(part, depth + 1)
        elif key in ("op", "best") and type(part) is str:
            word = part.casefold().replace("_", " ").strip()
            tidy[key] = _ALIASES.get(word, word)
        elif part is not None:
            tidy[key] = part
    return tidy
