"""What algorithms and models agree on: the fixed part of a question, and the size of a text."""

import re
from dataclasses import dataclass
from typing import Any

# The pieces that byte-pair tokenizers (o200k, Llama 3) rarely merge: a short word with the
# space or sign before it, three digits, two signs, or one character of another script.
_PIECE = re.compile(r"[ _\-/]?[A-Za-z]{1,9}|[0-9]{1,3}| ?[!-/:-@\[-`{-~]{1,2}\n*|\s+|[^\s]")


@dataclass(frozen=True, eq=False)
class PromptTemplate:
    """The text that many questions share, before and after the items that each one shows.

    Make it once and use it again: clients encode and hash each template only once.
    """

    kind: str
    head: str  # the start of the prompt, which providers discount when it repeats
    after: str  # the end of the prompt, which a question appends to its items
    schema: dict[str, Any] | None  # of the answer, for providers that can enforce one
    answer_tokens: int  # the longest sensible answer; a typical one takes a quarter


def estimate_tokens(text: str) -> int:
    return _PIECE.subn("", text)[1]


def token_density(text: str) -> float:
    return estimate_tokens(text) / max(len(text), 1)
