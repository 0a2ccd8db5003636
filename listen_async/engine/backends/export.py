"""The backend of `--export-requests`."""

from collections.abc import Mapping

from listen_async.engine.backends.base import Backend, Done, leave_unanswered
from listen_async.engine.cell import Cell
from listen_async.engine.dry_run import Estimate
from listen_async.engine.replicate import Replicate
from listen_async.errors import BadInput
from listen_async.llm.batch.account import Account
from listen_async.llm.batch.exports import ExportFiles
from listen_async.llm.batch.formats import Format, format_of
from listen_async.llm.batch.imports import Refusals
from listen_async.llm.batch.pricing import batch_price
from listen_async.llm.bodies import Bodies
from listen_async.llm.budget import Budget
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
        refusals: Refusals,
        budget: Budget,
        estimates: Mapping[Cell, Estimate],
        account: Account | None,
        usage: Usage,
    ) -> None:
        self._endpoint, self._bodies = endpoint, Bodies(endpoint, profile)
        self._files, self._refusals, self._usage = files, refusals, usage
        self._budget, self._estimates, self._account = budget, estimates, account
        self._written: set[bytes] = set()  # two cells can share a request
        self._formats: dict[int, Format] = {}  # by route
        if profile.refusals.learned > refusals.saved:  # a live run has changed what we send
            refusals.forget(endpoint.source)

    def submit(self, replicate: Replicate, requests: list[Request], done: Done) -> None:
        for request in requests:
            self._heed_refusal(request)
        new = [request for request in requests if request.key not in self._written]
        if new and not any(request.error for request in requests):
            self._export(replicate, new)
        leave_unanswered(requests, done)

    def close(self) -> None:
        if not self._written:
            return
        model = self._endpoint.model
        for note in filter(None, [*self._bodies.notes, batch_price(model.name, model.price)[1]]):
            self._usage.note(note)
        if self._account:
            self._account.set_exported(self._account.exported() | self._written)

    def _heed_refusal(self, request: Request) -> None:
        if fault := self._refusals.faults.get(request.key):
            try:
                adapted = self._bodies.adapt(fault, request, self._bodies.encoded(request))
            except Fault as fatal:  # the model refuses a setting that the user chose
                raise BadInput(str(fatal)) from None
            if adapted:
                # The model's other requests change too, so their refusals no longer hold.
                self._refusals.forget(self._endpoint.source)
            else:
                request.error = f"{fault} It is not exported again."

    def _export(self, replicate: Replicate, requests: list[Request]) -> None:
        usage, price, bodies = self._usage, self._endpoint.price, self._bodies
        lines, likely, worst = [], 0.0, 0.0
        for request in requests:
            encoded = bodies.encoded(request)
            lines.append((request.key, body := bodies.body(request, encoded)))
            if price:
                read, written = bodies.expect(request)
                likely += price.cost(read, min(written, encoded.cap))
                worst += price.worst(len(body), encoded.cap)
        if self._estimates and not self._admit(replicate, worst):
            return
        if encoded.route not in self._formats:
            self._formats[encoded.route] = format_of(self._endpoint, encoded)
        form = self._formats[encoded.route]
        for key, body in lines:
            self._written.add(key)
            if path := self._files.add(self._endpoint.source, form, key, body):
                usage.export_files.append(str(path))
        usage.exported += len(lines)
        usage.exported_usd += likely
        usage.exported_unpriced += 0 if price else len(lines)

    def _admit(self, replicate: Replicate, worst: float) -> bool:
        """The budget must cover this wave at its worst, and the replicate's likely rest."""
        rest = (self._estimates[replicate.cell].cost_usd or 0) - replicate.cost_usd
        reserved = self._files.reserved_usd + max(worst, rest)
        if reserved > self._budget.left:
            self._usage.over_budget = True
            return False
        self._files.reserved_usd = reserved
        return True
