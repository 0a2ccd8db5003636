"""Several run folders read as one.

Where folders hold the same replicate of the same cell, each independent run of it is evidence
and is kept. A copy, which rests on the very same replies, counts once.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from listen_async.analysis.columns import Floats, Ints, numbers, text_codes
from listen_async.analysis.settings import Axes, sort_key
from listen_async.axes import NAMES
from listen_async.errors import BadInput
from listen_async.store.run import Run
from listen_async.store.schema import SCHEMAS

Columns = dict[str, NDArray[Any]]

COUNTS = (
    *("calls", "cached_calls", "reasks", "parse_failures", "lost_steps", "retries"),
    *("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens"),
)
_NUMBERS = ("replicate", "item", "cost_usd", "queued_s", "seconds", *COUNTS)


@dataclass(frozen=True)
class Progress:
    """How far a run folder has got."""

    name: str
    asked: int  # replicates
    missing: int
    models: list[str]  # of the missing replicates


@dataclass(frozen=True)
class RowBatch:
    """Rows of steps/ or calls/, less those of replicates that the pool does not hold."""

    whole: pa.RecordBatch
    kept: NDArray[np.bool_]
    cell: Ints  # each row's place in `Pool.cells`
    result: NDArray[np.intp]  # each row's place in `Pool.results`

    def __getitem__(self, name: str) -> Floats:
        return numbers(self.whole[name])[self.kept]


class Pool:
    """`results` has a row for each replicate, in order of cell and then of replicate number.

    Besides the numbers of results/, it has `cell` and `run`, which are places in `cells` and
    `runs`; `error`, a code from `errors`; `ok`; `scored`, which is true of ok replicates and of
    those that the model itself lost; and `fallback`, where the model wrote no valid rubric.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        _check_meaning(runs)
        self.runs = sorted(runs, key=lambda run: run.path.resolve())
        self.errors: dict[str, int] = {}
        self.cells: list[Axes] = []  # each with its id, as `cell`
        self.results = self._read_results()
        self._places = {cell["cell"]: place for place, cell in enumerate(self.cells)}
        self.progress = [self._progress(number) for number in range(len(runs))]
        kept = self._without_copies()
        for name, values in self.results.items():
            self.results[name] = values[kept]
        edges = np.searchsorted(self.results["cell"], np.arange(len(self.cells) + 1))
        self.spans = [slice(start, stop) for start, stop in pairwise(edges.tolist())]

    @cached_property
    def asked_simulated_judge(self) -> bool:
        """Baselines run under the simulated model by default, but they ask it nothing."""
        places = [place for place, cell in enumerate(self.cells) if cell["model"] == "simulated"]
        return any(self.results["calls"][self.spans[place]].any() for place in places)

    def replicates(self, cell: int) -> Columns:
        return {name: values[self.spans[cell]] for name, values in self.results.items()}

    def batches(self, kind: str, columns: Sequence[str]) -> Iterator[RowBatch]:
        """The rows of "steps" or "calls", each joined to its replicate in `results`."""
        for number, run in enumerate(self.runs):
            own = np.flatnonzero(self.results["run"] == number)
            known = _keys(self.results["cell"][own], self.results["replicate"][own])
            for batch in _read(run, kind, ["cell", "replicate", *columns]) if len(own) else ():
                keys = _keys(
                    text_codes(batch["cell"], dict(self._places)), numbers(batch["replicate"])
                )
                place = np.searchsorted(known[:-1], keys)
                kept = known[place] == keys
                yield RowBatch(batch, kept, keys[kept] >> 32, own[place[kept]])

    def _read_results(self) -> Columns:
        codes: dict[str, int] = {}
        cells: dict[str, Axes] = {}
        types = dict.fromkeys(("cell", "run", "error"), "i8")
        types |= dict.fromkeys(("ok", "scored", "fallback"), "?")
        types |= dict.fromkeys(_NUMBERS, "f8")
        columns = {name: bytearray() for name in types}  # these grow in place, unlike arrays
        wanted = [*NAMES, "cell", "status", "failure", "error", "detail", *_NUMBERS]
        for number, run in enumerate(self.runs):
            for batch in _read(run, "results", wanted):
                cell, axes = text_codes(batch["cell"], codes), batch.select([*NAMES, "cell"])
                for first in np.unique(cell, return_index=True)[1].tolist():
                    if (name := batch["cell"][first].as_py()) not in cells:
                        cells[name] = axes.slice(first, 1).to_pylist()[0]
                ok = text_codes(batch["status"], {"ok": 0}) == 0
                found = {name: numbers(batch[name]) for name in _NUMBERS} | {
                    "cell": cell,
                    "run": np.full(len(batch), number, np.int64),
                    "error": text_codes(batch["error"], self.errors),
                    "ok": ok,
                    "scored": ok | (text_codes(batch["failure"], {"model": 0}) == 0),
                    "fallback": ok & _fell_back(batch["detail"]),
                }
                for name, values in found.items():
                    columns[name] += values.tobytes()
        self.cells = sorted(cells.values(), key=sort_key)
        places = {cell["cell"]: place for place, cell in enumerate(self.cells)}
        rows = {name: np.frombuffer(columns.pop(name), kind) for name, kind in types.items()}
        rows["cell"] = np.array([places.get(name, -1) for name in codes], np.int64)[rows["cell"]]
        order = np.lexsort((~rows["scored"], _keys(rows["cell"], rows["replicate"])))
        return {name: rows.pop(name)[order] for name in types}

    def _without_copies(self) -> NDArray[np.intp]:
        """The places of the rows to keep, in an order that depends only on what they hold."""
        rows = self.results
        keys = _keys(rows["cell"], rows["replicate"])
        if np.diff(keys).all():  # no replicate occurs twice
            return np.arange(len(keys))
        # A reply keeps its first latency in the cache, to the nanosecond, so latencies tell
        # a replay from a second run even where the two got the same text.
        latencies = np.zeros(len(keys), np.uint64)
        for calls in self.batches("calls", ["latency_s"]):
            np.add.at(latencies, calls.result, np.nan_to_num(calls["latency_s"]).view(np.uint64))
        outcome = (np.nan_to_num(rows[name], nan=-1) for name in ("item", "calls", "output_tokens"))
        identity = [*outcome, latencies, ~rows["scored"], keys]
        # Among copies, the one that made the calls comes first, and is the one that stays.
        order = np.lexsort([-rows["cost_usd"], rows["cached_calls"], *identity])
        first = np.any([column[order][1:] != column[order][:-1] for column in identity], axis=0)
        # A try that the provider cut short is a copy too, if a finished one took its replies
        # from the cache.
        _, replicate = np.unique(keys, return_inverse=True)
        reused = np.full(len(keys), -1.0)
        scored = rows["scored"]
        np.maximum.at(reused, replicate[scored], np.nan_to_num(rows["cached_calls"][scored]))
        resumed = ~scored & (np.nan_to_num(rows["calls"]) <= reused[replicate])
        return np.asarray(order[np.r_[True, first] & ~resumed[order]])

    def _progress(self, number: int) -> Progress:
        run = self.runs[number]
        counts = np.bincount(self.results["cell"][self.results["run"] == number])
        ended = Counter(dict(zip(self._places, counts.tolist(), strict=False)))
        asked = Counter(run.manifest.replicates)
        missing = asked - ended
        models = dict.fromkeys(run.manifest.cells[cell]["model"] for cell in missing)
        return Progress(run.path.resolve().name, asked.total(), missing.total(), list(models))


def _read(run: Run, kind: str, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    texts = [name for name in columns if SCHEMAS[kind].field(name).type == pa.string()]
    return run.batches(kind, columns, texts)


def _fell_back(details: pa.Array) -> NDArray[np.bool_]:
    """Whether each row's JSON says that weights stood in for a rubric."""
    texts: dict[str, int] = {}
    codes = text_codes(details, texts)
    # A search is far quicker than parsing each rubric, and quotes within text are escaped.
    return np.array([*('"fallback":true' in text for text in texts), False])[codes]


def _keys(cell: Ints, replicate: Floats) -> Ints:
    """One number for each replicate, which sorts by cell and then by replicate number."""
    return np.asarray(cell << 32 | replicate.astype(np.int64))


def _check_meaning(runs: Sequence[Run]) -> None:
    """Refuses runs that differ in what their rows mean, such as the seed, a table or a prompt."""
    seen: dict[str, tuple[Run, Any]] = {}
    for run in runs:
        for key, value in run.manifest.meaning.items():
            other, known = seen.setdefault(key, (run, value))
            # Shards on several nodes may each have asked a server of their own.
            if known != value and not key.endswith(": endpoint"):
                raise BadInput(
                    f"{other.path} and {run.path} cannot be pooled: they differ in {key!r} "
                    f"({known!r:.80} and {value!r:.80}). Report on each alone, or use `compare`."
                )
