"""The verdict: which setting is best, which cannot be told from it, and the cheapest of those."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import comb
from typing import Any

from listen_async.analysis.leaderboard import Entry
from listen_async.analysis.overall import Case, Overall, contenders
from listen_async.analysis.statistics import preferences_needed
from listen_async.analysis.wording import listed, price, quoted
from listen_async.wording import count


@dataclass(frozen=True)
class Verdict:
    """Settings are named by their labels on the leaderboard."""

    best: str
    tied: list[str]  # not shown to be worse than the best
    cheapest: str | None  # among the best and the tied that ask a model, where a price is known
    general: bool  # False where the preferences are so few that it speaks of them alone
    sentence: str
    rival: str | None  # the setting that `differs_most` sets against the best
    differs_most: list[Case]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def verdict(entries: Sequence[Entry], differences: Sequence[Overall]) -> Verdict | None:
    """`entries` are distinct and best first. There is no verdict if none has a NAR."""
    if not (groups := contenders(entries)):
        return None
    best, *others = groups[0]
    tests = {e: one for one in differences if best in one.entries for e in one.entries}
    against = {other: tests[other] for other in others if other in tests}
    needed = preferences_needed(comb(len(others) + 1, 2))
    general = max((one.preferences for one in against.values()), default=0) >= needed

    def beaten(other: Entry, *, here: bool) -> bool:
        one = against[other]
        leads = (one.difference < 0) == (one.entries[0] is best)
        return leads and (one.shown_here if here else one.shown)

    tied = [other for other in against if not beaten(other, here=not general)]
    # A baseline costs nothing, but with little evidence that is no reason to pick at random.
    candidates = [entry for entry in (best, *tied) if entry.asks]
    priced = [entry for entry in candidates if entry.cost_per_pick_usd is not None]
    cheapest = min(priced, key=lambda entry: entry.cost_per_pick_usd or 0, default=None)

    said = [_finding(best, tied, len(against), general)]
    if best.hit_rate == 0:
        said.append("No setting picked a ranked row, so none does better than chance.")
    if tied and len(candidates) > 1 and not best.simulated:
        said.append(_cheapest(cheapest, priced, [best, *tied]))
    if general and (close := [other.label for other in tied if beaten(other, here=True)]):
        said.append(f"On these preferences alone, it does beat {listed(close)}.")
    if against and not general:
        said.append(f"A verdict that holds for other preferences takes at least {needed} of them.")
    if apart := [other.label for other in others if other not in against]:
        said.append(f"It shares no preference with {listed(apart)}, so they cannot be compared.")

    # People choose between models, so the rival is another model if there is one.
    rival = min(against, key=lambda e: (against[e].axis != "model", not e.asks), default=None)
    return Verdict(
        best.label,
        [entry.label for entry in tied],
        cheapest.label if cheapest else None,
        general,
        " ".join(said),
        rival.label if rival else None,
        against[rival].differs_most if rival else [],
    )


def _finding(best: Entry, tied: Sequence[Entry], compared: int, general: bool) -> str:
    name, nar = quoted(best.label), f"{best.nar:.3f}"
    where = f"Over {count(best.preferences, 'preference')}"
    if not compared:
        return f"{where}, {name} has a NAR of {nar}."
    if not general:
        these = (
            f"these {best.preferences} preferences" if best.preferences > 1 else "this preference"
        )
        where = f"On {these} alone"
    if not tied:
        return f"{where}, {name} is best: its NAR of {nar} is shown to be lower than any other's."
    if all(entry.nar == best.nar for entry in tied):
        return f"{where}, {listed([e.label for e in (best, *tied)])} have the same NAR, {nar}."
    others = f"{listed([entry.label for entry in tied])} cannot"
    if len(tied) == compared > 2:
        others = f"none of the other {compared:,} settings can"
    return f"{where}, {name} leads with a NAR of {nar}, but {others} be told from it."


def _cheapest(cheapest: Entry | None, priced: Sequence[Entry], tied: Sequence[Entry]) -> str:
    if cheapest is None:
        return "Their prices are unknown: give --price."
    among = "those"
    if len(priced) < len(tied):
        unpriced = len(priced) < sum(entry.asks for entry in tied)
        among += " with a known price" if unpriced else " that ask a model"
    cost = price(cheapest.cost_per_pick_usd)
    if len(priced) > 1 and len({price(entry.cost_per_pick_usd) for entry in priced}) == 1:
        return f"Each of {among} costs {cost} a pick."
    return f"The cheapest of {among} is {quoted(cheapest.label)}, at {cost} a pick."
