"""Removes a tenant from the database, from past reads and from the archive.

The request commits first, and from then on the tenant takes no work. Each later step can be done twice, so an erasure
resumes by starting again. Rows go before the files that they refer to.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace
from psycopg import errors, sql

from intakt.archive.archive import AREAS, Archive
from intakt.archive.erasures import ErasureRecord, keep_record
from intakt.archive.store import Store
from intakt.db.locks import lock_out_readers
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, SchemaError
from intakt.ledger import catalog, guard, pairing, tenant_lock
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.comparison import Comparison
from intakt.lifecycle.ownership import TENANTS, Ownership
from intakt.lifecycle.statistics import renew_statistics

SQL = Statements(__file__)


@dataclass(frozen=True, kw_only=True)
class ErasureReport:
    """What the tenant had when the command began. After a crash, that is what was left."""

    tenant: str
    records: dict[str, int]
    """By dataset."""
    dropped_datasets: list[str]
    """Those that were the tenant's alone."""
    deliveries: int
    writes: int
    archive_objects: int
    notices: list[str]
    """Where values may live on, beyond Intakt's reach."""
    finished_at: datetime | None = None


class Erasure:
    def __init__(self, db: Connection, store: Store, tenant_name: str) -> None:
        self._db, self._store, self._name = db, store, tenant_name
        self._prefixes = [Archive(store, tenant_name).key(area) for area in AREAS]

    def survey(self) -> ErasureReport:
        """Change nothing, and raise if the erasure could not go through."""
        db, name = self._db, self._name
        pairing.require_in_full(db)
        tenant_id, deliveries, writes, begun, erased_at = SQL.run(db, "extent", name=name).fetchall()[0]
        objects = sum(1 for prefix in self._prefixes for _ in self._store.keys(prefix))
        absent = tenant_id is None and not objects and not begun
        if absent and not erased_at:
            raise IntaktError(f"there is no tenant {name}. `intakt log --json` shows the tenant of each write.")
        records, tables = dict(SQL.run(db, "records", name=name).fetchall()), self._tables(tenant_id)
        own = [table for table in tables if not table.shared]
        self._refuse_dependents(own)
        return ErasureReport(
            tenant=name,
            records=records,
            dropped_datasets=[table.name for table in own],
            deliveries=deliveries,
            writes=writes,
            archive_objects=objects,
            notices=self._out_of_reach([table for table in tables if table.name in records]),
            finished_at=erased_at if absent else None,
        )

    def carry_out(self, on_wait: Callable[[], None]) -> tuple[datetime, list[str]]:
        """Return when it finished, and more notices."""
        db = self._db
        with db.transaction():
            tenant = catalog.tenant_named(db, self._name)
            request = SQL.value(db, "request", name=tenant.name, ancestors=Comparison(db, self._store).ancestors)
        with suppress(errors.LockNotAvailable), tenant_lock.alone(db, tenant.name, wait_seconds=1):
            return self._erase(tenant, request)
        on_wait()
        with tenant_lock.alone(db, tenant.name):
            return self._erase(tenant, request)

    def repeat_in_database(self) -> None:
        """For a restored database that catches up with an erasure which the archive has been through."""
        if tenant_id := SQL.run(self._db, "extent", name=self._name).fetchall()[0][0]:
            tenant = Tenant(tenant_id, self._name)
            self._refuse_dependents([table for table in self._tables(tenant.id) if not table.shared])
            self._delete_rows(tenant, ownership := Ownership(self._db, tenant))
            self._renew_statistics(ownership)
            SQL.run(self._db, "finish", id=None, tenant=tenant.id)

    def _erase(self, tenant: Tenant, request: str) -> tuple[datetime, list[str]]:
        db = self._db
        record = ErasureRecord(*SQL.run(db, "name_writes", id=request, tenant=tenant.id).fetchall()[0])
        if record.finished_at:  # by another command, while this one waited
            return record.finished_at, []
        pairing.advance(db)
        keep_record(self._store, record)
        ownership = Ownership(db, tenant)
        self._delete_rows(tenant, ownership)
        for prefix in self._prefixes:
            self._store.clear(prefix)
        left = self._renew_statistics(ownership)
        with db.transaction():
            self._delete_rows(tenant, ownership)  # a load that was refused meanwhile has left its run
            finished_at = SQL.value(db, "finish", id=request, tenant=tenant.id)
            keep_record(self._store, replace(record, finished_at=finished_at))
        return finished_at, [
            f"the planner statistics of the empty table {name} keep old values until it has rows and is analyzed"
            for name in left
        ]

    def _renew_statistics(self, ownership: Ownership) -> list[str]:
        ledger = [sql.Identifier("intakt_ledger", name) for name in [TENANTS, *ownership.tables]]
        shared = [part for table in self._tables(None) for part in self._parts(table)]
        return renew_statistics(self._db, ledger + shared)

    def _delete_rows(self, tenant: Tenant, ownership: Ownership) -> None:
        self._drop_own_tables(tenant)
        while True:
            # A worker that is ending one of the tenant's jobs takes the same rows in the other order.
            with suppress(errors.DeadlockDetected), self._db.transaction():
                SQL.run(self._db, "lock_tenant", tenant=tenant.id)
                guard.admit(self._db)
                self._delete_records(tenant)
                ownership.delete_rows()
                return

    def _drop_own_tables(self, tenant: Tenant) -> None:
        """By themselves, since that also locks out the readers of the tables that they refer to."""
        db = self._db
        with db.transaction():
            own = [table for table in self._locked_tables(tenant) if not table.shared]
            guard.admit(db)
            for table in own:
                SQL.run(db, "drop_read_at", at=table.at)
            if parts := [part for table in own for part in self._parts(table)]:
                lock_out_readers(db, parts, then=lambda: SQL.run(db, "drop_tables", tables=sql.SQL(", ").join(parts)))

    def _locked_tables(self, tenant: Tenant) -> list[Table]:
        from intakt.ledger import write  # imports polars, which no command's start-up should

        for table in (tables := self._tables(tenant.id)):
            write.SQL.run(self._db, "share_dataset" if table.shared else "lock_dataset", name=table.name)
        return tables

    def _delete_records(self, tenant: Tenant) -> None:
        db, tables = self._db, self._locked_tables(tenant)
        # In one statement, since users may have put foreign keys between datasets.
        deletions = [
            SQL.compose("deletion", step=sql.Identifier(f"step {number}"), table=part, name=sql.Literal(tenant.name))
            for number, part in enumerate(part for table in tables if table.shared for part in self._parts(table))
        ]
        if deletions:
            SQL.run(db, "all_at_once", deletions=sql.SQL(", ").join(deletions))

    def _tables(self, owner: int | None) -> list[Table]:
        """The shared datasets and the owner's, in the order in which writes lock them."""
        found = (catalog.find_table(self._db, n, must_stand=False) for n in sorted(catalog.dataset_names(self._db)))
        return [table for table in found if table and table.tenant_id in (None, owner)]

    def _parts(self, table: Table) -> list[sql.Identifier]:
        """A dataset's table and its history, unless a user has dropped or replaced them."""
        both = (table.current, table.history)
        return [part for part in both if SQL.value(self._db, "stands", table=part.as_string(self._db))]

    def _refuse_dependents(self, own: list[Table]) -> None:
        parts = [part.as_string(self._db) for table in own for part in self._parts(table)]
        reads = [f"{table.at.as_string(self._db)}(bigint)" for table in own]
        if dependents := [name for (name,) in SQL.run(self._db, "dependents", tables=parts, functions=reads)]:
            raise SchemaError(
                f"erasing {self._name} drops the datasets that are its alone, and these rest on them: "
                f"{', '.join(dependents)}. Drop those first; nothing was changed."
            )

    def _out_of_reach(self, tables: list[Table]) -> list[str]:
        current = {table.name: table.current.as_string(self._db) for table in tables}
        return [
            f"the table of {name} was dropped or renamed outside Intakt; if it was renamed, erase it yourself"
            for name, table in current.items()
            if not SQL.value(self._db, "stands", table=table)
        ] + stale_views(self._db, tables)


def stale_views(db: Connection, tables: list[Table]) -> list[str]:
    views = SQL.run(db, "materialized_views", tables=[table.current.as_string(db) for table in tables])
    return [f"the materialized view {view} keeps its rows until you refresh it" for (view,) in views]
