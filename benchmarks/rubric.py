"""Scoring under a 20-term rubric, and lazy reading: `python -m benchmarks.rubric`.

The reader is a script, so this measures calls, time and checks, and not any model.
"""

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
from tests.algorithms.rubric.test_reading import WITH_DOG, flats, model, truthful
from tests.rubric.drive import drive, simulated, where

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
    return [f"{rows:,}", f"{1e3 * scoring:.1f}", f"{memory / 1e6:.1f}", f"{1e3 * whole:.1f}"]


def measure_reading(rows: int, share: float, words: int, tables: int) -> list[str]:
    """The cheapest row that passes an ask, where `share` of the rows do, at random."""
    rng, found = np.random.default_rng(0), []
    for _ in range(tables):
        good = set(rng.choice(rows, round(share * rows), replace=False).tolist())
        task = Task(Problem(flats(rows, good, "A pleasant place. " * (words // 3)), "Dogs."), top=5)
        start = time.process_time()
        outcome, asked = drive(task, model(WITH_DOG))
        spent = time.process_time() - start
        assert outcome.picks[-1] == min(good)
        found.append((len(asked), asked[-1][0].step, outcome.detail["rows_read"], 1e3 * spent))
    spread = zip(np.median(found, axis=0), np.max(found, axis=0), strict=True)
    shape = [f"{rows:,}", f"{share:.1%}", f"{words}", f"{tables}"]
    return [*shape, *(f"{median:,.0f} ({most:,.0f})" for median, most in spread)]


def measure_mistakes(rows: int, share: float, tables: int = 400) -> list[str]:
    """Each reading misses a yes one time in 10, and invents one once in 100, independently."""
    rng, found = np.random.default_rng(0), []

    def fallible(ask: object, cells: tuple[str, ...]) -> tuple[str, str]:
        truth = truthful(ask, cells)
        if truth[0] == "yes":
            return ("not stated", "") if rng.random() < 0.1 else truth
        return ("yes", "Flat") if rng.random() < 0.01 else truth

    for _ in range(tables):
        good = set(rng.choice(rows, round(share * rows), replace=False).tolist())
        task = Task(Problem(flats(rows, good), "Dogs."), top=5)
        outcome, asked = drive(task, model(WITH_DOG, fallible))
        found.append((outcome.picks[-1] == min(good), len(asked), asked[-1][0].step))
    right, calls, waves = np.mean(found, axis=0)
    return [f"{rows:,}", f"{share:.0%}", f"{right:.1%}", f"{calls:.1f}", f"{waves:.1f}"]


if __name__ == "__main__":
    print_table(
        ["Rows", "20 terms, CPU ms", "numpy MB", "Simulated replicate, CPU ms"],
        map(measure, (100, 5000, 100_000, 1_000_000)),
    )
    print_table(
        ["Rows", "Qualify", "Words a row", "Tables", "Calls", "Waves", "Rows read", "CPU ms"],
        (
            measure_reading(*shape)
            for shape in (
                (3000, 0.1, 60, 100),
                (3000, 0.01, 60, 100),
                (3000, 0.01, 240, 100),
                (3000, 0.001, 60, 100),
                (1_000_000, 0.01, 30, 3),
            )
        ),
    )
    print_table(
        ["Rows", "Qualify", "Right row from a fallible reader", "Mean calls", "Mean waves"],
        (measure_mistakes(3000, share) for share in (0.1, 0.01)),
    )
