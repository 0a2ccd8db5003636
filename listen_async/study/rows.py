"""Finished replicates as the rows of a run folder."""

from collections.abc import Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from listen_async.engine.cell import Cell
from listen_async.engine.replicate import Call, Replicate
from listen_async.store.schema import AXES, FIELDS, SCHEMAS
from listen_async.tables.arrays import from_list, from_numpy

_TOKENS = ("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens")
_NO_CALLS = [()] * len(FIELDS["calls"])
# A column of `calls/` is the field of that name, of the call or else of its reply.
_PATHS = {
    name: name if name in Call.__struct_fields__ else f"reply.{name}" for name in FIELDS["calls"]
}
_call_row = attrgetter(*(_PATHS | {"reply": "reply.text"}).values())


class RowBuffer:
    """Gathers columns in lists, since Arrow takes a batch far quicker than its rows one by one."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self._places = {cell: place for place, cell in enumerate(cells)}
        self._axes = [from_list([c.axes[axis.name] for c in cells], axis.type) for axis in AXES]
        self._clear()

    def add(self, replicate: Replicate) -> None:
        outcome, ranking = replicate.outcome, replicate.cell.scenario.ranking
        columns = list(zip(*map(_call_row, replicate.calls), strict=True)) or _NO_CALLS
        calls = dict(zip(FIELDS["calls"], columns, strict=True))
        self._extend("calls", replicate, columns)

        picks = list(outcome.picks) if outcome else []
        nars: list[float | None] = [None] * len(picks)
        hits: list[bool | None] = [None] * len(picks)
        if ranking:
            ranks = ranking.ranks
            nars = [None if pick is None else ranking.nar(pick) for pick in picks]
            hits = [None if pick is None else pick in ranks for pick in picks]
        weights = (outcome and outcome.weights) or repeat(None, len(picks))
        self._extend("steps", replicate, [range(1, len(picks) + 1), picks, nars, hits, weights])

        ok, count = replicate.error is None, len(replicate.calls)
        timed = not count or calls["latency_s"].count(None) < count  # a batch job times no reply
        result = {
            "status": "ok" if ok else "failed",
            "item": picks[-1] if ok else None,
            "rank": ranking.ranks.get(picks[-1] or 0) if ok and ranking else None,
            "nar": nars[-1] if ok else None,
            "hit": hits[-1] if ok else None,
            "calls": count,
            "cached_calls": sum(calls["cached"]),
            "reasks": count - calls["reask"].count(0),
            "parse_failures": count - calls["rejected"].count(None),
            "lost_steps": replicate.lost_steps,
            "retries": sum(calls["attempts"]) - count + calls["attempts"].count(0),
            **{name: sum(filter(None, calls[name])) for name in _TOKENS},
            "cost_usd": None if None in calls["cost_usd"] else sum(calls["cost_usd"]),
            "queued_s": sum(calls["queued_s"]),
            "seconds": replicate.seconds if timed else None,
            "error": replicate.error,
            "failure": replicate.failure,
            "detail": orjson.dumps(outcome.detail).decode() if outcome and outcome.detail else None,
        }
        self._extend("results", replicate, [(result[name],) for name in FIELDS["results"]])

    def drain(self) -> dict[str, pa.RecordBatch]:
        """The rows since the last time, by kind. Empty if no replicate has finished."""
        batches = {}
        for kind, columns in self._columns.items() if self._owners["results"] else ():
            places, numbers, counts = np.array(self._owners[kind], np.int32).T
            owners = from_numpy(places.repeat(counts))
            axes = (axis.take(owners) for axis in self._axes)
            rest = map(to_array, columns, FIELDS[kind].values())
            arrays = [*axes, from_numpy(numbers.repeat(counts)), *rest]
            batches[kind] = pa.RecordBatch.from_arrays(arrays, schema=SCHEMAS[kind])
        self._clear()
        return batches

    def _extend(self, kind: str, replicate: Replicate, columns: Sequence[Any]) -> None:
        self._owners[kind].append((self._places[replicate.cell], replicate.number, len(columns[0])))
        for column, values in zip(self._columns[kind], columns, strict=True):
            column += values

    def _clear(self) -> None:
        self._owners: dict[str, list[tuple[int, int, int]]] = {kind: [] for kind in FIELDS}
        self._columns: dict[str, list[list[Any]]] = {k: [[] for _ in FIELDS[k]] for k in FIELDS}


def to_array(values: list[Any], kind: pa.DataType) -> pa.Array:
    """Timestamps are given as seconds since 1970."""
    if pa.types.is_timestamp(kind):
        return from_list([t and round(t * 1e6) for t in values], pa.int64()).view(kind)
    return from_list(values, kind)
