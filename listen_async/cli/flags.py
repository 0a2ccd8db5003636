"""Flags, made from the declarations of options. `options.py` checks their values."""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import partial, reduce
from importlib import import_module
from typing import Any

import click

from listen_async.errors import BadInput
from listen_async.options import Option

# Where the names that a flag takes are kept. Some of these modules are slow to import, so they
# are read only for help and completion.
_NAMES = {
    "--algorithm": ("listen_async.algorithms.catalogue", "ALGORITHMS"),
    "--model": ("listen_async.llm.providers", "PROVIDERS"),
    "--scenario": ("listen_async.scenario.load", "NAMES"),
}


class _Flag(click.Option):
    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        if "{names}" in (self.help or ""):
            self.help = (self.help or "").format(names=", ".join(_names(self.opts[0])))
        return super().get_help_record(ctx)


def flags(options: Iterable[Option], *, single: bool = False) -> Callable[[Any], Any]:
    """Add the options' flags to a command. With `single`, an axis takes one value."""
    made = [_flag(option, single) for option in options if option.flag]
    return lambda command: reduce(lambda inner, add: add(inner), reversed(made), command)


def given(values: dict[str, Any]) -> dict[str, Any]:
    """The options that the user gave, as the API takes them."""
    if values.pop("no_cache", False):
        if values["cache"]:
            raise BadInput("--cache and --no-cache do not go together.")
        values["cache"] = False
    return {name: value for name, value in values.items() if value is not None and value != ()}


def _flag(option: Option, single: bool) -> Callable[[Any], Any]:
    assert option.flag
    flag, name, kind = option.flag, option.spelling, option.container or option.scalar
    is_axis = option.is_axis
    key = option.name if single else getattr(flag, "key", "") or option.name
    settings: dict[str, Any] = {"cls": _Flag, "default": None, "help": _help(option)}
    if kind is bool and not is_axis:
        name += f"/--no-{name[2:]}" * (option.default is None)
        return click.option(name, key, is_flag=True, **settings)
    settings |= {"multiple": flag.repeats and not (single and is_axis)}
    settings["metavar"] = flag.metavar or "|".join(option.choices or ("yes", "no"))
    if option.is_path:
        settings["type"] = click.Path()
    elif kind in (Mapping, dict):
        settings["callback"] = _pairs if flag.repeats else _json
    elif kind is tuple:
        settings["callback"] = lambda _, __, text: text and [*map(_value, text.split(","))]
    elif kind is bool:
        settings["type"] = bool
    elif kind in (int, float):
        settings["type"] = _value
    if name in _NAMES:
        settings["shell_complete"] = partial(_complete, name)
    elif option.choices:
        settings["shell_complete"] = lambda *_: list(option.choices)
    return click.option(name, key, **settings)


def _help(option: Option) -> str:
    assert option.flag
    default = option.default
    if isinstance(default, bool):
        default = option.is_axis and ("yes" if default else "no")
    shown = ", ".join(default) if isinstance(default, tuple) else default
    hidden = shown is None or shown is False or shown == "" or "[default" in option.flag.help
    return option.flag.help + ("" if hidden else f" [default: {shown}]")


def _value(text: str) -> object:
    """A number where the text is one. Other text is left for the option's own check to refuse."""
    for kind in int, float:
        try:
            return kind(text)
        except ValueError:
            continue
    return text


def _pairs(_: object, option: click.Option, pairs: tuple[str, ...]) -> dict[str, str] | None:
    # A column's name may hold an equals sign, and so may a header's value.
    split = str.rpartition if option.name == "kinds" else str.partition
    found: dict[str, str] = {}
    for name, equals, value in (split(pair, "=") for pair in pairs):
        if not equals:
            raise click.BadParameter(f"give {option.metavar}")
        if found.setdefault(name, value) != value:
            raise click.BadParameter(f"{name} is given two values")
    return found or None


def _json(_: object, option: object, text: str | None) -> object:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError):
        raise click.BadParameter("give a JSON object, such as '{\"name\": 1}'") from None


def _names(flag: str) -> list[str]:
    module, name = _NAMES[flag]
    return list(getattr(import_module(module), name))


def _complete(flag: str, context: object, option: object, start: str) -> list[str]:
    return [name + "/" * (flag == "--model") for name in _names(flag) if name.startswith(start)]
