"""Reading through `select` and `bench`, with a loopback provider that sees only the prompts."""

import json
import re
from pathlib import Path

from aiohttp import web

import listen_async
from tests.judge import reply
from tests.running import run, run_json

RUBRIC = {
    "require": [{"ask": "Can a wheelchair user get in?", "of": ["description"]}],
    "priorities": [{"column": "rent", "best": "lowest"}],
}
GOOD = "you can roll straight in"


def listings(good=(130, 400)):
    said = dict.fromkeys(good, GOOD)
    lines = (
        f'{900 + n} €;"Flat {n} has a view of the yard,\nand {said.get(n, "no wheelchair ramp")}."'
        for n in range(600)
    )
    Path("flats.csv").write_text("To let\n\nrent;description\n" + "\n".join(lines), "utf-8")
    return "flats.csv"


def reader(request, n):
    if "row|description" not in request.prompt:
        return reply(request.prompt, RUBRIC)
    answers = [
        {
            "row": int(row),
            "quote1": GOOD * (GOOD in text),
            "answer1": "yes" if GOOD in text else "no",
        }
        for row, text in re.findall(r"(?m)^(\d+)\|(.*)", request.prompt)
    ]
    return json.dumps({"answers": answers})


def selecting(provider, *more):
    provider.script = reader
    model = "--model=custom/judge", f"--base-url={provider.url}"
    return "select", listings(), "The cheapest for a wheelchair.", *model, *more


def test_select_reads_until_the_pick_is_proven(provider):
    found = run_json(*selecting(provider))
    assert (found["item"], found["calls"], found["detail"]["proven"]) == (130, 6, True)
    assert "The 130 candidates with a lower rent were read" in found["why"]


def test_the_limit_is_shown_in_a_dry_run_and_ends_in_status_1(provider):
    command = selecting(provider, "--read-limit=1", "--price=1,1")
    most = run_json(*command, "--dry-run")["reading"]
    found = run_json(*command, status=1)
    assert "unproven" in found["problems"][0]
    assert (most["limit"], found["calls"]) == (1, 3)
    assert "--read-limit 1" in " ".join(run(*command, "--dry-run").stdout.split())


def test_a_provider_that_fails_midway_leaves_an_unproven_pick(provider):
    provider.script = lambda request, n: reader(request, n) if n < 3 else web.Response(status=401)
    options = {"model": "custom/judge", "base_url": provider.url}
    found = listen_async.select(listings(good=[20]), "For a wheelchair.", **options)
    assert found.item == 20
    assert "no second reading confirmed it" in found.problems[0]


def test_a_saved_rubric_needs_a_model_only_where_its_readings_end(provider):
    command = selecting(provider)
    run(*command, "--save-rubric=r.json")
    assert run_json("select", "flats.csv", "--rubric=r.json")["item"] == 130
    listings(good=[5, 130])
    found = run_json("select", "flats.csv", "--rubric=r.json", status=1)
    assert "saved readings end here: 1 unread row" in found["problems"][0]
    found = run_json("select", "flats.csv", "--rubric=r.json", *command[3:])
    assert (found["item"], found["calls"]) == (5, 2)
