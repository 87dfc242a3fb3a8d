"""What an organisation types in or uploads for one of its tenants."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from hashlib import sha256
from typing import Any

from intakt import registry
from intakt.access.caller import Person
from intakt.access.refusals import ForbiddenError, NotFoundError
from intakt.api.amendments import ReplayReport
from intakt.api.remote.host import Host
from intakt.api.remote.paging import PAGE, Page, page_of, place_at
from intakt.api.remote.scope import remote_options
from intakt.api.report import LoadError, LoadReport
from intakt.archive.archive import Archive
from intakt.archive.store import Store
from intakt.db.statements import Statements
from intakt.errors import InputError, UsageError
from intakt.formats.archived import opened
from intakt.ledger.edits import own_feed
from intakt.schema.options import Options
from intakt.schema.reading import Reading
from intakt.sources.vendors.base import FormField
from intakt.sync.base import Catalogue

SQL = Statements(__file__)
ADAPTER_SUFFIX = ".entries"
Typed = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Upload:
    delivery: int
    name: str
    size: int
    received_at: datetime
    state: str
    skips: int


@dataclass(frozen=True)
class Unwritten:
    """An upload that failed or asked a question. Its bytes are kept, so that it need not be sent again."""

    delivery: int
    job: int
    name: str
    sha256: str
    error: str
    options: dict[str, Any]


@dataclass(frozen=True)
class Entry:
    fields: dict[str, str]
    entered_at: datetime
    timezone: str | None


def packs() -> list[str]:
    """Those that take entries."""
    adapters = registry.installed("adapter")
    return sorted(name.removesuffix(ADAPTER_SUFFIX) for name in adapters if name.endswith(ADAPTER_SUFFIX))


def form(pack: str) -> Sequence[FormField]:
    return catalogue(pack).entry_form()


def catalogue(pack: str) -> Catalogue:
    _adapter(pack)
    found: Catalogue = registry.create("catalogue", pack)
    return found


def standing(host: Host, person: Person, tenant: str, pack: str, *, cancelled_too: bool = False) -> Iterator[Entry]:
    """The typed entries as they were last sent, the latest first. A caller that stops early reads no more."""
    feed = own_feed(_organisation(host, person, tenant))
    with host.session() as db:
        sent = SQL.run(db, "typed", tenant=tenant, feed=feed, adapter=_adapter(pack)).fetchall()
        redactions = SQL.value(db, "redactions", tenant=tenant)
    seen = set()
    for digest, received_at, timezone in sent:
        for fields in reversed(_typed_in(host.site.store, tenant, digest, redactions)):
            if (key := (fields.get("source"), fields.get("id"))) not in seen and (
                cancelled_too or not fields.get("_deleted")
            ):
                yield Entry(fields, received_at, timezone)
            seen.add(key)


@lru_cache(2048)
def _typed_in(store: Store, tenant: str, digest: str, _redactions: int) -> list[dict[str, str]]:
    """Only a redaction changes a file, so what was read holds until the next."""
    content, stand_in = opened(Archive(store, tenant), digest, None)
    if stand_in:
        batches = stand_in.read(content, Reading(digest, Options(format="jsonl")))
        entries = [row for each in batches for row in each.texts().to_dicts()]
        entries = [each | {"_deleted": each.get("_deleted") == "true"} for each in entries]
    else:
        with content.open() as lines:
            entries = [json.loads(line, parse_float=str, parse_int=str) for line in lines if line.strip()]
    return [{name: str(value) for name, value in entry.items() if value not in (None, False)} for entry in entries]


def enter(
    host: Host,
    person: Person,
    tenant: str,
    pack: str,
    content: Typed | bytes,
    options: Mapping[str, str],
    name: str | None = None,
) -> LoadReport:
    """Add or replace entries: typed ones, or the bytes of a file with its name."""
    by = _organisation(host, person, tenant)
    how = {"adapter": _adapter(pack), "tenant": tenant, "name": name}
    try:
        return host.intakt.enter(content, by=by, options=remote_options(options), **how)
    except LoadError as error:
        raise InputError(error.reports[0].error) from None
    finally:
        if isinstance(content, bytes):
            _give_up_earlier_tries(host, person, tenant, sha256(content).hexdigest())


def unwritten(host: Host, person: Person, tenant: str) -> list[Unwritten]:
    """The newest first."""
    feed = own_feed(_organisation(host, person, tenant))
    with host.session() as db:
        return [Unwritten(*row) for row in SQL.run(db, "unwritten", tenant=tenant, feed=feed)]


def content_of(host: Host, tenant: str, upload: Unwritten) -> bytes:
    with Archive(host.site.store, tenant).open(upload.sha256) as stream:
        return stream.read()


def _give_up_earlier_tries(host: Host, person: Person, tenant: str, digest: str) -> None:
    feed = own_feed(_organisation(host, person, tenant))
    with host.session() as db:
        jobs = SQL.run(db, "earlier_tries", tenant=tenant, feed=feed, sha256=digest).fetchall()
    for (job,) in jobs:
        host.intakt.give_up_job(job, by=person.name)


def cancel(host: Host, person: Person, tenant: str, pack: str, entries: Typed) -> LoadReport:
    return enter(host, person, tenant, pack, [{**entry, "_deleted": True} for entry in entries], {}, "cancellation")


def uploads(host: Host, person: Person, tenant: str, after: str | None = None, limit: int = PAGE) -> Page[Upload]:
    """Newest first."""
    found = _uploads(host, person, tenant, before=place_at(after, int), limit=limit + 1)
    return page_of(found, limit, lambda upload: upload.delivery)


def discard(host: Host, person: Person, tenant: str, delivery: int) -> None:
    """Give up an upload that was never written."""
    for each in unwritten(host, person, tenant):
        if each.delivery == delivery:
            host.intakt.give_up_job(each.job, by=person.name)


def delete_upload(host: Host, person: Person, tenant: str, delivery: int) -> ReplayReport:
    """Cancel its records. Its bytes stay in the archive."""
    if not _uploads(host, person, tenant, delivery=delivery):
        raise NotFoundError(f"upload {delivery}")
    return host.intakt.withdraw(delivery=delivery, tenant=tenant, by=_organisation(host, person, tenant))[0]


def _uploads(
    host: Host, person: Person, tenant: str, delivery: int | None = None, before: int | None = None, limit: int = 1
) -> list[Upload]:
    feed = own_feed(_organisation(host, person, tenant))
    with host.session() as db:
        rows = SQL.run(db, "uploads", tenant=tenant, feed=feed, delivery=delivery, before=before, limit=limit)
        return [Upload(*row) for row in rows]


def _organisation(host: Host, person: Person, tenant: str) -> str:
    found = person.require("animal_records.edit_own", tenant)
    with host.session() as db:
        if organisation := SQL.value(db, "owner", tenant=found.id):
            return str(organisation)
    raise ForbiddenError(f"no organisation owns {tenant}, so none can make entries. See `intakt access own`.")


def _adapter(pack: str) -> str:
    if pack not in packs():
        raise UsageError(f"no pack {pack!r} takes entries. Choose from: {', '.join(packs())}.")
    return pack + ADAPTER_SUFFIX
