"""A latency folder: `latency.json`, and in `requests/` a Parquet file for each round.

A round is one unbroken stretch of one load on one model. Its rows count once the manifest lists
their file. docs/latency.md describes the format.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import Struct

from listen_async.errors import BadInput
from listen_async.files import replacing
from listen_async.validation import check_version, read_text

FORMAT = 1
MANIFEST = "latency.json"

# These are the same in all the rows of a file.
ROUND_FIELDS = {
    "run": pa.int32(),
    "round": pa.int32(),
    "model": pa.string(),
    "concurrency": pa.int32(),
    "rate": pa.float64(),
}
FIELDS = {
    "phase": pa.string(),  # warm-up, measured or cool-down
    "scenario": pa.string(),
    "kind": pa.string(),
    "started": pa.timestamp("us", "UTC"),  # when it was due
    "late_s": pa.float64(),  # how long after that it was sent; the four times below include it
    "latency_s": pa.float64(),
    "ttft_s": pa.float64(),
    "first_answer_s": pa.float64(),
    "last_token_s": pa.float64(),
    "in_flight": pa.int32(),
    "status": pa.string(),  # ok, failed or cancelled
    "error": pa.string(),
    "usable": pa.bool_(),
    "rejected": pa.string(),
    "reply": pa.string(),
    "finish": pa.string(),
    "input_tokens": pa.int64(),
    "cached_tokens": pa.int64(),
    "output_tokens": pa.int64(),
    "reasoning_tokens": pa.int64(),
    "cost_usd": pa.float64(),
    "sent": pa.string(),
    "served_model": pa.string(),
}
SCHEMA = pa.schema(ROUND_FIELDS | FIELDS)


class Load(Struct, frozen=True):
    """A number of requests in flight, or of arrivals a second. A model's warm-up has neither."""

    concurrency: int | None = None
    rate: float | None = None

    def __str__(self) -> str:
        return f"{self.concurrency:,} in flight" if self.concurrency else f"{self.rate:g} a second"


class Round(Struct):
    file: str
    model: str
    load: Load
    complete: bool  # whether the load was held to the end
    client_cpu: float  # the share of one core that the client used
    client_lag_s: float  # how late the client ran its timers, on average


class Measurement(Struct):
    """What one command did."""

    started: str
    version: str
    addresses: dict[str, str]  # by model
    scenarios: list[str]
    algorithms: list[str]
    axes: dict[str, Any]  # those that were given
    seed: int
    searched: bool  # whether the loads were chosen by the search for saturation
    max_latency_s: float | None
    finished: bool = False
    rounds: list[Round] = []


class Manifest(Struct):
    format: int = FORMAT
    runs: list[Measurement] = []


def is_latency_folder(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def load(folder: Path) -> Manifest:
    file = folder / MANIFEST
    try:
        found = msgspec.json.decode(read_text(file), type=dict)
        check_version(found.get("format"), FORMAT, folder)
        return msgspec.convert(found, Manifest)
    except (msgspec.DecodeError, RecursionError):
        raise BadInput(f"{file} is damaged. Restore it, or use another folder.") from None


def load_or_start(folder: Path) -> Manifest:
    if (folder / "run.json").exists():
        raise BadInput(f"{folder} holds a run of `bench`. Give another --out.")
    if is_latency_folder(folder):
        return load(folder)
    if any((folder / "requests").glob("*.parquet")):
        raise BadInput(f"{folder} holds Parquet files but no {MANIFEST}. Give another --out.")
    return Manifest()


def save(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / MANIFEST) as file:
        file.write(msgspec.json.format(msgspec.json.encode(manifest)))


def write_rows(folder: Path, name: str, rows: pa.Table) -> None:
    with replacing(folder / "requests" / name) as file:
        pq.write_table(rows, file, compression="zstd", write_page_checksum=True)


def read_rows(folder: Path, name: str, columns: Sequence[str] | None = None) -> pa.Table:
    path = folder / "requests" / Path(name).name
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            rows = file.read(columns, use_threads=False)
        return rows.select(columns or SCHEMA.names)
    except (OSError, KeyError, pa.ArrowException):
        raise BadInput(f"{path} is missing or damaged. Restore it, or measure again.") from None
