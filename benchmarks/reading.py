"""Time and memory to read a CSV of 20 mixed columns, beside Arrow splitting it into strings.

Given the folder of another release, it also compares the CPU time with that release's.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

SIZES = (100, 100_000, 1_000_000)
CHUNK = 50_000

# Each reader runs in a process of its own, so that peak memory is its own.
MEASURE = """
import json, resource, sys, time
{setup}
wall, cpu = time.perf_counter(), time.process_time()
{read}
unit = 1 if sys.platform == "darwin" else 1024
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu, peak]))
"""
OURS = MEASURE.format(
    setup="from listen_async.tables.read import read_table", read="read_table(sys.argv[1])"
)
ARROW = MEASURE.format(
    setup="from pyarrow import csv\nnames = open(sys.argv[1]).readline().strip().split(',')",
    read="csv.read_csv(sys.argv[1], convert_options="
    "csv.ConvertOptions(column_types=dict.fromkeys(names, 'string')))",
)


def columns(rng: np.random.Generator, start: int, count: int) -> dict[str, list[str]]:
    def ints(low: int, high: int) -> list[int]:
        return list(map(int, rng.integers(low, high, count)))

    def among(*choices: str) -> list[str]:
        return [choices[i] for i in ints(0, len(choices))]

    moments = np.datetime64("2026-01-01") + rng.integers(0, 30_000_000, count).astype(
        "timedelta64[s]"
    )
    brands = among("Alder", "Birch", "Cedar", "Dune", "Elm", "Fir", "Gorse", "Hazel")
    return {
        "id": [str(start + i) for i in range(count)],
        "name": [f"{b} model X{i}" for b, i in zip(brands, ints(0, 10**6), strict=True)],
        "brand": brands,
        "city": among("Kraków", "Lyon", "Leeds", "Porto", "Graz", "N/A"),
        "price": [f'"${i / 100:,.2f}"' for i in ints(500, 5_000_000)],
        "weight": [f"{i} g" if i < 1000 else f"{i / 1000:.2f}kg" for i in ints(200, 4000)],
        "duration": [f"{i // 60}h {i % 60}m" for i in ints(30, 1500)],
        "stops": among("non-stop", "1 stop", "2 stops"),
        "listed": moments.astype(str).tolist(),
        "opens": [f"{i // 60:02}:{i % 60:02}" for i in ints(0, 1440)],
        "in stock": among("yes", "no"),
        "rating": [str(i / 10) if i > 12 else "N/A" for i in ints(10, 51)],
        "discount": [f"{i}%" for i in ints(0, 70)],
        "memory": among("8 GB RAM | 128 GB Storage", "12 GB RAM | 1 TB Storage"),
        "reviews": [str(i) if i % 20 else "" for i in ints(0, 50_000)],
        "rooms": [str(i) for i in ints(1, 8)],
        "year": [str(i) for i in ints(1950, 2027)],
        "score": [f"{x:.4f}" for x in rng.random(count).tolist()],
        "latitude": [f"{x:.5f}" for x in rng.uniform(-60, 60, count).tolist()],
        "longitude": [f"{x:.5f}" for x in rng.uniform(-180, 180, count).tolist()],
    }


def write_csv(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    with path.open("w", encoding="utf-8") as file:
        for start in range(0, rows, CHUNK):
            chunk = columns(rng, start, min(CHUNK, rows - start))
            if not start:
                file.write(",".join(chunk) + "\n")
            file.writelines(",".join(row) + "\n" for row in zip(*chunk.values(), strict=True))


def measure(program: str, path: Path, release: Path = Path(__file__).parents[1]) -> list[float]:
    """The quickest of three runs."""
    command = [sys.executable, "-c", program, str(path)]
    runs: list[list[float]] = []
    for _ in range(3):
        env = os.environ | {"PYTHONPATH": str(release.absolute())}
        runs.append(json.loads(subprocess.check_output(command, cwd=path.parent, env=env)))
    return min(runs)


def main() -> None:
    others = [Path(folder) for folder in sys.argv[1:]]
    print(
        "| Rows | File, MB | Seconds | CPU seconds | Peak MB | CPU over Arrow's split alone |"
        + "".join(f" CPU over {other.name} |" for other in others)
    )
    print("|---|---|---|---|---|---|" + "---|" * len(others))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for rows in SIZES:
            write_csv(path, rows)
            (wall, cpu, peak), (_, floor, _) = measure(OURS, path), measure(ARROW, path)
            print(
                f"| {rows:,} | {path.stat().st_size / 1e6:.2f} | {wall:.3f} | {cpu:.3f} "
                f"| {peak:.0f} | {cpu / floor:.1f}x |"
                + "".join(f" {cpu / measure(OURS, path, other)[1]:.2f}x |" for other in others)
            )


if __name__ == "__main__":
    main()
