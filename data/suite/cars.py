"""Used cars: the largest table, with tidy cells and no free text."""

from data.make_scenarios import Draws
from data.suite.oracle import (
    Preference,
    Row,
    Table,
    highest,
    in_vain,
    lowest,
    near_highest,
    near_lowest,
    prefer,
    where,
)

COLUMNS = {
    "Make": "category",
    "Body": "category",
    "Fuel": "category",
    "Gearbox": "category",
    "Colour": "category",
    "Year": "higher",
    "Odometer (km)": "lower",
    "Price (€)": "lower",
    "Litres per 100 km": "lower",
    "Seats": "number",
    "Boot (litres)": "higher",
    "Previous owners": "lower",
    "Warranty (months)": "higher",
}
BODIES = {"hatchback": 300, "saloon": 440, "estate": 560, "SUV": 500, "van": 700}  # typical boots


def draw(draws: Draws) -> Row:
    body, age = draws.one_of(list(BODIES)), draws.whole(1, 13)
    fuel = draws.one_of(["petrol", "petrol", "diesel", "hybrid"])
    thirst = {"petrol": 50, "diesel": 42, "hybrid": 32}[fuel] + BODIES[body] / 30
    km = 100 * round(age * draws.between(50, 230))
    value = (20_000 + 16 * BODIES[body]) * (1.15 if fuel == "hybrid" else 1)
    r = Row(
        make=draws.one_of(["Aldo", "Brenn", "Castor", "Dravo", "Esker", "Fulmar", "Galen"]),
        body=body,
        fuel=fuel,
        automatic=fuel == "hybrid" or draws.random() < 0.3,
        colour=draws.one_of(["black", "white", "grey", "silver", "blue", "red", "green"]),
        year=2031 - age,
        km=km,
        price=10 * round(value / (1 + age / 7 + km / 150_000) * draws.between(0.075, 0.13)),
        thirst=round(thirst * draws.between(0.85, 1.3)),  # in litres per 1,000 km
        seats=draws.one_of([5, 5, 7] if body in ("SUV", "van") else [4, 5, 5, 5]),
        boot=5 * round(BODIES[body] * draws.between(0.16, 0.24)),
        owners=1 + int(draws.random() * min(age, 8) / 2),
        warranty=draws.one_of([0, 0, 3, 6, 12, 24]),
    )
    cells = [r.make, body, fuel, "automatic" if r.automatic else "manual", r.colour, r.year, km]
    cells += [r.price, f"{r.thirst / 10}", r.seats, r.boot, r.owners, r.warranty]
    r.cells = dict(zip(COLUMNS, cells, strict=True))
    return r


def price(r: Row) -> int:
    return r.price


PREFERENCES = [
    Preference(
        "five-kids",
        "requirements",
        "We need seven seats and an automatic, 2025 or newer. What's the cheapest?",
        where(lambda r: r.seats == 7),
        where(lambda r: r.automatic),
        where(lambda r: r.year >= 2025, wrong=[lambda r: r.year > 2025]),
        lowest(price),
    ),
    Preference(
        "first-car",
        "requirements",
        "First car for my son. Budget is 8k, hard limit. Has to be a manual hatchback with some "
        "warranty, even a short one. Fewest kilometres on the clock, please.",
        where(lambda r: r.price <= 8000),
        where(lambda r: not r.automatic),
        where(lambda r: r.body == "hatchback"),
        where(lambda r: r.warranty > 0),
        lowest(lambda r: r.km),
    ),
    Preference(
        "double-bass",
        "requirements",
        "I play the double bass, so I'm after the biggest boot I can get in an estate. Up to "
        "€12,000, under 100,000 km, two previous owners at most.",
        where(lambda r: r.body == "estate"),
        where(lambda r: r.price <= 12_000),
        where(lambda r: r.km < 100_000),
        where(lambda r: r.owners <= 2),
        highest(lambda r: r.boot),
    ),
    Preference(
        "taxi",
        "requirements",
        "For taxi work the council insists on a black or silver saloon with five seats, from 2026 "
        "onwards. Which of those burns the least fuel?",
        where(lambda r: r.colour in ("black", "silver")),
        where(lambda r: r.body == "saloon"),
        where(lambda r: r.seats == 5),
        where(lambda r: r.year >= 2026),
        lowest(lambda r: r.thirst),
    ),
    Preference(
        "newest",
        "tiers",
        "With €11,000 to spend at most, I want the newest car I can get. Same year? Then the "
        "longer warranty. Still level? Lower odometer.",
        where(lambda r: r.price <= 11_000),
        highest(lambda r: r.year),
        highest(lambda r: r.warranty),
        lowest(lambda r: r.km),
    ),
    Preference(
        "frugal",
        "tiers",
        "It has to be an SUV. Fuel economy comes first, but I'd treat anything within 0.45 litres "
        "per 100 km of the most frugal SUV as just as good. Among those, the cheapest.",
        where(lambda r: r.body == "SUV"),
        near_lowest(lambda r: r.thirst, within=4.5),
        lowest(price),
    ),
    Preference(
        "dream-car",
        "tiers",
        "Ideally a 2030 hybrid for less than €9,000. If no such thing exists, any hybrid with a "
        "24-month warranty, and if there's none of those, any hybrid at all. In each case take the "
        "cheapest.",
        in_vain(lambda r: r.fuel == "hybrid" and r.year == 2030 and r.price < 9000),
        prefer(lambda r: r.fuel == "hybrid" and r.warranty == 24),
        lowest(price),
    ),
    Preference(
        "load-space",
        "tiers",
        "Shortlist the diesels whose boot is within 5% of the biggest diesel's. From the "
        "shortlist keep those with the fewest previous owners, and of them buy the cheapest.",
        where(lambda r: r.fuel == "diesel"),
        near_highest(lambda r: r.boot, percent=5),
        lowest(lambda r: r.owners),
        lowest(price),
    ),
    Preference(
        "wear",
        "trade-offs",
        "My rule of thumb: every 10,000 km on the odometer is as bad as another €600 on the price, "
        "and every year of age as bad as €300. Best estate by that rule?",
        where(lambda r: r.body == "estate"),
        lowest(
            lambda r: 100 * r.price + 6 * r.km - 30_000 * r.year,
            wrong=[price, lambda r: 100 * r.price + 6 * r.km],
        ),
    ),
    Preference(
        "peace-of-mind",
        "trade-offs",
        "I value warranty at €80 a month, but only the first twelve months of it. An automatic is "
        "worth €1,000 more to me than a manual. Net of those, which car from 2027 or later has the "
        "lowest price?",
        where(lambda r: r.year >= 2027),
        lowest(
            lambda r: r.price - 80 * min(r.warranty, 12) - 1000 * r.automatic,
            wrong=[price, lambda r: r.price - 80 * r.warranty - 1000 * r.automatic],
        ),
    ),
    Preference(
        "scorecard",
        "trade-offs",
        "Score each car like this: a point for every 10 litres of boot, minus a point for every "
        "€200 of price, minus five points per previous owner. Fractions count. No vans. Top score "
        "wins.",
        where(lambda r: r.body != "van"),
        highest(
            lambda r: 20 * r.boot - r.price - 1000 * r.owners,
            wrong=[lambda r: 20 * r.boot - r.price],
        ),
    ),
    Preference(
        "running-costs",
        "arithmetic",
        "I'll drive 100,000 km in this car, with fuel of any kind at €1.80 a litre. Which one with "
        "under 80,000 km on it is cheapest for purchase and fuel combined?",
        where(lambda r: r.km < 80_000),
        lowest(lambda r: r.price + 180 * r.thirst, wrong=[price, lambda r: r.thirst]),
    ),
    Preference(
        "life-left",
        "arithmetic",
        "Assume every car dies at 250,000 km, and ignore any already there. I want the automatic "
        "with the lowest price per kilometre it has left.",
        where(lambda r: r.automatic),
        lowest(lambda r: r.price / max(250_000 - r.km, 1), wrong=[price]),
    ),
    Preference(
        "gently-used",
        "arithmetic",
        "Taking a car's age as 2031 minus its year, I only want one that has averaged less than "
        "7,000 km a year. Cheapest SUV like that.",
        where(lambda r: r.km < 7000 * (2031 - r.year)),
        where(lambda r: r.body == "SUV"),
        lowest(price),
    ),
    Preference(
        "clean-air-zone",
        "negation",
        "Diesels are banned where I live, apart from those from 2027 on. I don't want white, grey "
        "or silver, and I wouldn't touch anything with 60,000 km or more. Cheapest van, please.",
        where(lambda r: r.fuel != "diesel" or r.year >= 2027, wrong=[lambda r: r.fuel != "diesel"]),
        where(lambda r: r.colour not in ("white", "grey", "silver")),
        where(lambda r: r.km < 60_000 and r.body == "van"),
        lowest(price),
    ),
    Preference(
        "not-both",
        "negation",
        "I can live with more than 120,000 km, and I can live with no warranty, but not both in "
        "the same car. Any make other than Brenn or Galen. It mustn't be a hatchback. Lowest "
        "price.",
        where(
            lambda r: not (r.km > 120_000 and r.warranty == 0),
            wrong=[lambda r: r.km <= 120_000 and r.warranty > 0],
        ),
        where(lambda r: r.make not in ("Brenn", "Galen")),
        where(lambda r: r.body != "hatchback"),
        lowest(price),
    ),
]

TABLE = Table("cars", 5000, "You help people buy a used car.", draw, COLUMNS, PREFERENCES)
