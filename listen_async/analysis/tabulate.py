"""Results as sentences and as rows of text, for terminals and notebooks alike."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from listen_async.analysis import labels
from listen_async.wording import dollars

Cells = Sequence[Mapping[str, Any]]


def caveats(cells: Cells, synthetic: Collection[str]) -> list[str]:
    said = []
    if any(cell["simulated"] for cell in cells):
        said.append(
            "Simulated: this judge knows the answers. It tests the machinery, and says nothing "
            "about which algorithm is better. Give --model for a real one."
        )
    if tables := dict.fromkeys(name.partition(":")[0] for name in sorted(synthetic)):
        said.append(f"Synthetic: {', '.join(tables)} are ranked by a formula, not by people.")
    return said


def quality(cells: Cells) -> list[list[str]]:
    def nar(cell: Mapping[str, Any]) -> str:
        spread = "" if cell["nar_2se"] is None else f" ± {cell['nar_2se']:.3f}"
        return _number(cell["nar"], ".3f") + spread

    columns = {
        "NAR ± 2 SE": [nar(cell) for cell in cells],
        "hits": [_number(cell["hit_rate"], ".0%") for cell in cells],
        "n": [f"{cell['n']:,}" for cell in cells],
        "failed": [f"{cell['failed']:,}" for cell in cells],
    }
    if any("aus" in cell for cell in cells):
        columns["AUS"] = [_number(cell["aus"], ".2f") for cell in cells]
    return _table(cells, columns)


def usage(cells: Cells) -> list[list[str]]:
    """What each cell would cost with nothing cached."""

    def latency(cell: Mapping[str, Any]) -> str:
        return "/".join(_number(cell[f"latency_p{p}_s"], ".2f") for p in (50, 95, 99))

    columns = _tokens(cells) | {
        "p50/95/99 s": [latency(cell) for cell in cells],
        "retries": [f"{cell['retries']:,}" for cell in cells],
        "unparsed": [f"{cell['parse_failures']:,}" for cell in cells],
    }
    return _table(cells, columns)


def estimates(estimate: Mapping[str, Any]) -> list[list[str]]:
    cells = [cell for cell in estimate["cells"] if cell["calls"] or cell["cached_calls"]]
    return _table(cells, _tokens(cells) | {"cached": [f"{c['cached_calls']:,}" for c in cells]})


def _tokens(cells: Cells) -> dict[str, list[str]]:
    return {
        "calls": [f"{cell['calls']:,}" for cell in cells],
        "cost": [dollars(cell["cost_usd"]) for cell in cells],
        "tokens in/out": [f"{c['input_tokens']:,}/{c['output_tokens']:,}" for c in cells],
    }


def _table(cells: Cells, columns: Mapping[str, list[str]]) -> list[list[str]]:
    """A header and a row for each cell, which begins with the axes that tell it from the rest."""
    named = {axis: [str(cell[axis]) for cell in cells] for axis in ("scenario", "algorithm")}
    if any(setting := labels.labels(cells, without=named)):
        named["setting"] = setting
    whole = named | dict(columns)
    return [list(whole), *map(list, zip(*whole.values(), strict=True))]


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
