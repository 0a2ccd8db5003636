"""A rubric in plain words."""

from datetime import timedelta

from listen_async.rubric.language import (
    OPS,
    RELATIVE,
    Bonus,
    Condition,
    Curve,
    Derived,
    Priority,
    Rubric,
    Value,
)
from listen_async.rubric.readings import EPOCH

_SIGNS = {"sum": " + ", "difference": " − ", "product": " × ", "ratio": " ÷ "}
_PHRASES = {"distance": "the distance between", "min": "the least of", "max": "the greatest of"}
_ANSWERS = {"yes": "a yes", "no": "a no", "not stated": "no answer"}
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_STATISTICS = {"min": "lowest", "max": "highest", "median": "median", "mean": "mean"}


def spell(value: Value, thousands: str = ",") -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, str):
        return f"{value:{thousands}.15g}" if abs(value) >= 10_000 else f"{value:.15g}"
    if relative := RELATIVE.fullmatch(value.replace(" ", "")):
        name, offset, percent = relative.groups()
        base = f"the {_STATISTICS[name]}" if name in _STATISTICS else f"percentile {name[1:]}"
        return f"{base} {offset[0]} {offset[1:]}{percent}" if offset else base
    return value


def condition(part: Condition) -> str:
    if part.parts:
        said = [f"({condition(p)})" if len(p.parts) > 1 else condition(p) for p in part.parts]
        return (" or " if part.any else " and ").join(said)
    if part.ask:
        return f"{_accepted(set(part.accept or ['yes']))} to “{part.ask}”"
    if part.value is None or part.op in ("missing", "present"):
        return f"{part.column} {OPS[part.op]}"
    said = [f"“{v}”" if part.op in ("contains", "lacks") else spell(v) for v in part.values]
    joint = " and " if part.op == "between" else " or "
    return f"{part.column} {OPS[part.op]} {joint.join(said)}"


def _accepted(answers: set[str]) -> str:
    if len(answers) == 2:
        return f"anything but {_ANSWERS[min(_ANSWERS.keys() - answers)]}"
    return " or ".join(said for answer, said in _ANSWERS.items() if answer in answers)


def label(term: Curve | Bonus) -> str:
    return term.label.strip() or (term.column if isinstance(term, Curve) else _when(term))


def sentences(rubric: Rubric) -> list[str]:
    return [
        *map(_derived, rubric.derive),
        *(f"Must: {condition(part)}." for part in rubric.require),
        *(f"Priority {n}: {_priority(part)}." for n, part in enumerate(rubric.priorities, 1)),
        *map(_curve, rubric.curves),
        *map(_bonus, rubric.bonuses),
    ]


def _derived(part: Derived) -> str:
    operands = [spell(operand) for operand in part.of]
    if part.count:
        said = f"how many of these hold: {'; '.join(map(condition, part.count))}"
    elif part.op is None:
        said = f"read from {' and '.join(operands)} (“{part.ask}”)"
    elif part.op in _SIGNS:
        said = _SIGNS[part.op].join(operands)
    else:
        said = f"{_PHRASES[part.op]} {' and '.join(operands)}"
    default = "" if part.default == "" else f", or {spell(part.default)} where that is missing"
    return f"{part.name} is {said}{default}."


def _bonus(bonus: Bonus) -> str:
    joint = "for" if bonus.when[0].ask else "if"
    return f"{_title(bonus)}{spell(bonus.points)} points {joint} {_when(bonus)}."


def _priority(part: Priority) -> str:
    if not part.best:
        return condition(part)
    tolerance = f", give or take {spell(part.within)}" if str(part.within).strip("0.% ") else ""
    return f"the {part.best} {part.column}{tolerance}"


def _curve(curve: Curve) -> str:
    (x, y), *rest = ([spell(value) for value in pair] for pair in curve.points)
    points = ", ".join([f"{y} points at {x}", *(f"{y} at {x}" for x, y in rest)])
    proviso = f", if {_when(curve)}" if curve.when else ""
    return f"{_title(curve)}{curve.column} earns {points}{proviso}."


def _title(term: Curve | Bonus) -> str:
    return term.label and f"{term.label}: "


def _when(term: Curve | Bonus) -> str:
    return condition(Condition(all=term.when) if len(term.when) > 1 else term.when[0])


def quantity(number: float, kind: str) -> str:
    """A value of a measure, whose dates and times are in hours."""
    if kind == "number":
        return f"{number:.0f}" if 1e4 <= abs(number) < 1e15 else f"{number:.5g}"
    if kind == "weekday":
        return WEEKDAYS[int(number)]
    if not -17e6 < number < 70e6:  # Arithmetic can leave the years 1 to 9999.
        return f"{number:.5g} hours from 1970"
    moment = EPOCH + timedelta(seconds=round(3600 * number))
    if kind == "time":
        return f"{moment:%H:%M}"
    return f"{moment:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
