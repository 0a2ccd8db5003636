"""What a run's rows mean, as `run.json` records it, and which changes would alter that."""

import platform
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from listen_async.algorithms.catalogue import ALGORITHMS
from listen_async.errors import BadInput
from listen_async.scenario.snapshot import fingerprint
from listen_async.store.folder import Survey
from listen_async.sweep.grid import Cell, digest
from listen_async.sweep.job import Job
from listen_async.version import __version__


def meaning(job: Job, prompts: Mapping[Cell, str]) -> dict[str, dict[str, Any]]:
    """For each cell, all that its rows depend on besides its axes."""
    prints = {scenario: fingerprint(scenario) for scenario in {c.scenario for c in job.cells}}
    meanings = {}
    for cell in job.cells:
        endpoint, name = cell.endpoint, cell.scenario.name
        facts: dict[str, Any] = {"seed": job.seed}
        facts |= {f"scenario {name}: {part}": v for part, v in prints[cell.scenario].items()}
        if cell in prompts:
            # A recording does not say where its replies came from.
            model = _sampling(endpoint.model) | (
                {} if job.replay else {"endpoint": endpoint.address}
            )
            facts |= {f"model {endpoint.name}: {part}": v for part, v in model.items()}
            facts[prompt_fact(cell)] = prompts[cell]
            facts[f"template {cell.axes['template']}"] = digest(dict(cell.task.templates))
        meanings[cell.id] = facts
    return meanings


def _sampling(model: Any) -> dict[str, Any]:
    names = ("top_p", "max_tokens", "reasoning_effort")
    return {n: getattr(model, n) for n in names} | dict(model.identity)


def prompt_fact(cell: Cell) -> str:
    return f"prompt of {cell.algorithm.name} on {cell.scenario.name} (cell {cell.id})"


def default_folder(job: Job, meanings: Mapping[str, Any], shard: str | None) -> Path:
    """Named by what the rows mean, so that the same command finds it again."""
    tables = dict.fromkeys(cell.scenario.name.partition(":")[0] for cell in job.cells)
    words = f"{next(iter(tables)) if len(tables) == 1 else 'sweep'}-{job.endpoints[0].name}"
    name = f"{re.sub('[^a-z0-9.]+', '-', words.lower())[:60]}-{digest(meanings)[:8]}"
    return Path("runs", name + (f"-{shard.replace('/', '-of-')}" if shard else ""))


def extend(
    found: Survey,
    job: Job,
    meanings: Mapping[str, Mapping[str, Any]],
    replicates: Mapping[str, int],
) -> dict[str, Any]:
    """The folder's manifest with this job's cells added. Refuses a job that does not fit it."""
    stored = found.manifest
    cells: dict[str, Any] = stored.get("cells", {})
    # Only what some finished replicate rests on binds, so a mistyped URL can be put right.
    binding = {fact for cell in found.done.keys() & cells for fact in cells[cell]["rests_on"]}
    new = {fact: value for facts in meanings.values() for fact, value in facts.items()}
    old = stored.get("meaning", {})
    changed = [fact for fact in new if fact in binding and old[fact] != new[fact]]
    # A prompt follows from the rest, so it is named only where nothing else is.
    causes = [fact for fact in changed if not fact.startswith("prompt of")] or changed[:1]
    differences = [_difference(fact, old[fact], new[fact]) for fact in causes]
    differences += _temperatures([cells[cell] for cell in found.answered & cells.keys()], job.cells)
    if differences:
        raise BadInput(
            f"{found.run.path} holds rows that were made with another {'; '.join(differences[:6])}"
            ". Give another --out, or go back to the settings that it was made with."
        )

    asked = stored.get("replicates", {})
    return {
        "versions": {
            "listen-async": __version__,
            "python": platform.python_version(),
            "numpy": np.__version__,
            "pyarrow": pa.__version__,
        },
        "settings": stored.get("settings", {}) | _settings(job),
        "meaning": old | new,
        "replicates": asked | {c: max(n, asked.get(c, 0)) for c, n in replicates.items()},
        "cells": cells | {cell.id: _cell(cell, list(meanings[cell.id])) for cell in job.cells},
        "templates": stored.get("templates", {})
        | {c.axes["template"]: dict(c.task.templates) for c in job.cells if c.task.templates},
    }


def _difference(fact: str, old: Any, new: Any) -> str:
    subject, _, part = fact.rpartition(": ")
    named = f"{part} for {subject}" if subject else fact
    digests = fact.startswith(("scenario", "prompt", "template"))
    return named if digests else f"{named} ({old}, now {new})"


def _temperatures(stored: Sequence[Mapping[str, Any]], cells: Sequence[Cell]) -> list[str]:
    """A temperature can be added to a model's, but not put in their place by accident."""
    differences = []
    for model in {cell["model"] for cell in stored}:
        old = {cell["temperature"] for cell in stored if cell["model"] == model}
        asking = (
            c for c in cells if c.endpoint.name == model and "temperature" in c.algorithm.axes
        )
        new = {cell.axes["temperature"] for cell in asking}
        if new and not old & new:
            was, now = (", ".join(sorted(map(str, values))) for values in (old, new))
            differences.append(f"temperature for model {model} ({was}, now {now})")
    return differences


def _settings(job: Job) -> dict[str, Any]:
    kept = ("rpm", "tpm", "concurrency", "timeout", "price")
    return {"seed": job.seed} | {
        endpoint.name: {"endpoint": endpoint.address, **_sampling(endpoint.model)}
        | {name: getattr(endpoint.model, name) for name in kept}
        for endpoint in job.endpoints
    }


def _cell(cell: Cell, rests_on: list[str]) -> dict[str, Any]:
    own = ALGORITHMS.get(cell.algorithm.name) != cell.algorithm
    return cell.axes | {"context": cell.task.context, "own_algorithm": own, "rests_on": rests_on}
