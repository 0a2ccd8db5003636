"""A simulated server and clock, on which a night's calls to the real `Client` take a moment."""

import asyncio
import math
import random
import selectors
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field

import orjson

from listen_async.axes import Sampling
from listen_async.llm.budget import Budget
from listen_async.llm.client import Client, OverBudget, Stopped
from listen_async.llm.endpoint import resolve
from listen_async.llm.faults import Fault, Kind
from listen_async.llm.limits import Limits
from listen_async.llm.model import Model
from listen_async.llm.profile import Profile
from listen_async.llm.request import Reply, Scope
from listen_async.llm.usage import Usage
from listen_async.prompt import PromptTemplate

PRICE = (1, 2)  # dollars per million tokens
PROMPT = PromptTemplate("choice", "Which of these flats is best? " * 30, "", None, 200)
ROUND_TRIP_S = 0.02

FAULTS = {
    "refused": lambda: Fault(Kind.UNREACHABLE, "Cannot reach the server"),
    "loading": lambda: Fault(Kind.LOADING, "Loading model"),
    "503": lambda: Fault(Kind.OVERLOADED, "Overloaded (HTTP 503)"),
    "500": lambda: Fault(Kind.PASSING, "The provider failed (HTTP 500)"),
    "504": lambda: Fault(Kind.PASSING, "Gateway time-out (HTTP 504)", maybe_billed=True),
    "reset": lambda: Fault(Kind.BROKEN, "The connection broke"),
    "429": lambda: Fault(Kind.LIMIT, "Rate limit (HTTP 429)"),
}


class _SkippingSelector(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting for another"
        self.now += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    """Jumps to the next timer where a real loop would sleep."""

    def __init__(self):
        super().__init__(_SkippingSelector())

    def time(self):
        return self._selector.now


def simulate(coroutine):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(coroutine)


def now():
    return asyncio.get_running_loop().time()


@dataclass(kw_only=True)
class Server:
    """A `Transport`. It finishes, and bills, a call whose caller has gone away."""

    latency: float | tuple[float, float] | Callable = 1.0  # fixed, a range, or drawn from a Random
    slots: int = 0  # it queues the calls beyond these
    capacity: float = math.inf  # it answers 503 to the calls beyond these
    gateway_s: float | None = None  # a gateway answers 504 after this long
    rpm: float = 0
    headers: dict = field(default_factory=dict)
    outages: tuple = ()  # (from, until, a name in FAULTS or "hang")
    crashes: bool = False  # an outage also breaks the calls in flight
    flaky: dict = field(default_factory=dict)  # the share of calls that each fault answers at once
    loses: dict = field(default_factory=dict)  # the same after billing; also "hang" and "no usage"
    script: Callable | None = None  # (request, number) -> a Fault, its name, a Reply or None
    input_tokens: int = 300
    output_tokens: tuple[int, int] = (20, 60)
    seed: int = 0

    def __post_init__(self):
        self._random = random.Random(self.seed)
        self._slots = asyncio.Semaphore(self.slots) if self.slots else nullcontext()
        self._free_at = 0.0
        self._work = set()
        self.on_headers = lambda headers: None
        self.times, self.caps, self.refused, self.peak, self.billed_usd = [], [], 0, 0, 0.0

    async def send(self, request, body):
        await asyncio.sleep(ROUND_TRIP_S / 2)
        cap = orjson.loads(body)["max_tokens"]
        self.times.append(now())
        self.caps.append(cap)
        scripted = self.script and self.script(request, len(self.times) - 1)
        outcome = scripted or self._refusal()
        if outcome:
            self.refused += 1
            await asyncio.sleep(ROUND_TRIP_S / 2)
        else:
            work = asyncio.create_task(self._answer(cap))
            self._work.add(work)
            work.add_done_callback(self._work.discard)
            self.peak = max(self.peak, len(self._work))
            crashes = [start - now() for start, *_ in self.outages if self.crashes]
            limits = [(wait, "reset") for wait in crashes if wait > 0]
            wait, outcome = min([(self.gateway_s or 1e9, "504"), *limits])
            await asyncio.wait([work], timeout=wait)
            outcome = work.result() if work.done() else outcome
            await asyncio.sleep(ROUND_TRIP_S / 2)
        self.on_headers(self.headers)
        if outcome == "hang":
            await asyncio.sleep(1e9)
        if isinstance(outcome, Reply):
            return outcome
        raise FAULTS[outcome]() if isinstance(outcome, str) else outcome

    async def close(self):
        if self._work:
            await asyncio.wait(self._work)

    def _refusal(self):
        for start, end, fault in self.outages:
            if start <= now() < end:
                return fault
        if fault := self._draw(self.flaky):
            return fault
        if len(self._work) >= self.capacity:
            return "503"
        if self.rpm:
            if self._free_at > now() + 1:  # a burst of one second is allowed
                return "429"
            self._free_at = max(self._free_at, now()) + 60 / self.rpm
        return None

    async def _answer(self, cap):
        wanted = self._random.randint(*self.output_tokens)
        written = min(wanted, cap)
        cost = (PRICE[0] * self.input_tokens + PRICE[1] * written) / 1e6
        self.billed_usd += cost
        latency = self.latency
        if isinstance(latency, tuple):
            latency = self._random.uniform(*latency)
        async with self._slots:
            await asyncio.sleep(latency(self._random) if callable(latency) else latency)
        finish = "length" if wanted > cap else "stop"
        loss = self._draw(self.loses)
        if loss == "no usage":
            return Reply("FINAL A", finish)
        return loss or Reply("FINAL A", finish, self.input_tokens, 0, written, 0, cost)

    def _draw(self, shares):
        return next((name for name, share in shares.items() if self._random.random() < share), None)


def mixed_server(seed, most_calls):
    """A server with drawn slots, latency, limits and outages; a number of calls that keeps it busy
    for a while; and the time that they would take at the server's full speed."""
    dice = random.Random(seed)
    mean_s = dice.choice([0.3, 1, 5])
    server = Server(
        seed=seed,
        latency=dice.choice([mean_s, (0.4 * mean_s, 1.6 * mean_s)]),
        slots=dice.choice([0, 0, 1, 4, 32]),
        capacity=dice.choice([math.inf, math.inf, 8, 100]),
        rpm=dice.choice([0, 0, 300, 3000]),
        flaky={"500": dice.choice([0, 0, 0.05])},
    )
    if server.rpm and dice.random() < 0.5:
        server.headers = {"x-ratelimit-limit-requests": str(server.rpm)}
    at_once = min(server.slots or 1024, server.capacity)
    per_second = min(at_once / mean_s, server.rpm / 60 or math.inf)
    calls = min(most_calls, round(200 * mean_s * per_second))
    busy_s, down_s = calls / per_second, dice.choice([0, 0, 25, 300])
    start = 2 * mean_s + dice.uniform(0, busy_s / 2)
    server.outages = [(start, start + down_s, dice.choice(["refused", "loading", "503", "500"]))]
    return server, calls, busy_s + down_s + mean_s


class Job:
    """Asks as the engine does, keeping about twice the concurrency limit of requests open."""

    def __init__(
        self, server, *, budget=None, max_tokens=None, part=(0, 1), clock=now, shared=None, **model
    ):
        effort = model.pop("effort", None)
        defaults = {"name": "custom/judge", "base_url": "http://127.0.0.1:9/v1", "price": PRICE}
        endpoint = resolve(Model(**defaults | model))
        self.server, self.usage = server, Usage()
        self.limits = shared.limits if shared else Limits(endpoint, part=part, clock=clock)
        self.budget = shared.budget if shared else Budget(budget)
        self.client = Client(endpoint, Profile(""), self.limits, self.budget, server)
        self.client._jitter.seed(server.seed)
        server.on_headers = self.limits.rates.read_headers
        self._scope = Scope(
            endpoint, Sampling(max_tokens=max_tokens, reasoning_effort=effort), 0, "flats"
        )
        self.requests, self.notices = [], []
        self.ended = None  # the exception that ended it early

    async def run(self, calls, *, at_once=None):
        began, open_, changed = now(), set(), asyncio.Event()

        def done(task):
            open_.remove(task)
            changed.set()

        async with asyncio.TaskGroup() as tasks:
            watcher = tasks.create_task(self._watch())
            while open_ or (len(self.requests) < calls and not self.ended):
                most = at_once or 2 * self.limits.concurrency + 8
                while len(open_) < most and len(self.requests) < calls and not self.ended:
                    task = tasks.create_task(self.ask(self.new_request()))
                    task.add_done_callback(done)
                    open_.add(task)
                changed.clear()
                await changed.wait()
            watcher.cancel()
        self.seconds = now() - began
        await self.server.close()
        return self

    def new_request(self):
        self.requests.append(self._scope.request(len(self.requests), PROMPT, "A or B?", 0, 0, 0))
        return self.requests[-1]

    async def ask(self, request):
        try:
            await self.client.ask(request, self.usage)
        except (Stopped, OverBudget) as error:
            self.ended = self.ended or error

    async def _watch(self):
        while True:
            await asyncio.sleep(0.5)
            if self.usage.notice:
                self.notices.append((now(), self.usage.notice))

    @property
    def answered(self):
        return sum(request.reply is not None for request in self.requests)

    @property
    def failed(self):
        return [request for request in self.requests if request.error]


def run(server, calls, *, at_once=None, **options):
    return simulate(Job(server, **options).run(calls, at_once=at_once))
