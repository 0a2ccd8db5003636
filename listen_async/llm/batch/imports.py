"""Takes a provider's batch output into the cache, and remembers the requests that it refused."""

import codecs
import math
from collections import Counter
from pathlib import Path

from msgspec import DecodeError, Struct, field, json

from listen_async.errors import BadInput
from listen_async.files import open_input, replacing
from listen_async.llm.batch.formats import BadLine, read_result
from listen_async.llm.batch.pricing import batch_price
from listen_async.llm.cache import Cache
from listen_async.llm.caps import Caps
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.faults import Fault, Kind, WrongRoute
from listen_async.llm.model import Model
from listen_async.llm.prices import Price
from listen_async.llm.request import SOURCE_BYTES

SENT = '{"batch":true}'  # what an imported reply says of its settings
_BAD_LINES = {
    "unreadable": "not a line of batch output",
    "foreign": "not the answer to a request of ours",
}


class _Cause(Struct, frozen=True):
    kind: str
    text: str
    said: str

    @classmethod
    def of(cls, fault: Fault) -> "_Cause":
        kind = "ROUTE" if isinstance(fault, WrongRoute) else fault.kind.name
        return cls(kind, str(fault), fault.said)

    def fault(self) -> Fault:
        fault = WrongRoute(self.text) if self.kind == "ROUTE" else Fault(Kind[self.kind], self.text)
        fault.said = self.said
        return fault


class _Refused(Struct):
    causes: list[_Cause]
    requests: dict[str, int]  # for each key, the place of its cause
    format: int = 1


class Refusals:
    """The requests that came back refused, in a file beside the cache. The next export either
    learns from the refusal and changes the request, or reports it and leaves the request out."""

    def __init__(self, cache_file: Path) -> None:
        self._path = Path(f"{cache_file}.refused.json")
        self.saved = self._path.stat().st_mtime if self._path.exists() else math.inf
        try:
            stored = json.decode(self._path.read_bytes(), type=_Refused)
            faults = [cause.fault() for cause in stored.causes]
            self.faults = {bytes.fromhex(key): faults[n] for key, n in stored.requests.items()}
        except (FileNotFoundError, DecodeError):  # without it, they are exported once more
            self.faults = {}

    def forget(self, source: bytes = b"") -> None:
        self.faults = {k: fault for k, fault in self.faults.items() if not k.startswith(source)}
        self.save()

    def save(self) -> None:
        if not self.faults:
            self._path.unlink(missing_ok=True)
            return
        places: dict[_Cause, int] = {}
        requests = {
            key.hex(): places.setdefault(_Cause.of(fault), len(places))
            for key, fault in self.faults.items()
        }
        with replacing(self._path) as file:
            file.write(json.encode(_Refused(causes=list(places), requests=requests)))


class Imported(Struct):
    replies: int = 0
    failures: Counter[str] = field(default_factory=Counter)  # lines by what went wrong
    refused: int = 0  # how many of those the provider would refuse again
    cost_usd: float | None = 0.0  # of the replies from a batch; None if a price is unknown
    notes: list[str] = field(default_factory=list)


def import_results(cache: Cache, path: Path) -> Imported:
    sources, refusals, imported = cache.sources(), Refusals(cache.path), Imported()
    notes: dict[str, None] = {}
    caps = {source: Caps(Endpoint(Model(one.model)), one) for source, one in sources.items()}
    answered: set[bytes] = set()  # the sources that these replies come from

    def price_of(key: bytes) -> Price | None:
        profile = sources.get(key[:SOURCE_BYTES])
        price, note = batch_price(profile.model, profile.price) if profile else (None, "")
        notes[note] = None
        return price

    readable = False
    with open_input(path) as file:
        for line in file:
            if line.isspace():
                continue
            try:
                result = read_result(line.removeprefix(codecs.BOM_UTF8), price_of, [])
            except BadLine as bad:
                if bad.kind == "request" or line.startswith(b'{"requests":'):
                    raise BadInput(
                        f"{path} holds requests. Import the provider's output for them."
                    ) from None
                readable |= bad.kind == "foreign"
                imported.failures[_BAD_LINES[bad.kind]] += 1
                continue
            readable = True
            refusals.faults.pop(result.key, None)
            if reply := result.reply:
                reply.sent = SENT
                cache.put(result.key, reply)
                imported.replies += 1
                if (source := result.key[:SOURCE_BYTES]) in caps:
                    caps[source].learn(reply)  # so that the next export leaves room for thinking
                    answered.add(source)
                known = imported.cost_usd is not None and reply.cost_usd is not None
                imported.cost_usd = (
                    (imported.cost_usd or 0) + (reply.cost_usd or 0) if known else None
                )
                continue
            imported.failures[result.cause] += 1
            if result.fault and result.fault.kind in (Kind.INVALID, Kind.TOO_LONG):
                refusals.faults[result.key] = result.fault
                imported.refused += 1
    if not readable:
        raise BadInput(f"{path} is neither a recording nor a provider's batch output.")
    refusals.save()
    for source in answered:
        cache.put_source(source, sources[source])
    imported.notes = list(filter(None, notes))
    return imported
