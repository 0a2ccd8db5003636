"""A run folder as its readers see it. Reading takes no lock and changes nothing."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from listen_async.errors import BadInput
from listen_async.scenario import snapshot
from listen_async.scenario.scenario import Scenario
from listen_async.store.manifest import Manifest, load
from listen_async.store.schema import AXES, SCHEMAS

_MODEL_ERRORS = ("No usable reply", "The algorithm made no pick")  # as version 1 words them
_BATCH_ROWS = 8192  # larger ones take more memory and are no quicker


class DamagedShard(BadInput):
    def __init__(self, shard: Path, cause: Exception) -> None:
        super().__init__(
            f"{shard} is damaged ({cause}). Run the sweep's command again: it sets that shard "
            "aside and redoes its replicates."
        )
        self.shard = shard


class Run:
    """A shard is three files of one name. It counts once the one in `results/` is there."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def manifest(self) -> Manifest:
        return load(self.path)

    def scenario(self, name: str) -> Scenario:
        """A scenario as it was when the run began."""
        return snapshot.load(self.path / "scenarios", name)

    def shards(self, kind: str) -> list[Path]:
        done = sorted((self.path / "results").glob("*.parquet"))
        return [self.path / kind / shard.name for shard in done]

    def batches(
        self, kind: str, columns: Sequence[str] | None = None, coded: Collection[str] = ()
    ) -> Iterator[pa.RecordBatch]:
        for shard in self.shards(kind):
            yield from self.read(shard, columns, coded)

    def read(
        self, shard: Path, columns: Sequence[str] | None = None, coded: Collection[str] = ()
    ) -> Iterator[pa.RecordBatch]:
        """A shard's rows with today's columns, whichever release wrote it.

        The `coded` columns come as dictionaries, which is several times quicker for repeats.
        """
        try:
            outdated = is_outdated(shard)
            options = {
                "page_checksum_verification": True,
                "read_dictionary": () if outdated else coded,
            }
            with pq.ParquetFile(shard, **options) as file:
                wanted = None if outdated else columns
                for batch in filter(len, file.iter_batches(_BATCH_ROWS, None, wanted, False)):
                    yield self._upgrade(batch, shard, columns, coded) if outdated else batch
        except (OSError, pa.ArrowException) as error:
            raise DamagedShard(shard, error) from None

    def table(self, kind: str, columns: Sequence[str] | None = None) -> pa.Table:
        schema = SCHEMAS[kind]
        wanted = pa.schema([schema.field(name) for name in columns or schema.names])
        return pa.Table.from_batches(self.batches(kind, columns), wanted)

    def _upgrade(
        self, old: pa.RecordBatch, shard: Path, names: Sequence[str] | None, coded: Collection[str]
    ) -> pa.RecordBatch:
        """Axes come from the manifest, and any other column that the rows lack is null."""
        manifest, schema = self.manifest, SCHEMAS[shard.parent.name]
        ids = old["cell"].dictionary_encode()
        cells = [manifest.cells[manifest.renamed.get(c, c)] for c in ids.dictionary.to_pylist()]
        columns = {}
        for field in map(schema.field, names or schema.names):
            if field.name in AXES.names:
                column = pa.array([c[field.name] for c in cells], field.type).take(ids.indices)
            elif field.name in old.schema.names:
                column = old[field.name]
            elif field.name == "failure":
                column = pa.array(map(_failure, old["error"].to_pylist()), field.type)
            else:
                column = pa.nulls(len(old), field.type)
            columns[field.name] = column.dictionary_encode() if field.name in coded else column
        return pa.record_batch(columns)


def is_outdated(shard: Path) -> bool:
    return bool(pq.read_schema(shard).names != SCHEMAS[shard.parent.name].names)


def _failure(error: str | None) -> str | None:
    return error and ("model" if error.startswith(_MODEL_ERRORS) else "provider")
