"""Other tests trust the provider, so it is checked against a plain HTTP client."""

import asyncio
import re

import aiohttp
import orjson
import pytest

from tests.provider import Provider
from tests.provider.dialects import DIALECTS

CHOICE = "A|1\nB|2\nSay only FINAL and its label (A to AB)."


async def post(provider, prompt=CHOICE, key="k", **settings):
    dialect = DIALECTS[provider.dialect]
    body = {"model": "m", "messages": [{"role": "user", "content": prompt}], dialect.caps[0]: 99}
    headers = {"Authorization": f"Bearer {key}", "anthropic-version": "2023-06-01"}
    url = provider.url + dialect.route
    async with aiohttp.request("POST", url, json=body | settings, headers=headers) as reply:
        return reply.status, await reply.text()


@pytest.mark.parametrize("dialect", sorted(DIALECTS.keys() - {"ollamachat", "responses"}))
async def test_each_dialect_answers_bills_and_refuses(dialect):
    with Provider(dialect=dialect, key="k", rpm=1, refuses=("top_k",)) as provider:
        assert (await post(provider, key="other"))[0] in (400, 401)
        assert (await post(provider, top_k=1))[0] == 400
        status, text = await post(provider)
        assert status == 200
        assert re.search(r'FINAL ([A-Z]|A[AB])"', text)
        assert (await post(provider))[0] == 429
    assert (provider.ledger.replies, provider.ledger.input, provider.refused) == (1, 16, 1)
    assert [request.status for request in provider.requests[1:]] == [400, 200, 429]


async def test_weights_depend_on_the_seed_alone():
    prompt = 'The attributes to weigh: ["rent","size"]\nGive each a weight.'
    with Provider() as provider:
        texts = [(await post(provider, prompt, seed=seed))[1] for seed in (1, 1, 2)]
    assert texts[0] == texts[1] != texts[2]
    content = orjson.loads(texts[0])["choices"][0]["message"]["content"]
    assert list(orjson.loads(content)["weights"]) == ["rent", "size"]


async def test_a_script_takes_over_and_is_not_billed():
    with Provider(script=lambda request, n: ["reset", "drip", "hang", {"a": 1}][n]) as provider:
        with pytest.raises(aiohttp.ClientError):
            await post(provider)
        for _ in range(2):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(post(provider), 0.3)
        assert await post(provider) == (200, '{"a":1}')
    assert provider.ledger.replies == 0
    assert [request.status for request in provider.requests] == [None, None, None, 200]


@pytest.mark.parametrize(("dialect", "status"), [("openai", 200), ("azure", 400)])
async def test_schema_keywords_differ(dialect, status):
    schema = {"type": "object", "properties": {"why": {"type": "string", "maxLength": 9}}}
    wanted = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    with Provider(dialect=dialect) as provider:
        assert (await post(provider, response_format=wanted))[0] == status
