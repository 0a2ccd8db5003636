"""Strict readers of a model's text. Each takes time in proportion to the text."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import orjson

from listen_async.errors import Unusable
from listen_async.patterns import pattern
from listen_async.thinking import without_thinking
from listen_async.validation import suggest

_MARKS = r"[\s:=*_`\"'“”(\[{<>#$-]"
_LABEL = r"([A-Za-z]{1,4})(?![\w’']?\w)"
_VERDICT = pattern(
    rf"(?i)(?<![A-Za-z])final(?:[ _](?:answer|choice|verdict|pick))?(?: is)?{_MARKS}{{1,12}}"
    rf"(?:(?:option|item|label){_MARKS}{{1,4}})?{_LABEL}(?=([^\n]{{0,12}}))",
)
_BARE = pattern(rf"{_MARKS}{{0,12}}(?:[Oo]ption )?{_LABEL}[\s.!*_`\"'”)\]]{{0,12}}")
_HEDGE = pattern(
    r"/[A-Z]|[*)\]]*(?:\s*[/,&]\s*|\s+(?:or|and)\s+)[*(\[]*[A-Z]{1,3}(?![\w’']| [a-z])"
)
_PROSE = pattern(r" +(?!because|since|as )[A-Za-z]")
_BOXED = pattern(
    r"\\boxed\{\s*(?:\\[a-z]{1,8}\{)?\s*(?:(?i:option|final):?[\\ ~}]{1,3})?"
    r"\(?([A-Z]{1,3})\)?\s*\}\}?\$?"
)
_JSON_PIECE = pattern(r'"(?:[^"\\\n]|\\.)*+"?|[{}]')
_NUMBERS = (float, int)
_LONGEST_LOOSE = 8000  # characters; the JSON5 parser is slow, and the event loop waits for it


def json_objects(reply: str) -> Iterator[dict[str, Any]]:
    """The outermost JSON objects in prose or code fences, last first."""
    text = without_thinking(reply).strip()
    first, end = text.find("{"), text.rfind("}") + 1
    if (
        0 <= first < end
        and "{" not in text[end:]
        and (whole := _loads(text[first:end])) is not None
    ):
        yield whole
        return
    opened: list[int] = []
    spans: list[tuple[int, int]] = []
    for piece in _JSON_PIECE.finditer(text, max(first, 0)):
        if piece[0] == "{":
            opened.append(piece.start())
        elif piece[0] == "}" and opened:
            start = opened.pop()
            while spans and spans[-1][0] > start:
                spans.pop()
            spans.append((start, piece.end()))
    # Neither an unfinished nor a broken last answer may let an earlier draft count.
    if opened and re.match(r'\{\s*"', text[opened[-1] :]):
        return
    for start, end in reversed(spans):
        found = _loads(text[start:end])
        if found is not None:
            yield found
        elif re.search("[\"':]", text[start:end]):
            return


def _loads(text: str) -> dict[str, Any] | None:
    try:
        found: dict[str, Any] = orjson.loads(text)
    except orjson.JSONDecodeError:
        return _loads_loosely(text)
    # Some models wrap the answer as the input of a tool.
    wrapped = found.get("json_input") if len(found) == 1 else None
    return wrapped if isinstance(wrapped, dict) else found


def _loads_loosely(text: str) -> dict[str, Any] | None:
    """JSON5, which allows comments, trailing commas and other quotes.

    It is a grammar and so never guesses, where a repair library reads "−1" as 1.
    """
    if len(text) > _LONGEST_LOOSE or ":" not in text or not text.endswith("}"):
        return None
    import json5  # few replies need it

    try:
        found = json5.loads(text, strict=False, parse_constant=int)  # int() refuses NaN
        return _loads(orjson.dumps(found).decode())
    except (ValueError, TypeError, RecursionError):
        return None


def read_choice(reply: str, places: Mapping[str, int]) -> int:
    """The place of the label in the last verdict, or of a label that stands alone."""
    # The two forms that we ask for, ahead of the general search.
    text = without_thinking(reply).rstrip()
    before, final, label = text.rpartition("FINAL ")
    if text.endswith('"}'):
        before, final, label = text[:-2].rpartition('"final":')
        label = label.lstrip(' "')
    if not (final and label in places and not before[-1:].isalpha()):
        # A JSON answer's reason may quote a verdict, from a cell for instance.
        given = next(json_objects(text), {}).get("final") if text.endswith(("}", "```")) else None
        label = _last_verdict(f"FINAL {given}" if isinstance(given, str) else text)
    if label not in places:
        raise Unusable(f"{label} is not one of the labels shown (A to {[*places][-1]}).")
    return places[label]


def _last_verdict(text: str) -> str:
    if re.search(r"\\boxed[^\n]{1,24}?\$?\s*(?:or|and|,)\s*\$?\\boxed", text):
        raise Unusable("it names more than one option.")
    text = _BOXED.sub(r" FINAL \1", text).replace("FINAL  FINAL", "FINAL")
    for verdict in reversed(list(_VERDICT.finditer(text))):
        label, after = verdict.groups()
        # "The final answer is a hard call", "Final: I cannot say" and "the final C option was dear"
        # name no option.
        lead = verdict[0].removesuffix(label)
        is_word = not label.isupper() or (label in ("A", "I") and lead != "FINAL ")
        if is_word and (_PROSE.match(after) or len(label) > 2):
            continue
        if lead in ("final ", "Final ") and (_PROSE.match(after) or after.startswith("/")):
            continue
        if _HEDGE.match(after):
            raise Unusable("it names more than one option.")
        return label.upper()
    if (bare := _BARE.fullmatch(text)) and (bare[1].isupper() or len(bare[1]) == 1):
        return bare[1].upper()
    raise Unusable("it has no verdict. End with FINAL and one label.")


def read_weights(reply: str, names: Mapping[str, str]) -> dict[str, float]:
    """The last weights given. `names` maps each accepted spelling to its feature."""
    found = next(json_objects(reply), None)
    if found is None:
        raise Unusable("it holds no valid JSON object of weights.")
    given = found["weights"] if isinstance(found.get("weights"), dict) else found
    weights = {}
    for key, weight in given.items():
        name = names.get(key) or names.get(key.strip().casefold())
        if name and type(weight) in _NUMBERS:  # orjson has refused any that is not finite
            weights[name] = float(weight)
        elif name:
            raise Unusable(f"the weight of {name!r} is not a number.")
        elif weight != 0 and key != "reason":
            hint = suggest(key, names.values())
            raise Unusable(f"{key[:80]!r} is not an attribute to weigh.{hint}")
    if not weights:
        raise Unusable("it gives no weight.")
    return weights


def read_reason(reply: str) -> str:
    """What the model said besides its answer, on one line."""
    found = next(json_objects(reply), {})
    if isinstance(reason := found.get("reason"), str):
        return " ".join(reason.split())
    prose = re.split(r"\*{0,2}FINAL\b|```|\{", without_thinking(reply), maxsplit=1)[0]
    return " ".join(prose.split())
