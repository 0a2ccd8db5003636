"""Replies out of the cache and into it: `cache export` and `cache import`."""

import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from listen_async.llm import recording
from listen_async.llm.batch.imports import Imported, import_results
from listen_async.llm.cache import Cache, locate
from listen_async.options import listed

File = str | os.PathLike[str]


def export_cache(
    file: File,
    *,
    models: str | Sequence[str] = (),
    cache: File | None = None,
    warn: Callable[[str], None] = warnings.warn,
) -> int:
    """Write the cached replies of `models`, or of all, as a recording. Returns how many."""
    with closing(Cache(locate(Path(cache) if cache else None), warn)) as opened:
        return recording.export(opened, Path(file), listed(models))


def import_cache(
    file: File, *, cache: File | None = None, warn: Callable[[str], None] = warnings.warn
) -> Imported:
    """Add the replies in a recording, or in a provider's batch output, to the cache."""
    with closing(Cache(locate(Path(cache) if cache else None), warn)) as opened:
        if not recording.is_recording(Path(file)):
            return import_results(opened, Path(file))
        with closing(recording.Recording(Path(file))) as recorded:
            return Imported(recorded.copy_to(opened))
