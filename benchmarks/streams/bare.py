"""The yardstick for streams: aiohttp, orjson and uvloop, which parse and time every chunk.

python benchmarks/streams/bare.py URL PROMPTS.jsonl STREAMS RAMP_SECONDS
"""

import asyncio
import gc
import resource
import sys
from pathlib import Path
from statistics import median
from time import perf_counter

import aiohttp
import orjson
import uvloop


async def measure(url: str, prompts: list[str], streams: int, ramp_s: float) -> list[float]:
    """The medians of the time to the first token, between tokens, and to the end."""
    todo, timings = iter(prompts), []

    async def read(prompt: str) -> None:
        body = {"model": "timed", "stream": True, "messages": [{"role": "user", "content": prompt}]}
        began, rest, times = perf_counter(), b"", []
        async with session.post(url, data=orjson.dumps(body)) as response:
            while data := await response.content.readany():
                now = perf_counter()
                *lines, rest = (rest + data).split(b"\n")
                for line in lines:
                    if line.startswith(b"data: {"):
                        choices = orjson.loads(line[6:])["choices"]
                        if choices and choices[0]["delta"].get("content"):
                            times.append(now)
        gap = (times[-1] - times[0]) / (len(times) - 1)
        timings.append((times[0] - began, gap, perf_counter() - began))

    async def work(number: int) -> None:
        await asyncio.sleep(ramp_s * number / streams)
        for prompt in todo:
            await read(prompt)

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*map(work, range(streams)))
    return [median(column) for column in zip(*timings, strict=True)]


if __name__ == "__main__":
    base, file, streams, ramp_s = sys.argv[1:]
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 20_000), most_files))
    gc.set_threshold(100_000)
    prompts = [orjson.loads(line)["text"] for line in Path(file).read_bytes().splitlines()]
    url = f"{base}/v1/chat/completions"
    print(uvloop.run(measure(url, prompts, int(streams), float(ramp_s))))
