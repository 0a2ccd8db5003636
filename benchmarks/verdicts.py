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
from listen_async.analysis.overall import overall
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


def rare_collapse(random: np.random.Generator, preferences: int) -> np.ndarray:
    """Equal on average, but one is always right on nine preferences in ten, and never on one."""
    return np.array([np.full(preferences, 0.9), random.random(preferences) < 0.9])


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
    return any(one.shown for one in overall(leaderboard(cells)))


def any_shown_here(cells: Sequence[CellSummary]) -> bool:
    return any(one.shown_here for one in overall(leaderboard(cells)))


def first_beats_second(cells: Sequence[CellSummary]) -> bool:
    found = overall(leaderboard(cells))
    return any(o.shown and o.difference < 0 for o in found if (o.a, o.b) == ("0", "1"))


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


CASES = [
    ("Any difference shown", "2 settings, both 0.65", any_shown, steady(0.65, 0.65), (40, 3)),
    ("Any difference shown", "6 settings, all 0.65", any_shown, steady(*[0.65] * 6), (40, 3)),
    ("Any difference shown", "2 equal, with own strengths", any_shown, own_strengths(2), (10, 50)),
    ("Any difference shown", "2 equal, one rarely collapses", any_shown, rare_collapse, (40, 3)),
    ("Any difference shown", "2 equal, one rarely collapses", any_shown, rare_collapse, (10, 50)),
    ("Shown on these alone", "2 settings, both 0.65", any_shown_here, steady(0.65, 0.65), (3, 50)),
    ("`compare` fails", "0.65, then 0.65", second_regresses, steady(0.65, 0.65), (40, 3)),
    ("`compare` fails", "0.65, then 0.65", second_regresses, steady(0.65, 0.65), (6, 50)),
    ("0.8 told from 0.5", "2 settings", first_beats_second, steady(0.8, 0.5), (40, 3)),
    (
        "0.8 told from 0.5",
        "with 4 more at 0.65",
        first_beats_second,
        steady(0.8, 0.5, *[0.65] * 4),
        (40, 3),
    ),
    ("`compare` fails", "0.8, then 0.5", second_regresses, steady(0.8, 0.5), (40, 3)),
    ("`compare` fails", "0.8, then 0.5", second_regresses, steady(0.8, 0.5), (1, 50)),
]


def main(trials: int = 1000) -> None:
    rows = (
        [finding, truth, *size, f"{share(found, rates, size, trials):.1%}"]
        for finding, truth, found, rates, size in CASES
    )
    print_table(
        ["Finding", "True hit rates", "Preferences", "Replicates", f"Of {trials:,} trials"], rows
    )


if __name__ == "__main__":
    main()
