"""`select --interactive`: feedback at a prompt, until the person is content."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from listen_async.cli.output import Output
from listen_async.cli.select_steps import Files, pick, show, show_sections
from listen_async.decision.display import why_not
from listen_async.decision.options import SelectOptions, TableOptions
from listen_async.decision.selection import Selection
from listen_async.engine.loop import run_blocking
from listen_async.engine.options import SessionOptions
from listen_async.engine.session import BaseSession
from listen_async.errors import BadInput, ListenError
from listen_async.options import narrow, options_of, parse

_HELP = (
    'Say what to change, such as "the second is too far". Or type /why ROW, /undo, or /save FILE '
    "(.json, .html or .csv). An empty line ends."
)
_ENDINGS = ("", "q", "quit", "exit", "done", "/q", "/quit", "/exit")
# The first selection has used these, and each later one starts from the one before it.
_USED_UP = {"table", "preference", "rubric", "feedback", "why", *options_of(TableOptions)}


def converse(output: Output, given: Mapping[str, Any], files: Files, *, yes: bool) -> bool:
    """All rounds run in one session, so that --budget is for the whole conversation."""
    options = parse(given, SelectOptions)
    _check(options, output)
    with suppress(ImportError):
        import readline  # noqa: F401 (it gives `input` line editing)
    session = BaseSession(SessionOptions(**narrow(options, SessionOptions)))
    try:
        return _Conversation(output, given, files, session, yes).run()
    finally:
        run_blocking(session.__aexit__(*sys.exc_info()))


def _check(options: SelectOptions, output: Output) -> None:
    if not sys.stdin.isatty() or options.table == "-":
        raise BadInput(
            "--interactive needs a terminal on standard input. In a script, use --save FILE.json, "
            "and then --from FILE.json --feedback SENTENCE."
        )
    if output.as_json or options.dry_run or options.export_requests:
        raise BadInput("--interactive does not go with --json, --dry-run or --export-requests.")
    if options.algorithm != "rubric":
        raise BadInput("--interactive goes with the rubric algorithm only.")
    if not options.has_model:
        raise BadInput("--interactive needs a --model to take your feedback.")


class _Conversation:
    def __init__(
        self,
        output: Output,
        given: Mapping[str, Any],
        files: Files,
        session: BaseSession,
        yes: bool,
    ) -> None:
        self._output, self._given, self._files = output, given, files
        self._pick = partial(pick, output, files=files, yes=yes, session=session)
        self._results: list[Selection] = []

    def run(self) -> bool:
        if not self._accept(*self._pick(self._given)):
            return False
        self._output.say("", _HELP)
        while (line := self._prompt()).lower() not in _ENDINGS:
            try:
                self._handle(line)
            except ListenError as error:
                self._output.warn(str(error))
        last = self._results[-1]
        return last.item is not None and not last.problems

    def _prompt(self) -> str:
        try:
            return input("\n> ").strip()
        except EOFError:
            self._output.say("")
            return ""

    def _handle(self, line: str) -> None:
        command, _, rest = line.partition(" ")
        rest = rest.strip().strip("\"'")
        if not line.startswith("/"):
            if not self._accept(*self._next(feedback=line)):
                self._output.warn("That feedback was not applied. The last result still stands.")
        elif command == "/why" and rest:
            self._results[-1], _ = self._next(why=[rest])
            show_sections(self._output, why_not(self._results[-1]))
        elif command == "/save" and rest:
            self._results[-1].save(Path(rest).expanduser())
            self._output.say(f"Saved {rest}.")
        elif command == "/undo" and len(self._results) > 1:
            del self._results[-1]
            self._accept(self._results.pop(), False)
        else:
            self._output.say("There is nothing to undo." if command == "/undo" else _HELP)

    def _next(self, **options: Any) -> tuple[Selection, bool]:
        kept = {name: value for name, value in self._given.items() if name not in _USED_UP}
        return self._pick(kept | {"from_": self._results[-1]} | options)

    def _accept(self, selection: Selection, asked: bool) -> bool:
        """Show a result. If it can be revised, save it and make it the current one."""
        if selection.decision or not self._results:
            self._files.write(selection, self._output)
        if self._results:
            selection.notes = [n for n in selection.notes if n not in selection.table.notes]
        show(self._output, selection, asked=asked)
        if selection.decision:
            self._results.append(selection)
        return selection.decision is not None
