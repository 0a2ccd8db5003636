import asyncio
import json
import os
import pickle
import pty
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest

import listen_async
from listen_async import BadInput
from tests.judge import FLATS, LARGEST_UNDER_1400, WISH, flats, reply, writing
from tests.running import COMMAND, run, run_json

CHEAPEST = {"priorities": [{"column": "rent", "best": "lowest"}]}
HEADER, *ROWS = (line for line in FLATS.splitlines() if ";" in line and "Total" not in line)


def names(selection):
    return [entry.name for entry in selection.entries]


def test_feedback_knows_what_was_shown_and_all_that_was_said(select, provider):
    select().save("d.json")
    model = "--model=custom/j", "--base-url", provider.url
    provider.script = writing(CHEAPEST)
    loop = "select", "--from=d.json", "--save=d.json", "--save=d.html", *model
    said = run(*loop, "--feedback=The first is too dear.").stdout
    assert "Added to the rubric: Priority 1: the lowest rent." in said
    assert "Dropped from the rubric: Must: rent" in said and "The pick was Dune (row 8)." in said

    provider.reset()
    provider.script = writing(CHEAPEST)
    assert run_json(*loop, "--feedback=The second is dark.")["changes"]["same_shortlist"]
    parts = WISH, "\n1|8|Dune", "first is too dear", "\n2|4|Alder|1.250 €", "second is dark"
    rest = provider.requests[0].prompt
    for part in parts:
        assert part in rest
        rest = rest.partition(part)[2]
    assert provider.url not in Path("d.json").read_text()


def test_columns_that_were_left_out_never_reach_the_provider(select, provider):
    select(columns=["name", "rent", "size"]).save("d.json")
    select(from_="d.json", feedback="Larger.").save("d.json")
    assert not any("garden" in request.prompt for request in provider.requests)
    provider.reset()
    provider.script = writing()
    select(from_="d.json", feedback="Larger still.", columns=["rent", "size"])
    assert provider.requests and not any("Dune" in r.prompt for r in provider.requests)


def test_the_order_of_a_playoff_outlives_sorting_and_new_rows(select, provider, playoff):
    provider.script = playoff
    first = select(top=2)
    first.save("d.json")
    again = select(from_="d.json", cache=False)
    assert (again.items, again.why, again.calls) == ([1, 2], first.why, 0)

    flats("\n".join([HEADER, "Elm;700 €;41 m²;tiny", *ROWS[::-1]]))
    moved = listen_async.select(from_="d.json")
    assert names(moved) == ["Birch", "Cedar"] and moved.changes.same_shortlist
    assert (moved.item, moved.changes.new_rows, moved.changes.gone_rows) == (3, 1, 0)

    flats("\n".join([HEADER, *ROWS, "Gum;700 €;90 m²;new"]))
    said = listen_async.select(from_="d.json", why="Gum").why_not[0].reason
    assert "before the table gained rows" in said and "preferred" not in said

    flats("\n".join([HEADER, "Fir;700 €;99 m²;huge", *ROWS[1:]]))
    grown = listen_async.select(from_="d.json")
    assert names(grown) == ["Fir", "Birch"] and "Fir (row 2), a new row" in repr(grown)
    assert "1 new row, and lost 1 row" in repr(grown)


def test_a_tie_is_not_broken_anew_when_the_table_is_sorted():
    table = [{"name": f"Flat {n}", "rent": 900, "floor": n * 7 % 50} for n in range(50)]
    first = listen_async.select(table, rubric=CHEAPEST)
    assert names(listen_async.select(table[::-1], from_=first)) == names(first)


def test_an_edited_rubric_overrules_the_saved_order(select, provider, playoff):
    provider.script = playoff
    select().save("d.json")
    data = json.loads(Path("d.json").read_text())
    data["rubric"]["priorities"] = [{"column": "rent", "best": "highest"}]
    Path("d.json").write_text(json.dumps(data))
    assert listen_async.select(from_="d.json").row["name"] == "Cedar"


def test_the_table_is_found_from_elsewhere_and_after_a_move(select, monkeypatch, tmp_path):
    Path("a").mkdir()
    select(shutil.move(flats(), "a")).save("a/saved/d.json")
    shutil.copy("a/saved/d.json", "alone.json")
    assert listen_async.select(from_="alone.json").item == 3
    Path("a").rename("b")
    monkeypatch.chdir("b/saved")
    assert listen_async.select(from_="d.json").item == 3
    with pytest.raises(BadInput, match=r"no longer at .* Give the table too"):
        listen_async.select(from_=tmp_path / "alone.json")
    assert listen_async.select("../flats.csv", from_=tmp_path / "alone.json").item == 3


def test_a_table_with_no_path_must_be_given_again(select):
    select().save_rubric("r.json")
    done = run("select", "-", "--rubric=r.json", "--save=d.json", input=FLATS)
    assert "give it again" in done.stderr
    assert "standard input" in run("select", "--from=d.json", status=2).stderr
    assert run_json("select", "-", "--from=d.json", input=FLATS)["item"] == 3


def test_a_decision_of_version_1_opens_whole():
    found = listen_async.select(flats(), from_=Path(__file__).with_name("version-1.json"))
    assert names(found) == ["Birch", "Cedar"] and "Trains are handy." in found.why
    assert (found.changes.new_rows, found.decision.earlier[0].feedback) == (0, "Near trains.")
    flats("\n".join([HEADER, *ROWS[::-1]]))
    moved = listen_async.select("flats.csv", from_=Path(__file__).with_name("version-1.json"))
    assert (moved.item, moved.changes.new_rows) == (2, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "Upgrade"),
        ({"format": None}, "not a saved decision"),
        ({"shortlist": []}, "damaged: `shortlist`"),
        ({"rows": "AAAA"}, "damaged"),
    ],
)
def test_a_file_that_is_no_decision_of_ours_is_refused(select, change, message):
    select().save("d.json")
    Path("d.json").write_text(json.dumps(json.loads(Path("d.json").read_text()) | change))
    with pytest.raises(BadInput, match=message):
        listen_async.select(from_="d.json")


def test_no_file_of_another_kind_is_overwritten(select, provider):
    found = select()
    found.save("d.json")
    found.save("short.csv")
    found.save_rubric("r.json")
    Path("t.json").write_text('[{"priorities": 1}]')
    Path("mine.html").write_text("<p>Mine</p>")
    before = {file: file.read_bytes() for file in Path().glob("*.*")}
    for file in "flats.csv", "r.json", "t.json", "mine.html", "notes.txt":
        with pytest.raises(BadInput):
            found.save(file)
    for file in "d.json", "t.json":
        with pytest.raises(BadInput):
            found.save_rubric(file)
    with pytest.raises(BadInput, match="is the table"):
        listen_async.select("short.csv", rubric=CHEAPEST).save("short.csv")
    provider.reset()
    model = "--model=custom/j", "--base-url", provider.url
    run("select", "--from=d.json", "--feedback=No.", *model, "--save=t.json", status=2)
    run("select", "flats.csv", "Big", *model, "--algorithm=utility", "--save=x.json", status=2)
    assert not provider.requests
    assert before == {file: file.read_bytes() for file in Path().glob("*.*")}


def test_cells_stay_text_on_the_page_and_only_web_addresses_are_links():
    hostile = ["<script>x</script>", "javascript:alert(1)", '"><img src=x>', "\x1b[2J$1 or $2"]
    links = ["https://example.org/a?b=1&c=$2", "javascript:alert(1)", 'http://x" onclick="y', ""]
    table = [
        {"name": name, "rent": 900 + n, "<b>size</b>": 50 - n * n, "link": link}
        for n, (name, link) in enumerate(zip(hostile, links, strict=True))
    ]
    found = listen_async.select(table, rubric=CHEAPEST, why=2, per="name")
    found.save("p.html")
    for text in Path("p.html").read_text(), found._repr_html_():
        parser, tags = HTMLParser(), []
        parser.handle_starttag = lambda tag, attributes, tags=tags: tags.append((tag, attributes))
        parser.feed(text)
        assert not {"script", "img", "b"} & {tag for tag, _ in tags} and "\x1b" not in text
        assert {dict(given)["href"] for tag, given in tags if tag == "a"} == {links[0]}
        assert sum(tag == "circle" for tag, _ in tags) == 4
    assert pickle.loads(pickle.dumps(found)).to_dict() == found.to_dict()


async def test_a_session_reads_a_file_once_until_it_changes():
    async def judge(prompt):
        return reply(prompt)

    flats()
    async with listen_async.Session(judge) as session:
        found = await asyncio.gather(*(session.select("flats.csv", WISH) for _ in range(4)))
        assert len({id(one.table) for one in found}) == 1
        narrow = await session.select("flats.csv", WISH, columns=["rent", "size"])
        assert list(narrow.row) == ["rent", "size"]
        found[0].save("d.json")
        flats(FLATS.replace("70 m²", "90 m²"))
        assert (await session.select(from_="d.json", why=8)).why_not[0].place == 2


def test_the_prompt_takes_feedback_and_survives_mistakes(provider):
    provider.script = lambda request, n: reply(
        request.prompt, CHEAPEST if "Cheaper" in request.prompt else LARGEST_UNDER_1400
    )
    ours, theirs = pty.openpty()
    os.write(ours, b"/why Oak\n/why Cedar\nCheaper\n/save p.html\n/undo\n\n")
    words = "select", flats(), WISH, "--model=custom/j", "--base-url", provider.url, "--interactive"
    done = subprocess.run(
        [*COMMAND, *words, "--save=d.json"],
        stdin=theirs,
        capture_output=True,
        text=True,
        timeout=60,
    )
    for end in ours, theirs:
        os.close(end)
    assert done.returncode == 0 and "no row has name 'Oak'" in done.stderr
    picks = [line.split()[-3] for line in done.stdout.splitlines() if "Best: " in line]
    assert picks == ["Dune", "Birch", "Dune"] and "Why not Cedar (row 7)?" in done.stdout
    assert "Best: Birch" in Path("p.html").read_text()
    assert listen_async.select(from_="d.json").item == 3
    assert "needs a terminal" in run(*words, input="", status=2).stderr


def test_the_sheet_and_kinds_are_kept_and_a_csv_can_replace_the_workbook():
    frame = pd.DataFrame({"name": ["Alder", "Birch"], "rent": [1250, 980], "zip": [1011, 2022]})
    with pd.ExcelWriter("t.xlsx") as book:
        frame[:1].to_excel(book, sheet_name="Old", index=False)
        frame.to_excel(book, sheet_name="New", index=False)
    listen_async.select("t.xlsx", rubric=CHEAPEST, sheet="New", kinds={"zip": "id"}).save("d.json")
    frame.to_csv("t.csv", index=False)
    for table in None, "t.csv", frame:
        again = listen_async.select(table, from_="d.json")
        assert (again.item, again.table["zip"].kind, again.changes.new_rows) == (1, "id", 0)
    with pytest.raises(BadInput, match="Give it to --from"):
        listen_async.select("t.csv", rubric="d.json")


def test_words_that_are_not_valid_utf8_are_saved_and_searched_for():
    listen_async.select(flats(), "caf\udce9", rubric=CHEAPEST).save("d.json")
    assert listen_async.select(from_="d.json").preference == "caf\udce9"
    with pytest.raises(BadInput, match="no row has"):
        listen_async.select(from_="d.json", why="name=\udce9")
