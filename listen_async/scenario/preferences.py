"""Preferences as they are written: in a scenario file, or one to a line in a file of their own."""

import hashlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import orjson
from msgspec import Meta, Struct, field

from listen_async.errors import BadInput
from listen_async.scenario.ranking import Written, fold
from listen_async.tables.grid import MAX_BYTES, quoted
from listen_async.tables.read import read_table
from listen_async.validation import convert, read_text, suggest

MAX_LINES = 100_000

Name = Annotated[str, Meta(min_length=1, max_length=200)]
Rule = str | dict[str, Any]  # the path of a rubric file, or the rubric itself
Note = Callable[[str], object]

_FLAGS = {"true": True, "yes": True, "y": True, "1": True}
_FLAGS |= {"false": False, "no": False, "n": False, "0": False}


class Entry(Struct, forbid_unknown_fields=True):
    """A preference in a scenario file."""

    text: str
    ranking: Written = []
    raters: dict[Name, Written] = {}
    rule: Rule | None = None
    tags: list[Name] = []
    strict: bool | None = None


class _Line(Entry):
    text: str = ""  # Only the first of a preference's lines needs it.
    name: Name | int = ""
    rater: Name | int = ""


class Preference(Struct):
    """What the files say of one preference. Each `where` names a place, for errors."""

    where: str
    text: str
    tags: list[str] = field(default_factory=list)
    strict: bool | None = None
    rule: Rule | None = None
    rankings: dict[str, tuple[str, Written]] = field(default_factory=dict)  # rater: where, ranking

    def add(self, entry: Entry, where: str, rater: str = "") -> None:
        if entry.strict is not None and self.strict not in (None, entry.strict):
            raise BadInput(f"{where}: `strict` differs from that at {self.where}.")
        if entry.rule is not None and self.rule is not None:
            raise BadInput(f"{where}: this preference has a rule already, at {self.where}.")
        self.strict = self.strict if entry.strict is None else entry.strict
        self.rule = self.rule if entry.rule is None else entry.rule
        self.tags += entry.tags
        for who, ranking in [(rater, entry.ranking), *entry.raters.items()]:
            if ranking in ([], ""):
                continue
            if earlier := self.rankings.get(fold(who)):
                raise BadInput(f"{where}: {quoted(who)} has ranked this already, at {earlier[0]}.")
            self.rankings[fold(who)] = f"{where}, rater {quoted(who)}" if who else where, ranking
        if self.rankings and self.rule is not None:
            raise BadInput(f"{where}: there is both a ranking and a rule. Keep one.")
        if "" in self.rankings and len(self.rankings) > 1:
            raise BadInput(f"{where}: there are several rankings, so each needs a rater's name.")


def from_entries(entries: dict[str, Entry], source: Path) -> dict[str, Preference]:
    preferences = {}
    for name, entry in entries.items():
        preferences[name] = preference = Preference(f"{source}, preference {name!r}", entry.text)
        preference.add(entry, preference.where)
    return preferences


def read_preferences(path: Path, note: Note) -> dict[str, Preference]:
    """Lines with the same name, or without names the same text, are one preference's raters."""
    preferences: dict[str, Preference] = {}
    names: dict[str, str] = {}  # each as it was first spelled
    for where, line in _lines(path, note):
        name = str(line.name) or _name_for(line.text)
        name = names.setdefault(fold(name), name)
        if name not in preferences:
            if not line.text:
                raise BadInput(f"{where}: there is no `text`, which says what the person wants.")
            preferences[name] = Preference(where, line.text)
        elif line.rater == "":
            raise BadInput(
                f"{where}: the preference {quoted(name)} is at {preferences[name].where} already. "
                "Give it another `name`, or give each of its lines a `rater`."
            )
        elif line.text and fold(line.text) != fold(preferences[name].text):
            raise BadInput(f"{where}: {quoted(name)} has other text at {preferences[name].where}.")
        preferences[name].add(line, where, str(line.rater))
    return preferences


def _name_for(text: str) -> str:
    """A name that stays the same when the file is sorted."""
    words = "-".join(re.findall(r"\w+", fold(text))[:4])[:40]
    return f"{words}-{hashlib.sha256(fold(text).encode()).hexdigest()[:8]}"


def _lines(path: Path, note: Note) -> Iterator[tuple[str, _Line]]:
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json")
    known = _Line.__struct_fields__
    ignored: dict[str, None] = {}
    for count, (place, record) in enumerate(_objects(path) if is_json else _rows(path, note)):
        where = f"{path}, {place}"
        if count == MAX_LINES:
            raise BadInput(f"{path} has more than {MAX_LINES:,} lines of preferences. Split it.")
        if not isinstance(record, dict):
            raise BadInput(f'{where}: it must be an object, such as {{"text": "The cheapest."}}.')
        given = {fold(key): value for key, value in record.items()}
        if len(given) < len(record):
            raise BadInput(f"{where}: two keys or columns differ only in letter case. Keep one.")
        if not count and "text" not in given:
            raise BadInput(
                f"{where}: there is no `text`, only {', '.join(map(quoted, [*record][:10]))}. "
                "The columns are text, ranking, name, rater, rule, tags and strict. In a CSV file, "
                "put quotes around a cell that holds a comma."
            )
        ignored |= dict.fromkeys(key for key in given if key not in known)
        values = {key: _value(key, given[key]) for key in known if key in given}
        if filled := {key: value for key, value in values.items() if value not in (None, "")}:
            yield where, convert(filled, _Line, where)
    for key in [*ignored][:10]:
        note(f"{path}: {quoted(key)} is not a known column, and is ignored.{suggest(key, known)}")


def _value(key: str, value: object) -> object:
    """A spreadsheet's cell holds only text, even where a list or a flag is meant."""
    if not isinstance(value, str):
        return value
    value = value.strip()
    if key == "tags":
        return list(filter(None, (tag.strip(" \"'[]") for tag in re.split(r"[,;|\n]", value))))
    return _FLAGS.get(value.lower(), value) if key == "strict" else value


def _rows(path: Path, note: Note) -> Iterator[tuple[str, object]]:
    try:
        table = read_table(path)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    for remark in table.notes:
        if not remark.startswith("Column "):  # Cells are used as written, whatever their kind.
            note(f"{path}: {remark}")
    return ((f"line {line}", table.row(row)) for row, line in enumerate(table.lines))


def _objects(path: Path) -> Iterator[tuple[str, object]]:
    """JSON Lines, or one JSON list. The table reader would flatten their ties and rules."""
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise BadInput(f"{path} is too large: over {MAX_BYTES:,} bytes.")
    text = read_text(path)
    if text.lstrip().startswith("["):
        return ((f"entry {n}", entry) for n, entry in enumerate(_json(text, path, 1), 1))
    lines = enumerate(text.split("\n"), 1)
    return ((f"line {n}", _json(line, path, n)) for n, line in lines if line.strip())


def _json(text: str, path: Path, line: int) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        place = f"{path}, line {line + error.lineno - 1}"
        raise BadInput(f"{place}: it is not valid JSON: {error.msg}.") from None
