"""The grammar of a quantity in a cell: "-$1,250.50", "2h 50m", "Salary: 30-40k (est.)".

A quantity is a label, a sign, a currency, a number, a scale word, a unit, what it is per, and a
remark. All but the number are optional. Text that could change the number is never passed over:
the cell then gives no amount, or the amount lists that text among its `modifiers`.
"""

import re
import unicodedata

from listen_async.patterns import erase, pattern
from listen_async.tables import locales
from listen_async.tables.amounts import HARMLESS, Amount, Term
from listen_async.tables.context import Context
from listen_async.tables.shapes import Shape, Shapes
from listen_async.tables.units import BARE, LETTER, PERIODS, SIGN, UNITS, Unit, known_unit
from listen_async.tables.vocabulary import MONEY, Vocabulary
from listen_async.tables.words import WORD, is_unspaced, phrases

NUMBER = (
    rf"(?>(?:[0-9]{{1,3}}(?:[ '][0-9]{{3}})+(?![0-9])|[0-9]+|(?<!{LETTER})[.,][0-9]+)"
    r"(?:[.,][0-9]+)*(?:[eE][-+]?[0-9]{1,3}(?!\w))?)"
)
_VULGAR = "[¼½¾⅓⅔⅛]"
# Before other words, a slash may mean "out of" or "or".
FRACTION = r'[0-9]{1,2}/[0-9]{1,2} ?(?:"|inch|(?:in|cup|tsp|tbsp|lb|oz|kg|mile|mi|acre)s?\b)'
_HEAD = pattern(
    rf"(?P<label>[^0-9]*?)(?P<open>\()?(?P<sign>[-+] ?|(?i:minus) )?"
    rf"(?:(?P<currency>(?:(?<![A-Z]){SIGN}|[$€£])|(?<!\w)(?:[A-Z]{{3}}|R[MpsS]|[FKk]r|zł|Kč))\.?)?"
    rf" *+(?P<inner>\()?(?P<late>[-+])?(?P<number>(?={FRACTION}|{_VULGAR})|{NUMBER})"
    rf"(?:(?: |-(?={FRACTION}))?"
    rf"(?:(?P<vulgar>{_VULGAR})|(?P<over>[0-9]{{1,2}})/(?P<under>[0-9]{{1,2}})(?![0-9/])))?"
    r"(?:[.,]-+|/-|\+(?! ?[0-9]))?"
)
_APPROXIMATELY = pattern(
    r"(?i)(?:(?:about|approx|approximately|around|ca|circa|from|between|up to|only|est|over|under"
    r"|(?:less|more) than|at (?:least|most)|starting (?:at|from)|[aà] partir de"
    r"|über|unter|rund|etwa|bis zu|mehr als|(?:plus|moins|más|menos|mais) de|environ|oltre|vanaf"
    r"|około|ponad|до|более|менее|около|trên|tới"
    r"|entre|zwischen|ab|von|bis|de|dès|desde|da|od|от)\b\.? ?|[~≈<>≤≥=約约] ?|PT|#)*"
)
_CLOCK = pattern(r"([0-9]+):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?(?: ?h)?")
_NEXT_TERM = pattern(rf",? *+(?:(?:and|und|et|e|y|i|и) )?({NUMBER}) ?")
_OUT_OF = pattern(
    r"(?:st|nd|rd|th|[ºª°.e]|ème)? ?(?:stars? )?"
    r"(?P<how>/|out of|of|von|sur|de|di|su|z|van|av|из) ?(?P<most>[0-9]+)(?:[.,]0)?"
    r"(?![.,]?[0-9])"
)
_SIGN = pattern(SIGN)
_MODEL_AND_SIZE = pattern("[0-9]+ [0-9]{3} ?[KMGT]B")
_GAP = pattern(r"\+?(?: *+\(| *+-(?=[^\W0-9])(?<! -)| *+)")
_PER = pattern(
    r"(?i)(?:(?:gross|net|brut|brutt?os?|nett?os?) ?)?"
    r"(?:(?P<sure>/ ?|(?:per|pro(?! rata)|par|por|je) )|(?:an?|al|au|i|im|om|på|na|za|в|за|each) )"
    r"(?P<count>[0-9]+ ?)?"
)
_ORDINAL = pattern(rf"(?:st(?! ?[0-9])|nd|rd|th|er|e|ème|[ºª.])(?!{LETTER})")
NEGATION = (
    r"minus|negative|moins|menos|below|unter|sous|bajo|loss|verlust|verlies|perte|p[eé]rdi[dt]as?"
    r"|strata|убыток|d[eé]fi[cz]it|down|decrease|decline|rückgang|baisse"
)
_MODIFIER = pattern(
    rf"(?i:\b(?:(?:per|pro|par|por)(?! (?:l[ae]?|el)\b)(?: \w+)?|{'|'.join(PERIODS)}|{NEGATION}"
    r"|hour|day|week|month|year|ago|was|cr|dr|bce?|off|save|discount|rabatt|réduction|descuento"
    r"|desconto|sconto|half|halb|demie?|double|twice|times|dozen|hundred|pack|not|squared?|cubic)\b)"
    rf"|(?<!\w)(?:[KMBNSEWx](?!{LETTER})|[×^±▼▽↓△▲負负半¢‰])|/ ?{LETTER}+|{SIGN}"
)
_FOR_SEVERAL = pattern(r"(?i)\b(?:for (?:[2-9]|two|three|four)|both)\b")
_ASIDE = rf"\((?![x×]|pack)[^()]*[0-9][^()]*\)|(?:±|\+/-) ?{NUMBER}"  # "(was $15)" or "± 0.2"
_SECOND = pattern(rf"(?:(?<![\w.,])|(?<=\bx))(?P<number>{NUMBER})")
_JOINED = pattern(
    r"(?i)[|;,\n·•/+&]|\b(?:or|and|to|x|oder|und|bis|ou|et|o|y|e|a|à|now|sale|jetzt|nu"
    r"|offer|angebot|oferta|promo|ahora)\W*$"
)


class Parser:
    """Parses the cells of one column. The readers share one, so that no text is parsed twice."""

    def __init__(self, shapes: Shapes, context: Context) -> None:
        self.shapes, self.context = shapes, context
        self._words = Vocabulary(shapes, context)
        self._parsed: dict[tuple[int, int, int, str], Amount | None] = {}

    def parse(
        self, shape: Shape, start: int = 0, end: int | None = None, currency: str = ""
    ) -> Amount | None:
        """The quantity that fills `shape.text[start:end]`, if one does. `currency` is implied."""
        text = shape.text[:end]
        if (key := (id(shape), start, len(text), currency)) not in self._parsed:
            self._parsed[key] = _parse(shape, self._words, text, start, currency)
        return self._parsed[key]


def _parse(shape: Shape, words: Vocabulary, text: str, start: int, currency: str) -> Amount | None:
    if clock := _CLOCK.fullmatch(text, start):
        fields = enumerate(("h", "min", "s"), 1)
        return Amount(shape, [Term(clock.span(i), UNITS[name]) for i, name in fields if clock[i]])
    if not (head := _HEAD.match(text, start)) or not (amount := _start(shape, head)):
        return None
    at, amount.currency = head.end(), amount.currency or currency
    if head["inner"] or (head["open"] and not amount.label):
        if not text.endswith(")"):
            return None
        text, amount.bracketed = text[:-1], True
    if text[at:] == "-" or re.fullmatch(r" ?[€$£%]-", text[at:]):
        # Accounts write "12.50-". But the grade "7-" and the price "¥1,000-" are not negative.
        if "¥" in text or (re.fullmatch("[0-9]{1,2}-", text) and words.has_open_ends):
            return None
        text, amount.negative = text[:-1], True
    if out_of := _OUT_OF.match(text, at):
        after = known_unit(next(iter(text[out_of.end() :].split()), ""))
        if amount.currency or (after and after.family != "stars"):  # "$5/2" or "8/128 GB"
            out_of = None
        else:
            amount.out_of, at = out_of, out_of.end()
    if not out_of:
        at = _read_qualifiers(amount, words, text, at)
    period = PERIODS.get(amount.label.lower().rstrip(":."))
    if period and amount.currency and amount.per == BARE and len(amount.label.encode()) > 2:
        amount.label, amount.per = "", period  # "Monthly: $900"
    return amount if _read_remark(amount, words, text, at) else None


def _start(shape: Shape, head: re.Match[str]) -> Amount | None:
    """An amount from what stands before its number."""
    label, sign, currency = head["label"], head["sign"] or "", head["currency"] or ""
    if currency and not locales.is_currency(currency):
        label, sign, currency = shape.text[head.start() : head.end("currency")], "", ""
    elif label.strip() and sign == "- ":  # In "Score - 5" the dash may be no minus.
        label, sign = f"{label}-", ""
    before = shape.text[: head.start("sign" if sign else "number")][-1:]
    if _APPROXIMATELY.fullmatch(label.strip()):
        label = ""
    elif before.isalpha() and not (currency and not sign) and not is_unspaced(before):
        return None  # A number that is joined to a word is part of a name: "X123", "A-5".
    model_and_size = _MODEL_AND_SIZE.match(shape.text, head.start("number"))
    if model_and_size and label[-2:-1].isalpha() and not currency:
        return None  # In "Nord 4 256GB" the space groups no thousands.
    label = label.strip()
    if currency and re.fullmatch("[A-Z]{3}", label) and locales.is_currency(label):
        label, currency = "", label  # In "CNY ¥85" the code says which currency the sign means.
    amount = Amount(shape, [Term(head.span("number"))], label, currency)
    amount.negative = sign.lower().startswith(("-", "m")) or head["late"] == "-"
    amount.fraction = unicodedata.numeric(head["vulgar"] or "0")
    amount.ratio = (head.span("over"), head.span("under")) if head["over"] else None
    return amount if len(label.split()) <= 6 else None


def _read_qualifiers(amount: Amount, words: Vocabulary, text: str, at: int) -> int:
    """Reads scale words, units, further terms, a currency and "per month". Returns their end."""
    if (ordinal := _ORDINAL.match(text, at)) and not amount.currency:
        at = ordinal.end()
    start = at
    while at < len(text) and (gap := _GAP.match(text, at)):
        before, bracket = (list(amount.terms), amount.currency, amount.per), "(" in gap[0]
        end = _read_qualifier(amount, words, text, gap.end(), bracket)
        end = end or _read_term(amount, words, text, at)
        if not end or (bracket and not text.startswith(")", end)):
            amount.terms, amount.currency, amount.per = before
            break
        at = end + bracket
        amount.unit_span = max(start, amount.terms[-1].span[1]), at
    return at


def _read_qualifier(amount: Amount, words: Vocabulary, text: str, at: int, bracket: bool) -> int:
    """Reads one qualifier at `at` into the amount. Returns its end, or 0 if there is none."""
    last, money = amount.terms[-1], bool(amount.currency)
    if last.unit == BARE and last.factor == 1 and amount.per == BARE:
        factor, end = words.scale(text, at, money or bool(MONEY.search(text, at, at + 9)))
        if end > at:
            amount.terms[-1] = last._replace(factor=factor)
            return end
    if last.factor != 1 and text.startswith(("de ", "d'"), at):  # "2 millions d'euros"
        at += 2 + text.startswith("de", at)
    if last.unit == BARE and not money and re.match(" ?/ ?[0-9]", text[at:]):  # 1/2"
        return 0
    if per := _per(words, text, at, sure=money or last.unit != BARE):
        unit, before = per[0], amount.per
        if last.unit.known and re.match(rf"/(?!10*\D)[0-9]+{last.unit.family}[0-9]", unit.family):
            return 0  # "256GB/512GB" offers two sizes, while "5 g/100g" is a share.
        name = f"{before.name} {unit.name}".strip()
        amount.per = Unit(before.family + unit.family, before.scale * unit.scale, name)
        return per[1]
    if last.unit != BARE or HARMLESS.match(text, at):
        return 0
    if found := _currency(text, at, words):
        # In "$5 CAD" the code says which dollar it is, but "$5 €" is no one amount.
        if money and not (found[0][-1].isalpha() or found[0] == amount.currency):
            return 0
        amount.currency = found[0]
        return found[1]
    if not (named := words.unit(text, at)) or ((money or bracket) and not named[0].known):
        return 0
    if money and text[at : named[1]].lower() in ("cc", "in"):  # "850 € CC", "$5 in Ohio"
        return 0
    if money:  # "$4 lb" is a price per pound.
        amount.per = _as_per(named[0]) if amount.per == BARE else amount.per
    else:
        amount.terms[-1] = last._replace(unit=named[0])
    return named[1]


def _currency(text: str, at: int, words: Vocabulary) -> tuple[str, int] | None:
    if sign := _SIGN.match(text, at):
        return sign[0], sign.end()
    for word, end in phrases(text, at):
        forints = word == "Ft" and re.search("[0-9]{3} ?$|[a-zA-Z] $", text[:at])
        measure = known_unit(word) or known_unit(re.split("[ /]", word)[0])
        if forints or (word[-1].isalpha() and not measure and locales.is_currency(word)):
            return word, end
    return None


def _per(words: Vocabulary, text: str, at: int, *, sure: bool) -> tuple[Unit, int] | None:
    for word, end in phrases(text, at):
        adverb = " ".join(word.lower().replace(".", " ").split())
        if adverb in PERIODS and not known_unit(word) and (sure or len(adverb) > 5):
            return PERIODS[adverb], end
    if not (per := _PER.match(text, at)) or not (found := words.unit(text, per.end())):
        return None
    unit, end = found
    if not per["count"] and (unit.known or unit.name.lower() in PERIODS):
        return _as_per(unit), end
    # "per person" and "per 100g" convert to nothing else.
    family = f"/{(per['count'] or '').strip()}{unit.family}{unit.scale}"
    return (Unit(family, 1, text[at:end]), end) if per["sure"] else None


def _as_per(unit: Unit) -> Unit:
    return PERIODS.get(unit.name.lower(), Unit(f"/{unit.family}", 1 / unit.scale, f"/{unit.name}"))


def _read_term(amount: Amount, words: Vocabulary, text: str, at: int) -> int:
    """Reads the "50m" of "2h 50m", or the "2000万" of "1億2000万". Returns its end, or 0."""
    last, found = amount.terms[-1], _NEXT_TERM.match(text, at)
    if not found or amount.per != BARE:
        return 0
    if last.unit == BARE:
        factor, end = words.scale(text, found.end(), bool(amount.currency))
        complete = factor > 1 or (found.start(1) == at and len(found[1]) > 2)
        term, valid = Term(found.span(1), BARE, factor), complete and factor < last.factor
    else:
        implied = {"h": UNITS["min"], "ft": UNITS["in"]}.get(last.unit.name, BARE)
        unit, end = words.unit(text, found.end()) or (implied, found.end())
        term = Term(found.span(1), unit)
        # After a comma, "2 m, 30 cm" may be two things, but "2 hours, 30 minutes" is one.
        families = ("duration",) if "," in text[at] else ("duration", "length", "mass")
        valid = unit.family == last.unit.family in families and unit.scale < last.unit.scale
    amount.terms.append(term)
    return end if valid else 0


def _read_remark(amount: Amount, words: Vocabulary, text: str, at: int) -> bool:
    """Whether the rest of the cell is a remark, and not a second amount that competes."""
    amount.remark = text[at:].strip()
    if re.match(r"[^\s(±]?[0-9]|[⁰¹²³⁴-⁹⁻]", text[at:]):
        return False
    rest = re.sub(_ASIDE, erase, text[at:])
    if second := _SECOND.search(rest):
        between, after = rest[: second.start()], rest[second.end() :].lstrip()
        lead = re.sub(rf"(?:{SIGN}|\b{re.escape(amount.currency or '$')}\.?) ?$", "", between)
        # A named extra, as in "$900 + $40 parking", is told from a rival price by its size.
        extra = re.match(" ?[+|;,·]", lead) if re.search(r"[^\W0-9]{3}", lead + after) else None
        link = lead[extra.end() if extra else 0 :].replace("for a", "for")
        if _JOINED.search(link) or not (re.search(LETTER, link) or (extra and amount.currency)):
            return False
        if amount.currency:
            if lead == between and not _currency(after, 0, words):
                return False
            amount.fee_share = 0.2 if extra or amount.label else 0.5
            amount.fee = at + second.start(), at + second.end()
        elif extra or amount.unit.family in _families(rest, second, words, amount.unit):
            return False
        rest, amount.several = lead, True
    rest = re.sub(r"billed \w+", "", rest) if amount.per != BARE else rest
    found = _MODIFIER.findall(f"{amount.label} ; {rest}")
    found += _FOR_SEVERAL.findall(amount.remark) if amount.currency else []
    if amount.unit == BARE and not HARMLESS.match(amount.remark):
        found += [word for word in re.findall(WORD, rest) if _is_scale_or_currency(word)]
    if amount.currency == "$":  # "AU $5" is in other dollars.
        found += re.findall(r"\b(?!USD?$)[A-Z]{1,3}$", amount.label)
    amount.modifiers = frozenset(word.lower() for word in found)
    return True


def _families(remark: str, first: re.Match[str], words: Vocabulary, unit: Unit) -> list[str]:
    """What a remark's numbers measure. Beside a bare number, only the first of them counts."""
    numbers = [first] if unit == BARE else _SECOND.finditer(remark)
    found = (words.unit(remark[number.end() :].lstrip(), 0) for number in numbers)
    return [named[0].family if named else "" for named in found]


def _is_scale_or_currency(word: str) -> bool:
    wordlike = len(word) > 2 and word.isalpha()
    return wordlike and bool(locales.SCALES[word] or locales.is_currency(word))
