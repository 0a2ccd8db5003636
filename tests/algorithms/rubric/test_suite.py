"""The language can express each kind of preference in the suite, and finds its exact answer.

The rubrics are written here and the reader is always right, so this says nothing about any model.
"""

import re
from functools import cache

import pytest

from data.suite import rentals_text
from listen_async.algorithms import Task
from listen_async.scenario.load import load_scenarios
from tests.algorithms.rubric.test_reading import model
from tests.rubric.drive import drive, where

RENT, SIZE, WALK = "Rent (£ a month)", "Size (m2)", "Walk to station (min)"
FEE, DATA = "Monthly fee (€)", "Data included (GB)"
FARE, ARRIVES = "Fare ($)", "Arrives (same time zone)"
NOT_YES = ["no", "not stated"]


def says(fact, accept=("yes",)):
    return {"ask": fact, "of": ["Description"], "accept": list(accept)}


def lowest(column, within=0):
    return {"column": column, "best": "lowest", "within": within}


def highest(column):
    return {"column": column, "best": "highest"}


def write(*priorities, require=(), **derived):
    """A derived column is an op with its operands, or a list of conditions to count."""
    derive = [
        {"name": name} | ({"count": how} if type(how) is list else {"op": how[0], "of": how[1:]})
        for name, how in derived.items()
    ]
    return {"derive": derive, "require": require, "priorities": priorities}


RUBRICS = {
    "rentals:dog-owner": write(lowest(RENT), require=[says("DOGS")]),
    "rentals:dog-and-family": write(highest(SIZE), require=[says("DOGS"), where(RENT, "<=", 1500)]),
    "rentals:wheelchair": write(lowest(RENT), require=[says("STEP_FREE")]),
    "rentals:mother-moving": write(
        lowest(WALK), require=[says("STEP_FREE"), where("Bedrooms", ">=", 2)]
    ),
    "rentals:light-sleeper": write(lowest(RENT), require=[says("QUIET")]),
    "rentals:one-payment": write(highest(SIZE), require=[says("BILLS"), where(RENT, "<=", 1100)]),
    "rentals:car-and-garden": write(lowest(RENT), require=[says("PARKING"), says("GARDEN")]),
    "rentals:asthma": write(
        lowest(RENT), require=[says("DAMP", NOT_YES), where("Bedrooms", ">=", 3)]
    ),
    "rentals:gardener": write(
        lowest(RENT), require=[says("GARDEN"), where("Available from", "<=", "2031-06-15")]
    ),
    "rentals:space-for-money": write(
        lowest("x"), require=[says("PARKING")], x=("ratio", RENT, SIZE)
    ),
    "rentals:bills-compared": write(
        lowest("cost"),
        require=[where("Bedrooms", "=", 2)],
        unpaid=[says("BILLS", NOT_YES)],
        bills=("product", "unpaid", "180"),
        cost=("sum", RENT, "bills"),
    ),
    "rentals:quiet-and-close": write(lowest(WALK, 3), highest(SIZE), require=[says("QUIET")]),
    "plans:streamer": write(lowest(FEE), require=[where("5G", "=", "yes"), where(DATA, ">=", 20)]),
    "plans:steady-use": write(
        lowest("bill"),
        over=("difference", "25", DATA),
        extra=("max", "over", "0"),
        charge=("product", "extra", "Extra data (€ per GB)"),
        bill=("sum", FEE, "charge"),
    ),
    "plans:little-more": write(lowest(FEE, 4), highest(DATA)),
    "plans:free-roaming": write({"all": [where("Roaming (€ per day)", "=", 0)]}, lowest(FEE)),
    "plans:worth-of-data": write(
        highest("gain"),
        used=("min", DATA, "40"),
        worth=("product", "used", "0.3"),
        gain=("difference", "worth", FEE),
    ),
    "plans:setup-grudge": write(
        lowest(FEE),
        require=[
            {"any": [where("Setup fee (€)", "=", 0), where(DATA, ">=", 30)]},
            where("5G", "=", 1),
        ],
    ),
    "laptops:photo-library": write(
        lowest("Price"), require=[where("Storage", ">=", "1 TB"), where("In stock", "=", "yes")]
    ),
    "laptops:benefit-of-doubt": write(
        lowest("Price"),
        require=[
            {"any": [where("Battery life", ">=", "15 hours"), where("Battery life", "missing")]},
            where("Memory", ">=", 16),
        ],
    ),
    "laptops:near-cheapest": write(
        highest("Battery life"),
        require=[where("In stock", "=", "yes"), where("Price", "<=", "min+20%")],
    ),
    "flights:friday-evening": write(
        lowest(FARE), require=[where("Departs", "=", "Fri"), where("Departs", ">=", "17:00")]
    ),
    "flights:same-day": write(
        lowest(FARE),
        require=[where("Departs", ">=", "18:00"), where("landed", "<", 24)],
        clock=("difference", "Departs", "00:00"),
        hours=("difference", ARRIVES, "Departs"),
        landed=("sum", "clock", "hours"),
    ),
    "flights:door-to-door": write(
        lowest("cost"),
        lake=[where("Lands at", "=", "Lakeside")],
        north=[where("Lands at", "=", "Northfield")],
        to_lake=("product", "lake", "30"),
        to_north=("product", "north", "55"),
        cost=("sum", FARE, "Fee per checked bag ($)", "to_lake", "to_north"),
    ),
}


@cache
def scenarios():
    return {one.name.removeprefix("suite:"): one for one in load_scenarios("suite")}


@cache
def statements(fact):
    """A pattern for the sentences with which the suite's generator states a fact."""
    lines = (re.escape(line.strip()) for line in getattr(rentals_text, fact).stated.split("\n"))
    choices = "|".join(filter(None, lines))
    return re.compile(choices.replace(r"\{", "(?:").replace(r"\}", ")").replace(r"\|", "|"))


def perfect_reader(ask, cells):
    found = ask.kind == "yes/no" and statements(ask.question).search(cells[0])
    return ("yes", found[0]) if found else ("not stated", "")


def play(name):
    task = Task(scenarios()[name].problem, top=5)
    return drive(task, model(RUBRICS[name], perfect_reader))


@pytest.mark.parametrize("name", RUBRICS)
def test_the_exact_row_in_15_calls_and_8_waves(name):
    outcome, asked = play(name)
    assert scenarios()[name].ranking.ranks.get(outcome.picks[-1]) == 1
    assert not outcome.problems
    assert len(asked) <= 15
    assert asked[-1][0].step <= 8
