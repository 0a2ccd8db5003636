"""Backends that keep a request from being paid for twice."""

from collections.abc import Callable
from functools import partial

from listen_async.engine.backends.base import Backend, Done, Wrapper
from listen_async.engine.replicate import Replicate
from listen_async.llm.cache import Cache
from listen_async.llm.recording import Recording
from listen_async.llm.request import Request
from listen_async.llm.tokens import PROMPT_CUT
from listen_async.llm.usage import Usage

# For each key that is being asked: the backend that asks it, and whom to tell of the reply.
Pending = dict[bytes, tuple[Backend, list[Callable[[Request | None], None]]]]


class Lookup(Wrapper):
    """Answers from a cache or a recording where it can, and passes the other requests on."""

    def __init__(self, store: Cache | Recording, inner: Backend, usage: Usage) -> None:
        super().__init__(inner)
        self._store, self._usage = store, usage
        self._is_cache = isinstance(store, Cache)

    def submit(self, replicate: Replicate, requests: list[Request], done: Done) -> None:
        if missing := self._look_up(replicate, requests, done):
            self.inner.submit(replicate, missing, done)

    def _look_up(self, replicate: Replicate, requests: list[Request], done: Done) -> list[Request]:
        known = self._store.get([request.key for request in requests])
        if not known:
            return requests
        endpoint = replicate.cell.endpoint
        price = endpoint.price
        reprices = endpoint.model.price and not endpoint.provider.states_cost
        for request in requests:
            if reply := known.get(request.key):
                # A recording is replayed as it was made, since nothing else could answer.
                if request.template.chosen and self._is_cache and request.lacks_setting(reply):
                    continue
                # As in a live call, the user's price replaces any cost but the provider's own.
                replaced = reply.cost_usd is None or (reprices and not reply.cost_stated)
                if price and reply.input_tokens and replaced:
                    written, cached = reply.output_tokens or 0, reply.cached_tokens or 0
                    reply.cost_usd = price.cost(reply.input_tokens, written, cached)
                request.reply, request.cached = reply, True
                self._usage.cached_calls += 1
                done(request)
        return [request for request in requests if not request.cached]


class Cached(Lookup):
    """Also keeps the new replies, and sends only once a request that two replicates share."""

    def __init__(self, cache: Cache, inner: Backend, usage: Usage, pending: Pending) -> None:
        super().__init__(cache, inner, usage)
        self._cache, self._pending = cache, pending
        self._closed = False

    def submit(self, replicate: Replicate, requests: list[Request], done: Done) -> None:
        new = []
        for request in self._look_up(replicate, requests, done):
            if first := self._pending.get(request.key):
                first[1].append(partial(self._share, replicate, request, done))
            else:
                self._pending[request.key] = self, []
                new.append(request)
        if new:
            self.inner.submit(replicate, new, partial(self._keep, done))

    def finish(self, replicate: Replicate) -> None:
        # Someone who runs `select` again wants another try. In a sweep that would hide failures.
        if replicate.error and replicate.cell.task.is_select:
            for request in replicate.unusable:
                if request.reply:
                    self._cache.put(request.key, request.reply, stale=True)
        super().finish(replicate)

    def close(self) -> None:
        self._closed = True
        for key in [key for key, (asker, _) in self._pending.items() if asker is self]:
            for tell in self._pending.pop(key)[1]:
                tell(None)
        super().close()

    def _keep(self, done: Done, request: Request) -> None:
        if request.reply:
            self._cache.put(request.key, request.reply, stale=request.reply.finish == PROMPT_CUT)
        if not self._closed:
            for tell in self._pending.pop(request.key)[1]:
                tell(request)
        done(request)

    def _share(
        self, replicate: Replicate, request: Request, done: Done, first: Request | None
    ) -> None:
        if first and (first.reply or first.error):
            request.reply, request.error, request.cached = first.reply, first.error, True
            self._usage.cached_calls += first.reply is not None
            done(request)
        elif not self._closed:  # the job that asked first was stopped, but ours may go on
            self.submit(replicate, [request], done)
