"""The files that `--export-requests` writes: one for each model, and more where one is full."""

import re
from contextlib import ExitStack
from glob import escape
from pathlib import Path
from typing import Self

from listen_async.files import check_output, replacing
from listen_async.llm.batch.formats import START, Format, Writer


def check_target(path: Path) -> None:
    for file in (path, *_later_parts(path)):
        check_output(file, START, "a file of requests")


class ExportFiles:
    """The first file has the name that the user gave, and the others NAME.part2.jsonl and so on.
    They take the place of an earlier export's files when the `with` block ends."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.paths: list[Path] = []
        self.reserved_usd = 0.0  # what a budget must keep for the exported requests
        self._writers: dict[tuple[bytes, str], Writer] = {}  # by model and API
        self._files = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if error[0]:
            self._files.__exit__(*error)  # type: ignore[arg-type]
            return
        if not self.paths:
            self._files.enter_context(replacing(self._path))
        self._files.close()
        for old in set(_later_parts(self._path)).difference(self.paths):
            old.unlink()

    def add(self, source: bytes, file_format: Format, key: bytes, body: bytes) -> Path | None:
        """Returns the file's path if this request begins a new one."""
        writer = self._writers.get((source, file_format.route))
        if writer and writer.add(key, body):
            return None
        path = self._path
        if self.paths:
            path = path.with_stem(f"{path.stem}.part{len(self.paths) + 1}")
        self.paths.append(path)
        file = self._files.enter_context(replacing(path))
        is_json = path.suffix.lower() == ".json"
        writer = Writer(file, file_format if is_json else file_format.as_lines())
        self._files.callback(writer.finish)
        self._writers[source, file_format.route] = writer
        writer.add(key, body)
        return path


def _later_parts(path: Path) -> list[Path]:
    pattern = re.compile(rf"{re.escape(path.stem)}\.part\d+{re.escape(path.suffix)}")
    found = path.parent.glob(f"{escape(path.stem)}.part*")
    return [file for file in found if pattern.fullmatch(file.name)]
