"""Gets one model's replies: within its limits and the budget, and in spite of its faults."""

import asyncio
import math
import random
from collections.abc import Callable
from time import time

from msgspec import Struct

from listen_async.errors import ListenError
from listen_async.llm.attempts import Attempt
from listen_async.llm.budget import Budget
from listen_async.llm.calls import REFUSALS, Call, Calls, filtered_reply, timed_out
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.faults import Fault, Kind
from listen_async.llm.limits import Limits
from listen_async.llm.outages import SERVER_KINDS
from listen_async.llm.profile import Profile
from listen_async.llm.request import Reply, Request
from listen_async.llm.transport import Transport
from listen_async.llm.usage import Usage

_ATTEMPTS = 8  # with 15% of requests failing, one call in four million runs out of them
_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.25, 8
_MOST_INVALID = 60  # requests refused in a row, after which the rest would be refused too


class Stopped(ListenError):
    """No more requests can go to this model for now."""


class OverBudget(Exception):
    """A call's worst case does not fit in what is left of the budget."""


class _History(Struct, gc=False):
    """What a request's failed attempts mean for its next one."""

    attempts_used: float = 0
    first_failed: int = 0  # as in `Attempt`
    failed_s: float = 0.0
    backoff_s: float = 0.0
    needs_full_cap: bool = False


class Client:
    def __init__(
        self,
        endpoint: Endpoint,
        profile: Profile,
        limits: Limits,
        budget: Budget,
        transport: Transport,
    ) -> None:
        self._endpoint, self._limits, self._budget = endpoint, limits, budget
        self._calls = Calls(endpoint, profile, budget)
        self._bodies = self._calls.bodies
        self._transport = transport
        # A router's hosts may charge far more than its list price, which only a bill reveals.
        self._awaits_bill = endpoint.provider.states_cost and budget.cap < math.inf
        self._first_call = asyncio.Lock()
        self._timeout_s = endpoint.timeout_s
        self._thinking_timeout_s = endpoint.timeout_for(thinks=True)
        self._jitter = random.Random()
        self._waiting: set[Attempt] = set()
        self._budget_is_tight = False
        self._budget_queue = asyncio.Lock()
        self._invalid_in_a_row = 0
        self._explained_a_loss = False
        self.stopped: str | None = None  # the cause
        self.backing_off = 0  # requests that are waiting to be tried again
        self.on_backoff: Callable[[], None] = lambda: None

    @property
    def notes(self) -> list[str]:
        """What the user should hear when the job ends."""
        return self._bodies.notes

    def stop(self, cause: str) -> None:
        """Make every `ask` raise `Stopped`. The calls that are in flight go on."""
        if self.stopped is None:
            self.stopped = cause
            for attempt in self._waiting:
                attempt.interrupt()

    async def ask(self, request: Request, usage: Usage, *, alone: bool = False) -> None:
        """Set the request's reply or its error. Raises `Stopped` or `OverBudget`."""
        if self._awaits_bill and not alone:
            async with self._first_call:  # calls go one at a time until one has been billed
                if self._awaits_bill:
                    await self.ask(request, usage, alone=True)
        history, task = _History(), asyncio.current_task()
        assert task
        while request.reply is None and request.error is None:
            if self.stopped is not None:
                raise Stopped(self.stopped)
            attempt = Attempt(usage, task, history.first_failed)
            try:
                await self._attempt(request, attempt, history)
            except Fault as fatal:
                self.stop(str(fatal))
                raise Stopped(self.stopped) from None
            finally:
                self._limits.release(attempt)

    async def _attempt(self, request: Request, attempt: Attempt, history: _History) -> None:
        call = reply = fault = None
        try:
            call = await self._prepare(request, attempt, history)
            if self.stopped is None and self._limits.start(attempt):
                request.attempts += 1
                reply = await self._transport.send(request, call.body)
        except (asyncio.CancelledError, TimeoutError):
            if attempt.task.cancelling() > attempt.interrupted:
                raise  # the whole job is cancelled
            fault = timed_out(self._timeout_s)
        except Fault as error:
            if not attempt.number:
                raise
            fault = error
        finally:
            if attempt.interrupted:
                attempt.task.uncancel()
            if call and attempt.number:
                self._calls.settle(call, attempt.usage, reply, fault)
            elif call:  # it was never sent
                self._budget.settle(call.worst_usd, 0)
        if call and reply:
            self._accept(request, call, attempt, history, reply)
        elif call and fault:
            self._recover(request, call, attempt, history, fault)

    async def _prepare(self, request: Request, attempt: Attempt, history: _History) -> Call:
        """Wait out the backoff, then for a slot, the rate limits and the budget, in that order."""
        limits = self._limits
        self._waiting.add(attempt)
        try:
            if history.backoff_s:
                await self._back_off(history.backoff_s)
                history.backoff_s = 0
            queued = limits.clock()
            await limits.acquire(attempt)
            call = self._calls.prepare(request)
            if call.encoded.thinks and self._timeout_s < self._thinking_timeout_s:
                self._timeout_s = limits.deadlines.timeout_s = self._thinking_timeout_s
            if limits.rates.active:
                read, written = self._bodies.expect(request)
                attempt.metered = await limits.rates.acquire(read, written, call.encoded.cap)
            tight = self._budget_is_tight or self._budget.is_leaking
            if tight or not self._budget.try_reserve(call.worst_usd):
                self._budget_is_tight = True
                async with self._budget_queue:  # so that the cap reflects replies that came since
                    if not history.needs_full_cap:
                        call = self._calls.with_lower_cap(request, call)
                    if not await self._budget.reserve(call.worst_usd):
                        raise OverBudget
            request.queued_s += limits.clock() - queued
            return call
        finally:
            self._waiting.remove(attempt)

    async def _back_off(self, seconds: float) -> None:
        self.backing_off += 1
        try:
            self.on_backoff()
            await asyncio.sleep(seconds)
        finally:
            self.backing_off -= 1

    def _accept(
        self, request: Request, call: Call, attempt: Attempt, history: _History, reply: Reply
    ) -> None:
        now = self._limits.clock()
        latency = now - attempt.started
        self._limits.replied(attempt, now)
        self._invalid_in_a_row, self._awaits_bill = 0, False
        if attempt.metered and reply.input_tokens:
            read, written = reply.input_tokens, reply.output_tokens or 0
            self._limits.rates.correct(attempt.metered, read, written, call.encoded.cap)
        if call.cap_lowered and reply.finish == "length":
            history.needs_full_cap = True
            history.failed_s += latency
            attempt.usage.retries += 1
            return
        reply.sent, reply.latency_s, reply.failed_s = call.encoded.sent, latency, history.failed_s
        reply.started, reply.in_flight = time() - latency, attempt.in_flight
        request.reply = reply
        attempt.usage.calls += 1
        self._bodies.learn(request, reply)

    def _recover(
        self, request: Request, call: Call, attempt: Attempt, history: _History, fault: Fault
    ) -> None:
        """Get ready for another attempt, or set the request's outcome. Raises a fatal `Fault`."""
        usage, kind = attempt.usage, fault.kind
        history.failed_s += self._limits.clock() - attempt.started
        if fault.maybe_billed and call.worst_usd and not self._explained_a_loss:
            self._explained_a_loss = True
            usage.note(
                f"Calls to {self._endpoint.name} were lost. The provider may bill them, so each "
                f"counts as unconfirmed, at the most that it could cost. The first: {fault}"
            )
        used = self._limits.failed(attempt, fault)
        if self._calls.adapt(fault, request, call.encoded):
            return
        if kind is Kind.FILTERED:
            request.reply = filtered_reply(call.encoded.sent)
            usage.calls += 1
        elif kind in REFUSALS:
            self._invalid_in_a_row += kind is Kind.INVALID
            if self._invalid_in_a_row >= _MOST_INVALID:
                raise fault
            request.error = str(fault)
        elif kind is Kind.LIMIT:
            usage.retries += 1  # the rate limiter does the waiting, for all callers together
        elif history.attempts_used + used >= _ATTEMPTS:
            request.error = f"{fault} (tried {request.attempts} times)"
        else:
            usage.retries += 1
            history.attempts_used += used
            if kind not in SERVER_KINDS:
                history.first_failed = history.first_failed or attempt.number
            backoff = min(_FIRST_WAIT_S * 2 ** (history.attempts_used - 1), _LONGEST_WAIT_S)
            backoff *= self._jitter.uniform(0.5, 1) if used else 0  # an outage has its own timing
            history.backoff_s = max(fault.wait or 0, backoff)
