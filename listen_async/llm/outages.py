"""Notices that a server is down, and holds all callers behind one probe until it is back."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from listen_async.llm.attempts import NEARLY_ALL, Attempt, RecentFailures
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.faults import Fault, Kind
from listen_async.llm.usage import Usage
from listen_async.wording import duration

OUTAGE_WAIT_S = 1800
_UNREACHED_WAIT_S = 2  # for an address that has never answered, which is probably mistyped
_DOUBTFUL_WAIT_S = 40  # where the failures may be of our own making, and so may never end
_PROBE_GAP_S = 0.25, 5  # the least and the most
_BILLED_PROBE_GAP_S = 1, 60
_WORTH_A_NOTE_S = 5

# These come from the state of the server. Any other failure may be caused by one request.
SERVER_KINDS = Kind.UNREACHABLE, Kind.LOADING, Kind.OVERLOADED


class Outage:
    def __init__(self, since: float, clock: Callable[[], float]) -> None:
        self.since, self._clock = since, clock
        self.probe_at = 0.0
        self.failed_probes = 0
        self.lost_calls = False  # whether it has swallowed calls that may be billed
        self._probing = self._over = False
        self._fatal: str | None = None
        self._queue = asyncio.Lock()
        self._changed = asyncio.Event()
        self._notice = ""
        self._jobs: dict[int, Usage] = {}  # those that wait, by identity

    async def wait(self, attempt: Attempt) -> None:
        """Return when the outage is over, or when the attempt has been made the probe."""
        self.show(attempt.usage)
        if self._clock() > self.probe_at + _BILLED_PROBE_GAP_S[1] and not self._probing:
            self.since = self._clock()  # nobody was waiting, so this job gets the whole wait
        async with self._queue:
            while not self._over:
                delay = None if self._probing else self.probe_at - self._clock()
                if delay is not None and delay < 0.001:
                    self._probing = attempt.is_probe = True
                    return
                self._changed.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), delay)
        if self._fatal:
            raise Fault(Kind.FATAL, self._fatal)

    def probe_ended(self) -> None:
        self._probing = False
        self._changed.set()

    def show(self, usage: Usage, notice: str = "") -> None:
        """Put the notice before this job, and before all that wait if it is the first one."""
        self._jobs[id(usage)] = usage
        if notice and not self._notice:
            self._notice = notice
            for job in self._jobs.values():
                job.notice = notice
        usage.notice = self._notice or usage.notice

    def end(self, *, note: str = "", fatal: str | None = None) -> None:
        self._over, self._fatal = True, fatal
        self._changed.set()
        for job in self._jobs.values():
            if job.notice == self._notice:
                job.notice = ""
            if note:
                job.note(note)


class CircuitBreaker:
    """Decides when an outage begins, when to probe, and when to give up."""

    def __init__(self, endpoint: Endpoint, clock: Callable[[], float]) -> None:
        self._endpoint, self._clock = endpoint, clock
        given = endpoint.model.outage_wait
        self.wait_s = OUTAGE_WAIT_S if given is None else given
        self.outage: Outage | None = None
        self.newest_reply = 0  # the highest number of an attempt that got a reply
        self._reached = False  # whether the address has ever answered, even with an error
        self._failures = RecentFailures()
        self.streak = 0  # failures since the server last answered properly
        self._streak_start = (0, 0.0)  # the number and start of the streak's oldest attempt
        self._requests = 0  # how many of the streak's failures were a request's first
        self._cause = ""

    def answered(self, attempt: Attempt, *, replied: bool) -> Outage | None:
        """The server replied, or refused a call for a reason. Returns the outage that this ends."""
        self._reached = True
        if replied and attempt.number > self.newest_reply:
            self.newest_reply = attempt.number
        outage = self.outage
        if outage:
            if attempt.number < self._streak_start[0]:
                return None  # it was sent before the trouble began
            lasted, name = self._clock() - outage.since, self._endpoint.name
            note = f"{name} was down for about {duration(lasted)}. {self._cause}"
            outage.end(note=note if outage.failed_probes and lasted > _WORTH_A_NOTE_S else "")
            self.outage = None
        self.streak = 0
        return outage

    def failed(self, attempt: Attempt, fault: Fault, in_flight: int) -> None:
        """Note a failure that may be part of an outage. Raises a fatal `Fault` on giving up."""
        self._reached |= fault.kind is not Kind.UNREACHABLE
        others_got_replies = 0 < attempt.first_failed < self.newest_reply
        if others_got_replies and fault.kind not in SERVER_KINDS and not self.outage:
            return  # the trouble is with this request

        if not self.streak:
            self._streak_start, self._requests = (attempt.number, attempt.started), 0
        self.streak += 1
        self._requests += not attempt.first_failed
        if not self.outage:
            self._streak_start = min(self._streak_start, (attempt.number, attempt.started))
            in_a_row = self._failures.add(attempt) >= NEARLY_ALL and self.streak >= 3
            announced = fault.kind is Kind.LOADING or (fault.wait and not in_flight)
            if self._reached and not (in_a_row or announced or self.streak > max(in_flight, 2)):
                return
            self.outage = Outage(self._streak_start[1], self._clock)
        self._plan_probe(self.outage, attempt, fault, in_flight)

    def _plan_probe(self, outage: Outage, attempt: Attempt, fault: Fault, in_flight: int) -> None:
        now, patience = self._clock(), self._patience(fault)
        lasted, self._cause = now - outage.since, str(fault)
        outage.failed_probes += attempt.is_probe
        outage.lost_calls |= fault.maybe_billed
        if lasted >= patience and (attempt.is_probe or not self._reached):
            self._give_up(outage, attempt, fault, lasted)
            return
        least, most = _BILLED_PROBE_GAP_S if fault.maybe_billed else _PROBE_GAP_S
        gap = min(max(lasted / 2, least), most, max(patience - lasted, 0))
        outage.probe_at = max(outage.probe_at, now + max(gap, fault.wait or 0))
        if attempt.is_probe or not in_flight:
            waiting = f"Waiting up to {duration(patience)} for {self._endpoint.name}. {fault}"
            outage.show(attempt.usage, waiting)

    def _patience(self, fault: Fault) -> float:
        if not self._reached:
            return min(self.wait_s, _UNREACHED_WAIT_S)
        if fault.kind is Kind.LOADING or (self.newest_reply and self._is_the_server(fault)):
            return self.wait_s
        return min(self.wait_s, _DOUBTFUL_WAIT_S)

    def _is_the_server(self, fault: Fault) -> bool:
        return fault.kind in SERVER_KINDS or self._requests >= 3

    def _give_up(self, outage: Outage, attempt: Attempt, fault: Fault, lasted: float) -> None:
        self.outage, self.streak = None, 0  # so that a later job tries again
        if self.newest_reply and not self._is_the_server(fault):
            # Blame the one or two requests that keep failing, so that they use up their attempts.
            self.newest_reply = attempt.number
            outage.end()
            return
        cause = str(fault).rstrip(".")
        if not self._reached:
            cause += ". Check the address. A server that is loading its model may not listen yet"
        elif lasted >= self.wait_s:
            cause += f". That has lasted {duration(lasted)}; --outage-wait sets how long to wait"
        else:
            cause += f". It has given no reply in {duration(lasted)}"
        outage.end(fatal=cause)
        raise Fault(Kind.FATAL, cause)
