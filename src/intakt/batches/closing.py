"""Closes batches where no delivery does: by time, or at a person's word. Each close is a write, with a number."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec
import psycopg
from psycopg import sql

from intakt.batches import backlog
from intakt.batches.rules import Rules
from intakt.batches.state import BatchState, Update
from intakt.batches.store import BatchStore, all_books, put
from intakt.db.statements import Connection, Statements, all_of
from intakt.errors import SchemaError
from intakt.ledger.catalog import Tenant
from intakt.schema.dataset import Dataset

if TYPE_CHECKING:
    from intakt.ledger.write import Recorded, Write

SQL = Statements(__file__)
PAUSED_AFTER = "30s"


def close_due(db: Connection) -> int:
    """Close every batch whose time has come, and return how many."""
    closed = 0
    for books in all_books(db, only_open=True):
        if Rules(books).due():  # a look without the lock, so that most calls wait for no writer
            try:
                closed += _close(db, books.tenant, books.table.name, _by_time)
            except SchemaError:  # its table is gone, which must not keep other datasets waiting
                continue
    return closed


def close_now(db: Connection, tenant: Tenant, dataset: str, batch: str) -> None:
    _close(db, tenant, dataset, partial(_by_command, batch))


def repeat(db: Connection, tenant: Tenant, entry: dict[str, Any], recorded: "Recorded") -> None:
    """Make a close of the journal again."""
    for dataset, update in entry["closed"].items():
        _close(db, tenant, dataset, partial(_as_recorded, msgspec.convert(update, Update)), recorded)


def adopt(db: Connection, write: "Write", dataset: str, tenant: Tenant) -> None:
    """Open the batches that only a re-parse has brought about. It reads no clock, since a rebuild repeats it."""
    table = write.tables[dataset]
    if not table.dataset.spec.batched:
        return
    mine = all_of([sql.SQL("_tenant = {}").format(sql.Literal(tenant.name))] * table.shared)
    ids = {"dataset": table.id, "tenant": tenant.id, "write_id": write.id}
    literals = {name: sql.Literal(value) for name, value in ids.items()}
    rounded = sql.Literal(bool(table.dataset.spec.batch_interval))
    found = SQL.run(db, "unlisted", current=table.current, mine=mine, rounded=rounded, **literals)
    states = [
        BatchState(batch=id_, start=start, opened_id=write.id, opened_at=first, last_record_at=last)
        for id_, start, first, last in found
    ]
    put(db, table, tenant, Update(batches=states))


def _close(
    db: Connection,
    tenant: Tenant,
    dataset: str,
    decide: Callable[[BatchStore, int], Update],
    recorded: "Recorded | None" = None,
) -> int:
    from intakt.ledger.write import writing  # imports polars

    with _brief_transaction(db), writing(db, tenant, {dataset: _as_it_stands}, recorded) as write:
        update = decide(BatchStore(db, write.tables[dataset], tenant), write.id)
        if not update.batches:  # a delivery or another process came first
            raise psycopg.Rollback
        write.change(dataset).apply()
        write.changed_batches = True
        write.seal("close", {}, {"closed": {dataset: update}})
        return len(update.batches)
    return 0


@contextmanager
def _brief_transaction(db: Connection) -> Iterator[None]:
    """A close is no job, so no lease would take its locks from a process that is paused."""
    with db.transaction():
        SQL.run(db, "limit_silence", limit=PAUSED_AFTER)
        yield


def _as_it_stands(stored: Dataset | None) -> Dataset:
    if stored is None:
        raise SchemaError("the dataset has just been dropped, and its batches with it.")
    return stored


def _by_time(books: BatchStore, write_id: int) -> Update:
    Rules(books).close_due(write_id)
    return books.save()


def _by_command(batch: str, books: BatchStore, write_id: int) -> Update:
    """Lanes and feeds that have long been silent are given up too, or they would hold the next batch as well."""
    if (state := books.open.get(batch)) is None:
        return Update()
    since = books.now - timedelta(seconds=books.spec.batch_close_timeout_sec)
    books.forget(lane for lane in books.lanes.values() if lane.name not in state.passed_by and lane.heard_at < since)
    backlog.give_up(books.db, books.tenant, books.table.name, since)
    books.close(state, write_id, "command")
    return books.save()


def _as_recorded(update: Update, books: BatchStore, write_id: int) -> Update:
    put(books.db, books.table, books.tenant, update)
    return update
