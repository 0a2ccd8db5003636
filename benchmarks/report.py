"""The CPU of `report` beside that of its sweep, as cells and calls grow, and the closing summary.

The sweeps use the simulated judge. The last run repeats a sweep's replicates under new numbers,
since making them all would take longer than reporting on them.
"""

import shutil
import sys
from pathlib import Path

import pyarrow.compute as pc

from benchmarks.harness import print_table, run, scratch
from listen_async.analysis.summary import summarise
from listen_async.store.run import Run
from listen_async.store.schema import SCHEMAS
from listen_async.store.writer import ShardWriter

REPLICATES, COPIES = 50, 150  # of the default sweep: about 2.5 million calls

COMMAND = (sys.executable, "-m", "listen_async")
START = "import pathlib, sys; from listen_async.analysis.summary import Run, summarise"
SUMMARY = f"{START}; summarise([Run(pathlib.Path(sys.argv[1]))])"


# Twenty copies of each built-in preference, under six settings.
MANY_PREFERENCES = """
import dataclasses, sys, listen_async
from listen_async.scenario.load import load_scenarios
own = [one for table in ("flats", "rosters", "deliveries") for one in load_scenarios(table)]
copies = [dataclasses.replace(one, name=f"{one.name}-{n}") for n in range(20) for one in own]
grid = {"algorithms": ["utility", "tournament"], "temperature": [0.0, 0.5, 1.0]}
listen_async.bench(scenarios=copies, replicates=3, out=sys.argv[-1], **grid)
"""


def one_axis(cells: int) -> list[str]:
    flags = ["--scenario=flats:soft", "--algorithm=tournament", "--replicates=10"]
    return [*COMMAND, "bench", *flags, *(f"--temperature={n / cells}" for n in range(cells))]


SWEEPS = {
    "The default": [*COMMAND, "bench"],
    "120 preferences, 6 settings": [sys.executable, "-c", MANY_PREFERENCES],
    "100 temperatures": one_axis(100),
    "400 temperatures": one_axis(400),
}


def repeated(small: Path, out: Path) -> Path:
    shutil.copytree(small, out, ignore=shutil.ignore_patterns("*.parquet"))
    tables = {kind: Run(small).table(kind).combine_chunks().to_batches()[0] for kind in SCHEMAS}
    writer, place = ShardWriter(out), SCHEMAS["results"].get_field_index("replicate")
    for copy in range(COPIES):
        rows = {}
        for kind, batch in tables.items():
            numbers = pc.add(batch["replicate"], copy * REPLICATES).cast("int32")
            rows[kind] = batch.set_column(place, "replicate", numbers)
        writer.add(rows)
    writer.close()
    return out


def measure(name: str, folder: Path, command: list[str] | None) -> list[str]:
    """`command` is the sweep to run first, if the folder is not there yet."""
    sweep = run(*command, "--out", folder) if command else None
    cells = summarise([Run(folder)]).cells
    start, summary = (run(sys.executable, "-c", code, folder) for code in (START, SUMMARY))
    report = run(*COMMAND, "report", folder)
    return [
        name,
        f"{len(cells):,}",
        f"{sum(cell.calls for cell in cells):,}",
        f"{max(summary.cpu_s - start.cpu_s, 0):.2f} s, {summary.peak_mb - start.peak_mb:.0f} MB",
        f"{report.cpu_s:.2f} s",
        f"{report.cpu_s / sweep.cpu_s:.2f}" if sweep else "",
        f"{report.peak_mb:.0f} MB",
        f"{(folder / 'report.html').stat().st_size / 1e6:.1f} MB",
    ]


def main() -> None:
    with scratch() as home:
        rows = [measure(name, home / name, command) for name, command in SWEEPS.items()]
        rows.append(
            measure("The default, repeated", repeated(home / "The default", home / "x"), None)
        )
    header = ["Sweep", "Cells", "Calls", "Summary, beyond start-up", "CPU of report"]
    print_table([*header, "Over the sweep's", "Peak memory", "Page"], rows)


if __name__ == "__main__":
    main()
