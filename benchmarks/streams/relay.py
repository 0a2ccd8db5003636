"""A relay in front of Ollama that keeps the timings with which each of its replies ends."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

from aiohttp import ClientSession, web


@contextmanager
def relay(upstream: str) -> Iterator[tuple[str, list[dict]]]:
    """The relay's URL, and a list that gains the last line of each reply."""
    endings = []

    async def forward(request: web.BaseRequest) -> web.StreamResponse:
        body, content = await request.read(), b""
        async with (
            ClientSession() as session,
            session.post(upstream + request.path, data=body) as got,
        ):
            response = web.StreamResponse(status=got.status)
            response.content_type = got.content_type
            await response.prepare(request)
            async for data in got.content.iter_any():
                await response.write(data)
                content += data
        endings.append(json.loads(content.splitlines()[-1]))
        return response

    async def start() -> web.ServerRunner:
        runner = web.ServerRunner(web.Server(forward, access_log=None))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return runner

    loop = asyncio.new_event_loop()
    runner = loop.run_until_complete(start())
    Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}", endings
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
