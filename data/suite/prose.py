"""Free text that states a fact, denies it, or only looks as if it did."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from data.make_scenarios import Draws
from data.suite.oracle import Row, Step, where

_NEGATION = re.compile(r"\b(no|not|never|cannot|without)\b|n't")


def spell(draws: Draws, lines: str) -> str:
    """One of the lines, with one of the options in each `{a|b}`."""
    line = draws.one_of(lines.strip().splitlines()).strip()
    return re.sub(r"\{(.*?)\}", lambda options: draws.one_of(options[1].split("|")), line)


@dataclass(frozen=True)
class Fact:
    name: str
    share: float  # of the rows, those for which it holds
    keywords: str  # the pattern that someone would search for
    stated: str
    denied: str
    look_alikes: str

    def required(self) -> Step:
        return where(lambda row: self.name in row.facts, wrong=[self.mentioned, self.affirmed])

    def refused(self) -> Step:
        return where(
            lambda row: self.name not in row.facts,
            wrong=[lambda row: not self.mentioned(row), lambda row: not self.affirmed(row)],
        )

    def mentioned(self, row: Row) -> bool:
        """What a search for the keywords finds."""
        return self.name in row.mentioned

    def affirmed(self, row: Row) -> bool:
        """What that search finds if it passes over sentences with a word of negation."""
        return self.name in row.affirmed


def describe(draws: Draws, facts: Sequence[Fact], openings: str, asides: str) -> dict[str, object]:
    """A row's `text`, the `facts` that hold for it, and those that a search would find."""
    true, sentences = set(), [spell(draws, asides)]
    for fact in facts:
        if (chance := draws.random()) < fact.share:
            true.add(fact.name)
            sentences.append(spell(draws, fact.stated))
        elif chance > 0.8:
            sentences.append(spell(draws, fact.denied if chance > 0.89 else fact.look_alikes))
    sentences = [spell(draws, openings), *sorted(sentences, key=lambda _: draws.random())]
    text = " ".join(sentences)
    plain = " ".join(s for s in map(str.lower, sentences) if not _NEGATION.search(s))
    return {
        "text": text,
        "facts": true,
        "mentioned": {fact.name for fact in facts if re.search(fact.keywords, text.lower())},
        "affirmed": {fact.name for fact in facts if re.search(fact.keywords, plain)},
    }
