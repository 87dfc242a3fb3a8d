"""Closes batches by time or by a command. Each closing is a write, with a number."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial

from psycopg import sql

from intakt.batches import backlog
from intakt.batches.rules import Rules
from intakt.batches.state import BatchState, Update
from intakt.batches.store import BatchStore, all_store, put
from intakt.db.statements import Connection, Statements, all_of
from intakt.errors import SchemaError
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.entries import WriteEntry, WriteStamp
from intakt.ledger.producer import Destination, Producer, commit
from intakt.ledger.write import Shape, Write
from intakt.schema.dataset import Dataset

SQL = Statements(__file__)
PAUSED_AFTER = "30s"


Decide = Callable[[BatchStore, int], Update]


class CloseEntry(WriteEntry, kw_only=True, frozen=True):
    PRODUCER = "close"
    closed: dict[str, Update]


class Closing(Producer[int]):
    """Changes no record, and gives how many batches it closed."""

    def __init__(self, db: Connection, tenant: Tenant, dataset: str, decide: Decide) -> None:
        self._db, self._tenant, self._dataset, self._decide = db, tenant, dataset, decide

    @classmethod
    def as_recorded(cls, db: Connection, tenant: Tenant, entry: CloseEntry) -> "Closing":
        ((dataset, update),) = entry.closed.items()
        return cls(db, tenant, dataset, partial(_as_recorded, update))

    def shapes(self) -> Mapping[str, Shape]:
        return {self._dataset: _as_it_stands}

    def prepare(self, write: Write) -> None:
        self._update = self._decide(BatchStore(self._db, write.tables[self._dataset], self._tenant), write.id)
        if not self._update.batches:  # a delivery or another process came first
            raise _NothingToCloseError
        write.changed_batches = True

    def fill(self, destination: Destination) -> None:
        destination.change(self._dataset).apply()

    def entry(self, write: Write) -> CloseEntry:
        return CloseEntry(write=WriteStamp(kind="close", origin={}), closed={self._dataset: self._update})

    def finish(self, write: Write) -> int:
        return len(self._update.batches)


class _NothingToCloseError(Exception):
    pass


def close_due(db: Connection) -> int:
    """Close every batch whose time has come, and return how many."""
    closed = 0
    for store in all_store(db, only_open=True):
        if Rules(store).due():  # a look without the lock, so that most calls wait for no writer
            try:
                closed += _close(db, store.tenant, store.table.name, _by_time)
            except SchemaError:  # its table is gone, which must not keep other datasets waiting
                continue
    return closed


def close_now(db: Connection, tenant: Tenant, dataset: str, batch: str) -> None:
    _close(db, tenant, dataset, partial(_by_command, batch))


def adopt(db: Connection, table: Table, tenant: Tenant, write_id: int) -> None:
    """Open the batches that only a re-parse has brought about. It reads no clock, since a rebuild repeats it."""
    if not table.dataset.spec.batched:
        return
    mine = all_of([sql.SQL("_tenant = {}").format(sql.Literal(tenant.name))] * table.shared)
    ids = {"dataset": table.id, "tenant": tenant.id, "write_id": write_id}
    literals = {name: sql.Literal(value) for name, value in ids.items()}
    rounded = sql.Literal(bool(table.dataset.spec.batch_interval))
    found = SQL.run(db, "unlisted", current=table.current, mine=mine, rounded=rounded, **literals)
    states = [
        BatchState(batch=id_, start=start, opened_id=write_id, opened_at=first, last_record_at=last)
        for id_, start, first, last in found
    ]
    put(db, table, tenant, Update(batches=states))


def _close(db: Connection, tenant: Tenant, dataset: str, decide: Decide) -> int:
    with suppress(_NothingToCloseError), _brief_transaction(db):
        return commit(db, tenant, Closing(db, tenant, dataset, decide))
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


def _by_time(store: BatchStore, write_id: int) -> Update:
    Rules(store).close_due(write_id)
    return store.save()


def _by_command(batch: str, store: BatchStore, write_id: int) -> Update:
    """Lanes and feeds that have long been silent are given up too, or they would hold the next batch as well."""
    if (state := store.open.get(batch)) is None:
        return Update()
    since = store.now - timedelta(seconds=store.spec.batch_close_timeout_sec)
    store.forget(lane for lane in store.lanes.values() if lane.name not in state.passed_by and lane.heard_at < since)
    backlog.give_up(store.db, store.tenant, store.table.name, since)
    store.close(state, write_id, "command")
    return store.save()


def _as_recorded(update: Update, store: BatchStore, write_id: int) -> Update:
    put(store.db, store.table, store.tenant, update)
    return update
