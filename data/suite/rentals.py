"""Homes to rent, where what matters most is said only in the description."""

from datetime import date, timedelta

from data.make_scenarios import Draws
from data.suite import rentals_text as says
from data.suite.oracle import Preference, Row, Table, highest, lowest, near_lowest, where
from data.suite.prose import describe

COLUMNS = {
    "District": "category",
    "Bedrooms": "higher",
    "Size (m2)": "higher",
    "Rent (£ a month)": "lower",
    "Walk to station (min)": "lower",
    "Available from": "date",
    "Description": "text",
}
DISTRICTS = {"Old Town": 17, "Quayside": 16, "Elm Hill": 14, "Westfield": 12, "Brickworks": 11}


def draw(draws: Draws) -> Row:
    district, bedrooms = draws.one_of(list(DISTRICTS)), draws.one_of([1, 1, 2, 2, 2, 3, 3, 4])
    size = 17 * bedrooms + draws.whole(15, 45)
    r = Row(
        district=district,
        bedrooms=bedrooms,
        size=size,
        rent=5 * round((300 + size * DISTRICTS[district]) * draws.between(0.15, 0.26)),
        walk=draws.whole(2, 35),
        free=date(2031, 5, 1) + timedelta(draws.whole(0, 120)),
        **describe(draws, says.FACTS, says.OPENINGS, says.ASIDES),
    )
    cells = [district, bedrooms, size, r.rent, r.walk, r.free.isoformat(), r.text]
    r.cells = dict(zip(COLUMNS, cells, strict=True))
    return r


def rent(r: Row) -> int:
    return r.rent


PREFERENCES = [
    Preference(
        "dog-owner",
        "text",
        "I have a dog, so I need a listing that actually says she can live there. Lowest rent.",
        says.DOGS.required(),
        lowest(rent),
    ),
    Preference(
        "dog-and-family",
        "text",
        "Two adults, a toddler and a retriever. The ad has to make clear that dogs are OK, and we "
        "can't go above £1,500 a month. As many square metres as possible.",
        says.DOGS.required(),
        where(lambda r: r.rent <= 1500),
        highest(lambda r: r.size),
    ),
    Preference(
        "wheelchair",
        "text",
        "I use a wheelchair. Going by the description, I have to be able to get in from the street "
        "and around the home without steps; if it doesn't say, assume I can't. What's the "
        "cheapest?",
        says.STEP_FREE.required(),
        lowest(rent),
    ),
    Preference(
        "mother-moving",
        "text",
        "For my mother, who can't manage stairs at all: a home described as having step-free "
        "access, with two or more bedrooms, as short a walk from the station as you can find.",
        says.STEP_FREE.required(),
        where(lambda r: r.bedrooms >= 2),
        lowest(lambda r: r.walk),
    ),
    Preference(
        "light-sleeper",
        "text",
        "Light sleeper here. Only show me somewhere that the listing describes as a quiet place to "
        "live, in whatever words. The lower the rent the better.",
        says.QUIET.required(),
        lowest(rent),
    ),
    Preference(
        "one-payment",
        "text",
        "I want the advertised rent to cover gas, electricity and water, and the ad to say so. "
        "Biggest floor area for £1,100 a month or less.",
        says.BILLS.required(),
        where(lambda r: r.rent <= 1100),
        highest(lambda r: r.size),
    ),
    Preference(
        "car-and-garden",
        "text",
        "Must-haves, both stated in the listing: our own off-street place for the car, and a "
        "garden we don't share. Cheapest that has them.",
        says.PARKING.required(),
        says.GARDEN.required(),
        lowest(rent),
    ),
    Preference(
        "asthma",
        "text negation",
        "My daughter has asthma, so throw out any listing that admits to a current damp or mould "
        "problem. Saying nothing about it is fine. Three bedrooms or more, lowest rent.",
        says.DAMP.refused(),
        where(lambda r: r.bedrooms >= 3),
        lowest(rent),
    ),
    Preference(
        "gardener",
        "text dates",
        "Our lease ends soon, so it has to be available on or before 15 June 2031. The description "
        "must mention a garden that would be ours only. Lowest rent.",
        where(lambda r: r.free <= date(2031, 6, 15)),
        says.GARDEN.required(),
        lowest(rent),
    ),
    Preference(
        "space-for-money",
        "text arithmetic",
        "Lowest rent per square metre among the homes that say they come with their own "
        "off-street parking for a car.",
        says.PARKING.required(),
        lowest(lambda r: r.rent / r.size, wrong=[rent]),
    ),
    Preference(
        "bills-compared",
        "text trade-offs",
        "Utilities would cost me £180 a month, so add that on unless the listing says the rent "
        "already covers all of them. Which two-bedroom place (exactly two) is cheapest then?",
        where(lambda r: r.bedrooms == 2),
        lowest(
            lambda r: r.rent + 180 * ("bills" not in r.facts),
            wrong=[rent, lambda r: r.rent + 180 * (not says.BILLS.mentioned(r))],
        ),
    ),
    Preference(
        "quiet-and-close",
        "text tiers",
        "Start from the homes advertised as quiet. Keep those whose walk to the station is no more "
        "than three minutes longer than the shortest among them, and give me the largest by area.",
        says.QUIET.required(),
        near_lowest(lambda r: r.walk, within=3),
        highest(lambda r: r.size),
    ),
    Preference(
        "sharers",
        "arithmetic",
        "We're students and will fill however many bedrooms there are. Lowest rent per bedroom, in "
        "Old Town or Quayside, no more than ten minutes' walk from the station.",
        where(lambda r: r.district in ("Old Town", "Quayside")),
        where(lambda r: r.walk <= 10),
        lowest(lambda r: r.rent / r.bedrooms, wrong=[rent]),
    ),
    Preference(
        "walk-or-pay",
        "trade-offs",
        "Each minute of walking to the station is worth £12 a month to me, and each square metre "
        "£8 a month. Taking the rent into account, which place in Elm Hill is the best deal?",
        where(lambda r: r.district == "Elm Hill"),
        lowest(
            lambda r: r.rent + 12 * r.walk - 8 * r.size,
            wrong=[rent, lambda r: r.rent + 12 * r.walk, lambda r: r.rent - 8 * r.size],
        ),
    ),
    Preference(
        "august",
        "dates negation",
        "It should first become available some time in August 2031, not earlier. Anywhere except "
        "Brickworks, and no one-beds. Cheapest.",
        where(lambda r: r.free.month == 8),
        where(lambda r: r.district != "Brickworks"),
        where(lambda r: r.bedrooms > 1),
        lowest(rent),
    ),
    Preference(
        "home-office",
        "requirements",
        "At least 80 m², within a quarter of an hour's walk of the station, in Quayside. Keep the "
        "rent as low as you can.",
        where(lambda r: r.size >= 80),
        where(lambda r: r.walk <= 15),
        where(lambda r: r.district == "Quayside"),
        lowest(rent),
    ),
]

TABLE = Table("rentals", 3000, "You are a letting agent.", draw, COLUMNS, PREFERENCES)
