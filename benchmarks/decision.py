"""CPU time of each step of a decision on a large table, beside reading that table."""

import sys
from collections.abc import Callable
from functools import partial
from time import process_time

from benchmarks.harness import print_table, scratch
from benchmarks.reading import write_csv
from listen_async import select
from listen_async.tables.read import read_table


def cpu(step: Callable[[], object]) -> float:
    before = process_time()
    step()
    return process_time() - before


def main(rows: int = 1_000_000) -> None:
    with scratch() as folder:
        write_csv(file := folder / "table.csv", rows)
        reading = cpu(partial(read_table, file))
        table = read_table(file)
        a, b, c = [column for column in table.shown if column.kind == "number"][:3]
        group = next(column.name for column in table.shown if column.kind == "category")
        limit = {"op": "<=", "value": "p30"}
        rubric = {
            "require": [{"column": a.name} | limit, {"column": b.name} | limit],
            "curves": [
                {"column": one.name, "points": [["min", 0], ["max", 10]]} for one in (a, b, c)
            ],
        }
        pick = partial(select, table, rubric=rubric)
        found, saved = pick(), folder / "decision.json"
        steps = {
            "Pick and explain": pick,
            "With --why and --per": partial(pick, why=[2, 3], per=group),
            "Save the page": partial(found.save, folder / "page.html"),
            "Save the decision": partial(found.save, saved),
            "--from, same table": partial(select, table, from_=saved),
            "--from, changed table": partial(
                select, read_table(table, columns=list(table.row(0))[::-1]), from_=saved
            ),
        }
        times = {"Read the table": reading} | {name: cpu(step) for name, step in steps.items()}
        print_table(
            [f"{rows:,} rows", "CPU", "Against reading"],
            ((name, f"{time:.2f} s", f"{time / reading:.2f}x") for name, time in times.items()),
        )
        print(f"The saved decision has {saved.stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
