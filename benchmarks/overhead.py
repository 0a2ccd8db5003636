"""What a call costs through `listen-async bench`, beside a bare HTTP loop in the same run.

Cache, limiter, prices and Parquet are on. CPU per call is the slope between two sweep sizes, so
start-up is left out, and is the median of interleaved rounds.
"""

import argparse
import heapq
import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from statistics import fmean, median

import pyarrow.parquet as pq

from benchmarks.harness import CLI, Run, Served, plain_env, print_table, provider, run, scratch
from benchmarks.workload import (
    CALLS_PER_REPLICATE,
    FLAT_OUT,
    ROOMY,
    TABLE,
    bare,
    busy_s,
    expect,
    sample_body,
    sweep,
)

PAPER_KB = 12.6  # a request of the paper's own code, on the exam table at 32 rows a prompt

Row = tuple[str, str, str, str]


@dataclass(frozen=True)
class Bench:
    served: Served
    folder: Path
    body: Path
    calls: int
    rounds: int
    stored: int

    def cold(self, calls: int, algorithm: str = "tournament") -> Run:
        with scratch() as folder:
            done = sweep(self.served.url, calls, folder, *FLAT_OUT, algorithm=algorithm)
        expect("calls", done.json["calls"], calls)
        return done

    def bare(self, calls: int) -> Run:
        return bare(self.served.url, self.body, calls)

    def slopes(self, *clients: Callable[[int], Run]) -> list[float]:
        """Each client's CPU per call, in microseconds."""
        few = self.calls // 10

        def slope(client: Callable[[int], Run]) -> float:
            return 1e6 * (client(self.calls).cpu_s - client(few).cpu_s) / (self.calls - few)

        return medians(self.rounds, lambda: [slope(client) for client in clients])


def medians(rounds: int, measure: Callable[[], list[float]]) -> list[float]:
    return [median(column) for column in zip(*(measure() for _ in range(rounds)), strict=True)]


def row(name: str, ours: float, other: float, form: str) -> Row:
    return name, form.format(ours), form.format(other), f"{ours / other:.3g}x"


def tournament(bench: Bench) -> Iterator[Row]:
    ours, theirs = bench.slopes(bench.cold, bench.bare)
    yield row("CPU per call, tournament / bare loop", ours, theirs, "{:.0f} µs")


def utility(bench: Bench) -> Iterator[Row]:
    body = sample_body(bench.folder / "utility.json", "utility")
    ours, theirs = bench.slopes(
        lambda calls: bench.cold(calls, "utility"),
        lambda calls: bare(bench.served.url, body, calls),
    )
    yield row("CPU per call, utility with its kernel / bare loop", ours, theirs, "{:.0f} µs")


def stored(bench: Bench) -> Iterator[Row]:
    folder, url = bench.folder, bench.served.url
    recording, cache = folder / "replies.jsonl", ("--cache", folder / "cache.db")
    sweep(url, bench.calls, folder, *FLAT_OUT)
    run(CLI, "cache", "export", recording, *cache, env=plain_env(folder))
    _pad(recording, bench.stored)
    run(CLI, "cache", "import", recording, *cache, env=plain_env(folder))

    def answered(done: Run, calls: int) -> Run:
        expect("stored replies used", done.json["cached_calls"], calls)
        return done

    def warm(calls: int) -> Run:
        return answered(sweep(url, calls, folder, *FLAT_OUT), calls)

    def replay(calls: int) -> Run:
        return answered(sweep(None, calls, folder, "--replay", recording), calls)

    *ours, theirs = bench.slopes(warm, replay, bench.bare)
    for name, cost in zip(("warm cache", "--replay"), ours, strict=True):
        name = f"CPU per call, {name} of {bench.stored:,} replies / bare loop"
        yield row(name, cost, theirs, "{:.0f} µs")
    one = replay(CALLS_PER_REPLICATE), warm(CALLS_PER_REPLICATE)
    yield row("One replicate, that --replay / that cache", *(r.wall_s for r in one), "{:.2f} s")
    yield row("Its peak memory, --replay / cache", *(r.peak_mb for r in one), "{:.0f} MB")


def _pad(recording: Path, replies: int) -> None:
    """Add copies of a recording's replies, under keys spread evenly around the real ones."""
    header, *lines = recording.read_text().splitlines(keepends=True)
    key = json.loads(lines[0])["key"]
    around = [line.partition(json.loads(line)["key"]) for line in lines[:1000]]
    count = replies - len(lines)
    keys = (f"{n * 16 ** len(key) // count:0{len(key)}x}" for n in range(count))
    copies = (before + new + after for new, (before, _, after) in zip(keys, cycle(around)))
    with recording.open("w") as file:
        file.write(header)
        file.writelines(heapq.merge(lines, copies))


def memory(bench: Bench) -> Iterator[Row]:
    for algorithm in ("tournament", "utility"):
        sizes = 5 * bench.calls, bench.calls
        many, few = (bench.cold(calls, algorithm).peak_mb for calls in sizes)
        name = f"Peak memory, {algorithm}, {sizes[0]:,} calls / {sizes[1]:,}"
        yield row(name, many, few, "{:.0f} MB")


def start(bench: Bench) -> Iterator[Row]:
    def first_request(client: Callable[[int], Run]) -> float:
        bench.served.stats()
        started = client(CALLS_PER_REPLICATE).started
        return 1000 * (bench.served.stats()["first_request"] - started)

    commands = (CLI, "--help"), (sys.executable, "-c", "pass")
    times = medians(5 * bench.rounds, lambda: [1000 * run(*words).wall_s for words in commands])
    yield row("--help / python -c pass", *times, "{:.0f} ms")

    def small(calls: int) -> Run:
        with scratch() as folder:
            return sweep(bench.served.url, calls, folder, *FLAT_OUT, scenario="flats:soft")

    clients = bench.cold, small, bench.bare
    ours, on_small, theirs = medians(3 * bench.rounds, lambda: [*map(first_request, clients)])
    yield row("Start to first request / bare loop", ours, theirs, "{:.0f} ms")
    yield row("The same on a table of 100 rows", on_small, theirs, "{:.0f} ms")


def size(bench: Bench) -> Iterator[Row]:
    bench.served.stats()
    bench.cold(20 * CALLS_PER_REPLICATE)
    stats = bench.served.stats()
    kilobytes = stats["request_bytes"] / stats["received"] / 1000
    if TABLE == "exam":
        yield row("Mean request / the paper's code", kilobytes, PAPER_KB, "{:.1f} KB")
    else:
        yield "Mean request", f"{kilobytes:.1f} KB", "", ""


def flight(bench: Bench) -> Iterator[Row]:
    """A sweep takes one latency to fill its window and one to empty it, whatever its length."""
    at_once, latency, few, many = bench.calls // 4, 2, bench.calls, 6 * bench.calls

    def measure(calls: int) -> tuple[dict, float]:
        with provider(latency=latency, **ROOMY) as served, scratch() as folder:
            done = sweep(served.url, calls, folder, "--rpm", ROOMY["rpm"], "--concurrency", at_once)
            expect("calls", done.json["calls"], calls)
            recorded = pq.read_table(Path(done.json["out"]) / "calls")["latency_s"].to_pylist()
            return served.stats(), fmean(recorded)

    (short, _), (long, recorded) = measure(few), measure(many)
    name = f"Calls per second, {long['peak_in_flight']:,} in flight at {latency} s / the ideal"
    ideal, steady = at_once / latency, (many - few) / (busy_s(long) - busy_s(short))
    yield row(f"{name}, once under way", steady, ideal, "{:,.0f}")
    for calls, stats in (many, long), (few, short):
        yield row(
            f"The same over a whole sweep of {calls:,}", calls / busy_s(stats), ideal, "{:,.0f}"
        )
    name = "Mean recorded latency / the provider's"
    yield row(name, recorded, long["latency_s"], "{:.3f} s")


def replicate(bench: Bench) -> Iterator[Row]:
    with provider(latency=1) as served, scratch() as folder:
        done = sweep(served.url, CALLS_PER_REPLICATE, folder)
        taken = done.started + done.wall_s - served.stats()["first_request"]
    yield row("One tournament at 1 s a call, first request to exit / a call", taken, 1, "{:.2f} s")


SECTIONS = {
    section.__name__: section
    for section in (tournament, utility, stored, memory, start, size, flight, replicate)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--calls", type=int, default=20_000, help="a multiple of 250")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--stored", type=int, default=1_000_000, help="replies in the warm cache")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    with provider(**ROOMY) as served, scratch() as folder:
        body = sample_body(folder / "body.json")
        bench = Bench(served, folder, body, args.calls, args.rounds, args.stored)
        rows = (row for name in args.sections or SECTIONS for row in SECTIONS[name](bench))
        print_table([f"On the {TABLE} table", "Ours", "Beside", "Ratio"], rows)


if __name__ == "__main__":
    main()
