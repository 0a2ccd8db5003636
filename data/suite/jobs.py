"""Job adverts, with terms that stand only in the details and salaries in several spellings."""

from datetime import date, timedelta

from data.make_scenarios import Draws
from data.suite import jobs_text as says
from data.suite.oracle import Preference, Row, Table, first_number, highest, near_highest, where
from data.suite.prose import describe

COLUMNS = {
    "Role": "category",
    "City": "category",
    "Annual salary": "higher",
    "Hours a week": "lower",
    "Holiday (days)": "higher",
    "Apply by": "date",
    "Details": "text",
}
ROLES = {"Developer": 56, "Analyst": 48, "Designer": 45, "Accountant": 50, "Technician": 38}


def draw(draws: Draws) -> Row:
    role, hours = draws.one_of(list(ROLES)), draws.one_of([30, 32, 35, 36, 37.5, 37.5, 40, 40])
    pay = 100 * round(ROLES[role] * (hours + 40) / 8 * draws.between(0.65, 1.5))
    r = Row(
        role=role,
        city=draws.one_of(["Ashby", "Calder", "Dunmore", "Kelby", "Marlow Bay", "Thornwick"]),
        pay=0 if draws.random() < 0.05 else pay,
        hours=hours,
        holiday=draws.whole(20, 35),
        closes=date(2031, 1, 13) + timedelta(draws.whole(0, 70)),
        **describe(draws, says.FACTS, says.OPENINGS, says.ASIDES),
    )
    salaries = [f"£{pay:,}", f"£{pay / 1000:g}k", f"{pay}"] if r.pay else ["Competitive", ""]
    cells = [role, r.city, draws.one_of(salaries), hours, r.holiday]
    r.cells = dict(zip(COLUMNS, [*cells, f"{r.closes.day} {r.closes:%b %Y}", r.text], strict=True))
    return r


def pay(r: Row) -> int:
    return r.pay


best_paid = highest(pay)

PREFERENCES = [
    Preference(
        "remote",
        "text",
        "I live hours from any of these cities, so the advert has to say the job can be done "
        "entirely from home. Any role. Highest stated salary.",
        says.REMOTE.required(),
        best_paid,
    ),
    Preference(
        "carer",
        "text",
        "I look after my father and need a job advertised as fully remote (hybrid is no good), at "
        "36 hours a week or fewer. Of those, the one with the most holiday.",
        says.REMOTE.required(),
        where(lambda r: r.hours <= 36),
        highest(lambda r: r.holiday),
    ),
    Preference(
        "from-abroad",
        "text",
        "I don't have the right to work in the country, so only employers who say they'll sort out "
        "a work visa for this job are any use. Which of them states the best salary?",
        says.VISA.required(),
        best_paid,
    ),
    Preference(
        "papers-in-time",
        "text dates",
        "The ad must offer visa sponsorship, however it's worded. My portfolio won't be ready "
        "until 20 February 2031, so the closing date has to be that day or later. "
        "Top stated salary.",
        says.VISA.required(),
        where(lambda r: r.closes >= date(2031, 2, 20)),
        best_paid,
    ),
    Preference(
        "long-weekends",
        "text",
        "Best stated pay for a job where the ad says you work four days a week.",
        says.FOUR_DAYS.required(),
        best_paid,
    ),
    Preference(
        "self-taught",
        "text",
        "I'm a developer who never went to uni. Find the developer job with the highest stated "
        "salary whose advert makes clear that a degree isn't needed.",
        says.NO_DEGREE.required(),
        where(lambda r: r.role == "Developer"),
        best_paid,
    ),
    Preference(
        "mortgage",
        "text negation",
        "We're applying for a mortgage, so nothing that the ad shows to be time-limited. If it "
        "doesn't say, assume it's permanent. Accountant roles only, highest stated salary.",
        says.TEMPORARY.refused(),
        where(lambda r: r.role == "Accountant"),
        best_paid,
    ),
    Preference(
        "sleep",
        "text negation",
        "I'm done with being on call. Drop every advert that says I'd have that kind of duty, keep "
        "the rest, and pick the technician post with the highest stated salary.",
        says.ON_CALL.refused(),
        where(lambda r: r.role == "Technician"),
        best_paid,
    ),
    Preference(
        "stay-put",
        "text negation",
        "I won't take a job outside Kelby unless the ad says it's fully remote. Analyst or "
        "designer, whichever states the higher salary.",
        where(
            lambda r: r.city == "Kelby" or "remote" in r.facts,
            wrong=[
                lambda r: r.city == "Kelby",
                lambda r: r.city == "Kelby" or says.REMOTE.mentioned(r),
            ],
        ),
        where(lambda r: r.role in ("Analyst", "Designer")),
        best_paid,
    ),
    Preference(
        "price-of-friday",
        "text trade-offs",
        "An advertised four-day week is worth £9,000 a year to me, on top of the stated salary. "
        "Which job in Calder is worth the most?",
        where(lambda r: r.city == "Calder"),
        highest(
            lambda r: r.pay + 9000 * ("four-days" in r.facts),
            wrong=[pay, lambda r: r.pay + 9000 * says.FOUR_DAYS.mentioned(r)],
        ),
    ),
    Preference(
        "hourly",
        "arithmetic untidy",
        "Which designer job in Ashby or Dunmore pays the most for each hour of the working week? "
        "Just divide the stated salary by the weekly hours.",
        where(lambda r: r.role == "Designer"),
        where(lambda r: r.city in ("Ashby", "Dunmore")),
        highest(
            lambda r: r.pay / r.hours,
            wrong=[pay, lambda r: first_number("Annual salary")(r) / r.hours],
        ),
    ),
    Preference(
        "time-off",
        "trade-offs untidy",
        "I'd give up £600 of salary for each extra day of holiday, and £1,000 for each hour less "
        "per week. Which analyst job with a stated salary suits me best?",
        where(lambda r: r.role == "Analyst"),
        highest(
            lambda r: r.pay + 600 * r.holiday - 1000 * r.hours,
            wrong=[pay, lambda r: r.pay + 600 * r.holiday],
        ),
    ),
    Preference(
        "close-to-top",
        "tiers untidy",
        "In Thornwick only. Salary first, though anything within £5,000 of the best stated salary "
        "there is as good as the best. After that, most holiday.",
        where(lambda r: r.city == "Thornwick"),
        near_highest(pay, within=5000),
        highest(lambda r: r.holiday),
    ),
    Preference(
        "this-week",
        "dates untidy",
        "Which job closing in the first seven days of February 2031 has the highest stated salary? "
        "I won't do a 40-hour week.",
        where(lambda r: date(2031, 2, 1) <= r.closes <= date(2031, 2, 7)),
        where(lambda r: r.hours < 40),
        highest(pay, wrong=[first_number("Annual salary")]),
    ),
    Preference(
        "seaside",
        "requirements untidy",
        "Marlow Bay, 30 days' holiday or more, 35 hours a week at the outside. Show me the highest "
        "stated salary.",
        where(lambda r: r.city == "Marlow Bay"),
        where(lambda r: r.holiday >= 30),
        where(lambda r: r.hours <= 35),
        highest(pay, wrong=[first_number("Annual salary")]),
    ),
    Preference(
        "career-change",
        "text tiers",
        "Only adverts that say you don't need a degree. Most holiday first; where that's equal, "
        "the higher stated salary.",
        says.NO_DEGREE.required(),
        highest(lambda r: r.holiday),
        best_paid,
    ),
]

TABLE = Table("jobs", 3000, "You are a recruiter.", draw, COLUMNS, PREFERENCES)
