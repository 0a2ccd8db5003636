"""A pick that an unread row could beat is never passed off as the answer."""

import json
from pathlib import Path

import pytest

from tests.judge import reading
from tests.running import run, run_json

CHEAPEST_WITH_A_GARDEN = {
    "require": [{"ask": "Is there a garden?", "of": ["note"]}],
    "priorities": [{"column": "rent", "best": "lowest"}],
}


@pytest.fixture
def model(provider):
    rows = (f"{900 + n},Flat {n} has a {'garden' if n == 230 else 'lift'}" for n in range(300))
    Path("t.csv").write_text("\n".join(["rent,note", *rows]))
    provider.script = reading(CHEAPEST_WITH_A_GARDEN, "garden")
    return "--model=custom/j", "--base-url", provider.url


def test_saved_readings_are_used_as_far_as_they_reach_and_a_model_reads_on(model, provider):
    first = "select", "t.csv", "A garden", *model, "--read-limit=1", "--save-rubric=r.json"
    said = run(*first, status=1).stdout
    assert "found yet" in said and "--read-limit" in said and "No row meets" not in said
    assert len(json.loads(Path("r.json").read_text())["readings"]) == 50

    again = "select", "t.csv", "--rubric=r.json"
    assert "saved readings end" in run_json(*again, status=1)["problems"][0]
    provider.reset()
    provider.script = reading(None, "garden")
    assert run_json(*again, *model, "--no-cache", "--save-rubric=r.json")["item"] == 230
    assert not any("Flat 3 has" in request.prompt for request in provider.requests)
    assert run_json(*again)["item"] == 230


def test_a_budget_that_stops_the_reading_leaves_it_unproven(model):
    Path("r.json").write_text(json.dumps({"version": 2} | CHEAPEST_WITH_A_GARDEN))
    words = "select", "t.csv", "--rubric=r.json", *model, "--price=1,1", "--budget=0.006"
    found = run_json(*words, status=1)
    assert "unproven" in found["problems"][0] and "--budget" in found["problems"][1]


def test_weights_name_an_unread_rival_beside_the_pick(model, provider):
    cells = [*(f"{n} GB" for n in range(1, 30)), "two or 3 drives of 900 GB"]
    Path("t.csv").write_text("\n".join(["disk,n", *(f"{cell},1" for cell in cells)]))
    provider.script = lambda request, n: '{"disk": 1}'
    words = "select", "t.csv", "Most disk", *model, "--algorithm=utility", "--iterations=1"
    assert "might have won" in "".join(run(*words, status=1).stdout.splitlines()[:3])
