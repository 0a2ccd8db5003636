"""The backend of `--export-requests`."""

from typing import BinaryIO

from listen_async.engine.backends.base import Backend, Done, leave_unanswered
from listen_async.engine.replicate import Replicate
from listen_async.llm import batch
from listen_async.llm.bodies import Bodies
from listen_async.llm.request import Request
from listen_async.llm.usage import Usage


class Export(Backend):
    """Writes requests to a file, for a provider's batch API to answer."""

    def __init__(self, file: BinaryIO, bodies: Bodies, usage: Usage) -> None:
        self._file, self._bodies, self._usage = file, bodies, usage
        self._written: set[bytes] = set()  # two cells can share a request

    def submit(self, replicate: Replicate, requests: list[Request], done: Done) -> None:
        for request in requests:
            if request.key not in self._written:
                self._written.add(request.key)
                batch.write_request(self._file, request, self._bodies)
                self._usage.exported += 1
        leave_unanswered(requests, done)
