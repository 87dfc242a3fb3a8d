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

    def __init__(self, books: BatchStore, feed: str, write_id: int) -> None:
        self._books, self._feed, self._write_id = books, feed, write_id
        self._named: set[str] = set()

    @abstractmethod
    def follow(self, records: pl.DataFrame) -> pl.Series:
        """Take in records with their BATCH and PARTITION. Return which of them name a closed batch."""

    @abstractmethod
    def finish(self, *, wrote: bool) -> None:
        """Note which batches each lane has now passed."""

    def _in_closed(self, ids: pl.Series) -> pl.Series:
        books, named = self._books, ids.drop_nulls().unique().to_list()
        self._named.update(named)
        if len(self._named) > MOST_BATCHES:
            raise InputError(
                f"it names more than {MOST_BATCHES:,} batches of {books.table.name}. "
                "Check `batch_id_field` and its interval, or split the file."
            )
        return ids.is_in(pl.Series(books.closed_among(named), dtype=pl.String).implode()).fill_null(False)


class ByValue(Advance):
    def __init__(self, books: BatchStore, feed: str, write_id: int, *, alone: bool) -> None:
        super().__init__(books, feed, write_id)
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
        books = self._books
        earlier = {id_: state.after for id_, state in books.open.items()}
        for lane in books.lanes.values():
            for id_ in (reachable(lane.batch, earlier) - {lane.batch}) & books.open.keys():
                books.mark_passed(books.open[id_], lane)

    def _move(self, partition: str, id_: str) -> bool:
        books = self._books
        if id_ in books.closed:
            return False
        lane, state = books.lane(self._feed, partition), books.fill(id_, self._write_id)
        if lane.batch == id_ or lane.name in state.passed_by:
            return True
        if lane.batch is not None and (left := books.open.get(lane.batch)):
            books.mark_passed(left, lane)
            if self._alone:
                books.close(left, self._write_id, "successor", (books.now - left.opened_at).total_seconds())
            elif left.batch not in state.after:
                state.after.append(left.batch)
        lane.batch = id_
        return True


class ByTime(Advance):
    def __init__(self, books: BatchStore, feed: str, write_id: int) -> None:
        super().__init__(books, feed, write_id)
        self._newest: dict[str, tuple[int, str]] = {}

    def follow(self, records: pl.DataFrame) -> pl.Series:
        closed = self._in_closed(records[BATCH])
        rows = records.select(PARTITION, BATCH, START, TIME).filter(~closed).drop_nulls(BATCH)
        horizon = microseconds(self._books.now + FAR_AHEAD)
        for partition, id_, start, time in rows.group_by(PARTITION, BATCH, START).max().sort(START).iter_rows():
            self._books.fill(id_, self._write_id, start)
            if start <= horizon:  # a time far in the future is more likely a fault than a successor
                self._newest[partition] = max((time, id_), self._newest.get(partition, (time, id_)))
        return closed

    def finish(self, *, wrote: bool) -> None:
        """A lane stands at its latest delivery and not at its highest time, so one wrong time has no lasting effect."""
        books = self._books
        for partition, (time, id_) in self._newest.items():
            lane = books.lane(self._feed, partition)
            lane.time, lane.batch = time, id_
        for lane in books.lanes.values():
            for state in books.open.values():
                if state.batch < (lane.batch or ""):
                    books.mark_passed(state, lane)


class ByClock(Advance):
    def __init__(self, books: BatchStore, feed: str, write_id: int, received_at: datetime) -> None:
        """The batch is that of the delivery's receipt, or if that is closed, the first from now on that is not."""
        super().__init__(books, feed, write_id)
        interval = books.spec.batch_interval
        self._start = microseconds(received_at) // interval * interval
        while books.closed_among([self._id]):
            self._start = max(self._start + interval, microseconds(books.now) // interval * interval)
        self.by_clock = self._id

    @property
    def _id(self) -> str:
        return str(window_ids(pl.Series([self._start]), "timestamptz", self._books.spec)[0])

    def follow(self, records: pl.DataFrame) -> pl.Series:
        return pl.repeat(False, records.height, eager=True)

    def finish(self, *, wrote: bool) -> None:
        books = self._books
        if wrote:
            books.fill(self._id, self._write_id, self._start)
        newest = max(books.open, default="")
        for state in books.open.values():
            if state.batch < newest and state.passed_at is None:
                books.touch(state).passed_at = books.now
