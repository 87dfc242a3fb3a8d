"""What the processes of `intakt run` say of a feed's source, and what that amounts to."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

State = Literal["connecting", "flowing", "busy", "waiting", "standby", "drained", "retrying", "stalled", "stopped"]
TROUBLED = ("retrying", "stalled", "stopped")
UNHEARD_SECONDS = 15
_WORST_FIRST = ("stopped", "stalled", "retrying", "waiting", "busy", "flowing", "connecting", "drained", "standby")


class Report(Struct, kw_only=True, frozen=True):
    state: State = "connecting"
    cause: str | None = None
    problems: Sequence[str] = ()
    notices: Sequence[str] = ()
    backlog: int | None = None
    lag: float | None = None
    """The seconds by which a replica's tables lie behind its source."""
    retained_bytes: int | None = None
    once: bool = False
    """Whether its process ends once the source is drained."""
    expected_every: float = 86400
    stalled_after: float = 60
    """These two are the feed's settings in seconds, for those who do not have its intakt.yaml."""


class Published(Struct):
    report: Report
    process: str
    seconds: float
    """Since it was made."""
    is_live: bool


class SourceState(NamedTuple):
    state: str
    """A report's, or else `between runs`, `overdue` or `not running`."""
    cause: str | None
    report: Report
    runs: bool
    """Whether a process reads it, or is expected to."""

    @property
    def lag(self) -> float | None:
        """Known only while a process reads the source."""
        return self.report.lag if self.runs and self.state != "between runs" else None

    @property
    def fails(self) -> bool:
        return self.report.state in TROUBLED or bool(self.report.problems)


NEVER_RUN = SourceState("not running", "Start `intakt run`.", Report(), runs=False)


def running(report: Report) -> SourceState:
    return SourceState(report.state, report.cause, report, runs=True)


def summed_up(published: Sequence[Published]) -> SourceState:
    """By the worst report of the processes that live, or else by the last of any. The newest comes first."""
    live = [each for each in published if each.is_live]
    heard = [each.report for each in live if each.seconds < UNHEARD_SECONDS]
    if len(heard) < len(live) and all(report.state == "standby" for report in heard):
        quiet = live[-1]
        cause = f"the process {quiet.process} has said nothing for {quiet.seconds:.0f} s. It may be paused; restart it."
        return running(Report(state="stalled", cause=cause))
    if heard:
        parts = [report.backlog for report in heard if report.backlog is not None and report.state != "standby"]
        worst = min(heard, key=lambda report: (_WORST_FIRST.index(report.state), not report.problems))
        return running(replace(worst, backlog=sum(parts) if parts else None))
    return _after_run(published[0].report, published[0].seconds)


def _after_run(last: Report, seconds: float) -> SourceState:
    """A scheduler's run may be late by a tenth."""
    if last.state in TROUBLED:
        return SourceState("not running", f"when it last ran, {last.cause}", last, runs=False)
    if not (last.once and last.state == "drained"):
        return NEVER_RUN._replace(report=last)
    if seconds <= 1.1 * last.expected_every:
        return SourceState("between runs", None, last, runs=True)
    cause = (
        f"its last run ended {seconds:,.0f} s ago, and one is expected every {last.expected_every:,.0f} s. "
        "Check its scheduler, or set `expected_every_seconds`."
    )
    return SourceState("overdue", cause, last, runs=False)
