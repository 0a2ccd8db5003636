"""Recipes: what a diet rules out follows from the ingredients, whose names can mislead."""

import re

from data.make_scenarios import Draws
from data.suite.oracle import (
    Preference,
    Row,
    Step,
    Table,
    first_number,
    highest,
    lowest,
    near_highest,
    where,
)

COLUMNS = {
    "Dish": "text",
    "Ingredients": "text",
    "Prep": "lower",
    "Cooking": "lower",
    "Serves": "number",
    "Total cost (£)": "lower",
    "Calories per serving": "lower",
    "Protein per serving (g)": "higher",
    "Rating": "higher",
}
GROUPS = {
    "meat": "chicken, chorizo, pancetta, lamb, beef shin, venison, duck",
    "fish": "haddock, mackerel, salmon, monkfish, anchovies",
    "shellfish": "prawns, mussels, scallops, crab",
    "dairy": "paneer, halloumi, ghee, feta, Greek yoghurt, crème fraîche, butter, mascarpone",
    "nuts": "almonds, cashews, pistachios, walnuts, pecans, hazelnuts",
}
MAINS = [
    *", ".join(GROUPS[group] for group in ("meat", "fish", "shellfish")).split(", "),
    *["paneer", "halloumi", "tofu", "chickpeas", "butter beans", "kidney beans", "lentils"] * 2,
]
VEGETABLES = "beef tomatoes, oyster mushrooms, butternut squash, lamb's lettuce, spinach, leeks, "
VEGETABLES += "chestnut mushrooms, butterhead lettuce, fennel, peppers"
EXTRAS = f"{GROUPS['nuts']}, ghee, feta, Greek yoghurt, crème fraîche, butter, mascarpone, "
EXTRAS += "coconut milk, oat milk, nutmeg, pancetta, anchovies, capers, olives, lemon, parsley"


def draw(draws: Draws) -> Row:
    main, vegetable = draws.one_of(MAINS), draws.one_of(VEGETABLES.split(", "))
    extras = [draws.one_of(EXTRAS.split(", ")) for _ in range(2)]
    base = draws.one_of(["rice", "potatoes", "couscous", "barley", "polenta"])
    seasoning = draws.one_of(["garlic", "onion", "ginger", "thyme", "cumin"])
    items = list(dict.fromkeys([main, vegetable, base, *extras, seasoning]))
    serves = draws.one_of([2, 2, 4, 4, 6, 8])
    r = Row(
        has={group for group, names in GROUPS.items() if set(items) & set(names.split(", "))},
        prep=5 * draws.whole(1, 8),
        cook=draws.one_of([10, 15, 20, 25, 30, 35, 40, 45, 50, 60, 75, 90, 120, 150]),
        serves=serves,
        cost=round((200 + 170 * serves) * draws.between(0.6, 1.8)),  # in pence
        calories=draws.whole(280, 850),
        protein=draws.whole(12, 52),
        rating=draws.whole(32, 49),  # in tenths
    )
    style = draws.one_of(["Baked", "Braised", "Spiced", "One-pan", "Smoky", "Sunday", "Herbed"])
    cells = [f"{style} {main} with {base}", ", ".join(items), span(draws, r.prep)]
    cells += [span(draws, r.cook), serves, f"{r.cost / 100:.2f}", r.calories, r.protein]
    r.cells = dict(zip(COLUMNS, [*cells, f"{r.rating / 10}"], strict=True))
    return r


def span(draws: Draws, minutes: int) -> str:
    hours, rest = divmod(minutes, 60)
    if not hours:
        return draws.one_of([f"{minutes} min", f"{minutes} mins", f"{minutes} minutes"])
    mixed = f"{hours} hr {rest} min" if rest else f"{hours} hr"
    return draws.one_of([mixed, f"{minutes / 60:g} h", f"{minutes} min"])


def without(groups: str, keywords: str) -> Step:
    return where(
        lambda r: r.has.isdisjoint(groups.split()),
        wrong=[lambda r: not re.search(keywords, r.cells["Ingredients"])],
    )


def containing(groups: str, keywords: str) -> Step:
    return where(
        lambda r: not r.has.isdisjoint(groups.split()),
        wrong=[lambda r: re.search(keywords, r.cells["Ingredients"])],
    )


def cost(r: Row) -> int:
    return r.cost


def time(r: Row) -> int:
    return r.prep + r.cook


def time_misread(r: Row) -> float:
    return r.prep + first_number("Cooking")(r)


PREFERENCES = [
    Preference(
        "vegetarian",
        "text negation",
        "My guest eats no meat, fish or shellfish; dairy is fine. Which of the dishes she can eat "
        "has the most protein per serving?",
        without("meat fish shellfish", "chicken|beef|lamb|duck|fish|salmon|prawn|oyster|crab"),
        highest(lambda r: r.protein),
    ),
    Preference(
        "nut-allergy",
        "text negation",
        "Tree nut allergy in the house, so no nuts at all (coconut's OK). Needs to serve six or "
        "more. Lowest total cost.",
        without("nuts", "nut"),
        where(lambda r: r.serves >= 6),
        lowest(cost),
    ),
    Preference(
        "dairy-free",
        "text negation",
        "I've had to give up anything made from animal milk. What's the lowest-calorie recipe I "
        "can still make as written?",
        without("dairy", "milk|butter|cheese|cream|yoghurt"),
        lowest(lambda r: r.calories),
    ),
    Preference(
        "shellfish-night",
        "text",
        "I fancy something with shellfish in it. Cheapest in total, please.",
        containing("shellfish", "shellfish|prawn|oyster|crab"),
        lowest(cost),
    ),
    Preference(
        "vegan-crowd",
        "text arithmetic",
        "Fully vegan, going by the ingredients listed, and as cheap per serving as possible.",
        without("meat fish shellfish dairy", "chicken|beef|lamb|fish|prawn|milk|butter|cheese"),
        lowest(lambda r: r.cost / r.serves, wrong=[cost]),
    ),
    Preference(
        "weeknight",
        "untidy arithmetic",
        "I've got 40 minutes at most for prep and cooking together. Most protein per serving.",
        where(
            lambda r: time(r) <= 40, wrong=[lambda r: time_misread(r) <= 40, lambda r: r.cook <= 40]
        ),
        highest(lambda r: r.protein),
    ),
    Preference(
        "slow-sunday",
        "untidy",
        "I want something that cooks for an hour and a half or longer while we're out for a walk, "
        "not counting prep. Of those, the one with the fewest calories.",
        where(lambda r: r.cook >= 90, wrong=[lambda r: first_number("Cooking")(r) >= 90]),
        lowest(lambda r: r.calories),
    ),
    Preference(
        "quickest",
        "untidy arithmetic",
        "What gets to the table fastest, prep plus cooking, among recipes rated 4.5 and up?",
        where(lambda r: r.rating >= 45),
        lowest(time, wrong=[time_misread]),
    ),
    Preference(
        "lean",
        "arithmetic",
        "Highest ratio of protein to calories, as long as the whole dish costs under £10.",
        where(lambda r: r.cost < 1000),
        highest(lambda r: r.protein / r.calories, wrong=[lambda r: r.protein]),
    ),
    Preference(
        "training",
        "requirements",
        "Per serving I need 35 g of protein minimum and 550 calories maximum, and it should serve "
        "exactly four. Then just the lowest total cost.",
        where(lambda r: r.protein >= 35),
        where(lambda r: r.calories <= 550),
        where(lambda r: r.serves == 4),
        lowest(cost),
    ),
    Preference(
        "date-night",
        "requirements",
        "The best-rated dish that serves just two and costs £6 or less in all. If a couple of them "
        "share the top rating, either will do.",
        where(lambda r: r.serves == 2),
        where(lambda r: r.cost <= 600),
        highest(lambda r: r.rating),
        tied=2,
    ),
    Preference(
        "good-enough",
        "tiers",
        "Ratings within a quarter of a point of the top one are all the same to me. Out of those "
        "recipes I'd like the least prep, and if that's level, the lowest total cost.",
        near_highest(lambda r: r.rating, within=2.5),
        lowest(lambda r: r.prep),
        lowest(cost),
    ),
    Preference(
        "big-table",
        "tiers",
        "Feeding as many people as possible comes first. Rating only breaks ties on that, and "
        "fewer calories only breaks ties on rating.",
        highest(lambda r: r.serves),
        highest(lambda r: r.rating),
        lowest(lambda r: r.calories),
    ),
    Preference(
        "my-time",
        "trade-offs",
        "I put my own time at £12 an hour, but only prep counts, since the oven does the rest. For "
        "a dish that serves at least four, what's cheapest with my time added to the total cost?",
        where(lambda r: r.serves >= 4),
        lowest(lambda r: r.cost + 20 * r.prep, wrong=[cost, lambda r: r.cost + 20 * time(r)]),
    ),
    Preference(
        "protein-price",
        "trade-offs",
        "I'll accept 20 more calories for every extra gram of protein, and no more than that. By "
        "that exchange rate, which serving comes out on top?",
        highest(lambda r: 20 * r.protein - r.calories, wrong=[lambda r: -r.calories]),
    ),
    Preference(
        "treat",
        "negation",
        "Nothing over 500 calories a serving, unless it's rated 4.7 or higher, in which case who's "
        "counting. No recipes for just two. Lowest total cost.",
        where(lambda r: r.calories <= 500 or r.rating >= 47, wrong=[lambda r: r.calories <= 500]),
        where(lambda r: r.serves != 2),
        lowest(cost),
    ),
]

TABLE = Table("recipes", 250, "You help people decide what to cook.", draw, COLUMNS, PREFERENCES)
