"""The backend of `--export-requests`."""

from collections.abc import Mapping

from listen_async.engine.backends.base import Backend, Done, leave_unanswered
from listen_async.engine.cell import Cell
from listen_async.engine.dry_run import Estimate
from listen_async.engine.replicate import Replicate
from listen_async.errors import BadInput
from listen_async.llm.batch.account import Account
from listen_async.llm.batch.exports import ExportFiles
from listen_async.llm.batch.formats import formats_of
from listen_async.llm.batch.pricing import price_notes
from listen_async.llm.batch.refused import RefusedRequests
from listen_async.llm.budget import Budget
from listen_async.llm.calls import Calls
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.faults import Fault
from listen_async.llm.profile import Profile
from listen_async.llm.request import Request
from listen_async.llm.usage import Usage


class Export(Backend):
    """Writes requests to files, for a provider's batch API to answer, and leaves them unanswered.

    Under a budget, `estimates` describes one replicate of each cell.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        profile: Profile,
        files: ExportFiles,
        refused: RefusedRequests,
        budget: Budget,
        estimates: Mapping[Cell, Estimate],
        account: Account | None,
        usage: Usage,
    ) -> None:
        self._endpoint, self._calls = endpoint, Calls(endpoint, profile, budget)
        self._bodies = self._calls.bodies
        self._files, self._refused, self._usage = files, refused, usage
        self._budget, self._estimates, self._account = budget, estimates, account
        self._written: set[bytes] = set()  # two cells can share a request
        self._formats, self._source = formats_of(endpoint), endpoint.source
        if profile.refusals.learned > refused.saved:  # a live run has changed what we send
            refused.forget(self._source)

    def submit(self, replicate: Replicate, requests: list[Request], done: Done) -> None:
        for request in requests:
            self._learn_from_refusal(request)
        new = [request for request in requests if request.key not in self._written]
        if new and not any(request.error for request in requests):
            self._export(replicate, new)
        leave_unanswered(requests, done)

    def close(self) -> None:
        if not self._written:
            return
        for note in *self._bodies.notes, *price_notes(self._endpoint):
            self._usage.note(note)
        if self._account:
            self._account.set_exported(self._account.exported() | self._written)

    def _learn_from_refusal(self, request: Request) -> None:
        if fault := self._refused.faults.get(request.key):
            try:
                adapted = self._bodies.adapt(fault, request, self._bodies.encoded(request))
            except Fault as fatal:  # the model refuses a setting that the user chose
                raise BadInput(str(fatal)) from None
            if adapted:
                # The model's other requests change too, so their refusals no longer hold.
                self._refused.forget(self._source)
            else:
                request.error = f"{fault} It is not exported again."

    def _export(self, replicate: Replicate, requests: list[Request]) -> None:
        usage, endpoint = self._usage, self._endpoint
        calls = [self._calls.prepare(request) for request in requests]
        if self._estimates and not self._admit(replicate, sum(call.worst_usd for call in calls)):
            return
        for request, call in zip(requests, calls, strict=True):
            self._written.add(request.key)
            file_format = self._formats[call.encoded.route]
            if path := self._files.add(self._source, file_format, request.key, call.body):
                usage.export_files.append(str(path))
            usage.exported += 1
            if endpoint.price:
                read, written = self._bodies.expect(request)
                usage.exported_usd += endpoint.price.cost(read, min(written, call.encoded.cap))
            else:
                usage.exported_unpriced += 1

    def _admit(self, replicate: Replicate, worst: float) -> bool:
        """The budget must cover this wave at its worst, and the replicate's likely rest."""
        rest = (self._estimates[replicate.cell].cost_usd or 0) - replicate.cost_usd
        reserved = self._files.reserved_usd + max(worst, rest)
        if reserved > self._budget.left:
            self._usage.over_budget = True
            return False
        self._files.reserved_usd = reserved
        return True
