"""Checks a dataset's batches against the journal and against its records."""

from collections.abc import Iterator

from psycopg import sql

from intakt.batches.closing import CloseEntry
from intakt.batches.state import Update
from intakt.db.statements import Connection, Statements, all_of
from intakt.ledger import journal
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.entries import Entry, SchemaEntry
from intakt.parse.contribution import ParseEntry

SQL = Statements(__file__)


def batch_problems(db: Connection, table: Table, tenant: Tenant) -> Iterator[str]:
    if not table.dataset.spec.batched:
        return
    parts = {"dataset": sql.Literal(table.id), "tenant": sql.Literal(tenant.id)}
    listed = dict(SQL.run(db, "closes", **parts).fetchall())
    recorded = _recorded_closes(db, tenant, table.name)
    for id_ in sorted(listed.keys() | recorded.keys()):
        if listed.get(id_) != recorded.get(id_):
            yield f"batch {id_!r} is not {'closed as' if id_ in recorded else 'open, as'} the journal says"
    mine = all_of([sql.SQL("_tenant = {}").format(sql.Literal(tenant.name))] * table.shared)
    rows = SQL.run(db, "records", current=table.current, history=table.history, mine=mine, **parts)
    yield from (problem for (problem,) in rows.fetchall())


def _recorded_closes(db: Connection, tenant: Tenant, dataset: str) -> dict[str, int]:
    closes: dict[str, int] = {}
    types: tuple[type[Entry], ...] = SchemaEntry, ParseEntry, CloseEntry
    for entry in journal.entries_about(db, tenant, [dataset], *types):
        update = Update()
        match entry:
            case SchemaEntry(action="drop"):
                closes.clear()
            case ParseEntry() if dataset in entry.contribution.batches:
                update = entry.contribution.batches[dataset].update
            case CloseEntry():
                update = entry.closed[dataset]
        closes |= {state.batch: state.closed_id for state in update.batches if state.closed_id}
    return closes
