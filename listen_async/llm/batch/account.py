"""What ties batch work to the run folder whose budget pays for it."""

import os
from collections.abc import Iterable
from pathlib import Path

from listen_async.files import replacing
from listen_async.llm.cache import Cache

IMPORTED = '{"batch":true}'  # stands in `Reply.sent` of a reply from `cache import`
_KEY_BYTES = 32


class Account:
    def __init__(self, folder: Path) -> None:
        self._name_file, self._exported_file = folder / "batch.id", folder / "exported.keys"
        self._cache_path_file = folder / "batch.cache"

    @property
    def name(self) -> str | None:
        """It is random and not the path, since a folder can be moved or made again."""
        return self._name_file.read_text("ascii") if self._name_file.exists() else None

    @property
    def cache_file(self) -> Path | None:
        """The cache that the folder's latest jobs were noted beside."""
        file = self._cache_path_file
        return Path(os.fsdecode(file.read_bytes())) if file.exists() else None

    def open(self, cache_file: Path) -> str:
        """Get ready to send jobs. Returns the name, after choosing one if the folder has none."""
        with replacing(self._cache_path_file) as file:
            file.write(bytes(cache_file.resolve()))
        if name := self.name:
            return name
        name = os.urandom(12).hex()
        with replacing(self._name_file) as file:
            file.write(name.encode())
        return name

    def exported(self) -> set[bytes]:
        """The keys of the exported requests that have not been charged yet."""
        data = self._exported_file.read_bytes() if self._exported_file.exists() else b""
        return {data[start : start + _KEY_BYTES] for start in range(0, len(data), _KEY_BYTES)}

    def set_exported(self, keys: Iterable[bytes]) -> None:
        if data := b"".join(keys):
            with replacing(self._exported_file) as file:
                file.write(data)
        else:
            self._exported_file.unlink(missing_ok=True)

    def imported(self, cache: Cache) -> tuple[float, set[bytes]]:
        """What the exported requests that have replies by now cost, and the keys of the others."""
        keys, cost, answered = list(self.exported()), 0.0, set[bytes]()
        for start in range(0, len(keys), 900):
            replies = cache.get(keys[start : start + 900])
            answered.update(replies)
            cost += sum(reply.cost_usd or 0 for reply in replies.values() if reply.sent == IMPORTED)
        return cost, set(keys) - answered
