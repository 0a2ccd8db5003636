"""A choice by weighted sum never passes over an unread cell or an ambiguous column in silence."""

from dataclasses import replace

import pytest

from listen_async.algorithms import Dice, Task
from listen_async.algorithms.baselines import zscore
from listen_async.algorithms.protocol import Search
from listen_async.algorithms.utility import utility
from listen_async.errors import BadInput
from listen_async.scenario.scenario import Problem
from listen_async.tables.read import read_table

CARDS = read_table(
    {
        "speed": ["900", "700", "very fast", "", "500"],
        "price": ["200", "250", "300", "100", "150"],
        "since": ["01/02/2024"] * 4 + ["03/04/2024"],
    }
)


def run(algorithm, table, weights=None, top=3):
    steps = algorithm(Task(Problem(table, "Fast."), iterations=1, top=top), Dice(0, "cards", 0))
    answer = None
    try:
        while request := steps.send(answer):
            if isinstance(request, Search):
                answer = int(table.features.kernel.best([request.weights], [request.draw])[0])
            else:
                answer = request() if callable(request) else [weights]
    except StopIteration as end:
        return end.value


def directed(**better):
    columns = (replace(column, better=better.get(column.name)) for column in CARDS.columns)
    return replace(CARDS, columns=tuple(columns))


@pytest.mark.parametrize("weights", [{"speed": 1, "price": -0.2}, {"speed": -1, "since": 0}])
def test_an_unread_row_that_could_win_is_named_and_an_empty_one_is_not(weights):
    [problem] = run(utility, CARDS, weights).problems
    assert "item 2 on line 3 ('speed' is 'very fast')" in problem and "item 3" not in problem
    assert not run(utility, CARDS, weights, top=0).problems


@pytest.mark.parametrize("weights", [{"price": -1}, {"speed": 0.1, "price": -1}])
def test_an_unread_row_that_loses_anyway_is_no_problem(weights):
    assert not run(utility, CARDS, weights).problems


def test_zscore_names_unread_rows():
    assert "item 2" in run(zscore, directed(speed="higher")).problems[0]
    assert not run(zscore, directed(price="lower")).problems


def test_weight_on_an_ambiguous_column_stops_the_choice():
    with pytest.raises(BadInput, match="since=day-first"):
        run(utility, CARDS, {"since": 0.5, "price": -1}, top=0)
    with pytest.raises(BadInput, match="since=day-first"):
        run(zscore, directed(since="higher"))
