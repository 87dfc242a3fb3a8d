"""Follows the log, and copies the tables that it cannot bring up to date.

Every delivery takes all tables to one position of the log. The catalog is read after each delivery's changes have come,
so a statement that altered a table is noticed although it sent no rows. That table is then copied in a snapshot, and
the same delivery has the other tables' changes up to that snapshot.
"""

import logging
import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress

import msgspec
import psycopg

from intakt.errors import IntaktError, UsageError
from intakt.formats.replica.file import POSITION, Writer
from intakt.intake.replicas import INTO
from intakt.sources.base import SEGMENT_SECONDS, FeedContext, Move, Parcel, Reader
from intakt.sources.replica.delivery import delivery_file
from intakt.sources.replica.postgres import catalog, session, slot
from intakt.sources.replica.postgres.audit import Checksums, Schedule, checksum
from intakt.sources.replica.postgres.catalog import INSERTS, Catalog, SourceTable
from intakt.sources.replica.postgres.pgoutput import Decoder
from intakt.sources.replica.postgres.slot import Slot
from intakt.sources.replica.postgres.snapshot import Snapshot, rows_of
from intakt.sources.replica.postgres.stream import Stream
from intakt.sources.replica.settings import ReplicaSettings

log = logging.getLogger("intakt.run")
SLOT, ORIGIN, TABLE, CHECKSUM = "slot", "origin", "table ", "checksum "
"""The names of its cursors, beside POSITION. The last two are followed by a table's name."""
LET_GO_SECONDS = 20  # a server cannot shut down while a reader neither reads nor leaves
WATCH_SECONDS = 1
# With no change to deliver, the position is stored once it has moved by so many bytes in so many seconds.
IDLE_ADVANCES = ((1 << 18, 2), (1, 60))
Steps = Generator[Parcel]


class Follower(Reader):
    """Its work is one generator, which halts with an empty parcel wherever it would otherwise be busy for long."""

    def __init__(self, source: ReplicaSettings, feed: FeedContext) -> None:
        self._source, self._feed = source, feed
        self._steps: Steps | None = None
        self._stream: Stream | None = None
        self._delivered: Writer | None = None
        self._schedule = Schedule()
        self._watch: Slot | None = None
        self._read_at = self._watched_at = self._stored_at = time.monotonic()
        self._problems: list[str] = []
        self._cursors: dict[str, str] = {}

    def read(self) -> Parcel:
        self._steps = self._steps or self._work()
        with session.translate_errors():
            parcel = next(self._steps)
        self._read_at = self._watched_at = time.monotonic()
        return parcel

    def acknowledge(self, parcel: Parcel) -> None:
        if self._delivered is not None:
            self._delivered.close()
        for name, (_, after) in parcel.cursors.items():
            self._cursors.pop(name, None)
            self._cursors |= {} if after is None else {name: after}
        if POSITION in parcel.cursors:
            self._stored_at = time.monotonic()
            if self._stream:
                self._stream.confirmed = self._position
        self.idle(0)

    def idle(self, seconds: float) -> None:
        """A failure here costs no parcel. The next `read` starts from the cursors, and meets it again."""
        time.sleep(seconds)
        try:
            if self._stream:
                self._stream.tell()
            if time.monotonic() - self._read_at > LET_GO_SECONDS:
                self._let_go()
            if time.monotonic() - self._watched_at > WATCH_SECONDS and SLOT in self._cursors:
                self._watched_at = time.monotonic()
                self._watch = self._watch or Slot(session.connect(self._source), self._cursors[SLOT])
                self._watch.withdraw(self._catalog(self._watch))
        except (psycopg.Error, IntaktError):
            self._let_go()
            self._stop_watching()

    def close(self) -> None:
        self._let_go()
        self._stop_watching()
        if self._delivered is not None:
            self._delivered.close()

    def _let_go(self) -> None:
        steps, self._steps = self._steps, None
        if steps:
            with suppress(psycopg.Error):
                steps.close()

    def _stop_watching(self) -> None:
        if self._watch:
            self._watch.db.close()
        self._watch = None

    @property
    def _position(self) -> int:
        return session.lsn(self._cursors[POSITION])

    def _work(self) -> Steps:
        self._cursors = self._feed.cursors()
        self._schedule = Schedule()
        with closing(session.connect(self._source)) as db:
            self._slot = Slot(db, self._cursors.get(SLOT) or slot.new_name(self._feed.name))
            if lacks := obstacles(self._slot, self._catalog(self._slot), is_first=ORIGIN not in self._cursors):
                raise UsageError(" ".join(lacks))
            if SLOT not in self._cursors:  # first, so that nothing is ever made in the source under a forgotten name
                yield Parcel(cursors={SLOT: Move(None, self._slot.name)})
            self._goal = session.end_of_log(db) if self._feed.once else None
            while True:
                self._slot.create_publications()
                self._origin = self._slot.origin()
                yield from self._follow() if self._can_follow() else self._copy(None)

    def _can_follow(self) -> bool:
        if POSITION not in self._cursors:
            return False
        if self._cursors.get(ORIGIN) == self._origin and self._slot.has_changes_from(self._position):
            return True
        log.warning("feed %s: its slot no longer has every change, so it copies all tables anew", self._feed.name)
        return False

    def _catalog(self, through: Slot) -> Catalog:
        return catalog.read(through.db, self._source, through.name, self._cursors.get(INTO, ""))

    def _checked(self, found: Catalog) -> dict[str, SourceTable]:
        """A new table that cannot be followed must not stop the others. One that has a dataset would go stale."""
        if lost := [obstacle for name, obstacle in found.obstacles.items() if TABLE + name in self._cursors]:
            raise UsageError(" ".join(lost))
        self._problems = list(found.obstacles.values())
        return found.tables

    def _known(self) -> dict[str, SourceTable]:
        return {name: msgspec.json.decode(text, type=SourceTable) for name, text in self._named(TABLE).items()}

    def _named(self, prefix: str) -> dict[str, str]:
        return {name.removeprefix(prefix): text for name, text in self._cursors.items() if name.startswith(prefix)}

    def _follow(self) -> Steps:
        """Until a table must be copied, and through that copy."""
        known, db = self._known(), self._slot.db
        self._checksums = Checksums({name: int(text) for name, text in self._named(CHECKSUM).items()})
        decoder = Decoder(known, self._checksums, self._position)
        with self._streaming(decoder) as stream:
            while True:
                if not self._checksums.audit and (due := self._schedule.due(db, known)):
                    started = time.monotonic()
                    yield from self._busy(self._checksums.start_audit(db, due), "checking the tables that have no key")
                    self._schedule.rest(started)
                yield from self._collect(stream, decoder)
                tables = self._checked(self._catalog(self._slot))
                decoder.mark_stale([*self._checksums.verdict(decoder.position), *_stale(tables, known)])
                if self._slot.origin() != self._origin:
                    return
                if decoder.stale or known.keys() - tables.keys():
                    break
                if decoder.writer or tables != known or self._is_advance_due(decoder):
                    writer, decoder.writer, decoder.is_awaited = decoder.writer, Writer(), False
                    changed = {name: table for name, table in tables.items() if table != known[name]}
                    known |= changed
                    yield self._parcel(writer, decoder.position, changed, decoder.lag)
                else:
                    if POSITION not in self._feed.cursors([POSITION]):
                        self._cursors.pop(POSITION)
                        return
                    yield Parcel(lag=0, problems=self._problems, drained=self._is_drained(decoder.position))
        yield from self._copy(decoder)

    def _collect(self, stream: Stream, decoder: Decoder) -> Steps:
        """What comes within a moment, up to the end of a transaction."""
        audit = self._checksums.audit
        enough = None if self._goal is None else max(self._goal, audit.until if audit else 0)
        decoder.take(stream.messages(SEGMENT_SECONDS), enough=enough)
        while decoder.is_in_transaction:
            decoder.take(stream.messages(SEGMENT_SECONDS), enough=0)
            if decoder.is_in_transaction:
                yield Parcel(doing="reading a large transaction")

    def _is_advance_due(self, decoder: Decoder) -> bool:
        """A server that shuts down waits until all that it has sent is confirmed."""
        moved, waited = decoder.position - self._position, time.monotonic() - self._stored_at
        is_urgent = decoder.is_awaited or self._is_drained(decoder.position)
        return any(moved >= size and (is_urgent or waited >= seconds) for size, seconds in IDLE_ADVANCES)

    def _is_drained(self, position: int) -> bool:
        return self._goal is not None and position >= self._goal and not self._checksums.audit

    def _copy(self, decoder: Decoder | None) -> Steps:
        """With no decoder, every table is copied and the slot is made anew."""
        known, writer = self._known(), decoder.writer if decoder else Writer()
        if not decoder:
            self._slot.drop()
        while True:
            self._slot.publish(found := self._catalog(self._slot), lambda: self._catalog(self._slot))
            counts = self._schedule.counts(self._slot.db, found.tables)
            if decoder:  # ahead of the snapshot, so that its locks are held only briefly before the copy
                yield from self._catch_up(decoder, session.end_of_log(self._slot.db))
                decoder.mark_stale(self._checksums.verdict(decoder.position))
            with ExitStack() as resources:
                snapshot = Snapshot(self._source, self._slot.name, resources)
                yield from self._busy(snapshot.take(), "waiting for its source's open transactions to end")
                tables = self._checked(self._catalog(Slot(snapshot.db, self._slot.name)))
                if decoder:
                    decoder.mark_stale(_stale(tables, known))
                    if self._lock(snapshot, tables, decoder.stale):
                        yield from self._catch_up(decoder, snapshot.position)
                stale = sorted(tables.keys() & decoder.stale if decoder else tables)
                if (not decoder or decoder.position == snapshot.position) and self._lock(snapshot, tables, stale):
                    sums = self._checksums.sums if decoder else {}
                    for name in stale:
                        yield from self._busy(_copy_table(snapshot, tables[name], writer, sums), f"copying {name}")
                    if not decoder:
                        self._slot.keep(snapshot.slot)
                    break
            yield Parcel(doing="waiting for a table of its source that is being altered", rest=SEGMENT_SECONDS)
        for name in known.keys() - tables.keys():
            if self._source.takes_table(known[name].schema, known[name].name):
                writer.gone(name)
            else:  # it is no longer chosen, and its dataset stays as it is
                writer.leave_out(name)
        self._checksums = Checksums({name: sums[name] for name, table in tables.items() if table.sends == INSERTS})
        self._schedule.note_copied(counts, stale)
        yield self._parcel(writer, snapshot.position, dict.fromkeys(known) | tables, 0)

    def _lock(self, snapshot: Snapshot, tables: Mapping[str, SourceTable], names: Iterable[str]) -> bool:
        """False if any of them is no longer as the snapshot saw it."""
        wanted = {name: tables[name] for name in names if name in tables}
        return snapshot.lock(wanted.values()) and wanted.items() <= self._catalog(self._slot).tables.items()

    def _catch_up(self, decoder: Decoder, position: int) -> Steps:
        if decoder.position < position:
            with self._streaming(decoder) as stream:
                while True:
                    decoder.take(stream.messages(SEGMENT_SECONDS), until=position)
                    if decoder.position >= position:
                        break
                    yield Parcel(doing="reading the changes up to its next copy")
            decoder.position = position

    @contextmanager
    def _streaming(self, decoder: Decoder) -> Iterator[Stream]:
        self._stream = stream = Stream(self._source, self._slot, decoder.position, self._position)
        try:
            yield stream
        finally:
            self._stream = None
            stream.close()

    def _busy(self, work: Generator[None], doing: str) -> Steps:
        with closing(work):
            told = time.monotonic()
            for _ in work:
                if time.monotonic() - told > SEGMENT_SECONDS:
                    yield Parcel(doing=doing)
                    told = time.monotonic()

    def _parcel(self, writer: Writer, position: int, tables: Mapping[str, SourceTable | None], lag: float) -> Parcel:
        sums = dict.fromkeys(self._named(CHECKSUM)) | {name: str(sum_) for name, sum_ in self._checksums.sums.items()}
        after = {ORIGIN: self._origin} | {CHECKSUM + name: text for name, text in sums.items()}
        after |= {TABLE + name: table and msgspec.json.encode(table).decode() for name, table in tables.items()}
        moves = {
            name: Move(self._cursors.get(name), text) for name, text in after.items() if text != self._cursors.get(name)
        }
        moves[POSITION] = Move(self._cursors.get(POSITION), session.lsn_text(position))
        writer.source, self._delivered = {POSITION: session.lsn_text(position)}, writer
        return Parcel(
            files=[delivery_file(writer, self._feed.name)] if writer else [],
            cursors=moves,
            drained=self._is_drained(position),
            lag=lag if writer else 0,
            problems=self._problems,
        )


def obstacles(slot: Slot, found: Catalog, *, is_first: bool) -> list[str]:
    """Why logical replication cannot start."""
    lacks = [*slot.obstacles(), *(found.obstacles.values() if is_first else ())]
    if is_first and not (found.tables or found.obstacles):
        lacks.append("its source has no table that the feed chooses. Check the database in `url`, and `tables`.")
    return lacks


def _stale(tables: Mapping[str, SourceTable], known: Mapping[str, SourceTable]) -> list[str]:
    return [
        name
        for name, table in tables.items()
        if not (name in known and table.is_published and table.follows_from(known[name]))
    ]


def _copy_table(snapshot: Snapshot, table: SourceTable, writer: Writer, sums: dict[str, int]) -> Generator[None]:
    section, total = writer.copy(table.table), 0
    for rows in rows_of(snapshot.db, table):
        section.add_lines(b"".join(rows))
        total += checksum(rows) if table.sends == INSERTS else 0
        yield
    sums[table.table.name] = total
