"""Every command, and its Python form, on small and large inputs. Start-up is included."""

import csv
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import CLI, Run, plain_env, print_table, run, scratch
from benchmarks.reading import write_csv
from tests.judge import writing
from tests.provider import Provider

Row = tuple[str, ...]
RUBRIC = {
    "require": [{"column": "rooms", "op": ">=", "value": 3}],
    "curves": [{"column": "score", "points": [[0, 0], [1, 10]]}],
}
WORDS = "bright quiet roomy damp garden noisy lift cellar view tram school park".split()  # noqa: SIM905


def write_odd(path: Path, rows: int, numbers: int, words: int) -> None:
    rng = np.random.default_rng(0)
    with path.open("w", newline="") as file:
        out = csv.writer(file)
        out.writerow(["rooms", "score", "note", *(f"x{n}" for n in range(numbers))])
        for _ in range(rows):
            note = " ".join(rng.choice(WORDS, words))
            out.writerow([rng.integers(1, 7), rng.random(), note, *rng.integers(999, size=numbers)])


TABLES = {
    "100 x 20": lambda path: write_csv(path, 100),
    "100,000 x 20": lambda path: write_csv(path, 100_000),
    "1,000,000 x 20": lambda path: write_csv(path, 1_000_000),
    "2,000 x 500": lambda path: write_odd(path, 2000, 497, 3),
    "5,000 rows of 10 KB text": lambda path: write_odd(path, 5000, 5, 1800),
}


class Clock:
    def __init__(self, home: Path, provider: Provider) -> None:
        self.home, self.provider = home, provider
        self.model = "--model", "custom/judge", "--base-url", provider.url, "--price", "1,1"

    def cli(self, name: str, *words: object, check: bool = True) -> Row:
        return self._timed(name, CLI, *words, check=check)

    def python(self, name: str, call: str) -> Row:
        return self._timed(
            f"{name}, Python", sys.executable, "-c", f"import listen_async as L; {call}"
        )

    def _timed(self, name: str, *command: object, check: bool = True) -> Row:
        self.provider.reset()
        done: Run = run(*command, env=plain_env(self.home), cwd=self.home, check=check)
        first = self.provider.stats()["first_request"]
        waited = f"{first - done.started:.2f} s" if first else ""
        return name, f"{done.wall_s:.2f} s", waited, f"{done.peak_mb:,.0f} MB"


def tables(clock: Clock) -> Iterator[Row]:
    model = f"model='custom/judge', base_url='{clock.provider.url}', cache=False"
    for name, write in TABLES.items():
        write(clock.home / "t.csv")
        yield clock.cli(f"inspect, {name}", "inspect", "t.csv")
        yield clock.cli(f"select, {name}", "select", "t.csv", "Roomy.", *clock.model, "--no-cache")
        yield clock.python(f"select, {name}", f"L.select('t.csv', 'Roomy.', {model})")


def sweeps(clock: Clock) -> Iterator[Row]:
    yield clock.cli("bench --replicates 50", "bench", "--replicates", 50, "--out", "a")
    yield clock.python("bench --replicates 50", "L.bench(replicates=50, out='b')")
    yield clock.cli("The same, finished", "bench", "--replicates", 50, "--out", "a")
    yield clock.cli("report on it", "report", "a")
    yield clock.python("report on it", "L.report('b')")
    yield clock.cli("show", "show", "a", "--scenario", "flats:soft", "--algorithm", "utility")
    for count in (50, 500):
        dry = "bench", *clock.model, "--dry-run", "--replicates", count
        yield clock.cli(f"bench --dry-run --replicates {count}", *dry)


def replies(clock: Clock) -> Iterator[Row]:
    sweep = "bench", *clock.model, "--scenario", "rosters:soft", "--algorithm", "tournament"
    yield clock.cli("bench, 100,000 calls", *sweep, "--replicates", 4000)
    yield clock.cli("cache export of those", "cache", "export", "r.jsonl")
    yield clock.cli("cache import of those", "cache", "import", "r.jsonl", "--cache", "other")
    batch = "--replicates", 4000, "--seed", 1, "--export-requests", "requests.jsonl"
    yield clock.cli("--export-requests, 96,000", *sweep, *batch, check=False)
    clock.provider.script = lambda request, n: "On the other hand, " * 1000 + "FINAL A"
    long = "--replicates", 400, "--max-tokens", 8000
    yield clock.cli("bench, 10,000 replies of 19 KB", *sweep, *long)


def main() -> None:
    with Provider(script=writing(RUBRIC), keep=False) as provider, scratch() as home:
        clock = Clock(home, provider)
        parts = [part for part in (tables, sweeps, replies) if part.__name__ in sys.argv[1:]]
        rows = (row for part in parts or (tables, sweeps, replies) for row in part(clock))
        print_table(["Command", "Time", "To the first request", "Peak memory"], rows)


if __name__ == "__main__":
    main()
