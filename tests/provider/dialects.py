"""How each provider differs: what it refuses, and how it words replies, errors and limits."""

import time
from datetime import UTC, datetime
from math import ceil

import orjson

_BOUNDS = ("minLength", "maxLength", "minimum", "maximum", "maxItems")


class OpenAI:
    base = "/v1"
    route = "/chat/completions"
    caps = ("max_completion_tokens",)  # the fields that cap the output; others are ignored
    refuses = ("max_tokens",)
    keywords = ()  # that a schema may not use
    caches = True  # a repeated prefix is discounted
    stream_type = "text/event-stream"
    bad_key = 401
    too_large = 429

    def serves(self, request):
        return request.path == self.base + self.route

    def at(self, path):
        """The dialect that this provider speaks at a path."""
        return DIALECTS["responses"] if path == "/v1/responses" else self

    def cap(self, body):
        return next((body[name] for name in self.caps if name in body), None)

    def seed(self, body):
        return body.get("seed")

    def streams(self, body):
        return bool(body.get("stream"))

    def stream(self, reply, body, thoughts, texts):
        """The events before the first token, one for each token, and those after the last."""
        head = {"id": "chatcmpl-0", "object": "chat.completion.chunk", "created": 0}
        head["model"] = reply["model"]

        def chunk(delta, finish=None):
            return _sse(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

        tokens = [chunk({"reasoning": t}) for t in thoughts] + [
            chunk({"content": t}) for t in texts
        ]
        end = chunk({}, reply["choices"][0]["finish_reason"])
        if body.get("stream_options", {}).get("include_usage"):
            end += _sse(head | {"choices": [], "usage": reply["usage"]})
        start = b": keep-alive\n\n" + chunk({"role": "assistant", "content": ""})
        return start, tokens, end + b"data: [DONE]\n\n"

    def stream_error(self):
        return _sse(self.error(500, "It broke."))

    def key(self, headers):
        scheme, _, key = headers.get("Authorization", "").partition(" ")
        return key if scheme == "Bearer" else None

    def objection(self, body, headers):
        """The body of a 400, if the request deserves one."""
        keyword = self.keywords and next(_find(self.keywords, self.schema(body) or {}), None)
        return self.bad_schema(keyword) if keyword else None

    def bad_schema(self, keyword):
        message = f"Invalid schema for response_format 'answer': '{keyword}' is not permitted."
        return self.error(400, message, None, "response_format")

    def unsupported(self, name):
        advice = " Use 'max_completion_tokens' instead." * (name == "max_tokens")
        message = f"Unsupported parameter: '{name}' is not supported with this model.{advice}"
        return self.error(400, message, "unsupported_parameter", name)

    def schema(self, body):
        return (body.get("response_format") or {}).get("json_schema", {}).get("schema")

    def prefix(self, blocks, prompt, shortest):
        """The part of the prompt that the provider keeps."""
        return prompt[:shortest] if self.caches else ""

    def charge(self, prompt, cap):
        """The tokens that count against the limit on arrival."""
        return max(prompt, cap)

    def reply(self, model, text, cut, used):
        message = {"role": "assistant", "content": text}
        choice = {"index": 0, "message": message, "finish_reason": "length" if cut else "stop"}
        head = {"id": "chatcmpl-0", "object": "chat.completion", "created": 0, "model": model}
        return head | {"choices": [choice], "usage": self.usage(used)}

    def usage(self, used):
        return _totals(used) | {
            "prompt_tokens_details": {"cached_tokens": used.cached},
            "completion_tokens_details": {"reasoning_tokens": used.reasoning},
        }

    def error(self, status, message, code=None, param=None):
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": param, "code": code}}

    def limited(self, name, bucket, wait):
        """The body and further headers of a 429."""
        message = (
            f"Rate limit reached on {name} per minute ({name[0].upper()}PM): "
            f"Limit {bucket.limit:.0f}. Please try again in {_duration(wait)}."
        )
        return self.error(429, message, "rate_limit_exceeded"), self.retry_after(wait)

    def retry_after(self, wait):
        return {"retry-after": str(ceil(wait)), "retry-after-ms": str(ceil(wait * 1000))}

    def limits(self, name, bucket):
        return {
            f"x-ratelimit-limit-{name}": f"{bucket.limit:.0f}",
            f"x-ratelimit-remaining-{name}": str(bucket.remaining),
            f"x-ratelimit-reset-{name}": _duration(bucket.until_full),
        }


class Custom(OpenAI):
    """vLLM and its like."""

    caps = ("max_completion_tokens", "max_tokens")
    refuses = ()

    def charge(self, prompt, cap):
        return prompt


class Azure(OpenAI):
    base = "/openai/v1"
    keywords = (*_BOUNDS, "minItems", "pattern")

    def serves(self, request):
        named = request.path.startswith("/openai/deployments/") and "api-version" in request.query
        return super().serves(request) or (named and request.path.endswith(self.route))

    def key(self, headers):
        return headers.get("api-key") or super().key(headers)

    def charge(self, prompt, cap):
        return prompt + cap

    def limits(self, name, bucket):
        reset = {f"x-ratelimit-reset-{name}": str(ceil(bucket.until_full))}
        return super().limits(name, bucket) | reset


class Groq(OpenAI):
    base = "/openai/v1"
    caps = Custom.caps
    refuses = ("logprobs", "top_logprobs", "logit_bias", "prompt_cache_options")
    too_large = 413
    charge = Azure.charge

    def unsupported(self, name):
        if name == "response_format":
            message = "This model does not support response format `json_schema`."
            return self.error(400, message, None, name)
        return self.error(400, f"property '{name}' is unsupported")

    def retry_after(self, wait):
        return {"retry-after": str(ceil(wait))}

    def limits(self, name, bucket):
        if name == "tokens":
            return super().limits(name, bucket)
        return {  # a day's, not a minute's
            "x-ratelimit-limit-requests": "500000",
            "x-ratelimit-remaining-requests": "499999",
            "x-ratelimit-reset-requests": "172.8ms",
        }


class Gemini(Custom):
    base = "/v1beta/openai"
    refuses = ("seed", "logprobs", "top_logprobs", "prompt_cache_options", "prompt_cache_key")
    bad_key = 400

    def unsupported(self, name):
        message = f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.'
        return self.error(400, message)

    def usage(self, used):
        details = {"cached_tokens": used.cached}
        visible = used.output - used.reasoning
        return _totals(used) | {"completion_tokens": visible, "prompt_tokens_details": details}

    def error(self, status, message, code=None, param=None):
        if code == "invalid_api_key":
            message = "API key not valid. Please pass a valid API key."
        names = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
        error = {"code": status, "message": message, "status": names.get(status, "UNAVAILABLE")}
        return [{"error": error}]

    def limited(self, name, bucket, wait):
        body = self.error(429, "You exceeded your current quota, please check your plan.")
        what = "GenerateRequests" if name == "requests" else "GenerateContentInputTokens"
        quota = {"quotaId": f"{what}PerMinutePerProject", "quotaValue": f"{bucket.limit:.0f}"}
        body[0]["error"]["details"] = [
            {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [quota]},
            {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{ceil(wait)}s"},
        ]
        return body, {}

    def limits(self, name, bucket):
        return {}


class OpenRouter(Custom):
    base = "/api/v1"

    def usage(self, used):
        return super().usage(used) | {"cost": (used.input + 2 * used.output) / 1e6}

    def error(self, status, message, code=None, param=None):
        return {"error": {"code": status, "message": message}}

    def limited(self, name, bucket, wait):
        body = self.error(429, f"Rate limit exceeded: {name} per minute.")
        headers = {
            "X-RateLimit-Limit": f"{bucket.limit:.0f}",
            "X-RateLimit-Remaining": "0",
            "X-RateLimit-Reset": str(ceil((time.time() + wait) * 1000)),
        }
        body["error"]["metadata"] = {"headers": headers}
        return body, {}

    limits = Gemini.limits


class Ollama(Custom):
    caps = ("max_tokens",)
    caches = False
    limits = Gemini.limits

    def usage(self, used):
        return _totals(used)

    def at(self, path):
        return DIALECTS["ollamachat"] if path == "/api/chat" else self


class OllamaChat(Ollama):
    """Ollama's own API, which the `ollama` dialect serves beside /v1."""

    base, route = "", "/api/chat"
    stream_type = "application/x-ndjson"

    def cap(self, body):
        return body.get("options", {}).get("num_predict")

    def seed(self, body):
        return body.get("options", {}).get("seed")

    def schema(self, body):
        return body.get("format")

    def streams(self, body):
        return body.get("stream", True)

    def error(self, status, message, code=None, param=None):
        return {"error": message}

    def reply(self, model, text, cut, used):
        end = {"done": True, "done_reason": "length" if cut else "stop"}
        counts = {"prompt_eval_count": used.input, "eval_count": used.output}
        return {"model": model, "message": {"role": "assistant", "content": text}} | end | counts

    def stream(self, reply, body, thoughts, texts):
        parts = [{"content": "", "thinking": t} for t in thoughts] + [{"content": t} for t in texts]
        lines = [{"model": reply["model"], "message": part, "done": False} for part in parts]
        lines.append(reply | {"message": {"role": "assistant", "content": ""}})
        *tokens, end = (orjson.dumps(line) + b"\n" for line in lines)
        return b"", tokens, end

    def stream_error(self):
        return b'{"error":"It broke."}\n'


class Responses(OpenAI):
    """OpenAI's Responses API, which the dialects under /v1 serve beside chat completions."""

    route = "/responses"
    caps = ("max_output_tokens",)
    refuses = ("seed", "messages", "max_tokens", "response_format", "reasoning_effort")

    def schema(self, body):
        return body.get("text", {}).get("format", {}).get("schema")

    def reply(self, model, text, cut, used):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        usage = {
            "input_tokens": used.input,
            "input_tokens_details": {"cached_tokens": used.cached},
            "output_tokens": used.output,
            "output_tokens_details": {"reasoning_tokens": used.reasoning},
        }
        return {
            "model": model,
            "status": "incomplete" if cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "output": [
                {"type": "reasoning", "id": "rs_0"},
                {"type": "message", "id": "msg_0", "content": content},
            ],
            "usage": usage,
        }

    def stream(self, reply, body, thoughts, texts):
        def event(kind, **fields):
            return _sse({"type": f"response.{kind}", **fields})

        thinking, answer = ({"output_index": index, "content_index": 0} for index in (0, 1))
        start = event("created", response={"status": "in_progress", "output": []})
        for index, item in enumerate(reply["output"]):
            start += event("output_item.added", output_index=index, item=item | {"content": []})
        start += event("content_part.added", part={"type": "output_text", "text": ""}, **answer)
        tokens = [event("reasoning_text.delta", delta=t, **thinking) for t in thoughts]
        tokens += [event("output_text.delta", delta=t, **answer) for t in texts]
        return start, tokens, event(reply["status"], response=reply)

    def stream_error(self):
        return _sse({"type": "error", "code": "server_error", "message": "It broke."})


class Anthropic(Custom):
    route = "/messages"
    caps = ("max_tokens",)
    refuses = ("seed", "n", "logprobs", "response_format", "max_completion_tokens")
    refuses += ("reasoning_effort", "stream_options")
    keywords = _BOUNDS

    def key(self, headers):
        return headers.get("x-api-key") or super().key(headers)

    def objection(self, body, headers):
        version = headers.get("anthropic-version")
        if version not in ("2023-06-01", "2026-10-21"):
            return self.error(400, "anthropic-version: header is required")
        if "max_tokens" not in body:
            return self.error(400, "max_tokens: Field required")
        if any(message["role"] == "system" for message in body["messages"]):
            return self.error(400, 'messages: Unexpected role "system".')
        sampling = sorted(body.keys() & {"temperature", "top_p", "top_k"})
        if sampling and version == "2026-10-21":
            return self.error(400, f"`{sampling[0]}` is deprecated for this model.")
        return super().objection(body, headers)

    def bad_schema(self, keyword):
        return self.error(400, f"output_config.format.schema: '{keyword}' is not supported")

    def unsupported(self, name):
        return self.error(400, f"{name}: Extra inputs are not permitted")

    def schema(self, body):
        return body.get("output_config", {}).get("format", {}).get("schema")

    def prefix(self, blocks, prompt, shortest):
        marks = [place for place, block in enumerate(blocks, 1) if "cache_control" in block]
        return "".join(block["text"] for block in blocks[: max(marks, default=0)])

    def reply(self, model, text, cut, used):
        usage = {
            "input_tokens": used.input - used.cached - used.written,
            "cache_read_input_tokens": used.cached,
            "cache_creation_input_tokens": used.written,
            "output_tokens": used.output,
            "output_tokens_details": {"thinking_tokens": used.reasoning},
        }
        head = {"id": "msg_0", "type": "message", "role": "assistant", "model": model}
        stop = "max_tokens" if cut else "end_turn"
        return head | {
            "content": [{"type": "text", "text": text}],
            "stop_reason": stop,
            "usage": usage,
        }

    def error(self, status, message, code=None, param=None):
        kinds = {400: "invalid_request", 401: "authentication", 404: "not_found", 429: "rate_limit"}
        kind = f"{kinds.get(status, 'api')}_error"
        return {"type": "error", "error": {"type": kind, "message": message}}

    def stream(self, reply, body, thoughts, texts):
        message = reply | {"content": [], "stop_reason": None}
        message["usage"] = reply["usage"] | {"output_tokens": 1, "output_tokens_details": None}
        start = _sse({"type": "message_start", "message": message}) + _sse({"type": "ping"})
        block = {"type": "text", "text": ""}
        start += _sse({"type": "content_block_start", "index": 0, "content_block": block})
        deltas = [{"type": "thinking_delta", "thinking": t} for t in thoughts]
        deltas += [{"type": "text_delta", "text": t} for t in texts]
        tokens = [_sse({"type": "content_block_delta", "index": 0, "delta": d}) for d in deltas]
        usage = {name: count for name, count in reply["usage"].items() if "output" in name}
        delta = {"stop_reason": reply["stop_reason"]}
        end = _sse({"type": "message_delta", "delta": delta, "usage": usage})
        return start, tokens, end + _sse({"type": "message_stop"})

    retry_after = Groq.retry_after

    def limits(self, name, bucket):
        reset = datetime.fromtimestamp(ceil(time.time() + bucket.until_full), UTC)
        return {
            f"anthropic-ratelimit-{name}-limit": f"{bucket.limit:.0f}",
            f"anthropic-ratelimit-{name}-remaining": str(bucket.remaining),
            f"anthropic-ratelimit-{name}-reset": reset.strftime("%Y-%m-%dT%H:%M:%SZ"),
        }


def _find(keywords, schema):
    yield from (keyword for keyword in keywords if keyword in schema)
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), schema.get("items")]
    for part in filter(None, inner):
        yield from _find(keywords, part)


def _sse(event):
    name = event.get("type") if isinstance(event, dict) else None
    return (f"event: {name}\n".encode() if name else b"") + b"data: %s\n\n" % orjson.dumps(event)


def _totals(used):
    total = used.input + used.output
    return {"prompt_tokens": used.input, "completion_tokens": used.output, "total_tokens": total}


def _duration(seconds):
    return f"{ceil(seconds * 1000)}ms" if seconds < 1 else f"{seconds:.3f}s"


DIALECTS = {
    kind.__name__.lower(): kind()
    for kind in (OpenAI, Azure, Groq, Gemini, Anthropic, OpenRouter, Ollama, Custom)
}
DIALECTS |= {"ollamachat": OllamaChat(), "responses": Responses()}
