"""Large sweeps on the simulated judge, which leaves only our own CPU and memory to measure."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import CLI, Run, plain_env, print_table, run, scratch
from benchmarks.overhead import Row, medians, row
from benchmarks.workload import CALLS_PER_REPLICATE, expect


def sweep(out: Path, replicates: int, *options: object, scenario: object = "rosters:soft") -> Run:
    return run(
        *(CLI, "bench", "--scenario", scenario, "--replicates", replicates, "--out", out, "--json"),
        *(options or ("--algorithm", "tournament")),
        env=plain_env(out.parent),
    )


def workers(folder: Path) -> Iterator[Row]:
    def seconds(count: int) -> float:
        with scratch() as home:
            return sweep(home / "run", 30_000, "--algorithm=tournament", "--workers", count).wall_s

    times = medians(3, lambda: [seconds(1), seconds(2)])
    yield row("30,000 replicates, one worker / two", *times, "{:.1f} s")


def large(folder: Path) -> Iterator[Row]:
    tenth, whole = sweep(folder / "tenth", 10_000), sweep(folder / "run", 100_000)
    expect("replicates", whole.json["cells"][0]["n"], 100_000)
    yield row("Time, 100,000 replicates / 10,000", whole.wall_s, tenth.wall_s, "{:.1f} s")
    yield row("Peak memory, the same", whole.peak_mb, tenth.peak_mb, "{:.0f} MB")
    again = sweep(folder / "run", 100_000)
    expect("calls on resuming", again.json["calls"], 0)
    yield row("Resuming it, finished / running it", again.wall_s, whole.wall_s, "{:.2f} s")
    files = list((folder / "run").glob("*/*.parquet"))
    size = sum(file.stat().st_size for file in files) / 1e6
    yield (
        f"Its {whole.json['calls']:,} calls on disk",
        f"{size:.0f} MB, {len(files)} files",
        *[""] * 2,
    )


def scoring(folder: Path) -> Iterator[Row]:
    """Whole replicates, prompts and Parquet included, against their scoring alone."""
    rng = np.random.default_rng(0)
    matrix = rng.random((1_000_000, 16))
    pq.write_table(
        pa.table({f"x{n}": matrix[:, n].round(4) for n in range(16)}), folder / "t.parquet"
    )
    ranking = matrix.sum(axis=1).argsort()[-10:].tolist()
    scenario = folder / "s.toml"
    scenario.write_text(
        f'table = "t.parquet"\n[preferences.p]\ntext = "More."\nranking = {ranking}'
    )
    one, many = (
        sweep(folder / f"{count}", count, "--algorithm", "utility", scenario=scenario)
        for count in (1, 1001)
    )
    weights, by_column = rng.uniform(-1, 1, (200, 16)), np.asfortranarray(matrix)

    def loop_s(x: np.ndarray) -> float:
        began = time.perf_counter()
        for vector in weights:
            (x @ vector).argmax()
        return (time.perf_counter() - began) / len(weights) * 1000 * CALLS_PER_REPLICATE

    name = "1,000 utility replicates on 1,000,000 x 16: scored one at a time (from 200) / ours"
    theirs = min(loop_s(matrix), loop_s(by_column))
    yield row(name, theirs, many.wall_s - one.wall_s, "{:.1f} s")


SECTIONS = {section.__name__: section for section in (workers, large, scoring)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; all by default")
    names = parser.parse_args().sections or SECTIONS
    with scratch() as folder:
        rows = (row for name in names for row in SECTIONS[name](folder))
        print_table(["Simulated", "First", "Second", "Ratio"], rows)


if __name__ == "__main__":
    main()
