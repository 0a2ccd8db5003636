"""Algorithms and prompt templates, from the ways in which users name them."""

import importlib
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from string import Template
from typing import Any

from listen_async.algorithms.catalogue import ALGORITHMS, KINDS
from listen_async.algorithms.protocol import Algorithm
from listen_async.algorithms.task import Task
from listen_async.axes import PARTS
from listen_async.errors import BadInput
from listen_async.scenario.scenario import Problem
from listen_async.validation import convert, read_toml, suggest


def load_algorithm(given: Any) -> Algorithm:
    """From its name, from `module:name` for a user's own, or from the function itself."""
    if isinstance(given, str) and ":" in given:
        module, _, name = given.partition(":")
        sys.path.append(str(Path.cwd()))
        try:
            given = getattr(importlib.import_module(module), name)
        except (ImportError, AttributeError, ValueError, TypeError, SyntaxError) as error:
            raise BadInput(f"Cannot load the algorithm {given}: {error}.") from None
    if isinstance(given, Algorithm):
        return given
    if callable(given):
        return Algorithm(_name(given), given)
    if not isinstance(given, str) or given not in ALGORITHMS:
        raise BadInput(
            f"{given!r} is not an algorithm. Give one of {', '.join(ALGORITHMS)}, or MODULE:NAME "
            f"for your own.{suggest(str(given), ALGORITHMS)}"
        )
    return ALGORITHMS[given]


def _name(function: Any) -> str:
    """A partial is named with its arguments, as in `ladder(size=8)`."""
    if hasattr(function, "__name__") or not isinstance(function, partial):
        return str(getattr(function, "__name__", type(function).__name__))

    def shown(value: object) -> str:
        # The text of other objects may hold an address, which differs in each process.
        plain = isinstance(value, str | int | float | tuple | None)
        return repr(value) if plain else getattr(value, "__name__", type(value).__name__)

    keywords = (f"{key}={shown(value)}" for key, value in function.keywords.items())
    return f"{_name(function.func)}({', '.join([*map(shown, function.args), *keywords])})"


def load_task(problem: Problem, axes: Mapping[str, Any], context: int | None, top: int = 0) -> Task:
    """`axes` has values of `Prompting` as users give them, with a template as its file."""
    given = dict(axes)
    if order := given.get("order"):
        given["order"] = _order(order)
    if (file := given.get("template", "default")) != "default":
        given |= {"template": Path(file).stem, "templates": _templates(Path(file))}
    return Task(problem, context=context, top=top, **given)


def _order(order: str) -> str:
    parts = [part.strip().lower() for part in order.split(",")]
    if sorted(parts) != sorted(PARTS):
        raise BadInput(f"An order names each of {','.join(PARTS)} once, which {order!r} does not.")
    return ",".join(parts)


def _templates(file: Path) -> dict[str, str]:
    templates = convert(read_toml(file), dict[str, str], file)
    for kind, text in templates.items():
        if kind not in KINDS:
            raise BadInput(
                f"{file}: {kind!r} is not a kind of question ({', '.join(KINDS)})."
                + suggest(kind, KINDS)
            )
        template = Template(text)
        gaps = [found["named"] or found["braced"] for found in template.pattern.finditer(text)]
        if not template.is_valid() or set(gaps) - {*PARTS, None} or gaps.count("items") != 1:
            raise BadInput(
                f"{file}: the {kind} template must have $items once, and besides it only "
                "$persona, $attributes, $utterance and $format. Write $$ for a dollar sign."
            )
    return templates
