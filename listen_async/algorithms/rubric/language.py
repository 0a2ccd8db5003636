"""The shape of a rubric: as structs, as a schema, and as a model is taught it."""

import re
from typing import Annotated, Any, Literal, get_args

import msgspec
import orjson
from msgspec import Meta

from listen_async.algorithms.questions import strict_object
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


def _list(*choices: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": {"anyOf": list(choices)} if choices[1:] else choices[0]}


def _object(**properties: Any) -> dict[str, Any]:
    return strict_object(properties)


_STRING, _NUMBER, _TEST = {"type": "string"}, {"type": "number"}, {"$ref": "#/$defs/test"}
_WHEN = _list(_TEST, _object(any=_list(_TEST)))

# Narrower than what `read` takes: strict structured output allows no recursion, and Anthropic
# allows 16 unions. Written out in full, an answer with this schema stays within that.
DEFINITIONS = {
    "test": _object(
        column=_STRING,
        op={"type": "string", "enum": list(OPS)},
        value={"anyOf": [_NUMBER, _STRING, _list(_STRING), _list(_NUMBER), {"type": "null"}]},
    )
}
SCHEMA = _object(
    derive=_list(
        _object(
            name=_STRING,
            op={"type": "string", "enum": list(get_args(Arithmetic))},
            of=_list(_STRING, _NUMBER),
        )
    ),
    require=_list(_TEST, _object(any=_list(_TEST, _object(all=_list(_TEST))))),
    priorities=_list(
        _object(
            column=_STRING, best={"type": "string", "enum": ["lowest", "highest"]}, within=_STRING
        ),
        _object(all=_list(_TEST)),
    ),
    curves=_list(
        _object(label=_STRING, column=_STRING, points=_list(_list(_NUMBER, _STRING)), when=_WHEN)
    ),
    bonuses=_list(_object(label=_STRING, when=_WHEN, points=_NUMBER)),
)

GUIDE = """\
A rubric is JSON that scores every row of the table. This one is for some other table:
{"derive":[{"name":"cost","op":"sum","of":["fee","tax"]}],
"require":[{"column":"cost","op":"<=","value":90},{"any":[{"column":"kind","op":"in","value":\
["van","bus"]},{"column":"seats","op":">=","value":7}]}],
"priorities":[],
"curves":[{"label":"low cost","column":"cost","points":[[20,40],[60,25],[90,0]],"when":[]}],
"bonuses":[{"label":"roof rack","when":[{"column":"notes","op":"contains","value":\
["rack","roof bars"]}],"points":10}]}
Any list may be empty.
- derive: new columns, from columns and numbers. op: sum, difference, distance (absolute \
difference), product, ratio, min, max. Dates and times count in hours.
- require: a row that fails one is out. Only for what the person says must hold. A wish ("prefer", \
"ideally", "around") gets points instead.
- priorities: only where the person asks for one extreme ("the cheapest") or sets a strict order \
of importance. Each, like {"column":"cost","best":"lowest","within":"5%"}, keeps the rows that \
close to the best one left. The next priority chooses among those, and points come last. within \
is "0" (exact), an amount or a percentage. {"all":[tests]} as a priority puts rows that pass \
first. No points can outweigh a priority, so use none where wishes trade off against each other.
- curves: [value, points] pairs in the column's own units, joined by straight lines and flat past \
the ends, so span the range that matters. A peak makes a target. A missing value gets the lowest \
points. If "when" has tests, rows that fail them get 0.
- bonuses: points, or negative points, for rows that pass every test in "when".
The highest total wins, so size the points by how much the person cares.
A test's op: <, <=, >, >=, =, !=, between ([low, high]), in, not in, contains, lacks (plain text \
in any letter case; a list means any of them), missing, present (value null). An empty cell fails \
every op but missing, even != and lacks. {"any":[...]} is or, and may hold {"all":[...]}.
A value may be relative to the rows that meet the other requirements: "min", "max", "median", \
"p25", "min+20%", "max-5". A date or time column takes "2031-05-17", "2031-05-17 18:30", a time of \
day "18:30" or a weekday "Sat"."""
