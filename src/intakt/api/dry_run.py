"""A dry run is the real path, in a transaction that is rolled back, on an archive that is thrown away."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from psycopg import sql

from intakt.archive.store import DiskStore, Overlay, Store
from intakt.db.statements import Connection, Statements, names
from intakt.ledger.catalog import Table

if TYPE_CHECKING:
    from intakt.ledger.revisions import Difference


@contextmanager
def rehearsing(db: Connection, store: Store) -> Iterator[Store]:
    with db.transaction(force_rollback=True), tempfile.TemporaryDirectory(prefix="intakt-dry-run-") as scratch:
        yield Overlay(DiskStore(Path(scratch)), store)


SQL = Statements(__file__)
SHOWN = 1000


def latest_differences(db: Connection, table: Table) -> list["Difference"]:
    """Those of this session's latest write."""
    from intakt.ledger.revisions import difference  # here, since every load imports this module

    rows = SQL.run(
        db,
        "latest",
        current=table.current,
        history=table.history,
        identity=names(table.identity),
        live=sql.SQL("not _retired" if table.retires else "true"),
        limit=sql.Literal(SHOWN),
    )
    return [difference(table, before, after) for before, after in rows]
