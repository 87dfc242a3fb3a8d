"""Lists a dataset's batches, and closes one by hand."""

from dataclasses import dataclass
from datetime import datetime

from intakt.api.site import AtSite
from intakt.db.statements import Statements
from intakt.errors import SchemaError
from intakt.ledger import catalog, journal, query
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.query import At

SQL = Statements(__file__)


@dataclass(frozen=True, kw_only=True)
class BatchInfo:
    """A row of the view `intakt_ledger.batches`."""

    dataset: str
    tenant: str
    batch: str
    closed: bool
    follows: str | None
    """For a follow-up batch, the one that its records came too late for."""
    opened_write: int
    closed_write: int | None
    opened_at: datetime
    closed_at: datetime | None
    closed_by: str | None
    """successor, timeout, command or late."""


class BatchesApi(AtSite):
    def batches(
        self, dataset: str, *, tenant: str | None = None, at: At | None = None, limit: int | None = None
    ) -> list[BatchInfo]:
        """Newest first; with `at`, as they stood after that write or at that time."""
        with self._site.session() as db:
            name, write = _batched(catalog.existing_table(db, dataset)).name, query.write_number(db, at)
            rows = SQL.run(db, "listed", dataset=name, tenant=tenant, write=write, limit=limit)
            columns = [column.name for column in rows.description or []]
            return [BatchInfo(**dict(zip(columns, row, strict=True))) for row in rows]

    def close_batch(self, dataset: str, batch: str, *, tenant: str | None = None) -> None:
        """Close it now and for good, whatever is still on its way. One that is closed already stays as it is."""
        from intakt.batches.closing import close_now

        with self._site.session() as db:
            table = _batched(catalog.existing_table(db, dataset))
            owners = [Tenant(*row) for row in SQL.run(db, "owners", dataset=table.id, batch=batch, tenant=tenant)]
            if not owners:
                whose = f" for the tenant {tenant}" * (tenant is not None)
                raise SchemaError(f"{table.name} has no batch {batch!r}{whose}. See `intakt batches {table.name}`.")
            if len(owners) > 1:
                raise SchemaError(f"several tenants of {table.name} have a batch {batch!r}. Name one with --tenant.")
            close_now(db, owners[0], table.name, batch)
            journal.copy_after_commit(db)


def _batched(table: Table) -> Table:
    if not table.dataset.spec.batched:
        raise SchemaError(f"{table.name} has no batches. Declare `batch_id_field` or `batch_interval_seconds` for it.")
    return table
