"""Gets one model's replies: within its limits and the budget, through its faults."""

import asyncio
import math
import random
from time import monotonic

import anyio

from listen_async.errors import ListenError
from listen_async.llm.bodies import Bodies, Encoded
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.faults import Fault, Kind
from listen_async.llm.limits import Gate
from listen_async.llm.profile import Profile
from listen_async.llm.request import Reply, Request
from listen_async.llm.transport import Function, Http, Transport
from listen_async.llm.usage import Budget, Usage
from listen_async.llm.window import Window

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
        tally: Usage,
        purse: Budget,
        *,
        share: float,
        models: int,
    ) -> None:
        model = endpoint.model
        self._endpoint, self._profile, self._tally, self._purse = endpoint, profile, tally, purse
        self._bodies = Bodies(endpoint, profile)
        self._capped_price = endpoint.price if purse.cap < math.inf else None
        self._gate = Gate(endpoint, share)
        fixed = model.concurrency and math.ceil(model.concurrency * share)
        self.window = Window(fixed, math.ceil(endpoint.provider.first_window * share), models)
        self._timeout = model.timeout or endpoint.provider.timeout_s
        self._transport: Transport = (
            Function(endpoint, self._timeout)
            if model.function
            else Http(endpoint, self._timeout, self._gate.read)
        )
        self._jitter = random.Random()
        self.stopped = False  # set it to hold back the calls that wait to be sent
        self._reached = False
        self._strikes = 0.0  # calls given up since the last reply
        self._limited_since: float | None = None

    async def aclose(self) -> None:
        for note in self._bodies.notes:
            self._tally.note(note)
        with anyio.CancelScope(shield=True):
            await self._transport.close()

    async def ask(self, request: Request) -> None:
        """Set the request's reply or its error. Raises `Stopped` or `OverBudget`."""
        failures = 0
        while request.reply is None and request.error is None:
            encoded = self._bodies.encoded(request)
            try:
                await self._attempt(request, encoded)
            except Fault as fault:
                failures += {Kind.LIMIT: 0, Kind.INVALID: 0, Kind.LATE: 2}.get(fault.kind, 1)
                await self._recover(request, encoded, fault, failures)

    async def _attempt(self, request: Request, encoded: Encoded) -> None:
        template, price = request.template, self._capped_price
        gauge = self._profile.stats(template.kind)
        read, written = self._bodies.expect(request)
        body = self._bodies.body(request, encoded)
        waiting = monotonic()
        request.turn, charged = await self._gate.enter(read, written, encoded.cap)
        if self.stopped:
            raise Stopped
        worst = if_lost = 0.0
        if price:
            worst = price.worst(len(body), encoded.cap)  # a token is at least one byte
            # The worst case can be twenty calls' cost, so a few resets would use up a budget.
            if_lost = min(price.worst(read, gauge.longest), worst) if gauge.calls else worst
            if not await self._purse.reserve(worst, if_lost):
                raise OverBudget

        request.attempts += 1
        started = monotonic()
        request.queued_s += started - waiting
        self.window.sent()
        latency, unbilled = None, if_lost
        try:
            reply = await self._transport.send(request, body)
            latency, unbilled = monotonic() - started, worst * (reply.cost_usd is None)
        except TimeoutError:
            unbilled = worst  # it may be writing still
            self.window.timed_out(started)
            raise Fault(Kind.LATE, f"No reply within {self._timeout:g} s (--timeout)") from None
        except Fault as fault:
            unbilled = if_lost if fault.kind is Kind.BROKEN else 0.0
            raise
        finally:
            self.window.ended(started, latency)
            if price:
                self._purse.release(worst, if_lost, unbilled)

        reply.latency_s, reply.sent = latency, encoded.sent
        if reply.input_tokens:
            read, written = reply.input_tokens, reply.output_tokens or 0
        self._gate.settle(charged, read, written, encoded.cap)
        request.reply = reply
        self._count(reply)
        self._bodies.learn(request, reply)

    def _count(self, reply: Reply) -> None:
        self._reached, self._strikes, self._limited_since = True, 0, None
        if self._endpoint.provider.local and not self._endpoint.model.price:
            reply.cost_usd = 0.0
        self._tally.calls += 1
        if reply.cost_usd is None:
            self._tally.unpriced += 1
        else:
            self._tally.spent_usd += reply.cost_usd

    async def _recover(
        self, request: Request, encoded: Encoded, fault: Fault, failures: int
    ) -> None:
        """Get ready for another attempt, or settle that there will be none."""
        self._reached = self._reached or fault.kind is not Kind.UNREACHABLE
        if fault.kind is Kind.FATAL or (not self._reached and failures > 2):
            raise Stopped(str(fault))
        if (fault.wait or 0) > _PATIENCE_S:
            raise Stopped(f"{fault} It asks us to wait {fault.wait:.0f} s")

        if fault.kind is Kind.FILTERED:
            request.reply = Reply("", "refusal", 0, 0, 0, 0, 0.0, None, encoded.sent)
            self._count(request.reply)
        elif fault.kind is Kind.TOO_LONG:
            request.error = str(fault)
        elif fault.kind is Kind.INVALID:
            if not self._bodies.adapt(fault, request, encoded):
                self._give_up(request, str(fault), strike=1 / 20)
        elif fault.kind is Kind.LIMIT:
            self._hold_back(request, fault)
        elif failures >= _ATTEMPTS:
            self._give_up(request, f"{fault} (tried {request.attempts} times)", strike=1)
        else:
            self._tally.retries += 1
            backoff = min(_FIRST_WAIT_S * 2 ** (failures - 1), _LONGEST_WAIT_S)
            await asyncio.sleep(max(fault.wait or 0, backoff * self._jitter.uniform(0.5, 1)))

    def _hold_back(self, request: Request, fault: Fault) -> None:
        self._limited_since = self._limited_since or monotonic()
        limited_for = monotonic() - self._limited_since
        if limited_for > _PATIENCE_S:
            raise Stopped(f"{fault} That has lasted {limited_for:.0f} s")
        self._tally.retries += 1
        # The longer the refusals last, the longer we wait, whatever the provider says.
        least = min(limited_for / 2, _LONGEST_WAIT_S) + (0.01 if fault.wait is not None else 0.1)
        self._gate.refused(request.turn, max(fault.wait or 0, least))

    def _give_up(self, request: Request, error: str, strike: float) -> None:
        self._strikes += strike
        if self._strikes >= 3:
            raise Stopped(error)
        request.error = error
