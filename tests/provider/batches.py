"""The batch APIs of OpenAI, Groq and Anthropic on loopback, over the chat provider's answers."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from types import SimpleNamespace

import orjson
from aiohttp import web

from tests.provider.server import Provider, Request, _blocks, _json


@dataclass
class Job:
    id: str
    lines: list  # of (custom_id, body)
    headers: dict
    asked: dict = field(default_factory=dict)  # the body that made it, on OpenAI and Groq
    created: float = field(default_factory=time.time)
    state: str = "in_progress"  # in OpenAI's words
    results: list = field(default_factory=list)  # of (custom_id, HTTP status or a word, body)
    error: dict | None = None
    tokens: int = 0
    files: dict = field(default_factory=dict)
    deleted: bool = False


@dataclass(kw_only=True, eq=False)
class BatchProvider(Provider):
    """`line(custom_id, body, job)` returns None for the normal answer, text to answer with, an
    HTTP status with a message, "expired" or "missing". `on(step, when)` sees each call, "before"
    and "after" it takes effect, and may return a response, or "reset", to send instead."""

    dialect: str = "openai"
    job_s: float = 0  # how long a job takes
    held: bool = False  # no job ends while this is set
    most_lines: int = 50_000
    queue_tokens: int = 0
    states_limit: bool = True
    page: int = 100
    line: Callable | None = None
    on: Callable | None = None

    def __post_init__(self):
        super().__post_init__()
        self.jobs, self.files = {}, {}
        self.billed = Counter()  # replies by custom_id
        self._ids = count(1)
        self._luck = random.Random(self.seed)

    @property
    def ran(self):
        """The jobs that were not turned away."""
        return [job for job in self.jobs.values() if job.state != "failed"]

    def add_job(self, lines, headers=None, asked=None):
        job = Job(f"batch_{next(self._ids)}", lines, headers or {}, asked or {})
        job.tokens = sum(self._tokens(self._request(body).prompt) for _, body in lines)
        queued = sum(one.tokens for one in self.jobs.values() if one.state == "in_progress")
        if len({body["model"] for _, body in lines}) > 1 and self.dialect != "anthropic":
            job.error = {"code": "mismatched_model", "message": "One model to a file."}
        elif len(dict(lines)) < len(lines):
            job.error = {"code": "duplicate_custom_id", "message": "Ids must be unique."}
        elif len(lines) > self.most_lines:
            job.error = {"code": "too_many_tasks", "message": "The file has too many requests."}
        elif 0 < self.queue_tokens < queued + job.tokens:
            limit = f" Limit: {self.queue_tokens:,} enqueued tokens." * self.states_limit
            message = f"Enqueued token limit reached for the model.{limit} Please try again."
            job.error = {"code": "token_limit_exceeded", "message": message}
        job.state = "failed" if job.error else job.state
        self.jobs[job.id] = job
        return job

    def answer(self, lines, headers=None):
        """The output file for these lines of an input file, as if a job had run them."""
        pairs = [(line["custom_id"], line.get("body") or line["params"]) for line in lines]
        job = self.add_job(pairs, headers or {"anthropic-version": "2023-06-01"})
        assert not job.error
        self.end(job)
        return self._output(job.results)

    def end(self, job, state="completed", answered=None):
        """Run the job's lines, or only the first so many."""
        for place, (custom_id, body) in enumerate(job.lines):
            skipped = answered is not None and place >= answered
            status, reply = (state, None) if skipped else self._run(custom_id, body, job)
            if status != "missing":
                job.results.append((custom_id, status, reply))
        self._luck.shuffle(job.results)
        expired = any(status == "expired" for _, status, _ in job.results)
        job.state = "expired" if expired else state
        for name, good in (("output_file_id", True), ("error_file_id", False)):
            results = [result for result in job.results if (result[1] == 200) == good]
            if results and self.dialect != "anthropic":
                job.files[name] = self._add_file(f"{job.id}.jsonl", self._output(results))["id"]

    def _request(self, body):
        path = "/v1/responses" if "input" in body else ""
        return Request(path, {}, 0, body, "".join(block["text"] for block in _blocks(body)))

    def _run(self, custom_id, body, job):
        dialect = self._dialect.at(self._request(body).path)
        refused = [name for name in (*dialect.refuses, *self.refuses, "stream") if name in body]
        objection = dialect.objection(body, job.headers)
        if objection := dialect.unsupported(refused[0]) if refused else objection:
            return 400, objection
        match action := self.line and self.line(custom_id, body, job):
            case "expired" | "missing":
                return action, None
            case (status, message):
                return status, dialect.error(status, message)
        self.billed[custom_id] += 1
        return 200, self._reply(self._request(body), _blocks(body), action)

    def _output(self, results):
        return b"".join(orjson.dumps(self._result(*result)) + b"\n" for result in results)

    def _result(self, custom_id, status, body):
        if self.dialect == "anthropic":
            result = {"type": "canceled" if status == "cancelled" else status}
            if body:
                kind, name = ("succeeded", "message") if status == 200 else ("errored", "error")
                result = {"type": kind, name: body}
            return {"custom_id": custom_id, "result": result}
        response = body and {"status_code": status, "request_id": "req_0", "body": body}
        error = None if body else {"code": f"batch_{status}", "message": "It was not run."}
        return {"id": "batch_req_0", "custom_id": custom_id, "response": response, "error": error}

    async def _handle(self, http):
        path = http.path.removeprefix(self._dialect.base).strip("/").split("/")
        if self.dialect == "anthropic":
            path = path[1:] if path[:2] == ["messages", "batches"] else [""]
        kind, name, action = (*path, None, None)[:3]
        if kind not in ("files", "batches"):
            return await super()._handle(http)
        if self.key and self._dialect.key(http.headers) != self.key:
            return self._error(401, "Incorrect API key provided.", "invalid_api_key")
        verbs = {"POST": "create", "GET": "get" if name else "list", "DELETE": "delete"}
        step = f"{action or verbs[http.method]}_{kind}"
        if step == "create_files":
            form = await http.clone(client_max_size=2**28).post()
            body = SimpleNamespace(**form)
        else:
            body = await http.content.read()
        for job in list(self.jobs.values()):
            due = not self.held and time.time() >= job.created + self.job_s
            if job.state == "cancelling" or (job.state == "in_progress" and due):
                half = len(job.lines) // 2
                self.end(job, *(("cancelled", half) if job.state == "cancelling" else ()))
        found = (self.files if kind == "files" else self.jobs).get(name)
        if name and (not found or getattr(found, "deleted", False)):
            return self._error(404, f"No such {kind}: {name}")
        if (instead := await self._interfere(http, step, "before")) is not None:
            return instead
        response = getattr(self, f"_{step}")(http, found or body)
        instead = await self._interfere(http, step, "after")
        return response if instead is None else instead

    async def _interfere(self, http, step, when):
        action = self.on and self.on(step, when)
        if action is None and self._luck.random() < self.fault_rate / 2:
            action = self._luck.choice(("reset", "5xx", "html"))
        await asyncio.sleep(self.latency / 2)
        if action == "reset" and http.transport:
            http.transport.abort()
        if action == "html":
            return web.Response(text="<html>Bad gateway</html>", content_type="text/html")
        return self._error(502, "Bad gateway.") if isinstance(action, str) else action

    def _add_file(self, name, content, purpose="batch_output"):
        file = {"id": f"file_{next(self._ids)}", "object": "file", "filename": name}
        file |= {"bytes": len(content), "created_at": int(time.time()), "purpose": purpose}
        self.files[file["id"]] = file | {"status": "processed"}, content
        return self.files[file["id"]][0]

    def _create_files(self, http, form):
        with form.file.file as content:
            if form.purpose != "batch" or not form.file.filename.endswith(".jsonl"):
                return self._error(400, "Invalid file format for Batch API. Must be .jsonl")
            return _json(self._add_file(form.file.filename, content.read(), "batch"))

    def _list_files(self, http, _):
        return self._page(http, [file for file, _ in self.files.values()])

    def _content_files(self, http, file):
        return web.Response(body=file[1], content_type="application/octet-stream")

    def _delete_files(self, http, file):
        del self.files[file[0]["id"]]
        return _json({"id": file[0]["id"], "object": "file", "deleted": True})

    def _create_batches(self, http, body):
        asked = orjson.loads(body)
        if http.content_type != "application/json":
            return self._error(400, "The body must be JSON.")
        if self.dialect == "anthropic":
            lines = [(line["custom_id"], line["params"]) for line in asked["requests"]]
            job = self.add_job(lines, http.headers)
            if job.error:
                job.deleted = True
                full = job.error["code"] == "token_limit_exceeded"
                return self._error(429 if full else 413, job.error["message"])
            return _json(self._show(job))
        if asked["input_file_id"] not in self.files or asked["completion_window"] != "24h":
            return self._error(400, "Invalid input_file_id or completion_window.")
        lines = list(map(orjson.loads, self.files[asked["input_file_id"]][1].splitlines()))
        if any((line["method"], line["url"]) != ("POST", asked["endpoint"]) for line in lines):
            return self._error(400, "A line's url is not the batch's endpoint.")
        if any(("input" in line["body"]) != (line["url"] == "/v1/responses") for line in lines):
            return self._error(400, "A line's body is not of the API that its url names.")
        job = self.add_job([(line["custom_id"], line["body"]) for line in lines], {}, asked)
        return _json(self._show(job) | {"status": "validating", "errors": None})

    def _get_batches(self, http, job):
        return _json(self._show(job))

    def _list_batches(self, http, _):
        return self._page(http, [self._show(job) for job in self.jobs.values() if not job.deleted])

    def _cancel_batches(self, http, job):
        if job.state != "in_progress":
            return self._error(400, "The batch has ended.")
        job.state = "cancelling"
        return _json(self._show(job))

    def _results_batches(self, http, job):
        return web.Response(body=self._output(job.results), content_type="application/binary")

    def _delete_batches(self, http, job):
        job.deleted = True
        return _json({"id": job.id, "message_batch_id": job.id, "type": "message_batch_deleted"})

    def _page(self, http, items):
        items, ids = items[::-1], [item["id"] for item in items[::-1]]
        if self.dialect == "groq":
            return _json({"object": "list", "data": items})
        after = http.query.get("after_id" if self.dialect == "anthropic" else "after")
        rest = items[ids.index(after) + 1 :] if after in ids else items
        data = rest[: min(int(http.query.get("limit", 20)), self.page)]
        ends = {"first_id": data[0]["id"], "last_id": data[-1]["id"]} if data else {}
        return _json({"object": "list", "data": data, "has_more": len(rest) > len(data)} | ends)

    def _show(self, job):
        counts = Counter(status for _, status, _ in job.results)
        failed = sum(n for status, n in counts.items() if status in range(400, 600))
        if self.dialect != "anthropic":
            totals = {"total": len(job.lines), "completed": counts[200], "failed": failed}
            return {
                "id": job.id,
                "object": "batch",
                "status": job.state,
                "created_at": int(job.created),
                "request_counts": totals,
                "errors": job.error and {"object": "list", "data": [job.error]},
                **job.asked,
                **job.files,
            }
        running = job.state in ("in_progress", "cancelling")
        created = datetime.fromtimestamp(job.created, UTC).isoformat()
        return {
            "id": job.id,
            "type": "message_batch",
            "processing_status": job.state.replace("ll", "l") if running else "ended",
            "created_at": created,
            "expires_at": datetime.fromtimestamp(job.created + 86_400, UTC).isoformat(),
            "cancel_initiated_at": created if job.state.startswith("cancel") else None,
            "results_url": None if running else f"{self.url}/messages/batches/{job.id}/results",
            "request_counts": {
                "processing": len(job.lines) - len(job.results),
                "succeeded": counts[200],
                "errored": failed,
                "canceled": counts["cancelled"],
                "expired": counts["expired"],
            },
        }
