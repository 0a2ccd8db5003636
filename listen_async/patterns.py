"""Regular expressions that are compiled on first use.

Compiling all the patterns for cells and replies takes longer than reading a small table, and most
commands need few of them.
"""

import re
from typing import Any, cast


class _Deferred:
    def __init__(self, source: str) -> None:
        self._source = source

    def __getattr__(self, name: str) -> Any:
        method = self.__dict__[name] = getattr(re.compile(self._source), name)
        return method


def pattern(source: str) -> re.Pattern[str]:
    return cast(re.Pattern[str], _Deferred(source))


def erase(match: re.Match[str]) -> str:
    """Spaces in place of a match, so that the digits after it stay where they are."""
    return " " * len(match[0])
