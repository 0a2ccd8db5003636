"""What a report adds to the summary: AUS, curves, comparisons within scenarios, and behaviour."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from listen_async.analysis import metrics
from listen_async.analysis.cells import CellSummary
from listen_async.analysis.columns import Floats, grouped
from listen_async.analysis.plain import none_if_nan
from listen_async.analysis.pool import Pool
from listen_async.analysis.report.behaviour import read_positions, read_steps
from listen_async.analysis.report.comparisons import comparisons
from listen_async.analysis.scores import NO_PICK, score
from listen_async.analysis.summary import summarise_pool
from listen_async.store.run import Run

METRICS = {"nar": "NAR", "hit_rate": "Hit rate", "aus": "AUS", "aus_paper": "AUS, with intercept"}
Curve = tuple[Floats, Floats]  # the mean at each step, and twice its standard error


class Details:
    def __init__(self, runs: Sequence[Run]) -> None:
        pool = Pool(runs)
        self.summary = summarise_pool(pool)
        self.cells = cells = self.summary.cells
        self.comparisons = comparisons(cells)
        self.steps = dict(zip(cells, read_steps(pool), strict=True))
        self.positions = dict(zip(cells, read_positions(pool), strict=True))
        self.curves: dict[CellSummary, dict[str, Curve]] = {cell: {} for cell in cells}
        self.aus: dict[CellSummary, dict[str, float | None]] = {
            cell: dict.fromkeys(("aus", "aus_2se", "aus_paper", "aus_paper_2se")) for cell in cells
        }
        scored = (cell for cell in cells if cell.nar is not None)
        fitted = []
        for scenario, own in grouped(scored, lambda cell: cell.scenario).items():
            utilities = metrics.utilities(scenario) if scenario.problem.table.numeric.names else {}
            fitted += [scenario] if utilities else []
            for cell in own:
                self._score(cell, utilities)
        self.concordance = metrics.concordances(fitted)

    def _score(self, cell: CellSummary, utilities: dict[str, Floats]) -> None:
        assert cell.scenario.ranking
        picks = self.steps[cell].picks
        scores = score(cell.scenario.ranking, picks)
        for name, values in utilities.items():
            scores[name] = _utility(values, picks)
            mean, spread = cell.picks.mean_2se(_utility(values, cell.picks.item))
            self.aus[cell] |= {name: none_if_nan(mean), f"{name}_2se": none_if_nan(spread)}
        self.curves[cell] = {m: cell.picks.mean_2se(scores[m]) for m in METRICS if m in scores}


def _utility(utilities: Floats, picks: NDArray[Any]) -> Floats:
    """No pick scores as a pick at chance, which is the mean of all rows."""
    found: Floats = utilities[picks]
    return np.where(picks == NO_PICK, utilities.mean(), found) if NO_PICK in picks else found
