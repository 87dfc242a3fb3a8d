"""Compares a feed's datasets with its source, and tells a lasting difference from a change that is on its way.

The datasets are read first, and then the source. Whatever differs is a suspect. While the feed runs, it is asked to
catch up and the suspects are looked at again, until none is left or their number no longer falls.
"""

import secrets
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from intakt.backoff import TICK_SECONDS
from intakt.db.connection import Database
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UsageError
from intakt.intake import cursors, deliveries, feeds
from intakt.runtime.feeds.state import ConfiguredFeed
from intakt.sources.comparison.datasets import at_latest_write
from intakt.sources.comparison.differences import IDENTITY, Differences
from intakt.sources.comparison.requests import REQUEST, Request

SQL = Statements(__file__)
# A value that swings between two states may be caught out of step several times, so cheap rounds go on for longer.
FEWEST_QUIET_ROUNDS, MOST_QUIET_ROUNDS, CHEAP_SECONDS = 2, 8, 30
MOST_ROUNDS, TRIES = 30, 3


@dataclass(frozen=True, kw_only=True)
class DifferingRecord:
    dataset: str
    difference: Literal["missing", "changed", "extra"]
    """Said of the dataset: it lacks the row, has other values for it, or has a record that the source lacks."""
    key: dict[str, str | None]
    """As text. Without a key, all the values."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    feed: str
    agrees: bool
    write: int
    """The last one that was looked at."""
    datasets: int
    rows: int
    differing: int
    records: list[DifferingRecord]
    """The first of those that differ."""
    faults: list[str]
    """What differs beside single records, such as a table or a column."""
    in_flight: int
    """Records that changed on both sides between any two looks. The feed had just rewritten them, so they pass."""
    mended: int = 0
    notices: list[str] = field(default_factory=list)


class _Suspects:
    """What has differed in one dataset in every round."""

    def __init__(self, differences: Differences) -> None:
        self.differences, self.in_flight = differences, 0
        self.left = differences.found.with_columns(source_moved=False, stored_moved=False)

    def __bool__(self) -> bool:
        return bool(self.left.height or self.differences.faults)

    def narrowed(self, again: Differences) -> "_Suspects":
        self.differences.close()
        narrowed = _Suspects(again)
        if self.differences.is_compared:
            before = self.left.select(
                *IDENTITY, "source_moved", "stored_moved", was_source="source", was_stored="stored"
            )
            both = again.found.join(before, on=IDENTITY).filter(pl.col("stored").ne_missing(pl.col("was_source")))
            both = both.with_columns(
                source_moved=pl.col("source_moved") | pl.col("source").ne_missing(pl.col("was_source")),
                stored_moved=pl.col("stored_moved") | pl.col("stored").ne_missing(pl.col("was_stored")),
            )
            narrowed.left = both.filter(~(pl.col("source_moved") & pl.col("stored_moved")))
            narrowed.in_flight = self.in_flight + both.height - narrowed.left.height
        return narrowed

    def has_any_of(self, earlier: "_Suspects") -> bool:
        """Whether a record still differs in the very same way."""
        same = self.left.join(earlier.left, on=[*IDENTITY, "source", "stored"], how="semi", nulls_equal=True)
        return not same.is_empty()

    def named(self, limit: int) -> list[DifferingRecord]:
        part = self.left.sort("position", "place", nulls_last=True).head(limit)
        return [
            DifferingRecord(
                dataset=self.differences.dataset,
                difference="missing" if stored is None else "extra" if source is None else "changed",
                key=key,
            )
            for (source, stored), key in zip(part["source", "stored"].rows(), self.differences.keys(part), strict=True)
        ]


class Comparer:
    def __init__(self, database: Database, db: Connection, configured: ConfiguredFeed, patience: float) -> None:
        self._database, self._db, self._configured, self._patience = database, db, configured, patience
        if (found := SQL.value(db, "find", tenant=configured.tenant, name=configured.name)) is None:
            raise IntaktError(f"the feed {configured.name} has not run yet. Run `intakt run --once {configured.name}`.")
        self._feed = feeds.feed_by_id(db, found)
        self._write = 0
        self._suspects: dict[str, _Suspects] = {}

    def compare(self, limit: int) -> Comparison:
        """`limit` is how many records it names."""
        self._suspects = {name: _Suspects(each) for name, each in self._look(None).items()}
        try:
            hindrance = self._settle()
            suspects, records = list(self._suspects.values()), list[DifferingRecord]()
            for each in suspects:
                records += each.named(limit - len(records))
        finally:
            for each in self._suspects.values():
                each.differences.close()
        notices = [notice for each in suspects for notice in each.differences.notices]
        return Comparison(
            feed=self._configured.name,
            agrees=not any(suspects),
            write=self._write,
            datasets=len(suspects),
            rows=sum(each.differences.rows for each in suspects),
            differing=sum(each.left.height for each in suspects),
            records=records,
            faults=[fault for each in suspects for fault in each.differences.faults],
            in_flight=sum(each.in_flight for each in suspects),
            notices=list(dict.fromkeys(filter(None, [*notices, hindrance]))),
        )

    def mend(
        self, found: Comparison, limit: int, run_once: Callable[[], object], reparse: Callable[[str], object]
    ) -> Comparison:
        """The feed's own reader delivers what is lacking, so that it takes its turn among the other changes."""
        request = Request(secrets.token_hex(8), tuple(name for name, each in self._suspects.items() if each))
        if self._is_running():
            hindrance = self._catch_up(request)
        else:
            self._ask(request)
            run_once()
            hindrance = self._stopped_by_job()
        before, after = self._suspects, self.compare(limit)
        # A value that was altered with SQL keeps its stored hash, so a delivery finds its record unchanged.
        unmoved = [name for name, each in self._suspects.items() if name in before and each.has_any_of(before[name])]
        if unmoved and not hindrance and self._configured.source.gives_tables:
            for name in unmoved:
                reparse(name)
            after = self.compare(limit)
        elif unmoved and not hindrance:
            hindrance = (
                "a delivery did not change these records. If they were altered with SQL, "
                f"`intakt reparse --dataset {unmoved[0]}` puts them back"
            )
        notices = list(dict.fromkeys(filter(None, [*after.notices, hindrance])))
        return replace(after, mended=max(found.differing - after.differing, 0), notices=notices)

    def _look(self, only: Collection[str] | None) -> dict[str, Differences]:
        for _ in range(TRIES - 1):  # a table may be altered on either side while it is read
            try:
                return self._look_once(only)
            except UsageError:
                raise
            except IntaktError:
                time.sleep(TICK_SECONDS)
        return self._look_once(only)

    def _look_once(self, only: Collection[str] | None) -> dict[str, Differences]:
        found = {}
        with at_latest_write(self._database, self._feed, self._configured.instructions(self._db)) as datasets:
            self._write = datasets.write
            for differences in self._configured.source.compare(datasets, only):
                found[differences.dataset] = differences
                if differences.found.is_empty():
                    differences.close()
        return found

    def _settle(self) -> str | None:
        """Return why the suspects that are left may be no lasting differences."""
        quiet, moved_at = 0, time.monotonic()
        for _ in range(MOST_ROUNDS):
            if not (names := [name for name, each in self._suspects.items() if each]):
                return None
            if hindrance := self._catch_up(Request(secrets.token_hex(8))):
                return hindrance
            before, again = self._standing(), self._look(names)
            for name in names:
                self._suspects[name] = self._suspects[name].narrowed(again.get(name) or Differences(name))
            quiet, moved_at = (quiet + 1, moved_at) if self._standing() == before else (0, time.monotonic())
            if quiet >= (FEWEST_QUIET_ROUNDS if time.monotonic() - moved_at > CHEAP_SECONDS else MOST_QUIET_ROUNDS):
                return None
        is_left = any(self._suspects.values())
        return (
            "what differs was still changing at the last look, so it may be on its way. Try again" if is_left else None
        )

    def _standing(self) -> list[tuple[int, list[str]]]:
        return [(each.left.height, each.differences.faults) for each in self._suspects.values()]

    def _catch_up(self, request: Request) -> str | None:
        """Wait until all that the source has committed by now is written, or return what hinders that."""
        deadline = time.monotonic() + self._patience

        def hindrance_until(is_done: Callable[[], object]) -> str | None:
            while not (hindrance := self._hindrance(deadline)) and not is_done():
                time.sleep(TICK_SECONDS / 2)
            return hindrance

        if hindrance := hindrance_until(lambda: not self._asked()):  # another comparison may be under way
            return hindrance
        self._ask(request)
        if hindrance := hindrance_until(lambda: self._asked() != request.text()):
            return hindrance
        last = SQL.value(self._db, "last_job", feed=self._feed.id)
        return hindrance_until(lambda: not SQL.value(self._db, "is_unwritten", feed=self._feed.id, job=last))

    def _hindrance(self, deadline: float) -> str | None:
        if not self._is_running():
            return "the feed is not running, so what has changed since it last ran counts as a difference"
        if time.monotonic() > deadline:
            return (
                f"the feed did not catch up within {self._patience:g} s, so these may be changes that are on their "
                "way. See `intakt status`, or raise --wait"
            )
        return self._stopped_by_job()

    def _stopped_by_job(self) -> str | None:
        job = SQL.value(self._db, "stopping_job", feed=self._feed.id)
        return f"the feed waits for job {job}. See `intakt jobs explain {job}`" if job else None

    def _is_running(self) -> bool:
        return bool(SQL.value(self._db, "is_led", feed=self._feed.id))

    def _asked(self) -> str | None:
        return cursors.read(self._db, self._feed, [REQUEST]).get(REQUEST)

    def _ask(self, request: Request) -> None:
        with self._db.transaction():
            deliveries.lock_feed(self._db, self._feed)
            cursors.move(self._db, self._feed, {REQUEST: (self._asked(), request.text())})
