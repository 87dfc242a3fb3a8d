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
from intakt.compression import plain_name
from intakt.db.statements import Statements
from intakt.formats.excerpt import Cell as Cell
from intakt.formats.excerpt import Excerpt as Excerpt
from intakt.intake.replicas import INTO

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
    is_replica: bool
    """A replica's delivery can be neither withdrawn nor re-parsed by itself."""

    @property
    def download_name(self) -> str:
        """The archive holds a compressed file's plain bytes."""
        return plain_name(self.name.rpartition("/")[2]) or f"delivery-{self.delivery}"


@dataclass(frozen=True)
class RawRow:
    excerpt: Excerpt
    is_adapted: bool
    """Whether an adapter made its records, whose columns are then not the file's fields."""


def deliveries(
    host: Host,
    person: Person,
    *,
    tenant: str | None = None,
    feed: str | None = None,
    run: int | None = None,
    state: State | None = None,
    after: str | None = None,
    limit: int = PAGE,
) -> Page[Delivery]:
    """Newest first."""
    tenants = ids(tenants_in_view(person, None, tenant))
    found = _find(host, tenants, limit + 1, feed=feed, run=run, state=state, before=place_at(after, int))
    return page_of(found, limit, lambda each: each.delivery)


def delivery(host: Host, person: Person, id_: int, needed: Capability | None = None) -> Delivery:
    found = _find(host, ids(person.tenants()), 1, id=id_)
    person.require(needed, found[0].tenant if found else None, f"delivery {id_}")
    return found[0]


def raw_row(host: Host, person: Person, id_: int, position: int) -> RawRow:
    delivery(host, person, id_, "records.read")
    with host.session() as db:
        raw = RawFile(db, host.site.store, id_)
    return RawRow(raw.excerpt(position), bool(raw.options.adapter_version))


def content(host: Host, person: Person, id_: int) -> tuple[str, Iterator[bytes]]:
    """With the name to save it under."""
    found = delivery(host, person, id_, "records.read")
    archive, name = Archive(host.site.store, found.tenant), found.download_name
    if redaction := archive.redaction(found.sha256):
        name = f"redacted-{name}{'.jsonl' * redaction.is_stand_in}"
    stream = archive.open_redacted(found.sha256) if redaction else archive.open(found.sha256)

    def chunks() -> Iterator[bytes]:
        with stream:
            yield from chunks_of(stream)

    return name, chunks()


def _find(host: Host, tenants: list[int], limit: int, **wanted: object) -> list[Delivery]:
    filters = dict.fromkeys(("id", "run", "feed", "state", "before")) | wanted
    with host.session() as db:
        rows = SQL.run(db, "deliveries", tenants=tenants, limit=limit, replicas_cursor=INTO, **filters)
        return [Delivery(*row) for row in rows]
