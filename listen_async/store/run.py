"""A run folder as its readers see it. Reading takes no lock and changes nothing."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from listen_async.errors import BadInput
from listen_async.scenario import snapshot
from listen_async.scenario.scenario import Scenario
from listen_async.store.schema import SCHEMAS
from listen_async.validation import check_version, read_text

FORMAT = 1
_BATCH_ROWS = 8192  # larger ones take more memory and are no quicker


class DamagedShard(BadInput):
    def __init__(self, shard: Path, cause: Exception) -> None:
        super().__init__(
            f"{shard} is damaged ({cause}). Run the sweep's command again: it sets that shard "
            "aside and redoes its replicates."
        )
        self.shard = shard


def read_shard(
    shard: Path, columns: Sequence[str] | None = None, coded: Collection[str] = ()
) -> Iterator[pa.RecordBatch]:
    """The `coded` columns come as dictionaries, which is several times quicker for repeats."""
    try:
        with pq.ParquetFile(shard, page_checksum_verification=True, read_dictionary=coded) as file:
            yield from filter(len, file.iter_batches(_BATCH_ROWS, None, columns, use_threads=False))
    except (OSError, pa.ArrowException) as error:
        raise DamagedShard(shard, error) from None


class Run:
    """A shard is three files of one name. It counts once the one in `results/` is there."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """`run.json`. Its `meaning` holds all that the rows depend on besides their axes."""
        file = self.path / "run.json"
        if not file.is_file():
            raise BadInput(f"{self.path} is not a run folder: it has no run.json.")
        try:
            manifest: dict[str, Any] = dict(orjson.loads(read_text(file)))
        except (TypeError, ValueError) as error:
            raise BadInput(f"{file} is damaged: {error}") from None
        check_version(manifest.get("format"), FORMAT, self.path)
        return manifest

    def scenario(self, name: str) -> Scenario:
        """A scenario as it was when the run began."""
        return snapshot.load(self.path / "scenarios", name)

    def shards(self, kind: str) -> list[Path]:
        done = sorted((self.path / "results").glob("*.parquet"))
        return [self.path / kind / shard.name for shard in done]

    def batches(self, kind: str, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        for shard in self.shards(kind):
            yield from read_shard(shard, columns)

    def table(self, kind: str, columns: Sequence[str] | None = None) -> pa.Table:
        schema = SCHEMAS[kind]
        wanted = pa.schema([schema.field(name) for name in columns or schema.names])
        return pa.Table.from_batches(self.batches(kind, columns), wanted)
