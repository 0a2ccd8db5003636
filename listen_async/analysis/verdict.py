"""The verdict: which setting is best, which cannot be told from it, and the cheapest of those."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from math import comb
from typing import Any

from listen_async.analysis.leaderboard import Entry, uneven
from listen_async.analysis.overall import Case, Overall, contenders
from listen_async.analysis.statistics import preferences_needed
from listen_async.analysis.wording import listed, price, quoted
from listen_async.wording import count


@dataclass(frozen=True)
class Verdict:
    """Settings are named by their labels on the leaderboard."""

    best: str
    tied: list[str]  # not shown to be worse than the best in any way
    usually_worse: list[str]  # shown to lose more preferences than they win, but not in mean NAR
    cheapest: str | None  # among the best and the tied that ask a model, where a price is known
    general: bool  # False where the preferences are so few that it speaks of them alone
    sentence: str
    rival: str | None  # the setting that `differs_most` sets against the best
    differs_most: list[Case]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def verdict(entries: Sequence[Entry], differences: Sequence[Overall]) -> Verdict | None:
    """`entries` are best first. There is no verdict if none has a scored pick."""
    groups = contenders(entries)
    if not groups or not groups[0][0].n:
        return None
    best, *others = [entry for entry in groups[0] if entry.n]
    tests = {e: one for one in differences if best in one.entries for e in one.entries}
    against = {other: tests[other] for other in others if other in tests}
    needed = preferences_needed(comb(len(groups[0]), 2))
    general = max((one.preferences for one in against.values()), default=0) >= needed

    # Where the settings ran different preferences, the best may trail on those that two share.
    leads = {e: t for e, t in against.items() if (t.difference < 0) == (t.entries[0] is best)}
    worse = {e for e, test in leads.items() if (test.shown_mean if general else test.shown_here)}
    usually_worse = [e for e, test in leads.items() if test.shown_wins and e not in worse]
    tied = [e for e in against if e not in worse and e not in usually_worse]
    # A baseline costs nothing, but with little evidence that is no reason to pick at random.
    candidates = [entry for entry in (best, *tied) if entry.asks]
    priced = [entry for entry in candidates if entry.cost_per_pick_usd is not None]
    cheapest = min(priced, key=lambda entry: entry.cost_per_pick_usd or 0, default=None)

    said = [_finding(best, tied, len(worse), len(against), general)]
    if best.hit_rate == 0:
        said.append("No setting picked a ranked row, so none does better than chance.")
    if tied and len(candidates) > 1 and not best.simulated:
        said.append(_cheapest(cheapest, priced, [best, *tied]))
    if usually_worse:
        said.append(
            f"Against {listed([e.label for e in usually_worse])}, {quoted(best.label)} wins more "
            "preferences than it loses, but a rare large loss could cancel its lead in mean NAR."
        )
    if close := [e.label for e in tied if e in leads and leads[e].shown_here]:
        said.append(f"On these preferences alone, it does beat {listed(close)}.")
    if against and not general:
        which = "that the settings share" if uneven(entries) else "of them"
        said.append(f"A verdict that holds for other preferences takes at least {needed} {which}.")
    if apart := [other.label for other in others if other not in against]:
        said.append(f"It shares no preference with {listed(apart)}, so they cannot be compared.")
    if no_picks := [entry.label for entry in entries if not entry.n]:
        said.append(f"No pick came from {listed(no_picks)}.")

    # People choose between models, so the rival is another model if there is one.
    rival = min(against, key=lambda e: (against[e].axis != "model", not e.asks), default=None)
    return Verdict(
        best.label,
        [entry.label for entry in tied],
        [entry.label for entry in usually_worse],
        cheapest.label if cheapest else None,
        general,
        " ".join(said),
        rival.label if rival else None,
        against[rival].differs_most if rival else [],
    )


def _finding(best: Entry, tied: Sequence[Entry], worse: int, compared: int, general: bool) -> str:
    name, nar = quoted(best.label), f"{best.nar:.3f}"
    where = f"Over {count(best.preferences, 'preference')}"
    if not compared:
        return f"{where}, {name} has a NAR of {nar}."
    if not general:
        these = (
            f"these {best.preferences} preferences" if best.preferences > 1 else "this preference"
        )
        where = f"On {these} alone"
    if worse == compared:
        return f"{where}, {name} is best: its NAR of {nar} is shown to be lower than any other's."
    if not tied:
        return f"{where}, {name} leads with a NAR of {nar}."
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
