"""How feeds and batches fare, from the database alone, so that any process can tell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import msgspec

from intakt.batches.health import batch_health
from intakt.db.statements import Connection, Statements
from intakt.queue.outcome import Outcome
from intakt.runtime.feeds.state import ConfiguredFeed
from intakt.runtime.service import Service, TaskStatus
from intakt.sync import health
from intakt.sync.health import Configured, Health
from intakt.sync.reports import Report, SourceState

SQL = Statements(__file__)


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
    lag_seconds: float | None = None
    """How far a running replica's tables lie behind its source."""
    retained_bytes: int | None = None
    """The log that a replica's source keeps for it."""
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


class _Figures(NamedTuple):
    feed: int | None = None
    last_delivery_at: datetime | None = None
    outcome: object = None
    waiting_jobs: int = 0


def publish(db: Connection, process: str, configured: ConfiguredFeed, report: Report) -> None:
    where = {"tenant": configured.tenant, "name": configured.name}
    SQL.run(db, "publish", process=process, report=msgspec.to_builtins(report), **where)


def status(
    db: Connection,
    configured_feeds: Sequence[ConfiguredFeed],
    services: Sequence[Service],
    own: Sequence[Report] | None = None,
) -> Status:
    """With this process's `own` reports, or else with those that all processes have published."""
    of_feeds = list(_of_feeds(db, configured_feeds, own or [None] * len(configured_feeds)))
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


def _of_feeds(db: Connection, feeds: Sequence[ConfiguredFeed], own: Sequence[Report | None]) -> Iterator[FeedStatus]:
    figures = [_Figures(*SQL.run(db, "figures", tenant=each.tenant, name=each.name).fetchone() or ()) for each in feeds]
    known = {
        found.feed: Configured(each.expected_every, each.stalled_after, report)
        for each, found, report in zip(feeds, figures, own, strict=True)
        if found.feed
    }
    states = health.of_feeds(db, list(known), known) if known else {}
    for each, found, report in zip(feeds, figures, own, strict=True):
        yield _feed_status(each, found, states.get(found.feed or 0) or health.before_first_run(report))


def _feed_status(configured: ConfiguredFeed, figures: _Figures, known: Health) -> FeedStatus:
    outcome = msgspec.convert(figures.outcome, Outcome | None)
    counts = outcome.datasets.values() if outcome else ()
    source = known.source or SourceState(known.state, known.detail, Report(), runs=False)
    given_up = known.detail if known.state == "given_up" else None
    return FeedStatus(
        feed=configured.name,
        tenant=configured.tenant,
        healthy=known.healthy,
        state=source.state,
        cause=source.cause,
        problems=list(source.report.problems),
        notice=" ".join(filter(None, [*source.report.notices, given_up or _skips_notice(outcome)])) or None,
        skipped=sum(each.skipped for each in counts),
        skipped_values=sum(each.skipped_values for each in counts),
        backlog=source.report.backlog if source.runs else None,
        lag_seconds=source.lag,
        retained_bytes=source.report.retained_bytes,
        waiting_jobs=figures.waiting_jobs,
        last_delivery_at=figures.last_delivery_at,
    )


def _skips_notice(outcome: Outcome | None) -> str | None:
    if not (outcome and outcome.skipped):
        return None
    most = max(outcome.skips, key=lambda skip: (skip.scope != "superseded", skip.count))
    return f"its last delivery {outcome.skipped} ({most.reason}). See `intakt skips {most.dataset}`."
