"""The ordered account of all that decides the tables. It is written in the database and copied to the archive."""

from collections.abc import Iterable
from typing import Any

import msgspec

from intakt.archive.archive import Archive
from intakt.archive.journal_files import keep_entries
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, MismatchError
from intakt.ledger import pairing
from intakt.ledger.catalog import Tenant

SQL = Statements(__file__)


def record(db: Connection, tenant: Tenant, kind: str, body: dict[str, Any], datasets: Iterable[str] = ()) -> None:
    """Add an entry, in the transaction that does what it says."""
    pairing.require_once(db)
    entry = {"tenant": tenant.id, "kind": kind, "body": msgspec.to_builtins(body), "datasets": list(datasets)}
    if not SQL.run(db, "record", **entry).rowcount:
        raise MismatchError(pairing.REBUILDING)


def entries_about(db: Connection, tenant: Tenant, datasets: Iterable[str]) -> list[tuple[str, dict[str, Any]]]:
    """The kind and body of each entry that bears on these datasets, in order."""
    return SQL.run(db, "about", tenant=tenant.id, datasets=list(datasets)).fetchall()


def copy_after_commit(db: Connection) -> list[str]:
    """For a command whose work has committed, so that a failure here is not its failure. Return any notice."""
    try:
        with translate_errors():
            copy_to_archive(db)
    except IntaktError as error:
        return [f"the journal is not yet copied to the archive, which the next load will do: {error}"]
    return []


def copy_to_archive(db: Connection) -> None:
    """Copy what is committed and not yet copied. An entry may be copied twice; its id tells."""
    while ids := SQL.value(db, "uncopied"):
        pairing.advance(db)
        with db.transaction():
            for instance, tenant, entries in SQL.run(db, "take_for_copying", ids=ids).fetchall():
                keep_entries(Archive(db.archive(), tenant), instance, entries)
