"""Python's cycle collector, held back while we work."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_THRESHOLD = 100_000


@contextmanager
def fewer_collections() -> Iterator[None]:
    """Imports and calls in flight make many objects and few cycles. By default, searching them
    takes a tenth of the CPU, in pauses that would pass for a provider's latency."""
    young, *older = gc.get_threshold()
    if not 0 < young < _THRESHOLD:
        yield
        return
    gc.set_threshold(_THRESHOLD, *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)
