"""The batches and lanes of one dataset and tenant. Change them only under that dataset's lock."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

import msgspec
import psycopg

from intakt.batches.state import BatchState, Cause, Lane, Update
from intakt.db.statements import Connection, Statements
from intakt.ledger import catalog
from intakt.ledger.catalog import Table, Tenant

SQL = Statements(__file__)


class BatchStore:
    def __init__(self, db: Connection, table: Table, tenant: Tenant) -> None:
        self.db, self.table, self.tenant, self.spec = db, table, tenant, table.dataset.spec
        self.now: datetime = SQL.value(db, "clock")
        self.slowest, self.has_closed = self.run("summary").fetchall()[0]
        self.open = {state.batch: state for state in self._states("open")}
        self.closed: dict[str, BatchState] = {}
        """Only those that have been looked up, or that this write has closed."""
        lanes = msgspec.convert([row for (row,) in self.run("lanes")], list[Lane])
        self.lanes = {lane.name: lane for lane in lanes}
        self._changed: dict[str, BatchState] = {}
        self._heard: dict[str, Lane] = {}
        self._forgotten: list[Lane] = []

    def run(self, statement: str, **arguments: Any) -> psycopg.Cursor[Any]:
        return SQL.run(self.db, statement, dataset=self.table.id, tenant=self.tenant.id, **arguments)

    def closed_among(self, ids: Collection[str]) -> list[str]:
        if self.has_closed and (unknown := [id_ for id_ in ids if id_ not in self.open and id_ not in self.closed]):
            self.closed |= {state.batch: state for state in self._states("named", ids=unknown)}
        return [id_ for id_ in ids if id_ in self.closed]

    def fill(self, id_: str, write_id: int, start: int | None = None) -> BatchState:
        """Note that the write has records for this batch, and open it if it is new."""
        if id_ not in self.open:
            self.open[id_] = BatchState(
                batch=id_, start=start, opened_id=write_id, opened_at=self.now, last_record_at=self.now
            )
        self.open[id_].last_record_at = self.now
        return self.touch(self.open[id_])

    def touch(self, state: BatchState) -> BatchState:
        self._changed[state.batch] = state
        return state

    def lane(self, feed: str, partition: str) -> Lane:
        """Note that the write has records from this lane."""
        new = Lane(feed=feed, partition=partition, heard_at=self.now)
        self._heard[new.name] = lane = self.lanes.setdefault(new.name, new)
        return lane

    def forget(self, lanes: Iterable[Lane]) -> None:
        self._forgotten += [self.lanes.pop(lane.name) for lane in list(lanes)]

    def mark_passed(self, state: BatchState, lane: Lane) -> None:
        if lane.name not in state.passed_by:
            state.passed_by.append(lane.name)
            self.touch(state).passed_at = self.now

    def close(self, state: BatchState, write_id: int, cause: Cause, span: float | None = None) -> None:
        state.closed_id, state.closed_at, state.closed_by, state.span = write_id, self.now, cause, span or None
        state.after, state.passed_by = [], []
        self.closed[state.batch] = self.touch(self.open.pop(state.batch))

    def end_of_writing(self) -> None:
        """Waiting counts from here, so the time that a large delivery takes is not taken for silence."""
        began = self.now
        self.now = now = SQL.value(self.db, "clock")
        for lane in self._heard.values():
            lane.heard_at = now
        for state in self._changed.values():
            for moment in ("opened_at", "last_record_at", "passed_at", "closed_at"):
                if getattr(state, moment) == began:
                    setattr(state, moment, now)

    def save(self) -> Update:
        update = Update(batches=[*self._changed.values()], lanes=[*self._heard.values()], forgotten=self._forgotten)
        put(self.db, self.table, self.tenant, update)
        return update

    def _states(self, statement: str, **arguments: Any) -> list[BatchState]:
        return msgspec.convert([row for (row,) in self.run(statement, **arguments)], list[BatchState])


def put(db: Connection, table: Table, tenant: Tenant, update: Update) -> None:
    for part, rows in msgspec.structs.asdict(update).items():
        if rows:
            SQL.run(db, f"put_{part}", dataset=table.id, tenant=tenant.id, rows=msgspec.json.encode(rows).decode())


def all_store(db: Connection, *, only_open: bool) -> Iterable[BatchStore]:
    """Those of each dataset and tenant that has batches."""
    for name, *tenant in SQL.run(db, "with_open" if only_open else "with_any").fetchall():
        if table := catalog.find_table(db, name, must_stand=False):
            yield BatchStore(db, table, Tenant(*tenant))
