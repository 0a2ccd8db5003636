"""Phone plans: a table small enough for one prompt, where most answers take arithmetic."""

from data.make_scenarios import Draws
from data.suite.oracle import Preference, Row, Table, highest, lowest, near_lowest, prefer, where

COLUMNS = {
    "Network": "category",
    "Monthly fee (€)": "lower",
    "Setup fee (€)": "lower",
    "Data included (GB)": "higher",
    "Extra data (€ per GB)": "lower",
    "Minimum term (months)": "lower",
    "Roaming (€ per day)": "lower",
    "Coverage (%)": "higher",
    "5G": "higher",
}


def draw(draws: Draws) -> Row:
    data = draws.one_of([2, 5, 8, 10, 15, 20, 30, 40, 60, 80])
    r = Row(
        network=draws.one_of(["Brightline", "Kestrel", "Nuvo", "Tandem"]),
        fee=round(20 * (7 + data / 5) * draws.between(0.7, 1.6)) * 5,  # in cents
        setup=draws.one_of([0, 0, 10, 25, 40, 60, 90]),
        data=data,
        extra=draws.one_of([50, 100, 150, 200, 300]),
        term=draws.one_of([1, 1, 6, 12, 24]),
        roaming=draws.one_of([0, 1, 2, 3, 5]),
        coverage=draws.whole(88, 99),
        fast=draws.random() < 0.5,
    )
    cells = [r.network, f"{r.fee / 100:.2f}", r.setup, r.data, f"{r.extra / 100:.2f}", r.term]
    cells += [r.roaming, r.coverage, "yes" if r.fast else "no"]
    r.cells = dict(zip(COLUMNS, cells, strict=True))
    return r


def fee(r: Row) -> int:
    return r.fee


PREFERENCES = [
    Preference(
        "streamer",
        "requirements",
        "I need 5G and at least 20 GB included. What's the lowest monthly fee I can get that for?",
        where(lambda r: r.fast),
        where(lambda r: r.data >= 20),
        lowest(fee),
    ),
    Preference(
        "allowance",
        "requirements",
        "As much included data as possible, please, with a monthly fee of €20 tops and a minimum "
        "term of no more than a year.",
        where(lambda r: r.fee <= 2000),
        where(lambda r: r.term <= 12),
        highest(lambda r: r.data),
    ),
    Preference(
        "village",
        "requirements",
        "My dad lives out in the sticks, so coverage has to be 94% or better. He barely uses data. "
        "Smallest monthly fee wins.",
        where(lambda r: r.coverage >= 94, wrong=[lambda r: r.coverage > 94]),
        lowest(fee),
    ),
    Preference(
        "first-year",
        "arithmetic",
        "Which plan with 10 GB or more costs least over the first twelve months, setup fee "
        "included? I won't go over my data or travel, and I don't care how long the term is.",
        where(lambda r: r.data >= 10),
        lowest(lambda r: 12 * r.fee + 100 * r.setup, wrong=[fee]),
    ),
    Preference(
        "steady-use",
        "arithmetic",
        "I get through 25 GB every month and I'm happy to pay for extra data beyond the allowance. "
        "Find the lowest monthly bill for that usage. Ignore one-off fees.",
        lowest(
            lambda r: r.fee + r.extra * max(0, 25 - r.data),
            wrong=[fee, lambda r: (r.data < 25, r.fee)],
        ),
    ),
    Preference(
        "per-gigabyte",
        "arithmetic",
        "Best value, by which I mean the monthly fee divided by the gigabytes included. I refuse "
        "to sign up for 24 months, though.",
        where(lambda r: r.term < 24),
        lowest(lambda r: r.fee / r.data, wrong=[fee]),
    ),
    Preference(
        "abroad",
        "arithmetic",
        "I'm abroad six days a month and pay roaming on each of them. I need 15 GB included at the "
        "very least. Keep the monthly fee plus roaming as low as it will go.",
        where(lambda r: r.data >= 15),
        lowest(lambda r: r.fee + 600 * r.roaming, wrong=[fee]),
    ),
    Preference(
        "commitment",
        "arithmetic",
        "I want the smallest total that I'm committed to on the day I sign: the setup fee plus the "
        "monthly fee for the whole minimum term. It has to have 5G.",
        where(lambda r: r.fast),
        lowest(lambda r: 100 * r.setup + r.term * r.fee, wrong=[fee]),
    ),
    Preference(
        "signal",
        "tiers",
        "Coverage is everything. If several plans share the best coverage, give me whichever of "
        "them has the lowest monthly fee.",
        highest(lambda r: r.coverage),
        lowest(fee),
    ),
    Preference(
        "little-more",
        "tiers",
        "Find the lowest monthly fee on the list. I'd pay up to €4 a month more than that, and "
        "within that range I want the most included data.",
        near_lowest(fee, within=400),
        highest(lambda r: r.data),
    ),
    Preference(
        "no-strings",
        "tiers",
        "In order of importance: shortest minimum term, then lowest setup fee, then most data "
        "included. A later point only counts when the earlier ones are level.",
        lowest(lambda r: r.term),
        lowest(lambda r: r.setup),
        highest(lambda r: r.data),
    ),
    Preference(
        "free-roaming",
        "tiers",
        "Any plan with free roaming beats any plan without. After that it's just the lowest "
        "monthly fee.",
        prefer(lambda r: r.roaming == 0),
        lowest(fee),
    ),
    Preference(
        "worth-of-data",
        "trade-offs",
        "Each included gigabyte is worth 30 cents a month to me, up to 40 GB; beyond that it's "
        "worth nothing. Which plan leaves me best off after its monthly fee? Nothing else matters.",
        highest(lambda r: 30 * min(r.data, 40) - r.fee, wrong=[lambda r: 30 * r.data - r.fee]),
    ),
    Preference(
        "worth-of-5g",
        "trade-offs",
        "I'd pay €5 a month extra for 5G, and 50 cents a month for each percentage point of "
        "coverage. Weigh those against the monthly fee and pick the best deal.",
        lowest(lambda r: r.fee - 500 * r.fast - 50 * r.coverage, wrong=[fee]),
    ),
    Preference(
        "burned-before",
        "negation",
        "Anyone but Kestrel or Nuvo, and nothing with less than 8 GB. Lowest monthly fee.",
        where(lambda r: r.network not in ("Kestrel", "Nuvo")),
        where(lambda r: r.data >= 8),
        lowest(fee),
    ),
    Preference(
        "setup-grudge",
        "negation",
        "I won't pay a setup fee unless the plan includes 30 GB or more. Of the plans that leaves, "
        "I'd like the one with the lowest monthly fee that has 5G.",
        where(lambda r: r.setup == 0 or r.data >= 30, wrong=[lambda r: r.setup == 0]),
        where(lambda r: r.fast),
        lowest(fee),
    ),
]

TABLE = Table("plans", 50, "You advise people on phone plans.", draw, COLUMNS, PREFERENCES)
