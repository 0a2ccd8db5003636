"""Recordings: a cache as sorted JSON Lines, to commit and to replay."""

import heapq
import mmap
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby, pairwise, takewhile
from pathlib import Path
from typing import Annotated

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


class _Line(Struct, gc=False):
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


_decode = json.Decoder(_Line).decode


def export(cache: Cache, path: Path, models: Sequence[str] = ()) -> int:
    """Write the replies of `models`, or of all. Where a model has answered the same request at
    two addresses, the address used last counts."""
    check_output(path, b".*" + _NAME.encode(), "a recording")
    known = cache.sources()
    sources = {key: known.get(key, Profile("")) for key in cache.counts()}

    def lines(key: bytes, source: Profile) -> Iterator[tuple[bytes, float, bytes]]:
        for full_key, stored, _ in cache.scan(key):
            short, reply = full_key[SOURCE_BYTES:], json.decode(stored, type=Reply)
            line = _Line(short.hex(), source.model, key.hex(), *structs.astuple(reply)[:9])
            yield short, -source.used, json.encode(line)

    streams = [lines(key, s) for key, s in sources.items() if not models or s.model in models]
    if not streams:
        whose = f" of {', '.join(models)}" if models else ""
        raise BadInput(
            f"The cache {cache.path} has no replies{whose}. Simulated ones are not kept."
        )
    count = 0
    with replacing(path) as file:
        file.write(json.encode(_Header(_NAME, FORMAT)) + b"\n")
        for _, same in groupby(heapq.merge(*streams), key=lambda row: row[0]):
            file.write(next(same)[2] + b"\n")
            count += 1
    return count


def is_recording(path: Path) -> bool:
    with open_input(path) as file:
        return _NAME.encode() in file.readline(1000)


def check_recording(path: Path) -> None:
    with open_input(path) as file, suppress(DecodeError, UnicodeDecodeError):
        header = json.decode(file.readline(1000).decode("utf-8-sig"), type=_Header)
        if header.format == _NAME:
            check_version(header.version, FORMAT, path)
            return
    raise BadInput(f"{path} is not a recording. `listen-async cache export` writes one.")


class Recording:
    """Searches the file by halves, so that a large one takes no time or memory to open."""

    def __init__(self, path: Path) -> None:
        check_recording(path)
        self._path = path
        with open_input(path) as file:
            self._first = len(file.readline())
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
        for line in self._lines(self._first):
            source = bytes.fromhex(line.source)
            if source not in known:
                known.add(source)
                cache.put_source(source, Profile(line.model))
            cache.put(source + bytes.fromhex(line.key), _reply(line))
            count += 1
        return count

    def close(self) -> None:
        self._text.close()

    def _read_replicate(self, prefix: str) -> dict[str, _Line]:
        def reached(place: int) -> bool:
            line = next(self._lines(place), None)
            return line is None or line.key >= prefix

        start = bisect_left(range(len(self._text)), True, self._first, key=reached)
        lines = takewhile(lambda line: line.key.startswith(prefix), self._lines(start))
        return {line.key: line for line in lines}

    def _check_order(self) -> None:
        if any(a.key > b.key for a, b in pairwise(self._lines(self._first))):
            raise BadInput(
                f"The lines of {self._path} are out of order. To join recordings, `cache import` "
                "each, then `cache export`."
            )
        self._known_sorted = True

    def _lines(self, place: int) -> Iterator[_Line]:
        """From the line that holds this byte on."""
        text = self._text
        start = text.rfind(b"\n", 0, place) + 1
        while self._first <= start < len(text):
            end = text.find(b"\n", start) + 1 or len(text)
            try:
                if not (line := text[start:end]).isspace():
                    yield _decode(line)
            except (DecodeError, UnicodeDecodeError) as error:
                number = text[:start].count(b"\n") + 1
                raise BadInput(f"Line {number} of {self._path} is damaged: {error}.") from None
            start = end


def _reply(line: _Line) -> Reply:
    return Reply(*structs.astuple(line)[3:])
