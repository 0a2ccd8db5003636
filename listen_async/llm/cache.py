"""Replies that were paid for, in SQLite. Many processes can share one file."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

from filelock import FileLock
from msgspec import DecodeError, json

from listen_async.errors import BadInput, ListenError
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.profile import Profile
from listen_async.llm.request import SOURCE_BYTES, Reply
from listen_async.validation import cache_dir, check_version

T = TypeVar("T")
Row = tuple[bytes, bytes, bool, int]  # key, reply, stale, checksum

FORMAT = 2
_APPLICATION = 0x4C53544E  # "LSTN"
_TABLES = f"""
    PRAGMA page_size = 16384;  -- a flush then touches far fewer pages, and takes half the CPU
    BEGIN;
    CREATE TABLE replies (key BLOB PRIMARY KEY, reply BLOB, stale INT, checksum INT) WITHOUT ROWID;
    CREATE TABLE sources (key BLOB PRIMARY KEY, source BLOB) WITHOUT ROWID;
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
_FROM_VERSION_1 = """
    BEGIN;
    ALTER TABLE replies ADD COLUMN checksum INT;
    UPDATE replies SET checksum = checksum(key, reply);
    PRAGMA user_version = 2;
    COMMIT;
"""
_INSERT = "REPLACE INTO replies VALUES (?, ?, ?, ?)"
_NETWORK_DISKS = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "fuse.", "9p", "afs")
_MOST_KEYS = 900  # in one query
_MOST_UNSAVED = 4096
_decode = json.Decoder(Reply).decode


def locate(path: Path | None) -> Path:
    path = path or cache_dir()
    return path / "replies.sqlite" if path.is_dir() or path == cache_dir() else path


class Cache:
    """`put` only buffers, so call `flush` often.

    A reply that is marked `stale` is kept for recordings, but `get` leaves it to be asked again.
    """

    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        self.path = path
        self._unsaved: dict[bytes, tuple[Reply, bool]] = {}
        self.copies: list[Row] | None = None  # set to a list to collect what `flush` saves
        self._warn = warn
        self._lock = FileLock(f"{path}.lock")
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._guard(self._open)
        except OSError as error:
            raise BadInput(f"Cannot open the cache {path}: {error.strerror}.") from None

    def get(self, keys: Sequence[bytes]) -> dict[bytes, Reply]:
        if len(keys) > _MOST_KEYS:
            half = len(keys) // 2
            return self.get(keys[:half]) | self.get(keys[half:])
        query = f"SELECT * FROM replies WHERE key IN ({'?,' * len(keys)}0) AND NOT stale"
        rows = self._query(query, keys)
        found = dict(self._decoded(rows)) if rows else {}
        for key in self._unsaved.keys() & keys:
            reply, stale = self._unsaved[key]
            if not stale:
                found[key] = reply
        return found

    def put(self, key: bytes, reply: Reply, *, stale: bool = False) -> None:
        self._unsaved[key] = reply, stale
        if len(self._unsaved) >= _MOST_UNSAVED:
            self.flush()

    def flush(self) -> None:
        rows = []
        for key, (reply, stale) in sorted(self._unsaved.items()):  # each page is visited once
            rows.append((key, encoded := json.encode(reply), stale, _checksum(key, encoded)))
        self.write(rows)
        self._unsaved = {}
        if self.copies is not None:
            self.copies += rows

    def write(self, rows: Sequence[Row]) -> None:
        """Save rows as `scan` gives them."""

        def insert() -> None:
            with self._db:
                self._db.executemany(_INSERT, rows)

        if rows:
            self._guard(insert)

    def scan(self, prefix: bytes) -> Iterator[Row]:
        """The rows whose keys begin so, in order."""
        query = "SELECT * FROM replies WHERE key > ? AND key <= ? ORDER BY key LIMIT 4096"
        after, last = prefix, prefix.ljust(32, b"\xff")
        while rows := self._query(query, (after, last)):
            yield from rows
            after = rows[-1][0]

    def replies(self, prefix: bytes) -> Iterator[tuple[bytes, Reply]]:
        """The sound replies whose keys begin so, in order, stale ones included."""
        return self._decoded(self.scan(prefix))

    def replicates(self, scope: bytes) -> list[int]:
        """The numbers of the replicates that have any reply under this start of a key."""
        number = f"substr(key, {len(scope) + 1}, 4)"
        query = f"SELECT DISTINCT {number} FROM replies WHERE key BETWEEN ? AND ?"
        return [int.from_bytes(n) for (n,) in self._query(query, (scope, scope.ljust(32, b"\xff")))]

    def sources(self) -> dict[bytes, Profile]:
        rows = self._query("SELECT * FROM sources", ())
        return {key: json.decode(source, type=Profile) for key, source in rows}

    def profile(self, endpoint: Endpoint) -> Profile:
        known = self.sources().get(endpoint.source) or Profile(endpoint.name)
        known.price = endpoint.model.price
        return known

    def put_source(self, key: bytes, source: Profile) -> None:
        source.used = time.time()
        self._query("REPLACE INTO sources VALUES (?, ?)", (key, json.encode(source)))
        self._db.commit()

    def counts(self) -> dict[bytes, int]:
        """Replies by source."""
        query = f"SELECT substr(key, 1, {SOURCE_BYTES}), count(*) FROM replies GROUP BY 1"
        return dict(self._query(query, ()))

    def clear(self) -> None:
        """Leave no trace of the replies in the file, nor in damaged copies of it."""
        script = "DELETE FROM replies; DELETE FROM sources; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"
        self._guard(lambda: self._db.executescript(script))
        for file in self.path.parent.iterdir():
            if file.name.startswith(f"{self.path.name}.damaged"):
                file.unlink()

    def close(self) -> None:
        with closing(self._db):
            self.flush()

    def _decoded(self, rows: Iterable[Row]) -> Iterator[tuple[bytes, Reply]]:
        """SQLite notices damage to its own structures, but not to the bytes of a value."""
        for key, stored, _, checksum in rows:
            try:
                if _checksum(key, stored) != checksum:
                    raise DecodeError
                yield key, _decode(stored)
            except (DecodeError, UnicodeDecodeError):
                self._warn(f"A damaged reply in the cache {self.path} was left out.")

    def _query(self, query: str, values: Sequence[bytes]) -> list[Any]:
        return self._guard(lambda: self._db.execute(query, values).fetchall())

    def _open(self) -> None:
        # SQLite does not wait for its own lock while it changes the journal mode.
        with self._lock:
            self._db.close()
            self._db = db = sqlite3.connect(self.path, timeout=60, check_same_thread=False)
            if not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                self.path.chmod(0o600)
                db.executescript(_TABLES)
            ours = db.execute("PRAGMA application_id").fetchone()[0] == _APPLICATION
            version = db.execute("PRAGMA user_version").fetchone()[0]
            check_version(version if ours else None, FORMAT, f"The cache {self.path}")
            # A write-ahead log is quicker, but all its users must be on one machine.
            db.execute(f"PRAGMA journal_mode = {'DELETE' if _on_network(self.path) else 'WAL'}")
            if version == 1:
                db.create_function("checksum", 2, _checksum)
                db.executescript(_FROM_VERSION_1)
        db.execute("PRAGMA synchronous = NORMAL")

    def _guard(self, action: Callable[[], T], *, mend: bool = True) -> T:
        try:
            return action()
        except sqlite3.DatabaseError as error:
            code = error.sqlite_errorcode & 0xFF
            if code == sqlite3.SQLITE_NOTADB:
                raise BadInput(
                    f"{self.path} is not a cache, or is damaged from its first byte. It was left "
                    "as it is: move it away, or give another --cache."
                ) from None
            if code != sqlite3.SQLITE_CORRUPT or not mend:
                hint = " Is the disk full?" if code == sqlite3.SQLITE_IOERR else ""
                raise ListenError(
                    f"Cannot use the cache {self.path}: {error}.{hint} With --cache PATH it can be "
                    "put on another disk, which should be a local one."
                ) from None
        self._salvage()
        return self._guard(action, mend=False)

    def _salvage(self) -> None:
        """These replies were paid for, and Python's sqlite3 lacks SQLite's own recovery API."""
        with self._lock:
            self._db.close()
            damaged = self.path.rename(f"{self.path}.damaged-{time.time_ns()}")
            self._open()
            with closing(sqlite3.connect(damaged)) as old, self._db:
                old.execute("PRAGMA writable_schema = ON")  # reads a truncated file too
                kept = self._db.executemany(_INSERT, _sound_rows(old)).rowcount
                with suppress(sqlite3.DatabaseError):
                    sources = old.execute("SELECT * FROM sources")
                    self._db.executemany("REPLACE INTO sources VALUES (?, ?)", sources)
        self._warn(
            f"The cache {self.path} was damaged. Its {kept:,} sound replies were kept, and the "
            f"old file is now {damaged.name}."
        )


def _checksum(key: object, reply: object) -> int:
    """Damage can turn a stored value into any type."""
    return crc32(reply, crc32(key)) if type(key) is bytes and type(reply) is bytes else -1


def _on_network(path: Path) -> bool:
    """Linux alone says so, and that is what clusters with a shared home folder run."""
    mounts, file = Path("/proc/self/mounts"), path.resolve()
    lines = mounts.read_text(errors="replace").splitlines() if mounts.exists() else []
    kinds = {Path(line.split()[1]): line.split()[2] for line in lines}
    return next((kinds[p] for p in file.parents if p in kinds), "").startswith(_NETWORK_DISKS)


def _sound_rows(db: sqlite3.Connection) -> Iterable[Row]:
    """Read past each damaged page, by skipping ever more keys until a query succeeds."""
    after, leap = 0, 1
    while after + leap < 2**256:
        try:
            query = "SELECT * FROM replies WHERE key >= ? ORDER BY key"
            for row in db.execute(query, [(after + leap).to_bytes(32)]):
                if isinstance(row[0], bytes) and len(row[0]) == 32:
                    checksum = _checksum(*row[:2])
                    if row[3:] in ((), (checksum,)):  # version 1 has none
                        yield row[0], row[1], row[2], checksum
                    if int.from_bytes(row[0]) > after:
                        after, leap = int.from_bytes(row[0]), 1
            return
        except sqlite3.DatabaseError:
            leap *= 2
