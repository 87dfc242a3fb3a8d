"""Deliveries, and their raw bytes."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from intakt.access.caller import Capability, Person
from intakt.api.provenance import RawFile
from intakt.api.remote.host import Host
from intakt.api.remote.paging import PAGE, Page, page_of, place_at
from intakt.api.remote.scope import ids, tenants_in_view
from intakt.archive.archive import Archive, chunks_of
from intakt.db.statements import Statements

SQL = Statements(__file__)
State = Literal["pending", "written", "duplicate", "held", "failed", "withdrawn"]


@dataclass(frozen=True)
class Delivery:
    delivery: int
    run: int
    tenant: str
    feed: str
    feed_id: int
    name: str
    sha256: str
    size: int
    received_at: datetime
    state: State
    duplicate_of: int | None
    jobs: list[int]
    skips: int


@dataclass(frozen=True)
class RawRow:
    place: str
    text: str | None
    header: str | None
    delimiter: str | None


def deliveries(
    host: Host,
    person: Person,
    *,
    tenant: str | None = None,
    feed: str | None = None,
    state: State | None = None,
    after: str | None = None,
    limit: int = PAGE,
) -> Page[Delivery]:
    """Newest first."""
    wanted = {"tenants": ids(tenants_in_view(person, None, tenant)), "feed": feed, "state": state}
    with host.session() as db:
        rows = SQL.run(db, "deliveries", id=None, before=place_at(after, int), limit=limit + 1, **wanted)
        return page_of([Delivery(*row) for row in rows], limit, lambda each: each.delivery)


def delivery(host: Host, person: Person, id_: int, needed: Capability | None = None) -> Delivery:
    with host.session() as db:
        unfiltered = dict.fromkeys(("feed", "state", "before"))
        rows = SQL.run(db, "deliveries", id=id_, tenants=ids(person.tenants()), limit=1, **unfiltered)
        found = [Delivery(*row) for row in rows]
    person.require(needed, found[0].tenant if found else None, f"delivery {id_}")
    return found[0]


def raw_row(host: Host, person: Person, id_: int, position: int) -> RawRow:
    delivery(host, person, id_, "records.read")
    with host.session() as db:
        raw = RawFile(db, host.site.store, id_)
    header_line, delimiter = raw.options.header_line, raw.options.delimiter
    header = raw.row(header_line) if header_line and delimiter else None
    return RawRow(raw.format.describe(position), raw.row(position), header, delimiter)


def content(host: Host, person: Person, id_: int) -> tuple[Delivery, Iterator[bytes]]:
    found = delivery(host, person, id_, "records.read")
    stream = Archive(host.site.store, found.tenant).open(found.sha256)

    def chunks() -> Iterator[bytes]:
        with stream:
            yield from chunks_of(stream)

    return found, chunks()
