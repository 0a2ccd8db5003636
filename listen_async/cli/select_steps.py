"""The steps of `select` on the command line: check the files, pick, save and print."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from listen_async.cli.output import Output
from listen_async.cli.progress import Progress
from listen_async.cli.running import run
from listen_async.decision.api import SelectJob
from listen_async.decision.display import Section, describe
from listen_async.decision.inputs import TableCache, file_of
from listen_async.decision.outputs import check_target, kind_of
from listen_async.decision.row_names import one_line
from listen_async.decision.selection import NoPick, Selection
from listen_async.engine.result import spending
from listen_async.engine.session import BaseSession
from listen_async.errors import BadInput
from listen_async.rubric.files import check_rubric_target

_CELL = 50  # characters


class Files:
    """The files to write. Making it refuses any that could not or must not be written."""

    def __init__(self, save: Sequence[str], rubric: str | None, given: Mapping[str, Any]) -> None:
        self._paths, self._rubric = [Path(file) for file in dict.fromkeys(save)], rubric
        others = (given.get(name) for name in ("table", "record", "export_requests", "cache"))
        in_use = [Path(file).resolve() for file in others if isinstance(file, str)]
        for path in [Path(rubric), *self._paths] if rubric else self._paths:
            if path.resolve() in in_use:
                raise BadInput(f"What is saved needs a file of its own, and {path} is in use.")
            in_use.append(path.resolve())
        self.check(file_of(given.get("table")))
        if rubric:
            check_rubric_target(Path(rubric))
        if (rubric or self.keeps_decision) and given.get("algorithm", "rubric") != "rubric":
            flag = "--save-rubric" if rubric else "--save FILE.json"
            raise BadInput(f"{flag} goes with the rubric algorithm only.")

    @property
    def keeps_decision(self) -> bool:
        return "decision" in map(kind_of, self._paths)

    def check(self, table: Path | None) -> None:
        for path in self._paths:
            check_target(path, table)

    def write(self, selection: Selection, output: Output) -> bool:
        """Returns whether a decision that was asked for could be written."""
        if not selection.items:
            return True
        left_out = [p for p in self._paths if kind_of(p) == "decision" and not selection.decision]
        for path in self._paths:
            if path not in left_out:
                selection.save(path)
            else:
                output.warn(f"The model wrote no rubric, so {path} was not written.")
        if self._rubric and selection.rubric:
            selection.save_rubric(self._rubric)
        elif self._rubric:
            output.warn(f"The model wrote no rubric, so {self._rubric} was not written.")
        if self.keeps_decision and not (selection.file or left_out):
            output.warn("This table has no path to save, so give it again beside --from.")
        return not left_out


def pick(
    output: Output,
    given: Mapping[str, Any],
    files: Files,
    *,
    yes: bool,
    session: BaseSession | None = None,
) -> tuple[Selection, bool]:
    """The selection, and whether a model could be asked for it."""
    progress = Progress()
    job = SelectJob({**given, "progress": progress}, TableCache())
    files.check(job.inputs.file)
    if not isinstance(given.get("from_"), Selection):
        output.tell(_destination(job))
    start = partial(job.run, session) if session else job.run_alone
    try:
        cached = bool(job.options.cache)
        return run(output, job, start, progress, yes=yes, resumes=cached), job.uses_model
    except NoPick as failure:
        return failure.selection, job.uses_model


def show(output: Output, selection: Selection, *, asked: bool) -> bool:
    """Returns whether there is a pick that nothing puts in doubt."""
    output.json(selection.to_dict())
    said = describe(selection)
    if said.title:
        output.say(said.title, *filter(None, [said.link]), *said.problems, *said.summary)
        show_sections(output, said.sections)
    if asked and not selection.estimate:
        output.say("", spending(selection))
    output.tell(selection.notes)
    # Problems stand under the title. They are repeated where nobody may be reading that.
    if output.as_json or not said.title or not sys.stdout.isatty():
        output.tell(selection.problems)
    return bool(selection.estimate) or (selection.item is not None and not selection.problems)


def show_sections(output: Output, sections: Iterable[Section]) -> None:
    after_table = False  # A table ends in a blank line of its own.
    for section in sections:
        if not after_table:
            output.say("")
        output.say(section.title)
        rows = [[one_line(cell, _CELL) for cell in row] for row in section.table]
        if section.side_by_side:
            output.panels(rows)
        else:
            output.table(rows)
        output.items(section.lines)
        after_table = not section.lines


def _destination(job: SelectJob) -> list[str]:
    options, (endpoint,) = job.options, job.endpoints
    if not job.uses_model or options.offline or options.dry_run or endpoint.lacks:
        return []
    kept = " Replies are cached until `listen-async cache clear`." if options.cache else ""
    return [f"Rows of your table go to {endpoint.name} at {endpoint.address}.{kept}"]
