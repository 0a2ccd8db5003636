"""Scenarios in the YAML layout of the LISTEN authors' repository."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
import pyarrow as pa
import yaml
from msgspec import Struct

from listen_async.errors import BadInput
from listen_async.scenario.file import ScenarioFile, ScenarioSet, build, read_columns
from listen_async.scenario.published import CREDIT, FILES
from listen_async.tables.read import read_table
from listen_async.tables.table import Column
from listen_async.validation import convert, read_text, suggest

# The base loader makes only strings, lists and dicts, so a column called `no` keeps its name.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_DEPTH = 20  # the layout needs 5, and the C loader overflows the stack on thousands
_STRICT = {"SOFT": False, "MAIN": True}  # the paper's "General" and "Strict" headphones


class _Prompts(Struct):
    persona_context: str = ""
    attribute_definitions: str = ""


class _Mode(Struct):
    prompt: str = ""
    human_sol: list[int | list[int]] = []


class _Config(Struct):
    tag: str
    data_csv: str
    metric_columns: list[str]
    modes: dict[str, _Mode]
    non_numeric_metrics: list[str] = []
    metric_signs: dict[str, float] = {}
    prompts: _Prompts = msgspec.field(default_factory=_Prompts)


def read_yaml(path: Path) -> ScenarioSet:
    config = _config(path)
    labels, metrics = set(config.non_numeric_metrics), set(config.metric_columns)
    for name in [*config.non_numeric_metrics, *config.metric_signs]:
        if name not in metrics:
            raise BadInput(f"{path}: {name!r} is not in metric_columns.{suggest(name, metrics)}")
    better = {
        n: "higher" if sign > 0 else "lower" for n, sign in config.metric_signs.items() if sign
    }
    ours = {
        "name": config.tag,
        "table": config.data_csv,
        "keep": config.metric_columns,
        "persona": config.prompts.persona_context,
        "definitions": config.prompts.attribute_definitions,
        "credit": CREDIT if config.tag in FILES else "",
        "columns": {
            name: {"kind": "label" if name in labels else "number", "better": better.get(name)}
            for name in config.metric_columns
        },
        "preferences": {
            name: {"text": mode.prompt, "ranking": mode.human_sol, "strict": _STRICT.get(name)}
            for name, mode in config.modes.items()
        },
    }
    entries = convert(ours, ScenarioFile, path)
    table = read_columns(entries, path.resolve().parent.parent, path, "utf-8-sig")
    whole = tuple(_dated(column) for column in table.columns if column.part_of is None)
    return build(entries, replace(table, columns=whole), path)


def _dated(column: Column) -> Column:
    """A label that holds dates or times gets no weight, but a rubric can test its clock."""
    if column.values is None:
        with suppress(BadInput):
            read = read_table(pa.Table.from_arrays([column.cells], [column.name])).columns[0]
            dated = read.kind in ("date", "time") and not read.ambiguity
            if dated and len(read.cells) == len(column.cells):
                return replace(read, weighed=False)
    return column


def _config(path: Path) -> _Config:
    text = read_text(path)
    try:
        depth = 0
        for event in yaml.parse(text, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEPTH:
                raise BadInput(f"{path} is nested more than {_DEPTH} levels deep.")
            # A few lines of aliases can stand for gigabytes.
            if isinstance(event, yaml.AliasEvent):
                raise BadInput(f"{path} uses the alias *{event.anchor}. Write its value out.")
        return convert(yaml.load(text, _LOADER), _Config, path, strict=False)
    except yaml.YAMLError as error:
        raise BadInput(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from None
