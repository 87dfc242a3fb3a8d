"""The ordered account of all that decides the tables. It is written in the database and copied to the archive."""

import json
from collections.abc import Iterable
from typing import Any

import msgspec

from intakt.archive.archive import Archive
from intakt.archive.store import Store
from intakt.db.failures import explained
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UnavailableError
from intakt.ledger.catalog import Tenant

SQL = Statements(__file__)
REBUILDING = "a rebuild is unfinished, so nothing may change. Wait for it, or finish it with `intakt rebuild`."


def record(db: Connection, tenant: Tenant, kind: str, body: dict[str, Any], datasets: Iterable[str] = ()) -> None:
    """Add an entry, in the transaction that does what it says."""
    entry = {"tenant": tenant.id, "kind": kind, "body": msgspec.to_builtins(body), "datasets": list(datasets)}
    if not SQL.run(db, "record", **entry).rowcount:
        raise UnavailableError(REBUILDING)


def refuse_while_rebuilding(db: Connection) -> None:
    """No entry can be made then. This says so before any work is spent."""
    if SQL.value(db, "awaits_rebuild"):
        raise UnavailableError(REBUILDING)


def entries_about(db: Connection, tenant: Tenant, datasets: Iterable[str]) -> list[tuple[str, dict[str, Any]]]:
    """The kind and body of each entry that bears on these datasets, in order."""
    return SQL.run(db, "about", tenant=tenant.id, datasets=list(datasets)).fetchall()


def copy_after_commit(db: Connection, store: Store) -> list[str]:
    """For a command whose work has committed, so that a failure here is not its failure. Return any notice."""
    try:
        with explained():
            copy_to_archive(db, store)
    except IntaktError as error:
        return [f"the journal is not yet copied to the archive, which the next load will do: {error}"]
    return []


def copy_to_archive(db: Connection, store: Store) -> None:
    """Copy what is committed and not yet copied. An entry may be copied twice; its id tells."""
    while True:
        with db.transaction():
            pending = SQL.run(db, "uncopied").fetchall()
            for instance, tenant, ids, entries in pending:
                key = Archive(store, tenant).key(
                    "journal", str(instance), f"{ids[0]:012}-{ids[-1]:012}-{len(ids)}.jsonl"
                )
                store.put(key, (json.dumps(entry).encode() + b"\n" for entry in entries))
                SQL.run(db, "mark_copied", ids=ids)
        if not pending:
            return
