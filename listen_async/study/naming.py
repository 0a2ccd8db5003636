"""The run folder of a sweep that was given no --out.

The same command must find it again, and it must never hold rows that the command as given would
not produce. So its name is a digest of all that we know the rows to depend on.
"""

import hashlib
import re
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from listen_async.axes import digest
from listen_async.engine.cell import Cell, Work
from listen_async.engine.options import Unnamed
from listen_async.llm.recording import check_recording
from listen_async.store import folder, manifest
from listen_async.study.meaning import Facts
from listen_async.study.options import BenchOptions
from listen_async.version import __version__


def default_folder(options: BenchOptions, work: Work, facts: Mapping[str, Facts]) -> Path:
    tables = dict.fromkeys(cell.scenario.name.partition(":")[0] for cell in work)
    models = {c.axes["model"]: [c.endpoint.model.price, c.endpoint.context] for c in work}
    words = f"{next(iter(tables)) if len(tables) == 1 else 'sweep'}-{next(iter(models))}"
    identity = digest([__version__, facts, models, _source_of_replies(options)])
    name = f"{re.sub('[^a-z0-9.]+', '-', words.lower())[:60]}-{identity[:8]}"
    name += f"-{options.shard.replace('/', '-of-')}" if options.shard else ""
    paths = (Path("runs", name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(path for path in paths if _suits(path, work))


def runs_unknown_code(cell: Cell) -> bool:
    """A user's function may call other code or hold objects, and no digest can cover those."""
    return not cell.algorithm.built_in or isinstance(cell.endpoint.model, Unnamed)


def _source_of_replies(options: BenchOptions) -> str:
    if not options.replay:
        return f"{options.cache} {options.record}"
    check_recording(Path(options.replay))
    with Path(options.replay).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _suits(path: Path, work: Work) -> bool:
    if not (path / "run.json").exists():
        return True
    asked = manifest.load(path).replicates
    if any(asked.get(cell.id, 0) > len(numbers) for cell, numbers in work.items()):
        return False
    if not any(map(runs_unknown_code, work)):
        return True
    # Such rows are always made again. A finished run is kept, as it may be compared with the next.
    return sum(map(len, folder.read(path).done.values())) < sum(asked.values())
