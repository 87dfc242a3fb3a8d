"""How feeds and batches fare, from the database alone, so that any process can tell."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import msgspec

from intakt.batches.health import batch_health
from intakt.db.statements import Connection, Statements
from intakt.ledger.catalog import Tenant
from intakt.queue.outcome import Outcome
from intakt.runtime.feeds.state import TROUBLED, ConfiguredFeed, Report
from intakt.runtime.service import Service, TaskStatus
from intakt.sync import feeds

SQL = Statements(__file__)
UNHEARD_SECONDS = 15
_WORST_FIRST = ("stopped", "stalled", "retrying", "waiting", "flowing", "connecting", "drained", "standby")


@dataclass(frozen=True, kw_only=True)
class FeedStatus:
    feed: str
    tenant: str
    healthy: bool
    state: str
    cause: str | None = None
    problems: list[str] = field(default_factory=list)
    """What the source holds but cannot hand in."""
    notice: str | None = None
    skipped: int = 0
    skipped_values: int = 0
    """The rows and values of its last delivery or, at the end of `run`, of all that this has written."""
    backlog: int | None = None
    """The messages or files that wait at the source, if it can tell."""
    waiting_jobs: int = 0
    last_delivery_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class BatchStatus:
    dataset: str
    tenant: str
    healthy: bool
    cause: str | None
    closed: int
    open: int
    oldest_open_seconds: float | None


@dataclass(frozen=True, kw_only=True)
class Status:
    feeds: list[FeedStatus]
    batches: list[BatchStatus]
    tasks: list[TaskStatus] = field(default_factory=list)

    @property
    def healthy(self) -> bool:
        parts: list[FeedStatus | BatchStatus | TaskStatus] = [*self.feeds, *self.batches, *self.tasks]
        return all(each.healthy for each in parts)


class _FirstJob(NamedTuple):
    id: int
    state: str
    error: str | None
    still_seconds: float
    blockers: list[int]
    jobs: int


def publish(db: Connection, process: str, configured: ConfiguredFeed, report: Report) -> None:
    where = {"tenant": configured.tenant, "name": configured.name}
    stated = msgspec.to_builtins(report) | {"expected_every": configured.expected_every}
    SQL.run(db, "publish", process=process, report=stated, **where)


def status(
    db: Connection,
    configured_feeds: Sequence[ConfiguredFeed],
    services: Sequence[Service],
    own: Sequence[Report] | None = None,
) -> Status:
    """With this process's `own` reports, or else with those that all processes have published."""
    of_feeds = [
        _feed_status(db, configured, own[index] if own else None) for index, configured in enumerate(configured_feeds)
    ]
    batches = [
        BatchStatus(
            dataset=each.dataset,
            tenant=each.tenant,
            healthy=each.stalled is None,
            cause=each.stalled,
            closed=each.closed,
            open=each.open,
            oldest_open_seconds=each.oldest_open_seconds,
        )
        for each in batch_health(db)
    ]
    return Status(feeds=of_feeds, batches=batches, tasks=[task for each in services for task in each.status(db)])


def _feed_status(db: Connection, configured: ConfiguredFeed, own: Report | None) -> FeedStatus:
    row = SQL.run(db, "feed", tenant=configured.tenant, name=configured.name).fetchone()
    feed, tenant, last_delivery_at, stored = row or (None, 0, None, None)
    outcome = msgspec.convert(stored, Outcome | None)
    counts = outcome.datasets.values() if outcome else ()
    report, silent_for = (own, None) if own else _published(db, feed)
    state, cause = (report.state, report.cause) if silent_for is None else _after_run(configured, report, silent_for)
    running = silent_for is None or state == "between runs"
    first = next((_FirstJob(*job) for job in SQL.run(db, "first_job", feed=feed)), None)
    if first and first.state in ("held", "dead"):
        state, cause = (
            "stopped",
            f"job {first.id} is {first.state}: {first.error} See `intakt jobs explain {first.id}`.",
        )
    elif first and running and state not in TROUBLED and (why := _why_still(first, configured.stalled_after)):
        state, cause = "stalled", why
    # What the console and the API say of the stored data. A process's own report is newer than they know.
    shared = feeds.info(db, Tenant(tenant, configured.tenant), feed) if feed else None
    is_unstored = shared is not None and shared.state == "skipping"
    if shared and is_unstored and state not in TROUBLED:
        state, cause = shared.state, shared.detail
    return FeedStatus(
        feed=configured.name,
        tenant=configured.tenant,
        healthy=running and state not in TROUBLED and not report.problems and not is_unstored,
        state=state,
        cause=cause,
        problems=list(report.problems),
        notice=" ".join(filter(None, [*report.notices, _skips_notice(outcome)])) or None,
        skipped=sum(each.skipped for each in counts),
        skipped_values=sum(each.skipped_values for each in counts),
        backlog=report.backlog if running else None,
        waiting_jobs=first.jobs if first else 0,
        last_delivery_at=last_delivery_at,
    )


def _after_run(configured: ConfiguredFeed, last: Report, seconds: float) -> tuple[str, str | None]:
    """The state and cause of a feed that no process runs. A scheduler's may be late by a tenth."""
    if last.state in TROUBLED:
        return "not running", f"when it last ran, {last.cause}"
    if not (last.once and last.state == "drained"):
        return "not running", "Start `intakt run`."
    if seconds <= 1.1 * configured.expected_every:
        return "between runs", None
    return "overdue", (
        f"its last run ended {seconds:,.0f} s ago, and one is expected every {configured.expected_every:,.0f} s. "
        "Check its scheduler, or set `expected_every_seconds`."
    )


def _published(db: Connection, feed: int | None) -> tuple[Report, float | None]:
    """The worst report of the processes that run the feed. Or else the last of any, with its age in seconds."""
    rows: list[tuple[Report, str, float, bool]] = [
        (msgspec.convert(report, Report), process, seconds, is_live)
        for report, process, seconds, is_live in SQL.run(db, "reports", feed=feed)
    ]
    live = [(report, process, seconds) for report, process, seconds, is_live in rows if is_live]
    heard = [report for report, _, seconds in live if seconds < UNHEARD_SECONDS]
    if len(heard) < len(live) and all(report.state == "standby" for report in heard):
        cause = f"the process {live[-1][1]} has said nothing for {live[-1][2]:.0f} s. It may be paused; restart it."
        return Report(state="stalled", cause=cause), None
    if heard:
        parts = [report.backlog for report in heard if report.backlog is not None and report.state != "standby"]
        worst = min(heard, key=lambda report: _WORST_FIRST.index(report.state))
        return msgspec.structs.replace(worst, backlog=sum(parts) if parts else None), None
    return (rows[0][0], rows[0][2]) if rows else (Report(), 0)


def _why_still(first: _FirstJob, limit: float) -> str | None:
    if first.state == "queued" and first.error:
        return f"job {first.id} failed, and will be tried again: {first.error}"
    if first.still_seconds <= limit:
        return None
    if first.state == "queued":
        return f"no worker has taken job {first.id} for {first.still_seconds:.0f} s. Start one, or raise --workers."
    if first.blockers:
        return f"job {first.id} waits for a lock that the database session {first.blockers[0]} holds. End that."
    return None


def _skips_notice(outcome: Outcome | None) -> str | None:
    if not (outcome and outcome.skipped):
        return None
    most = max(outcome.skips, key=lambda skip: (skip.scope != "superseded", skip.count))
    return f"its last delivery {outcome.skipped} ({most.reason}). See `intakt skips {most.dataset}`."
