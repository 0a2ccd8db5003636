"""A problem with the settings of one cell, and the five-part prompts that follow from them."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from string import Template
from typing import Any, TypeVar

from listen_async.algorithms.views import View, escape
from listen_async.axes import Prompting
from listen_async.errors import BadInput
from listen_async.prompt import PromptTemplate, estimate_tokens, token_density
from listen_async.scenario.scenario import Problem
from listen_async.tables.table import Column, Table

T = TypeVar("T")


_PERSONA = "You are a careful adviser who helps a person choose one item from a table."
_WIDTHS = (2000, 1000, 400, 200, 100, 50, 30)
_THRIFTY_TOKENS = 16_000  # past this, long cells are cut even where the context has room
_RESERVED_TOKENS = 600  # for the answer format, a re-ask and the answer


@dataclass(frozen=True, eq=False)
class Task(Prompting):
    """Shared by all replicates of a cell, so that what is fixed is worked out once."""

    problem: Problem
    templates: Mapping[str, str] = field(default_factory=dict)  # by kind of question
    context: int | None = None  # the model's, in tokens, where known
    top: int = 0  # the length of the shortlist; 0 where only the pick is wanted
    _memo: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def table(self) -> Table:
        return self.problem.table

    @property
    def is_select(self) -> bool:
        """Whether a person is waiting for this pick, and not a sweep."""
        return self.top > 0

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """`make()`, the first time that any replicate asks for `key`."""
        if key not in self._memo:
            self._memo[key] = make()
        made: T = self._memo[key]
        return made

    def prompt_template(
        self,
        kind: str,
        answer_format: str,
        schema: dict[str, Any] | None,
        answer_tokens: int,
        *,
        attributes: str = "",
    ) -> PromptTemplate:
        """Lay out the five parts. `attributes` adds to the definitions."""
        gap = "\0items\0"
        parts = self._parts | {"items": gap, "format": answer_format}
        parts["attributes"] = f"{parts['attributes']}\n\n{attributes}".strip()
        if kind in self.templates:
            text = Template(self.templates[kind]).substitute(parts)
        else:
            text = "\n\n".join(parts[name] for name in self.order.split(",") if parts[name])
        head, _, after = text.partition(gap)
        return PromptTemplate(kind, head, after, schema, answer_tokens)

    def view(self, rows: int, longest: int = 400) -> View:
        """The fullest view, with cells of `longest` characters at most, in which `rows` fit."""
        return self.once(("view", rows, longest), lambda: self._fit(rows, longest))

    @cached_property
    def capacity(self) -> int:
        """How many rows fit in one prompt, with long cells cut as short as we go."""
        if self.context is None:
            return len(self.table)
        free = self.context - self._fixed_tokens
        return max(0, min(len(self.table), int(free / self._row_tokens(_WIDTHS[-1]))))

    @cached_property
    def density(self) -> float:
        """Tokens per character of the table's first rows, as a prompt shows them."""
        return token_density(View(self.table, "table", 400).show(range(min(len(self.table), 24))))

    def _fit(self, rows: int, longest: int) -> View:
        rows = min(rows, len(self.table))
        if rows > self.capacity:
            raise BadInput(
                f"A prompt with {rows:,} rows of this table does not fit the model's context of "
                f"{self.context:,} tokens, which has room for {self.capacity:,}. Show fewer rows "
                "or columns at once, use another --algorithm, or give the real size with --context."
            )
        free = min(self.context or _THRIFTY_TOKENS, _THRIFTY_TOKENS) - self._fixed_tokens
        fitting = (w for w in _WIDTHS if w <= longest and rows * self._row_tokens(w) <= free)
        return self._view(next(fitting, _WIDTHS[-1]))

    def _view(self, width: int) -> View:
        return self.once(("width", width), lambda: View(self.table, self.layout, width))

    def _row_tokens(self, width: int) -> float:
        """From a spread of rows, with a margin for unlucky batches and finer tokenizers."""

        def measure() -> float:
            sample = range(0, len(self.table), -(-len(self.table) // 24))
            shown = self._view(width).show(sample)
            return 1.3 * estimate_tokens(shown) / len(sample)

        return self.once(("row tokens", width), measure)

    @cached_property
    def _fixed_tokens(self) -> int:
        return sum(map(estimate_tokens, self._parts.values())) + _RESERVED_TOKENS

    @cached_property
    def _parts(self) -> dict[str, str]:
        problem = self.problem
        described = [_define(c) for c in self.table.shown if c.about or c.better]
        defined = "\n".join(["What the attributes mean:", *described]) if described else ""
        wish = problem.utterance.strip() if self.utterance else ""
        return {
            "persona": problem.persona.strip() or _PERSONA,
            "attributes": problem.definitions.strip() or defined,
            "utterance": wish and f"What the person wants:\n{wish}",
        }


def _define(column: Column) -> str:
    facts = [column.about, column.better and f"{column.better} is better"]
    return f"- {escape(column.name)}: {'; '.join(filter(None, facts))}"
