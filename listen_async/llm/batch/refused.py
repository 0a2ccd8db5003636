"""The exported requests that came back refused, in a file beside the cache.

The next export either learns from a refusal and changes the request, or reports the refusal and
leaves the request out.
"""

import math
from pathlib import Path

from msgspec import DecodeError, Struct, json

from listen_async.files import replacing
from listen_async.llm.faults import Fault, Kind, WrongRoute


class _Cause(Struct, frozen=True):
    """A `Fault` as it is stored."""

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


class _File(Struct):
    causes: list[_Cause]
    requests: dict[str, int]  # for each key, the place of its cause
    format: int = 1


class RefusedRequests:
    def __init__(self, cache_file: Path) -> None:
        self._path = Path(f"{cache_file}.refused.json")
        self.saved = self._path.stat().st_mtime if self._path.exists() else math.inf
        try:
            stored = json.decode(self._path.read_bytes(), type=_File)
            faults = [cause.fault() for cause in stored.causes]
            self.faults = {bytes.fromhex(key): faults[n] for key, n in stored.requests.items()}
        except (FileNotFoundError, DecodeError):  # without it, they are exported once more
            self.faults = {}

    def forget(self, source: bytes = b"") -> None:
        """Forget one model's refusals, or all."""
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
            file.write(json.encode(_File(causes=list(places), requests=requests)))
