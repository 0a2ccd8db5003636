"""Sends one model's requests and times them. It never retries, and never holds a request back."""

import asyncio
import math
from collections.abc import Iterator
from time import perf_counter, time

from msgspec import Struct, field

from listen_async.engine.replicate import read_answer
from listen_async.llm.budget import Budget
from listen_async.llm.calls import REFUSALS, Call, Calls, filtered_reply, timed_out
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.faults import Fault, Kind
from listen_async.llm.profile import Profile
from listen_async.llm.request import Reply, Request
from listen_async.llm.tokens import cut_error, is_cut
from listen_async.llm.transport import Transport
from listen_async.llm.usage import Usage
from listen_async.study.latency.prompts import Prompt

WARM_UP_REQUESTS = 10  # at most; each setting that the model refuses takes one
_WARM_UP_REPLIES, _WARM_UP_FAILURES = 2, 3
_LOADING_S = 10
# A model that fails like this with no load on it has no latency to measure.
_UNUSABLE = (*REFUSALS, Kind.UNREACHABLE, Kind.LATE, Kind.LOADING)


class Sample(Struct, gc=False):
    """One request. A column of `requests/` is the field of that name, here or in the reply."""

    phase: str
    scenario: str
    kind: str
    started: float
    late_s: float
    in_flight: int
    sent: str
    latency_s: float = 0.0
    status: str = "cancelled"
    error: str | None = None
    usable: bool = False
    rejected: str | None = None
    reply: Reply = field(default_factory=lambda: Reply("", ""))


class Sender:
    """`forecast_usd` is the most that a dry run allows for one request."""

    def __init__(
        self,
        endpoint: Endpoint,
        prompts: Iterator[Prompt],
        transport: Transport,
        budget: Budget,
        usage: Usage,
        forecast_usd: float,
    ) -> None:
        self.name = endpoint.model.entry
        self.samples: list[Sample] = []  # of the round that is running
        self.stopped = False
        self.unloaded_s = 0.0  # the latency of one request by itself
        self._calls, self._prompts = Calls(endpoint, Profile(endpoint.name), budget), prompts
        self._transport, self._budget, self._usage = transport, budget, usage
        self._timeout_s = endpoint.timeout_s
        self._highest_cap: int | None = None
        self._forecast_usd = forecast_usd
        self._least_worst_usd = 0.0  # among the warm-up's requests
        self._in_flight = 0
        self._epoch = time() - perf_counter()  # so that setting the clock cannot distort a round

    async def warm_up(self) -> None:
        """Connect, have the model loaded, and learn which settings it refuses. No later request
        changes what is sent, so all loads are measured alike."""
        latencies, failures, fault = list[float](), 0, None
        for _ in range(WARM_UP_REQUESTS):
            prompt, call = self._next()
            self._least_worst_usd = min(self._least_worst_usd or math.inf, call.worst_usd)
            fault = await self._send(prompt, call, "warm-up", None)
            try:
                if prompt.request.reply:
                    latencies.append(self.samples[-1].latency_s)
                    self._learn(prompt.request, prompt.request.reply)
                elif fault and fault.kind is Kind.LOADING:
                    await asyncio.sleep(_LOADING_S)
                elif fault:
                    failures += not self._calls.adapt(fault, prompt.request, call.encoded)
                    self._highest_cap = prompt.request.highest_cap or self._highest_cap
            except Fault as fatal:
                self._stop(str(fatal))
            if self.stopped or len(latencies) == _WARM_UP_REPLIES or failures == _WARM_UP_FAILURES:
                break
        self.unloaded_s = min(latencies, default=0.0)
        if fault and not latencies and fault.kind in _UNUSABLE:
            self._stop(str(fault))
        for note in self._calls.bodies.notes:
            self._usage.note(note)

    def check_budget(self, in_flight: int) -> None:
        """Stop if the budget cannot cover so many requests at once. Otherwise a level would pay
        for its warm-up, and end before it had measured anything."""
        if not self._budget.fits(in_flight * self._least_worst_usd):
            self.stopped = self._usage.over_budget = True

    async def send(self, phase: str, due: float | None = None) -> None:
        """Send the next prompt. With `due`, its times count from that moment."""
        await self._send(*self._next(), phase, due)

    def _next(self) -> tuple[Prompt, Call]:
        prompt = next(self._prompts)
        return prompt, self._calls.prepare(prompt.request, self._highest_cap)

    async def _send(
        self, prompt: Prompt, call: Call, phase: str, due: float | None
    ) -> Fault | None:
        request = prompt.request
        # Waiting for the budget would lower the load without saying so, so the run ends instead.
        if self.stopped or not self._budget.try_reserve(call.worst_usd, whole_cap=True):
            self._usage.over_budget |= not self.stopped
            self.stopped = True
            return None

        self._in_flight += 1
        now = perf_counter()
        start = min(now, due or now)
        sample = Sample(
            phase,
            prompt.scenario,
            request.template.kind,
            self._epoch + start,
            now - start,
            self._in_flight,
            call.encoded.sent,
        )
        self.samples.append(sample)
        fault = None
        try:
            async with asyncio.timeout(self._timeout_s):
                request.reply = await self._transport.send(request, call.body)
        except TimeoutError:
            fault = timed_out(self._timeout_s)
        except Fault as error:
            if error.kind is Kind.FILTERED:
                request.reply = filtered_reply()
            else:
                fault = error
        finally:
            sample.latency_s = perf_counter() - start
            self._in_flight -= 1
            self._calls.settle(call, self._usage, request.reply, fault)

        if request.reply:
            self._accept(sample, prompt, request.reply)
        elif fault:
            sample.status, sample.error = "failed", str(fault)
            self._usage.failed += 1
            if fault.kind is Kind.FATAL:
                self._stop(str(fault))
        return fault

    def _accept(self, sample: Sample, prompt: Prompt, reply: Reply) -> None:
        self._usage.calls += 1
        _, sample.rejected = read_answer(prompt.question, prompt.request, reply)
        sample.status, sample.reply, sample.usable = "ok", reply, sample.rejected is None
        for name in "ttft_s", "first_answer_s", "last_token_s":
            if sample.late_s and (seconds := getattr(reply, name)) is not None:
                setattr(reply, name, seconds + sample.late_s)

    def _learn(self, request: Request, reply: Reply) -> None:
        """Raises a fatal `Fault` if going on would waste money."""
        self._calls.bodies.learn(request, reply)
        if is_cut(request):
            raise Fault(Kind.FATAL, cut_error(request))
        if self._budget.cap == math.inf and (reply.cost_usd or 0) > self._forecast_usd > 0:
            raise Fault(
                Kind.FATAL,
                f"A reply of {reply.output_tokens} tokens cost more than a dry run allows for, as "
                "happens with a model that thinks first. Give --budget or --max-tokens to go on",
            )

    def _stop(self, cause: str) -> None:
        if not self.stopped:
            self.stopped = True
            self._usage.stopped(self.name, cause)
