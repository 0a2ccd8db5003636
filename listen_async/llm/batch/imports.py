"""Takes a provider's batch output into the cache."""

import codecs
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct, field

from listen_async.errors import BadInput
from listen_async.files import open_input
from listen_async.llm.batch.account import IMPORTED
from listen_async.llm.batch.formats import BadLine, Result, read_result
from listen_async.llm.batch.pricing import batch_price
from listen_async.llm.batch.refused import RefusedRequests
from listen_async.llm.cache import Cache
from listen_async.llm.calls import REFUSALS
from listen_async.llm.caps import Caps
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.model import Model
from listen_async.llm.prices import Price
from listen_async.llm.request import SOURCE_BYTES, Reply
from listen_async.llm.usage import Usage

_BAD_LINES = {
    "unreadable": "not a line of batch output",
    "foreign": "not the answer to a request of ours",
}


class Imported(Struct):
    replies: int = 0
    failures: Counter[str] = field(default_factory=Counter)  # lines by what went wrong
    refused: int = 0  # how many of those the provider would refuse again
    cost_usd: float | None = 0.0  # of the replies from a batch; None if a price is unknown
    notes: list[str] = field(default_factory=list)


def import_results(cache: Cache, path: Path) -> Imported:
    profiles, refused = cache.sources(), RefusedRequests(cache.path)
    caps = {source: Caps(Endpoint(Model(one.model)), one) for source, one in profiles.items()}
    imported, usage, conflicts = Imported(), Usage(), 0
    answered: set[bytes] = set()  # the sources that the replies come from

    def price_of(key: bytes) -> Price | None:
        profile = profiles.get(key[:SOURCE_BYTES])
        price, note = batch_price(profile.model, profile.price) if profile else (None, "")
        if note:
            usage.note(note)
        return price

    for result in _read(path, price_of, imported.failures):
        refused.faults.pop(result.key, None)
        if (reply := result.reply) is None:
            imported.failures[result.cause] += 1
            if result.fault and result.fault.kind in REFUSALS:
                refused.faults[result.key] = result.fault
                imported.refused += 1
            continue
        usage.charge(0, reply, maybe_billed=True)
        if not _store(cache, result.key, reply):
            conflicts += 1
            continue
        imported.replies += 1
        if (source := result.key[:SOURCE_BYTES]) in caps:
            caps[source].learn(reply)  # so that the next export allows for thinking
            answered.add(source)
    refused.save()
    for source in answered:
        cache.put_source(source, profiles[source])
    if conflicts:
        usage.note(
            f"The cache already has another reply to {conflicts:,} of these requests, and keeps "
            "it, since later requests may rest on it. To replace them, run `cache clear` first."
        )
    imported.cost_usd, imported.notes = usage.cost_usd, usage.notes
    return imported


def _read(
    path: Path, price_of: Callable[[bytes], Price | None], bad_lines: Counter[str]
) -> Iterator[Result]:
    """The file's results. Its other lines are counted in `bad_lines`."""
    is_output = False
    with open_input(path) as file:
        for line in file:
            if line.isspace():
                continue
            try:
                yield read_result(line.removeprefix(codecs.BOM_UTF8), price_of, [])
                is_output = True
            except BadLine as bad:
                if bad.kind == "request" or line.startswith(b'{"requests":'):
                    raise BadInput(
                        f"{path} holds requests. Import the provider's output for them."
                    ) from None
                is_output |= bad.kind == "foreign"
                bad_lines[_BAD_LINES[bad.kind]] += 1
    if not is_output:
        raise BadInput(f"{path} is neither a recording nor a provider's batch output.")


def _store(cache: Cache, key: bytes, reply: Reply) -> bool:
    """False if the cache has a different reply. Replacing that would change the next wave's
    requests, whose replies may have been paid for."""
    old = cache.get([key]).get(key)
    # A live reply with no start time is from version 0.1. It may have been exported again because
    # it lacks a setting (see `Request.lacks_setting`), so it gives way.
    if old and (old.started or '"batch"' in (old.sent or "")):
        return old.text == reply.text
    reply.sent = IMPORTED
    cache.put(key, reply)
    return True
