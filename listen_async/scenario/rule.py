"""A ranking worked out from a rule, which is a rubric that the user wrote."""

from pathlib import Path

import numpy as np
import orjson

from listen_async.errors import BadInput
from listen_async.rubric.contenders import contenders
from listen_async.rubric.diagnostics import absent_values
from listen_async.rubric.files import load_rubric, parse_rubric
from listen_async.rubric.rules import Rules
from listen_async.rubric.scores import Scores
from listen_async.scenario.preferences import Note, Rule
from listen_async.scenario.scenario import Ranking
from listen_async.tables.grid import quoted
from listen_async.tables.table import Table
from listen_async.tables.unread import refuse_ambiguous
from listen_async.wording import count

RANKED = 15  # rows, as in the built-in scenarios and about as in the paper's


def rank_by_rule(rule: Rule, table: Table, folder: Path, what: str, note: Note) -> Ranking:
    """The best rows that meet the rule's requirements. Rows that it cannot tell apart are tied."""
    scores = Scores(_rules(rule, table, folder, what))
    _refuse_unsettled(scores, what)
    if not len(scores.matches):
        causes = " ".join(absent_values(scores))
        raise BadInput(f"{what} has requirements that no row meets. {causes}".strip())
    for remark in absent_values(scores):
        note(f"{what}: {remark}")

    # Rounding keeps the error of floating-point sums from breaking a tie.
    keys = np.column_stack(scores.worst.order.keys).round(9)
    leaders = [place.row for place in scores.leaders(RANKED, among=scores.matches)]
    tiers = [
        tuple(scores.matches[(keys[scores.matches] == key).all(axis=1)].tolist())
        for key in dict.fromkeys(tuple(keys[row]) for row in leaders)
    ]
    if len(tiers[0]) == len(table):
        raise BadInput(f"{what} ties every row, so it cannot tell a good pick from a bad one.")
    return Ranking(tuple(tiers), len(table))


def _rules(rule: Rule, table: Table, folder: Path, what: str) -> Rules:
    if isinstance(rule, dict):
        return parse_rubric(rule, table, what)
    if rule.lstrip().startswith("{"):
        try:
            return parse_rubric(orjson.loads(rule), table, what)
        except orjson.JSONDecodeError as error:
            raise BadInput(f"{what} is not valid JSON: {error.msg}.") from None
    if not rule.lower().endswith(".json") or "\0" in rule:
        raise BadInput(f"{what} must be a rubric or its .json file, not {quoted(rule)}.")
    try:
        return load_rubric(folder / rule, table)
    except BadInput as error:
        raise BadInput(f"{what}: {error}") from None


def _refuse_unsettled(scores: Scores, what: str) -> None:
    """No model is asked here, so every answer that the order depends on must be at hand."""
    unsettled = scores.unknown.copy()
    unsettled[contenders(scores)] = True  # These include rows that could move a "min" or "median".
    for source in scores.rules.answers:
        if not len(rows := np.flatnonzero(unsettled & source.unknown)):
            continue
        line, column = scores.rules.table.lines[rows[0]], source.unread_in
        place = f"{count(len(rows), 'row')}, first on line {line} of the table"
        if column is None:
            raise BadInput(
                f"{what} asks {quoted(source.ask.question)}, and has no reading for {place}. "
                "Add the readings, or put the answers in a column that you skip and test that."
            )
        refuse_ambiguous([column])
        raise BadInput(
            f"{what} needs column {quoted(column.name)}, which could not be read in {place} "
            f"({quoted(column.cells[rows[0]].as_py())}). Correct or empty those cells."
        )
