"""One replicate read back. Prompts are not stored: its algorithm makes them again, given the
stored replies."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from listen_async.analysis.labels import labels
from listen_async.errors import BadInput
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.model import Model
from listen_async.llm.request import Reply
from listen_async.llm.usage import Usage
from listen_async.store.run import Run
from listen_async.sweep import grid
from listen_async.sweep.desks import Desk
from listen_async.sweep.driver import Replicate
from listen_async.sweep.job import Job
from listen_async.sweep.lane import Lane
from listen_async.sweep.loop import run_blocking
from listen_async.sweep.manifest import prompt_fact
from listen_async.sweep.plan import first_prompt

Row = dict[str, Any]


def transcript(path: Path, replicate: int, **axes: str) -> Row:
    """`axes` must leave one cell. `algorithm` is MODULE:NAME for a user's own."""
    run = Run(path)
    spec = axes.get("algorithm")
    algorithm = grid.algorithm(spec) if spec and ":" in spec else None
    cell = _only_cell(run, axes | ({"algorithm": algorithm.name} if algorithm else {}))
    results, steps, calls = (_rows(run, k, cell, replicate) for k in ("results", "steps", "calls"))
    if not results:
        raise BadInput(f"Replicate {replicate} of that cell is not done in {path}.")

    scenario = run.scenario(cell["scenario"])
    prompts: list[str] = []
    if calls and (algorithm or not cell["own_algorithm"]):
        wording = run.manifest["templates"].get(cell["template"], {})
        task = grid.task(scenario, cell, wording, cell["context"])
        algorithm = algorithm or grid.algorithm(cell["algorithm"])
        again = grid.Cell(cell, scenario, algorithm, Endpoint(Model(cell["model"])), task)
        prompts = _prompts(run, again, replicate, calls)
    for place, call in enumerate(calls):
        call["prompt"] = prompts[place] if len(prompts) == len(calls) else None
    for step in steps:
        step["weights"] = step["weights"] and dict(step["weights"])
        step["row"] = None if step["item"] is None else scenario.problem.table.row(step["item"])
    return {"result": results[0], "steps": steps, "calls": calls}


def _only_cell(run: Run, wanted: Mapping[str, str]) -> Row:
    cells: list[Row] = list(run.manifest["cells"].values())
    found = [cell for cell in cells if all(cell[axis] == v for axis, v in wanted.items())]
    if len(found) == 1:
        return found[0]
    options = found or cells
    lines = [
        f"  --cell {c['cell']}  {name}" for c, name in zip(options, labels(options), strict=True)
    ]
    cause = f"{len(found)} cells match" if found else "No cell matches"
    raise BadInput("\n".join([f"{cause}. Name one, by its axes or its id:", *lines[:60]]))


def _rows(run: Run, kind: str, cell: Row, replicate: int) -> list[Row]:
    wanted = (
        batch.filter(
            pc.and_(pc.equal(batch["cell"], cell["cell"]), pc.equal(batch["replicate"], replicate))
        )
        for batch in run.batches(kind)
    )
    return [row for batch in wanted for row in batch.to_pylist()]


def _prompts(run: Run, cell: grid.Cell, replicate: int, calls: list[Row]) -> list[str]:
    """Empty where this release would word them differently."""
    meaning = run.manifest["meaning"]
    job = Job([cell], {cell.id: np.array([replicate], np.int32)}, meaning["seed"], None)
    if first_prompt(job, cell) != meaning.get(prompt_fact(cell)):
        return []
    desk = _StoredDesk(calls)
    run_blocking(Lane(job.replicates(cell.endpoint, 1), desk, lambda _: None).run)
    return desk.prompts


class _StoredDesk(Desk):
    def __init__(self, calls: list[Row]) -> None:
        super().__init__(None, Usage())
        self.prompts: list[str] = []
        self._calls = calls

    def take(self, replicate: Replicate) -> bool:
        for question, request in zip(replicate.questions, replicate.requests, strict=True):
            for call in self._calls[len(self.prompts) :][:1]:
                if (call["step"], call["reask"]) == (question.step, replicate.reask):
                    request.reply = Reply(call["reply"], call["finish"])
                    self.prompts.append(request.prompt)
        return True
