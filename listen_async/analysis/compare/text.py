"""The result of `compare` as rows of text and as Markdown. Both are made from its plain data."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from listen_async.analysis.wording import number, price
from listen_async.wording import count

Result = Mapping[str, Any]  # as `compare --json` prints it

_MOST_ROWS = 40  # in each part, since GitHub refuses a comment of over 65,536 characters
_MOST_CHARACTERS = 120  # in a table's cell


def conclusion(result: Result) -> list[str]:
    """The outcome, and then each further cause of a regression."""
    if not result["regressed"]:
        return [f"No regression. {count(len(result['changes']), 'pick')} changed."]
    first, *others = result["reasons"]
    return [f"Regressed. {first}", *others]


def setting_rows(result: Result) -> list[list[str]]:
    header = ["setting", "NAR before", "after", "change", "failed", "cost", "preferences"]
    rows = [
        [
            one["setting"],
            number(one["base_nar"]),
            number(one["new_nar"]),
            number(one["difference"], "+z.3f") + (" (shown)" if one["shown"] else ""),
            f"{one['base_failed']:,} → {one['new_failed']:,}",
            f"{price(one['base_cost_usd'])} → {price(one['new_cost_usd'])}",
            f"{one['preferences']:,}",
        ]
        for one in result["settings"]
    ]
    return [header, *rows]


def pick_rows(result: Result, most: int) -> list[list[str]]:
    def pick(one: Mapping[str, Any], side: str) -> str:
        item = one[f"{side}_item"]
        return "no usable answer" if item is None else f"row {item} {one[f'{side}_name']}".strip()

    rows = [
        [
            *(one["scenario"], one["setting"], pick(one, "base"), pick(one, "new")),
            str(one["replicate"]),
            f"{number(one['base_nar'])} → {number(one['new_nar'])}",
        ]
        for one in result["changes"][:most]
    ]
    return [["scenario", "setting", "pick before", "after", "replicate", "NAR"], *rows]


def markdown_text(result: Result) -> str:
    outcome = "Regressed" if result["regressed"] else "No regression"
    parts = [f"### listen-async: {outcome}", _bullets(result["reasons"])]
    parts.append(_table(setting_rows(result), words=1))
    if changes := len(result["changes"]):
        shown = f" (these are the worst {_MOST_ROWS})" if changes > _MOST_ROWS else ""
        parts.append(f"<details><summary>{count(changes, 'pick')} changed{shown}</summary>")
        parts += [_table(pick_rows(result, _MOST_ROWS), words=4), "</details>"]
    parts.append(_bullets(result["notes"]))
    return "\n\n".join(filter(None, parts)) + "\n"


def _bullets(lines: Sequence[str]) -> str:
    more = [f"And {len(lines) - _MOST_ROWS:,} more."] if len(lines) > _MOST_ROWS else []
    return "\n".join(f"- {_plain(line[:600])}" for line in [*lines[:_MOST_ROWS], *more])


def _table(rows: Sequence[Sequence[str]], words: int) -> str:
    """The first `words` columns are text, and the rest are figures."""
    header, *body = ([_plain(c[:_MOST_CHARACTERS]) for c in row] for row in rows[: _MOST_ROWS + 1])
    rule = ["---"] * words + ["--:"] * (len(header) - words)
    table = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body)) if body else ""
    left_out = len(rows) - 1 - len(body)
    return f"{table}\n\nAnd {left_out:,} more." if left_out else table


def _plain(text: str) -> str:
    """Text that GitHub shows as it is: with no markup or link, and notifying nobody."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    text = re.sub(r"[\\`*_\[\]<>|~$&]", r"\\\g<0>", text)
    # A backslash does not stop a mention or a bare link, but an invisible joiner does.
    return re.sub(r"[@#]|:(?=//)|www(?=\.)", "\\g<0>\u2060", text)
