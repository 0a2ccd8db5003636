"""A fortnight of flights on one route: dates, times, overnight arrivals and fees."""

from datetime import datetime, time, timedelta

from data.make_scenarios import Draws
from data.suite.oracle import Preference, Row, Table, highest, lowest, near_lowest, prefer, where

COLUMNS = {
    "Airline": "category",
    "Departs": "date",
    "Arrives (same time zone)": "date",
    "Lands at": "category",
    "Stops": "lower",
    "Fare ($)": "lower",
    "Fee per checked bag ($)": "lower",
    "Legroom (in)": "higher",
    "CO2 (kg)": "lower",
    "On time (%)": "higher",
    "Refundable": "higher",
}


def draw(draws: Draws) -> Row:
    stops, refundable = draws.one_of([0, 1, 1, 2]), draws.random() < 0.3
    day, minute = int(14 * draws.random()), 5 * draws.whole(60, 287)
    r = Row(
        airline=draws.one_of(["Altair", "Bluewing", "Cirro", "Meridian", "Skylark"]),
        departs=datetime(2031, 3, 10) + timedelta(days=day, minutes=minute),
        minutes=5 * (draws.whole(38, 50) + stops * draws.whole(12, 40)),
        airport=draws.one_of(["Central", "Central", "Northfield", "Lakeside"]),
        stops=stops,
        fare=round((330 - 45 * stops + 50 * refundable) * draws.between(0.5, 1.7)),
        bag=draws.one_of([0, 25, 35, 45, 60, 75]),
        legroom=draws.whole(28, 35),
        co2=draws.whole(150, 290) + 30 * stops,
        punctual=draws.whole(58, 96),
        refundable=refundable,
    )
    r.arrives = r.departs + timedelta(minutes=r.minutes)
    times = [f"{t:%a} {t.day} {t:%b %Y %H:%M}" for t in (r.departs, r.arrives)]
    cells = [r.airline, *times, r.airport, stops, r.fare, r.bag, r.legroom, r.co2, r.punctual]
    r.cells = dict(zip(COLUMNS, [*cells, "yes" if refundable else "no"], strict=True))
    return r


def fare(r: Row) -> int:
    return r.fare


PREFERENCES = [
    Preference(
        "wedding",
        "dates",
        "The wedding is on Saturday 15 March and I must have landed by 11 that morning. I can't "
        "leave before Friday the 14th. Lowest fare.",
        where(
            lambda r: r.arrives <= datetime(2031, 3, 15, 11),
            wrong=[lambda r: r.departs <= datetime(2031, 3, 15, 11)],
        ),
        where(lambda r: r.departs.day >= 14),
        lowest(fare),
    ),
    Preference(
        "friday-evening",
        "dates",
        "Either Friday works, as long as it takes off at 5 pm or later that day. Cheapest fare.",
        where(lambda r: r.departs.weekday() == 4),
        where(lambda r: r.departs.hour >= 17, wrong=[lambda r: r.departs.hour >= 5]),
        lowest(fare),
    ),
    Preference(
        "last-moment",
        "dates",
        "I want to leave as late as I possibly can and still be on the ground at Central by 9 am "
        "on Thursday 20 March.",
        where(lambda r: r.airport == "Central"),
        where(
            lambda r: r.arrives <= datetime(2031, 3, 20, 9),
            wrong=[lambda r: r.departs <= datetime(2031, 3, 20, 9)],
        ),
        highest(lambda r: r.departs - datetime.min),
    ),
    Preference(
        "rush-home",
        "dates",
        "My shift ends on 17 March, and the earliest departure I could make is 2:30 that "
        "afternoon. Get me there as early as possible, at any airport and any price.",
        where(lambda r: r.departs >= datetime(2031, 3, 17, 14, 30)),
        lowest(lambda r: r.arrives, wrong=[lambda r: r.departs]),
    ),
    Preference(
        "same-day",
        "dates negation",
        "I'd like to leave in the evening, 18:00 or after, but not on anything that lands on a "
        "later date than it took off. What's the lowest fare?",
        where(lambda r: r.departs.hour >= 18),
        where(lambda r: r.arrives.date() == r.departs.date()),
        lowest(fare),
    ),
    Preference(
        "small-hours",
        "dates negation",
        "Nobody can pick me up at night, so no landing between 10 pm and 7 am. No weekend "
        "departures either (Saturday or Sunday). Otherwise just the lowest fare.",
        where(
            lambda r: time(7) < r.arrives.time() < time(22),
            wrong=[lambda r: r.arrives.time() < time(22)],
            fair=[lambda r: time(7) <= r.arrives.time() <= time(22)],
        ),
        where(lambda r: r.departs.weekday() < 5),
        lowest(fare),
    ),
    Preference(
        "short-trip",
        "dates arithmetic",
        "Shortest time from takeoff to final landing, with a fare below $160.",
        where(lambda r: r.fare < 160),
        lowest(lambda r: r.minutes, wrong=[lambda r: r.arrives.hour - r.departs.hour]),
    ),
    Preference(
        "family-bags",
        "arithmetic",
        "Two of us are flying, with three checked bags between us. Nonstop only. Which flight is "
        "cheapest for the lot?",
        where(lambda r: r.stops == 0),
        lowest(lambda r: 2 * r.fare + 3 * r.bag, wrong=[fare]),
    ),
    Preference(
        "door-to-door",
        "arithmetic",
        "The taxi into town is $15 from Central, $45 from Lakeside and $70 from Northfield. I have "
        "one bag to check. Minimise fare, bag and taxi together.",
        lowest(
            lambda r: r.fare + r.bag + {"Central": 15, "Lakeside": 45, "Northfield": 70}[r.airport],
            wrong=[fare, lambda r: r.fare + r.bag],
        ),
    ),
    Preference(
        "billable",
        "trade-offs dates",
        "Every hour between departure and arrival costs me $30 in lost work, pro rata. Hand "
        "luggage only. Which flight is cheapest once you add that to the fare?",
        lowest(lambda r: 2 * r.fare + r.minutes, wrong=[fare, lambda r: r.minutes]),
    ),
    Preference(
        "long-legs",
        "trade-offs",
        "I'd pay $15 for each extra inch of legroom and $40 to avoid each stop. Given that, and "
        "the fare, what should I book?",
        lowest(
            lambda r: r.fare - 15 * r.legroom + 40 * r.stops,
            wrong=[fare, lambda r: r.fare - 15 * r.legroom, lambda r: r.fare + 40 * r.stops],
        ),
    ),
    Preference(
        "carbon-price",
        "trade-offs",
        "Company policy: tickets must be refundable, and we compare them on fare plus 50 cents per "
        "kilo of CO2. Lowest wins.",
        where(lambda r: r.refundable),
        lowest(lambda r: 2 * r.fare + r.co2, wrong=[fare, lambda r: r.co2]),
    ),
    Preference(
        "reliable",
        "requirements",
        "Looking for the lowest emissions. One stop at most, on time at least 85% of the time, and "
        "the fare can't go above $250.",
        where(lambda r: r.stops <= 1 and r.punctual >= 85),
        where(lambda r: r.fare <= 250),
        lowest(lambda r: r.co2),
    ),
    Preference(
        "loyalty",
        "tiers",
        "I'd always take Meridian over any other airline. Next comes having the fewest stops, then "
        "the most legroom, and only then the lowest fare.",
        prefer(lambda r: r.airline == "Meridian"),
        lowest(lambda r: r.stops),
        highest(lambda r: r.legroom),
        lowest(fare),
    ),
    Preference(
        "thirty-dollars",
        "tiers",
        "Nonstop is a must. Fares within $30 of the cheapest nonstop count as equal, and among "
        "them I want the best on-time record.",
        where(lambda r: r.stops == 0),
        near_lowest(fare, within=30),
        highest(lambda r: r.punctual),
    ),
    Preference(
        "never-again",
        "negation",
        "Never Skylark. And don't send me to Northfield unless the flight is nonstop. Lowest fare "
        "that's refundable.",
        where(lambda r: r.airline != "Skylark"),
        where(
            lambda r: r.airport != "Northfield" or r.stops == 0,
            wrong=[lambda r: r.airport != "Northfield"],
        ),
        where(lambda r: r.refundable),
        lowest(fare),
    ),
]

TABLE = Table("flights", 900, "You are a travel agent.", draw, COLUMNS, PREFERENCES)
