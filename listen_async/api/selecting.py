"""`select`: one preference on one table, through the same scheduler as a sweep."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from anyio.to_thread import run_sync
from msgspec import Meta, structs

from listen_async.algorithms.answers import read_reason
from listen_async.algorithms.protocol import Algorithm
from listen_async.algorithms.rubric import rubric
from listen_async.algorithms.task import Task
from listen_async.api.entry import account, blocking, estimate, takes
from listen_async.api.selection import NoPick, Selection
from listen_async.errors import BadInput
from listen_async.llm.endpoint import resolve
from listen_async.llm.model import SIMULATED
from listen_async.llm.usage import Usage
from listen_async.rubric.files import load_rubric, parse_rubric
from listen_async.scenario.scenario import Problem, Scenario
from listen_async.store.schema import FIELDS
from listen_async.sweep import grid, settings
from listen_async.sweep.driver import Replicate
from listen_async.sweep.job import Job
from listen_async.sweep.plan import check_reach, plan
from listen_async.sweep.scheduler import schedule
from listen_async.tables.read import read_table

MAX_PREFERENCE = 20_000  # characters

_REPLY = list(FIELDS["calls"]).index("reply")
_NO_MODEL = """select needs a model to be the judge. The shortest ways to one:

  Free, on this machine: install Ollama from ollama.com, `ollama pull NAME`,
    then  --model ollama/NAME
  Hosted: set OPENAI_API_KEY, ANTHROPIC_API_KEY, GEMINI_API_KEY, GROQ_API_KEY or
    OPENROUTER_API_KEY, then  --model openai/NAME  (or anthropic/, gemini/, groq/, openrouter/)
  Your own server:  --model custom/NAME --base-url http://localhost:8000/v1"""


class SelectSettings(settings.Shared, forbid_unknown_fields=True):
    table: Any  # a path, "-", a pandas, polars or Arrow table, or a list of dicts
    preference: Annotated[str, Meta(max_length=MAX_PREFERENCE)] = ""
    model: settings.AnyModel | None = None
    algorithm: settings.AnyAlgorithm = "rubric"
    top: Annotated[int, Meta(ge=1, le=1000)] = 5
    replicates: Annotated[int, Meta(ge=1, le=1000)] = 1
    iterations: settings.Iterations = 25
    batch_size: settings.BatchSize = 32
    temperature: settings.Temperature | None = None
    reasoning: bool = True
    sheet: str | None = None
    columns: Sequence[str] | None = None
    kinds: Mapping[str, str] | None = None
    rubric: settings.File | Mapping[str, Any] | None = None  # to apply, or with `feedback` revise
    feedback: Annotated[str, Meta(max_length=MAX_PREFERENCE)] = ""


class Selecting:
    """Making one checks the settings and reads the table, and sends nothing."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.settings = given = settings.checked(options, SelectSettings)
        self.asks = given.rubric is None or bool(given.feedback.strip())
        _check(given, self.asks)
        self.table = read_table(
            given.table, sheet=given.sheet, columns=given.columns, kinds=given.kinds
        )
        self._notes = list(self.table.notes)
        if not self.asks and given.preference.strip():
            self._notes.append(
                "The saved rubric was applied as it is, and the preference was not read. To change "
                "the rubric, give --feedback and a --model."
            )
        self.job, _ = plan(self._sweep(), top=given.top)

    def pending(self) -> Job:
        return self.job

    async def run(self) -> Selection:
        if self.settings.dry_run:
            return Selection(table=self.table, estimate=await estimate(self.job))
        check_reach(self.job)
        finished: list[Replicate] = []
        watch = self.settings.progress or (lambda _: None)
        tally = await schedule(self.job, finished.append, lambda tally, _: watch(tally))
        selection = self._select(sorted(finished, key=lambda one: one.number), tally)
        if not selection.items and not tally.exported:
            raise NoPick(selection)
        return selection

    def _sweep(self) -> settings.Settings:
        """The selection as a grid of one cell."""
        given = self.settings
        problem = Problem(self.table, given.preference)
        shared = {name: getattr(given, name) for name in settings.Shared.__struct_fields__}
        if not self.asks:
            shared |= {"replay": None, "export_requests": None}
        sweep = settings.Settings(
            scenarios=Scenario("select", problem, None),
            algorithms=self._algorithm(),
            models=given.model if given.model and self.asks else SIMULATED,
            iterations=given.iterations,
            batch_size=given.batch_size,
            temperature=given.temperature,
            reasoning=given.reasoning,
            replicates=given.replicates if self.asks else 1,
            **shared,
        )
        if given.algorithm != "tournament":
            return sweep
        context = resolve(settings.models(sweep.models, sweep)[0]).context
        room = max(Task(problem, context=context).capacity, 2)
        if room >= min(max(given.batch_size, given.iterations - 1), len(self.table)):
            return sweep
        self._notes.append(f"Only {room} rows fit the model's context, so the rounds are smaller.")
        rounds, size = min(given.iterations - 1, room), min(given.batch_size, room)
        return structs.replace(sweep, iterations=rounds + 1, batch_size=size)

    def _algorithm(self) -> Algorithm:
        given, algorithm = self.settings, grid.algorithm(self.settings.algorithm)
        if given.rubric is None:
            return algorithm
        if isinstance(given.rubric, Mapping):
            start = parse_rubric(given.rubric, self.table)
        else:
            start = load_rubric(Path(given.rubric), self.table)
        return replace(algorithm, run=partial(rubric, start=start, feedback=given.feedback.strip()))

    def _select(self, finished: list[Replicate], tally: Usage) -> Selection:
        """The commonest pick, as the first replicate that made it explains it."""
        tally.notes[:0] = self._notes
        if errors := [one.error for one in finished if one.error]:
            tally.problems.append(
                f"{len(errors)} of {tally.planned} replicates failed. {errors[0]}"
            )
        selection = Selection(table=self.table, **account(tally, self.job))
        picked = [(one, one.outcome) for one in finished if one.outcome and not one.error]
        if not picked:
            return selection
        # A near miss is no vote for that row as a match.
        matched = [pair for pair in picked if pair[1].detail.get("matches") != 0]
        missed = [pair for pair in picked if pair[1].detail.get("matches") == 0]
        selection.replicates = len(picked)
        picked = max(matched, missed, key=len)
        votes = Counter(int(outcome.picks[-1] or 0) for _, outcome in picked)
        (winner, _), *_ = votes.most_common(1)
        replicate, outcome = next(pair for pair in picked if pair[1].picks[-1] == winner)
        last_reply = replicate.calls[-1][_REPLY] if replicate.calls else ""
        matter = (self.table[name].part_of or name for name in outcome.columns)
        return replace(
            selection,
            items=list(dict.fromkeys([winner, *map(int, outcome.shortlist)]))[: self.settings.top],
            why=outcome.why or read_reason(last_reply),
            columns=list(dict.fromkeys(matter)),
            weights=dict(outcome.weights[-1] or {}) if outcome.weights else None,
            votes=dict(votes.most_common()),
            detail=outcome.detail,
        )


def _check(given: SelectSettings, asks: bool) -> None:
    if given.feedback and given.rubric is None:
        raise BadInput("--feedback revises a rubric: give it with --rubric (see --save-rubric).")
    if given.rubric is not None and given.algorithm != "rubric":
        raise BadInput("--rubric goes with the rubric algorithm only.")
    if given.rubric is None and not given.preference.strip():
        raise BadInput('Say what you want after the table, such as "quiet, at most 1,400 a month".')
    if given.algorithm in ("random", "zscore"):
        raise BadInput(f"{given.algorithm} ignores the preference. It is a baseline for `bench`.")
    if isinstance(given.model, list):
        raise BadInput("select takes one model.")
    if asks and given.model in (None, SIMULATED):
        raise BadInput(_NO_MODEL)


@takes(SelectSettings)
async def select_async(options: dict[str, Any]) -> Selection:
    """Pick the row that suits the preference. Raises `BadInput` before any call if it cannot
    start, and `ListenError` if the model gave no pick."""
    selecting = await run_sync(Selecting, options, abandon_on_cancel=True)
    return await selecting.run()


select = blocking(select_async)
