"""What one job has asked and spent."""

from msgspec import Struct, field, structs

from listen_async.llm.request import Reply


class Usage(Struct):
    planned: int = 0  # replicates to do
    replicates: int = 0  # done, failed ones included
    failed: int = 0
    planned_calls: int = 0  # roughly
    calls: int = 0  # replies got from a model
    cached_calls: int = 0
    retries: int = 0
    exported: int = 0
    exported_usd: float = 0.0  # what answering those is likely to cost
    exported_unpriced: int = 0
    export_files: list[str] = field(default_factory=list)
    jobs_left: list[str] = field(default_factory=list)  # the ids of batch jobs left running
    spent_usd: float = 0.0  # confirmed by replies
    unconfirmed_usd: float = 0.0  # the worst case of the calls whose cost we never heard
    unpriced: int = 0  # replies whose cost is unknown
    lost_calls: int = 0  # sent and perhaps billed, with no reply
    notice: str = ""  # why the job is waiting right now
    problems: list[str] = field(default_factory=list)  # why replicates are left undone
    notes: list[str] = field(default_factory=list)
    over_budget: bool = False

    @property
    def cost_usd(self) -> float | None:
        return None if self.unpriced else self.spent_usd

    @property
    def share_done(self) -> float:
        """It is counted in calls, since replicates differ in length and many finish together."""
        by_replicates = self.replicates / max(self.planned, 1)
        by_calls = (self.calls + self.cached_calls) / max(self.planned_calls, 1)
        return min(by_calls, 0.99) if self.planned_calls and by_replicates < 1 else by_replicates

    def charge(self, worst: float, reply: Reply | None, *, maybe_billed: bool) -> float | None:
        """Count what a call cost, and return that. If we did not hear its cost, its `worst` case
        counts as unconfirmed and None is returned. `maybe_billed` is for a call with no reply."""
        if reply is None:
            cost, lost = None if maybe_billed else 0.0, maybe_billed
        elif reply.input_tokens is None and reply.cost_usd == 0 and worst and not reply.cost_stated:
            cost, lost = None, True  # the reply came in an error, which may or may not be billed
        else:
            cost, lost = reply.cost_usd, False
        if cost is None:
            self.unpriced += not lost
            self.lost_calls += lost
            self.unconfirmed_usd += worst
        else:
            self.spent_usd += cost
        return cost

    def stopped(self, model: str, cause: str) -> None:
        """Say why no more requests go to a model."""
        self.problems.append(f"{model} was stopped. {cause.rstrip('.')}.")

    def note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def __add__(self, other: "Usage") -> "Usage":
        pairs = zip(structs.astuple(self), structs.astuple(other), strict=True)
        total = Usage(*(mine + theirs for mine, theirs in pairs))
        total.problems = list(dict.fromkeys(total.problems))
        total.notes = list(dict.fromkeys(total.notes))
        total.notice = self.notice or other.notice
        return total
