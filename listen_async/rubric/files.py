"""Rubrics that a user keeps and edits, with their readings.

Version 2 added `ask` and `readings`, and lets a blank cell pass `lacks`. Data without a version is
taken to be current.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import orjson

from listen_async.errors import BadInput, Unusable
from listen_async.files import check_output, replacing
from listen_async.rubric.language import Rubric, read
from listen_async.rubric.readings import AnswerKind, Ask, Cells, Reading, Readings, is_answer
from listen_async.rubric.rules import Rules
from listen_async.tables.table import Table
from listen_async.validation import check_version, read_text

VERSION = 2


class _SavedReading(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    ask: str
    type: AnswerKind = "yes/no"
    cells: dict[str, str]
    answer: str | float
    quote: str = ""
    confirmed: bool = False


def parse_rubric(data: object, table: Table, source: object = "The rubric") -> Rules:
    """A rubric and its readings in plain data, checked against the table."""
    version = VERSION
    saved: object = []
    if isinstance(data, Mapping):
        check_version(version := data.get("version", VERSION), VERSION, source)
        saved = data.get("readings") or []
        data = {key: part for key, part in data.items() if key != "readings"}
    try:
        return Rules(read(data, version), table, _readings(saved))
    except Unusable as error:
        raise BadInput(f"{source}: {error}") from None


def load_rubric(path: str | os.PathLike[str], table: Table) -> Rules:
    try:
        data = orjson.loads(read_text(Path(path)))
    except orjson.JSONDecodeError as error:
        raise BadInput(f"{path} is not valid JSON: {error}.") from None
    if isinstance(data, dict) and data.get("format") == "listen-async decision":
        raise BadInput(f"{path} is a saved decision. Give it to --from, not to --rubric.")
    if isinstance(data, dict) and "version" not in data:
        raise BadInput(
            f'{path} has no format version. If it is a rubric, add "version": {VERSION}.'
        )
    return parse_rubric(data, table, path)


def to_plain(rules: Rules) -> dict[str, Any]:
    """The JSON data of a rubric file. Readings of questions that were dropped are kept too."""
    readings = [
        _SavedReading(
            ask=ask.question,
            type=ask.kind,
            cells=dict(zip(ask.columns, cells, strict=True)),
            **reading._asdict(),
        )
        for ask, known in rules.readings.items()
        for cells, reading in known.items()
    ]
    sections = msgspec.structs.asdict(rules.rubric) | {"readings": readings}
    plain: dict[str, Any] = msgspec.to_builtins({"version": VERSION} | sections)
    return plain


def check_rubric_target(path: Path) -> None:
    # A saved decision has a rubric inside it, and a JSON table may have a column of such a name.
    start = rb'(?s)(?!.*"listen-async decision")[^\[{]*\{.*'
    start += rb'"(derive|require|priorities|curves|bonuses)"\s*:'
    check_output(path, start, "a rubric")


def save_rubric(path: str | os.PathLike[str], data: Mapping[str, Any]) -> None:
    """Write what `to_plain` gives, with one entry to a line so that it is easy to edit."""
    check_rubric_target(Path(path))
    sections = [f'  "version": {VERSION}']
    for key in (*Rubric.__struct_fields__, "readings"):
        lines = ",".join(f"\n    {json.dumps(e, ensure_ascii=False)}" for e in data.get(key, ()))
        sections.append(f'  "{key}": [{lines}' + ("\n  ]" if lines else "]"))
    with replacing(Path(path)) as file:
        file.write(("{\n" + ",\n".join(sections) + "\n}\n").encode())


def _readings(saved: object) -> Readings:
    if not isinstance(saved, list):
        raise Unusable("readings must be a list.")
    readings: dict[Ask, dict[Cells, Reading]] = {}
    for place, entry in enumerate(saved):
        try:
            one = msgspec.convert(entry, _SavedReading)
        except msgspec.ValidationError:
            raise Unusable(
                f'readings[{place}] must have a question in "ask", the text of each column in '
                '"cells" and an "answer", and may have "type", "quote" and "confirmed".'
            ) from None
        if not is_answer(one.answer, one.type):
            raise Unusable(f"readings[{place}]: {one.answer!r} is not a {one.type} answer.")
        columns = tuple(sorted(one.cells))
        known = readings.setdefault(Ask(one.ask, columns, one.type), {})
        known[tuple(map(one.cells.__getitem__, columns))] = Reading(
            one.answer, one.quote, one.confirmed
        )
    return readings
