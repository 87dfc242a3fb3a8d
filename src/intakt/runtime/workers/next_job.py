"""Which job a worker takes next."""

from datetime import timedelta

from intakt.db.statements import Connection, Statements
from intakt.intake.feeds import Feed
from intakt.ledger.catalog import Tenant
from intakt.queue import jobs
from intakt.queue.jobs import Job

SQL = Statements(__file__)


def claim_next(db: Connection, lease: timedelta) -> Job | None:
    """Tenants take turns, and so do each tenant's feeds, however many jobs any of them has waiting."""
    for feed, name, first_name, *tenant in SQL.run(db, "ready_feeds").fetchall():
        if job := jobs.claim(db, Feed(feed, name, first_name, Tenant(*tenant)), lease):
            SQL.run(db, "note_turn", feed=feed)
            return job
    return None


def seconds_until_due(db: Connection) -> float | None:
    """When a job may next be ready: infinity if that depends on a running one, None if all need a person."""
    seconds: float | None = SQL.value(db, "seconds_until_due")
    return seconds


def stopped_by(db: Connection) -> list[int]:
    """The held and dead jobs that keep their feeds waiting."""
    return [id_ for (id_,) in SQL.run(db, "stopped_by")]
