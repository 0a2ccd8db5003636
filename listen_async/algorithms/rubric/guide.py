"""The rubric language as a model is taught it: a guide in words, and a JSON schema."""

from typing import Any, get_args

from listen_async.algorithms.questions import strict_object
from listen_async.rubric.language import OPS, Arithmetic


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
