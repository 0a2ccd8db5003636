"""`--export-requests` and `cache import`."""

import json
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from listen_async import BadInput, import_cache
from listen_async.llm.batch import formats
from tests import running
from tests.provider.batches import BatchProvider
from tests.running import run

GPT, CLAUDE = "openai/gpt-5.4-mini", "anthropic/claude-haiku-4-5"


def export(model=GPT, **options):
    given = {"models": model, "base_url": "http://127.0.0.1:9/v1", "out": "out", "replicates": 4}
    return running.bench(**given | {"export_requests": "requests.jsonl"} | options)


def read(file):
    text = Path(file).read_bytes()
    whole = file.endswith(".json")
    return orjson.loads(text)["requests"] if whole else list(map(orjson.loads, text.splitlines()))


def run_to_the_end(server, model=GPT, **options):
    """The last result, and how many times it exported."""
    for exports in range(40):
        if not (result := export(model, **options)).exported:
            return result, exports
        for file in result.export_files:
            Path("output.jsonl").write_bytes(server.answer(read(file)))
            import_cache("output.jsonl")
    raise AssertionError("it exports for ever")


@pytest.mark.parametrize("file", ["requests.json", "requests.jsonl"])
def test_claude_gets_anthropics_format_in_both_directions(file):
    server = BatchProvider(dialect="anthropic")
    export(CLAUDE, export_requests=file)
    assert {tuple(line) for line in read(file)} == {("custom_id", "params")}
    with pytest.raises(BadInput, match="holds requests"):
        import_cache(file)
    result, exports = run_to_the_end(server, CLAUDE, export_requests=file)
    assert result.complete and exports == 2 and server.ledger.replies == 12


def test_files_are_split_by_model_and_size_and_old_parts_go(monkeypatch):
    real = formats.Format
    monkeypatch.setattr(formats, "Format", lambda *given: real(*given, most_lines=5))
    files = export([GPT, "openai/gpt-6-luna"]).export_files
    assert sorted(len(read(file)) for file in files) == [3, 3, 5, 5]
    assert all(len({line["body"]["model"] for line in read(file)}) == 1 for file in files)
    export(replicates=1, out="other")
    assert [file.name for file in Path().glob("requests*")] == ["requests.jsonl"]


def test_a_refused_setting_is_shown_and_left_out_of_the_next_export():
    server = BatchProvider(refuses=("seed",))
    export()
    Path("output.jsonl").write_bytes(server.answer(read("requests.jsonl")))
    assert "Unsupported parameter: 'seed'" in run("cache", "import", "output.jsonl").stderr
    result, exports = run_to_the_end(server)
    assert result.complete and exports == 2


def test_an_export_learns_that_a_model_thinks():
    server = BatchProvider(dialect="custom", reasoning=2000)
    result, exports = run_to_the_end(server, "custom/judge")
    assert result.complete and exports == 3


def test_a_model_with_no_chat_api_is_exported_for_the_responses_api():
    export()
    server = BatchProvider(line=lambda *_: (404, "This model is only supported in v1/responses."))
    Path("output.jsonl").write_bytes(server.answer(read("requests.jsonl")))
    import_cache("output.jsonl")
    export()
    assert {(line["url"], "input" in line["body"]) for line in read("requests.jsonl")} == {
        ("/v1/responses", True)
    }
    result, exports = run_to_the_end(server := BatchProvider())
    assert result.complete and (exports, server.ledger.replies) == (2, 12)


def test_a_refused_temperature_is_never_left_out_of_an_export():
    server = BatchProvider(refuses=("temperature",))
    export(temperature=0.2)
    Path("output.jsonl").write_bytes(server.answer(read("requests.jsonl")))
    run("cache", "import", "output.jsonl")
    with pytest.raises(BadInput, match="--temperature default"):
        export(temperature=0.2)


def test_a_request_that_is_always_refused_is_explained_and_not_exported_again():
    server = BatchProvider(line=lambda *_: (400, "Not that."))
    result, exports = run_to_the_end(server)
    assert (result.failed, exports) == (4, 1) and "Not that." in result.problems[0]
    assert not export().exported


def test_exports_are_priced_and_held_to_the_budget_over_all_waves():
    server, options = BatchProvider(), {"replicates": 60, "price": (1, 4), "max_tokens": 200}
    first = export(out="priced", **options)
    assert first.exported == 120 and "not halved" in " ".join(first.notes)
    result, _ = run_to_the_end(server, budget=0.05, **options)
    bill = (server.ledger.input + 4 * server.ledger.output) / 1e6
    assert 0.04 < bill <= 0.05 and "budget is reached" in result.problems[0]
    assert json.loads(Path("out/spent.json").read_text())["charged_usd"] == pytest.approx(bill)
    assert first.exported_usd / 180 == pytest.approx(bill / server.ledger.replies * 2 / 3, rel=0.5)
    with pytest.raises(BadInput, match="budget cannot be kept"):
        export("custom/judge", budget=1, out="unpriced")


def test_azure_is_half_price_and_an_unknown_batch_rate_is_said():
    batched, ordinary = (
        export("azure/gpt-5.4-mini", dry_run=True, export_requests=file).estimate["cost_usd"]
        for file in ("requests.jsonl", None)
    )
    assert batched == pytest.approx(ordinary / 2)
    assert "No batch rate" in " ".join(export("groq/llama-3.3-70b-versatile").notes)


NAMES = [
    "response",
    "error",
    "result",
    "type",
    "message",
    "body",
    "status_code",
    "code",
    "choices",
    "content",
    "usage",
]
JSON = st.recursive(
    st.none() | st.sampled_from([200, 400, -1, "succeeded", "errored", "expired", "x", 1e99]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner),
    max_leaves=12,
)


@given(st.dictionaries(st.sampled_from(NAMES[:3]), JSON))
def test_any_line_is_a_reply_or_has_a_cause(line):
    with suppress(formats.BadLine):
        result = formats.read_result(
            orjson.dumps(line | {"custom_id": "0" * 64}), lambda _: None, []
        )
        assert result.reply or result.cause


def test_a_refusal_is_forgotten_once_a_live_run_has_learned_from_it(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    with BatchProvider(refuses=("seed",)) as server:
        export(base_url=server.url)
        Path("output.jsonl").write_bytes(server.answer(read("requests.jsonl")))
        import_cache("output.jsonl")
        assert export(base_url=server.url, export_requests=None, seed=1, out="live").complete
        assert export(base_url=server.url).exported == 8


def test_a_second_output_does_not_replace_replies_that_later_requests_rest_on():
    export()
    requests = read("requests.jsonl")
    for name in "AB":
        server = BatchProvider(line=lambda *_, name=name: f"FINAL {name}")
        Path(name).write_bytes(server.answer(requests))
    assert import_cache("A").replies == import_cache("A").replies == 8
    export()
    finals = read("requests.jsonl")
    second = import_cache("B")
    assert second.replies == 0 and "another reply to 8" in second.notes[0]
    export()
    assert read("requests.jsonl") == finals


def test_a_sweep_with_no_batches_loads_no_code_for_their_files():
    code = "import sys, listen_async; listen_async.bench(scenarios='flats:soft', replicates=1); "
    loaded = subprocess.check_output(
        [sys.executable, "-c", code + "print(*sys.modules)"], text=True
    )
    assert set(re.findall(r"llm\.batch\.(\w+)", loaded)) == {"account", "pricing"}
