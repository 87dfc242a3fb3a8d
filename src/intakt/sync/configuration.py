"""What a farm can set up, and all that a client is told."""

from dataclasses import dataclass
from datetime import UTC, datetime

from intakt.access.caller import Client, Person
from intakt.db.statements import Connection
from intakt.ledger.catalog import Tenant
from intakt.sources.vendors.base import FormField
from intakt.sync import feeds, mappings
from intakt.sync.context import SyncContext
from intakt.sync.feeds import FeedInfo
from intakt.sync.mappings import MappingInfo

TIMES_AHEAD = 30


@dataclass(frozen=True)
class VendorInfo:
    vendor: str
    title: str
    fields: list[FormField]
    credential_fields: list[FormField]


@dataclass(frozen=True, kw_only=True)
class Choices:
    mappings: list[MappingInfo]
    vendors: list[VendorInfo]


@dataclass(frozen=True, kw_only=True)
class ScheduledFeed(FeedInfo):
    next_runs: list[datetime]


@dataclass(frozen=True, kw_only=True)
class Configuration(Choices):
    client: int
    name: str
    tenant: str
    feeds: list[ScheduledFeed]
    now: datetime
    """Schedules go by this clock. A run that came early by the client's own would leave its feed owing one."""


def catalogue(syncs: SyncContext, person: Person, tenant: str) -> Choices:
    found = person.require(None, tenant)
    with syncs.session() as db:
        return _choices(syncs, db, found)


def configuration(syncs: SyncContext, client: Client) -> Configuration:
    with syncs.session() as db:
        choices, known = _choices(syncs, db, client.tenant), feeds.infos(db, [client.tenant])
    shown = [_scheduled(feed) for feed in known if feed.client == client.id or feed.kind == "cloud"]
    return Configuration(
        client=client.id,
        name=client.name,
        tenant=client.tenant.name,
        feeds=shown,
        now=datetime.now(UTC),
        **vars(choices),
    )


def _choices(syncs: SyncContext, db: Connection, tenant: Tenant) -> Choices:
    return Choices(
        mappings=[mappings.described(software) for software in mappings.of_tenant(db, tenant).values()],
        vendors=[
            VendorInfo(name, puller.title or name, list(puller.fields()), list(puller.credential_fields()))
            for name, puller in syncs.vendors.items()
        ],
    )


def _scheduled(feed: FeedInfo) -> ScheduledFeed:
    times = [datetime.now(UTC)]
    while feed.schedule and len(times) <= TIMES_AHEAD:
        times.append(feed.schedule.next_after(times[-1]))
    return ScheduledFeed(**vars(feed), next_runs=times[1:])
