import os
import re
import sys

import pytest
from hypothesis import settings

from listen_async.llm import client, outages
from tests.provider import Provider

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("quick")

_OUTSIDE = re.compile(
    r"LISTEN_|OPENAI_|AZURE_|GROQ_|GEMINI_|GOOGLE_|ANTHROPIC_|OPENROUTER_|OLLAMA_"
)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the user's keys, proxies or cache, and none writes into the checkout."""
    for name in list(os.environ):
        if _OUTSIDE.match(name) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("LISTEN_CACHE_DIR", str(tmp_path / "user-cache"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.fixture
def provider():
    with Provider() as started:
        yield started


@pytest.fixture
def hasty(monkeypatch):
    """Retries with next to no wait between them, and a server that never works given up soon."""
    monkeypatch.setattr(outages, "_DOUBTFUL_WAIT_S", 1)
    monkeypatch.setattr(client, "_FIRST_WAIT_S", 0.001)
