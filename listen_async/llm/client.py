"""Gets one model's replies: within its limits and the budget, through its faults."""

import asyncio
import random
from time import monotonic, time

import anyio

from listen_async.errors import ListenError
from listen_async.llm.bodies import Bodies, Encoded
from listen_async.llm.budget import Budget
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.faults import Fault, Kind
from listen_async.llm.limits import Limits
from listen_async.llm.profile import Profile
from listen_async.llm.request import Reply, Request
from listen_async.llm.transport import Function, Http, Transport
from listen_async.llm.usage import Usage

_ATTEMPTS = 8  # with 15% of requests failing, one call in four million runs out of them
_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.25, 8
_PATIENCE_S = 150  # a per-minute limit has lifted by then


class Stopped(ListenError):
    """No more requests can go to this model for now."""


class OverBudget(Exception):
    pass


class Client:
    def __init__(
        self,
        endpoint: Endpoint,
        profile: Profile,
        limits: Limits,
        budget: Budget,
        transport: Transport | None = None,
    ) -> None:
        model = endpoint.model
        self._endpoint, self._limits, self._budget = endpoint, limits, budget
        self._bodies = Bodies(endpoint, profile)
        self._timeout = endpoint.timeout_s
        self._transport: Transport = transport or (
            Function(endpoint, self._timeout)
            if model.function
            else Http(endpoint, self._timeout, limits.rate.read)
        )
        self._jitter = random.Random()
        self.stopped: str | None = None  # the cause
        self._waits: set[asyncio.Timeout] = set()
        self._reached = False
        self._strikes = 0.0  # calls given up since the last reply
        self._limited_since: float | None = None

    @property
    def notes(self) -> list[str]:
        return self._bodies.notes

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._transport.close()

    def stop(self, cause: str) -> None:
        """Make every ask that is not in flight raise `Stopped`."""
        if self.stopped is None:
            self.stopped = cause
            for wait in self._waits:
                wait.reschedule(0)

    async def ask(self, request: Request, usage: Usage) -> None:
        """Set the request's reply or its error. Raises `Stopped` or `OverBudget`."""
        failures, failed_s, delay = 0, 0.0, 0.0
        while request.reply is None and request.error is None:
            waiting = monotonic()
            encoded, body, worst, charged = await self._wait(request, delay)
            started = monotonic()
            request.queued_s += started - waiting - delay
            try:
                reply = await self._send(request, body, worst, usage)
                reply.sent, reply.failed_s = encoded.sent, failed_s
                if reply.input_tokens:
                    written = reply.output_tokens or 0
                    self._limits.rate.settle(charged, reply.input_tokens, written, encoded.cap)
                request.reply = reply
                self._count(reply, usage)
                self._bodies.learn(request, reply)
            except Fault as fault:
                failed_s += monotonic() - started
                failures += {Kind.LIMIT: 0, Kind.INVALID: 0, Kind.LATE: 2}.get(fault.kind, 1)
                try:
                    delay = self._recover(request, encoded, fault, failures, usage)
                except (Stopped, Fault) as stop:
                    self.stop(str(stop))
                    raise Stopped(self.stopped) from None

    async def _wait(
        self, request: Request, delay: float
    ) -> tuple[Encoded, bytes, float, dict[str, float]]:
        if self.stopped is not None:
            raise Stopped(self.stopped)
        limits, price, held = self._limits, self._endpoint.price, False
        try:
            async with asyncio.timeout(None) as wait:
                self._waits.add(wait)
                if delay:
                    await asyncio.sleep(delay)
                await limits.slots.acquire()
                held = True
                encoded = self._bodies.encoded(request)
                body = self._bodies.body(request, encoded)
                read, written = self._bodies.expect(request)
                request.turn, charged = await limits.rate.enter(read, written, encoded.cap)
                worst = price.worst(len(body), encoded.cap) if price else 0.0
                if not await self._budget.reserve(worst):
                    raise OverBudget
            if self.stopped is not None:
                self._budget.settle(worst, 0.0)
                raise Stopped(self.stopped)
            held = False
            return encoded, body, worst, charged
        except TimeoutError:
            raise Stopped(self.stopped) from None
        finally:
            self._waits.discard(wait)
            if held:
                limits.slots.release()

    async def _send(self, request: Request, body: bytes, worst: float, usage: Usage) -> Reply:
        slots = self._limits.slots
        request.attempts += 1
        slots.sent()
        started, when, in_flight = monotonic(), time(), slots.in_flight
        latency: float | None = None
        cost: float | None = None
        try:
            reply = await self._transport.send(request, body)
            if self._endpoint.provider.local and not self._endpoint.model.price:
                reply.cost_usd = 0.0
            latency, cost = monotonic() - started, reply.cost_usd
        except TimeoutError:
            slots.timed_out(started)
            raise Fault(Kind.LATE, f"No reply within {self._timeout:g} s (--timeout)") from None
        except Fault as fault:
            cost = None if fault.maybe_billed else 0.0
            raise
        finally:
            slots.ended(started, latency)
            slots.release()
            self._budget.settle(worst, cost)
            if cost is None:
                usage.unconfirmed_usd += worst
                usage.lost_calls += latency is None
        reply.latency_s, reply.started, reply.in_flight = latency, when, in_flight
        return reply

    def _count(self, reply: Reply, usage: Usage) -> None:
        self._reached, self._strikes, self._limited_since = True, 0, None
        usage.calls += 1
        if reply.cost_usd is None:
            usage.unpriced += 1
        else:
            usage.spent_usd += reply.cost_usd

    def _recover(
        self, request: Request, encoded: Encoded, fault: Fault, failures: int, usage: Usage
    ) -> float:
        """Get ready for another attempt, or settle that there will be none."""
        self._reached = self._reached or fault.kind is not Kind.UNREACHABLE
        if fault.kind is Kind.FATAL or (not self._reached and failures > 2):
            raise Stopped(str(fault))
        if (fault.wait or 0) > _PATIENCE_S:
            raise Stopped(f"{fault} It asks us to wait {fault.wait:.0f} s")

        if fault.kind is Kind.FILTERED:
            request.reply = Reply("", "refusal", 0, 0, 0, 0, 0.0, None, encoded.sent)
            self._count(request.reply, usage)
        elif fault.kind is Kind.TOO_LONG:
            if not self._bodies.adapt(fault, request, encoded):
                request.error = str(fault)
        elif fault.kind is Kind.INVALID:
            if not self._bodies.adapt(fault, request, encoded):
                self._give_up(request, str(fault), strike=1 / 20)
        elif fault.kind is Kind.LIMIT:
            self._hold_back(request, fault)
            usage.retries += 1
        elif failures >= _ATTEMPTS:
            self._give_up(request, f"{fault} (tried {request.attempts} times)", strike=1)
        else:
            usage.retries += 1
            backoff = min(_FIRST_WAIT_S * 2 ** (failures - 1), _LONGEST_WAIT_S)
            return max(fault.wait or 0, backoff * self._jitter.uniform(0.5, 1))
        return 0.0

    def _hold_back(self, request: Request, fault: Fault) -> None:
        self._limited_since = self._limited_since or monotonic()
        limited_for = monotonic() - self._limited_since
        if limited_for > _PATIENCE_S:
            raise Stopped(f"{fault} That has lasted {limited_for:.0f} s")
        # The longer the refusals last, the longer we wait, whatever the provider says.
        least = min(limited_for / 2, _LONGEST_WAIT_S) + (0.01 if fault.wait is not None else 0.1)
        self._limits.rate.refused(request.turn, max(fault.wait or 0, least))

    def _give_up(self, request: Request, error: str, strike: float) -> None:
        self._strikes += strike
        if self._strikes >= 3:
            raise Stopped(error)
        request.error = error
