"""Writes each round into the folder when it ends, so that no write delays a request."""

from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path

import pyarrow as pa

from listen_async.store import latency as store
from listen_async.store.latency import FIELDS, ROUND_FIELDS, SCHEMA, Load, Measurement, Round
from listen_async.study.latency.loads import ClientMonitor
from listen_async.study.latency.sender import Sample
from listen_async.study.rows import to_array

_PATHS = {name: name if name in Sample.__struct_fields__ else f"reply.{name}" for name in FIELDS}
_PATHS["reply"] = "reply.text"


class RoundWriter:
    """Adds a run to a locked folder. Earlier runs in it stay as they are."""

    def __init__(self, folder: Path, run: Measurement) -> None:
        self._folder, self._run = folder, run
        self._manifest = store.load_or_start(folder)
        self._manifest.runs.append(run)
        self.save()

    def add(
        self,
        model: str,
        load: Load,
        samples: Sequence[Sample],
        client: ClientMonitor,
        *,
        complete: bool,
    ) -> None:
        run, number = len(self._manifest.runs), len(self._run.rounds) + 1
        shared = run, number, model, load.concurrency, load.rate
        columns = [[value] * len(samples) for value in shared]
        columns += [list(map(attrgetter(path), samples)) for path in _PATHS.values()]
        arrays = list(map(to_array, columns, (ROUND_FIELDS | FIELDS).values()))
        file = f"run-{run:03}-round-{number:04}.parquet"
        store.write_rows(self._folder, file, pa.Table.from_arrays(arrays, schema=SCHEMA))
        self._run.rounds.append(Round(file, model, load, complete, client.cpu, client.lag_s))
        self.save()

    def save(self) -> None:
        store.save(self._folder, self._manifest)
