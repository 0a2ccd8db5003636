"""One attempt at a request: over HTTP, or through the user's own function."""

import asyncio
import os
import re
import ssl
import sys
from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Protocol
from urllib.request import getproxies, proxy_bypass

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from listen_async.llm.endpoint import Endpoint, redact
from listen_async.llm.faults import Fault, Kind, WrongRoute, classify, rejected_reply
from listen_async.llm.request import Reply, Request
from listen_async.llm.wire import WIRES, NoReply, Stream
from listen_async.version import __version__

_CONNECT_S = 10
# Besides 404 and 405, this is how a proxy turns away a path that it does not pass on.
_NOT_PASSED_ON = (301, 302, 303, 307, 308, 403, 501)


class Transport(Protocol):
    async def send(self, request: Request, body: bytes) -> Reply:
        """Raises `Fault`. The caller keeps the deadline, since a timer for each call costs CPU."""

    async def close(self) -> None: ...


def open_session(endpoint: Endpoint) -> tuple[aiohttp.ClientSession, list[str]]:
    """A session with the endpoint's headers and proxy, and what its errors must not show."""
    provider, base, secrets = endpoint.provider, URL(endpoint.url), endpoint.secrets
    headers = CIMultiDict({"User-Agent": f"listen-async/{__version__}"})
    for name, value in provider.headers.items():
        if endpoint.key or "{key}" not in value:
            headers[name] = value.replace("{key}", endpoint.key)
    headers.update(endpoint.model.headers or {})
    if base.user or base.password:  # aiohttp takes one login, not two
        headers.popall("Authorization", None)
    # `trust_env` would also read .netrc, in a thread, for every request.
    direct = provider.local or proxy_bypass(base.host or "")
    proxy = None if direct else getproxies().get(base.scheme)
    if proxy:
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        secrets += filter(None, [URL(proxy).raw_password])
    session = aiohttp.ClientSession(
        # With no limit on the pool, the deadline never covers a wait of our own making.
        connector=aiohttp.TCPConnector(limit=0, ssl=_trusted_certificates()),
        timeout=aiohttp.ClientTimeout(sock_connect=min(endpoint.timeout_s, _CONNECT_S)),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers=headers,
        proxy=proxy,
    )
    return session, secrets


def _trusted_certificates() -> ssl.SSLContext | bool:
    """On macOS and Windows, Python's default misses a company's root in the system's store."""
    chosen = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
    if chosen or sys.platform not in ("darwin", "win32"):
        return True
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def connection_fault(error: aiohttp.ClientError, address: str, secrets: list[str]) -> Fault:
    detail = redact(str(error) or type(error).__name__, secrets)  # repr() holds the headers
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        advice = "Set SSL_CERT_FILE to a file that holds the root certificate that signed it"
        return Fault(Kind.FATAL, f"The certificate of {address} is not trusted. {advice}: {detail}")
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        return Fault(Kind.UNREACHABLE, f"Cannot reach {address}: {detail}")
    return Fault(Kind.BROKEN, f"The connection broke: {detail}")


class Http:
    def __init__(self, endpoint: Endpoint, on_headers: Callable[[Mapping[str, str]], None]) -> None:
        self._endpoint, self._on_headers = endpoint, on_headers
        self._routes = endpoint.routes
        self._targets = [(URL(route.url), WIRES[route.wire]) for route in self._routes]
        self._credentials = endpoint.credentials
        self._possible_secrets = endpoint.possible_secrets
        self._session, self._secrets = open_session(endpoint)

    async def send(self, request: Request, body: bytes) -> Reply:
        (url, wire), endpoint = self._targets[request.route], self._endpoint
        payload = aiohttp.BytesPayload(body, content_type="application/json")
        started, stream = perf_counter(), None
        try:
            # A redirect would carry an `api-key` header to another host.
            response = await self._session.post(url, data=payload, allow_redirects=False)
            self._on_headers(response.headers)
            if response.status != 200:
                raise NoReply(await response.read())
            # A server may ignore the wish for a stream.
            if endpoint.model.stream and response.content_type != "application/json":
                stream = wire.stream()
                async with response:
                    while data := await response.content.readany():
                        stream.feed(data, perf_counter() - started)
                reply = stream.reply(endpoint.price)
            elif response.content.is_eof():  # it came with the headers, so there is no wait
                reply = wire.read(response.content.read_nowait(), endpoint.price)
            else:  # reading frees the connection, whatever happens
                reply = wire.read(await response.read(), endpoint.price)
        except aiohttp.ClientError as error:
            raise connection_fault(error, endpoint.address, self._secrets) from None
        except NoReply as failure:
            if (rejected := rejected_reply(failure.body)) is None:
                raise self._fault(request, response, failure.body, stream) from None
            reply = rejected
            reply.cost_usd = 0.0 if endpoint.price else None  # the client holds its worst case
        hidden = self._credentials
        if self._possible_secrets:  # one that is in the prompt may be a word that the answer needs
            hidden = hidden + [s for s in self._possible_secrets if s not in request.prompt]
        reply.text = redact(reply.text, hidden)
        reply.served_model = reply.served_model and redact(reply.served_model, self._credentials)
        return reply

    async def close(self) -> None:
        await self._session.close()

    def _fault(
        self, request: Request, response: aiohttp.ClientResponse, body: bytes, stream: Stream | None
    ) -> Fault:
        if stream and not body:
            return Fault(Kind.BROKEN, "The stream ended before the reply did")
        fault = classify(response.status, response.headers, body, self._secrets)
        fault.maybe_billed |= stream is not None
        route, status = self._routes[request.route], response.status
        no_such_path = status in (404, 405) and not re.search(r"(?i)\bmodel\b", fault.said)
        if route.wire == "ollama":
            # Some proxies answer in OpenAI's format whatever the path is.
            no_such_path |= status in _NOT_PASSED_ON or (status == 200 and b'"choices"' in body)
        if no_such_path and route.may_be_absent:
            return WrongRoute(str(fault))
        if no_such_path and route.wire == "responses":
            cause = "The model is only in the Responses API, which this server does not offer"
            return Fault(Kind.FATAL, f"{cause} (HTTP {status}): {fault.said[:400].strip()}")
        return fault


class Function:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    async def send(self, request: Request, body: bytes) -> Reply:
        try:
            answer = await self._endpoint.model.function(request.prompt)
        except TimeoutError:
            raise
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise Fault(Kind.BROKEN, "The model's function was cancelled") from None
        except Exception as error:
            # A bug in the function will recur, but a failure of what it calls may not.
            is_bug = isinstance(error, TypeError | NameError | AttributeError)
            message = f"The model's function raised {type(error).__name__}: {error}"
            raise Fault(Kind.FATAL if is_bug else Kind.BROKEN, message) from None
        reply = Reply(answer) if isinstance(answer, str) else answer
        if not isinstance(reply, Reply):
            raise Fault(
                Kind.FATAL, f"The model's function returned {type(answer).__name__}, not str"
            )
        price, reply.cost_stated = self._endpoint.price, reply.cost_usd is not None
        if price and reply.cost_usd is None and reply.input_tokens:
            cached = reply.cached_tokens or 0
            reply.cost_usd = price.cost(reply.input_tokens, reply.output_tokens or 0, cached)
        return reply

    async def close(self) -> None:
        pass
