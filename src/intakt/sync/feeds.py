"""Feeds as the API lists them, and who may use one."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from psycopg.rows import dict_row

from intakt.access.caller import Client, Person
from intakt.access.refusals import NotFoundError
from intakt.cron import Schedule
from intakt.db.statements import Connection, Statements
from intakt.intake.feeds import Feed
from intakt.ledger.catalog import Tenant
from intakt.sync import health
from intakt.sync.context import ConflictError, SyncContext
from intakt.sync.health import Health, State

SQL = Statements(__file__)


@dataclass(frozen=True, kw_only=True)
class FeedInfo:
    feed: int
    tenant: str
    name: str
    kind: Literal["client", "cloud", "other"]
    client: int | None
    software: str | None
    vendor: str | None
    options: dict[str, str]
    schedule: Schedule | None
    paused: bool
    has_credential: bool
    state: State
    detail: str | None
    version: str | None
    last_run_at: datetime | None
    last_success_at: datetime | None
    last_data_at: datetime | None
    """When the last delivery that was written arrived."""
    due_at: datetime | None


@dataclass(frozen=True)
class SyncFeed:
    """A client's or a cloud feed, as its runs need it."""

    feed: Feed
    client: int | None
    software: str | None
    vendor: str | None
    options: dict[str, str]
    schedule: Schedule
    paused: bool

    def refuse_if_paused(self) -> None:
        if self.paused:
            raise ConflictError("paused", f"the feed {self.feed.name} is paused. Keep the files until it is resumed.")


def list_feeds(
    syncs: SyncContext, person: Person, tenant: str | None = None, *, after: int = 0, limit: int | None = None
) -> list[FeedInfo]:
    """In the order of their ids."""
    tenants = person.tenants() if tenant is None else [person.require(None, tenant)]
    with syncs.session() as db:
        return infos(db, tenants, after=after, limit=limit)


def get_feed(syncs: SyncContext, person: Person, id_: int) -> FeedInfo:
    with syncs.session() as db:
        return info(db, person.require(None, tenant_of(db, id_), f"feed {id_}"), id_)


def tenant_of(db: Connection, id_: int) -> str | None:
    name: str | None = SQL.value(db, "tenant_of", feed=id_)
    return name


def sync_feed(db: Connection, id_: int) -> SyncFeed | None:
    if not (row := SQL.run(db, "sync_feed", feed=id_).fetchone()):
        return None
    name, tenant_id, tenant, client, software, vendor, options, cron, timezone, paused = row
    feed = Feed(id_, name, name, Tenant(tenant_id, tenant))
    return SyncFeed(feed, client, software, vendor, options, Schedule(cron, timezone), paused)


def of_client(db: Connection, client: Client, id_: int) -> SyncFeed:
    found = sync_feed(db, id_)
    if not found or found.client != client.id:
        raise NotFoundError(f"feed {id_}")
    return found


def info(db: Connection, tenant: Tenant, id_: int) -> FeedInfo:
    for found in infos(db, [tenant], after=id_ - 1, limit=1):
        if found.feed == id_:
            return found
    raise NotFoundError(f"feed {id_}")


def infos(db: Connection, tenants: list[Tenant], *, after: int = 0, limit: int | None = None) -> list[FeedInfo]:
    rows = SQL.run(db, "infos", tenants=[tenant.id for tenant in tenants], after=after, limit=limit)
    rows.row_factory = dict_row
    found = rows.fetchall()
    states = health.of_feeds(db, [row["feed"] for row in found])
    return [_info(states[row["feed"]], **row) for row in found if row["feed"] in states]


def troubled_syncs(db: Connection) -> list[tuple[str, str, Health]]:
    """Whether each is a `pull` or a client's `sync`, its tenant and name, and its state."""
    found = SQL.run(db, "sync_feeds").fetchall()
    states = health.of_feeds(db, [id_ for id_, _, _ in found])
    return [(kind, name, states[id_]) for id_, kind, name in found if id_ in states and not states[id_].healthy]


def _info(known: Health, cron: str | None, timezone: str, **row: Any) -> FeedInfo:
    return FeedInfo(**row, schedule=Schedule(cron, timezone) if cron else None, state=known.state, detail=known.detail)
