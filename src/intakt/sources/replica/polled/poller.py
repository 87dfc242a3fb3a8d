"""Polls. The datasets themselves are the memory of what the source held, so a poll mends whatever else they lack."""

import secrets
import time
from collections.abc import Mapping
from contextlib import closing

import msgspec
import polars as pl

from intakt.errors import UsageError
from intakt.formats.replica import copy_text
from intakt.formats.replica.file import DELETE, INSERT, POSITION, UPDATE, Rows, Writer
from intakt.intake.replicas import INTO, dataset_of
from intakt.ledger import encode
from intakt.ledger.catalog import Table
from intakt.sources.base import FeedContext, Move, Parcel
from intakt.sources.comparison.datasets import Datasets
from intakt.sources.comparison.differences import HASH
from intakt.sources.comparison.polling import PollingReader
from intakt.sources.comparison.requests import Request
from intakt.sources.replica.delivery import ReplicaParcel, delivery_file
from intakt.sources.replica.known import ORIGIN, POLLED, TABLE, Known, known_in
from intakt.sources.replica.polled import tables
from intakt.sources.replica.polled.capture import Capture
from intakt.sources.replica.postgres.cursors import CHECKSUM, LAST_COMMIT, SLOT, TEMPORARY
from intakt.sources.replica.settings import ReplicaSettings

_REMEMBERED = (SLOT, ORIGIN, LAST_COMMIT, POLLED, TABLE, CHECKSUM, TEMPORARY)


def remarks(source: ReplicaSettings, feed: FeedContext) -> list[str]:
    """Raise what a poll would, and read no table."""
    cursors = feed.cursors()
    with closing(Capture(source, known_in(cursors), lambda _: False, lambda: None)) as captured:
        tables.capture(cursors.get(INTO, ""), captured)
    _refuse_unreadable(captured, {})
    return captured.remarks


def _refuse_unreadable(captured: Capture, known: Mapping[str, Known]) -> None:
    """A new table that cannot be read must not stop the others. One that has a dataset would go stale."""
    unread = sorted(name for name in captured.problems.keys() - captured.tables.keys() if name in known or not known)
    if unread:
        raise UsageError(" ".join(problem for name in unread for problem in captured.problems[name]))


class Poller(PollingReader):
    def __init__(self, source: ReplicaSettings, feed: FeedContext, notice: str) -> None:
        super().__init__(feed, source.poll_seconds)
        self._source, self._notice = source, notice
        self._writer: Writer | None = None
        self._seen: dict[str, tuple[bytes, int]] = {}
        """For each table that agreed with its dataset: the digest of its rows, and the dataset's last write."""

    def poll(self, request: Request | None) -> Parcel | None:
        with self._feed.datasets() as datasets:
            if not (datasets and datasets.is_written):
                return None
        cursors, began = self._feed.cursors(), time.monotonic()
        known, self._writer, self._seen = known_in(cursors), Writer(), {} if request else self._seen
        with closing(Capture(self._source, known, lambda _: True, self.tick)) as captured:
            tables.capture(cursors[INTO], captured)
            _refuse_unreadable(captured, known)
            self.tick()
            self._fill(self._writer, captured, cursors[INTO], is_trusted=POSITION in cursors and SLOT not in cursors)
        forgotten = [name for name in cursors if name.startswith(_REMEMBERED)]
        after: dict[str, str | None] = dict.fromkeys(forgotten)
        after |= {POLLED + name: msgspec.json.encode(each.known).decode() for name, each in captured.tables.items()}
        after |= {POSITION: f"poll {secrets.token_hex(8)}"} if self._writer else {}
        return ReplicaParcel(
            files=[delivery_file(self._writer, self._feed.name)] if self._writer else [],
            cursors={name: Move(cursors.get(name), text) for name, text in after.items() if text != cursors.get(name)},
            problems=[problem for problems in captured.problems.values() for problem in problems],
            notices=[self._notice],
            lag=time.monotonic() - began,
        )

    def busy(self, resting: Parcel) -> Parcel:
        return resting if resting.problems else ReplicaParcel(doing="polling its tables", notices=[self._notice])

    def release(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def _fill(self, writer: Writer, captured: Capture, into: str, *, is_trusted: bool) -> None:
        """A table is copied whole at first, and when its description has changed."""
        known = captured.before
        with self._feed.datasets() as datasets:
            assert datasets
            for name, each in captured.tables.items():
                table = datasets.table(dataset_of(datasets.db, into, name))
                is_as_before = is_trusted and name in known and known[name].table == each.known.table
                if not (table and is_as_before and self._add_changes(writer, captured, name, datasets, table)):
                    section = writer.copy(each.known.table)
                    for chunk in captured.chunks(name):
                        section.add_lines(chunk)
        for name in known.keys() - captured.present:
            if self._source.takes_table(known[name].schema, known[name].name):  # or else its dataset stays as it is
                writer.gone(name)

    def _add_changes(self, writer: Writer, captured: Capture, name: str, datasets: Datasets, table: Table) -> bool:
        """False if only a copy can remove some record."""
        described, digest = captured.tables[name].known.table, captured.tables[name].digest
        if self._seen.get(name) == (state := (digest, datasets.last_write_id(table))):
            return True
        with closing(tables.differences(captured, name, datasets, table)) as differences:
            if differences.found.is_empty():
                self._seen[name] = state
                return True
            section, columns = writer.changes(described), tables.columns_of(captured, name, table)
            for gone in differences.gone():
                if not (described.key or _have_their_hashes(gone, table)):
                    return False
                values = [pl.col(each) if each in gone else pl.lit(None, pl.String).alias(each) for each in columns]
                section.add_lines(copy_text.lines(gone.select(pl.lit(DELETE.decode()).alias("_mark"), *values)))
            _add_rows(section, captured, name, differences.wanted, UPDATE if described.key else INSERT)
        return True


def _have_their_hashes(records: pl.DataFrame, table: Table) -> bool:
    """Whether they print exactly as they were delivered, as a deletion needs where there is no key."""
    types = table.dataset.types
    values = encode.escaped(copy_text.escaped(records.drop(HASH)), types, is_done=True)
    hashes = values.select(encode.record_hash(types, as_written=True)).to_series()
    return (hashes.bin.encode("hex") == records[HASH].str.slice(2)).all()


def _add_rows(section: Rows, captured: Capture, name: str, wanted: pl.Series, mark: bytes) -> None:
    start = 0
    for chunk in captured.chunks(name):
        end = start + chunk.count(b"\n")
        if len(near := wanted.filter(wanted.is_between(start, end, closed="left"))):
            lines = chunk.split(b"\n")
            for position in near:
                section.add(mark, lines[position - start] + b"\n")
        start = end
