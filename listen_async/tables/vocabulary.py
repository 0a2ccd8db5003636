"""What the words after a column's numbers mean, judged by the other words in that column.

"m" is a metre beside "km", a minute beside "h" and a million beside "k". "billion" is a thousand
times larger in German than in English. "TFLOPS" has a prefix because "GFLOPS" is there too.
"""

import math
import re
from collections import Counter
from functools import cached_property

from listen_async.patterns import pattern
from listen_async.tables import locales
from listen_async.tables.context import Context
from listen_async.tables.shapes import Shapes
from listen_async.tables.units import (
    CLDR_UNITS,
    PERIODS,
    SIGN,
    UNITS,
    Unit,
    known_unit,
)
from listen_async.tables.words import (
    WORD,
    compound_unit,
    is_unspaced,
    phrases,
    same_word,
    split_prefix,
    stem,
)

_WORD = pattern(WORD)
_AFTER_NUMBER = pattern(rf"[0-9]\+?[ -]?(?={WORD})")
MONEY = pattern(rf"{SIGN}|\b(?:R[ps]|Ft|TL|zł|Kč)\b")
# Powers of ten for the abbreviations that CLDR lacks. English "mil" is read as no number at all,
# because it is a million in English and a thousand in Spanish.
_ENGLISH = {"k": 3, "m": 6, "mm": 6, "mn": 6, "mln": 6, "b": 9, "g": 9, "bn": 9, "bln": 9, "t": 12}
_ENGLISH |= {"tn": 12, "trn": 12, "thousands": 3, "millions": 6, "billions": 9, "grand": 3}
_ENGLISH |= {"th": 3, "mill": 6, "bil": 9, "bill": 9, "tril": 12, "trill": 12}
_INDIAN = {"l": 5, "lac": 5, "lacs": 5, "lakhs": 5, "crores": 7, "lpa": 5}
_ABBREVIATIONS = {"en": _ENGLISH, "en_IN": _INDIAN, "de": {"tsd": 3}, "fr": {"mds": 9}}
_ABBREVIATIONS |= {"zh": {"千": 3, "百万": 6, "千万": 7}}
_PREFIXED_CURRENCY = pattern(r"[kKtTmM]([A-Z]{3}\b|kr\b)|T ?€")
_CENTS = pattern(r"(?:¢|(?:p|pence|c|ct|[cC]ents?)\b)(?![./]\w)")
_MAX_WORDS = 40  # the commonest words, which are all that the others are compared with


class Vocabulary:
    def __init__(self, shapes: Shapes, context: Context) -> None:
        self._shapes, self._context = shapes, context
        self._units: dict[str, Unit] = {}

    def scale(self, text: str, at: int, money: bool) -> tuple[float, int]:
        """The factor of a scale word at `at`, and its end. It is NaN if languages disagree."""
        joined = _PREFIXED_CURRENCY.match(text, at)
        if joined and (locales.is_currency(joined[1]) if joined[1] else not self._has("[BG]n?")):
            return 1e6 if text[at] in "mM" else 1e3, at + 1  # The T of "TEUR" is for "Tausend".
        if not money and (cents := _CENTS.match(text, at)) and self._signs & set("$€£"):
            return 0.01, cents.end()
        for word, end in phrases(text, at):
            if word.lower() in PERIODS:  # The "bi" of "bi-weekly" is no Brazilian billion.
                break
            if word in self._powers and self._is_scale(word, text, at, end, money):
                power = self._powers[word]
                return math.nan if power is None else 10.0**power, end
        return 1, at

    def unit(self, text: str, at: int) -> tuple[Unit, int] | None:
        """The unit at `at`, and its end. A word that we do not know is a unit of its own."""
        found = phrases(text, at)
        for word, end in found:
            if self._meanings(word):
                return self._resolve(word), end
            if unit := compound_unit(word):
                return unit, end
        word, end = next((one for one in found if _WORD.fullmatch(one[0])), ("", at))
        return (self._resolve(word), end) if word else None

    @cached_property
    def _phrases(self) -> list[tuple[list[str], int]]:
        return [
            ([word for word, _ in phrases(shape.text, found.end())], len(shape.rows))
            for shape in self._shapes
            for found in _AFTER_NUMBER.finditer(shape.text)
        ]

    @cached_property
    def _words(self) -> Counter[str]:
        """The first word after each number, with its count of rows."""
        words: Counter[str] = Counter()
        for found, count in self._phrases:
            words[next(word for word in found if _WORD.fullmatch(word))] += count
        return Counter(dict(words.most_common(_MAX_WORDS)))

    def _has(self, spelling: str) -> bool:
        return any(re.fullmatch(spelling, word) for word in self._words)

    @cached_property
    def _signs(self) -> set[str]:
        return {sign for shape in self._shapes for sign in MONEY.findall(shape.text)}

    @cached_property
    def _local_languages(self) -> list[str]:
        """Those of the column's currency. Dollars, euros and pounds are written about anywhere."""
        signs = sorted(self._signs - set("$€£"))
        return [name for sign in signs for name in locales.languages_paying_in(sign)]

    @cached_property
    def _is_english(self) -> bool:
        """Whether every word is understood without loading any language."""
        familiar = all(
            known_unit(w) or w.lower() in _ENGLISH or locales.COUNTED.match(w) for w in self._words
        )
        return not self._words or (familiar and not self._local_languages)

    def _scale_entries(self, word: str) -> set[tuple[str, int | None]]:
        """The languages in which the word is a scale, each with its power of ten."""
        key = word.lower()
        entries: set[tuple[str, int | None]] = set()
        entries.update(() if self._is_english else locales.SCALES[word])
        for language, powers in _ABBREVIATIONS.items():
            entries |= {(language, powers[key])} if key in powers and word != "g" else set()
        return entries | {("en", None)} if key == "mil" else entries

    @cached_property
    def _powers(self) -> dict[str, int | None]:
        """The power of ten of each of the column's words that could be a scale word."""
        words: Counter[str] = Counter()
        for found, count in self._phrases:
            words.update(dict.fromkeys(list(filter(self._scale_entries, found))[:1], count))
        english = not self._has("(?i)mil") or (self._signs & set("$£") and len(words) == 1)
        prefer = [*self._local_languages, *(["en"] if english else ["es", "pt"])] if words else []
        powers = locales.agreed_meanings(words, self._scale_entries, prefer)
        commas = any(re.search("[0-9],[0-9]{1,2} ?Mn", shape.text) for shape in self._shapes)
        # Beside a Turkish "1,2 Mn", the letter B stands for a thousand.
        return powers | {"B": None} if commas and not self._has("Mr") else powers

    def _is_scale(self, word: str, text: str, at: int, end: int, money: bool) -> bool:
        """Short words such as "m", "t" and "mi" are units unless the column shows otherwise."""
        if len(word) == 1 and re.match(r"\.[a-z]", text[at + 1 :]):  # Dutch "k.k." is no scale.
            return False
        if word.lower() in ("th", "bill", "mill") and not (money or len(self._powers) > 1):
            return False
        if word == "mil" and not money and self._counts_in_miles:
            return False
        if word in ("k", "K"):
            return money or word == "k" or not self._is_kelvin
        unit = known_unit(word.lower())
        if not (unit or (len(word) == 1 and word.isascii()) or word.lower() == "cr"):
            return True
        if text[end : end + 1].isdigit():
            return False
        languages = {language for language, _ in self._scale_entries(word)}
        if money and languages & {"en", *self._local_languages}:
            return True
        others = [other for other in self._words if other.lower() != word.lower()]
        families = {
            u.family for other in others if (u := known_unit(other)) and other not in ("B", "Ft")
        }
        if (unit and unit.family in families) or self._is_timed(word, families):
            return False
        following = re.match(rf" ({WORD})", text[end:])
        # "1.2L Ratings" is a lakh of them beside "16K Ratings" and "900 Ratings".
        if following and following[1] in self._words and len(self._powers) > 1:
            return True
        scales = sum(count for other, count in self._words.items() if other in self._powers)
        scaled_too = any(languages & dict(self._scale_entries(other)).keys() for other in others)
        return word == "M" or (scaled_too and scales >= 0.8 * self._words.total())

    @cached_property
    def _counts_in_miles(self) -> bool:
        """Nobody writes 12,500 thousand, so "12 500 mil" is a distance, as on a Swedish car."""
        large = re.compile("[0-9][ .]?[0-9]{3} mil")
        return len(self._powers) == 1 and any(large.search(shape.text) for shape in self._shapes)

    @cached_property
    def has_open_ends(self) -> bool:
        """Whether some number has a plus after it, so that a minus there may be no sign."""
        return any(re.search(r"[0-9]\+$", shape.text) for shape in self._shapes)

    @cached_property
    def _is_kelvin(self) -> bool:
        """2700K is a colour temperature, unless other cells show that K is a thousand."""
        short = any(re.search("(?<![0-9])[0-9]{1,3} ?K", shape.text) for shape in self._shapes)
        return self._context.named("temp|kelvin|boiling|melting") or not (
            short or self._has("[kM]")
        )

    def _is_timed(self, word: str, families: set[str]) -> bool:
        """Whether the word is an "m" that stands for minutes or months."""
        timed = "duration" in families or self._context.named("duration|time")
        return word.lower() == "m" and timed and "length" not in families

    def _meanings(self, word: str) -> list[Unit]:
        """The units that a word may stand for, the likeliest first."""
        rivals = (w for w in self._words if len(w) == 2 and w[1] == word[-1] and not known_unit(w))
        if re.fullmatch("[mkMG][A-NP-Z]", word) and word not in UNITS and any(rivals):
            return []  # "MN" beside "kN" has a prefix, and is no minute.
        if unit := known_unit(word):
            return [unit, UNITS["month"]] if word == "Mo" else [self._local_unit(word, unit)]
        if word == "st" and self._has("lbs?"):
            return [Unit("mass", 14 * UNITS["lb"].scale, "st")]
        if word in ("kt", "Mt", "Gt") and not (self._has("Tt") or self._context.named("muisti")):
            return []  # These are tonnes, although Finnish writes bytes so.
        first = re.split("[ ./]", word)[0]
        dotted = re.search(r"[a-z]\.[a-z]", word)
        if dotted or (self._is_english and first in self._words):
            return []
        if len(word) < 2 and word.isascii() and word != "j":  # "j" is a French day.
            return []
        return sorted({CLDR_UNITS[name] for _, name in locales.UNIT_NAMES[word]})

    def _local_unit(self, word: str, usual: Unit) -> Unit:
        """What a familiar word means in the column's language: "hr" is a day beside "jam"."""
        if (self._is_english and not self._local_languages) or usual.family != "duration":
            return usual

        def entries(word: str) -> set[tuple[str, Unit]]:
            found = {(language, CLDR_UNITS[name]) for language, name in locales.UNIT_NAMES[word]}
            return found | {("en", unit)} if (unit := known_unit(word)) else found

        words = Counter(w for shape in self._shapes[:100] for w in _WORD.findall(shape.text))
        local = locales.agreed_meanings(words, entries, ["en"]).get(word)
        return local if local and local.family == usual.family and word[1:] else usual

    @cached_property
    def _known_units(self) -> list[tuple[str, Unit]]:
        return [(word, unit) for word in self._words for unit in self._meanings(word)]

    @cached_property
    def _prefixed(self) -> list[tuple[str, int, str]]:
        return [(word, *split) for word in self._words for split in split_prefix(word)]

    def _resolve(self, word: str) -> Unit:
        if word not in self._units:
            self._units[word] = self._find_unit(word)
        return self._units[word]

    def _find_unit(self, word: str) -> Unit:
        if re.fullmatch("(?i)cal(?:orie)?s?", word) and self._has("(?i)kcals?"):
            word = "kcal"  # The calories of food are kilocalories.
        others = [unit for other, unit in self._known_units if other != word]
        families = {unit.family for unit in others}
        meanings = self._meanings("m" if word == "M" else word)
        if self._is_timed(word, families):
            lengths = [unit.scale for unit in others if unit.family == "duration"]
            if min(lengths, default=0) <= UNITS["h"].scale:
                meanings = [UNITS["min"]]
            else:
                meanings = [UNITS["month"]] if UNITS["year"] in others else []
        if fitting := [unit for unit in meanings if unit.family in families]:
            meanings = fitting
        elif not (known_unit(word) or word in "mM" or is_unspaced(word[0]) or " " in word):
            # "stop" is Polish for feet, so most foreign names need a like unit beside them.
            distinct = [u for u in meanings if u.family == "duration" or not word.isascii()]
            meanings = distinct if len(word) > 1 else []
        settled = meanings and all(u.family != meanings[0].family for u in meanings[1:])
        return meanings[0] if settled else self._unknown(word, families)

    def _unknown(self, word: str, families: set[str]) -> Unit:
        """The unit for a word that no list has. It converts if it has an SI prefix."""
        for power, base in split_prefix(word):
            rivals = [p for _, p, b in self._prefixed if b == base]
            # In "Mol" beside "mol" the first letter is no prefix, but in "MW" beside "mW" it is.
            spellings = {stem(w).lower() for w, _, b in self._prefixed if b == base}
            shared = len(spellings) > 1 or (len(set(rivals)) > 1 and not base.islower())
            known = UNITS.get(base)
            if known and (shared or known.family in families):
                scale = known.scale * 10.0**power
                alike = [u.scale for _, u in self._known_units if u.family == known.family]
                if min(alike, default=0) > 1e7 * scale:  # Beside "km", "nm" is no nanometre.
                    break
                return Unit(known.family, scale, word)
            if shared or base in map(stem, self._words):
                # In lower case, "mflops" beside "gflops" has the prefix mega.
                power = 6 if power == -3 and max(rivals) > 6 and base.islower() else power
                return Unit(base, 10.0**power, word, known=False)
        # "bed", "beds" and "bedrooms" are one unit, which is named after the commonest of them.
        forms = (other for other in self._words if same_word(other.lower(), word.lower()))
        return Unit(stem(next(forms, word)), 1, word, known=False)
