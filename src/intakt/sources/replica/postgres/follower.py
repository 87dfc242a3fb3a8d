"""Follows the log, and copies the tables that it cannot bring up to date.

Every delivery takes all tables to one position of the log. The catalog is read after each delivery's changes have come,
so a statement that altered a table is noticed although it sent no rows. That table is then copied in a snapshot, and
the same delivery has the other tables' changes up to that snapshot.
"""

import logging
import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager

from intakt.errors import UsageError
from intakt.formats.replica.file import POSITION, Writer
from intakt.intake.replicas import INTO, name_in
from intakt.sources.base import SEGMENT_SECONDS, FeedContext, Move, Parcel
from intakt.sources.comparison.requests import REQUEST, request_in
from intakt.sources.replica.delivery import ReplicaParcel, delivery_file
from intakt.sources.replica.known import ORIGIN, TABLE, known_in
from intakt.sources.replica.postgres import object_names, session
from intakt.sources.replica.postgres.audit import Auditor, Checksums, Tally
from intakt.sources.replica.postgres.catalog import INSERTS, Catalog, SourceTable
from intakt.sources.replica.postgres.cursors import SLOT, Cursors
from intakt.sources.replica.postgres.filtered_stream import FilteredStream
from intakt.sources.replica.postgres.inspection import Inspection
from intakt.sources.replica.postgres.pgoutput import Commit, Decoder
from intakt.sources.replica.postgres.snapshot import Snapshot, lock, rows_of
from intakt.sources.replica.postgres.stream import Stream
from intakt.sources.replica.settings import ReplicaSettings

log = logging.getLogger("intakt.run")
# With no change to deliver, the position is stored once it has moved by so many bytes in so many seconds.
IDLE_ADVANCES = ((1 << 18, 2), (1, 60))
PATIENT_SECONDS = 60
Parcels = Generator[Parcel]


class Follower:
    def __init__(self, source: ReplicaSettings, feed: FeedContext, cursors: Cursors) -> None:
        """Its reader keeps `cursors` as they are committed."""
        self._source, self._feed, self.cursors = source, feed, cursors
        self.stream: Stream | FilteredStream | None = None
        self.delivered = Writer()
        self._auditor, self._checksums = Auditor(cursors.settled()), Checksums({})
        self._stored_at, self._problems = time.monotonic(), list[str]()
        self._vetted, self._stamps = Catalog(), cursors.temporary_stamps()
        self._goal: int | None = None
        """The position that `--once` or a comparison waits for."""

    def parcels(self) -> Parcels:
        """It halts with an empty parcel wherever it would otherwise be busy for long."""
        with closing(session.connect(self._source)) as db:
            inspection = Inspection(db, self._source, self._feed.name, self.cursors)
            self._slot, self._catalog = inspection.slot, inspection.catalog
            if self._slot.is_in_use():
                self._slot.guard()
            inspection.refuse_obstacles(of_new_tables=ORIGIN not in self.cursors)
            self._said = set(self._catalog().remarks if ORIGIN in self.cursors else ())
            if SLOT not in self.cursors:  # first, so that nothing is ever made in the source under a forgotten name
                yield Parcel(cursors={SLOT: Move(None, self._slot.name)})
            self.cursors.pop(REQUEST, None)
            self._goal = session.end_of_log(db) if self._feed.once else None
            while True:
                self._slot.create_publications()
                self._origin = self._slot.origin()
                yield from self._follow() if (yield from self._can_follow()) else self._copy(None)

    def _can_follow(self) -> Generator[Parcel, None, bool]:
        if POSITION not in self.cursors:
            return False
        confirmed = self.cursors.get(ORIGIN) == self._origin and self._slot.confirmed_before(self.cursors.position)
        if confirmed and (yield from self._is_same_log(confirmed)):
            return True
        log.warning("feed %s: its slot no longer has every change, so it copies all tables anew", self._feed.name)
        return False

    def _is_same_log(self, confirmed: int) -> Generator[Parcel, None, bool]:
        """A source that was put back from a copy of its disk has other transactions at the same positions.

        Its slot is then behind, as it may be after any crash. So what lies between must end as it did before.
        """
        last = self.cursors.last_commit
        decoder = Decoder({}, Checksums({}), confirmed, last if last[0] <= confirmed else (0, 0))
        yield from self._catch_up(decoder, self.cursors.position, confirmed)
        return decoder.last_commit == last

    def _follow(self) -> Parcels:
        """Until a table must be copied, and through that copy."""
        known, self._checksums = self.cursors.tables(), Checksums(self.cursors.checksums())
        decoder = Decoder(known, self._checksums, self.cursors.position, self.cursors.last_commit)
        tables = self._followed(self._catalog())  # first, so that nothing is fetched that has been left out meanwhile
        decoder.mark_stale([*_stale(tables, known), *known.keys() - tables.keys()])
        with self._streaming(decoder) as stream:
            while True:
                if not self._heed_engine(decoder, known):
                    return
                yield from self._collect(stream, decoder)
                is_audited = yield from self._audit(stream, decoder)
                tables = self._followed(self._catalog())
                decoder.mark_stale(
                    [*_stale(tables, known), *object_names.outdated(self._slot.db, decoder, self._stamps)]
                )
                if self._slot.origin() != self._origin or not self._slot.is_guarded():
                    return
                if decoder.stale or known.keys() - tables.keys():
                    break
                changed = {name: table for name, table in tables.items() if table != known[name]}
                if decoder.writer and not is_audited:
                    yield ReplicaParcel(problems=self._problems, notices=self._auditor.notices)
                elif decoder.writer or changed or self._is_position_due(decoder):
                    writer, decoder.writer, decoder.is_awaited = decoder.writer, Writer(), False
                    known |= changed
                    yield self._parcel(
                        writer, decoder.position, decoder.last_commit, changed, decoder.lag if writer else 0
                    )
                else:
                    drained = self._is_at_goal(decoder.position)
                    yield ReplicaParcel(lag=0, problems=self._problems, notices=self._auditor.notices, drained=drained)
        yield from self._copy(decoder)

    def _heed_engine(self, decoder: Decoder, known: Iterable[str]) -> bool:
        """Take up a comparison's request. False if the engine wants every table anew."""
        found = self._feed.cursors([POSITION, REQUEST])
        if POSITION not in found:
            del self.cursors[POSITION]
        if REQUEST not in self.cursors and (request := request_in(found)):
            self.cursors[REQUEST] = found[REQUEST]
            self._goal = session.end_of_log(self._slot.db)
            wanted = {dataset.rpartition(".")[2] for dataset in request.mend}
            decoder.mark_stale(name for name in known if name_in(self.cursors[INTO], name) in wanted)
        return POSITION in found

    def _audit(self, stream: Stream | FilteredStream, decoder: Decoder) -> Generator[Parcel, None, bool]:
        """Whether the tables of which the log has only the inserts are known to be right after the changes so far."""
        if not (keyless := {name: table for name, table in decoder.tables.items() if table.sends == INSERTS}):
            return True
        is_urgent = self._goal is not None or (decoder.is_awaited and bool(decoder.writer))
        if decoder.stale or not (is_urgent or self._auditor.is_due(decoder.position, has_changes=bool(decoder.writer))):
            return False
        yield from _halting(self._auditor.start(self._slot.db, keyless, self._checksums), "reading its keyless tables")
        if not (audit := self._checksums.audit):
            return False
        stream.hurry()
        while not audit.is_over(decoder.position):
            decoder.take(stream.messages(SEGMENT_SECONDS), enough=audit.until)
            if not audit.is_over(decoder.position):
                yield ReplicaParcel(doing="reading the changes up to its scan of the keyless tables")
        decoder.mark_stale(self._auditor.finish(keyless, self._checksums))
        return not audit.is_overtaken

    def _collect(self, stream: Stream | FilteredStream, decoder: Decoder) -> Parcels:
        """What comes within a moment, up to the end of a transaction."""
        decoder.take(stream.messages(SEGMENT_SECONDS), enough=self._goal)
        while decoder.is_in_transaction:
            decoder.take(stream.messages(SEGMENT_SECONDS), enough=0)
            if decoder.is_in_transaction:
                yield ReplicaParcel(doing="reading a large transaction")

    def _is_position_due(self, decoder: Decoder) -> bool:
        """A server that shuts down waits until all that it has sent is confirmed."""
        moved, waited = decoder.position - self.cursors.position, time.monotonic() - self._stored_at
        if self._is_at_goal(decoder.position):
            return moved > 0 or REQUEST in self.cursors
        return any(moved >= size and (decoder.is_awaited or waited >= seconds) for size, seconds in IDLE_ADVANCES)

    def _is_at_goal(self, position: int) -> bool:
        audited = self._auditor.audited if self._checksums.sums else position
        return self._goal is not None and min(position, audited) >= self._goal

    def _copy(self, decoder: Decoder | None) -> Parcels:
        """With no decoder, every table is copied and the slot is made anew."""
        known, writer = self.cursors.tables(), decoder.writer if decoder else Writer()
        if not decoder:
            self._slot.drop()
        while True:
            self._slot.publish(self._catalog(), self._catalog)
            if decoder:  # ahead of the snapshot, so that its locks are held only briefly before the copy
                yield from self._catch_up(decoder, session.end_of_log(self._slot.db))
            with ExitStack() as resources:
                snapshot = Snapshot(self._source, self._slot.name, resources)
                yield from self._take(snapshot)
                taken_at, tables = time.monotonic(), self._followed(self._catalog.read_in(snapshot.db))
                if decoder:
                    decoder.mark_stale(_stale(tables, known))
                    if self._lock(snapshot, tables, decoder.stale):
                        yield from self._catch_up(decoder, snapshot.position)
                    decoder.mark_stale(object_names.outdated(self._slot.db, decoder, self._stamps))
                stale = sorted(tables.keys() & decoder.stale if decoder else tables)
                keyless = [name for name, table in tables.items() if table.sends == INSERTS]
                is_level = not decoder or decoder.position == snapshot.position
                if is_level and self._lock(snapshot, tables, [*stale, *keyless]):
                    sums, found = dict(self._checksums.sums), dict[str, int]()
                    for name in (name for name in keyless if name not in stale):
                        yield from _halting(self._auditor.scan(snapshot.db, tables[name], found), f"scanning {name}")
                    for name in [*stale, *(name for name in found if found[name] != sums[name])]:
                        yield from _halting(self._read(snapshot, tables[name], writer, sums), f"copying {name}")
                    if not decoder:
                        self._slot.keep(snapshot.slot)
                    break
            yield ReplicaParcel(doing="waiting for a table that is being altered", rest=SEGMENT_SECONDS)
        for name in known.keys() - tables.keys():
            self._stamps.pop(name, None)
            if self._source.takes_table(known[name].schema, known[name].name):
                writer.gone(name)
            else:  # it is no longer chosen, and its dataset stays as it is
                writer.leave_out(name)
        self._checksums = Checksums({name: sums[name] for name in keyless})
        self._auditor.note_copy(snapshot.position, keyless)
        last_commit = decoder.last_commit if decoder else (snapshot.position, 0)
        yield self._parcel(
            writer, snapshot.position, last_commit, dict.fromkeys(known) | tables, time.monotonic() - taken_at
        )

    def _read(self, snapshot: Snapshot, table: SourceTable, writer: Writer, sums: dict[str, int]) -> Generator[None]:
        """Copy the table into the writer, and note its checksum if it needs one."""
        section, tally = writer.copy(table.table), Tally()
        self._stamps.pop(name := table.table.name, None)
        for rows in rows_of(snapshot.db, table):
            section.add_lines(lines := b"".join(rows))
            if table.naming and object_names.TEMPORARY_NAME in lines:
                self._stamps[name] = ""
            if table.sends == INSERTS:
                tally.add(rows)
            yield
        if name in self._stamps:
            self._stamps[name] = object_names.temporary_stamp(snapshot.db)
        if table.sends == INSERTS:
            sums[name] = tally.checksum
            yield from self._auditor.settle(snapshot.db, table, tally)

    def _take(self, snapshot: Snapshot) -> Parcels:
        started, doing = time.monotonic(), "waiting for its source's open transactions to end"
        for parcel in _halting(snapshot.take(), doing):
            if time.monotonic() - started > PATIENT_SECONDS:
                problem = f"to copy a table, it must wait for {self._slot.oldest_transaction()} to end. End that."
                parcel = ReplicaParcel(doing=doing, problems=[problem])
            yield parcel

    def _lock(self, snapshot: Snapshot, tables: Mapping[str, SourceTable], names: Iterable[str]) -> bool:
        """False if any of them is no longer as the snapshot saw it."""
        wanted = {name: tables[name] for name in names if name in tables}
        return lock(snapshot.db, wanted.values()) and wanted.items() <= self._catalog().tables.items()

    def _catch_up(self, decoder: Decoder, position: int, confirmed: int | None = None) -> Parcels:
        if decoder.position < position:
            with self._streaming(decoder, confirmed) as stream:
                while True:
                    decoder.take(stream.messages(SEGMENT_SECONDS), until=position)
                    if decoder.position >= position:
                        break
                    yield ReplicaParcel(doing="reading the changes up to its next copy")
            decoder.position = position

    @contextmanager
    def _streaming(self, decoder: Decoder, confirmed: int | None = None) -> Iterator[Stream | FilteredStream]:
        source, confirmed = self._source, confirmed or self.cursors.position
        has_left_out = not all(source.takes_table(each.schema, each.name) for each in known_in(self.cursors).values())
        self.stream = stream = (
            FilteredStream(source, self._slot, decoder.position, confirmed, decoder.fresh_tables)
            if source.columns or source.exclude_columns or has_left_out
            else Stream(source, self._slot, decoder.position, confirmed)
        )
        decoder.is_in_transaction = False
        try:
            yield stream
        finally:
            self.stream = None
            stream.close()

    def _followed(self, found: Catalog) -> dict[str, SourceTable]:
        """A new table that cannot be followed must not stop the others. One that has a dataset would go stale."""
        if lost := [obstacle for name, obstacle in found.obstacles.items() if TABLE + name in self.cursors]:
            raise UsageError(" ".join(lost))
        if found is not self._vetted:
            for name, before in known_in(self.cursors).items():
                if now := found.tables.get(name):
                    self._source.refuse_renamed_exclusion(now.schema, now.name, before.listed, now.listed)
            self._vetted = found
        for remark in (remark for remark in found.remarks if remark not in self._said):
            log.warning("feed %s: %s", self._feed.name, remark)
        self._said.update(found.remarks)
        self._problems = list(found.obstacles.values())
        return found.tables

    def _parcel(
        self, writer: Writer, position: int, last: Commit, tables: Mapping[str, SourceTable | None], lag: float
    ) -> Parcel:
        moves = self.cursors.moves(
            self._origin, position, last, tables, self._checksums.sums, self._auditor.settled, self._stamps
        )
        if (is_at_goal := self._is_at_goal(position)) and REQUEST in self.cursors:
            moves[REQUEST] = Move(self.cursors[REQUEST], None)
        if is_at_goal and not self._feed.once:
            self._goal = None
        writer.source, self.delivered = {POSITION: session.lsn_text(position)}, writer
        self._stored_at = time.monotonic()
        files = [delivery_file(writer, self._feed.name)] if writer else []
        return ReplicaParcel(
            files=files,
            cursors=moves,
            drained=is_at_goal,
            lag=lag,
            problems=self._problems,
            notices=self._auditor.notices,
        )


def _stale(tables: Mapping[str, SourceTable], known: Mapping[str, SourceTable]) -> list[str]:
    return [
        name
        for name, table in tables.items()
        if not (name in known and table.is_published and table.follows_from(known[name]))
    ]


def _halting(work: Generator[None], doing: str) -> Parcels:
    with closing(work):
        told = time.monotonic()
        for _ in work:
            if time.monotonic() - told > SEGMENT_SECONDS:
                yield ReplicaParcel(doing=doing)
                told = time.monotonic()
