"""The rubric language as a model is taught it: a guide in words, and a JSON schema."""

from string import Template
from typing import Any, get_args

from listen_async.algorithms.questions import strict_object
from listen_async.rubric.language import MAX_ASKS, MAX_ENTRIES, OPS, Answer, Arithmetic
from listen_async.tables.table import Table


def _list(*choices: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": {"anyOf": list(choices)} if choices[1:] else choices[0]}


def _object(**properties: Any) -> dict[str, Any]:
    return strict_object(properties)


def _one_of(*words: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(words)}


_STRING, _NUMBER = {"type": "string"}, {"type": "number"}
_TEST, _ASK = {"$ref": "#/$defs/test"}, {"$ref": "#/$defs/ask"}
_ALL = _object(all=_list(_TEST, _ASK))

# The schema is narrower than the language, because strict structured output allows no recursion
# and Anthropic allows 16 unions. Written out in full, an answer with this schema has that many.
# OpenAI wants the objects of a union to start with different keys.
DEFINITIONS = {
    "test": _object(
        column=_STRING,
        op=_one_of(*OPS),
        value={"anyOf": [_NUMBER, _STRING, _list(_STRING), _list(_NUMBER), {"type": "null"}]},
    ),
    "ask": _object(ask=_STRING, of=_list(_STRING), accept=_list(_one_of(*get_args(Answer)))),
}
SCHEMA = _object(
    derive=_list(
        _object(
            name=_STRING, op=_one_of(*get_args(Arithmetic)), of=_list(_STRING), default=_STRING
        ),
        _object(ask=_STRING, of=_list(_STRING), name=_STRING, default=_STRING),
        _object(count=_list(_TEST, _ASK), name=_STRING),
    ),
    require=_list(_TEST, _ASK, _object(any=_list(_TEST, _ASK, _ALL))),
    priorities=_list(
        _object(column=_STRING, best=_one_of("lowest", "highest"), within=_STRING), _ALL
    ),
    curves=_list(_object(label=_STRING, column=_STRING, points=_list(_list(_STRING)))),
    bonuses=_list(
        _object(label=_STRING, when=_list(_TEST, _ASK, _object(any=_list(_TEST))), points=_NUMBER)
    ),
)

_SCORING = """\
A rubric is JSON that scores every row of the table. This one is for some other table:
{"derive":[{"name":"cost","op":"sum","of":["fee","tax"],"default":""}],
"require":[{"column":"cost","op":"<=","value":90},{"any":[{"column":"kind","op":"in","value":\
["van","bus"]},{"column":"seats","op":">=","value":7}]}$ask],
"priorities":[],
"curves":[{"label":"low cost","column":"cost","points":[["20","40"],["60","25"],["90","0"]]}],
"bonuses":[{"label":"a van","when":[{"column":"kind","op":"=","value":"van"}],"points":10}]}
Any list may be empty. At most $derive derived columns, $require requirements, 100 values in a list.
- derive: new columns, from columns, earlier derived columns and numbers (written like "12"). op: \
sum, difference, distance (absolute difference), product, ratio, min, max. Dates and times count \
in hours. The result is missing if an input is, unless "default" gives a number to use then. \
{"count":[tests],"name":"extras"} is how many of the tests a row passes. With one test it is 1 or \
0, to multiply by an amount that applies only then.
- require: a row that fails one is out. Only for what the person says must hold. A wish ("prefer", \
"ideally", "around") gets points instead.
- priorities: where the person asks for one extreme ("the cheapest", "the closest to", the best on \
a formula, which you derive) or sets a strict order of importance. Each, like {"column":"cost",\
"best":"lowest","within":"0"}, keeps the rows that close to the best one left. The next priority \
chooses among those, and points come last. within is "0" (exact) unless the person allows an \
amount or a percentage ("5%"). {"all":[tests]} as a priority puts rows that pass first. No \
points can outweigh a priority, so use none where wishes trade off against each other.
- curves: [value, points] pairs in the column's own units, joined by straight lines and flat past \
the ends, so span the range that matters. A peak makes a target. A missing value gets the lowest \
points.
- bonuses: points, or negative points, for rows that pass every test in "when".
The highest total wins, so size the points by how much the person cares.
A test's op: <, <=, >, >=, =, !=, between ([low, high]), in, not in, contains, lacks (a substring \
in any letter case; a list means any of them), missing, present (value null). An empty cell fails \
every op but missing and lacks. {"any":[...]} is or, and may hold {"all":[...]}.
A value may have a unit ("1 TB"), or be relative to the rows that meet the other requirements: \
"min", "max", "median", "p25", "min+20%", "max-5". A date or time column takes "2031-05-17", \
"2031-05-17 18:30", a time of day "18:30" or a weekday "Sat"."""

_ASK_EXAMPLE = ',{"ask":"May it be driven abroad?","of":["notes"],"accept":["yes"]}'
_ASKING = f"""
An ask can stand in place of a test, in a requirement, a priority, a bonus or a count. A \
reader answers it with yes, no or "not stated" for each row that could win. Use an ask for \
whatever depends on what free text means, and for knowledge about a value ("Is this country in \
Africa?") unless you can list every level that passes. Never use contains or lacks for meaning: \
"dog" is also in "no dogs", and is not in "pets welcome". They are for literal text: a name, a \
code, a tag in a list. Where a column of numbers or levels settles the matter, use a test.
- The reader sees only the question and the cells named in "of", not the person's words. So ask \
one self-contained thing, about the need itself and not its wording, with any detail that decides \
it. In "of" name every column that could tell, the same ones for all asks about free text.
- Ask whether something is so, never whether it is absent or unmentioned. "accept" lists the \
answers that pass: ["yes"] for what must be there, ["no","not stated"] for what must not be, and \
["no"] only if the person needs that said.
- For a number that only a text gives, derive it, naming the unit: {{"ask":"How many kg can it \
tow?","of":["notes"],"name":"towing kg","default":""}}. At most {MAX_ASKS} different asks in all."""


def guide(table: Table) -> str:
    """Asks are taught only where there are words to read."""
    if all(column.values is not None for column in table.shown):
        return Template(_SCORING).substitute(MAX_ENTRIES, ask="")
    return Template(_SCORING).substitute(MAX_ENTRIES, ask=_ASK_EXAMPLE) + _ASKING
