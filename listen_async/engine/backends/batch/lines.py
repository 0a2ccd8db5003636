"""What becomes of each request in a batch job: it is answered, sent again, or given up."""

from collections.abc import Callable, Mapping

from msgspec import Struct

from listen_async.engine.backends.base import Done
from listen_async.llm.batch.formats import Format, Result, formats_of
from listen_async.llm.batch.journal import BatchJob
from listen_async.llm.batch.pricing import price_notes
from listen_async.llm.bodies import Encoded
from listen_async.llm.budget import Budget
from listen_async.llm.cache import Cache
from listen_async.llm.calls import REFUSALS, Call, Calls
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.faults import Fault
from listen_async.llm.profile import Profile
from listen_async.llm.request import Reply, Request
from listen_async.llm.usage import Usage

_MOST_TRIES = 9
_TRIES_PER_FAILED_JOB = 3  # a job in which nothing at all was answered counts as several tries
_RESUMED = '{"batch":true,"resumed":true}'  # stands in `Reply.sent` for settings we cannot know


class Line(Struct, gc=False):
    """A request that waits for a job or is in one. Its body is not kept, as a wave can be large."""

    request: Request
    done: Done
    tries_used: int = 0
    needs_full_cap: bool = False
    # These describe the request as it was last sent.
    encoded: Encoded | None = None  # None if an earlier command may have sent it differently
    cap_lowered: bool = False
    input_tokens: float = 0

    def end(self) -> None:
        self.done(self.request)


class Lines:
    """`halt` is given the cause when no further request to the model can succeed."""

    def __init__(
        self,
        endpoint: Endpoint,
        profile: Profile,
        cache: Cache,
        budget: Budget,
        usage: Usage,
        halt: Callable[[str], None],
    ) -> None:
        self._endpoint, self._profile, self._cache = endpoint, profile, cache
        self._usage, self._halt = usage, halt
        self._calls, self._formats = Calls(endpoint, profile, budget), formats_of(endpoint)
        self._bodies = self._calls.bodies
        self.next_wave: dict[bytes, Line] = {}

    def prepare(self, line: Line, *, lower_cap: bool = False) -> Call:
        """The request as it would be sent now. The line keeps a note of that."""
        call = self._calls.prepare(line.request)
        if lower_cap and not line.needs_full_cap:
            call = self._calls.with_lower_cap(line.request, call)
        line.encoded, line.cap_lowered = call.encoded, call.cap_lowered
        line.input_tokens, _ = self._bodies.expect(line.request)
        return call

    def format(self, line: Line) -> Format:
        return self._formats[self._bodies.encoded(line.request).route]

    def take_sent(self, job: BatchJob, wave: dict[bytes, Line]) -> list[Line]:
        """Take out of the wave the lines that an earlier command has sent in this job."""
        lines = [wave.pop(key) for key in job.keys if key in wave]
        changed = job.caps_lowered or self._profile.refusals.learned > (job.sent or 0)
        for line in lines:
            self.prepare(line)
            line.encoded, line.cap_lowered = None if changed else line.encoded, job.caps_lowered
        return lines

    def not_cached(self, lines: list[Line]) -> list[Line]:
        """Answer from the cache where it can, and return the other lines."""
        known = self._cache.get([line.request.key for line in lines])
        for line in lines:
            if (reply := known.get(line.request.key)) and not line.request.lacks_setting(reply):
                line.request.reply, line.request.cached = reply, True
                self._usage.cached_calls += 1
                line.end()
        return [line for line in lines if not line.request.cached]

    def answer(self, job: BatchJob, lines: list[Line], results: Mapping[bytes, Result]) -> None:
        """Give the lines of a job that has ended their results, and empty `lines`."""
        replies = {key: result.reply for key, result in results.items() if result.reply}
        self._usage.calls += len(replies)
        # A job that ran out of time on other requests has not really tried an unanswered one.
        tries = 0 if replies else _TRIES_PER_FAILED_JOB
        for line in lines:
            line.request.attempts += 1
            result = results.get(line.request.key)
            if reply := replies.pop(line.request.key, None):
                self._accept(line, reply)
            elif result and result.fault:
                self._recover(line, result.fault)
            else:
                cause = result.cause if result else "it is missing from the results"
                self._retry(line, f"The batch job did not answer: {cause}", tries)
        lines.clear()
        self._keep(job, replies)

    def fail(self, lines: list[Line], fault: Fault) -> None:
        """The whole job has failed, and the provider has billed nothing. This empties `lines`."""
        for line in lines:
            line.request.attempts += 1
            self._recover(line, fault, whole_job=True)
        lines.clear()

    def close(self) -> None:
        for note in *self._bodies.notes, *price_notes(self._endpoint):
            self._usage.note(note)

    def _keep(self, job: BatchJob, replies: dict[bytes, Reply]) -> None:
        """Cache the replies that no replicate of this command waits for. One that the cache has
        got meanwhile stays, since later requests may have been built on it."""
        for key in replies.keys() - self._cache.get(list(replies)).keys():
            if not (job.caps_lowered and replies[key].finish == "length"):
                replies[key].sent = _RESUMED
                self._cache.put(key, replies[key])

    def _accept(self, line: Line, reply: Reply) -> None:
        if line.cap_lowered and reply.finish == "length":
            line.needs_full_cap = True
            self._usage.calls -= 1  # it counts as a retry
            return self._retry(line, "", 0)
        request, stats = line.request, self._profile.stats(line.request.template.kind)
        reply.sent = f'{line.encoded.sent[:-1]},"batch":true}}' if line.encoded else _RESUMED
        request.reply = reply
        mean_latency_s = stats.seconds / max(stats.calls, 1)
        try:
            self._bodies.learn(request, reply)
        except Fault as fault:
            self._halt(str(fault))
        stats.seconds = mean_latency_s * stats.calls  # a batch says nothing about the model's speed
        return line.end()

    def _recover(self, line: Line, fault: Fault, *, whole_job: bool = False) -> None:
        if line.encoded is None:  # the fault may be with a setting that is no longer sent
            return self._retry(line, str(fault), 1)
        try:
            adapted = self._calls.adapt(fault, line.request, line.encoded)
        except Fault as fatal:
            self._halt(str(fatal))
            return line.end()
        if whole_job and not adapted:
            return self._retry(line, str(fault), _TRIES_PER_FAILED_JOB)
        if adapted or fault.kind not in REFUSALS:
            return self._retry(line, str(fault), 1)
        line.request.error = str(fault)
        return line.end()

    def _retry(self, line: Line, cause: str, tries: int) -> None:
        """The line joins the next wave, so that the other replicates need not wait for it."""
        line.tries_used += tries
        if line.tries_used < _MOST_TRIES:
            self._usage.retries += 1
            self.next_wave[line.request.key] = line
        else:
            line.request.error = f"{cause} (tried {line.request.attempts} times)"
            line.end()
