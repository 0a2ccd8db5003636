"""The words that follow a number, as far as their spelling alone explains them."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

from listen_async.patterns import pattern
from listen_async.tables.units import LETTER, SI_PREFIXES, UNITS, Unit, known_unit

WORD = rf"(?:(?:k?m|cm|ft)[23](?![0-9])|(?![⁰¹²³⁴-⁹])°?{LETTER}++|''|[%‰¢°℃℉'\"★⭐])"

_PHRASES = [pattern(rf"{WORD}(?:(?:\.? |[-./]){WORD}){{{more}}}\.?") for more in (2, 1, 0)]
_TWO_WORDS = pattern(rf"(?P<first>{WORD})(?P<gap>\.? |[-.])(?P<last>{WORD})")
_DEGREES = pattern(r"(?i)(?:°|º|deg|degrees?|grad|grados?|degrés?)\.? ?([CF])(?:[a-z]+(?:us|eit))?")


def is_unspaced(letter: str) -> bool:
    """Whether a letter is Thai, Japanese, Chinese or Korean, where words may run together."""
    return "\u0e00" <= letter <= "\u0e7f" or "\u3040" <= letter <= "\ud7af"


@lru_cache(64)  # Several readers ask about the same place in turn.
def phrases(text: str, at: int) -> list[tuple[str, int]]:
    """The runs of up to three words that start at `at`, longest first, each with its end."""
    matches = [found for phrase in _PHRASES if (found := phrase.match(text, at))]
    runs = [(found[0].rstrip("."), found.end()) for found in matches]
    if runs and is_unspaced(text[at]):
        runs += [(text[at:end], end) for end in range(runs[-1][1] - 1, at, -1)]
    return runs


def compound_unit(phrase: str) -> Unit | None:
    """A unit that its first word does not settle, like "ton-km" or "cu ft". It equals no other."""
    if degrees := _DEGREES.fullmatch(phrase):
        name = f"°{degrees[1].upper()}"
        return Unit(name, 1, name, known=False)
    parts = _TWO_WORDS.fullmatch(phrase)
    if not parts or parts["last"] == "in" or not (last := known_unit(parts["last"])):
        return None
    if parts["gap"] != "-" and known_unit(parts["first"]):
        return None
    return Unit(f"{stem(parts['first'])} {last.name}", 1, phrase, known=False)


def stem(word: str) -> str:
    """The word without its case and plural. In a short symbol, both carry meaning."""
    return word if len(word) < 3 else word.lower().removesuffix("s")


def split_prefix(word: str) -> Iterator[tuple[int, str]]:
    """Each way to read the word as an SI prefix, given as a power of ten, and a stem."""
    for prefix, power in SI_PREFIXES.items():
        spelling = word.lower() if len(prefix) > 1 else word
        rest = word[len(prefix) :]
        # Many words start with a letter such as "p" or "c", and few units have those prefixes.
        unlikely = prefix in "pnucdhPE" and len(rest) > 1 and rest.islower() and rest not in UNITS
        if spelling.startswith(prefix) and rest and not unlikely:
            yield power, stem(rest)


def same_word(one: str, other: str) -> bool:
    """Whether two words differ only by a short ending."""
    if one[:3] != other[:3]:
        return False
    shared = len(list(takewhile(bool, map(str.__eq__, one, other))))
    shorter, longer = sorted([len(one), len(other)])
    return one == other or shared >= max(4, longer - 2) or 3 <= shared == shorter >= longer - 5
