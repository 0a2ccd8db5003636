"""Shards, written so that a crash at any moment leaves whole ones and nothing else.

Rows stream into drafts outside the three folders. A shard's `results/` file is published last,
and that is what makes its replicates done.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from time import monotonic

import pyarrow as pa
import pyarrow.parquet as pq

from listen_async.files import publish, writing
from listen_async.store.schema import SCHEMAS

DRAFTS = ".drafts"
KINDS = ("calls", "steps", "results")  # in the order of publishing
_GROUP_ROWS, _GROUP_BYTES = 16_384, 1 << 20  # held in memory, for each kind
_SHARD_ROWS = 1_000_000
_FIRST_SHARD_S = 5


def open_draft(run: Path, kind: str) -> pq.ParquetWriter:
    (run / DRAFTS).mkdir(exist_ok=True)
    schema = SCHEMAS[kind]
    return pq.ParquetWriter(
        run / DRAFTS / kind,
        schema,
        compression="zstd",
        write_page_checksum=True,
        write_statistics=["replicate"],
    )


def rewrite(run: Path, shard: Path, batches: Iterable[pa.RecordBatch]) -> None:
    kind = shard.parent.name
    with writing(shard):
        with open_draft(run, kind) as draft:
            for batch in batches:
                draft.write_batch(batch)
        publish(run / DRAFTS / kind, shard)


class ShardWriter:
    """A shard is closed when it is large, or once it spans a fifth of the time so far. A run of
    any length thus leaves few shards. The cache covers the replicates that are not in one yet."""

    def __init__(self, run: Path) -> None:
        self._run = run
        taken = [int(shard.stem[5:]) for shard in run.glob("*/part-" + "[0-9]" * 5 + ".parquet")]
        self._number = max(taken, default=0)
        self._started = self._opened = monotonic()
        self._drafts: dict[str, pq.ParquetWriter] = {}
        self._held: dict[str, list[pa.RecordBatch]] = {kind: [] for kind in KINDS}
        self._bytes = dict.fromkeys(KINDS, 0)
        self._rows = 0
        self._broken = False

    def add(self, rows: Mapping[str, pa.RecordBatch]) -> None:
        """All the rows of some whole replicates, or none, to let the clock tick."""
        if self._broken:
            return
        self._broken = True  # until all three kinds are in
        with writing(self._run):
            for kind, batch in rows.items():
                self._held[kind].append(batch)
                self._rows += len(batch)
                self._bytes[kind] += batch.get_total_buffer_size()
                held = sum(map(len, self._held[kind]))
                if held >= _GROUP_ROWS or self._bytes[kind] >= _GROUP_BYTES:
                    self._write(kind)
        self._broken = False
        now = monotonic()
        due = now - self._opened > max(_FIRST_SHARD_S, (now - self._started) / 5)
        if due or self._rows >= _SHARD_ROWS:
            self.close()

    def close(self) -> None:
        """Publish the rows so far. More may be added afterwards."""
        if self._broken:
            for draft in self._drafts.values():
                with suppress(OSError):
                    draft.close()
        elif self._rows:
            self._broken = True
            self._number += 1
            with writing(self._run):
                for kind in KINDS:
                    self._write(kind)
                    self._drafts.pop(kind).close()
                for kind in KINDS:
                    name = f"part-{self._number:05}.parquet"
                    publish(self._run / DRAFTS / kind, self._run / kind / name)
            self._broken, self._rows, self._opened = False, 0, monotonic()

    def _write(self, kind: str) -> None:
        if kind not in self._drafts:
            self._drafts[kind] = open_draft(self._run, kind)
        if self._held[kind]:
            self._drafts[kind].write_table(pa.Table.from_batches(self._held[kind]))
        self._held[kind], self._bytes[kind] = [], 0
        pa.default_memory_pool().release_unused()  # what encoding took would add to the next peak
