"""The ordered account of all that decides the tables. It is written in the database and copied to the archive."""

import heapq
import json
import time
from collections import deque
from collections.abc import Collection, Iterable, Iterator

from intakt.archive.archive import Archive
from intakt.archive.journal_files import keep_entries
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, MismatchError
from intakt.ledger import journal_packs, pairing
from intakt.ledger.catalog import Tenant
from intakt.ledger.entries import E, Entry, decode, encode

SQL = Statements(__file__)
PROMPT_COPIES, COPY_SECONDS = 10, 30
"""A session copies its entries at once, until it has lately done that so often. Then it copies them in groups."""


def record(db: Connection, tenant: Tenant, entry: Entry, datasets: Iterable[str] = ()) -> None:
    """Add an entry, in the transaction that does what it says."""
    pairing.require_once(db)
    facts = {"tenant": tenant.id, "kind": entry.KIND, "body": encode(entry), "datasets": list(datasets)}
    if not SQL.run(db, "record", **facts).rowcount:
        raise MismatchError(pairing.REBUILDING)


def entries_about(
    db: Connection, tenant: Tenant, datasets: Collection[str], *types: type[E], first: int = 0
) -> Iterator[E]:
    """The entries of these types that bear on these datasets, in order, from the id `first` on."""
    facts = {"tenant": tenant.id, "datasets": list(datasets), "kinds": [each.KIND for each in types], "first": first}
    rows = SQL.run(db, "about", **facts).fetchall()
    may_be_packed = any(journal_packs.takes(each.KIND, each.PRODUCER) for each in types)
    packed = journal_packs.entries_about(db, tenant, datasets, first) if may_be_packed else ()
    seen = 0
    for id_, kind, body in heapq.merge(rows, packed, key=lambda row: row[0]):
        if id_ != seen and (entry := decode(kind, body, *types)):  # it may have been packed just now
            yield entry
        seen = id_


def last_id_about(db: Connection, tenant: Tenant, dataset: str) -> int:
    return int(SQL.value(db, "last_about", tenant=tenant.id, dataset=dataset) or 0)


def copy_after_commit(db: Connection) -> list[str]:
    """For a command whose work has committed, so that a failure here is not its failure. Return any notice."""
    try:
        with translate_errors():
            copy_to_archive(db)
    except IntaktError as error:
        return [f"the journal is not yet copied to the archive, which the next load will do: {error}"]
    return []


def is_copy_due(db: Connection) -> bool:
    """For a process that will copy again before it ends. Asking tells `verify` that the entries are in hand."""
    if db.journal_copies is None:
        SQL.run(db, "announce_copier")
        db.journal_copies = deque(maxlen=PROMPT_COPIES)
    now, copies = time.monotonic(), db.journal_copies
    is_busy = len(copies) == PROMPT_COPIES and now - copies[0] < 2 * PROMPT_COPIES * COPY_SECONDS
    if is_due := bool(SQL.value(db, "is_due", seconds=COPY_SECONDS if is_busy else 0)):
        copies.append(now)
    return is_due


def overdue_entries(db: Connection) -> list[int]:
    """Those that are not copied, and that no running process is about to copy."""
    ids, deadline = SQL.value(db, "overdue", among=None, seconds=2 * COPY_SECONDS), time.monotonic() + 3
    # A command copies its entries a moment after their commit.
    while (ids := SQL.value(db, "overdue", among=ids, seconds=2 * COPY_SECONDS)) and time.monotonic() < deadline:
        time.sleep(0.1)
    return list(ids)


def copy_to_archive(db: Connection) -> None:
    """Copy what is committed and not yet copied. An entry may be copied twice; its id tells."""
    tenants = set()
    while ids := SQL.value(db, "uncopied"):
        pairing.advance(db)
        with db.transaction():
            for instance, tenant_id, tenant, entries in SQL.run(db, "take_for_copying", ids=ids).fetchall():
                keep_entries(Archive(db.archive(), tenant), instance, list(map(json.loads, entries)))
                tenants.add(tenant_id)
    for tenant_id in tenants:
        journal_packs.pack(db, tenant_id)
