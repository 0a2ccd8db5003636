"""What the adverts in `jobs` say."""

from data.suite.prose import Fact

OPENINGS = """
    Join a {small|growing|friendly|long-established} team.
    {Family firm|Start-up|Charity|Co-operative} with {big plans|loyal clients}.
    We are hiring after a {record|busy} year.
    {Hands-on|Varied|Busy} role.
"""
ASIDES = """
    {Good|Generous} {pension|parental leave|sick pay}.
    {Two|Three} interview rounds.
    {Training|Book|Conference} budget.
    Pay is reviewed {every spring|twice a year}.
    {Laptop|Phone} provided.
    Reports to the {founder|head of department}.
"""
REMOTE = Fact(
    "remote",
    0.01,
    "remote|from home",
    stated="""
        {Fully|100%} remote.
        Work from {your kitchen table|wherever you live}, every day of the year.
        We gave up our premises, so everyone works where they live.
        You will never be asked to come in; the city is only our postal address.
        No office, no commute, ever.
        Home-based all week, with all meetings by video.
    """,
    denied="""
        {This is not a remote role|No remote working}.
        Remote on Mondays, on site the rest of the week.
        Hybrid: {two|three} days from home, the rest with us.
        We tried fully remote and have gone back to the office.
        Anyone hoping to work from home will be disappointed.
    """,
    look_alikes="""
        Our products include remote {sensors|controls}.
        Some of our customers are on remote {islands|farms}.
        Our canteen is a home from home.
    """,
)
VISA = Fact(
    "visa",
    0.012,
    "visa|sponsor",
    stated="""
        {Visa sponsorship is available|We sponsor work visas}.
        Applying from abroad? We will {arrange|obtain} and pay for your work permit.
        No right to work here yet? Our lawyers will get it for you.
        We take overseas hires through immigration, as their backing employer.
        Needing a visa is no obstacle: we will get you one.
    """,
    denied="""
        {No visa sponsorship|We cannot sponsor visas}.
        You must already have the right to work here.
        Visa sponsorship is {unavailable|reserved for other roles}.
        We stopped sponsoring visas last year.
    """,
    look_alikes="""
        We sponsor the local {rugby club|food festival}.
        Expenses go on a company Visa card.
        An early start on the application is advisable.
    """,
)
FOUR_DAYS = Fact(
    "four-days",
    0.03,
    "four.day|4.day",
    stated="""
        We work a {four|4}-day week.
        Monday to Thursday only.
        Every weekend is three days long here.
        Nobody works Fridays, or weekends.
        Your hours fit into four days each week, not five.
    """,
    denied="""
        A four-day week is {not on offer|something we decided against}.
        Our four-day week trial has ended and we are back to five.
        Five days a week.
    """,
    look_alikes="""
        Starts with a {four|4}-day induction.
        We answer applications within four days.
        A 14-day wait for references is usual.
    """,
)
NO_DEGREE = Fact(
    "no-degree",
    0.06,
    "no degree|without a degree|degree not|self-taught",
    stated="""
        {No degree needed|Degree not required}.
        We don't care whether you went to university.
        School leavers and graduates are equally welcome.
        Formal qualifications play no part in our choice.
        Self-taught? You are as welcome as any graduate.
    """,
    denied="""
        {A degree is essential|Graduates only}.
        Applicants without a degree will be turned down.
        No degree, no interview.
        Being self-taught is fine only on top of a university degree.
    """,
    look_alikes="""
        No degree of rudeness is tolerated here.
        You will have a high degree of freedom.
        Our chair is a self-taught pianist.
    """,
)
TEMPORARY = Fact(
    "temporary",
    0.3,
    "temporary|fixed.term|contract",
    stated="""
        {Temporary post|Fixed-term contract} for {six|nine|twelve} months.
        Covering a colleague's leave until they return next year.
        The post ends when the grant runs out in {March|June}.
        This is not a permanent position.
        One year only, with no extension.
    """,
    denied="""
        {Permanent|Open-ended} contract.
        This used to be a temporary post and is now permanent.
        Permanent, not fixed-term.
    """,
    look_alikes="""
        We just won a large government contract.
        Our clients sell fixed-term savings accounts.
        Our website has a temporary address.
    """,
)
ON_CALL = Fact(
    "on-call",
    0.3,
    "on.call|out.of.hours",
    stated="""
        On call one week in {four|six}.
        You will take turns carrying the pager overnight.
        If something breaks at 3 am, it is your phone that rings.
        Nobody is excused from the night standby rota.
    """,
    denied="""
        {No on-call|Never any out-of-hours work}.
        A separate team handles all on-call duty, so you won't.
        We abolished on-call last year.
    """,
    look_alikes="""
        We make software for on-call doctors.
        Staff get free use of an out-of-hours GP line.
    """,
)
FACTS = [REMOTE, VISA, FOUR_DAYS, NO_DEGREE, TEMPORARY, ON_CALL]
