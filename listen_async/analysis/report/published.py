"""The mean NAR in the authors' repository (github.com/AdamJovine/LISTEN, commit 8985997)."""

from listen_async.analysis.cells import CellSummary

_ALGORITHMS = ("tournament", "utility", "full-batch")
# A key is a scenario's name, its rows and its ranked rows. A value has the three algorithms' NAR
# on Llama 3.3 70B, and then on Gemini 2.5 Flash-Lite.
_NAR = {
    ("exam:REGISTRAR", 4938, 11): (0.476, 0.351, 0.489, 0.464, 0.464, 0.501),
    ("flights_chi_nyc:Complicated_structured", 903, 16): (0.472, 0.36, 0.484, 0.46, 0.509, 0.459),
    ("flights_ithaca_reston:Complicated", 216, 12): (0.011, 0.008, 0.085, 0.01, 0.043, 0.127),
    ("headphones:SOFT", 77, 15): (0.309, 0.051, 0.275, None, None, None),
    ("headphones:MAIN", 77, 15): (0.076, 0.623, 0.229, 0.219, 0.623, 0.179),
}


def published(cell: CellSummary) -> tuple[float | None, ...]:
    """Llama's NAR and Gemini's, if the cell repeats one of the authors' experiments.

    Those all showed the model the preference, and a scenario that only shares a name is not theirs.
    """
    scenario, algorithm = cell.scenario, cell.axes["algorithm"]
    if scenario.ranking is None or algorithm not in _ALGORITHMS or cell.axes["utterance"] is False:
        return ()
    row = _NAR.get((scenario.name, scenario.ranking.rows, len(scenario.ranking.ranks)), ())
    return row[_ALGORITHMS.index(algorithm) :: len(_ALGORITHMS)]
