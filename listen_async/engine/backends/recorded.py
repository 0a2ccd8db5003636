"""Backends for recordings: one notes the replies that a job uses, and one explains a miss."""

import json
from functools import partial
from typing import Any

from listen_async.axes import Sampling
from listen_async.engine.backends.base import Backend, Done, Wrapper, leave_unanswered
from listen_async.engine.cell import Cell
from listen_async.engine.replicate import Replicate
from listen_async.llm.recording import Line, Recorder, Recording
from listen_async.llm.request import SOURCE_BYTES, Request
from listen_async.llm.tokens import is_cut
from listen_async.llm.usage import Usage
from listen_async.options import narrow, options_of
from listen_async.wording import count

_SCOPE_DIGITS, _REPLICATE_DIGITS = 8, 16  # where these parts of a recorded key end
_SENT_AS_GIVEN = [name for name in options_of(Sampling) if name != "max_tokens"]


class Recorded(Wrapper):
    def __init__(self, recorder: Recorder, inner: Backend) -> None:
        super().__init__(inner)
        self._recorder = recorder

    def submit(self, replicate: Replicate, requests: list[Request], done: Done) -> None:
        self.inner.submit(replicate, requests, partial(self._keep, replicate.cell, done))

    def _keep(self, cell: Cell, done: Done, request: Request) -> None:
        if request.reply and not is_cut(request):
            self._recorder.keep(request.key, cell.endpoint.name, request.reply, _asked_with(cell))
        done(request)


class NotRecorded(Backend):
    """Leaves unanswered what a recording lacks, and explains the first such request."""

    def __init__(self, recording: Recording, usage: Usage) -> None:
        self._recording, self._usage = recording, usage
        self._explained = False

    def submit(self, replicate: Replicate, requests: list[Request], done: Done) -> None:
        if not self._explained:
            self._explained, cell, path = True, replicate.cell, self._recording.path
            self._usage.problems.append(
                f"The recording has no reply for {cell.endpoint.model.entry} on "
                f"{cell.scenario.name} ({cell.algorithm.name}, replicate {replicate.number}, step "
                f"{replicate.questions[0].step}). {self._difference(cell, requests[0])} To record "
                f"what is missing, run it with --record {path} in place of --replay."
            )
        leave_unanswered(requests, done)

    def _difference(self, cell: Cell, request: Request) -> str:
        """What differs between this request and the nearest recorded one."""
        key = request.key[SOURCE_BYTES:].hex()
        scopes: dict[str, Line] = {}
        numbers = set()
        for line, _ in self._recording.lines():
            scopes.setdefault(line.key[:_SCOPE_DIGITS], line)
            if line.key[:_SCOPE_DIGITS] == key[:_SCOPE_DIGITS]:
                numbers.add(line.key[:_REPLICATE_DIGITS])
        if key[:_REPLICATE_DIGITS] in numbers:
            return (
                "The prompt differs: that replicate is recorded with the same model and settings, "
                "so the algorithm, its options, the template, the table or the preference changed, "
                "or a new release reworded it."
            )
        if numbers:
            return f"The replicate count differs: it has {count(len(numbers), 'replicate')}."
        if not scopes:
            return "It is empty."
        same = [line for line in scopes.values() if line.model == cell.endpoint.name]
        if not same:
            models = sorted({line.model for line in scopes.values()})
            return f"The model differs: it has {', '.join(models)}."
        nearest = min((_changes(line, _asked_with(cell)) for line in same), key=len)
        return (
            f"A setting differs: {'; '.join(nearest) or 'the scenario, the seed or --max-tokens'}."
        )


def _asked_with(cell: Cell) -> dict[str, Any]:
    """All that enters a request's key, besides the model's name and the prompt."""
    model = cell.endpoint.model
    known = {"scenario": cell.scenario.name, "seed": cell.seed, "label": model.label}
    known |= narrow(cell.sampling, Sampling) | model.identity
    return {name: value for name, value in known.items() if value is not None}


def _changes(line: Line, now: dict[str, Any]) -> list[str]:
    # A line from `cache export` knows only the settings that were sent.
    then = line.asked_with or json.loads(line.sent or "{}")
    names = {**then, **now} if line.asked_with else _SENT_AS_GIVEN
    return [
        f"{name} is {now.get(name, 'not set')}, and was {then.get(name, 'not set')} when recorded"
        for name in names
        if then.get(name) != now.get(name)
    ]
