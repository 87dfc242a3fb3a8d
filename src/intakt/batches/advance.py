"""How one job's records move their lanes from batch to batch. There is a class for each form of id."""

from abc import ABC, abstractmethod
from datetime import datetime

import polars as pl

from intakt.batches.rules import FAR_AHEAD, microseconds, reachable
from intakt.batches.store import BatchStore
from intakt.errors import InputError
from intakt.schema.batch_ids import START, TIME, window_ids
from intakt.schema.batching import BATCH

PARTITION = "_partition"
MOST_BATCHES = 100_000  # that one job may name


class Advance(ABC):
    by_clock: str | None = None

    def __init__(self, store: BatchStore, feed: str, write_id: int) -> None:
        self._store, self._feed, self._write_id = store, feed, write_id
        self._named: set[str] = set()

    @abstractmethod
    def follow(self, records: pl.DataFrame) -> pl.Series:
        """Take in records with their BATCH and PARTITION. Return which of them name a closed batch."""

    @abstractmethod
    def finish(self, *, wrote: bool) -> None:
        """Note which batches each lane has now passed."""

    def _in_closed(self, ids: pl.Series) -> pl.Series:
        store, named = self._store, ids.drop_nulls().unique().to_list()
        self._named.update(named)
        if len(self._named) > MOST_BATCHES:
            raise InputError(
                f"it names more than {MOST_BATCHES:,} batches of {store.table.name}. "
                "Check `batch_id_field` and its interval, or split the file."
            )
        return ids.is_in(pl.Series(store.closed_among(named), dtype=pl.String).implode()).fill_null(False)


class ByValue(Advance):
    def __init__(self, store: BatchStore, feed: str, write_id: int, *, alone: bool) -> None:
        super().__init__(store, feed, write_id)
        self._alone = alone

    def follow(self, records: pl.DataFrame) -> pl.Series:
        closed = self._in_closed(records[BATCH])
        rows = records.select(BATCH, PARTITION).with_row_index("row").filter(~closed).drop_nulls(BATCH)
        rows = rows.with_columns(moves=pl.col(BATCH).ne_missing(pl.col(BATCH).shift()).over(PARTITION))
        moves = rows.filter("moves").select(PARTITION, BATCH).iter_rows()
        late = [number for number, move in enumerate(moves, start=1) if not self._move(*move)]
        # Only a lane that is alone finds a batch closed here, so the moves number its runs of rows.
        return closed.scatter(rows.filter(pl.col("moves").cum_sum().is_in(late))["row"], True) if late else closed

    def finish(self, *, wrote: bool) -> None:
        """A lane that leaves out a value has passed it too, once another has shown the order."""
        store = self._store
        earlier = {id_: state.after for id_, state in store.open.items()}
        for lane in store.lanes.values():
            for id_ in (reachable(lane.batch, earlier) - {lane.batch}) & store.open.keys():
                store.mark_passed(store.open[id_], lane)

    def _move(self, partition: str, id_: str) -> bool:
        store = self._store
        if id_ in store.closed:
            return False
        lane, state = store.lane(self._feed, partition), store.fill(id_, self._write_id)
        if lane.batch == id_ or lane.name in state.passed_by:
            return True
        if lane.batch is not None and (left := store.open.get(lane.batch)):
            store.mark_passed(left, lane)
            if self._alone:
                store.close(left, self._write_id, "successor", (store.now - left.opened_at).total_seconds())
            elif left.batch not in state.after:
                state.after.append(left.batch)
        lane.batch = id_
        return True


class ByTime(Advance):
    def __init__(self, store: BatchStore, feed: str, write_id: int) -> None:
        super().__init__(store, feed, write_id)
        self._newest: dict[str, tuple[int, str]] = {}

    def follow(self, records: pl.DataFrame) -> pl.Series:
        closed = self._in_closed(records[BATCH])
        rows = records.select(PARTITION, BATCH, START, TIME).filter(~closed).drop_nulls(BATCH)
        horizon = microseconds(self._store.now + FAR_AHEAD)
        for partition, id_, start, time in rows.group_by(PARTITION, BATCH, START).max().sort(START).iter_rows():
            self._store.fill(id_, self._write_id, start)
            if start <= horizon:  # a time far in the future is more likely a fault than a successor
                self._newest[partition] = max((time, id_), self._newest.get(partition, (time, id_)))
        return closed

    def finish(self, *, wrote: bool) -> None:
        """A lane stands at its latest delivery and not at its highest time, so one wrong time has no lasting effect."""
        store = self._store
        for partition, (time, id_) in self._newest.items():
            lane = store.lane(self._feed, partition)
            lane.time, lane.batch = time, id_
        for lane in store.lanes.values():
            for state in store.open.values():
                if state.batch < (lane.batch or ""):
                    store.mark_passed(state, lane)


class ByClock(Advance):
    def __init__(self, store: BatchStore, feed: str, write_id: int, received_at: datetime) -> None:
        """The batch is that of the delivery's receipt, or if that is closed, the first from now on that is not."""
        super().__init__(store, feed, write_id)
        interval = store.spec.batch_interval
        self._start = microseconds(received_at) // interval * interval
        while store.closed_among([self._id]):
            self._start = max(self._start + interval, microseconds(store.now) // interval * interval)
        self.by_clock = self._id

    @property
    def _id(self) -> str:
        return str(window_ids(pl.Series([self._start]), "timestamptz", self._store.spec)[0])

    def follow(self, records: pl.DataFrame) -> pl.Series:
        return pl.repeat(False, records.height, eager=True)

    def finish(self, *, wrote: bool) -> None:
        store = self._store
        if wrote:
            store.fill(self._id, self._write_id, self._start)
        newest = max(store.open, default="")
        for state in store.open.values():
            if state.batch < newest and state.passed_at is None:
                store.touch(state).passed_at = store.now
