"""A session's connections to its models, and the limits that all sessions share.

Everything here is used on the engine's loop alone, so it needs no lock.
"""

import asyncio
from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from inspect import isawaitable
from typing import Any

from listen_async.engine.loop import run_on
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.limits import Limits
from listen_async.llm.transport import Function, Http, Transport

_limits: dict[Hashable, Limits] = {}
_users: Counter[Hashable] = Counter()


class Connections:
    def __init__(self, part: tuple[int, int]) -> None:
        self._part = part
        self._open: dict[str, tuple[Transport, Hashable]] = {}

    def get(
        self, endpoint: Endpoint, models: int, caller: asyncio.AbstractEventLoop
    ) -> tuple[Transport, Limits]:
        """`models` is how many models the job has, which share the process's sockets."""
        model = endpoint.model
        name = repr([vars(model), endpoint.url, id(caller)])
        if name not in self._open:
            given = model.concurrency, model.rpm, model.tpm, model.outage_wait, endpoint.timeout_s
            key = endpoint.source, endpoint.key, given, self._part
            if key not in _limits:
                _limits[key] = Limits(endpoint, part=self._part, models=models)
            _users[key] += 1
            self._open[name] = _transport(endpoint, _limits[key], caller), key
        transport, shared = self._open[name]
        return transport, _limits[shared]

    async def aclose(self) -> None:
        while self._open:
            _, (transport, key) = self._open.popitem()
            _users[key] -= 1
            if not _users[key]:
                del _users[key], _limits[key]
            await transport.close()


def _transport(endpoint: Endpoint, limits: Limits, caller: asyncio.AbstractEventLoop) -> Transport:
    if (function := endpoint.model.function) is None:
        return Http(endpoint, limits.rates.read_headers)

    async def call(prompt: str) -> Any:
        reply = function(prompt)
        return await reply if isawaitable(reply) else reply

    # A user's function may use a client or a lock that belongs to the user's own loop.
    model = replace(endpoint.model, function=lambda prompt: run_on(caller, call(prompt)))
    return Function(replace(endpoint, model=model))
