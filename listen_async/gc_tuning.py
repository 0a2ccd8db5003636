"""Python's cycle collector, held back while we work.

Imports and calls in flight make many objects and few cycles. By default, searching them takes a
tenth of the CPU, in pauses that would pass for a provider's latency.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

# New objects between two searches. Rare ones cost least, but each holds up every thread for longer.
RARELY, BRIEFLY = 100_000, 5_000

_thresholds: list[int] = []  # the program's own, then one for each job that is running
_lock = Lock()  # tables are read in threads, beside the jobs on the engine's loop


@contextmanager
def fewer_collections(threshold: int = RARELY) -> Iterator[None]:
    with _lock:
        if len(_thresholds) < 2:
            _thresholds[:] = gc.get_threshold()[:1]
        _thresholds.append(threshold)
        _apply()
    try:
        yield
    finally:
        with _lock:
            del _thresholds[_thresholds.index(threshold, 1)]
            _apply()


def _apply() -> None:
    if _thresholds[0]:  # with 0, the program has turned the collector off
        gc.set_threshold(max(_thresholds))
