"""How often the leaderboard and `compare` find a difference, between settings of known quality.

Picks are drawn at random and go through the code that `report` and `compare` use. Each preference
has one right row in a table of 50 to 5,000. This measures the statistics, not any model.
"""

from collections.abc import Callable, Sequence
from dataclasses import MISSING, fields

import numpy as np

from benchmarks.harness import print_table
from listen_async.analysis.baseline import SavedCell
from listen_async.analysis.cells import CellSummary
from listen_async.analysis.compare.matching import match_latest_first
from listen_async.analysis.compare.regressions import setting_changes
from listen_async.analysis.leaderboard import leaderboard
from listen_async.analysis.overall import Overall, overall
from listen_async.analysis.scores import Picks, score
from listen_async.axes import NAMES
from listen_async.scenario.scenario import Ranking, Scenario

# From a generator and a number of preferences, to each setting's hit rate on each preference.
Rates = Callable[[np.random.Generator, int], np.ndarray]

SIZES = (50, 200, 1000, 5000)
BLANK = {field.name: 0 for field in fields(CellSummary) if field.default is MISSING}


def steady(*rates: float) -> Rates:
    return lambda random, preferences: np.repeat(rates, preferences).reshape(len(rates), -1)


def own_strengths(settings: int) -> Rates:
    """Equally good on average, but each is good at other preferences."""
    return lambda random, preferences: random.beta(0.5, 0.5, (settings, preferences))


def collapses(chance: float) -> Rates:
    """Equal on average, but the second is always right, except that on a share `chance` of the
    preferences it never is."""
    return lambda random, preferences: np.array(
        [np.full(preferences, 1 - chance), random.random(preferences) >= chance]
    )


def draw(random: np.random.Generator, rates: np.ndarray, replicates: int) -> list[CellSummary]:
    cells = []
    for number, column in enumerate(rates.T):
        ranking = Ranking(((0,),), SIZES[number % len(SIZES)])
        scenario = Scenario(f"table:{number}", None, ranking)
        items = (random.random((len(column), replicates)) >= column[:, None]).astype(np.int64)
        for model, (item, nar) in enumerate(zip(items, score(ranking, items)["nar"], strict=True)):
            axes = dict.fromkeys(NAMES) | {"scenario": scenario.name, "algorithm": "any"}
            known = {"axes": axes | {"model": str(model)}, "scenario": scenario, "n": replicates}
            known |= {"picks": Picks(np.arange(replicates), item, nar), "calls": replicates}
            known |= {"folders": ["run"], "folder_of_pick": np.zeros(replicates, int)}
            scores = {"nar": nar.mean(), "hit_rate": 1 - item.mean(), "best_rate": 1 - item.mean()}
            cells.append(CellSummary(**BLANK | known | scores))
    return cells


def any_shown(cells: Sequence[CellSummary]) -> bool:
    return any(one.shown_mean for one in overall(leaderboard(cells)))


def any_shown_or_wins(cells: Sequence[CellSummary]) -> bool:
    return any(one.shown for one in overall(leaderboard(cells)))


def any_shown_here(cells: Sequence[CellSummary]) -> bool:
    return any(one.shown_here for one in overall(leaderboard(cells)))


def first_leads(cells: Sequence[CellSummary]) -> list[Overall]:
    found = overall(leaderboard(cells))
    return [one for one in found if (one.a, one.b) == ("0", "1") and one.difference < 0]


def first_beats_second(cells: Sequence[CellSummary]) -> bool:
    return any(one.shown_mean for one in first_leads(cells))


def first_beats_or_wins(cells: Sequence[CellSummary]) -> bool:
    return any(one.shown for one in first_leads(cells))


def second_regresses(cells: Sequence[CellSummary]) -> bool:
    base, new = (
        [
            SavedCell(cell.axes, cell.n, 0, cell.calls, 0, cell.picks, "", {})
            for cell in cells
            if cell.axes["model"] == model
        ]
        for model in "01"
    )
    (change,) = setting_changes(match_latest_first(base, new, latest=()))
    return change.difference > 0 if change.shown else bool(change.worse_on)


def share(found: Callable[..., bool], rates: Rates, size: tuple[int, int], trials: int) -> float:
    """The share of trials with a finding. `size` is the preferences and the replicates."""
    random = np.random.default_rng(0)
    samples = (draw(random, rates(random, size[0]), size[1]) for _ in range(trials))
    return float(np.mean([found(cells) for cells in samples]))


FINDINGS = {
    any_shown: "A lower mean",
    any_shown_or_wins: "A lower mean, or more wins",
    any_shown_here: "A lower mean on these alone",
    first_beats_second: "0.8 has the lower mean",
    first_beats_or_wins: "0.8 has the lower mean, or more wins",
    second_regresses: "`compare` fails",
}
RATES = {
    "2 settings, both 0.65": steady(0.65, 0.65),
    "6 settings, all 0.65": steady(*[0.65] * 6),
    "2 equal, with own strengths": own_strengths(2),
    "2 equal, one collapses on 10%": collapses(0.1),
    "2 equal, one collapses on 30%": collapses(0.3),
    "0.8 and 0.5": steady(0.8, 0.5),
    "0.8, 0.5 and 4 at 0.65": steady(0.8, 0.5, *[0.65] * 4),
}
# Each case is a finding, the true hit rates, and the numbers of preferences and replicates.
NOTHING_TO_FIND = [
    (any_shown_or_wins, "2 settings, both 0.65", (40, 3)),
    (any_shown_or_wins, "2 settings, both 0.65", (128, 3)),
    (any_shown_or_wins, "6 settings, all 0.65", (40, 3)),
    (any_shown_or_wins, "2 equal, with own strengths", (10, 50)),
    (any_shown, "2 equal, one collapses on 10%", (40, 3)),
    (any_shown, "2 equal, one collapses on 10%", (10, 50)),
    (any_shown, "2 equal, one collapses on 10%", (40, 50)),
    (any_shown, "2 equal, one collapses on 30%", (15, 50)),
    (any_shown_here, "2 settings, both 0.65", (3, 50)),
    (second_regresses, "2 settings, both 0.65", (40, 3)),
    (second_regresses, "2 settings, both 0.65", (6, 50)),
]
SOMETHING_TO_FIND = [
    (first_beats_second, "0.8 and 0.5", (40, 3)),
    (first_beats_second, "0.8, 0.5 and 4 at 0.65", (40, 3)),
    (first_beats_or_wins, "0.8, 0.5 and 4 at 0.65", (40, 3)),
    (first_beats_second, "0.8 and 0.5", (12, 10)),
    (first_beats_or_wins, "0.8 and 0.5", (12, 10)),
    (second_regresses, "0.8 and 0.5", (40, 3)),
    (second_regresses, "0.8 and 0.5", (1, 50)),
]


def main(trials: int = 1000) -> None:
    header = ["Finding", "True hit rates", "Preferences", "Replicates", f"Of {trials:,} trials"]
    for cases in NOTHING_TO_FIND, SOMETHING_TO_FIND:
        rows = (
            [FINDINGS[found], truth, *size, f"{share(found, RATES[truth], size, trials):.1%}"]
            for found, truth, size in cases
        )
        print_table(header, rows)


if __name__ == "__main__":
    main()
