"""A cell: an algorithm and a model on a scenario, with one value on each axis."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from listen_async.algorithms.protocol import Algorithm
from listen_async.algorithms.task import Task
from listen_async.axes import AXES, Prompting, Sampling, cell_id
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.request import Scope
from listen_async.options import narrow
from listen_async.scenario.scenario import Scenario


@dataclass(frozen=True, eq=False)
class Cell:
    scenario: Scenario
    algorithm: Algorithm
    endpoint: Endpoint
    task: Task
    sampling: Sampling
    seed: int

    @cached_property
    def axes(self) -> dict[str, Any]:
        """As its rows have them: None on an axis that the algorithm ignores, and the id last."""
        values = narrow(self.task, Prompting) | narrow(self.sampling, Sampling)
        axes: dict[str, Any] = {
            "scenario": self.scenario.name,
            "algorithm": self.algorithm.name,
            "model": self.endpoint.model.entry,
        }
        axes |= {name: values[name] if self.algorithm.heeds(name) else None for name in AXES}
        return axes | {"cell": cell_id(axes)}

    @property
    def id(self) -> str:
        return str(self.axes["cell"])

    def scope(self) -> Scope:
        return Scope(self.endpoint, self.sampling, self.seed, self.scenario.name)


# What a job has to do: the numbers of each cell's replicates, in ascending order.
Work: TypeAlias = Mapping[Cell, NDArray[np.int32]]


def size(work: Work) -> int:
    return sum(map(len, work.values()))


def typical_calls(work: Work) -> int:
    """A rough count, for the progress display."""
    return sum(cell.algorithm.calls(cell.task) * len(numbers) for cell, numbers in work.items())


def by_endpoint(work: Work) -> dict[Endpoint, Work]:
    parts: dict[Endpoint, dict[Cell, NDArray[np.int32]]] = {}
    for cell, numbers in work.items():
        parts.setdefault(cell.endpoint, {})[cell] = numbers
    return dict(parts)


def sampling_of(endpoint: Endpoint, given: Mapping[str, Any]) -> Sampling:
    """The sampling axes in `given`, apart from those that the model sets for itself."""
    own = narrow(endpoint.model, Sampling)
    return Sampling(**{name: given.get(name) if own[name] is None else own[name] for name in own})
