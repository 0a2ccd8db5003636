"""Options into cells: one for each combination of the axes that an algorithm heeds."""

from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from listen_async.algorithms.task import Task
from listen_async.axes import Prompting
from listen_async.engine.cell import Cell, sampling_of
from listen_async.engine.loading import load_algorithm, load_task
from listen_async.engine.options import models
from listen_async.errors import BadInput
from listen_async.llm.endpoint import resolve
from listen_async.options import listed, options_of, plain
from listen_async.scenario.load import load_scenarios
from listen_async.scenario.scenario import Scenario
from listen_async.study.options import BenchOptions

T = TypeVar("T")
MAX_CELLS = 10_000
MAX_REPLICATES = 50_000_000  # in one command's grid


def cells(options: BenchOptions, note: Callable[[str], object] | None = None) -> list[Cell]:
    specs = distinct(plain(listed(options.scenarios)))
    scenarios = _unique("scenario", (s for spec in specs for s in _scenarios(spec, note)), _name)
    algorithms = _unique("algorithm", map(load_algorithm, listed(options.algorithms)), _name)
    entries = _unique("model", models(listed(options.models), options), lambda model: model.entry)
    endpoints = [resolve(model) for model in entries]
    _unique("template", options.axes.get("template", ["default"]), lambda file: Path(file).stem)

    grid: dict[str, Cell] = {}
    tasks: dict[Any, Task] = {}  # shared between models, so that rows are rendered once
    for scenario, algorithm, endpoint in product(scenarios, algorithms, endpoints):
        heeded = {name: values for name, values in options.axes.items() if algorithm.heeds(name)}
        names = sorted(heeded)
        for point in product(*(heeded[name] for name in names)):
            axes = dict(zip(names, point, strict=True))
            prompting = {name: axes[name] for name in names if name in options_of(Prompting)}
            key = scenario.name, algorithm.name, endpoint.context, *prompting.values()
            if key not in tasks:
                tasks[key] = load_task(scenario.problem, prompting, endpoint.context)
            sampling = sampling_of(endpoint, axes)
            cell = Cell(scenario, algorithm, endpoint, tasks[key], sampling, options.seed)
            grid.setdefault(cell.id, cell)  # a model's own setting makes some points the same
            if len(grid) > MAX_CELLS or len(grid) * options.replicates > MAX_REPLICATES:
                raise BadInput(
                    f"The grid is over the limit of {MAX_CELLS:,} cells or {MAX_REPLICATES:,} "
                    "replicates in all. Split it into several sweeps."
                )
    return list(grid.values())


def _scenarios(spec: Any, note: Callable[[str], object] | None) -> list[Scenario]:
    return [spec] if isinstance(spec, Scenario) else load_scenarios(spec, note)


def _name(thing: Any) -> str:
    return str(thing.name)


def distinct(things: list[T]) -> list[T]:
    return [thing for place, thing in enumerate(things) if thing not in things[:place]]


def _unique(what: str, things: Iterable[T], name: Callable[[T], str]) -> list[T]:
    named: dict[str, T] = {}
    for thing in things:
        if named.setdefault(name(thing), thing) != thing:
            remedy = "give each its own label" if what == "model" else "rename it"
            raise BadInput(
                f"The {what} name {name(thing)!r} is there twice. Leave one out, or {remedy}."
            )
    if not named:
        raise BadInput(f"There is no {what} to run.")
    return list(named.values())
