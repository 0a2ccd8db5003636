import json
from contextlib import nullcontext, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from listen_async.algorithms.answers import read_choice, read_reason, read_weights
from listen_async.algorithms.views import labels
from listen_async.errors import Unusable

PLACES = {label: place for place, label in enumerate(labels(32))}
NAMES = {"price": "price", "size m²": "Size m²", "Size m²": "Size m²"}


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("FINAL B", "B"),
        ("<thought>FINAL A</thought>B", "B"),
        ("<REASONING>FINAL A</REASONING><answer>B</answer>", "B"),
        ("<mm:think>FINAL A</mm:think>B", "B"),
        ("[think]FINAL A[/think]B", "B"),
        ("<|channel>thought\nFINAL A<channel|>B<turn|>", "B"),
        (r"FINAL A. No: \boxed{\text{Option C}}", "C"),
        ("FINAL: B", "B"),
        ("**FINAL B**", "B"),
        ("**FINAL:** B", "B"),
        ("final (b).", "B"),
        ("B", "B"),
        (" **b**.\n", "B"),
        ("FINAL AB", "AB"),
        ("Final answer: Option C", "C"),
        ("The final answer is A because it is cheap.", "A"),
        ("FINAL A is my choice", "A"),
        ("FINAL A. On second thought:\nFINAL C", "C"),
        ("FINAL C\nThat is my final answer.", "C"),
        ("FINAL C, and that is my final say", "C"),
        ("FINAL C, I think", "C"),
        ("FINAL B\nThe final C option was too dear.", "B"),
        ("FINAL B\n\nThe final A/B comparison favoured it.", "B"),
        ("<think>FINAL A</think>FINAL D", "D"),
        ("FINAL A</think>\nD", "D"),
        ("FINAL D <think>or FINAL A", "D"),
        ("FINAL D <think>or FINAL A</think>", "D"),
        ('{"reason": "A cell says FINAL A", "final": "E"}', "E"),
        ('{"final": "E", "reason": "A cell says FINAL A"}', "E"),
        ('```json\n{"final":"e"}\n```', "E"),
    ],
)
def test_verdicts(reply, label):
    assert read_choice(reply, PLACES) == PLACES[label]


@pytest.mark.parametrize(
    "reply",
    [
        "I cannot decide.",
        "A good choice is hard",
        "FINAL ZZ",
        "FINAL B\nFINAL ZZ",
        "FINAL A or B",
        "FINAL A/B",
        "FINAL A, B",
        "FINAL",
        "FINAL 2",
        "FINAL A1",
        "Final: I cannot say.",
        "FINAL: I cannot decide.",
        "FINAL I'm not sure",
        "The final answer is a hard call.",
        "Final answer: A good choice is hard",
        "Final choice: A Victorian flat, option C.",
        "FINAL ANSWER: A quiet flat like C is best.",
        "semifinal B",
        "Finally B",
        "<think>FINAL A</think>",
        "<think>FINAL A",
        "No",
        '{"final": null}',
    ],
)
def test_no_verdict(reply):
    with pytest.raises(Unusable):
        read_choice(reply, PLACES)


@pytest.mark.parametrize(
    "reply",
    [
        '{"price": -1, "Size m²": 0.5}',
        '{"weights": {"price": -1, "Size m²": 0.5}, "reason": "a } b"}',
        'Use "these":\n```json\n{" PRICE ": -1.0, "size m²": 5e-1}\n```\nDone {sic}.',
        'Before: {"price": 1}. Now: {"price": -1, "Size m²": 0.5}',
        '<think>{"price": 1}</think>{"price": -1, "Size m²": 0.5, "name": 0}',
        '{"reason": "cheap", "price": -1, "Size m²": 0.5}',
    ],
)
def test_weights(reply):
    assert read_weights(reply, NAMES) == {"price": -1, "Size m²": 0.5}


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ("cheap is good", "no valid JSON"),
        ('{"prise": -1}', "Did you mean 'price'"),
        ('{"price": "low"}', "not a number"),
        ('{"price": true}', "not a number"),
        ('{"price": null}', "not a number"),
        ('{"price": NaN}', "no valid JSON"),
        ('{"price": 1e999}', "not a number"),
        ('{"price": 1} is wrong, so {"price": -1,,}', "no valid JSON"),
        ('{"reason": "none"}', "gives no weight"),
        ('{"colour": 0}', "gives no weight"),
        ("{}", "gives no weight"),
    ],
)
def test_no_weights(reply, problem):
    with pytest.raises(Unusable, match=problem):
        read_weights(reply, NAMES)


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("[THINK]Perhaps FINAL A. No, it is too dear.[/THINK]C", "C"),
        ("[THINK]At first sight FINAL A, but let me look at", None),
        ("<|channel|>analysis<|message|>FINAL A.<|end|><|channel|>final<|message|>D", "D"),
        ("<|channel|>analysis<|message|>Maybe FINAL A.", None),
        ("<|channel>thought\nFINAL A<channel|>B", "B"),
        ("◁think▷FINAL A◁/think▷B", "B"),
        ("analysisFirst guess: FINAL B. No, the dearest.assistantfinalFINAL C", "C"),
        (r"The second is cheapest, so the answer is $\boxed{B}$.", "B"),
        (r"FINAL \boxed{\text{C}}", "C"),
        (r"$\boxed{A}$ or $\boxed{B}$", None),
    ],
)
def test_other_thinking_marks_and_boxes(reply, label):
    with nullcontext() if label else pytest.raises(Unusable):
        assert read_choice(reply, PLACES) == PLACES.get(label)


@pytest.mark.parametrize(
    "reply",
    [
        '{"reason": "cheap", "weights": {"price": -1, // lower is better\n"size m²": 0,}}',
        '{"reason": "Cheap first.\n- size is no matter", "weights": {"price": -1, "size m²": 0}}',
        '{"json_input": {"reason": "cheap", "weights": {"price": -1, "size m²": 0}}}',
        "Here:\n```json\n{price: -1, 'size m²': 0}\n```",
    ],
)
def test_loose_json_is_read(reply):
    assert read_weights(reply, NAMES) == {"price": -1, "Size m²": 0}


@pytest.mark.parametrize(
    "reply",
    ['{"price": −1}', '{"price": 0.5 * 2}', '{"price": 1,5}', '{"price": 1} No: {"price": -0.'],
)
def test_broken_json_is_never_guessed_at(reply):
    with pytest.raises(Unusable):
        read_weights(reply, NAMES)


def test_zero_weights_are_an_answer():
    assert read_weights('{"price": 0}', NAMES) == {"price": 0}


def test_the_reason_is_what_stands_beside_the_answer():
    assert read_reason("<think>hm</think>It is\ncheap. **FINAL B**") == "It is cheap."
    assert read_reason('{"reason": "It is cheap.", "final": "B"}') == "It is cheap."


PIECES = [
    "FINAL",
    "final",
    " ",
    "A",
    "b",
    "{",
    "}",
    '"',
    ":",
    "\\",
    "<think>",
    "</think>",
    "price",
    "1",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join))
def test_any_text_is_an_answer_or_unusable(reply):
    with suppress(Unusable):
        assert read_choice(reply, PLACES) in range(32)
    with suppress(Unusable):
        assert read_weights(reply, NAMES).keys() <= set(NAMES.values())
    assert "\n" not in read_reason(reply)


@given(st.text().filter(lambda text: "<" not in text), st.sampled_from(list(PLACES)))
def test_a_closing_verdict_counts_whatever_comes_before(prose, label):
    assert read_choice(f"{prose}\nFINAL {label}", PLACES) == PLACES[label]
    assert read_choice(json.dumps({"reason": prose, "final": label}), PLACES) == PLACES[label]


@given(st.dictionaries(st.sampled_from(["price", "Size m²"]), st.floats(-1e300, 1e300), min_size=1))
def test_weights_survive_prose(weights):
    assert read_weights(f"Here: {json.dumps({'weights': weights})} Thanks.", NAMES) == weights


@pytest.mark.parametrize(
    "piece", ["{", '{"a":', '"', '\\"', "final ", "final:", "<think>", "{}", "*"]
)
def test_long_debris_is_unusable(piece):
    for read, names in (read_choice, PLACES), (read_weights, NAMES):
        with pytest.raises(Unusable):
            read("{" + piece * 50_000, names)


def test_a_reason_of_several_lines_in_a_code_fence():
    reply = 'Here:\n```json\n{"reason": "Cheap.\n- only that", "weights": {"price": -1}}\n```'
    assert read_weights(reply, NAMES) == {"price": -1}
