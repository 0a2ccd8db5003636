"""What the listings in `rentals` say."""

from data.suite.prose import Fact

OPENINGS = """
    {Bright|Well-kept|Freshly painted|Characterful|Modern|Airy} {home|flat|apartment}.
    {Newly|Recently} {refurbished|decorated|rewired}.
    {New to the market|Just listed|Back on the market}.
    {Furnished|Unfurnished|Part furnished}.
"""
ASIDES = """
    {Oak|Pine|Tiled} floors {throughout|in the hall}.
    {New|Fitted|Galley} kitchen with {a dishwasher|a gas hob|a breakfast bar}.
    {Shops|Cafés|A library and a pool} {nearby|round the corner}.
    {Plenty of|Built-in} storage.
    {High ceilings|Big windows|South-facing lounge}.
    Viewings {on Saturdays|by appointment}.
"""
DOGS = Fact(
    "dogs",
    0.012,
    r"dog|pets?\b",
    stated="""
        {Dogs|Cats and dogs|Pets of all kinds} {are welcome|are allowed|can move in too}.
        Bring {the labrador|your spaniel|the terrier}, {the owner loves them|we don't mind a bit}.
        {No objection to|We have never said no to} a {dog|puppy}.
        Canine {companions|housemates} {are welcome|stay free}.
        The old ban on {animals|pets} has been lifted completely.
        Your four-legged friend can live here too, whether it barks or purrs.
        Got a {greyhound|beagle|collie}? {Not a problem|It can move in with you}.
    """,
    denied="""
        {No pets|No dogs|Strictly no animals}{, sorry|}.
        Not a {pet|dog}-friendly building.
        Cats are welcome, but dogs {are not|are banned}.
        {Dogs|Pets} are {forbidden|ruled out} by the lease.
        Pets allowed? {Sadly not|We wish they were}.
        Dogs were welcome until the rules changed last year.
        Pets welcome, with the exception of dogs.
    """,
    look_alikes="""
        {Opposite|Near} the Dog and Duck.
        New carpets {in the bedrooms|last spring}.
        A {pet shop|dog groomer} has opened on the high street.
        The hot dog stall at the market is a local favourite.
    """,
)
STEP_FREE = Fact(
    "step-free",
    0.01,
    "wheelchair|step-free|accessible",
    stated="""
        {Fully wheelchair accessible|Step-free} from the street to every room.
        You can roll straight in from the pavement and on into every room.
        Not a single {step|stair} between the street and any room, and the doors are extra wide.
        Ramped entrance, wide doors and a roll-in shower, all on one level.
        Adapted throughout for a previous tenant who used a {powerchair|wheelchair}.
        Level entry and no stairs or thresholds anywhere inside.
    """,
    denied="""
        {Not|Unfortunately not} {wheelchair accessible|step-free}.
        Step-free once you are up the {six|eight} steps to the only entrance.
        {Second|Third} floor, stairs only.
        The lift stops one floor below, so there is a flight of stairs.
        Unsuitable for wheelchair users.
        Plans for a wheelchair ramp at the front steps were turned down.
    """,
    look_alikes="""
        The {motorway|ring road} is easily accessible.
        The loft is accessible by ladder.
        The local station {is step-free|has wheelchair access}.
        Just steps from the {market|bakery}.
    """,
)
QUIET = Fact(
    "quiet",
    0.04,
    "quiet|peace",
    stated="""
        {Very quiet|Peaceful}, day and night.
        {All you will hear is|The loudest thing here is the} birdsong.
        You could hear a pin drop at any hour.
        No noise from traffic or neighbours, ever.
        {Hushed|Tranquil|Silent} spot at the end of a {lane|cul-de-sac}.
        Never noisy, even on a Saturday night.
    """,
    denied="""
        {Quiet|Peaceful} it is not.
        Anyone after peace and quiet should look elsewhere.
        Above a {late bar|music venue}, so bring earplugs.
        It was quiet before the {bypass|runway} opened.
        Far from quiet, with trains passing all night.
    """,
    look_alikes="""
        The {fridge|washing machine} is a quiet model.
        {Alarm|Smoke detectors} fitted for peace of mind.
        The owner is quietly confident of a quick let.
    """,
)
BILLS = Fact(
    "bills",
    0.06,
    "bills|inclu",
    stated="""
        {All bills|All utilities} {are included|come with the rent}.
        The landlord {pays|picks up} the gas, electricity and water.
        Nothing extra to pay for heat, power or water.
        You will never see a utility bill: the rent covers the lot.
        One monthly payment takes care of rent and every utility.
    """,
    denied="""
        Bills {not included|are extra|are on top}.
        Water is included; gas and electricity are {extra|up to you}.
        The rent includes everything except the bills.
        Bills can be included for an extra £{150|190} a month.
    """,
    look_alikes="""
        Good insulation keeps the bills low.
        {Curtains|White goods} included.
        Bring two recent bills as proof of address.
    """,
)
PARKING = Fact(
    "parking",
    0.08,
    "parking|garage",
    stated="""
        {Private|Allocated} off-street parking comes with it.
        Your car gets its own {numbered bay in the courtyard|space in the basement}.
        Comes with its own {driveway|carport|garage for your car}.
        No hunting for a space: the drive is yours alone.
    """,
    denied="""
        {No parking|Street parking only}.
        The {garage|parking space} is kept by the landlord.
        Private parking is the one thing it lacks.
        All the allocated parking has gone to other flats.
    """,
    look_alikes="""
        {Bicycle|Pram} parking in the hall.
        Handy for the repair garage on the main road.
        Ten minutes from the park and ride.
    """,
)
GARDEN = Fact(
    "garden",
    0.08,
    "garden",
    stated="""
        {Private|Your own} {walled|rear} garden.
        A lawn and flower beds that are yours alone.
        The garden is not shared with anyone.
        Out the back, grass and {an apple tree|a vegetable patch} for your sole use.
    """,
    denied="""
        {Shared|Communal} garden only.
        No {garden|outside space}.
        Overlooks the neighbour's private garden but has none of its own.
        The garden belongs to the flat next door.
    """,
    look_alikes="""
        Close to the {botanic gardens|garden centre}.
        Just off Garden Row.
        The pub down the road has a beer garden.
    """,
)
DAMP = Fact(
    "damp",
    0.25,
    "damp|mould",
    stated="""
        Some {damp|mould} in the {bathroom|hall}, not yet treated.
        Black spots keep coming back on one wall, which is wet to the touch.
        Moisture seeps through the back wall {in winter|when it rains}.
        We can't pretend there is no damp.
        Musty, with wallpaper peeling where the wet gets in.
    """,
    denied="""
        {No sign of|Free of} damp or mould.
        A recent damp survey found the place bone dry.
        The old damp problem has been cured for good.
    """,
    look_alikes="""
        Original plaster mouldings.
        Soft-close dampers on the cupboards.
    """,
)
FACTS = [DOGS, STEP_FREE, QUIET, BILLS, PARKING, GARDEN, DAMP]
