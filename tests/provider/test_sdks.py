"""The providers' own clients must be able to read our imitations of their streams."""

import pytest

from tests.provider import Provider

ASKED = {"model": "m", "messages": [{"role": "user", "content": "Pick."}]}


def openai_chat(sdk, url):
    options = {"stream": True, "stream_options": {"include_usage": True}}
    with sdk.OpenAI(base_url=url, api_key="k", max_retries=0) as client:
        chunks = list(client.chat.completions.create(**ASKED, **options))
    text = "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
    return text, chunks[-1].usage.completion_tokens


def openai_responses(sdk, url):
    with (
        sdk.OpenAI(base_url=url, api_key="k", max_retries=0) as client,
        client.responses.stream(model="m", input="Pick.") as stream,
    ):
        response = stream.get_final_response()
    return response.output_text, response.usage.output_tokens


def anthropic_messages(sdk, url):
    with (
        sdk.Anthropic(base_url=url.removesuffix("/v1"), api_key="k", max_retries=0) as client,
        client.messages.stream(**ASKED, max_tokens=99) as stream,
    ):
        return stream.get_final_text(), stream.get_final_message().usage.output_tokens


@pytest.mark.parametrize(
    ("name", "ask"),
    [("openai", openai_chat), ("openai", openai_responses), ("anthropic", anthropic_messages)],
)
def test_an_official_client_reads_the_stream_and_its_error(name, ask):
    sdk = pytest.importorskip(name)
    actions = "FINAL B", "error in stream"
    with Provider(dialect=name, reasoning=2, script=lambda request, n: actions[n]) as provider:
        assert ask(sdk, provider.url) == ("FINAL B", provider.ledger.output)
        with pytest.raises((sdk.APIError, RuntimeError)):
            ask(sdk, provider.url)
