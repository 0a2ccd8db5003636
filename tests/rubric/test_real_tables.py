import numpy as np
import pytest

from listen_async.algorithms import Dice, Task
from listen_async.algorithms.tournament import tournament
from listen_async.prompt import estimate_tokens
from listen_async.scenario.load import load_scenarios
from listen_async.scenario.scenario import Problem
from listen_async.tables.read import read_table
from tests.rubric.drive import apply, drive, simulated, where
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared

PHONE = [
    where("battery mAh", ">=", 6000),
    where("ram_internal_memory RAM", ">=", 8),
    where("user_rating stars", ">=", 4.3),
]
CASES = [
    ("phones", "price", PHONE, 1517),
    ("cars", "price", [where("num-of-doors", "=", "Two"), where("horsepower", ">=", 120)], 79),
    ("flats", "Cena", [where("Dzielnica", "=", "dębniki"), where("Powierzchnia", ">=", 60)], 204),
    ("greeting_cards", "price", [where("rating", ">=", 4.9), where("reviews", ">=", 1000)], 5),
]


@pytest.mark.parametrize(("name", "price", "require", "row"), CASES, ids=[c[0] for c in CASES])
def test_a_rubric_picks_the_stated_row_in_a_small_context(name, price, require, row):
    table = read_table(SHARED / "tables" / f"{name}.csv")
    rubric = {"require": require, "priorities": [{"column": price, "best": "lowest"}]}
    assert {apply(table, rubric, 5, replicate).picks[-1] for replicate in range(8)} == {row}

    replies = {"rubric": rubric, "check": {"rubric": None}}
    task = Task(Problem(table, "The cheapest that will do."), context=4096)
    outcome, asked = drive(task, lambda question: replies[question.template.kind])
    assert (outcome.picks[-1], len(asked)) == (row, 2)
    assert all(estimate_tokens(prompt) + q.template.answer_tokens < 4096 for q, prompt in asked)


def test_a_quarter_of_the_tournament_s_input_tokens_on_the_exams():
    task = Task(load_scenarios(SHARED / "paper/configs/exam.yml")[0].problem)
    steps = tournament(task, Dice(0, "test", 0))
    rounds = next(steps)
    questions = rounds + steps.send([question.options[0] for question in rounds])
    allowance = sum(estimate_tokens(q.template.head + q.tail) for q in questions) / 4

    merit = np.random.default_rng(0).normal(size=len(task.table))
    for replicate in range(5):
        _, asked = drive(task, simulated(task, merit, replicate), replicate)
        first_tries = dict(reversed(asked))
        assert sum(map(estimate_tokens, first_tries.values())) < allowance
