"""The shape of a rubric, and how plain data is read as one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, Literal, get_args

import msgspec
import orjson
from msgspec import Meta

from listen_async.errors import Unusable
from listen_async.validation import suggest

MAX_BYTES = 50_000
MAX_DEPTH = 14  # of JSON lists and objects, which allows four levels of any and all
MAX_ASKS = 12
MAX_ENTRIES = {"derive": 20, "require": 40, "priorities": 20, "curves": 60, "bonuses": 60}

Arithmetic = Literal["sum", "difference", "distance", "product", "ratio", "min", "max"]
Answer = Literal["yes", "no", "not stated"]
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
# The ops that compare by order, each with the direction in which a value passes.
ORDERED = {"<": -1, "<=": -1, ">": 1, ">=": 1, "between": 0}
RELATIVE = re.compile(r"(min|max|median|mean|p\d\d?)(?:([+-]\d{1,15}(?:\.\d{1,15})?)(%?))?")
_ALIASES = {"==": "=", "<>": "!=", "≤": "<=", "≥": ">=", "not contains": "lacks"}

Text = Annotated[str, Meta(max_length=500)]
Value = bool | int | float | Text


class _Part(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Condition(_Part, frozen=True):
    """A test of one column, a question about some columns, or `any` or `all` of conditions."""

    column: Text = ""
    op: Text = ""
    value: Value | Annotated[list[Value], Meta(max_length=100)] | None = None
    any: "list[Condition]" = []
    all: "list[Condition]" = []
    ask: Text = ""
    of: Annotated[list[Text], Meta(max_length=50)] = []
    accept: list[Answer] = []  # the answers that pass; by default only yes

    @property
    def parts(self) -> "list[Condition]":
        """Empty for a single test or question."""
        return self.any or self.all

    @property
    def values(self) -> list[Value]:
        if self.value is None:
            return []
        return self.value if isinstance(self.value, list) else [self.value]


class Derived(_Part, frozen=True, kw_only=True):
    """Arithmetic on columns, a number that a reader finds in them, or a count of conditions met."""

    name: Text
    op: Arithmetic | None = None
    ask: Text = ""
    of: Annotated[list[Value], Meta(max_length=50)] = []
    count: list[Condition] = []
    default: Value = ""  # in place of a value that is missing or not stated


class Priority(Condition, frozen=True):
    """Puts first the rows at one end of a column or, without `best`, those that pass a test."""

    best: Literal["lowest", "highest"] | None = None
    within: Value = 0


class Curve(_Part, frozen=True, kw_only=True):
    label: Text = ""
    column: Text
    points: Annotated[
        list[Annotated[list[Value], Meta(min_length=2, max_length=2)]],
        Meta(min_length=2, max_length=30),
    ]
    when: list[Condition] = []


class Bonus(_Part, frozen=True, kw_only=True):
    label: Text = ""
    when: list[Condition]
    points: Value


class Rubric(_Part, frozen=True):
    derive: Annotated[list[Derived], Meta(max_length=MAX_ENTRIES["derive"])] = []
    require: Annotated[list[Condition], Meta(max_length=MAX_ENTRIES["require"])] = []
    priorities: Annotated[list[Priority], Meta(max_length=MAX_ENTRIES["priorities"])] = []
    curves: Annotated[list[Curve], Meta(max_length=MAX_ENTRIES["curves"])] = []
    bonuses: Annotated[list[Bonus], Meta(max_length=MAX_ENTRIES["bonuses"])] = []


_PARTS: dict[str, type[_Part]] = {
    "derive": Derived,
    "priorities": Priority,
    "curves": Curve,
    "bonuses": Bonus,
    **dict.fromkeys(("require", "when", "any", "all", "count"), Condition),
}
_EXPECTED = {
    "of": "a list of at most 50 columns",
    "value": "a number, a text of at most 500 characters, or a list of at most 100 of them",
    "accept": f"a list of some of: {', '.join(get_args(Answer))}",
    "best": "one of: lowest, highest",
    "default": "a number",
    "within": "an amount or a percentage",
    "Derived.op": f"one of: {', '.join(get_args(Arithmetic))}",
    "Curve.points": "a list of 2 to 30 [value, points] pairs",
    "Bonus.points": "a number",
}


def tests(conditions: Iterable[Condition]) -> Iterator[Condition]:
    """The single tests and questions in some conditions, without `any` and `all`."""
    for condition in conditions:
        if condition.parts:
            yield from tests(condition.parts)
        else:
            yield condition


def read(data: object, version: int = 2) -> Rubric:
    """Plain data as a rubric, not yet bound to a table. Raises `Unusable` with every error."""
    try:
        encoded = orjson.dumps(data)
    except orjson.JSONEncodeError as error:
        raise Unusable(f"the rubric is not plain JSON data: {error}.") from None
    if len(encoded) > MAX_BYTES:
        raise Unusable(f"the rubric is longer than {MAX_BYTES:,} bytes.")
    tidy = _tidy(orjson.loads(encoded), 0)
    try:
        return msgspec.convert(_from_version_1(tidy) if version == 1 else tidy, Rubric)
    except msgspec.ValidationError:
        raise Unusable(_listed(_errors(tidy, Rubric, ""))) from None


def raise_errors(errors: Sequence[str]) -> None:
    """Raise `Unusable` with all the errors, if there are any, so that one correction is enough."""
    if errors:
        raise Unusable(_listed(errors))


def _listed(errors: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(errors))
    more = f" There are {len(distinct) - 12} more errors." if len(distinct) > 12 else ""
    return "\n".join(distinct[:12]) + more


def _errors(data: Any, shape: type[_Part], place: str) -> Iterator[str]:
    """Where the data departs from the shape, in words that a person or a model can act on."""
    if not isinstance(data, dict):
        yield f"{place or 'a rubric'} must be a JSON object."
        return
    fields = {field.name: field for field in msgspec.structs.fields(shape)}
    for key in (name for name, field in fields.items() if field.required and name not in data):
        yield f'{place}: it needs "{key}".'
    for key, given in data.items():
        here = f"{place}.{key[:80]}".lstrip(".")
        if key not in fields:
            yield f"{here} is not a key here.{suggest(key, fields)} The keys: {', '.join(fields)}."
        elif key not in _PARTS:
            try:
                msgspec.convert(given, fields[key].type)
            except msgspec.ValidationError:
                expected = _EXPECTED.get(f"{shape.__name__}.{key}") or _EXPECTED.get(key)
                yield f"{here} must be {expected or 'a text of at most 500 characters'}."
        elif not isinstance(given, list):
            yield f"{here} must be a list."
        elif len(given) > MAX_ENTRIES.get(key, len(given)):
            yield f"{here} has {len(given):,} entries, and the limit is {MAX_ENTRIES[key]}."
        else:
            for number, part in enumerate(given):
                yield from _errors(part, _PARTS[key], f"{here}[{number}]")


def _tidy(data: Any, depth: int) -> Any:
    """Forgive what models often write: nulls, other spellings, and a lone entry for a list."""
    if depth > MAX_DEPTH:
        raise Unusable("the rubric's conditions are nested too deeply.")
    if type(data) is list:
        return [_tidy(part, depth + 1) if type(part) in (list, dict) else part for part in data]
    if type(data) is not dict:
        return data
    tidy = {}
    for key, part in data.items():
        key = key.lower()
        if part is None or (key in ("label", "reason", "version") and "points" not in data):
            continue  # Only curves and bonuses have labels. Elsewhere they are just remarks.
        if type(part) in (list, dict):
            part = _tidy(part, depth + 1)
        if key in ("of", "accept", "when", "count") and type(part) is not list:
            part = [part]
        if key in ("op", "best"):
            part = _word(part)
        tidy[key] = list(map(_word, part)) if key == "accept" else part
    return tidy


def _word(given: object) -> object:
    if not isinstance(given, str):
        return given
    word = given.casefold().replace("_", " ").strip()
    return _ALIASES.get(word, word)


def _from_version_1(data: Any) -> Any:
    """In version 1 a blank cell failed `lacks`, so those tests also ask that the cell be filled."""
    if isinstance(data, list):
        return list(map(_from_version_1, data))
    if not isinstance(data, dict):
        return data
    if data.get("op") != "lacks" or "best" in data:
        return {key: _from_version_1(part) for key, part in data.items()}
    test = {key: part for key, part in data.items() if key != "within"}
    return {"all": [test, {"column": data.get("column", ""), "op": "present"}]}
