"""Printing. Results go to stdout and all else to stderr; no text can drive the terminal."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from itertools import groupby
from math import ceil
from typing import Any

import orjson

from listen_async.wording import safe

_PIPE_WIDTH = 400
_FOLDED = 18  # the width to which a panel's longer cells may be folded


class Output:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.on_interrupt = ""
        self._printed = False

    def json(self, data: Any) -> None:
        """The command's one object, where --json asks for it."""
        if self.as_json and not self._printed:
            self._printed = True
            sys.stdout.buffer.write(orjson.dumps(data, option=orjson.OPT_APPEND_NEWLINE))
            sys.stdout.flush()

    def say(self, *lines: str, wrap: bool = True) -> None:
        if not self.as_json:
            for line in lines:
                print(_wrapped(line, wrap and sys.stdout.isatty()), flush=True)

    def items(self, lines: Iterable[str]) -> None:
        """Lines of a list, indented so that each one's start stands out."""
        if not self.as_json:
            for line in lines:
                print(_wrapped(f"  {line}", sys.stdout.isatty(), "    "), flush=True)

    def tell(self, lines: Iterable[str]) -> None:
        for line in lines:
            print(_wrapped(line, sys.stderr.isatty()), file=sys.stderr)

    def warn(self, line: str) -> None:
        self.tell([line])

    def fail(self, message: str, status: int) -> int:
        print(safe(message if status == 130 else f"Error: {message}"), file=sys.stderr)
        self.json({"error": message})
        return status

    def table(self, rows: Sequence[Sequence[str]], *, keep: int = 0, words: int = 99) -> None:
        """Rows under a header. The first `words` columns are text and the rest figures. On a narrow
        terminal, columns after the first `keep` are left out and the first becomes titles."""
        if self.as_json or len(rows) < 2:
            return
        from rich import box
        from rich.cells import cell_len
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        console = Console(width=_width())
        header, *body = ([" ".join(safe(cell).split()) for cell in row] for row in rows)
        widths = [max(map(cell_len, column)) + 2 for column in zip(header, *body, strict=True)]
        if keep and words > 1 and sum(widths[:keep]) > console.width:
            for name, group in groupby(body, key=lambda row: row[0]):
                titled = [[name, *header[2:]], *(row[1:] for row in group)]
                self.table(titled, keep=keep - 1, words=words - 1)
            return
        while keep and len(widths) > keep and sum(widths) > console.width:
            widths.pop()
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
        for place, name in enumerate(header[: len(widths)]):
            figure = place >= words
            justify: Any = "right" if figure else "left"
            table.add_column(Text(name), justify=justify, no_wrap=figure, overflow="fold")
        for row in body:
            table.add_row(*map(Text, row[: len(widths)]))
        console.print(table)
        console.print()

    def panels(self, rows: Sequence[Sequence[str]]) -> None:
        """A table in as many pieces as the terminal needs, each with the first column."""
        if not rows:
            return
        columns = list(zip(*rows, strict=True))
        names, *widths = (min(max(map(len, column)), _FOLDED) + 2 for column in columns)
        pieces = ceil(len(widths) / max((_width() - names) // max(widths), 1))
        count = ceil(len(widths) / pieces)
        for first in range(1, len(columns), count):
            piece = ([row[0], *row[first : first + count]] for row in rows)
            self.table([row for row in piece if any(row[1:])])


def _width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPE_WIDTH


def _wrapped(line: str, wrap: bool, indent: str = "") -> str:
    width = min(shutil.get_terminal_size().columns, 100)
    if not wrap or len(line) <= width:
        return safe(line)
    return textwrap.fill(
        safe(line), width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
