"""Units of measurement, and the words that stand in place of a number."""

from functools import lru_cache
from typing import NamedTuple

from listen_async.patterns import pattern


class Unit(NamedTuple):
    family: str  # Units of one family convert to each other.
    scale: float
    name: str
    known: bool = True


BARE = Unit("", 1, "")

# A unit's first spelling is the one that is shown. After a colon comes its name in CLDR, which
# supplies its spellings in other languages.
_FAMILIES: dict[str, dict[str, float]] = {
    "mass": {
        "µg|μg|mcg": 1e-6,
        "mg:milligram": 0.001,
        "g|gr|gm:gram": 1,
        "kg|kilo:kilogram": 1000,
        "t:tonne": 1e6,
        "oz:ounce": 28.349523125,
        "lb:pound": 453.59237,
    },
    "length": {
        "mm:millimeter": 1,
        "cm:centimeter": 10,
        "m|metre:meter": 1000,
        "km|kilometre:kilometer": 1e6,
        "tkm|Tkm": 1e9,  # a thousand kilometres, in German and Finnish
        "in|inches|\"|'':inch": 25.4,
        "ft|feet|':foot": 304.8,
        "yd:yard": 914.4,
        "mi:mile": 1_609_344,
    },
    "area": {
        "m²|m2|㎡|sqm|sq m|qm|square metre:square-meter": 1,
        "sq ft|sqft|ft²|ft2|sf:square-foot": 0.09290304,
        "sq yd|sqyd|sq yard|yd²:square-yard": 0.83612736,
        "acre:acre": 4046.8564224,
        "ha:hectare": 1e4,
        "km²|km2|sq km:square-kilometer": 1e6,
    },
    "volume": {
        "ml|cc|cm³|cm3|ccm:milliliter": 1,
        "cl": 10,
        "l|L|litre:liter": 1000,
        "fl oz": 29.5735,
        "m³|m3": 1e6,
    },
    "duration": {
        "ms:millisecond": 0.001,
        "s|sec:second": 1,
        "min|mn:minute": 60,
        "h|H|hr:hour": 3600,
        "days|d:day": 86_400,
        "weeks|wk:week": 604_800,
        "months|mo|mth:month": 2_629_800,
        "years|y|yr:year": 31_557_600,
    },
    "digital": {
        "B:byte": 2**-10,
        "KB|KiB:kilobyte": 1,
        "MB|MiB|Mo:megabyte": 2**10,
        "GB|GiB:gigabyte": 2**20,
        "TB|TiB:terabyte": 2**30,
        "PB|PiB": 2**40,
    },
    "data rate": {
        "kbps|kbit/s|kb/s": 1,
        "Mbps|Mbit/s|Mb/s": 1e3,
        "Gbps|Gbit/s|Gb/s": 1e6,
        "kB/s|KB/s|KBps": 8,
        "MB/s|MBps": 8e3,
        "GB/s|GBps": 8e6,
        "TB/s": 8e9,
    },
    "frequency": {"Hz": 1, "kHz": 1e3, "MHz:megahertz": 1e6, "GHz:gigahertz": 1e9},
    "power": {"W|w:watt": 1, "kW:kilowatt": 1000, "hp|bhp": 745.7, "PS": 735.5},
    "energy": {"Wh": 1, "kWh": 1000},
    "charge": {"mAh": 1, "Ah": 1000},
    "speed": {"km/h|kmh|kph:kilometer-per-hour": 1, "mph:mile-per-hour": 1.609344, "m/s": 3.6},
    "pixels": {"MP|megapixel": 1},
    "concentr": {"%:percent": 1},
    "stars": {"stars|star|★|⭐": 1},
}
UNITS: dict[str, Unit] = {}  # by exact spelling, and by lower-case spelling where that is free
CLDR_UNITS: dict[str, Unit] = {}
for _family, _units in _FAMILIES.items():
    for _entry, _scale in _units.items():
        _spellings, _, _cldr = _entry.partition(":")
        _unit = Unit(_family, _scale, _spellings.split("|")[0])
        for _spelling in filter(None, [*_spellings.split("|"), _cldr]):
            UNITS[_spelling] = _unit
            UNITS.setdefault(_spelling.lower() if _spelling[1:] else _spelling, _unit)
        if _cldr:
            CLDR_UNITS[f"{_family}-{_cldr}"] = _unit

SI_PREFIXES = {"p": -12, "n": -9, "µ": -6, "μ": -6, "u": -6, "m": -3, "c": -2, "d": -1, "h": 2}
SI_PREFIXES |= {"k": 3, "K": 3, "M": 6, "G": 9, "g": 9, "T": 12, "t": 12, "P": 15, "E": 18}
SI_PREFIXES |= {"nano": -9, "micro": -6, "milli": -3, "kilo": 3, "mega": 6, "giga": 9, "tera": 12}
SI_PREFIXES |= {"peta": 15, "exa": 18, "к": 3, "К": 3, "М": 6, "Г": 9, "Т": 12}

# What a price or an allowance is for. The scale is how many of them make a year. An hour converts
# to no other period, because a wage is not paid for every hour of the year.
_PERIODS = {
    "hour": (0, "hourly|ph|p/h|stündlich|時給|시급"),
    "day": (365, "daily|nightly|night|täglich|日給|сутки"),
    "week": (52, "weekly|pw|p/w|wöchentlich"),
    "fortnight": (26, "fortnightly|biweekly|bi-weekly"),
    "month": (
        12,
        "monthly|pcm|pm|p m|p/m|per calendar month|monatlich|mtl|mensuel|mensual|mensuales|mensal"
        "|mensile|mies|月",
    ),
    "quarter": (4, "quarterly|quartal|trimestre"),
    "year": (1, "yearly|annually|annual|annum|pa|p a|jährlich|jährl|annuel|anual|anuales|年収|年"),
}
PERIODS = {
    spelling: Unit("period" if count else name, count or 1, f"per {name}")
    for name, (count, adverbs) in _PERIODS.items()
    for spelling in (UNITS[name].name if name in UNITS else name, *adverbs.split("|"))
}
PERIODS |= {"月給": PERIODS["months"], "월": PERIODS["months"], "연봉": PERIODS["years"]}

# \w would leave out the vowel marks of scripts such as Devanagari and Thai.
LETTER = r"(?:[^\W\d_]|[׳״॰\u0900-\u0903\u093a-\u094f\u0e31-\u0e3a\u0e47-\u0e4e㎡])"
SIGN = r"[A-Z]{0,3}[$£¥฿₠-⃀]"
# This only tells figures from words, so it need not know each currency.
CURRENCY = rf"(?:{SIGN}|[元円]|(?:USD|EUR|GBP|CHF|[A-Z]{{2}}[DKRY](?= [0-9])|R[Mps]|Kč|zł|kr)\b\.?)"
FIGURE = pattern(rf"[-−+(~ ]*+(?:{CURRENCY}\s*)?[-.]?[0-9]")  # how a number or date starts

_COUNTING = "zero one two three four five six seven eight nine ten eleven twelve"
NUMBER_WORDS = {word: number for number, word in enumerate(_COUNTING.split())}
ZERO_WORDS = pattern(
    r"non.?stop|dire[ck]t(?:flug|o)?|free|gratis|gratuit|kostenlos"
    r"|studio|ground(?: floor)?(?: out of [0-9]+)?"
)
UNLIMITED = {"unlimited", "unltd", "∞", "unbegrenzt", "illimité"}
YES = {"yes", "y", "true", "✓", "✔", "✅", "ja", "wahr", "oui", "vrai", "sí", "si", "tak", "是"}
NO = {"no", "n", "false", "✗", "✘", "❌", "nein", "falsch", "non", "faux", "nie", "否"}
MISSING = {
    *("", "-", "--", "---", "–", "—", "?", "??", ".", "..", "...", "n/a", "na", "n.a.", "n/d"),
    *("nan", "nat", "null", "<na>", "\\n", "unknown", "unavailable", "not available", "missing"),
    *("inf", "-inf", "infinity", "-infinity"),
    *(":", "k.a.", "tbd", "tba", "tbc"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
}


@lru_cache(4096)
def known_unit(written: str) -> Unit | None:
    """Ignores case and a plural "s", except in a single letter: 5G is not five grams."""
    word = " ".join(written.replace(".", " ").replace("-", " ").split())
    if word in UNITS or len(word) < 2:
        return UNITS.get(word)
    return UNITS.get(word.lower()) or (
        UNITS.get(word.lower().removesuffix("s")) if word[2:] else None
    )
