"""The two questions whose answer is a rubric: write one, and check what it picks."""

from collections.abc import Callable, Sequence

import msgspec

from listen_async.algorithms.answers import json_objects
from listen_async.algorithms.judge import Judge
from listen_async.algorithms.protocol import Question
from listen_async.algorithms.questions import REASON_TOKENS, answer_schema
from listen_async.algorithms.rubric.fitting import fit_rows, spare_tokens
from listen_async.algorithms.rubric.guide import DEFINITIONS, SCHEMA, guide
from listen_async.algorithms.rubric.profile import profile
from listen_async.algorithms.rubric.simulated import invent_rubric, with_reason
from listen_async.algorithms.task import Task
from listen_async.algorithms.views import escape, labels, shorten
from listen_async.errors import BadInput, Unusable
from listen_async.prompt import PromptTemplate, estimate_tokens
from listen_async.rubric import diagnostics, words
from listen_async.rubric.language import Rubric, read
from listen_async.rubric.rules import Rules
from listen_async.rubric.scores import RowScore, Scores
from listen_async.thinking import without_thinking

_LEADERS = 8
_NEAR_MISSES = 4
_RUBRIC_TOKENS = 2400
_PROFILE_TOKENS = 5000
_SAMPLE_TOKENS = 1500
_CHECK_TOKENS = 5000
_LONGEST_CELL = 1000  # characters

_WRITE = (
    "Write the rubric that puts first the item this person would choose. Cover every wish that "
    'the columns can speak to, with the person\'s own limits ("under" is <, "at most" is <=), '
    "and add no requirement or ask of your own. Where the person's words leave the order open, "
    "give a few points for what anyone would want. Answer with one JSON object: "
    '{%s"rubric": {...}}'
)
_CHECK = (
    "Does the rubric say what the person said, and would they choose its leading rows? Look for a "
    "must that those break, a wish that is ignored or outweighed, a requirement that was only a "
    "wish or removes the wrong rows, a misread unit, a misspelt value, a contains or lacks that "
    "should be an ask, and text that rules out a leading row but that no ask would catch. Keep a "
    "real must even if no row meets it. Close calls among the "
    'leaders are settled later. Answer with one JSON object: {%s"rubric": null} to accept the '
    "rubric, or with the whole corrected rubric in place of null."
)
_UNREAD = (
    "Nothing has been read for the asks or the unread cells yet, so they are counted in each "
    "row's favour here. Rows that fail them will drop out when they are read, which is no reason "
    "to change the rubric. Check only that each question would get the right answer."
)


def templates(task: Task) -> tuple[PromptTemplate, PromptTemplate]:
    """The templates for writing and for checking. Providers discount the start that they share."""
    context = task.context or 10**9
    tokens = min(_RUBRIC_TOKENS + REASON_TOKENS * task.reasoning, context // 5)
    reason = '"reason": "two or three sentences", ' if task.reasoning else ""
    draft, review = (
        answer_schema(task, rubric=shape) | {"$defs": DEFINITIONS}
        for shape in (SCHEMA, {"anyOf": [SCHEMA, {"type": "null"}]})
    )
    bare = task.prompt_template("check", _CHECK, None, tokens, attributes=guide(task.table))
    columns = profile(task.table, min(_PROFILE_TOKENS, spare_tokens(task, bare) // 3))
    known = f"{columns}\n\n{guide(task.table)}"
    write = task.prompt_template("rubric", _WRITE % reason, draft, tokens, attributes=known)
    if spare_tokens(task, write) < 0 or not task.capacity:
        raise BadInput(
            f"This table's columns and the rules of a rubric do not fit the model's context of "
            f"{task.context:,} tokens. Keep fewer columns, or give the real size with --context."
        )
    return write, task.prompt_template("check", _CHECK % reason, review, tokens, attributes=known)


class Draft(Question[Rules]):
    """A first rubric, or `start` revised to suit what the person has added."""

    __slots__ = ("_task", "start")

    def __init__(
        self, task: Task, template: PromptTemplate, rows: Sequence[int], start: Rules | None
    ) -> None:
        self._task, self.start = task, start
        old = ""
        if start:
            old = (
                "\n\nThis rubric was written before the person's last remark:\n"
                f"{_json(start.rubric)}\n"
                "Change it as that remark asks, enough to matter, and keep the rest. Keep the "
                "exact words of every ask that still applies, because its answers are known."
            )
        view, count = fit_rows(task, rows, min(_SAMPLE_TOKENS, _left(task, template, old)), 400)
        sample = f"Rows drawn at random. {view.show(rows[:count])}" if count else ""
        super().__init__(1, template, sample + old + template.after)

    def parse(self, reply: str) -> Rules:
        return self._rules(_rubric_in(reply))

    def _rules(self, given: object) -> Rules:
        if given is None:
            raise Unusable('"rubric" is empty.')
        return Rules(read(given), self._task.table, self.start.readings if self.start else None)

    def simulate(self, judge: Judge, luck: int) -> str:
        return with_reason(judge, rubric=invent_rubric(judge, luck, careful=False))

    def again(self, reply: str, problem: str) -> str:
        # The model is shown its reply. If that does not fit the context, the rows are left out.
        left = self._task.context and self._task.context - self.template.answer_tokens
        said = shorten(without_thinking(reply).strip(), 6 * self.template.answer_tokens)
        problem = shorten(problem, 2 * self.template.answer_tokens)
        for tail in (self.tail, self.tail.rpartition("\n\n")[2]):
            asked = (
                f"{tail}\n\nYou answered:\n{said}\n\nThat could not be used: {problem}\n"
                "Give the whole answer again, corrected."
            )
            if not left or estimate_tokens(self.template.head + asked) <= left:
                return asked
        return super().again(reply, shorten(problem, 400))


class Review(Draft):
    """The rubric beside what it picks. The answer is a correction, or the same rules."""

    __slots__ = ("fits", "scores")

    def __init__(
        self,
        task: Task,
        template: PromptTemplate,
        step: int,
        scores: Scores,
        identity: Callable[[int], str],
    ) -> None:
        self._task, self.scores, self.start = task, scores, scores.rules
        summary = _summary(scores)
        possible = int((scores.best.broken == 0).sum())
        places = scores.leaders(min(possible or _LEADERS, _LEADERS), identity, best_case=True)
        leaders = [place.row for place in places]
        near = [row for row in scores.near_misses() if row not in leaders][:_NEAR_MISSES]
        wanted = [*leaders[:3], *near[:2], *leaders[3:], *near[2:]]  # cut from the end
        left = _left(task, template, summary)
        self.fits = left >= 0  # in the context, if need be without any row
        left -= 25 * min(len(wanted), 6) + 30  # for the notes on the rows
        view, count = fit_rows(task, wanted, min(_CHECK_TOKENS, left), _LONGEST_CELL)
        rows = [row for row in (*leaders, *near) if row in wanted[:count]]
        notes = (
            f"{name}: {_note(scores, score)}"
            for name, score in zip(labels(count), scores.explain(rows), strict=True)
        )
        shown = (
            f"\n\nIts leading rows, best first, then any that one requirement keeps out. "
            f"{view.show(rows)}\n" + "\n".join(notes)
        )
        shown = shown if rows else ""
        Question.__init__(self, step, template, summary + shown + template.after, rows)

    def parse(self, reply: str) -> Rules:
        given = _rubric_in(reply)
        rules = self.scores.rules if given is None else self._rules(given)
        return self.scores.rules if rules.rubric == self.scores.rules.rubric else rules

    def simulate(self, judge: Judge, luck: int) -> str:
        shown, content = judge.merit[list(self.options)], True
        if len(shown):
            matched = not self.scores.best.broken[self.options[0]]
            content = matched and shown[0] + 1 + judge.noise(luck, 1)[0] > shown.max()
        rubric = None if content else invent_rubric(judge, luck, careful=True)
        return with_reason(judge, rubric=rubric)


def _summary(scores: Scores) -> str:
    """The rubric, and what each of its parts does on the table."""
    rules, best, size = scores.rules, scores.best, len(scores.total)
    verb = "meet" if best is scores.worst else "could meet"
    lines = [f"{int((best.broken == 0).sum()):,} of {size:,} rows {verb} every requirement."]
    for name, removed in scores.excluded().items():
        if not rules.requirements[name].asks:
            lines.append(f"- {name}: removes {removed:,}")
    passes = {test: n for test, n in diagnostics.passes(scores).items() if test not in best.fails}
    if passes:
        lines += ["Rows that pass each other test:", *(f"- {t}: {n:,}" for t, n in passes.items())]
    if constant := scores.constant_terms():
        lines.append(f"These give every row the same points: {'; '.join(constant)}")
    lines += (f"Warning: {warning}" for warning in diagnostics.absent_values(scores))
    if best is not scores.worst:
        lines.append(_UNREAD)
    return "\n".join([f"The rubric so far:\n{_json(rules.rubric)}", *map(escape, lines)])


def _note(scores: Scores, score: RowScore) -> str:
    derived = scores.rules.measures.derived
    facts = [
        f"{scores.best.total[score.row]:.4g} points",
        *(
            f"{name} is {words.quantity(value, derived[name].kind)}"
            for name, value in score.derived.items()
            if value is not None
        ),
        *(f"fails {miss}" for miss in score.misses),
    ]
    return escape("; ".join(facts))


def _rubric_in(reply: str) -> object:
    """What a reply has for a rubric. Models often leave out the wrapper."""
    found = next(json_objects(reply), {})
    if "rubric" in found:
        return found["rubric"]
    if not found.keys() & Rubric.__struct_fields__:
        raise Unusable('it holds no complete, valid JSON object with the key "rubric".')
    return {key: part for key, part in found.items() if key != "reason"}


def _json(rubric: Rubric) -> str:
    return msgspec.json.encode(rubric).decode()


def _left(task: Task, template: PromptTemplate, text: str) -> int:
    """The tokens left beside `text`. With plenty left, its length stands in for a slower count."""
    tokens = spare_tokens(task, template)
    return tokens - (len(text) if tokens > len(text) + _CHECK_TOKENS else estimate_tokens(text))
