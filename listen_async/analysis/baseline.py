"""One side of `compare`: a run folder, or the file that `report --json` printed for one."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from listen_async.analysis.cells import CellSummary
from listen_async.analysis.columns import grouped
from listen_async.analysis.pool import Pool
from listen_async.analysis.scores import NO_PICK, Picks, row_name
from listen_async.analysis.settings import ALGORITHMS, Axes
from listen_async.analysis.summary import summarise_cells
from listen_async.axes import AXES, NAMES, OWN, digest, heeds
from listen_async.errors import BadInput
from listen_async.files import open_input
from listen_async.scenario.snapshot import fingerprint
from listen_async.store.run import Run
from listen_async.validation import check_version

FORMAT = 1
_MOST_BYTES = 500_000_000
_KINDS = {
    bool: "true or false",
    dict: "an object",
    list: "a list",
    str: "text",
    float: "a number",
    int: "a whole number",
}


@dataclass(frozen=True, eq=False)
class SavedCell:
    axes: Axes
    n: int
    failed: int
    calls: int
    cost_usd: float | None
    picks: Picks
    truth: str  # a digest of the scenario's table and ranking
    names: dict[str, str]  # of the rows that were picked, by row number

    @property
    def nar(self) -> float | None:
        nars = self.picks.nar
        return float(nars.mean()) if len(nars) and not np.isnan(nars).any() else None


@dataclass(frozen=True)
class Baseline:
    cells: list[SavedCell]
    missing: int  # replicates that were asked for and have not ended
    latest: Collection[str] = ()  # the ids of the cells of a folder's last command


def picks_of(cells: Sequence[CellSummary]) -> dict[str, Any]:
    """The scenarios and each replicate's pick, which make a report's JSON a baseline."""
    scenarios = {}
    for scenario, own in grouped(cells, lambda cell: cell.scenario).items():
        parts = fingerprint(scenario)
        items = sorted({item for cell in own for item in cell.picks.item.tolist()} - {NO_PICK})
        scenarios[scenario.name] = {
            "tags": list(scenario.tags),
            "ceiling": scenario.ceiling,
            "truth": digest([parts["table"], parts["ranking"]]),
            "names": {str(item): row_name(scenario.problem.table, item) for item in items},
        }
    picks = {
        cell.cell: {
            "replicate": cell.picks.replicate.tolist(),
            "item": [None if item == NO_PICK else item for item in cell.picks.item.tolist()],
            "nar": [None] * cell.scored if cell.nar is None else cell.picks.nar.tolist(),
        }
        for cell in cells
    }
    return {"format": FORMAT, "scenarios": scenarios, "picks": picks}


def load(path: Path) -> Baseline:
    if path.is_dir():
        pool = Pool([Run(path)])
        cells = summarise_cells(pool)
        data = {"cells": [c.to_dict() for c in cells], "unfinished": [*map(asdict, pool.progress)]}
        # A folder takes the same path as its saved report, so that the two cannot disagree.
        found = _Reader(path, b"", data | picks_of(cells)).baseline()
        return replace(found, latest=set(pool.runs[0].manifest.latest))
    with open_input(path) as file:
        if path.stat().st_size > _MOST_BYTES:
            raise BadInput(f"{path} is over the limit of 500 MB. Give its run folder instead.")
        text = file.read()
    try:
        # Unlike orjson, json also reads the UTF-16 that PowerShell's `>` writes.
        return _Reader(path, text, json.loads(text)).baseline()
    except json.JSONDecodeError as error:
        cause = f"it is not valid JSON ({error.msg}, at column {error.colno})"
        raise _bad(path, error.lineno, cause if text.strip() else "it is empty") from None
    except (UnicodeDecodeError, RecursionError):
        raise _bad(path, 1, "it is not JSON text") from None


def _bad(path: Path, line: int, cause: str) -> BadInput:
    return BadInput(
        f"{path}, line {line}: {cause}. Give a run folder, or save a baseline with "
        "`listen-async report RUN --json > FILE`."
    )


class _Reader:
    """Takes values from a report's JSON. One that is missing or wrong is named, with its line."""

    def __init__(self, path: Path, text: bytes, data: Any) -> None:
        self.path, self.text, self.data = path, text, data

    def baseline(self) -> Baseline:
        if "error" in self.get(dict):
            self.fail(["error"], f"the command that wrote it failed ({self.data['error']!s:.200})")
        cells = self.get(list, "cells")
        if "picks" not in self.data and "comparisons" in self.data:
            raise BadInput(
                f"{self.path} is a report from release 0.1, which saved no replicate's pick, so a "
                "loss cannot be told from noise. Its run folder still opens: give that instead, or "
                "save it again with `listen-async report RUN --json > FILE`. Neither makes a call."
            )
        if "picks" not in self.data:
            self.fail([], "it has no picks, as in the output of `bench --json`")
        check_version(self.data.get("format"), FORMAT, self.path)
        runs = range(len(self.get(list, "unfinished")))
        missing = sum(self.get(int, "unfinished", place, "missing") for place in runs)
        return Baseline([self.cell(place) for place in range(len(cells))], missing)

    def cell(self, place: int) -> SavedCell:
        at = ("cells", place)
        given, name = self.get(dict, *at), self.get(str, *at, "scenario")
        axes = {axis: self.get(str, *at, axis) for axis in NAMES if axis not in AXES}
        calls = self.get(int, *at, "calls")
        algorithm = axes["algorithm"] if axes["algorithm"] in ALGORITHMS else OWN
        for axis, option in AXES.items():
            if axis in given:
                axes[axis] = self.get(option.scalar, *at, axis, nullable=True)
            else:  # the baseline is from before this axis existed, so it had the default
                axes[axis] = option.default if heeds(axis, algorithm, asks=calls > 0) else None
        return SavedCell(
            axes,
            n=self.get(int, *at, "n"),
            failed=self.get(int, *at, "failed"),
            calls=calls,
            cost_usd=self.get(float, *at, "cost_usd", nullable=True),
            picks=self.picks(self.get(str, *at, "cell")),
            truth=self.get(str, "scenarios", name, "truth"),
            names=self.get(dict, "scenarios", name, "names"),
        )

    def picks(self, cell: str) -> Picks:
        columns = []
        for name, kind in (("replicate", int), ("item", int), ("nar", float)):
            values = self.get(list, "picks", cell, name)
            for place, value in enumerate(values):
                if not _fits(value, kind):  # `get` is too slow for all, but words the error
                    self.get(kind, "picks", cell, name, place, nullable=name != "replicate")
            columns.append(np.array(values, float))
        if len({len(column) for column in columns}) > 1:
            self.fail(["picks", cell], f"the three lists in picks.{cell} differ in length")
        replicate, item, nar = np.array(columns)[:, np.argsort(columns[0], kind="stable")]
        item = np.nan_to_num(item, nan=NO_PICK)
        return Picks(replicate.astype(np.int64), item.astype(np.int64), nar)

    def get(self, kind: type, *keys: str | int, nullable: bool = False) -> Any:
        value = self.data
        for depth, key in enumerate(keys):
            if isinstance(key, str) and not (isinstance(value, dict) and key in value):
                self.fail(keys[:depth], f"{_place(keys[:depth])} has no {key!r}")
            value = value[key]
        if not _fits(value, kind) and not (nullable and value is None):
            wanted = _KINDS[kind] + (" of 0 or more" if kind in (int, float) else "")
            self.fail(keys, f"{_place(keys)} should be {wanted}, not {json.dumps(value):.40}")
        return value

    def fail(self, keys: Sequence[str | int], cause: str) -> NoReturn:
        raise _bad(self.path, _line(self.text, keys), cause)


def _fits(value: Any, kind: type) -> bool:
    if kind in (int, float):
        return type(value) in (int, kind) and 0 <= value < 2**53
    return isinstance(value, kind)


def _place(keys: Sequence[str | int]) -> str:
    steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
    return "".join(steps).lstrip(".") or "the file"


def _line(text: bytes, keys: Sequence[str | int]) -> int:
    """The line of a value. JSON is also YAML, and a YAML parser remembers where things stood."""
    import yaml

    if text.strip().count(b"\n") == 0:
        return 1
    try:
        node: Any = yaml.compose(
            text.replace(b"\t", b" "), getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        )
    except yaml.YAMLError:
        return 1
    for key in keys:
        node = (node.value if isinstance(key, int) else {k.value: v for k, v in node.value})[key]
    return int(node.start_mark.line) + 1
