"""Laptops, as if pasted together from several shops: mixed units, spellings and gaps."""

from data.make_scenarios import Draws
from data.suite.oracle import (
    Preference,
    Row,
    Table,
    first_number,
    highest,
    lowest,
    near_lowest,
    where,
)

COLUMNS = {
    "Brand": "category",
    "Price": "lower",
    "Memory": "higher",
    "Storage": "higher",
    "Screen": "number",
    "Weight": "lower",
    "Battery life": "higher",
    "Rating": "higher",
    "Reviews": "higher",
    "Condition": "category",
    "In stock": "higher",
}
UNPRICED = 10**6  # worse than any price


def draw(draws: Draws) -> Row:
    memory, storage = draws.one_of([8, 8, 16, 16, 32, 64]), draws.one_of([256, 512, 1024, 2048])
    screen = draws.one_of([13.3, 14, 15.6, 16, 17.3])
    condition = draws.one_of(["New", "New", "Refurbished", "Open box"])
    price = (500 + 14 * memory + storage / 5) * (1 if condition == "New" else 0.85)
    r = Row(
        brand=draws.one_of(["Arvo", "Belmark", "Corvid", "Dunlin", "Elara", "Fennec"]),
        price=UNPRICED if draws.random() < 0.04 else round(price * draws.between(0.7, 1.7)),
        memory=memory,
        storage=storage,
        screen=screen,
        grams=10 * round((screen - 6) * draws.between(12, 22)),
        battery=0 if draws.random() < 0.08 else 30 * draws.whole(10, 40),  # in minutes
        rating=draws.whole(31, 49),  # in tenths
        reviews=draws.whole(3, 60) * draws.whole(1, 60),
        condition=condition,
        stocked=draws.random() < 0.7,
    )
    hours, rest = divmod(r.battery, 60)
    prices = [f"${r.price:,}", f"${r.price:,}.00", f"{r.price}", f"USD {r.price}"]
    lives = [f"{r.battery / 60:g} hours", f"{hours}h {rest:02}m", f"{r.battery} min"]
    size = (storage // 1024, "TB") if storage > 512 else (storage, "GB")
    spellings = [
        [r.brand, r.brand, r.brand.upper(), r.brand.lower()],
        ["Call for price", "TBA"] if r.price == UNPRICED else prices,
        [f"{memory} GB", f"{memory}GB", f"{memory} gb"],
        ["{} {}".format(*size), "{}{}".format(*size)],
        [f'{screen}"', f"{screen} in", f"{screen} inch"],
        [f"{r.grams / 1000:g} kg", f"{r.grams / 1000:g}kg", f"{r.grams} g"],
        lives if r.battery else ["", "n/a", "-"],
        [f"{r.rating / 10}", f"{r.rating / 10}/5", f"{r.rating / 10} out of 5"],
        [f"{r.reviews}", f"{r.reviews:,}", f"{r.reviews:,} reviews"],
        [condition, condition, condition.lower()],
        ["Yes", "yes", "Y", "TRUE"] if r.stocked else ["No", "no", "N", "FALSE"],
    ]
    r.cells = dict(zip(COLUMNS, map(draws.one_of, spellings), strict=True))
    return r


def price(r: Row) -> int:
    return r.price


cheapest = lowest(price, wrong=[first_number("Price")])
in_stock = where(lambda r: r.stocked)

PREFERENCES = [
    Preference(
        "photo-library",
        "untidy",
        "I need a terabyte of storage or more, and it has to be in stock. Lowest listed price.",
        where(lambda r: r.storage >= 1024, wrong=[lambda r: first_number("Storage")(r) >= 1000]),
        in_stock,
        cheapest,
    ),
    Preference(
        "backpack",
        "untidy",
        "The lightest one you can find with 32 GB of memory or more.",
        where(lambda r: r.memory >= 32),
        lowest(lambda r: r.grams, wrong=[first_number("Weight")]),
    ),
    Preference(
        "long-haul",
        "untidy",
        "Longest stated battery life, for a listed price of no more than $900.",
        where(lambda r: r.price <= 900, wrong=[lambda r: first_number("Price")(r) <= 900]),
        highest(lambda r: r.battery, wrong=[first_number("Battery life")]),
    ),
    Preference(
        "commuter",
        "untidy requirements",
        "Under a kilo and a half, with at least twelve hours of battery. If the battery life or "
        "the price isn't given, forget it. Cheapest of what's left.",
        where(lambda r: r.grams < 1500, wrong=[lambda r: first_number("Weight")(r) < 1.5]),
        where(lambda r: r.battery >= 720, wrong=[lambda r: first_number("Battery life")(r) >= 12]),
        cheapest,
    ),
    Preference(
        "crowd-tested",
        "untidy",
        "I only trust a rating that rests on a thousand reviews or more. Which of those laptops is "
        "rated highest?",
        where(lambda r: r.reviews >= 1000, wrong=[lambda r: first_number("Reviews")(r) >= 1000]),
        highest(lambda r: r.rating),
    ),
    Preference(
        "office-standard",
        "untidy",
        "Our IT department only supports Corvid. I want the one with the lowest listed price that "
        "they can ship now, i.e. in stock.",
        where(lambda r: r.brand == "Corvid", wrong=[lambda r: r.cells["Brand"] == "Corvid"]),
        where(lambda r: r.stocked, wrong=[lambda r: r.cells["In stock"].lower() == "yes"]),
        cheapest,
    ),
    Preference(
        "benefit-of-doubt",
        "untidy negation",
        "Rule out anything whose battery life is stated as less than 15 hours. Where it's not "
        "stated I'll take my chances, so keep those in. Then the lowest listed price with at least "
        "16 GB of memory.",
        where(lambda r: not 0 < r.battery < 900, wrong=[lambda r: r.battery >= 900]),
        where(lambda r: r.memory >= 16),
        cheapest,
    ),
    Preference(
        "big-screen",
        "requirements untidy",
        "New only, screen of 16 inches or bigger, rated at least 4 out of 5. As light as possible.",
        where(lambda r: r.condition == "New"),
        where(lambda r: r.screen >= 16),
        where(lambda r: r.rating >= 40),
        lowest(lambda r: r.grams),
    ),
    Preference(
        "grant-money",
        "requirements untidy",
        "The grant covers a laptop listed between $1,200 and $1,500, and it must be in stock. Get "
        "me the one with the most reviews.",
        where(lambda r: 1200 <= r.price <= 1500, wrong=[lambda r: r.price <= 1500]),
        in_stock,
        highest(lambda r: r.reviews),
    ),
    Preference(
        "workstation",
        "tiers untidy",
        "Most memory, full stop. Between equals, most storage. Between equals again, the lighter.",
        highest(lambda r: r.memory),
        highest(lambda r: r.storage, wrong=[first_number("Storage")]),
        lowest(lambda r: r.grams),
    ),
    Preference(
        "near-cheapest",
        "tiers untidy",
        "Look only at laptops that are in stock and show a price. Anything up to 20% dearer than "
        "the cheapest of them is fine by me; from those, choose the longest stated battery life.",
        in_stock,
        near_lowest(price, percent=20),
        highest(lambda r: r.battery),
    ),
    Preference(
        "sore-shoulder",
        "trade-offs untidy",
        "I'd happily pay $50 more for every 100 grams less. It needs 16 GB of memory or more and a "
        "listed price. Which is the best buy for me?",
        where(lambda r: r.memory >= 16),
        lowest(lambda r: 2 * r.price + r.grams, wrong=[price, lambda r: r.grams]),
    ),
    Preference(
        "hour-by-hour",
        "trade-offs untidy",
        "An hour of battery is worth $40 to me, and being new rather than refurbished or open box "
        "is worth $150. Set those against the price. Skip any with no price or no battery figure.",
        lowest(
            lambda r: (not r.battery, 3 * r.price - 2 * r.battery - 450 * (r.condition == "New")),
            wrong=[price, lambda r: 3 * r.price - 2 * r.battery],
        ),
    ),
    Preference(
        "storage-value",
        "arithmetic untidy",
        "Fewest dollars per gigabyte of storage, among laptops with a listed price and a screen "
        "no bigger than 14 inches.",
        where(lambda r: r.screen <= 14),
        lowest(
            lambda r: r.price / r.storage,
            wrong=[price],
            fair=[lambda r: r.price / (r.storage if r.storage < 1024 else r.storage / 1.024)],
        ),
    ),
    Preference(
        "second-hand",
        "negation untidy",
        "No refurbished machines, except from Elara, who do it properly. Open box is fine. Nothing "
        "with only 8 GB of memory. Lowest listed price.",
        where(
            lambda r: r.condition != "Refurbished" or r.brand == "Elara",
            wrong=[lambda r: r.condition != "Refurbished"],
        ),
        where(lambda r: r.memory > 8),
        cheapest,
    ),
    Preference(
        "not-those",
        "negation untidy",
        "Neither Arvo nor Dunlin, and not one that's out of stock. I don't want a 13.3-inch screen "
        "either. Of the rest, whichever weighs least.",
        where(
            lambda r: r.brand not in ("Arvo", "Dunlin"),
            wrong=[lambda r: r.cells["Brand"] not in ("Arvo", "Dunlin")],
        ),
        in_stock,
        where(lambda r: r.screen != 13.3),
        lowest(lambda r: r.grams),
    ),
]

TABLE = Table("laptops", 400, "You help people buy a laptop.", draw, COLUMNS, PREFERENCES)
