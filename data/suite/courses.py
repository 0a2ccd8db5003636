"""Adult classes: dates, weekdays, and clock times written in two ways."""

from datetime import date, timedelta

from data.make_scenarios import Draws
from data.suite.oracle import (
    Preference,
    Row,
    Table,
    first_number,
    highest,
    in_vain,
    lowest,
    near_lowest,
    prefer,
    where,
)

COLUMNS = {
    "Subject": "category",
    "Level": "category",
    "Venue": "category",
    "First class": "date",
    "Every": "category",
    "From": "time",
    "Until": "time",
    "Weekly classes": "number",
    "Fee (£)": "lower",
    "Materials (£)": "lower",
    "Group size": "lower",
}
LANGUAGES = ("Spanish", "Italian", "Japanese")
CRAFTS = ("Pottery", "Woodwork", "Sewing")


def draw(draws: Draws) -> Row:
    start = 60 * draws.one_of([9, 10, 11, 13, 14, 16, 17, 18, 18, 19, 19]) + 15 * draws.whole(0, 3)
    length, weeks = draws.one_of([60, 90, 120, 150]), draws.one_of([4, 6, 8, 10, 12])
    r = Row(
        subject=draws.one_of([*LANGUAGES, *CRAFTS, "Photography", "Guitar"]),
        level=draws.one_of(["Beginner", "Beginner", "Intermediate", "Advanced"]),
        venue=draws.one_of(["Old Library", "Mill Street", "Riverside", "Town Hall"]),
        first=date(2031, 9, 1) + timedelta(draws.whole(0, 75)),
        start=start,
        end=start + length,
        weeks=weeks,
        fee=round((40 + weeks * length / 12) * draws.between(0.6, 1.6)),
        materials=draws.one_of([0, 0, 10, 15, 25, 40, 60]),
        size=draws.one_of([6, 8, 10, 12, 16, 20]),
    )
    r.day, r.last = f"{r.first:%A}", r.first + timedelta(weeks=weeks - 1)
    twelve = draws.random() < 0.5
    cells = [r.subject, r.level, r.venue, f"{r.first.day} {r.first:%b %Y}", r.day]
    cells += [clock(r.start, twelve), clock(r.end, twelve), r.weeks, r.fee, r.materials, r.size]
    r.cells = dict(zip(COLUMNS, cells, strict=True))
    return r


def clock(minutes: int, twelve: bool) -> str:
    hour, minute = divmod(minutes, 60)
    if twelve:
        return f"{(hour - 1) % 12 + 1}:{minute:02} {'pm' if hour >= 12 else 'am'}"
    return f"{hour:02}:{minute:02}"


def fee(r: Row) -> int:
    return r.fee


def weekend(r: Row) -> bool:
    return r.day in ("Saturday", "Sunday")


PREFERENCES = [
    Preference(
        "after-work",
        "dates untidy",
        "I can't be anywhere before 6 in the evening, so it has to start at 6 or later, Monday to "
        "Friday. Any subject. Lowest fee.",
        where(lambda r: r.start >= 18 * 60, wrong=[lambda r: first_number("From")(r) >= 18]),
        where(lambda r: not weekend(r)),
        lowest(fee),
    ),
    Preference(
        "school-hours",
        "dates",
        "Something while the kids are at school: a weekday, starting no earlier than 9:30 and over "
        "by half past two. I'd like the one whose first class comes soonest.",
        where(lambda r: not weekend(r)),
        where(lambda r: r.start >= 570 and r.end <= 870, wrong=[lambda r: 570 <= r.start <= 870]),
        lowest(lambda r: r.first),
    ),
    Preference(
        "moving-away",
        "dates arithmetic",
        "We move away in November, so the final class must be on or before 31 October. (Classes "
        "run every week with no breaks.) Of the courses with at least six classes, which has the "
        "lowest fee?",
        where(
            lambda r: r.last <= date(2031, 10, 31),
            wrong=[lambda r: r.first <= date(2031, 10, 31)],
        ),
        where(lambda r: r.weeks >= 6),
        lowest(fee),
    ),
    Preference(
        "back-from-holiday",
        "dates",
        "I'm away until 5 October. What's the very first beginners' course to start after that "
        "day?",
        where(lambda r: r.first > date(2031, 10, 5)),
        where(lambda r: r.level == "Beginner"),
        lowest(lambda r: r.first),
    ),
    Preference(
        "lie-in",
        "dates untidy",
        "Saturday or Sunday only, and the later in the day it starts the better. If two start at "
        "the same time, take the lower fee.",
        where(weekend),
        highest(lambda r: r.start),
        lowest(fee),
    ),
    Preference(
        "long-sessions",
        "dates arithmetic",
        "Short classes aren't worth the bus ride: each one should last two hours or more. It also "
        "has to begin in October. Go for the lowest fee.",
        where(lambda r: r.end - r.start >= 120),
        where(lambda r: r.first.month == 10),
        lowest(fee),
    ),
    Preference(
        "hourly-rate",
        "arithmetic dates",
        "Which language course has the lowest fee per hour of teaching, over the whole course? "
        "Leave materials out of it.",
        where(lambda r: r.subject in LANGUAGES),
        lowest(
            lambda r: r.fee / (r.weeks * (r.end - r.start)),
            wrong=[fee, lambda r: r.fee / r.weeks],
        ),
    ),
    Preference(
        "all-in",
        "arithmetic",
        "Pottery, woodwork or sewing, whichever is cheapest once the materials are added to the "
        "fee.",
        where(lambda r: r.subject in CRAFTS),
        lowest(lambda r: r.fee + r.materials, wrong=[fee]),
    ),
    Preference(
        "gift",
        "requirements",
        "It's a present for my sister. Beginner level, a group of ten at most, and a fee no higher "
        "than £120. The more classes she gets, the better.",
        where(lambda r: r.level == "Beginner"),
        where(lambda r: r.size <= 10),
        where(lambda r: r.fee <= 120),
        highest(lambda r: r.weeks),
    ),
    Preference(
        "walkable",
        "requirements",
        "spanish or italian, at riverside or the old library (I walk). lowest fee pls",
        where(lambda r: r.subject in ("Spanish", "Italian")),
        where(lambda r: r.venue in ("Riverside", "Old Library")),
        lowest(fee),
    ),
    Preference(
        "second-choice",
        "tiers",
        "My first choice is any Japanese course with a fee under £35. If there isn't one, I'll do "
        "photography instead, and failing that guitar. Within whichever it turns out to be, take "
        "the lowest fee.",
        in_vain(lambda r: r.subject == "Japanese" and r.fee < 35),
        prefer(lambda r: r.subject == "Photography"),
        lowest(fee),
    ),
    Preference(
        "soon-enough",
        "tiers dates",
        "I want to get going soon, but anything starting within ten days of the earliest course on "
        "the list is soon enough. Among those, the smallest group; then the lowest fee if it's "
        "still a tie.",
        near_lowest(lambda r: r.first.toordinal(), within=10),
        lowest(lambda r: r.size),
        lowest(fee),
    ),
    Preference(
        "attention",
        "trade-offs",
        "Only intermediate courses. I like small groups: one person fewer in the group is worth £6 "
        "on the fee to me. What's the best balance of fee and group size on those terms?",
        where(lambda r: r.level == "Intermediate"),
        lowest(lambda r: r.fee + 6 * r.size, wrong=[fee]),
    ),
    Preference(
        "class-value",
        "trade-offs",
        "I reckon each class is worth £12 to me, however long it runs. Pick the course where that "
        "exceeds what I pay, fee and materials together, by the most.",
        highest(
            lambda r: 12 * r.weeks - r.fee - r.materials, wrong=[lambda r: 12 * r.weeks - r.fee]
        ),
    ),
    Preference(
        "busy-week",
        "negation",
        "Not Mondays, not Thursdays, and no languages. I'm not a beginner at anything here, so "
        "skip that level too. Whatever has the lowest fee.",
        where(lambda r: r.day not in ("Monday", "Thursday")),
        where(lambda r: r.subject not in LANGUAGES),
        where(lambda r: r.level != "Beginner"),
        lowest(fee),
    ),
    Preference(
        "last-bus",
        "negation dates",
        "Nothing that ends after 7 pm, except at Mill Street, which is next door so any time is "
        "fine. I want eight classes or more, for the lowest fee.",
        where(lambda r: r.end <= 1140 or r.venue == "Mill Street", wrong=[lambda r: r.end <= 1140]),
        where(lambda r: r.weeks >= 8),
        lowest(fee),
    ),
]

TABLE = Table("courses", 150, "You advise adult learners.", draw, COLUMNS, PREFERENCES)
