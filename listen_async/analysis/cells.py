"""The summary of one cell: its scores, what it cost and how long it took."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from listen_async.analysis.columns import Ints
from listen_async.analysis.latency import Timings, percentiles
from listen_async.analysis.plain import none_if_nan, plain_fields
from listen_async.analysis.pool import COUNTS, Pool
from listen_async.analysis.scores import NO_PICK, Picks, nar_range, score
from listen_async.analysis.settings import Axes
from listen_async.scenario.scenario import Scenario


@dataclass(frozen=True, kw_only=True, eq=False)
class CellSummary:
    """docs/report.md describes the figures. One that is unknown is None."""

    axes: Axes = field(repr=False)
    scenario: Scenario = field(repr=False)
    picks: Picks = field(repr=False)
    ended: Ints = field(repr=False)  # the numbers of all its replicates, scored or not
    timings: Timings = field(repr=False)
    folders: Sequence[Path] = field(repr=False)
    folder_of_pick: Ints = field(repr=False)  # for each pick, a place in `folders`

    cell: str
    n: int
    failed: int
    model_failed: int
    fallbacks: int
    nar: float | None = None
    nar_2se: float | None = None
    hit_rate: float | None = None
    best_rate: float | None = None
    calls: int
    cached_calls: int
    reasks: int
    parse_failures: int
    lost_steps: int
    retries: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    reasoning_tokens: int
    cost_usd: float | None
    seconds: float | None
    queued_s: float
    latency_p50_s: float | None
    latency_p95_s: float | None
    latency_p99_s: float | None
    ttft_p50_s: float | None
    ttft_p95_s: float | None
    in_flight_p50: float | None
    in_flight_max: float | None
    cached_latency_p50_s: float | None
    simulated: bool
    synthetic: bool
    error: str | None

    @property
    def scored(self) -> int:
        return self.n + self.model_failed

    @property
    def cost_per_pick_usd(self) -> float | None:
        """Failed replicates were paid for too, so the ok ones bear their cost."""
        return self.cost_usd / self.n if self.cost_usd is not None and self.n else None

    @cached_property
    def nar_range(self) -> tuple[float, float]:
        return nar_range(self.scenario.ranking) if self.scenario.ranking else (0, 1)

    @property
    def nar_bound(self) -> float:
        """The most by which the NAR of two picks can differ."""
        return self.nar_range[1] - self.nar_range[0]

    def show_worst(self) -> str:
        """The command that opens this cell's worst replicate."""
        worst = int(self.picks.nar.argmax())
        folder = shlex.quote(str(self.folders[self.folder_of_pick[worst]]))
        replicate = self.picks.replicate[worst]
        return f"listen-async show {folder} --cell {self.cell} --replicate {replicate}"

    def to_dict(self) -> dict[str, Any]:
        return {**self.axes} | plain_fields(self)


def summarise_cell(pool: Pool, place: int, scenario: Scenario, timings: Timings) -> CellSummary:
    axes, rows = pool.cells[place], pool.replicates(place)
    ok, scored = rows["ok"], rows["scored"]
    items = np.where(ok, rows["item"], NO_PICK)[scored].astype(np.int64)
    scores = score(scenario.ranking, items) if scenario.ranking and len(items) else {}
    nar = scores.get("nar", np.full(len(items), np.nan))
    picks = Picks(rows["replicate"][scored].astype(np.int64), items, nar)

    figures: dict[str, Any] = {name: int(np.nansum(rows[name])) for name in COUNTS}
    if scores:
        figures |= {name: float(values.mean()) for name, values in scores.items()}
        figures["nar"], figures["nar_2se"] = map(none_if_nan, picks.mean_2se(nar))
    for names, values, percents in (
        (("latency_p50_s", "latency_p95_s", "latency_p99_s"), timings.latency, (50, 95, 99)),
        (("ttft_p50_s", "ttft_p95_s"), timings.first_token, (50, 95)),
        (("in_flight_p50", "in_flight_max"), timings.in_flight, (50, 100)),
        (("cached_latency_p50_s",), timings.cached, (50,)),
    ):
        figures |= zip(names, percentiles(values, *percents), strict=True)
    timed = int(np.count_nonzero(scored & ~np.isnan(rows["seconds"])))
    errors = rows["error"][~ok & (rows["error"] >= 0)]
    return CellSummary(
        axes=axes,
        scenario=scenario,
        picks=picks,
        ended=np.unique(rows["replicate"]).astype(np.int64),
        timings=timings,
        folders=[run.path for run in pool.runs],
        folder_of_pick=rows["run"][scored],
        cell=axes["cell"],
        n=int(ok.sum()),
        failed=int((~ok).sum()),
        model_failed=int((scored & ~ok).sum()),
        fallbacks=int(rows["fallback"].sum()),
        cost_usd=none_if_nan(rows["cost_usd"].sum()),
        # A try that the provider cut short adds its time, but is not a replicate to divide by.
        seconds=float(np.nansum(rows["seconds"])) / timed if timed else None,
        queued_s=float(np.nansum(rows["queued_s"])),
        simulated=axes["model"] == "simulated" and pool.asked_simulated_judge,
        synthetic=scenario.synthetic,
        error=list(pool.errors)[np.bincount(errors).argmax()] if len(errors) else None,
        **figures,
    )
