"""The options of `select`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import Meta

from listen_async.axes import Prompting, Sampling
from listen_async.engine.options import AnyAlgorithm, AnyModel, File, JobOptions
from listen_async.errors import BadInput
from listen_async.llm.model import SIMULATED
from listen_async.options import Flag, listed
from listen_async.tables.kinds import KINDS

Words = Annotated[str, Meta(max_length=20_000)]
UpToThousand = Annotated[int, Meta(ge=1, le=1000)]

_NO_MODEL = """select needs a model to be the judge. The shortest ways to one:
  Free, on this machine: install Ollama from ollama.com, `ollama pull NAME`,
    then  --model ollama/NAME
  Hosted: set OPENAI_API_KEY, ANTHROPIC_API_KEY, GEMINI_API_KEY, GROQ_API_KEY or
    OPENROUTER_API_KEY, then  --model openai/NAME  (or anthropic/, gemini/, groq/, openrouter/)
  Your own server:  --model custom/NAME --base-url http://localhost:8000/v1"""


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How to read a table. `inspect` takes these too."""

    sheet: Annotated[str | None, Flag("The sheet of a workbook.", "NAME")] = None
    columns: Annotated[
        Sequence[str] | None,
        Flag("Use only these columns. Repeatable.", "NAME", name="column", repeats=True),
    ] = None
    kinds: Annotated[
        Mapping[str, str] | None,
        Flag(
            f"Correct how a column is read: {', '.join(KINDS)}. Repeatable.",
            "COLUMN=KIND",
            name="kind",
            repeats=True,
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class SelectOptions(JobOptions, Sampling, Prompting, TableOptions):
    table: Any = None  # a path, "-", a pandas, polars or Arrow table, or a list of dicts
    preference: Words = ""
    model: Annotated[AnyModel, Flag("PROVIDER/NAME, from {names}.", "M")] = ""
    algorithm: Annotated[AnyAlgorithm, Flag("{names}, or MODULE:NAME.", "A")] = "rubric"
    top: Annotated[UpToThousand, Flag("The length of the shortlist.", "N")] = 5
    replicates: Annotated[
        UpToThousand, Flag("Pick this many times, and see how far they agree.", "N")
    ] = 1
    rubric: Annotated[
        File | Mapping[str, Any] | None, Flag("Apply a saved rubric, which needs no model.", "FILE")
    ] = None
    feedback: Annotated[
        Words, Flag("Have the model revise --from or --rubric first.", "SENTENCE")
    ] = ""
    from_: Annotated[  # a path, or a Selection
        Any, Flag("Take up a decision that was saved as JSON.", "FILE", name="from")
    ] = None
    why: Annotated[
        Sequence[str],
        Flag(
            "Explain this row, or the row of this number. Repeatable.", "COLUMN=VALUE", repeats=True
        ),
    ] = ()
    per: Annotated[str | None, Flag("Also pick the best row for each value.", "COLUMN")] = None

    def __post_init__(self) -> None:
        if self.table is None and self.from_ is None:
            raise BadInput("Give a table, or a saved decision with --from.")
        if self.from_ is not None and self.rubric is not None:
            raise BadInput("A saved decision has its own rubric, so leave out --rubric or --from.")
        if self.feedback and not self.resumes:
            raise BadInput(
                "--feedback revises an earlier result: give it with --from (see --save FILE.json) "
                "or with --rubric (see --save-rubric)."
            )
        needs = {
            "rubric": self.rubric,
            "from": self.from_,
            "why": self.why or None,
            "per": self.per,
        }
        for name, value in needs.items():
            if value is not None and self.algorithm != "rubric":
                raise BadInput(f"--{name} goes with the rubric algorithm only.")
        if not self.resumes and not self.preference.strip():
            raise BadInput(
                'Say what you want after the table, such as "quiet, at most 1,400 a month".'
            )
        if self.algorithm in ("random", "zscore") or not self.utterance:
            what = self.algorithm if self.utterance else "utterance=False"
            raise BadInput(f"{what} ignores the preference. It is a baseline for `bench`.")
        if isinstance(self.model, list | tuple):
            raise BadInput("select takes one model.")
        if self.writes and not self.has_model:
            raise BadInput(_NO_MODEL)

    @property
    def resumes(self) -> bool:
        return self.rubric is not None or self.from_ is not None

    @property
    def has_model(self) -> bool:
        return self.model not in (None, "", SIMULATED)

    @property
    def writes(self) -> bool:
        """False where a saved rubric is applied as it is."""
        return not self.resumes or bool(self.feedback.strip())


def tidied(given: Mapping[str, Any]) -> dict[str, Any]:
    """In Python, `why` may also be one name, a row's number, or a dict from column to value."""
    if "why" not in given:
        return dict(given)
    rows = [] if given["why"] is None else listed(given["why"])
    pairs = ([f"{k}={v}" for k, v in r.items()] if isinstance(r, Mapping) else [r] for r in rows)
    return {**given, "why": [str(name) for names in pairs for name in names]}
