"""Gives each record its batch and tells which are late: by the books on arrival, and by the journal in a replay."""

from abc import ABC, abstractmethod

import polars as pl

from intakt.batches import store as bookkeeping
from intakt.batches.advance import PARTITION, Advance, ByClock, ByTime, ByValue
from intakt.batches.backlog import WHOLE_FEED
from intakt.batches.probe import NTH, Probe
from intakt.batches.rules import Rules
from intakt.batches.state import Assignment, Late
from intakt.batches.store import BatchStore
from intakt.db.statements import Connection, Statements
from intakt.ledger.catalog import Tenant
from intakt.ledger.change import Change
from intakt.parse.extract import Parsed
from intakt.queue.jobs import Job
from intakt.schema.batch import DELETED, POSITION
from intakt.schema.batching import BATCH

SQL = Statements(__file__)
FOLLOW_UP = "_follow_up"
_LATE = {POSITION: pl.Int64, NTH: pl.Int64, FOLLOW_UP: pl.String}


class Gate(ABC):
    by_clock: str | None

    def admit(self, records: pl.DataFrame, origin: Parsed) -> tuple[pl.DataFrame, pl.Series]:
        """Return the records with their batches, and which of them are refused."""
        named = pl.col(BATCH) if BATCH in records else pl.lit(self.by_clock, pl.String)
        records = records.with_columns(pl.when(~pl.col(DELETED)).then(named).alias(BATCH), _nth(records))
        late = self._late(records, origin)
        if late.is_empty():
            return records, pl.repeat(False, records.height, eager=True)
        found = records.select(POSITION, NTH).join(
            late.with_columns(late=True), on=[POSITION, NTH], how="left", maintain_order="left"
        )
        refused = found["late"].is_not_null() & found[FOLLOW_UP].is_null()
        return records.with_columns(pl.coalesce(found[FOLLOW_UP], BATCH).alias(BATCH)), refused

    @abstractmethod
    def _late(self, records: pl.DataFrame, origin: Parsed) -> pl.DataFrame:
        """The late ones, in the shape of _LATE."""

    @abstractmethod
    def finish(self, db: Connection, tenant: Tenant, change: Change) -> Assignment:
        """Bring the books up to date, once the change is applied."""


class RecordedGate(Gate):
    def __init__(self, assignment: Assignment) -> None:
        self._assignment, self.by_clock = assignment, assignment.by_clock
        rows = [(each.delivery, each.first, each.last, each.nth, each.follow_up) for each in assignment.late]
        shape = {"delivery": pl.Int64, "first": pl.Int64, "last": pl.Int64, NTH: pl.Int64, FOLLOW_UP: pl.String}
        self._spans = pl.DataFrame(rows, schema=shape, orient="row")

    def _late(self, records: pl.DataFrame, origin: Parsed) -> pl.DataFrame:
        if records.is_empty() or self._spans.is_empty():
            return pl.DataFrame(schema=_LATE)
        lowest, highest = records.select(lowest=pl.min(POSITION), highest=pl.max(POSITION)).row(0)
        first, last = pl.col("first").clip(lower_bound=lowest), pl.col("last").clip(upper_bound=highest)
        spans = self._spans.filter(first <= last, delivery=origin.delivery.id)
        late = spans.select(pl.int_ranges(first, last + 1).alias(POSITION), NTH, FOLLOW_UP).explode(POSITION)
        return late.unique([POSITION, NTH])

    def finish(self, db: Connection, tenant: Tenant, change: Change) -> Assignment:
        bookkeeping.put(db, change.table, tenant, self._assignment.update)
        return self._assignment


class LiveGate(Gate):
    def __init__(self, store: BatchStore, job: Job, parsed: list[Parsed], write_id: int) -> None:
        self._store, self._job, self._write_id = store, job, write_id
        self._advance = _advance(store, job, parsed, write_id)
        self._probe = Probe(store, job.feed.first_name, write_id)
        self._spans: list[Late] = []
        self._follow_ups: dict[str, str] = {}
        self.by_clock = self._advance.by_clock

    def _late(self, records: pl.DataFrame, origin: Parsed) -> pl.DataFrame:
        closed = self._advance.follow(records.with_columns(_partitions(records, origin)))
        same, frozen = self._probe.compare(records, closed, origin.delivery)
        behind = closed & ~same
        if not (behind | frozen).any():
            return pl.DataFrame(schema=_LATE)
        self._learn(records[BATCH].filter(behind).unique().to_list())
        taken = records[BATCH].set(~behind | frozen | (self._store.spec.late_records == "skip"), None)
        names = {id_: self._follow_up(id_) for id_ in taken.drop_nulls().unique().sort()}
        follow_up = taken.replace_strict(names, default=None, return_dtype=pl.String) if names else taken
        late = records.select(POSITION, NTH, follow_up.alias(FOLLOW_UP)).filter(behind | frozen)
        self._spans += [Late(origin.delivery.id, *span) for span in _spans(late).iter_rows()]
        return late

    def finish(self, db: Connection, tenant: Tenant, change: Change) -> Assignment:
        store = self._store
        self._advance.finish(wrote=bool(change.counts.new or change.counts.changed))
        store.end_of_writing()
        Rules(store, self._job.id).close_due(self._write_id)
        return Assignment(by_clock=self.by_clock, late=self._spans, update=store.save())

    def _learn(self, ids: list[str]) -> None:
        """A batch that timed out while a lane was still filling it shows how long it should have stayed open."""
        store = self._store
        filling = {lane.batch for lane in store.lanes.values()}
        for state in (store.closed[id_] for id_ in ids):
            if state.closed_by == "timeout" and state.batch in filling and not store.open:
                store.touch(state).span = max(state.span or 0, (store.now - state.opened_at).total_seconds())

    def _follow_up(self, id_: str) -> str:
        """It closes with the write that opens it, since nothing can say when the last late record has come."""
        store = self._store
        if id_ not in self._follow_ups:
            number = store.run("count_follow_ups", batch=id_).fetchall()[0][0] + 1
            while (name := f"{id_}/late-{number}") in store.open or store.closed_among([name]):
                number += 1
            state = store.fill(name, self._write_id)
            state.follows, self._follow_ups[id_] = id_, name
            store.close(state, self._write_id, "late")
        return self._follow_ups[id_]


def _advance(store: BatchStore, job: Job, parsed: list[Parsed], write_id: int) -> Advance:
    feed = job.feed.first_name
    if store.spec.round_batch_id_field:
        return ByTime(store, feed, write_id)
    if store.spec.batch_id_field is None:
        return ByClock(store, feed, write_id, SQL.value(store.db, "received_at", delivery=job.deliveries[0].id))
    frames = [each.reading.partitions for each in parsed]
    first, *others = {
        name or WHOLE_FEED for frame in frames for name in ([None] if frame is None else frame["partition"].unique())
    } or {WHOLE_FEED}
    return ByValue(store, feed, write_id, alone=not others and Rules(store, job.id).is_alone(feed, first))


def _nth(records: pl.DataFrame) -> pl.Expr:
    positions = records[POSITION]
    is_plain = positions.is_sorted() and not (positions.diff() == 0).any()
    return (pl.lit(1, pl.Int64) if is_plain else pl.int_range(1, pl.len() + 1).over(POSITION)).alias(NTH)


def _partitions(records: pl.DataFrame, origin: Parsed) -> pl.Expr:
    if (known := origin.reading.partitions) is None:
        return pl.lit(WHOLE_FEED).alias(PARTITION)
    found = records.select(position=POSITION).join(known, on="position", how="left", maintain_order="left")
    return pl.lit(found["partition"].fill_null(WHOLE_FEED)).alias(PARTITION)


def _spans(late: pl.DataFrame) -> pl.DataFrame:
    position = pl.col(POSITION)
    run = (position - pl.int_range(pl.len())).alias("run")
    runs = late.sort(NTH, FOLLOW_UP, POSITION).group_by(NTH, FOLLOW_UP, run, maintain_order=True)
    return runs.agg(first=position.min(), last=position.max()).select("first", "last", NTH, FOLLOW_UP)
