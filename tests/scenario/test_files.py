import contextlib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from data.make_scenarios import DOMAINS, FOLDER, files
from listen_async.errors import BadInput
from listen_async.scenario.load import BUILTIN, load_scenarios

HEAD = 'table = "flats.csv"\n'
TOML = """
name = "flats"
table = "flats.csv"
persona = "An agent."
credit = "Invented."

[columns.rent]
about = "a month"
better = "lower"

[preferences.family]
text = "Room to play."
strict = true
ranking = [2, [0, 1]]

[preferences.cheap]
text = "Cheap."
ranking = [3]

[preferences.open]
text = "Anything."
"""
YAML = """
tag: flats
data_csv: flats.csv
metric_columns: [rent, district]
non_numeric_metrics: [district]
metric_signs: {rent: -1, district: 0}
prompts:
  persona_context: An agent.
modes:
  BASE:
    prompt: >
  MAIN:
    prompt: no
    human_sol: [3, [0, 1]]
"""


def test_a_file_stands_for_its_ranked_preferences(write):
    family, cheap = load_scenarios(write(TOML))
    assert (family.name, cheap.name) == ("flats:family", "flats:cheap")
    assert family.ranking.ranks == {2: 1, 0: 2.5, 1: 2.5}
    assert (family.strict, cheap.strict, family.credit) == (True, None, "Invented.")
    assert (family.problem.utterance, family.problem.persona) == ("Room to play.", "An agent.")
    assert family.problem.table is cheap.problem.table
    rent = family.problem.table["rent"]
    assert (rent.about, rent.better) == ("a month", "lower")


def test_a_named_preference_may_be_unranked(write):
    path = write(TOML, "at 12:30.TOML")
    [scenario] = load_scenarios(f"{path}:open")
    assert (scenario.name, scenario.ranking) == ("flats:open", None)


@pytest.mark.parametrize(
    ("options", "kinds"),
    [
        ('keep = ["rent"]', {"rent": "number"}),
        (
            'columns = {area.skip = true, district.kind = "text"}',
            {"rent": "number", "district": "text"},
        ),
    ],
)
def test_choosing_and_correcting_columns(write, options, kinds):
    path = write(f'{HEAD}{options}\npreferences.p = {{text = "", ranking = [0]}}')
    [scenario] = load_scenarios(path)
    assert scenario.name == "mine:p"
    assert {c.name: c.kind for c in scenario.problem.table.columns} == kinds


def test_skipping_an_ambiguous_column_a_part_or_a_whole(write):
    def names(table, skip):
        write(table, "odd.csv")
        path = write(f'table = "odd.csv"\ncolumns."{skip}".skip = true\npreferences.p.text = ""')
        return [column.name for column in load_scenarios(f"{path}:p")[0].problem.table.columns]

    assert names("rent,free\n900,01/02/2027\n700,03/04/2027\n", "free") == ["rent"]
    sizes = "rent,size\n900,8 GB | 3 kg\n700,4 GB | 2 kg\n800,6 GB | 1 kg\n"
    _, *parts = everything = names(sizes, "rent")
    assert parts
    assert names(sizes, "size") == ["rent"]
    assert names(sizes, parts[-1]) == ["rent", *everything[:-1]]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "it needs the key `table`"),
        ("table = ", "not valid TOML"),
        ('table = "gone.csv"', "gone.csv"),
        ('table = "a\\u0000"', "table"),
        (HEAD, "no preference with a ranking"),
        (HEAD + "version = 2", "Upgrade"),
        (HEAD + 'persnoa = ""', "Did you mean 'persona'"),
        (HEAD + 'columns.rent.beter = "lower"', "Did you mean 'better'"),
        (HEAD + 'columns.rent.better = "less"', "`columns.rent.better` must be one of .*'less'"),
        (HEAD + "keep = []", "`keep` must not be empty"),
        (HEAD + "preferences.p.ranking = [0]", "`preferences.p` needs the key `text`"),
        (HEAD + 'preferences."".text = ""', "each name in `preferences` must be text"),
        (HEAD + 'columns.rnet.about = ""', "Did you mean 'rent'"),
        (HEAD + "columns.rnet.skip = true", "Did you mean 'rent'"),
        (HEAD + "columns.RENT.skip = true", "Did you mean 'rent'"),
        (HEAD + 'columns.rent.kind = "numbr"', "Did you mean 'number'"),
        (HEAD + 'keep = ["rent"]\ncolumns.rent.skip = true', "every column"),
        (HEAD + 'preferences.p = {text = "", ranking = [4]}', "row 4, but .* 0 to 3"),
        (HEAD + 'preferences.p = {text = "", ranking = [-1]}', "row -1"),
        (HEAD + 'preferences.p = {text = "", ranking = [1, [2, 1]]}', "row 1 more than once"),
        (HEAD + 'preferences.p = {text = "", ranking = [1, []]}', "empty tie"),
        (
            HEAD + 'preferences.p = {text = "", ranking = [true]}',
            r"`preferences.p.ranking\[0\]` must be a whole number or text.*, not True",
        ),
        (HEAD + f'preferences.p = {{text = "", ranking = [0x{"f" * 5000}]}}', "huge"),
        ("version = 0x" + "f" * 5000, "no format version"),
        ("a = " + "1" * 5000, "digits"),
        ("a = " + "[" * 100_000, "not valid TOML"),
        ("a" + ".a" * 400_000 + " = 1", "dotted"),
        ("[a" + ' . "\\"" .\'b\'' * 50_000 + "]", "dotted"),
        ("#" * 1_000_001, "too large"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_bad_file_is_refused_with_its_cause(write, body, message):
    with pytest.raises(BadInput, match=message):
        load_scenarios(write(body))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("flat", "Did you mean 'flats'"),
        ("flats:sofft", "It has soft, strict. Did you mean 'soft'"),
        ("paper:exams", "Did you mean 'exam'"),
        ("flats.csv", "not a scenario"),
        ("gone.toml", "Cannot read gone.toml"),
        ("gone.yml:MAIN", "Cannot read gone.yml"),
    ],
)
def test_an_unknown_name_is_refused(spec, message):
    with pytest.raises(BadInput, match=message):
        load_scenarios(spec)


def test_the_papers_layout(write):
    [scenario] = load_scenarios(write(YAML, "configs/mine.yml"))
    assert (scenario.name, scenario.problem.utterance, scenario.credit) == ("flats:MAIN", "no", "")
    assert scenario.ranking.tiers == ((3,), (0, 1))
    columns = scenario.problem.table.columns
    assert {c.name: c.better for c in columns} == {"rent": "lower", "district": None}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "it must be a table of names and values"),
        ("a: [", "not valid YAML"),
        ("a: &a [x, x]\nb: &b [*a, *a]\nc: [*b, *b]", r"alias \*a"),
        ("[" * 500_000, "nest"),
        ("- " * 400_000, "nested"),
        ("tag: !!python/object/apply:os.getcwd []", "needs the key `data_csv`"),
        (YAML.replace("{rent", "{rnet"), "Did you mean 'rent'"),
        (YAML.replace("[3,", "[4,"), "row 4"),
    ],
    ids=lambda text: text[-30:],
)
def test_bad_yaml_is_refused_with_its_cause(write, body, message):
    with pytest.raises(BadInput, match=message):
        load_scenarios(write(body, "configs/mine.yml"))


PIECES = [*"[]{}\"'=.,:#&*!?-|>\\\n\t\0 ", "", "-1", "1e999", "nan", "true", "é", "rent", "\\ud800"]


@settings(
    max_examples=300,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    file=st.sampled_from([(TOML, "mine.toml"), (YAML, "configs/mine.yml")]),
    edits=st.lists(
        st.tuples(st.integers(0, 300), st.integers(0, 6), st.sampled_from(PIECES)), max_size=3
    ),
)
def test_a_mangled_file_loads_or_is_refused(write, file, edits):
    text, name = file
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    with contextlib.suppress(BadInput):
        for scenario in load_scenarios(write(text, name)):
            assert set(scenario.ranking.ranks) <= {0, 1, 2, 3}


@pytest.mark.parametrize("domain", DOMAINS, ids=lambda domain: domain.name)
def test_the_generator_reproduces_the_built_in_files(domain):
    for name, content in files(domain).items():
        assert (FOLDER / name).read_text(encoding="utf-8") == content


@pytest.mark.parametrize(("name", "rows"), list(zip(BUILTIN, (100, 1000, 5000), strict=True)))
def test_built_in_scenarios(name, rows):
    scenarios = load_scenarios(name)
    assert [(s.name, s.strict) for s in scenarios] == [
        (f"{name}:soft", False),
        (f"{name}:strict", True),
    ]
    for scenario in scenarios:
        assert scenario.synthetic
        assert len(scenario.problem.table) == rows
        assert 15 <= len(scenario.ranking.ranks) <= 18
        assert {c.kind for c in scenario.problem.table.columns} == {"number", "category", "text"}


def test_the_example_loads():
    family, _ = load_scenarios(Path(__file__).parents[2] / "examples" / "flats.toml")
    assert family.problem.table.row(4)["Address"] == "27 Linden Walk"


def test_an_ambiguous_column_is_settled_as_its_message_says(tmp_path):
    (tmp_path / "flats.csv").write_text("name,free from\nA,01/02/2027\nB,03/04/2027\n")
    path = tmp_path / "flats.toml"

    def column(keys):
        path.write_text(f'{HEAD}preferences.p = {{text = "", ranking = [0]}}\n{keys}')
        return load_scenarios(path)[0].problem.table["free from"]

    section, key = '[columns."free from"]', 'kind = "month-first"'
    assert f"{key} under {section}" in column("").ambiguity
    assert "--kind" not in column("").ambiguity
    assert column(f"{section}\n{key}").values[0] == 1798848000  # 2 January 2027
