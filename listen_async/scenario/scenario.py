"""A choice to make, and the ranking that picks are scored against."""

from dataclasses import dataclass
from functools import cached_property

from listen_async.tables.table import Table


@dataclass(frozen=True, eq=False)
class Problem:
    """All that an algorithm may know. It holds no ranking."""

    table: Table
    utterance: str
    persona: str = ""
    definitions: str = ""  # prose that replaces the columns' own `about` in prompts


@dataclass(frozen=True)
class Ranking:
    """The best m of a table's rows, best first. The rows of one tier are tied."""

    tiers: tuple[tuple[int, ...], ...]
    rows: int

    @cached_property
    def ranks(self) -> dict[int, float]:
        """Rank from 1 for each ranked row. Tied rows share their mean rank."""
        ranks: dict[int, float] = {}
        for tier in self.tiers:
            ranks.update(dict.fromkeys(tier, len(ranks) + (len(tier) + 1) / 2))
        return ranks

    def rank(self, item: int) -> float:
        return self.ranks.get(item, self._unranked)

    def nar(self, item: int) -> float:
        """Normalized Average Rank: the rank as a share of the number of rows."""
        return self.ranks.get(item, self._unranked) / self.rows

    @cached_property
    def _unranked(self) -> float:
        """An unranked row has the mean of the ranks left over."""
        return (len(self.ranks) + 1 + self.rows) / 2


@dataclass(frozen=True, eq=False)
class Scenario:
    name: str  # `table:preference`
    problem: Problem
    ranking: Ranking | None
    synthetic: bool = False  # ranked by a formula, not by a person
    strict: bool | None = None  # whether the preference has hard requirements, if stated
    credit: str = ""  # whose data this is
    tags: tuple[str, ...] = ()  # kinds of preference, by which a report breaks results down
    # With several raters, the mean NAR of one rater's first choice against the other raters.
    ceiling: float | None = None
