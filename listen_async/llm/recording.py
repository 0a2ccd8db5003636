"""Recordings: replies as sorted JSON Lines, to commit and to replay."""

import heapq
import mmap
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby, pairwise, takewhile
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any

from msgspec import DecodeError, Meta, Struct, json, structs

from listen_async.errors import BadInput
from listen_async.files import check_output, open_input, replacing
from listen_async.llm.cache import Cache
from listen_async.llm.profile import Profile
from listen_async.llm.request import SOURCE_BYTES, Reply
from listen_async.validation import check_version

FORMAT = 1
_NAME = "listen-async recording"
_REPLICATE_DIGITS = 16  # the start that the keys of a replicate share
_OPEN_REPLICATES = 2048


class _Header(Struct):
    format: str = ""
    version: int | None = None


class Line(Struct, gc=False, omit_defaults=True):
    key: Annotated[str, Meta(pattern=r"^[0-9a-f]{48}\Z")]
    model: str
    source: Annotated[str, Meta(pattern=r"^[0-9a-f]{16}\Z")]  # only `cache import` heeds it
    reply: str
    finish: str
    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    reasoning_tokens: int | None
    cost_usd: float | None
    latency_s: float | None
    sent: str | None
    served_model: str | None = None
    ttft_s: float | None = None
    started: float | None = None
    in_flight: int | None = None
    failed_s: float | None = None
    cost_stated: bool = False
    asked_with: dict[str, Any] | None = None  # the scenario and settings, to explain a later miss


_HEADER = json.encode(_Header(_NAME, FORMAT)) + b"\n"
_OF_REPLY = [name for name in Line.__struct_fields__ if name in Reply.__struct_fields__]
_decode = json.Decoder(Line).decode


class Recording:
    """Searches the file by halves, so that a large one takes no time or memory to open."""

    def __init__(self, path: Path) -> None:
        check_recording(path)
        self.path = path
        with open_input(path) as file:
            self.header = file.readline()
            self._text = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._replies = lru_cache(_OPEN_REPLICATES)(self._read_replicate)
        self._known_sorted = False

    def get(self, keys: Sequence[bytes]) -> dict[bytes, Reply]:
        found = {}
        for key in keys:
            short = key[SOURCE_BYTES:].hex()
            if line := self._replies(short[:_REPLICATE_DIGITS]).get(short):
                found[key] = _reply(line)
            elif not self._known_sorted:
                self._check_order()
        return found

    def copy_to(self, cache: Cache) -> int:
        known, count = set(cache.sources()), 0
        for line, _ in self.lines():
            source = bytes.fromhex(line.source)
            if source not in known:
                known.add(source)
                cache.put_source(source, Profile(line.model))
            cache.put(source + bytes.fromhex(line.key), _reply(line))
            count += 1
        return count

    def lines(self, place: int = 0) -> Iterator[tuple[Line, bytes]]:
        """Each line, parsed and as it is written, from the one that holds this byte."""
        text = self._text
        start = max(text.rfind(b"\n", 0, place) + 1, len(self.header))
        while start < len(text):
            end = text.find(b"\n", start) + 1 or len(text)
            try:
                if not (written := text[start:end]).isspace():
                    yield _decode(written), written
            except (DecodeError, UnicodeDecodeError):
                number = text[:start].count(b"\n") + 1
                raise BadInput(
                    f"Line {number} of {self.path} is not a recorded reply. If a merge or an edit "
                    "damaged it, delete the line and record again."
                ) from None
            start = end

    def close(self) -> None:
        self._text.close()

    def _read_replicate(self, prefix: str) -> dict[str, Line]:
        def reached(place: int) -> bool:
            return next((line.key >= prefix for line, _ in self.lines(place)), True)

        start = bisect_left(range(len(self._text)), True, len(self.header), key=reached)
        lines = (line for line, _ in self.lines(start)) if start < len(self._text) else ()
        return {line.key: line for line in takewhile(lambda one: one.key.startswith(prefix), lines)}

    def _check_order(self) -> None:
        if any(a.key > b.key for (a, _), (b, _) in pairwise(self.lines())):
            raise BadInput(
                f"The lines of {self.path} are out of order. To join recordings, `cache import` "
                "each, then `cache export`."
            )
        self._known_sorted = True


class Recorder:
    """Brings a recording up to date with the replies that a session uses."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.old = Recording(path) if path.is_file() and path.stat().st_size else None
        self._used: dict[str, bytes] = {}

    def keep(self, key: bytes, model: str, reply: Reply, asked_with: dict[str, Any]) -> None:
        line = _line(key, model, reply, asked_with)
        self._used.setdefault(line.key, json.encode(line) + b"\n")

    def save(self, *, prune: bool) -> None:
        """A line that is already there stays as it is written. `prune` drops the unused ones."""
        old = [(line.key, written) for line, written in self.old.lines()] if self.old else []
        kept = [line for line in old if not prune or line[0] in self._used]
        new = sorted(self._used.keys() - {key for key, _ in old})
        if self.old:
            self.old.close()
        if new or len(kept) < len(old) or not self.old:
            lines = heapq.merge(kept, [(key, self._used[key]) for key in new])
            _write(
                self._path, (line for _, line in lines), self.old.header if self.old else _HEADER
            )


def export(cache: Cache, path: Path, models: Sequence[str] = ()) -> int:
    """Write the replies of `models`, or of all. Where a model has answered the same request at
    two addresses, the address used last counts."""
    check_target(path)
    known = cache.sources()
    sources = {key: known.get(key, Profile("")) for key in cache.counts()}

    def lines(source: bytes, profile: Profile) -> Iterator[tuple[str, float, bytes]]:
        for key, reply in cache.replies(source):
            line = _line(key, profile.model, reply)
            yield line.key, -profile.used, json.encode(line)

    streams = [lines(key, s) for key, s in sources.items() if not models or s.model in models]
    if not streams:
        whose = f" of {', '.join(models)}" if models else ""
        raise BadInput(
            f"The cache {cache.path} has no replies{whose}. Simulated ones are not kept."
        )
    return _write(
        path, (next(same)[2] for _, same in groupby(heapq.merge(*streams), itemgetter(0)))
    )


def is_recording(path: Path) -> bool:
    with open_input(path) as file:
        return _NAME.encode() in file.readline(1000)


def check_recording(path: Path) -> None:
    with open_input(path) as file, suppress(DecodeError, UnicodeDecodeError):
        header = json.decode(file.readline(1000).decode("utf-8-sig"), type=_Header)
        if header.format == _NAME:
            check_version(header.version, FORMAT, path)
            return
    raise BadInput(f"{path} is not a recording. --record FILE writes one.")


def check_target(path: Path) -> None:
    check_output(path, b".*" + _NAME.encode(), "a recording")


def _write(path: Path, lines: Iterable[bytes], header: bytes = _HEADER) -> int:
    count = 0
    with replacing(path) as file:
        file.write(header.removesuffix(b"\n") + b"\n")
        for line in lines:
            file.write(line.removesuffix(b"\n") + b"\n")
            count += 1
    return count


def _line(key: bytes, model: str, reply: Reply, asked_with: dict[str, Any] | None = None) -> Line:
    fields = {name: getattr(reply, name) for name in _OF_REPLY}
    short, source = key[SOURCE_BYTES:].hex(), key[:SOURCE_BYTES].hex()
    return Line(short, model, source, reply.text, **fields, asked_with=asked_with)


def _reply(line: Line) -> Reply:
    reply = Reply(*structs.astuple(line)[3:-2])  # a line has these fields in a reply's order
    reply.cost_stated = line.cost_stated
    return reply
