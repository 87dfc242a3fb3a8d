"""The report of a pipeline's run."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from intakt.errors import IntaktError
from intakt.ledger.counts import Counts
from intakt.queue.outcome import SkipCount

State = Literal["running", "stalled", "written", "unchanged", "held", "failed", "cancelled", "interrupted"]
Trigger = Literal["schedule", "retry", "manual"]
UNDER_WAY, GOOD = ("running", "stalled"), ("written", "unchanged")


@dataclass(kw_only=True)
class StepRun:
    name: str
    state: Literal["waiting", "running", "fetched", "done", "failed", "not needed"] = "waiting"
    """A source is fetched before any step is done. None is needed if nothing has changed."""
    started_at: datetime | None = None
    seconds: float = 0
    rows: int | None = None


@dataclass(kw_only=True)
class TargetRun(Counts):
    dataset: str
    records: int
    """How many the tenant has afterwards."""
    bytes: int
    """The table with its indexes, and without its history."""


@dataclass(frozen=True, kw_only=True)
class Blocker:
    """A database session that holds a lock for which the run waits."""

    session: int
    user: str | None
    application: str | None
    state: str | None
    query: str | None
    since: datetime | None


@dataclass(kw_only=True)
class PipelineRun:
    id: int | None = None
    """None for a dry run."""
    pipeline: str
    tenant: str
    state: State = "running"
    trigger: Trigger = "manual"
    requested_by: str | None = None
    cancelled_by: str | None = None
    due_at: datetime | None = None
    started_at: datetime
    finished_at: datetime | None = None
    job: int | None = None
    write: int | None = None
    steps: list[StepRun] = field(default_factory=list)
    targets: list[TargetRun] = field(default_factory=list)
    skips: list[SkipCount] = field(default_factory=list)
    """The sources'. Those of other steps are told in the notices."""
    notices: list[str] = field(default_factory=list)
    error: str | None = None
    query: str | None = None
    """What it is running at present."""
    blockers: list[Blocker] = field(default_factory=list)

    @property
    def step(self) -> str | None:
        """The one that it is in, or failed in."""
        return next((step.name for step in self.steps if step.state in ("running", "failed")), None)

    @property
    def trouble(self) -> str | None:
        if self.state != "stalled":
            return self.error
        doing = f"in the step {self.step}" if self.step else "at its write"
        facts = [f"run {self.id} is past its expected time, {doing}."]
        facts += [f"Its query is `{_short(self.query)}`."] if self.query else []
        facts += [
            f"It waits for the session {each.session} of {each.user} ({each.state}: `{_short(each.query)}`)."
            for each in self.blockers
        ]
        return " ".join([*facts, f"`intakt pipeline cancel {self.pipeline}` ends it."])


class PipelineError(IntaktError):
    """A run failed, was held or was cancelled. `run` tells of it."""

    def __init__(self, run: PipelineRun) -> None:
        super().__init__(f"pipeline {run.pipeline} {'is held' if run.state == 'held' else 'failed'}: {run.error}")
        self.run = run


def _short(query: str | None) -> str:
    return " ".join((query or "").split())[:300]
