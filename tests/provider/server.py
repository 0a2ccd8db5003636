"""A request is checked, counted against the limits, kept waiting, then answered and billed."""

import asyncio
import random
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from math import ceil

import orjson
from aiohttp import web

from tests.provider.answers import answer
from tests.provider.dialects import DIALECTS

FAULTS = ("reset", "5xx", "html", "cut", "error in 200")
STREAM_FAULTS = ("error in stream", "reset in stream", "short stream")


@dataclass(slots=True)
class Request:
    path: str
    headers: Mapping[str, str]
    time: float  # time.monotonic() on arrival
    body: dict
    prompt: str = ""  # the text of all messages
    status: int | None = None  # None while unanswered, and for a reset or a hang


@dataclass(slots=True)
class Ledger:
    """Tokens billed. `input` includes `cached` and `written`; `output` includes `reasoning`."""

    input: int = 0
    cached: int = 0
    written: int = 0  # to the prefix cache, where the client asked for that
    output: int = 0
    reasoning: int = 0
    replies: int = 0


class Bucket:
    """A limit per minute, of which `burst_s` seconds' worth may be used at once."""

    def __init__(self, limit, burst_s):
        self.limit, self._rate = limit, limit / 60
        self._size = self.level = max(1, self._rate * burst_s)
        self._time = time.monotonic()

    def wait(self, amount, now):
        """Seconds until `amount` is free. More than the burst needs a full bucket."""
        self.level = min(self._size, self.level + (now - self._time) * self._rate)
        self._time = now
        return (min(amount, self._size) - self.level) / self._rate

    @property
    def remaining(self):
        return max(0, int(self.level))

    @property
    def until_full(self):
        return (self._size - self.level) / self._rate


@dataclass(kw_only=True, eq=False)
class Provider:
    """`with Provider() as p:` serves `p.url` from a thread of its own.

    `script(request, n)` sees each request that passed the checks and limits; `n` counts those
    from 0. It returns None for the normal answer, text to answer with, a dict or list to send as
    JSON, an aiohttp response, "hang", "drip" or one of FAULTS. Only the first two are billed.
    For a stream it may also return one of STREAM_FAULTS, which are billed too.
    """

    dialect: str = "custom"
    key: str = ""  # any will do, if empty
    latency: float = 0  # of a whole reply, or of the first token of a stream
    token_s: float = 0  # between the tokens of a stream
    slots: int = 0  # serve this many at once and queue the rest
    rpm: float = 0
    tpm: float = 0
    burst_s: float = 1
    headers: bool = True  # if not, nothing tells of the limits but a bare 429
    context: int = 0  # cut longer prompts to this many tokens, and answer 200
    fault_rate: float = 0
    seed: int = 0  # of the faults
    refuses: tuple[str, ...] = ()  # settings that this model refuses, beyond its dialect's
    reasoning: int = 0  # tokens of thought in each reply; they share the output cap
    min_cached: int = 1024  # the shortest prefix that is cached, in tokens
    chars_per_token: float = 3
    tls: ssl.SSLContext | None = None  # serve HTTPS with this certificate
    keep: bool = True  # fill `requests`
    script: Callable | None = None

    def __post_init__(self):
        self._dialect = DIALECTS[self.dialect]
        self._slots = asyncio.Semaphore(self.slots) if self.slots else nullcontext()
        self._in_flight = 0
        self.reset()

    def reset(self):
        self.requests, self.ledger = [], Ledger()
        self.received = self.refused = self.peak_in_flight = 0  # `refused` counts the limits' 429s
        self._admitted = self._bytes = self._charged = self._waited = 0
        self._first = self._last = None
        self._prefixes = set()
        self._faults = random.Random(self.seed)
        limits = {"requests": self.rpm, "tokens": self.tpm}
        self._buckets = {name: Bucket(n, self.burst_s) for name, n in limits.items() if n}

    def stats(self):
        return asdict(self.ledger) | {
            "received": self.received,
            "refused": self.refused,
            "peak_in_flight": self.peak_in_flight,
            "request_bytes": self._bytes,
            "charged_tokens": self._charged,
            "latency_s": self._waited / max(1, self._admitted),
            "first_request": self._first,
            "last_reply": self._last,
        }

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(
            target=asyncio.run, args=[self.serve(ready.set)], daemon=True
        )
        self._thread.start()
        assert ready.wait(30), "the provider did not start"
        return self

    def __exit__(self, *error):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    async def serve(self, ready):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = web.Server(self._handle, access_log=None, handler_cancellation=True)
        runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=8192, ssl_context=self.tls).start()
        scheme = "https" if self.tls else "http"
        self.url = f"{scheme}://127.0.0.1:{runner.addresses[0][1]}{self._dialect.base}"
        ready()
        await self._stop.wait()
        await runner.cleanup()

    async def _handle(self, http):
        if http.path.endswith("/stats"):  # reading them starts afresh
            response = _json(self.stats())
            self.reset()
            return response
        raw = await http.content.read()
        request = Request(http.path, http.headers, time.monotonic(), orjson.loads(raw or b"{}"))
        blocks = _blocks(request.body)
        request.prompt = "".join([block["text"] for block in blocks])
        if self.keep:
            self.requests.append(request)
        self.received += 1
        self._bytes += len(raw)
        self._in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self._in_flight)
        try:
            response = self._check(http, request.body)
            if response is None:
                response = self._limit(request)
            if response is None:
                response = await self._respond(http, request, blocks)
        finally:
            self._in_flight -= 1
        request.status = (
            response.status if http.transport and not http.transport.is_closing() else None
        )
        return response

    def _check(self, http, body):
        dialect = self._dialect.at(http.path)
        if http.method != "POST" or not dialect.serves(http):
            return self._error(404, f"Invalid URL ({http.method} {http.path})")
        if self.key and (key := dialect.key(http.headers)) != self.key:
            message = f"Incorrect API key provided: {key}."
            return self._error(dialect.bad_key, message, "invalid_api_key")
        if not _blocks(body):  # some clients send this to read the limits
            return _json(dialect.error(400, "messages: Field required"), 400, self._limits())
        for name in (*dialect.refuses, *self.refuses):
            if name in body:
                return _json(dialect.unsupported(name), 400)
        context = body.get("options", {}).get("num_ctx", self.context)
        prompt = "".join([block["text"] for block in _blocks(body)]) if context else ""
        if body.get("truncate") is False and self._tokens(prompt) > context:
            return _json({"error": "the input length exceeds the context length"}, 400)
        objection = dialect.objection(body, http.headers)
        return objection and _json(objection, 400)

    def _limit(self, request):
        self._first = self._first or request.time
        tokens = self._dialect.charge(self._tokens(request.prompt), self._cap(request) or 0)
        if 0 < self.tpm < tokens:
            message = (
                f"Request too large on tokens per min (TPM): Limit {self.tpm}, Requested {tokens}."
            )
            return self._error(self._dialect.too_large, message, "rate_limit_exceeded")
        amounts = {"requests": 1, "tokens": tokens}
        for name, bucket in self._buckets.items():
            if (wait := bucket.wait(amounts[name], request.time)) > 0:
                self.refused += 1
                if not self.headers:
                    return self._error(429, "Too many requests.")
                body, headers = self._dialect.limited(name, bucket, wait)
                return _json(body, 429, headers | self._limits())
        for name, bucket in self._buckets.items():
            bucket.level -= amounts[name]
        self._charged += tokens
        return None

    def _limits(self):
        headers = {}
        for name, bucket in self._buckets.items() if self.headers else ():
            headers |= self._dialect.limits(name, bucket)
        return headers

    async def _respond(self, http, request, blocks):
        headers = self._limits()
        number, self._admitted = self._admitted, self._admitted + 1
        action = self.script and self.script(request, number)
        if action is None and self.fault_rate and self._faults.random() < self.fault_rate:
            action = self._faults.choice(FAULTS)
        streams = self._dialect.at(request.path).streams(request.body)
        faulty = action in (*FAULTS, "hang", "drip")
        if streams and (action is None or (isinstance(action, str) and not faulty)):
            return await self._stream(http, request, blocks, action, headers)
        if self.latency:
            async with self._slots:
                await asyncio.sleep(self.latency)
        self._last = time.monotonic()
        self._waited += self._last - request.time
        match action:
            case "hang":
                await self._stop.wait()
                return web.Response(status=503)
            case "drip":
                response = web.StreamResponse()
                await response.prepare(http)
                while True:
                    await response.write(b" ")
                    await asyncio.sleep(0.05)
            case "reset":
                http.transport.abort()
                return web.Response()
            case "5xx":
                return self._error(self._faults.choice((500, 502, 503, 529)), "Overloaded.")
            case "html":
                page = "<html><body><h1>Bad gateway</h1></body></html>"
                status = self._faults.choice((200, 502))
                return web.Response(text=page, status=status, content_type="text/html")
            case "cut":
                return web.Response(body=b'{"id":"0","choices":[{"mess', content_type=_JSON)
            case "error in 200":
                return _json({"error": {"code": 502, "message": "Provider returned error"}})
            case None | str():
                return _json(self._reply(request, blocks, action), 200, headers)
            case dict() | list():
                return _json(action, 200, headers)
        return action

    async def _stream(self, http, request, blocks, action, headers):
        """The first token comes `latency` after a slot is free, and one more each `token_s`."""
        dialect, step = self._dialect.at(request.path), ceil(self.chars_per_token)
        text, cut, used = self._generate(
            request, blocks, None if action in STREAM_FAULTS else action
        )
        texts = [text[start : start + step] for start in range(0, len(text), step)]
        reply = dialect.reply(request.body.get("model"), text, cut, used)
        start, tokens, end = dialect.stream(reply, request.body, ["hm "] * used.reasoning, texts)
        if action in STREAM_FAULTS:
            tokens, end = tokens[:-1], dialect.stream_error() * (action == "error in stream")
        response = web.StreamResponse(headers=headers | {"Content-Type": dialect.stream_type})
        async with self._slots:
            first = time.monotonic() + self.latency
            await response.prepare(http)
            await response.write(start)
            for place, token in enumerate(tokens):
                if (wait := first + place * self.token_s - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                await response.write(token)
        self._last = time.monotonic()
        self._waited += self._last - request.time
        if action == "reset in stream":
            http.transport.abort()
        else:
            await response.write(end)
        return response

    def _reply(self, request, blocks, text):
        dialect = self._dialect.at(request.path)
        return dialect.reply(request.body.get("model"), *self._generate(request, blocks, text))

    def _generate(self, request, blocks, text):
        """Bill a reply, and return its text, whether it was cut off, and its tokens."""
        body, prompt, dialect = request.body, request.prompt, self._dialect.at(request.path)
        if text is None:
            text = answer(prompt, dialect.seed(body), dialect.schema(body))
        used = Ledger(input=self._tokens(prompt), reasoning=self.reasoning)
        context = body.get("options", {}).get("num_ctx", self.context)
        used.input = min(used.input, context or used.input)
        used.output = used.reasoning + self._tokens(text)
        cap = self._cap(request)
        if cut := cap is not None and used.output > cap:
            used.output, used.reasoning = cap, min(cap, used.reasoning)
            text = text[: int((cap - used.reasoning) * self.chars_per_token)]
        prefix = self._dialect.prefix(blocks, prompt, int(self.min_cached * self.chars_per_token))
        if (kept := min(self._tokens(prefix), used.input)) >= self.min_cached:
            if hash(prefix) in self._prefixes:
                used.cached = kept
            elif self.dialect == "anthropic":
                used.written = kept
            self._prefixes.add(hash(prefix))
        used.replies = 1
        for name in Ledger.__slots__:
            setattr(self.ledger, name, getattr(self.ledger, name) + getattr(used, name))
        return text, cut, used

    def _tokens(self, text):
        return ceil(len(text) / self.chars_per_token)

    def _cap(self, request):
        return self._dialect.at(request.path).cap(request.body)

    def _error(self, status, message, code=None):
        return _json(self._dialect.error(status, message, code), status)


_JSON = "application/json"


def _json(body, status=200, headers=None):
    return web.Response(body=orjson.dumps(body), status=status, headers=headers, content_type=_JSON)


def _blocks(body):
    """The text of a request, as content blocks."""
    blocks, messages = [], body.get("messages") or body.get("input", ())
    contents = [messages] if isinstance(messages, str) else [m["content"] for m in messages]
    for content in (body.get("system"), *contents):
        blocks += [{"text": content}] if isinstance(content, str) else content or ()
    return blocks
