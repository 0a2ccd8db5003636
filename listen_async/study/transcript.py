"""One replicate read back. Prompts are not stored: its algorithm makes them again, given the
stored replies."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from listen_async.algorithms.task import Task
from listen_async.analysis.settings import labels
from listen_async.axes import Prompting, Sampling
from listen_async.engine.backends.base import Backend, Done
from listen_async.engine.cell import Cell
from listen_async.engine.loading import load_algorithm
from listen_async.engine.loop import run_blocking
from listen_async.engine.replicate import Replicate
from listen_async.engine.runner import Runner
from listen_async.errors import BadInput
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.model import Model
from listen_async.llm.request import Reply, Request
from listen_async.options import options_of
from listen_async.store.manifest import prompt_fact
from listen_async.store.run import Run
from listen_async.study.meaning import first_prompt

Row = dict[str, Any]


def transcript(path: Path, replicate: int, **axes: str) -> Row:
    """`axes` must leave one cell. `algorithm` is MODULE:NAME for a user's own."""
    run = Run(path)
    spec = axes.get("algorithm")
    algorithm = load_algorithm(spec) if spec and ":" in spec else None
    cell = _only_cell(run, axes | ({"algorithm": algorithm.name} if algorithm else {}))
    results, steps, calls = (_rows(run, k, cell, replicate) for k in ("results", "steps", "calls"))
    if not results:
        raise BadInput(f"Replicate {replicate} of that cell is not done in {path}.")

    scenario = run.scenario(cell["scenario"])
    prompts: list[str] = []
    if calls and (algorithm or not cell["own_algorithm"]):
        wording = run.manifest.templates.get(cell["template"], {})
        prompting = {name: cell[name] for name in options_of(Prompting) if cell[name] is not None}
        task = Task(scenario.problem, templates=wording, context=cell["context"], **prompting)
        algorithm = algorithm or load_algorithm(cell["algorithm"])
        model, seed = Endpoint(Model(cell["model"])), run.manifest.meaning["seed"]
        again = Cell(scenario, algorithm, model, task, Sampling(), seed)
        if first_prompt(again) == run.manifest.meaning.get(prompt_fact(cell)):
            prompts = _prompts(again, replicate, calls)
    for place, call in enumerate(calls):
        call["prompt"] = prompts[place] if len(prompts) == len(calls) else None
    for step in steps:
        step["weights"] = step["weights"] and dict(step["weights"])
        step["row"] = None if step["item"] is None else scenario.problem.table.row(step["item"])
    return {"result": results[0], "steps": steps, "calls": calls}


def _only_cell(run: Run, wanted: Mapping[str, str]) -> Row:
    cells = list(run.manifest.cells.values())
    wanted = {axis: run.manifest.renamed.get(value, value) for axis, value in wanted.items()}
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


def _prompts(cell: Cell, number: int, calls: list[Row]) -> list[str]:
    backend = _StoredReplies(calls)
    replicate = Replicate(cell, number, cell.scope())
    run_blocking(Runner(iter([replicate]), backend, lambda _: None).run())
    return backend.prompts


class _StoredReplies(Backend):
    """Answers with a replicate's stored replies, in order, and collects the prompts."""

    def __init__(self, calls: list[Row]) -> None:
        self.prompts: list[str] = []
        self._calls = calls

    def submit(self, replicate: Replicate, requests: list[Request], done: Done) -> None:
        for question, request in zip(replicate.questions, requests, strict=True):
            for call in self._calls[len(self.prompts) :][:1]:
                if (call["step"], call["reask"]) == (question.step, replicate.reask):
                    request.reply = Reply(call["reply"], call["finish"])
                    self.prompts.append(request.prompt)
            done(request)
