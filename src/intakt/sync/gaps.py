"""Integration gaps: data that a farm has, and that does not arrive."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from intakt.access.caller import Client, Person
from intakt.db.statements import Connection, Statements
from intakt.schema.names import label
from intakt.sync import health, mappings
from intakt.sync.context import SyncContext

SQL = Statements(__file__)
SIGHTINGS_A_CLIENT = 50


@dataclass(frozen=True, kw_only=True)
class Gap:
    kind: Literal["silent", "unread_version"]
    tenant: str
    feed: int | None
    client: int | None
    software: str | None
    """Or the vendor."""
    version: str | None
    since: datetime
    detail: str

    @property
    def place(self) -> tuple[float, int, str, str]:
        """In the order of a list."""
        return self.since.timestamp(), self.feed or self.client or 0, self.kind, self.software or ""


def list_gaps(syncs: SyncContext, person: Person, tenant: str | None = None) -> list[Gap]:
    """The oldest first. None is stored: a gap closes when its run comes, or a mapping reads its version."""
    tenants = {each.id: each for each in (person.tenants() if tenant is None else [person.require(None, tenant)])}
    with syncs.session() as db:
        silent = SQL.run(db, "silent", tenants=list(tenants), grace=health.GRACE).fetchall()
        seen = SQL.run(db, "sightings", tenants=list(tenants)).fetchall()
        readable = mappings.applying(db, {tenants[row[0]] for row in seen})

    def gap(kind: Literal["silent", "unread_version"], row: tuple[Any, ...], detail: str) -> Gap:
        facts = dict(zip(("feed", "client", "software", "version", "since"), row[1:6], strict=True))
        return Gap(kind=kind, tenant=tenants[row[0]].name, detail=detail, **facts)

    found = [gap("silent", row, health.silence(row[5]) + (f" Last: {row[6]}" if row[6] else "")) for row in silent]
    for row in seen:
        if cause := mappings.why_unread(readable[tenants[row[0]]], row[3], row[4]):
            found.append(gap("unread_version", row, cause))
    return sorted(found, key=lambda each: each.place)


def report_sighting(syncs: SyncContext, client: Client, software: str, version: str | None) -> None:
    with syncs.session() as db:
        note_sighting(db, client, software, version)


def note_sighting(db: Connection, client: Client, software: str, version: str | None) -> None:
    """It takes the place of what that client last said of that software."""
    facts = {"software": label("software", software), "version": version and label("version", version)}
    SQL.run(db, "note", client=client.id, **facts, others=SIGHTINGS_A_CLIENT - 1)
