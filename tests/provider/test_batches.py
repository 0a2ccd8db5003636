"""The providers' own SDKs, validating strictly, as clients of the loopback batch servers."""

import anthropic
import groq
import openai
import orjson
import pytest

from tests.provider.batches import BatchProvider

BODY = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
STRICT = {"api_key": "key", "max_retries": 0, "_strict_response_validation": True}


def lines(*ids):
    line = {"method": "POST", "url": "/v1/chat/completions", "body": BODY}
    return b"\n".join(orjson.dumps({"custom_id": one} | line) for one in ids)


def outcome(custom_id, body, job):
    return {"bad": (400, "No."), "late": "expired"}.get(custom_id)


@pytest.mark.parametrize("dialect", ["openai", "groq"])
def test_the_sdks_of_openai_and_groq_run_a_job(dialect):
    with BatchProvider(dialect=dialect, key="key", line=outcome, held=True, page=1) as server:
        sdk, url = (openai.OpenAI, server.url)
        if dialect == "groq":
            sdk, url = groq.Groq, server.url.removesuffix("/openai/v1")
        with sdk(base_url=url, **STRICT) as client:

            def create(*ids):
                file = client.files.create(file=("in.jsonl", lines(*ids)), purpose="batch")
                return client.batches.create(
                    input_file_id=file.id,
                    endpoint="/v1/chat/completions",
                    completion_window="24h",
                    metadata={"name": ids[0]},
                )

            def read(file_id):
                found = map(orjson.loads, client.files.content(file_id).read().splitlines())
                return {line["custom_id"]: line for line in found}

            job, other = create("good", "bad", "late"), create("a", "b")
            assert client.batches.retrieve(job.id).status == "in_progress"
            assert client.batches.cancel(other.id).status == "cancelling"
            listed = client.batches.list()
            listed = listed.data if dialect == "groq" else list(listed)
            assert [one.metadata["name"] for one in listed] == ["a", "good"]

            server.held = False
            job = client.batches.retrieve(job.id)
            assert (job.status, job.request_counts.completed) == ("expired", 1)
            reply = read(job.output_file_id)["good"]["response"]["body"]
            assert openai.types.chat.ChatCompletion.model_validate(reply).choices[0].message.content
            errors = read(job.error_file_id)
            assert errors["bad"]["response"]["status_code"] == 400
            assert errors["late"]["error"]["code"] == "batch_expired"

            server.queue_tokens = 1
            refused = client.batches.retrieve(create("c").id)
            assert refused.errors.data[0].code == "token_limit_exceeded"
            assert client.files.list().data[0].filename == "in.jsonl"
            assert client.files.delete(job.input_file_id).deleted
            assert job.input_file_id not in server.files


def test_the_sdk_of_anthropic_runs_a_job():
    server = BatchProvider(dialect="anthropic", key="key", line=outcome, held=True, page=1)
    with server, anthropic.Anthropic(base_url=server.url.removesuffix("/v1"), **STRICT) as client:
        batches, params = client.messages.batches, BODY | {"max_tokens": 99}
        job, other = (
            batches.create(requests=[{"custom_id": one, "params": params} for one in ids])
            for ids in (["good", "bad", "late"], ["a", "b"])
        )
        assert (job.request_counts.processing, job.results_url) == (3, None)
        assert batches.cancel(other.id).processing_status == "canceling"
        assert [one.id for one in batches.list()] == [other.id, job.id]

        server.held = False
        results = {line.custom_id: line.result for line in batches.results(job.id)}
        assert results["good"].message.content[0].text
        assert results["bad"].error.error.type == "invalid_request_error"
        assert results["late"].type == "expired"
        assert {line.result.type for line in batches.results(other.id)} == {"succeeded", "canceled"}
        batches.delete(job.id)
        with pytest.raises(anthropic.NotFoundError):
            batches.retrieve(job.id)
