"""Settings, which are the axes of cells: their order, their labels, and which to compare."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, product
from math import comb
from typing import Any, NamedTuple

from listen_async import axes
from listen_async.analysis.columns import grouped
from listen_async.axes import NAMES

Axes = Mapping[str, Any]  # a value for each name in NAMES; None where the algorithm ignores it

SETTING = tuple(name for name in NAMES if name != "scenario")
ALGORITHMS = ("rubric", "utility", "tournament", "full-batch", "zscore", "random")  # in this order
_MOST_VALUES = 10  # of one axis, for which every two are compared


def sort_key(cell: Axes) -> tuple[Any, ...]:
    """A user's algorithms come before ours, and an ablation comes after the full prompt."""
    algorithm = cell["algorithm"]
    place = ALGORITHMS.index(algorithm) if algorithm in ALGORITHMS else -1
    values = {**cell, "algorithm": (place, algorithm), "utterance": cell["utterance"] is False}
    return tuple((values[name] is not None, values[name]) for name in NAMES)


def values(cell: Axes, names: Iterable[str] = SETTING) -> tuple[Any, ...]:
    return tuple(cell[name] for name in names)


def varying(cells: Sequence[Axes]) -> list[str]:
    """The axes that tell the cells apart. One that some algorithm merely ignores does not."""

    def varies(axis: str) -> bool:
        pairs = {(cell["algorithm"], cell.get(axis)) for cell in cells}
        within_an_algorithm = len(pairs) > len({algorithm for algorithm, _ in pairs})
        return within_an_algorithm or len({value for _, value in pairs} - {None}) > 1

    return [axis for axis in NAMES if varies(axis)]


def label_axes(cells: Sequence[Axes]) -> set[str]:
    """The axes that a setting's label names: the algorithm, and any other that varies."""
    return {"algorithm", *varying(cells)} - {"scenario"}


def label(cell: Axes, named: Collection[str]) -> str:
    return ", ".join(filter(None, (axes.label(n, cell[n]) for n in NAMES if n in named)))


def labels(cells: Sequence[Axes], *, without: Collection[str] = ()) -> list[str]:
    """A label for each cell, from the axes that vary. `without` names axes shown elsewhere."""
    named = set(varying(cells)) - set(without)
    return [label(cell, named) for cell in cells]


def value_name(axis: str, cell: Axes) -> str:
    return axes.label(axis, cell[axis]) or f"default {axis}"


def shared_label(a: Axes, b: Axes, named: Collection[str]) -> str:
    """The label of what two cells have in common, including what only one of them heeds."""
    return label({name: b[name] if a[name] is None else a[name] for name in named}, named)


def heeded(cells: Iterable[Axes]) -> dict[str, set[str]]:
    """For each algorithm, the axes that it has a value for in some cell."""
    by_algorithm = grouped(cells, lambda cell: cell["algorithm"])
    return {
        algorithm: {name for name in SETTING if any(cell[name] is not None for cell in own)}
        for algorithm, own in by_algorithm.items()
    }


class Pair(NamedTuple):
    axis: str
    a: int
    b: int


def one_axis_apart(cells: Sequence[Axes], nars: Sequence[float]) -> tuple[list[Pair], int]:
    """The places of cells that differ in one axis alone, and how many such pairs there are.

    Along an axis with many values, only the pairs that include the lowest NAR are listed, which
    keeps the work linear. The count still covers all, since the data chose that cell.
    """
    pairs = list(_across_algorithms(cells))
    count = len(pairs)
    for axis in set(varying(cells)) & set(SETTING) - {"algorithm"}:
        others = [name for name in SETTING if name != axis]
        keys = [values(cell, others) for cell in cells]
        for places in grouped(range(len(cells)), keys.__getitem__).values():
            count += comb(len(places), 2)
            if len(places) <= _MOST_VALUES:
                pairs += [Pair(axis, a, b) for a, b in combinations(places, 2)]
            else:
                best = min(places, key=nars.__getitem__)
                pairs += [Pair(axis, *sorted((best, other))) for other in places if other != best]
    return sorted(pairs, key=lambda pair: pair[1:]), count


def _across_algorithms(cells: Sequence[Axes]) -> Iterator[Pair]:
    """Cells of two algorithms are a pair if they agree on every axis that both heed."""
    heeds = heeded(cells)
    by_algorithm = grouped(range(len(cells)), lambda place: cells[place]["algorithm"])
    for first, second in combinations(by_algorithm, 2):
        both = heeds[first] & heeds[second] - {"algorithm"}
        keys = {p: values(cells[p], both) for p in by_algorithm[first] + by_algorithm[second]}
        left, right = (grouped(by_algorithm[name], keys.__getitem__) for name in (first, second))
        for key, places in left.items():
            yield from (Pair("algorithm", *sorted(p)) for p in product(places, right.get(key, ())))
