"""A live display on a terminal, and a plain line every few seconds elsewhere."""

import sys
from collections import deque
from copy import copy
from time import monotonic
from typing import TYPE_CHECKING, Self

from listen_async.llm.usage import Usage
from listen_async.wording import dollars, duration, safe

if TYPE_CHECKING:
    from rich.live import Live

_DRAW_EVERY_S, _PLAIN_EVERY_S = 0.1, 5
_RATE_OVER_S = 10


class Progress:
    def __init__(self) -> None:
        self._began = self._printed = monotonic()
        self._samples: deque[tuple[float, int]] = deque([(self._began, 0)])
        self._live: Live | None = None
        self.usage = Usage()  # the latest

    def __enter__(self) -> Self:
        self._began = self._printed = monotonic()
        return self

    def __exit__(self, *error: object) -> None:
        if self._live:
            self._live.stop()

    def __call__(self, usage: Usage) -> None:
        now, notice = monotonic(), usage.notice
        is_news = bool(notice) and not self.usage.notice
        self.usage = copy(usage)
        self._samples.append((now, usage.calls + usage.cached_calls))
        while len(self._samples) > 2 and self._samples[0][0] < now - _RATE_OVER_S:
            self._samples.popleft()
        if sys.stderr.isatty():
            if now - self._printed >= _DRAW_EVERY_S:
                self._printed = now
                self._draw(usage, now)
        elif is_news or now - self._printed >= _PLAIN_EVERY_S:
            self._printed = now
            facts = ", ".join(self._facts(usage, now))
            print(safe(f"{facts}. {notice}" if notice else facts), file=sys.stderr, flush=True)

    def _facts(self, usage: Usage, now: float) -> list[str]:
        (then, before), (_, calls) = self._samples[0], self._samples[-1]
        rate = (calls - before) / max(now - then, 1e-3)
        facts = [
            f"{usage.replicates:,}/{usage.planned:,} replicates",
            f"{usage.calls:,} calls",
            f"{rate:,.{1 if rate < 100 else 0}f} calls/s",
            f"{usage.cached_calls:,} cache hits",
            f"{usage.retries:,} retries",
        ]
        if not usage.planned:  # `latency` has no replicates, no cache and no retries
            facts = facts[1:3]
        if usage.failed:
            facts.append(f"{usage.failed:,} failed")
        if usage.spent_usd:
            facts.append(f"{dollars(usage.spent_usd)}{'+' if usage.unpriced else ''} spent")
        if usage.unconfirmed_usd:
            facts.append(f"{dollars(usage.unconfirmed_usd)} unconfirmed")
        if usage.planned and 0 < usage.share_done < 1:
            facts.append(f"{duration((now - self._began) * (1 / usage.share_done - 1))} left")
        return facts

    def _draw(self, usage: Usage, now: float) -> None:
        from rich.console import Console, Group
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        if self._live is None:
            self._live = Live(console=Console(stderr=True), auto_refresh=False, transient=True)
            self._live.start()
        bar = ProgressBar(1, usage.share_done, width=min(self._live.console.width, 80))
        facts = Text(" · ".join(fact.replace(" ", "\xa0") for fact in self._facts(usage, now)))
        self._live.update(Group(bar, Text(safe(usage.notice)), facts), refresh=True)
