"""What a sweep's rows depend on besides their axes, and which changes would alter them.

Each such thing is a fact with a name, such as "seed" or "scenario flats:soft: table". A folder
refuses a command whose facts differ from those that its finished rows rest on.
"""

import inspect
import platform
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from listen_async.axes import Sampling, digest
from listen_async.engine.cell import Cell, Work
from listen_async.engine.replicate import Replicate
from listen_async.errors import BadInput
from listen_async.options import options_of
from listen_async.scenario.snapshot import fingerprint
from listen_async.store.folder import Contents
from listen_async.store.manifest import Manifest, prompt_fact
from listen_async.version import __version__

Facts = dict[str, Any]


def facts(cells: Sequence[Cell], *, recorded: bool) -> dict[str, Facts]:
    """The facts of each cell, by its id."""
    prints = {scenario: fingerprint(scenario) for scenario in {cell.scenario for cell in cells}}
    prompts = {cell.task: cell for cell in cells}  # models share tasks, and so their prompts
    first = {task: first_prompt(cell) for task, cell in prompts.items()}
    found = {}
    for cell in cells:
        model, name = cell.endpoint.model, cell.scenario.name
        known: Facts = {"seed": cell.seed}
        known |= {f"scenario {name}: {part}": v for part, v in prints[cell.scenario].items()}
        if not cell.algorithm.built_in and (source := _source(cell.algorithm.run)):
            known[f"source of algorithm {cell.algorithm.name}"] = digest(source)
        if prompt := first[cell.task]:
            about = dict(model.identity) | ({"name": model.name} if model.label else {})
            if not recorded:  # a recording does not say where its replies came from
                about["endpoint"] = cell.endpoint.address
            known |= {f"model {model.entry}: {part}": v for part, v in about.items()}
            known[prompt_fact(cell.axes)] = prompt
            known[f"template {cell.axes['template']}"] = digest(dict(cell.task.templates))
        found[cell.id] = known
    return found


def first_prompt(cell: Cell) -> str | None:
    """A digest of it. Starting a replicate also lets its algorithm refuse what it cannot do."""
    replicate = Replicate(cell, 0, cell.scope())
    try:
        need = replicate.advance()
        while callable(need):
            need = replicate.advance(need())
    except BadInput as error:
        raise BadInput(f"{cell.algorithm.name} on {cell.scenario.name}: {error}") from None
    return digest(need[0].prompt) if isinstance(need, list) else None


def check(found: Contents, cells: Sequence[Cell], facts: Mapping[str, Facts]) -> None:
    """Refuse a sweep whose rows would not mean the same as those in the folder."""
    # Only cells with finished replicates are compared, so that a mistyped URL can be put right.
    stored = [found.manifest.cells[cell] for cell in found.done.keys() & found.manifest.cells]
    old = {fact: found.manifest.meaning[fact] for cell in stored for fact in cell["rests_on"]}
    new = {fact: value for known in facts.values() for fact, value in known.items()}
    # A model's option that only one side sets, such as `extra_body`, is a difference too.
    models = {_subject(fact) for fact in old} & {_subject(fact) for fact in new}
    for fact in old.keys() ^ new.keys():
        if fact.startswith("model ") and _subject(fact) in models and not fact.endswith("endpoint"):
            old.setdefault(fact, None)
            new.setdefault(fact, None)
    changed = [fact for fact in new if fact in old and old[fact] != new[fact]]
    # A prompt follows from the other facts, so it is named only where none of them is.
    causes = [fact for fact in changed if not fact.startswith("prompt of")] or changed[:1]
    differences = [_difference(fact, old[fact], new[fact]) for fact in causes]
    differences += _replaced_sampling(stored, cells)
    if differences:
        advice = "Give another --out, or go back to the settings that it was made with."
        if causes and causes[0].startswith("prompt of"):
            advice = (
                "A new release may have reworded it. Leave that algorithm out to extend the other "
                "cells, or give another --out, which still uses the cached replies."
            )
        raise BadInput(
            f"{found.run.path} holds rows that were made with another "
            f"{'; '.join(differences[:6])}. {advice}"
        )


def names_endpoint(facts: Iterable[str]) -> bool:
    """Whether the rows that rest on these facts come from a live model, not from a recording."""
    return any(fact.endswith(": endpoint") for fact in facts)


def extended(found: Contents, work: Work, facts: Mapping[str, Facts]) -> Manifest:
    """The folder's manifest with this sweep's cells added. Other cells that have no row are no
    longer asked for, or one mistyped command would leave the folder unfinished for good."""
    stored = found.manifest
    begun = {*found.done, *(cell for rows in found.to_retry.values() for cell, _ in rows)}
    wanted = stored.cells.keys() if found.damaged else begun
    settings: dict[str, Any] = {"seed": next(iter(work)).seed}
    for endpoint in {cell.endpoint: None for cell in work}:
        model, kept = endpoint.model, ("rpm", "tpm", "concurrency", "timeout", "price")
        options = {name: getattr(model, name) for name in kept}
        settings[model.entry] = {"endpoint": endpoint.address, **model.identity, **options}
    asked = {c.id: max(len(numbers), stored.replicates.get(c.id, 0)) for c, numbers in work.items()}
    templates = {c.axes["template"]: dict(c.task.templates) for c in work if c.task.templates}
    return Manifest(
        versions={
            "listen-async": __version__,
            "python": platform.python_version(),
            "numpy": np.__version__,
            "pyarrow": pa.__version__,
        },
        settings=stored.settings | settings,
        meaning=stored.meaning | {k: v for known in facts.values() for k, v in known.items()},
        replicates={id: n for id, n in stored.replicates.items() if id in wanted} | asked,
        cells=stored.cells | {cell.id: _entry(cell, facts[cell.id]) for cell in work},
        latest=[cell.id for cell in work],
        templates=stored.templates | templates,
        renamed=stored.renamed,
    )


def _entry(cell: Cell, facts: Facts) -> dict[str, Any]:
    own = not cell.algorithm.built_in
    return cell.axes | {"context": cell.task.context, "own_algorithm": own, "rests_on": [*facts]}


def _source(function: Any) -> str:
    """Empty where Python has not kept it, as at its prompt."""
    while isinstance(function, partial):
        function = function.func
    try:
        return inspect.getsource(function if inspect.isroutine(function) else type(function))
    except (OSError, TypeError):
        return ""


def _spelt(value: object) -> str:
    return "default" if value is None else str(value)


def _subject(fact: str) -> str:
    return fact.rpartition(": ")[0]


def _difference(fact: str, old: Any, new: Any) -> str:
    subject, _, part = fact.rpartition(": ")
    named = f"{part} for {subject}" if subject else fact
    is_digest = fact.startswith(("scenario", "prompt", "template", "source"))
    return named if is_digest else f"{named} ({old}, now {new})"


def _replaced_sampling(stored: Sequence[Facts], cells: Sequence[Cell]) -> list[str]:
    """A sampling value may be added beside a model's old ones, but not take their place."""
    differences = []
    asking = [cell for cell in stored if prompt_fact(cell) in cell["rests_on"]]
    for model in {cell["model"] for cell in asking}:
        same = [cell for cell in cells if cell.axes["model"] == model]
        for name in options_of(Sampling):
            old = {cell[name] for cell in asking if cell["model"] == model}
            new = {cell.axes[name] for cell in same if cell.algorithm.heeds(name)}
            if new and not old & new:
                was, now = (", ".join(sorted(map(_spelt, values))) for values in (old, new))
                differences.append(f"{name} for model {model} ({was}, now {now}; or give both)")
    return differences
