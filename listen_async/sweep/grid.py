"""Settings into cells: one for each combination of the axes that an algorithm heeds."""

import hashlib
import importlib
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from string import Template
from typing import Any, TypeVar

import orjson

from listen_async.algorithms.catalogue import ALGORITHMS, KINDS
from listen_async.algorithms.protocol import Algorithm
from listen_async.algorithms.task import Task
from listen_async.axes import PARTS
from listen_async.errors import BadInput
from listen_async.llm.endpoint import Endpoint, resolve
from listen_async.scenario.load import load_scenarios
from listen_async.scenario.scenario import Scenario
from listen_async.sweep.settings import Settings, listed, models
from listen_async.validation import convert, read_toml, suggest

T = TypeVar("T")

MAX_CELLS = 10_000
MAX_REPLICATES = 50_000_000  # in one command's grid


@dataclass(frozen=True, eq=False)
class Cell:
    axes: dict[str, Any]  # as its rows have them
    scenario: Scenario
    algorithm: Algorithm
    endpoint: Endpoint
    task: Task

    @property
    def id(self) -> str:
        return str(self.axes["cell"])


def digest(data: object) -> str:
    return hashlib.sha256(orjson.dumps(data, option=orjson.OPT_SORT_KEYS)).hexdigest()[:12]


def cells(settings: Settings, *, top: int = 0) -> list[Cell]:
    found = (s for spec in dict.fromkeys(listed(settings.scenarios)) for s in _scenarios(spec))
    scenarios = _unique("scenario", found, lambda scenario: scenario.name)
    chosen = map(algorithm, dict.fromkeys(listed(settings.algorithms)))
    algorithms = _unique("algorithm", chosen, lambda one: one.name)
    given = _unique("model", models(settings.models, settings), lambda model: model.name)
    endpoints = [resolve(model) for model in given]
    sets = map(_templates, dict.fromkeys(listed(settings.templates)))
    templates = dict(_unique("template", sets, lambda pair: pair[0]))
    values = {
        "iterations": listed(settings.iterations),
        "batch_size": listed(settings.batch_size),
        "temperature": listed(settings.temperature),
        "utterance": listed(settings.utterance),
        "order": [_order(order) for order in listed(settings.order)],
        "layout": listed(settings.layout),
        "reasoning": listed(settings.reasoning),
        "template": list(templates),
    }
    if empty := [axis for axis in values if not values[axis]]:
        raise BadInput(f"The list for {empty[0]} is empty.")

    grid: list[Cell] = []
    tasks: dict[Any, Task] = {}  # shared between models, so that rows are rendered once
    for scenario, chosen_one, endpoint in product(scenarios, algorithms, endpoints):
        heeded = [dict.fromkeys(values[a]) if a in chosen_one.axes else [None] for a in values]
        for point in product(*heeded):
            axes: dict[str, Any] = {
                "scenario": scenario.name,
                "algorithm": chosen_one.name,
                "model": endpoint.name,
            }
            axes |= zip(values, point, strict=True)
            key = scenario.name, chosen_one.name, point, endpoint.context
            if key not in tasks:
                wording = templates.get(axes["template"], {})
                tasks[key] = task(scenario, axes, wording, endpoint.context, top)
            # Only what is set, so that a new axis leaves older cells their ids.
            axes["cell"] = digest({axis: v for axis, v in axes.items() if v is not None})
            grid.append(Cell(axes, scenario, chosen_one, endpoint, tasks[key]))
            if len(grid) > MAX_CELLS or len(grid) * settings.replicates > MAX_REPLICATES:
                raise BadInput(
                    f"The grid is over the limit of {MAX_CELLS:,} cells or {MAX_REPLICATES:,} "
                    "replicates in all. Split it into several sweeps."
                )
    return grid


def task(
    scenario: Scenario,
    axes: Mapping[str, Any],
    templates: Mapping[str, str],
    context: int | None,
    top: int = 0,
) -> Task:
    fields = ("iterations", "batch_size", "utterance", "layout", "reasoning")
    given = {name: axes[name] for name in fields if axes[name] is not None}
    order = axes["order"] or ",".join(PARTS)
    return Task(
        scenario.problem, order=order, templates=templates, context=context, top=top, **given
    )


def algorithm(given: Any) -> Algorithm:
    """From its name, from `module:name` for a user's own, or from the function itself."""
    if isinstance(given, str) and ":" in given:
        module, _, name = given.partition(":")
        sys.path.append(str(Path.cwd()))
        try:
            given = getattr(importlib.import_module(module), name)
        except (ImportError, AttributeError, ValueError, TypeError) as error:
            raise BadInput(f"Cannot load the algorithm {given}: {error}.") from None
    if isinstance(given, Algorithm):
        return given
    if callable(given):
        return Algorithm(getattr(given, "__name__", "own"), given)
    if not isinstance(given, str) or given not in ALGORITHMS:
        raise BadInput(
            f"{given!r} is not an algorithm. Give one of {', '.join(ALGORITHMS)}, or MODULE:NAME "
            f"for your own.{suggest(str(given), ALGORITHMS)}"
        )
    return ALGORITHMS[given]


def _scenarios(spec: Any) -> list[Scenario]:
    return [spec] if isinstance(spec, Scenario) else load_scenarios(str(spec))


def _unique(what: str, things: Iterable[T], name: Callable[[T], str]) -> list[T]:
    named: dict[str, T] = {}
    for thing in things:
        if named.setdefault(name(thing), thing) != thing:
            raise BadInput(
                f"The {what} name {name(thing)!r} is there twice. Leave one out or rename it."
            )
    if not named:
        raise BadInput(f"There is no {what} to run.")
    return list(named.values())


def _order(order: str) -> str:
    parts = [part.strip().lower() for part in order.split(",")]
    if sorted(parts) != sorted(PARTS):
        raise BadInput(f"An order names each of {','.join(PARTS)} once, which {order!r} does not.")
    return ",".join(parts)


def _templates(spec: str) -> tuple[str, dict[str, str]]:
    if spec == "default":
        return spec, {}
    templates = convert(read_toml(Path(spec)), dict[str, str], spec)
    for kind, text in templates.items():
        if kind not in KINDS:
            raise BadInput(
                f"{spec}: {kind!r} is not a kind of question ({', '.join(KINDS)})."
                + suggest(kind, KINDS)
            )
        template = Template(text)
        gaps = [found["named"] or found["braced"] for found in template.pattern.finditer(text)]
        if not template.is_valid() or set(gaps) - {*PARTS, None} or gaps.count("items") != 1:
            raise BadInput(
                f"{spec}: the {kind} template must have $items once, and besides it only "
                "$persona, $attributes, $utterance and $format. Write $$ for a dollar sign."
            )
    return Path(spec).stem, templates
