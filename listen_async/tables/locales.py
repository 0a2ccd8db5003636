"""What words mean in many languages, from the Unicode CLDR data that Babel ships.

Loading a language takes a few milliseconds. So nothing is loaded until a word is looked up, and
then only the languages that are written in that word's script.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, lru_cache
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_LANGUAGES = {
    "LATIN": "en en_IN de fr es pt it nl pl sv da nb fi cs sk hu ro hr tr id vi",
    "CYRILLIC": "ru uk bg sr",
    "GREEK": "el",
    "ARABIC": "ar",
    "HEBREW": "he",
    "DEVANAGARI": "hi",
    "THAI": "th",
    "CJK": "zh zh_Hant ja",
    "KATAKANA": "ja",
    "HIRAGANA": "ja",
    "HANGUL": "ko",
}
# These ISO codes are far more often words or brands.
_NOT_CURRENCIES = {"ALL", "AMD", "CUP", "GEL", "MOP", "SOS", "TOP"}
# Signs that several currencies share, or that CLDR does not give as people write them.
_SIGNS = {"$": "USD", "¥": "JPY CNY", "rs": "INR PKR LKR NPR", "kr": "SEK NOK DKK ISK"}
_SIGNS |= {"rmb": "CNY", "円": "JPY", "元": "CNY TWD", "원": "KRW", "rm": "MYR", "tl": "TRY"}
_SIGNS |= {"yen": "JPY", "yuan": "CNY", "nkr": "NOK", "dkr": "DKK", "skr": "SEK", "đ": "VND"}
_SIGNS |= {"€": "EUR", "£": "GBP", "dollars": "USD", "грн": "UAH", "lei": "RON", "fr": "CHF"}
_SIGNS |= {"руб": "RUB", "rupees": _SIGNS["rs"]}

_MARKS = dict.fromkeys([*range(0x300, 0x370), *map(ord, ".'\u0970\u200e\u200f")]) | {ord("ı"): "i"}
# Words that often follow a number in English. Knowing them saves most tables loading any language.
COUNTED = re.compile(
    r"(?i)(?:stop|bed|bedroom|bath|bathroom|room|seat|door|page|core|review|rating|vote|view|item"
    r"|point|guest|people|player|night)s?\b"
)


def fold(word: str) -> str:
    """A word without its case, accents, dots and direction marks."""
    return unicodedata.normalize("NFD", " ".join(word.casefold().split())).translate(_MARKS)


class Dictionary(Generic[T]):
    """One kind of word. `entries` lists such words and their meanings for a Babel locale."""

    def __init__(self, entries: Callable[[Any], Iterable[tuple[str, T]]], more: str = "") -> None:
        self._entries = entries
        self._languages = _LANGUAGES | {"LATIN": f"{_LANGUAGES['LATIN']} {more}"}
        self._scripts: dict[str, dict[str, set[tuple[str, T]]]] = {}

    def __getitem__(self, word: str) -> set[tuple[str, T]]:
        """Each language that has the word, with what it means there."""
        if COUNTED.match(word):
            return set()
        script = unicodedata.name(word[0], "").partition(" ")[0]
        if script not in self._scripts:
            words = defaultdict(set)
            for language in self._languages.get(script, "").split():
                for spelling, meaning in set(self._entries(_locale(language))):
                    words[fold(spelling)].add((language, meaning))
            self._scripts[script] = words
        return self._scripts[script].get(fold(word), set())


def agreed_meanings(
    words: Counter[str], entries: Callable[[str], set[tuple[str, T]]], prefer: Collection[str] = ()
) -> dict[str, T | None]:
    """Each word's meaning in the languages that know most of `words`; None where they differ."""
    known: Counter[str] = Counter()
    for word, count in words.items():
        known.update(dict.fromkeys((language for language, _ in entries(word)), count))
    likely = {language for language in known if known[language] == max(known.values())}
    likely = next(({language} for language in prefer if language in likely), likely)
    agreed = {}
    for word in filter(entries, words):
        found = {meaning for language, meaning in entries(word) if language in likely}
        found = found or {meaning for _, meaning in entries(word)}
        agreed[word] = found.pop() if len(found) == 1 else None
    return agreed


@cache
def _locale(language: str) -> Any:
    from babel import Locale

    return Locale.parse(language)


def _scales(locale: Any) -> Iterator[tuple[str, int]]:
    """The pattern "00 Mio." for 10,000,000 shows that "Mio." is ten to the power 6."""
    for style in locale.compact_decimal_formats.values():
        for patterns in style.values():
            for number, pattern in patterns.items():
                if (zeros := pattern.pattern.count("0")) and pattern.suffix[0].strip():
                    yield pattern.suffix[0], len(number) - zeros


def _units(locale: Any) -> Iterator[tuple[str, str]]:
    from listen_async.tables.units import CLDR_UNITS

    # Babel has no public listing of a unit's plural forms.
    for unit in CLDR_UNITS:
        for style in locale._data["unit_patterns"].get(unit, {}).values():
            for pattern in style.values():
                if pattern.startswith("{0}") and (word := pattern[3:].strip())[:1].isalpha():
                    yield word, unit


def _months(locale: Any) -> Iterator[tuple[str, int]]:
    for forms in locale.months.values():
        for number, name in (*forms["wide"].items(), *forms["abbreviated"].items()):
            word = fold(name).removeprefix("de ").removeprefix("d’")
            yield from ((word[:length], number) for length in (3, 4, None))


def _date_words(locale: Any) -> Iterator[tuple[str, None]]:
    """Weekdays, and the small words that stand in a date, such as "de"."""
    formats = (*locale.date_formats.values(), *locale.datetime_formats.values())
    texts = [text for pattern in formats for text in re.findall("'(.+?)'", str(pattern))]
    for width in ("wide", "abbreviated"):
        texts += (name for forms in locale.days.values() for name in forms[width].values())
    return ((word, None) for text in texts for word in re.split(r"[\s-]+", text))


def _currencies(locale: Any) -> Iterator[tuple[str, str]]:
    """The names of the language's own currency and of two common ones, such as "svenska kronor"."""
    if str(locale) == "en":  # English names such as "Mexican pesos" are used for any currency.
        for code, plurals in locale._data["currency_names_plural"].items():
            yield from ((name, code) for name in plurals.values() if " " in name)
    for code in {_home_currency(str(locale)), "EUR", "USD"}:
        plurals = locale._data["currency_names_plural"].get(code, {}).values()
        for name in filter(None, (locale.currencies.get(code), *plurals)):
            yield name, code
            if code == "EUR" or str(locale) != "en":
                yield from ((word, code) for word in name.split() if len(word) > 2)
        yield locale.currency_symbols.get(code, code), code


SCALES = Dictionary(_scales)
UNIT_NAMES = Dictionary(_units)
MONTHS = Dictionary(_months, more="ca et lt lv sl ms")
DATE_WORDS = Dictionary(_date_words)
_CURRENCIES = Dictionary(_currencies)


@cache
def _home_currency(language: str) -> str:
    from babel.core import get_global

    likely = get_global("likely_subtags").get(language, language)
    in_use = get_global("territory_currencies")[likely.rpartition("_")[2]]
    return str([code for code, _, end, tender in in_use if tender and end is None][-1])


def is_currency(word: str) -> bool:
    return not any(map(str.isalpha, word[-1:])) or bool(currency_codes(word))


@lru_cache(4096)
def currency_codes(written: str) -> frozenset[str]:
    """The currencies that a sign, code or name may stand for."""
    if codes := _SIGNS.get(written.lower()):
        return frozenset(codes.split())
    if not written[-1].isalpha():
        symbols = [
            *_locale("en").currency_symbols.items(),
            *_locale("root").currency_symbols.items(),
        ]
        found = {code for code, sign in symbols if sign == written}
        for language in " ".join(_LANGUAGES.values()).split() if not found else ():
            found |= {
                c for c, sign in _locale(language).currency_symbols.items() if sign == written
            }
        return frozenset(found or [written])
    if re.fullmatch("[A-Z]{3}", written):
        from babel.core import get_global

        return frozenset({written} & get_global("all_currencies").keys() - _NOT_CURRENCIES)
    if (
        len(written) == 3
        and not COUNTED.match(written)
        and written.upper() in map(_home_currency, _LANGUAGES["LATIN"].split())
    ):
        return frozenset([written.upper()])
    return frozenset(code for _, code in _CURRENCIES[written])


def currency_sign(written: str) -> str:
    """The usual one-character sign of a currency, if it has one: "€" for "EUR"."""
    if written[-1].isalpha() and len(codes := currency_codes(written)) == 1:
        sign: str = _locale("en").currency_symbols.get(min(codes), "")
        return sign if sign and not sign[-1].isalpha() else written
    return "$" if written == "US$" else written


def currency_decimals(written: str) -> int:
    from babel.numbers import get_currency_precision

    return max(map(get_currency_precision, currency_codes(written)))


def languages_paying_in(written: str) -> list[str]:
    codes = currency_codes(written)
    return [name for name in _LANGUAGES["LATIN"].split() if _home_currency(name) in codes]
