"""A sweep against servers that are down, crowded or slow, with the default options.

By default the server and the clock are simulated, and the calls go through the real client. With
--loopback the same servers answer over HTTP in real time, to the command line. Only the command
line admits whole replicates, so only there does a budget end before its slow last tenth.
"""

import argparse
import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median

import orjson
from aiohttp import web

from benchmarks.harness import CLI, plain_env, print_table, run, scratch
from listen_async.llm.faults import Fault, Kind
from tests.llm import simulation
from tests.llm.simulation import Server, mixed_server, now

CALLS_PER_REPLICATE = 5
STATUS = {Kind.LOADING: 503, Kind.OVERLOADED: 503, Kind.LIMIT: 429}


@dataclass
class Case:
    name: str
    server: Callable[[], Server]
    calls: int
    ideal_s: float | None  # if None, the time that it takes with the options in `against`
    options: dict = field(default_factory=dict)
    against: dict = field(default_factory=dict)


def down(fault: str) -> Callable[[], Server]:
    return lambda: Server(latency=0.5, slots=32, outages=[(3, 28, fault)], crashes=True)


CASES = [
    Case("Down for 25 s", down("refused"), 1000, 1000 * 0.5 / 32 + 25),
    Case("Loading for 25 s", down("loading"), 1000, 1000 * 0.5 / 32 + 25),
    Case("503 above 100 in flight", lambda: Server(capacity=100), 5000, 50),
    Case("One slot, 8 s a reply", lambda: Server(latency=8, slots=1), 50, 400),
    Case(
        "Healthy, 2 to 8 s a reply",
        lambda: Server(latency=(2, 8)),
        calls=5000,
        ideal_s=None,
        against={"concurrency": 1024},
    ),
    Case(
        "A budget, a large output cap, 2 s a reply",
        lambda: Server(latency=2),
        calls=100_000,
        ideal_s=None,
        options={"budget": 0.5, "max_tokens": 32_000},
    ),
]


def simulated(server: Server, calls: int, options: dict) -> tuple[float, int]:
    job = simulation.run(server, calls, **options)
    return job.seconds, job.answered


def over_loopback(server: Server, calls: int, options: dict) -> tuple[float, int]:
    async def serve() -> tuple[float, int]:
        runner = web.ServerRunner(web.Server(_Handler(server), access_log=None))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
        words = ["bench", "--scenario=flats:soft", "--algorithm=tournament", "--batch-size=4"]
        words += [f"--replicates={calls // CALLS_PER_REPLICATE}", "--model=custom/judge"]
        words += [f"--iterations={CALLS_PER_REPLICATE}", "--price=1,2", "--json"]
        words += [f"--base-url=http://127.0.0.1:{runner.addresses[0][1]}/v1"]
        words += [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        with scratch() as home:
            place = {"env": plain_env(home), "cwd": home, "check": False}
            done = await asyncio.to_thread(run, CLI, *words, **place)
        seconds = now() - server.times[0]
        await runner.cleanup()
        return seconds, sum(cell["n"] for cell in done.json["cells"]) * CALLS_PER_REPLICATE

    return asyncio.run(serve())


class _Handler:
    """A simulated server's outcomes as HTTP. Its outages count from the first request."""

    def __init__(self, server: Server) -> None:
        self._server, self._outages = server, server.outages

    async def __call__(self, request: web.BaseRequest) -> web.Response:
        server, body = self._server, await request.read()
        if server.outages is self._outages:
            server.outages = [(now() + a, now() + b, fault) for a, b, fault in self._outages]
        server.input_tokens = len(body) // 4
        try:
            reply = await server.send(None, body)
        except Fault as fault:
            if fault.kind not in STATUS:
                request.transport.abort()
            error = {"error": {"message": str(fault)}}
            return web.json_response(error, status=STATUS.get(fault.kind, 500))
        choice = {"message": {"content": reply.text}, "finish_reason": reply.finish}
        usage = {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens}
        return web.Response(body=orjson.dumps({"choices": [choice], "usage": usage}))


def measure(case: Case, sweep: Callable[[Server, int, dict], tuple[float, int]]) -> list[object]:
    server = case.server()
    seconds, answered = sweep(server, case.calls, case.options)
    ideal_s = case.ideal_s or sweep(case.server(), answered, case.against)[0]
    ratio, accepted = seconds / ideal_s, len(server.times) - server.refused
    calls = f"{answered:,}"
    if budget := case.options.get("budget"):
        end_s = server.times[-1] - server.times[-len(server.times) // 10] + server.latency
        calls += f" for {server.billed_usd / budget:.0%} of it, the last tenth in {end_s:.0f} s"
    return [
        case.name,
        calls,
        f"{seconds:.0f} s",
        f"{ratio:.2f}x",
        server.refused,
        f"{accepted / answered - 1:.1%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run the cases whose name has one of these")
    parser.add_argument("--loopback", action="store_true")
    parser.add_argument("--mixes", type=int, default=200, help="seeded mixes to simulate")
    args = parser.parse_args()
    cases = [case for case in CASES if any(word in case.name for word in args.words or [""])]
    sweep = over_loopback if args.loopback else simulated
    header = ["Server", "Calls", "Time", "Over the ideal", "Turned away", "Worked on twice"]
    print_table(header, (measure(case, sweep) for case in cases))
    if args.loopback or args.words:
        return

    ratios, unfinished = [], 0
    for seed in range(args.mixes):
        server, calls, ideal_s = mixed_server(seed, most_calls=5000)
        seconds, answered = simulated(server, calls, {})
        ratios.append(seconds / ideal_s)
        unfinished += answered < calls
    print(
        f"\n{args.mixes} mixes of slots, latencies, limits and outages: {unfinished} unfinished. "
        f"Time over the ideal: median {median(ratios):.2f}x, worst {max(ratios):.2f}x "
        f"(seed {ratios.index(max(ratios))})."
    )


if __name__ == "__main__":
    main()
