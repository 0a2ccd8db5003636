"""How long 100 selections at once hold up the event loop of the program that makes them."""

import asyncio
from time import perf_counter

from benchmarks.harness import print_table, provider, scratch
from benchmarks.reading import write_csv
from listen_async import Session


async def longest_stall(job: asyncio.Future) -> float:
    longest = 0.0
    while not job.done():
        before = perf_counter()
        await asyncio.sleep(0.001)
        longest = max(longest, perf_counter() - before - 0.001)
    return longest


async def measure(url: str, rows: int, algorithm: str) -> tuple[object, ...]:
    with scratch() as folder:
        write_csv(table := folder / "table.csv", rows)
        options = {"base_url": url, "algorithm": algorithm, "cache": folder / "cache"}
        started = perf_counter()
        async with Session("custom/judge", **options) as session:
            job = asyncio.gather(*(session.select(table, f"Wish {n}") for n in range(100)))
            stall = await longest_stall(job)
        reads = len({id(selection.table) for selection in job.result()})
        calls = sum(selection.calls for selection in job.result())
    seconds = perf_counter() - started
    times = f"{seconds:.1f} s", f"{1000 * stall:.0f} ms"
    return f"{rows:,}", algorithm, reads, f"{calls:,}", *times


def main() -> None:
    with provider(latency=0.05) as served:
        cases = (100, "tournament"), (100, "utility"), (10_000, "utility"), (10_000, "rubric")
        rows = (asyncio.run(measure(served.url, *case)) for case in cases)
        print_table(
            ["Rows", "Algorithm", "Reads of the file", "Calls", "Time", "Longest stall"], rows
        )


if __name__ == "__main__":
    main()
