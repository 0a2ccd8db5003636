"""Fingerprints a model function, so that editing it does not reuse its cached replies."""

import dis
import hashlib
import inspect
from collections.abc import Callable, Iterator
from functools import partial
from types import CodeType
from typing import Any


def identify(function: Callable[..., Any]) -> str:
    """A digest of its code and of the settings bound to it, such as a model's name.

    Lists, and variables that the function assigns to, are left out. They are usually logs and
    counters, which differ from run to run. The digest cannot see inside other objects, which is
    why a function's replies are cached only under a name that the user gives.
    """
    given: list[object] = []
    while isinstance(function, partial):
        given += [*function.args, *function.keywords.values()]
        function = function.func
    if not inspect.isroutine(function):
        function = function.__call__  # type: ignore[operator]
    named: dict[str, object] = {}
    if inspect.ismethod(function):
        named |= getattr(function.__self__, "__dict__", {})
        function = function.__func__
    function = inspect.unwrap(function)
    codes = list(_nested(function.__code__))
    steps = [step for code in codes for step in dis.get_instructions(code)]
    used = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    named |= {name: function.__globals__[name] for name in used & function.__globals__.keys()}
    named |= inspect.getclosurevars(function).nonlocals
    assigned = {step.argval for step in steps if step.opname.startswith("STORE_")}
    given += [named[name] for name in sorted(named.keys() - assigned)]
    given += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    given += [(code.co_code, code.co_names, code.co_consts) for code in codes]
    digest = hashlib.sha256(repr(_plain(tuple(given))).encode())
    return f"python:{function.__qualname__}#{digest.hexdigest()[:12]}"


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _plain(value: object) -> object:
    """The strings and numbers in a value, whose `repr` is the same in every process."""
    if isinstance(value, tuple):
        return [_plain(part) for part in value]
    if isinstance(value, dict):
        return [part for part in value.values() if isinstance(part, str | float)]
    return value if isinstance(value, str | bytes | int | float) else None
