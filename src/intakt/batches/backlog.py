"""What is still on its way to a dataset: jobs in the queue, and what running feeds have yet to read."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from intakt.db.statements import Connection, Statements
from intakt.intake.feeds import Feed
from intakt.ledger.catalog import Tenant

SQL = Statements(__file__)
WHOLE_FEED = ""  # in place of a partition


def expect(db: Connection, feed: Feed, datasets: Collection[str]) -> None:
    """Say that a running feed writes these datasets. Until it has reached its source, it may hold anything."""
    SQL.run(db, "expect", feed=feed.id, datasets=list(datasets))


def note(
    db: Connection, feed: Feed, datasets: Collection[str], *, behind: Collection[str], delivered: Collection[str]
) -> None:
    """Say which partitions have more at the source, in the transaction that received records of those `delivered`."""
    SQL.run(db, "note", feed=feed.id, datasets=list(datasets), behind=list(behind), delivered=list(delivered))


def give_up(db: Connection, tenant: Tenant, dataset: str, silent_since: datetime) -> None:
    """Stop waiting for the running feeds that nothing has run since then."""
    SQL.run(db, "give_up", tenant=tenant.id, dataset=dataset, since=silent_since)


@dataclass(frozen=True)
class Backlog:
    """That of one feed."""

    feed: str
    is_source: bool
    seen_at: datetime | None
    behind: list[str]
    job: int | None
    """The first that is unfinished."""
    job_state: str | None
    received_at: datetime | None
    queued: list[str]
    """The partitions that have records in unfinished jobs."""

    @cached_property
    def waiting(self) -> set[str]:
        return {*self.behind, *(self.queued or [WHOLE_FEED] * bool(self.job))}

    def has_more(self, partition: str) -> bool:
        return not self.waiting.isdisjoint((partition, WHOLE_FEED))


def backlogs(db: Connection, tenant: Tenant, dataset: str, besides_job: int | None) -> dict[str, Backlog]:
    """By feed. One with no job and no source is left out."""
    rows = SQL.run(db, "backlogs", tenant=tenant.id, dataset=dataset, job=besides_job)
    return {row[0]: Backlog(*row) for row in rows}
