"""What becomes of each request in a batch job: it is answered, sent again, or given up."""

from collections.abc import Callable, Mapping

from msgspec import Struct

from listen_async.engine.backends.base import Done
from listen_async.llm.batch.api import Status
from listen_async.llm.batch.formats import Format, Result, formats_of
from listen_async.llm.batch.journal import BatchJob
from listen_async.llm.batch.pricing import batch_price
from listen_async.llm.bodies import Bodies, Encoded
from listen_async.llm.budget import likely_cap
from listen_async.llm.cache import Cache
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.faults import Fault, Kind
from listen_async.llm.profile import Profile
from listen_async.llm.request import Reply, Request
from listen_async.llm.usage import Usage

_TRIES = 9  # that a request has
_FRUITLESS = 3  # how many of them a job uses up in which nothing at all was answered


class Line(Struct, gc=False):
    request: Request
    done: Done
    tries_used: int = 0
    needs_full_cap: bool = False
    # These describe the request as it was last sent.
    encoded: Encoded | None = None
    cap_lowered: bool = False
    tokens: float = 0
    worst_usd: float = 0

    def end(self) -> None:
        self.done(self.request)


class Lines:
    """`halt` is given the cause when no further request to the model can succeed."""

    def __init__(
        self,
        endpoint: Endpoint,
        profile: Profile,
        cache: Cache,
        usage: Usage,
        halt: Callable[[str], None],
    ) -> None:
        self._endpoint, self._profile, self._cache = endpoint, profile, cache
        self._usage, self._halt = usage, halt
        self._bodies = Bodies(endpoint, profile)
        self.next_wave: dict[bytes, Line] = {}

    def body(self, line: Line, *, lower_cap: bool = False) -> bytes:
        """The request as it would be sent now. The line notes its tokens and its worst case.

        With `lower_cap`, the output cap is one that the reply is very likely to fit, so that a
        tight budget covers far more requests. One that is cut off is sent again with the full cap.
        """
        full = encoded = self._bodies.encoded(line.request)
        stats = self._profile.stats(line.request.template.kind)
        if lower_cap and stats.calls and not line.needs_full_cap:
            encoded = self._bodies.encoded(line.request, likely_cap(stats.longest))
        line.encoded, line.cap_lowered = encoded, encoded.cap < full.cap
        body, price = self._bodies.body(line.request, encoded), self._endpoint.price
        line.tokens, _ = self._bodies.expect(line.request)
        line.worst_usd = price.worst(len(body), encoded.cap) if price else 0.0
        return body

    def format(self, line: Line) -> Format:
        return formats_of(self._endpoint)[self._bodies.encoded(line.request).route]

    def worst_usd(self, line: Line) -> float:
        self.body(line)
        return line.worst_usd

    def as_sent(self, line: Line, job: BatchJob) -> Line:
        """For a request that an earlier command has sent in this job."""
        self.body(line)
        line.cap_lowered = job.caps_lowered
        return line

    def not_cached(self, lines: list[Line]) -> list[Line]:
        """Answer from the cache where it can, and return the other lines."""
        known = self._cache.get([line.request.key for line in lines])
        for line in lines:
            if (reply := known.get(line.request.key)) and not line.request.lacks_setting(reply):
                line.request.reply, line.request.cached = reply, True
                self._usage.cached_calls += 1
                line.end()
        return [line for line in lines if not line.request.cached]

    def take(
        self, job: BatchJob, lines: list[Line], results: Mapping[bytes, Result], status: Status
    ) -> tuple[float, float]:
        """See to the lines of a job that has ended, and keep the replies that nobody waits for.

        Returns what the job has cost, and the most that its unknown costs can add.
        """
        ours = [results[key] for key in job.keys if key in results]
        replies = [result.reply for result in ours if result.reply]
        cost = sum(reply.cost_usd or 0 for reply in replies)
        unpriced = sum(reply.cost_usd is None for reply in replies)
        billed = [result for result in ours if result.billed]
        lost = max(status.succeeded - len(billed), 0) + sum(not one.reply for one in billed)
        usage = self._usage
        usage.calls += len(replies)
        usage.spent_usd += cost
        usage.unpriced += unpriced
        usage.lost_calls += lost

        waiting = {line.request.key for line in lines}
        for one in ours:
            doubtful = job.caps_lowered and one.reply and one.reply.finish == "length"
            if one.reply and one.key not in waiting and not doubtful:
                one.reply.sent = '{"batch":true,"resumed":true}'
                self._cache.put(one.key, one.reply)
        for line in lines:
            line.request.attempts += 1
            result = results.get(line.request.key)
            if result and result.reply:
                self._accept(line, result.reply)
            elif result and result.fault:
                self._recover(line, result.fault)
            else:  # a job that ran out of time on others has not really tried this request
                cause = result.cause if result else "it is missing from the results"
                self._retry(
                    line, f"The batch job did not answer: {cause}", _FRUITLESS * (not replies)
                )
        lines.clear()
        return cost, min((unpriced + lost) * job.dearest_usd, max(job.worst_usd - cost, 0))

    def fail(self, lines: list[Line], fault: Fault) -> None:
        """The whole job has failed, and the provider has billed nothing."""
        for line in lines:
            line.request.attempts += 1
            self._recover(line, fault, whole_job=True)
        lines.clear()

    def close(self) -> None:
        model = self._endpoint.model
        for note in filter(None, [*self._bodies.notes, batch_price(model.name, model.price)[1]]):
            self._usage.note(note)

    def _accept(self, line: Line, reply: Reply) -> None:
        assert line.encoded
        if line.cap_lowered and reply.finish == "length":
            line.needs_full_cap = True
            self._usage.calls -= 1  # it counts as a retry
            return self._retry(line, "", 0)
        request, stats = line.request, self._profile.stats(line.request.template.kind)
        reply.sent = f'{line.encoded.sent[:-1]},"batch":true}}'
        request.reply = reply
        latency_s = stats.seconds / max(stats.calls, 1)
        try:
            self._bodies.learn(request, reply)
        except Fault as fault:
            self._halt(str(fault))
        stats.seconds = latency_s * stats.calls  # a batch says nothing about the model's speed
        return line.end()

    def _recover(self, line: Line, fault: Fault, *, whole_job: bool = False) -> None:
        assert line.encoded
        refused = fault.kind in (Kind.INVALID, Kind.TOO_LONG)
        try:
            adapted = refused and self._bodies.adapt(fault, line.request, line.encoded)
        except Fault as fatal:
            fault, adapted = fatal, False
        if fault.kind is Kind.FATAL:
            self._halt(str(fault))
            line.end()
        elif adapted or whole_job or not refused:
            self._retry(line, str(fault), _FRUITLESS if whole_job and not adapted else 1)
        else:
            line.request.error = str(fault)
            line.end()

    def _retry(self, line: Line, cause: str, tries: int) -> None:
        """It joins the next wave, so that the other replicates need not wait for it."""
        line.tries_used += tries
        if line.tries_used < _TRIES:
            self._usage.retries += 1
            self.next_wave[line.request.key] = line
        else:
            line.request.error = f"{cause} (tried {line.request.attempts} times)"
            line.end()
