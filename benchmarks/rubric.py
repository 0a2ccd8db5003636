"""Scoring under a 20-term rubric, and a whole replicate: `python -m benchmarks.rubric`."""

import time
import tracemalloc
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from benchmarks.harness import print_table
from listen_async.algorithms import Task
from listen_async.rubric.files import parse_rubric
from listen_async.scenario.scenario import Problem
from listen_async.tables.table import Column, Table
from tests.rubric.drive import drive, simulated, where

TARGET_S = 0.5  # for a million rows
WORDS = ("quiet", "Bright", "near the park", "needs work", "new kitchen", "garden", "top floor")
TERMS = {
    "derive": [{"name": "value", "op": "ratio", "of": ["x0", "x1"]}],
    "require": [
        where("x0", "<=", 650),
        where("x1", ">=", "p10"),
        where("sort", "!=", "e"),
        {"any": [where("x2", ">", 400), where("date", "in", ["Sat", "Sun"])]},
    ],
    "priorities": [{"column": "x3", "best": "lowest", "within": 400}],
    "curves": [
        *({"column": f"x{n}", "points": [[200, 0], [500, 7 + n], [800, 9]]} for n in range(7)),
        {"column": "value", "points": [[0.5, 10], [2, 0]]},
        {"column": "date", "points": [["06:00", 0], ["10:00", 5], ["22:00", 0]]},
        {"column": "x7", "points": [["min", 5], ["max", 0]], "when": [where("sort", "=", "a")]},
    ],
    "bonuses": [
        {"when": [where("notes", "contains", "garden")], "points": 4},
        {"when": [where("sort", "in", ["b", "c"])], "points": 2},
        {"when": [where("x4", "between", [450, 550])], "points": 3},
        {"when": [where("x5", "missing")], "points": -1},
        {"when": [where("x6", "<", 400), where("x7", ">", 600)], "points": -5},
    ],
}


def invent(rows: int) -> Table:
    rng = np.random.default_rng(0)
    columns = []
    for n in range(8):
        values = rng.normal(500, 100, rows).round(1)
        values[rng.random(rows) < 0.02] = np.nan
        columns.append(Column(f"x{n}", "number", pa.array(values).cast(pa.string()), values))
    seconds = rng.integers(1_800_000_000, 1_830_000_000, rows)
    cells = pa.array(seconds, pa.timestamp("s")).cast(pa.string())
    columns.append(Column("date", "date", cells, seconds.astype(float)))
    codes = rng.integers(5, size=rows, dtype=np.int32)
    cells = pa.array(list("abcde")).take(codes)
    columns.append(Column("sort", "category", cells, levels=tuple("abcde"), codes=codes))
    notes = pa.array([", ".join(rng.choice(WORDS, 4)) for _ in range(1000)])
    columns.append(Column("notes", "text", notes.take(rng.integers(1000, size=rows))))
    return Table(tuple(columns), np.arange(rows))


def seconds(work: Callable[[int], object], times: int) -> float:
    """The median CPU time."""
    spent = []
    for replicate in range(times):
        start = time.process_time()
        work(replicate)
        spent.append(time.process_time() - start)
    return float(np.median(spent))


def measure(rows: int) -> list[str]:
    table = invent(rows)
    start, task = parse_rubric(TERMS, table), Task(Problem(table, "The best."), top=5)
    times = 5 if rows > 5000 else 101
    scoring = seconds(lambda replicate: drive(task, None, replicate, start=start), times)
    tracemalloc.start()
    drive(task, None, start=start)
    memory = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    judge = simulated(task, np.nan_to_num(table["x0"].values - 500) / 100)
    whole = seconds(lambda replicate: drive(task, judge, replicate), times)
    share = f"{scoring / TARGET_S:.2f}" if rows == 1_000_000 else ""
    return [f"{rows:,}", f"{1e3 * scoring:.1f}", share, f"{memory / 1e6:.1f}", f"{1e3 * whole:.1f}"]


if __name__ == "__main__":
    print_table(
        ["Rows", "20 terms, CPU ms", "Share of 0.5 s", "numpy MB", "Simulated replicate, CPU ms"],
        map(measure, (100, 5000, 100_000, 1_000_000)),
    )
