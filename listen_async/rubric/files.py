"""Rubrics that a user keeps and edits."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import orjson

from listen_async.errors import BadInput, Unusable
from listen_async.files import check_output, replacing
from listen_async.rubric.language import Rubric, read
from listen_async.rubric.rules import Rules
from listen_async.tables.table import Table
from listen_async.validation import check_version, read_text

VERSION = 1


def parse_rubric(data: object, table: Table, source: object = "The rubric") -> Rubric:
    """The rubric in plain data, checked against the table."""
    if isinstance(data, Mapping):
        check_version(data.get("version", VERSION), VERSION, source)
        data = dict(data)
    try:
        return Rules(read(data), table).rubric
    except Unusable as error:
        raise BadInput(f"{source}: {error}") from None


def load_rubric(path: str | os.PathLike[str], table: Table) -> Rubric:
    try:
        data = orjson.loads(read_text(Path(path)))
    except orjson.JSONDecodeError as error:
        raise BadInput(f"{path} is not valid JSON: {error}.") from None
    if isinstance(data, dict) and "version" not in data:
        raise BadInput(f'{path} has no format version. If it is a rubric, add "version": 1.')
    return parse_rubric(data, table, path)


def check_rubric_target(path: Path) -> None:
    check_output(path, rb'(?s).*"(derive|require|priorities|curves|bonuses)"\s*:', "a rubric")


def save_rubric(path: str | os.PathLike[str], data: Mapping[str, Any]) -> None:
    """Write `Outcome.detail["rubric"]`, one term to a line."""
    check_rubric_target(Path(path))
    sections = [f'  "version": {VERSION}']
    for key in Rubric.__struct_fields__:
        terms = ",".join(f"\n    {json.dumps(t, ensure_ascii=False)}" for t in data.get(key, ()))
        sections.append(f'  "{key}": [{terms}' + ("\n  ]" if terms else "]"))
    with replacing(Path(path)) as file:
        file.write(("{\n" + ",\n".join(sections) + "\n}\n").encode())
