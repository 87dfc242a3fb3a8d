"""Registers feeds, and changes when they run."""

from collections.abc import Mapping
from datetime import UTC, datetime

from intakt.access import tokens
from intakt.access.caller import Person
from intakt.access.refusals import NotFoundError
from intakt.cron import Schedule
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UsageError
from intakt.intake import deliveries
from intakt.intake.feeds import feed_named
from intakt.ledger import derived, edits, tenant_lock
from intakt.ledger.catalog import Tenant
from intakt.schema.names import label
from intakt.sources.vendors.base import FormField
from intakt.sync import feeds, forms, mappings
from intakt.sync.context import SyncContext
from intakt.sync.feeds import FeedInfo
from intakt.sync.health import PIPELINES_PREFIX

SQL = Statements(__file__)
SORTING = ["location", "source"]  # answers that say whose the records are, and not what their values mean
NIGHT_BEGINS, NIGHT_MINUTES = 30, 300
STRIDE = 187  # near the golden section of the night, and prime to it: any run of feeds is spread evenly


def register_feed(
    syncs: SyncContext,
    person: Person,
    tenant_name: str,
    *,
    options: Mapping[str, str],
    client: int | None = None,
    software: str | None = None,
    vendor: str | None = None,
    name: str | None = None,
    schedule: Schedule | None = None,
) -> FeedInfo:
    """A client's feed of some software, or a vendor's. One of that name and source is taken over, with its data."""
    tenant = person.require_set_up(tenant_name)
    if schedule:
        schedule.check()
    with syncs.session() as db:
        answers = forms.checked(options, _form(syncs, db, tenant, client, software, vendor))
        zone = forms.reading_options(answers, {}).timezone or "UTC"
        name = label("feed", name or software or vendor or "")
        with tenant_lock.delivering(db, tenant), db.transaction():
            feed = feed_named(db, tenant, name)
            deliveries.lock_feed(db, feed)
            before = feeds.sync_feed(db, feed.id)
            is_same = before and (before.software, before.vendor) == (software, vendor)
            is_reserved = edits.is_own(name) or name == derived.FEED or name.startswith(PIPELINES_PREFIX)
            if not is_same and (before or is_reserved or SQL.value(db, "is_fed_otherwise", feed=feed.id)):
                raise IntaktError(f"{tenant.name} has another kind of feed named {name}. Choose another name.")
            schedule = schedule or (before.schedule if before else nightly(feed.id, zone))
            source = {"client": client, "software": software, "vendor": vendor}
            SQL.run(db, "register", feed=feed.id, options=answers, sorting=SORTING, **source, **vars(schedule))
        return feeds.info(db, tenant, feed.id)


def change_feed(
    syncs: SyncContext,
    person: Person,
    id_: int,
    *,
    paused: bool | None = None,
    schedule: Schedule | None = None,
    due_now: bool = False,
) -> FeedInfo:
    """What has been committed is still parsed while a feed is paused."""
    with syncs.session() as db:
        tenant = person.require(None if person.is_staff else "sources.manage", feeds.tenant_of(db, id_), f"feed {id_}")
        if not (found := feeds.sync_feed(db, id_)):
            raise IntaktError(f"feed {id_} is no client's and no vendor's, so the server holds no schedule for it.")
        with db.transaction():
            if schedule:
                schedule.check()
                SQL.run(db, "reschedule", feed=id_, next=schedule.next_after(datetime.now(UTC)), **vars(schedule))
            if paused is not None:
                SQL.run(db, "pause", feed=found.feed.id, paused=paused)
            if due_now:
                SQL.run(db, "make_due", feed=id_)
        return feeds.info(db, tenant, id_)


def read_before_correction(db: Connection, feed: int) -> list[int]:
    """The deliveries that came under options which have since been changed."""
    return list(SQL.value(db, "read_before_correction", feed=feed))


def waiting_before_correction(db: Connection, feed: int) -> dict[int, list[int]]:
    """By job, those of them that are not yet written."""
    return dict(SQL.run(db, "waiting_before_correction", feed=feed).fetchall())


def settle_correction(db: Connection, feed: int) -> None:
    SQL.run(db, "settle_correction", feed=feed)


def nightly(feed_id: int, timezone: str) -> Schedule:
    hour, minute = divmod(NIGHT_BEGINS + feed_id * STRIDE % NIGHT_MINUTES, 60)
    return Schedule(f"{minute} {hour} * * *", timezone)


def _form(
    syncs: SyncContext, db: Connection, tenant: Tenant, client: int | None, software: str | None, vendor: str | None
) -> list[FormField]:
    if vendor is not None and client is None and software is None:
        if vendor not in syncs.vendors:
            raise UsageError(f"this server pulls from no such vendor. It has: {', '.join(syncs.vendors) or 'none'}.")
        return list(syncs.vendors[vendor].fields())
    if vendor is not None or client is None or software is None:
        raise UsageError("a feed has either `client` and `software`, or `vendor`. Give one or the other.")
    if not any(found.revoked_at is None for found in tokens.clients(db, [tenant], client)):
        raise NotFoundError(f"client {client}")
    known = mappings.of_tenant(db, tenant)
    if software not in known:
        raise UsageError(f"no mapping reads that software. Choose from: {', '.join(known) or 'none'}.")
    return list(known[software].fields)
