"""How truly and how cheaply `latency` times streams, beside a bare reader, aiperf and GuideLLM.

It needs Linux and two cores: one for the server, and one for all the processes of a client.
Install each peer into a virtual environment of its own, PEERS/aiperf and PEERS/guidellm. They run
offline, so first: hf download HuggingFaceTB/SmolLM2-135M-Instruct
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import median

from benchmarks.harness import ROOT, Served, print_table
from benchmarks.streams import clients, server
from benchmarks.streams.clients import Client, Job, Medians
from benchmarks.streams.relay import relay

NAMES = {
    clients.ours: "listen-async",
    clients.bare: "bare aiohttp",
    clients.aiperf: "aiperf",
    clients.guidellm: "GuideLLM",
}
LOADS = (25, 50, 100, 140, 200, 280, 400, 560, 750, 1000, 1400, 1700, 2000, 2800, 4000)
OUR_STREAMS, PEER_STREAMS = (1, 100, 1000), (1, 200)  # the search starts at the last of each
TIMES = ("TTFT", "Between tokens", "Latency")
TOLERATED = 0.05


@dataclass(frozen=True)
class Trial:
    streams: int
    cpu_s: float
    chunks: int
    chunks_per_s: float
    measured: Medians
    true: Medians

    @property
    def error(self) -> float:
        return max(abs(got / true - 1) for got, true in zip(self.measured, self.true, strict=True))

    @property
    def exact(self) -> bool:
        pairs = zip(self.measured, self.true, strict=True)
        return all(abs(got - true) <= max(0.02 * true, 0.002) for got, true in pairs)


def against_known_timing(template: Job, peers: list[Client]) -> None:
    served = Served(template.url)

    @cache
    def trial(client: Client, streams: int) -> Trial:
        served.stats()
        job = replace(template, streams=streams, requests=2 * streams)
        done, measured = clients.measure(client, job)
        stats = served.stats()
        true = Medians(*(stats[name] for name in Medians._fields))
        return Trial(streams, done.cpu_s, stats["chunks"], stats["chunks_per_s"], measured, true)

    def cpu_us(client: Client, streams: int) -> float:
        """The slope from one stream, which leaves start-up out."""
        low, high = trial(client, 1), trial(client, streams)
        return 1e6 * (high.cpu_s - low.cpu_s) / (high.chunks - low.chunks)

    held: dict[Client, Trial] = {}

    def search(client: Client) -> Iterator[Trial]:
        """Go up the loads until one is timed badly, or down until one is timed well."""
        *shown, start = OUR_STREAMS if client is clients.ours else PEER_STREAMS
        yield from (trial(client, streams) for streams in shown)
        place, rising = LOADS.index(start), trial(client, start).error <= TOLERATED
        for streams in LOADS[place :: 1 if rising else -1]:
            yield (one := trial(client, streams))
            if one.error <= TOLERATED:
                held[client] = one
            if (one.error <= TOLERATED) != rising:
                return

    def rows() -> Iterator[list[str]]:
        for client in clients.ours, *peers:
            for one in search(client):
                yield [
                    *(NAMES[client], f"{one.streams:,}", f"{one.chunks_per_s:,.0f}"),
                    *map(_beside, one.measured, one.true),
                    *(f"{one.error:.1%}", "yes" if one.exact else "no"),
                ]

    print("Medians in ms, with the server's own in brackets. The load rises until one is 5% off.\n")
    header = ["Client", "Streams", "Chunks/s", *TIMES, "Worst error", "Within 2% or 2 ms"]
    print_table(header, rows())

    def costs() -> Iterator[list[str]]:
        best_peer = max((held[peer].chunks_per_s for peer in peers if peer in held), default=0)
        for client, one in held.items():
            streams = min(one.streams, 1000)
            own, bare = cpu_us(client, streams), cpu_us(clients.bare, streams)
            lead = f"{one.chunks_per_s / best_peer:.1f}x" if best_peer else ""
            yield [
                *(NAMES[client], f"{one.chunks_per_s:,.0f}", lead),
                *(f"{own:,.1f} µs at {streams:,} streams", f"{bare:.1f} µs", f"{own / bare:.2f}x"),
            ]

    print("\nOn one core. CPU per chunk includes each request's own cost.\n")
    header = ["Client", "Chunks/s held", "Over the better peer", "CPU per chunk", "Bare", "Ratio"]
    print_table(header, costs())


def against_ollama(job: Job, peers: list[Client]) -> None:
    def rows() -> Iterator[tuple[str, Medians]]:
        with relay(job.url) as (url, endings):
            _, measured = clients.measure(clients.ours, replace(job, url=url, provider="ollama"))
        own = zip(*map(_own_timings, endings[-job.requests :]), strict=True)
        yield "listen-async, /api/chat", measured
        yield "Ollama's own, for those requests", Medians(*map(median, own))
        for client in clients.ours, *peers:
            yield f"{NAMES[client]}, /v1", clients.measure(client, job)[1]

    print(f"\nOllama with {job.model}: medians in ms of the same {job.requests} prompts.\n")
    print_table(["", *TIMES], ([name, *(f"{1000 * t:,.1f}" for t in one)] for name, one in rows()))


def _own_timings(ending: dict) -> Medians:
    """Ollama does not time the first token, so that is all the time that was not generation."""
    total, generating = ending["total_duration"] / 1e9, ending["eval_duration"] / 1e9
    return Medians(total - generating, generating / (ending["eval_count"] - 1), total)


def _beside(measured: float, true: float) -> str:
    return f"{1000 * measured:,.1f} ({1000 * true:,.1f})"


@contextmanager
def timed_server() -> Iterator[str]:
    """While it runs, it has one core, and whatever else we start has another."""
    cores = os.sched_getaffinity(0)
    command = [sys.executable, "-m", server.__name__]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            os.sched_setaffinity(process.pid, {min(cores)})
            os.sched_setaffinity(0, {max(cores)})
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
            os.sched_setaffinity(0, cores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, default=Path("peers"), help="the folder PEERS")
    parser.add_argument("--ollama", metavar="URL", help="a running Ollama, for the last table")
    parser.add_argument("--ollama-model", default="smollm2")
    parser.add_argument("--only-ollama", action="store_true")
    given = parser.parse_args()
    peers = [p for p in (clients.aiperf, clients.guidellm) if (given.peers / p.__name__).exists()]
    folder = given.peers.resolve()
    if not given.only_ollama:
        with timed_server() as url:
            job = Job(url=url, model="timed", streams=1, requests=2, peers=folder)
            against_known_timing(replace(job, ramp_s=server.LATENCY_S), peers)
    if given.ollama:
        job = Job(url=given.ollama, model=given.ollama_model, streams=1, requests=5, peers=folder)
        against_ollama(replace(job, batch_size=2, max_tokens=24), peers)


if __name__ == "__main__":
    main()
