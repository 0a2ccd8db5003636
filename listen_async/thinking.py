"""The marks that models put around their thinking, where a server leaves it in the text."""

from listen_async.patterns import pattern

_TAG = r"(?i:(?:\w{1,8}:)?(?:think(?:ing)?|thought|reasoning))"
_OPENS = (
    rf"<{_TAG}>|\[(?:THINK|think)\]|◁think▷|<\|begin_of_thought\|>|<\|START_THINKING\|>"
    r"|<\|channel>thought|<\|channel\|>(?:analysis|commentary)"
    r"|\A\s{0,4}analysis(?=\s?[A-Z]|[a-z]{2})"  # gpt-oss, with its special tokens stripped
)
_CLOSES = (
    rf"</{_TAG}>|\[/(?:THINK|think)\]|◁/think▷|<\|end_of_thought\|>|<\|END_THINKING\|>"
    r"|<channel\|>|<\|channel\|>final(?: ?<\|constrain\|>\w{1,12})?<\|message\|>|assistantfinal"
)
_MARK = pattern(rf"{_OPENS}|({_CLOSES})")
# These stand around an answer or after it, and are no part of it.
_WRAPPERS = pattern(
    r"</?answer>|<turn\|>|<\|(?:return|end|(?:START|END)_RESPONSE"
    r"|(?:begin|end)_of_(?:box|solution))\|>"
)
_ENDS_IN_ANSWER = pattern(
    r"(?:(?:FINAL|(?i:final answer))\W{1,4}[A-Z]{1,3}|\\boxed\{.{1,24}\}|\":[^{}]*+[\s}\]]*\})"
    r"[\s.*`$)\]\\]*\Z"
)


def has_marks(text: str) -> bool:
    # Every reply passes here, and these tests take a tenth of the time of the pattern.
    likely = "<" in text or "THINK]" in text or "think]" in text or "◁" in text
    return (likely or "assistantfinal" in text or "analysis" in text[:12]) and _MARK.search(
        text
    ) is not None


def _answer_spans(text: str) -> list[tuple[int, int]]:
    """The stretches outside the thinking. Servers drop either mark, so both may stand alone."""
    spans: list[tuple[int, int]] = []
    start, thinking = 0, False
    for mark in _MARK.finditer(text):
        closes = mark[1] is not None
        if not thinking:
            spans = [] if closes else spans
            spans += [] if closes else [(start, mark.start())]
        start, thinking = mark.end(), not closes
    return spans if thinking else [*spans, (start, len(text))]


def without_thinking(text: str) -> str:
    if not has_marks(text):
        return text
    return _WRAPPERS.sub("", " ".join(text[start:end] for start, end in _answer_spans(text)))


def answer_start(text: str) -> int | None:
    """Where the first character stands that is neither thinking nor blank."""
    for start, end in _answer_spans(text) if has_marks(text) else [(0, len(text))]:
        if said := text[start:end].lstrip():
            return end - len(said)
    return None


def ends_in_answer(thinking: str) -> bool:
    """Whether the last words are a verdict or close a JSON object."""
    return _ENDS_IN_ANSWER.search(thinking.rstrip()[-2000:]) is not None
