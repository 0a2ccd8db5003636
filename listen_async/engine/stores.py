"""The files in which a session finds and keeps replies. Each is opened when it is first needed."""

from contextlib import AsyncExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from listen_async.engine.options import SessionOptions, Unnamed
from listen_async.errors import BadInput
from listen_async.llm import recording
from listen_async.llm.cache import Cache, locate
from listen_async.llm.endpoint import Endpoint
from listen_async.llm.profile import Profile
from listen_async.llm.recording import Recorder, Recording

if TYPE_CHECKING:
    from listen_async.llm.batch.exports import ExportFiles
    from listen_async.llm.batch.refused import RefusedRequests


class Stores:
    """`resources` closes whatever is opened here."""

    def __init__(self, options: SessionOptions, resources: AsyncExitStack) -> None:
        self._options, self._resources = options, resources
        given = {
            "--replay": options.replay,
            "--record": options.record,
            "--export-requests": options.export_requests,
        }
        self.flags = [flag for flag, file in given.items() if file]
        self._check()
        self.warnings: list[str] = []
        self.jobs = self.whole_jobs = 0  # those begun, and those that had every request answered
        self._profiles: dict[bytes, Profile] = {}
        self._same_functions: set[tuple[bytes, str | None]] = set()  # as those that were recorded
        chosen = None if isinstance(options.cache, bool) else Path(options.cache)
        self._cache_file = locate(chosen) if options.cache and not options.replay else None

    @cached_property
    def cache(self) -> Cache | None:
        if self._cache_file is None:
            return None
        return self._resources.enter_context(closing(Cache(self._cache_file, self.warnings.append)))

    def cache_of(self, endpoint: Endpoint) -> Cache | None:
        return None if endpoint.simulated or isinstance(endpoint.model, Unnamed) else self.cache

    def existing_cache(self, endpoint: Endpoint) -> Cache | None:
        """As `cache_of`, for a look that must not create the file."""
        return self.cache_of(endpoint) if self._cache_file and self._cache_file.exists() else None

    def profile(self, endpoint: Endpoint) -> Profile:
        if endpoint.source not in self._profiles:
            cache = self.existing_cache(endpoint)
            new = Profile(endpoint.name, endpoint.model.price)
            self._profiles[endpoint.source] = cache.profile(endpoint) if cache else new
        return self._profiles[endpoint.source]

    def may_have_replies(self, endpoint: Endpoint) -> bool:
        cache = self.existing_cache(endpoint)
        return bool(self.recording or (cache and any(cache.scan(endpoint.source))))

    def check_recorded_function(self, endpoint: Endpoint) -> None:
        """A recording's keys leave out the address, which for a function stands for its code."""
        model, old = endpoint.model, self.recorder and self.recorder.old
        if not (old and model.function) or (endpoint.source, model.label) in self._same_functions:
            return
        sources = {
            line.source
            for line, _ in old.lines()
            if line.model == model.name and (line.asked_with or {}).get("label") == model.label
        }
        if sources - {endpoint.source.hex()}:
            raise BadInput(
                f"The function of {model.entry} has changed since {old.path} was recorded. Delete "
                "that file to record afresh, or give the model a new name."
            )
        if sources and isinstance(model, Unnamed):
            raise BadInput(
                f"{old.path} has replies of a function with no name, which may not be this one. To "
                f"use them, give Model({model.name!r}, function=...). Otherwise delete that file."
            )
        self._same_functions.add((endpoint.source, model.label))

    @cached_property
    def recording(self) -> Recording | None:
        if not self._options.replay:
            return self.recorder.old if self.recorder else None
        return self._resources.enter_context(closing(Recording(Path(self._options.replay))))

    @cached_property
    def recorder(self) -> Recorder | None:
        if not self._options.record:
            return None
        recorder = Recorder(Path(self._options.record))

        def save(error: object, *_: object) -> None:
            # A job that did not get to its end may yet need the lines that it has not used.
            if self.jobs:
                recorder.save(prune=error is None and self.whole_jobs == self.jobs)

        self._resources.push(save)
        return recorder

    @cached_property
    def exports(self) -> "tuple[ExportFiles, RefusedRequests]":
        from listen_async.llm.batch.exports import ExportFiles
        from listen_async.llm.batch.refused import RefusedRequests

        assert self._options.export_requests and self._cache_file
        files = ExportFiles(Path(self._options.export_requests))
        return self._resources.enter_context(files), RefusedRequests(self._cache_file)

    def _check(self) -> None:
        options = self._options
        if len(self.flags) > 1:
            raise BadInput(f"{' and '.join(self.flags)} do not go together.")
        if options.record:
            recording.check_target(Path(options.record))
        if options.replay:
            recording.check_recording(Path(options.replay))
        if options.export_requests:
            from listen_async.llm.batch.exports import check_target

            check_target(Path(options.export_requests))
            if not options.cache:
                raise BadInput("--export-requests needs the cache, where the replies will go.")
