"""A chat server that streams on a fixed schedule, and knows when it really wrote each token.

It speaks just enough HTTP, because a web framework would run out of CPU before our client does.
It prints its URL. GET /stats gives its medians and resets them.
"""

import asyncio
import gc
import re
import resource
from collections import deque
from statistics import median
from time import perf_counter

import orjson
import uvloop

TTFT_S, GAP_S, TOKENS = 0.3, 0.03, 50
LATENCY_S = TTFT_S + (TOKENS - 1) * GAP_S

_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


def _event(delta: dict | None, finish: str | None = None, **more: object) -> bytes:
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
    event = {"id": "chatcmpl-0", "object": "chat.completion.chunk", "created": 0, "model": "timed"}
    return _chunk(b"data: %s\n\n" % orjson.dumps(event | {"choices": choices} | more))


_USAGE = {"prompt_tokens": 800, "completion_tokens": TOKENS, "total_tokens": 800 + TOKENS}
_OK = b"HTTP/1.1 200 OK\r\nContent-Type: "
_START = _OK + b"text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
_START += _event({"role": "assistant", "content": ""})
_TOKEN = _event({"content": " word"})
_END = _event({"content": " FINAL A"}) + _event({}, "stop") + _event(None, usage=_USAGE)
_END += _chunk(b"data: [DONE]\n\n") + _chunk(b"")

# Every wait in a queue is equally long, so each queue is in the order in which it falls due.
_waiting: deque["Connection"] = deque()
_streaming: deque["Connection"] = deque()
_served: list[tuple[float, float, float]] = []  # arrival, first token, last token


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.buffer = transport, b""

    def data_received(self, data):
        self.buffer += data
        head, ended, body = self.buffer.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if not ended or (length and len(body) < int(length[1])):
            return
        self.buffer = b""
        if head.startswith(b"GET"):
            body = orjson.dumps(_stats() if b"/stats" in head else {})
            self.transport.write(
                _OK + b"application/json\r\nContent-Length: %d\r\n\r\n" % len(body)
            )
            self.transport.write(body)
            return
        self.arrived, self.written = perf_counter(), 0
        self.due = self.arrived + TTFT_S
        self.transport.write(_START)
        _waiting.append(self)

    def write_token(self):
        if self.transport.is_closing():
            return
        self.written += 1
        if self.written == 1:
            self.first = self.due = perf_counter()
        if self.written < TOKENS:
            self.transport.write(_TOKEN)
            self.due += GAP_S
            _streaming.append(self)
        else:
            self.transport.write(_END)
            _served.append((self.arrived, self.first, perf_counter()))


def _stats() -> dict[str, float]:
    served = _served.copy()
    _served.clear()
    if not served:
        return {}
    # The middle half of the replies, as the load rises before those and falls after them.
    quarter = len(served) // 4
    steady_s = served[-1 - quarter][2] - served[quarter][2]
    return {
        "ttft_s": median(first - arrived for arrived, first, _ in served),
        "latency_s": median(last - arrived for arrived, _, last in served),
        "inter_token_s": median(last - first for _, first, last in served) / (TOKENS - 1),
        "chunks": TOKENS * len(served),
        "chunks_per_s": TOKENS * (len(served) - 1 - 2 * quarter) / (steady_s or 1),
    }


async def serve() -> None:
    server = await asyncio.get_running_loop().create_server(
        Connection, "127.0.0.1", 0, backlog=8192
    )
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    while True:
        await asyncio.sleep(0.001)
        now = perf_counter()
        for queue in _waiting, _streaming:
            while queue and queue[0].due <= now:
                queue.popleft().write_token()


if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 20_000), most_files))
    gc.disable()
    uvloop.run(serve())
