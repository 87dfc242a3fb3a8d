"""The software that a farm can set up: what the packs ship, and what its organisation has mapped itself."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

from intakt import registry
from intakt.access.caller import Person
from intakt.access.refusals import ForbiddenError, NotFoundError
from intakt.db.statements import Connection, Statements
from intakt.errors import UsageError
from intakt.ledger.catalog import Tenant
from intakt.schema.names import storable
from intakt.sources.vendors.base import FormField
from intakt.sync.base import Catalogue, Software
from intakt.sync.context import SyncContext

SQL = Statements(__file__)
MOST_OWN = 50


@dataclass(frozen=True)
class MappingInfo:
    software: str
    title: str
    scope: Literal["global", "organisation"]
    versions: tuple[str, ...]
    fields: tuple[FormField, ...]


def applying(db: Connection, tenants: Collection[Tenant]) -> dict[Tenant, dict[str, Software]]:
    """An organisation's mapping takes the place of the shipped one of its name."""
    found = {tenant: dict(_shipped()) for tenant in tenants}
    by_id = {tenant.id: found[tenant] for tenant in tenants}
    for ids, name, catalogue, text in SQL.run(db, "applying", tenants=list(by_id)):
        try:
            own = _own(catalogue, name, text)
        except UsageError:  # its pack has gone or changed; reading with another mapping would be a guess
            own = None
        for id_ in ids:
            by_id[id_].pop(name, None)
            by_id[id_].update({name: own} if own else {})
    return found


def of_tenant(db: Connection, tenant: Tenant) -> dict[str, Software]:
    return applying(db, [tenant])[tenant]


def described(software: Software) -> MappingInfo:
    is_shipped = _shipped().get(software.name) is software
    return MappingInfo(
        software.name, software.title, "global" if is_shipped else "organisation", software.versions, software.fields
    )


def why_unread(mappings: dict[str, Software], name: str, version: str | None) -> str | None:
    if name not in mappings:
        return f"no mapping reads {name}. Add one for the organisation."
    known = mappings[name].versions
    if version is None or not known or version in known:
        return None
    return f"no mapping reads version {version} of {name}, only {', '.join(known)}. Add one for the organisation."


def put_own(
    syncs: SyncContext, person: Person, organisation: str, name: str, text: str, pack: str | None
) -> MappingInfo:
    """It reads the runs that commit from now on, at all of the organisation's farms."""
    with syncs.session() as db:
        id_ = _set_up_of(db, person, organisation)
    if not re.fullmatch(r"[a-z][a-z0-9_.-]{0,62}", name):
        raise UsageError("that cannot name a software. Use up to 63 small letters, digits and underscores.")
    readings = {each: own for each in ([pack] if pack else _catalogues()) if (own := _own(each, name, storable(text)))}
    if len(readings) != 1:
        raise UsageError(f"name the pack whose mapping this is as `pack`. Installed: {', '.join(_catalogues())}.")
    ((pack, software),) = readings.items()
    with syncs.session() as db:
        facts = {"organisation": id_, "name": name, "pack": pack, "text": storable(text), "by": person.name}
        if not SQL.run(db, "put", **facts, most=MOST_OWN).rowcount:
            raise UsageError(f"an organisation can have {MOST_OWN} mappings. Delete one.")
    return described(software)


def delete_own(syncs: SyncContext, person: Person, organisation: str, name: str) -> None:
    with syncs.session() as db:
        if not SQL.run(db, "delete", organisation=_set_up_of(db, person, organisation), name=storable(name)).rowcount:
            raise NotFoundError(f"mapping {name}")


def _set_up_of(db: Connection, person: Person, organisation: str) -> int:
    owned = SQL.run(db, "owned", name=storable(organisation)).fetchall()
    known = {tenant.name for tenant in person.tenants()}
    if not any(tenant in known for _, tenant in owned):
        raise NotFoundError(f"organisation {organisation}")
    if not all(person.may("sources.manage", tenant) for _, tenant in owned):
        raise ForbiddenError(f"a mapping acts on all farms of {organisation}, so it needs sources.manage on all.")
    person.require_set_up(owned[0][1])
    return int(owned[0][0])


def _catalogues() -> list[str]:
    return sorted(registry.installed("catalogue"))


@cache
def _shipped() -> dict[str, Software]:
    catalogues: list[Catalogue] = [registry.create("catalogue", name) for name in _catalogues()]
    return {software.name: software for catalogue in catalogues for software in catalogue.software()}


@lru_cache(maxsize=512)
def _own(pack: str, name: str, text: str) -> Software | None:
    catalogue: Catalogue = registry.create("catalogue", pack)
    return catalogue.own(name, text)
