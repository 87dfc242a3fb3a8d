"""Withdraws or re-parses deliveries: replays what that can touch, and writes the net difference as one write."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Self

import polars as pl
from msgspec.structs import replace

from intakt.archive.archive import Archive
from intakt.batches.closing import adopt
from intakt.db.statements import Connection
from intakt.intake.deliveries import count_skips_once, note_amended, note_written
from intakt.ledger.catalog import ScratchTable, Table, Tenant
from intakt.ledger.change import Change
from intakt.ledger.counts import Counts
from intakt.ledger.differing import Differing, keep_differing
from intakt.ledger.entries import WriteEntry, WriteStamp
from intakt.ledger.producer import Destination, Producer
from intakt.ledger.scope import Replaced, Scope
from intakt.ledger.tables import count_records, drop_scratch, set_aside
from intakt.ledger.write import Shape, Write, fixed_shape, recorded_shapes
from intakt.parse import memory
from intakt.parse.contribution import Contribution
from intakt.parse.contributions import Contributions
from intakt.parse.fold import Fold
from intakt.parse.old_readings import completed
from intakt.parse.record_writer import RecordWriter
from intakt.parse.statements import StatedKeys
from intakt.queue import jobs
from intakt.queue.jobs import Delivery, Job
from intakt.queue.outcome import Outcome, SkipCount, several
from intakt.queue.progress import Progress, counted, silent
from intakt.replay.reach import Reach, Reaches
from intakt.replay.reread import Rereading


class AmendmentEntry(WriteEntry, kw_only=True, frozen=True):
    PRODUCER = "amendment"
    amended: list[Contribution]
    withdrawn: list[int]

    def upgraded(self) -> Self:
        return replace(
            self, amended=[replace(each, readings=completed(each.readings, self.write.id)) for each in self.amended]
        )


class Amendment(Producer[Outcome]):
    """A re-parse, a withdrawal, or the refill of a dataset that has a new schema."""

    def __init__(
        self,
        db: Connection,
        archive: Archive,
        tenant: Tenant,
        kind: str,
        job: Job | None,
        wanted: Rereading | AmendmentEntry,
        progress: Progress = silent,
    ) -> None:
        """`wanted` is an entry of the journal where a rebuild makes the write again."""
        self._db, self._archive, self._tenant, self._progress = db, archive, tenant, progress
        self._kind, self._job, self._wanted, self._withdrawn = kind, job, wanted, wanted.withdrawn
        self._fold, self._outcome = Fold(db, archive, tenant), Outcome(status="unchanged")
        self._writers: dict[int, RecordWriter] = {}
        self._ahead: ScratchTable | None = None
        self._differing: Differing | None = None
        self._partial: set[int] = set()  # their records carry values of earlier deliveries
        if isinstance(wanted, Rereading) and (followers := ", ".join(map(str, wanted.followers))):
            self._notice(f"read anew, since they followed a choice that no longer holds: deliveries {followers}")

    def shapes(self) -> Mapping[str, Shape]:
        wanted = self._wanted
        if isinstance(wanted, AmendmentEntry):
            return recorded_shapes(wanted)
        if self._ahead:
            return {self._ahead.name: partial(fixed_shape, self._real[self._ahead.name].dataset)}
        return {name: partial(wanted.shape, name) for name in wanted.datasets}

    def replay_ahead(self, table: Table, last_write_id: int) -> None:
        """For a refill: replay into the new schema before the table takes it, since readers wait from then on."""
        self._take_in({table.name: table}, last_write_id)
        with self._fold.replay(self._real, self._standing, None, self._note_played) as scratch:
            self._ahead = set_aside(self._db, scratch[table.name])

    def narrow_to_difference(self, converted: Table) -> None:
        """After `replay_ahead`: leave only the records that differ from those of the converted table."""
        assert self._ahead
        self._differing = keep_differing(self._db, self._ahead, converted, self._tenant)

    def foreseen(self) -> Outcome:
        """After `replay_ahead`: how many records there would be, and which skips."""
        assert self._ahead
        counts = Counts(read=count_records(self._db, self._ahead))
        skips = [skip for writer in self._writers.values() for skip in writer.skips()]
        return Outcome(status="written", datasets={self._ahead.name: counts}, skips=skips)

    def skipped_deletions(self) -> Iterator[tuple[Delivery, pl.DataFrame]]:
        """After `replay_ahead`: the deletions that lack a part of the key."""
        return (each for writer in self._writers.values() for each in writer.skipped_deletions)

    def prepare(self, write: Write) -> None:
        if not self._ahead:
            self._take_in(write.tables, write.id)
        for name in write.tables if self._kind == "schema" else ():
            write.note_reshaped(name)

    def _take_in(self, tables: Mapping[str, Table], write_id: int) -> None:
        db, wanted = self._db, self._wanted
        self._amended = wanted.amended if isinstance(wanted, AmendmentEntry) else wanted.amended(write_id)
        self._reread = [id_ for each in self._amended for id_ in each.readings]
        self._jobs = {each.job for each in self._amended}
        self._standing = Contributions(db, self._tenant, tables)
        is_whole = self._kind == "schema" or bool(self._job and self._job.instructions.replays_all)
        reaches = Reaches(self._fold, self._standing, self._amended, self._withdrawn, is_whole=is_whole)
        note_amended(db, self._reread, self._withdrawn, list(tables))
        for each in self._amended:
            for name in each.plans.keys() & tables.keys():
                self._standing.put(each, tables[name])
        self._standing.withdraw(self._withdrawn, tables.values())
        self._reaches = reaches.of(tables)
        self._real = tables

    def fill(self, destination: Destination) -> None:
        if self._ahead:
            self._write_difference(destination, self._ahead, None)
            drop_scratch(self._db, self._ahead)
            return
        whole = {name: destination.tables[name] for name, reach in self._reaches.items() if reach is None}
        if whole:
            standing = Contributions(self._db, self._tenant, whole)
            self._restate(destination, whole, None, counted(standing, "replaying", self._progress))
        for name, reach in self._reaches.items():
            if reach is not None:
                needed = Contributions(self._db, self._tenant, [name]).with_write_ids(reach.write_ids)
                self._restate(destination, {name: destination.tables[name]}, reach, needed)

    def _restate(
        self,
        destination: Destination,
        tables: Mapping[str, Table],
        reach: Reach | None,
        contributions: Iterable[Contribution],
    ) -> None:
        with self._fold.replay(tables, contributions, reach.keys if reach else None, self._note_played) as scratch:
            for replayed in scratch.values():
                self._write_difference(destination, replayed, reach)

    def _write_difference(self, destination: Destination, replayed: Table, reach: Reach | None) -> None:
        name = replayed.name
        change = destination.change(name, Scope(feed=reach.feed if reach else None))
        if self._kind == "schema":
            change.take_up_conversion(replayed)
        part = reach.part if reach else self._differing
        if altered := change.restate(replayed, [*self._reread, *self._partial], part):
            self._notice(f"put right in {name}: {several(altered, 'altered record')}")
        adopt(self._db, destination.tables[name], self._tenant, destination.id)
        self._outcome.datasets[name] = change.counts

    def _note_played(
        self, contribution: Contribution, writer: RecordWriter, changes: Mapping[str, Change], replaced: Replaced | None
    ) -> None:
        for name, change in changes.items():
            stated = StatedKeys(self._db, self._tenant, self._real[name], contribution.feed)
            stated.note(contribution, change.statements, replaced, is_plain=change.is_plain)
            self._partial.update(contribution.readings if change.is_partial else ())
        if contribution.job in self._jobs:
            self._writers.setdefault(contribution.job, writer).take_skips_of(writer)

    def entry(self, write: Write) -> AmendmentEntry:
        db, outcome = self._db, self._outcome
        for each in self._amended:
            if writer := self._writers.get(each.job):
                writer.store(db, self._archive, self._job.id if self._job else each.job, write.id)
                note_written(db, list(each.readings), each.instructions)
                outcome.skips += writer.skips()
                outcome.notices += [notice for notice in writer.notices() if notice not in outcome.notices]
        if outdated := len(self._fold.outdated):
            self._notice(
                f"{outdated:,} other deliveries were written by another version of their adapter; re-parse them too"
            )
        count_skips_once(db, [*self._reread, *self._withdrawn])
        memory.forget(db, self._tenant, write.tables)
        stamp = WriteStamp(kind=self._kind, origin={"job": self._job.id} if self._job else {})
        return AmendmentEntry(write=stamp, amended=self._amended, withdrawn=self._withdrawn)

    def finish(self, write: Write) -> Outcome:
        outcome = replace(
            self._outcome, status="written" if write.changes_anything else "unchanged", write=write.number
        )
        if self._kind != "schema":
            outcome.datasets = {name: _with_skips(name, each, outcome.skips) for name, each in outcome.datasets.items()}
        if self._job:
            jobs.end(self._db, self._job, outcome, write.id if write.number else None)
        return outcome

    def _notice(self, text: str) -> None:
        self._outcome.notices.append(text)


def _with_skips(dataset: str, counts: Counts, skips: list[SkipCount]) -> Counts:
    """A write counts the difference that it made. Its job also counts what the files that it read anew still skip."""
    rows, values = (sum(s.count for s in skips if (s.dataset, s.scope) == (dataset, of)) for of in ("row", "value"))
    total = Counts(read=rows, skipped=rows, skipped_values=values)
    total.add(counts)
    return total
