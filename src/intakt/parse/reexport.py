"""Casts only the lines that a dataset's previous export lacks, on the bet that it still holds just that export.

The bet is lost on any doubt that the result is the usual one. Then nothing is written, and the file is read whole.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import polars as pl

from intakt.archive.archive import Archive
from intakt.archive.lifecycle import COLD_AFTER_DAYS
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection, Statements
from intakt.errors import FastPathAborted, IntaktError, LeaseLostError
from intakt.formats.base import Content
from intakt.formats.choose import DELIMITED, choose_format
from intakt.formats.delimited.changes import Changes, Earlier
from intakt.intake.instructions import Target
from intakt.ledger import journal
from intakt.ledger.change import Change
from intakt.ledger.producer import Destination, commit
from intakt.ledger.scope import Scope
from intakt.limits import MIB
from intakt.parse.contribution import ParseEntry
from intakt.parse.extract import Extract
from intakt.parse.producer import Parse
from intakt.queue.jobs import Delivery, Job
from intakt.queue.outcome import Outcome
from intakt.queue.progress import Progress
from intakt.release import VERSION
from intakt.schema.batch import Batch
from intakt.schema.conform import Conformer
from intakt.schema.derived import with_derived_fields
from intakt.schema.fills import filled_values
from intakt.schema.partition_folders import partition_values
from intakt.schema.plan import Plan
from intakt.schema.reading import Reading

SQL = Statements(__file__)
FEWEST_BYTES = 8 * MIB
SIZE_RATIOS = 0.8, 1.25
OLDEST = timedelta(days=COLD_AFTER_DAYS)  # reading an older file may cost a fee


@dataclass(frozen=True)
class Export:
    entry: int
    """Of its write in the journal."""
    plan: Plan
    file: Earlier


def previous_export(db: Connection, archive: Archive, job: Job) -> Export | None:
    """For a job that can stream: the file whose rows, each as it stands, were last made all of the dataset."""
    (delivery,), (target,) = job.deliveries, job.instructions.targets.values()
    if delivery.size < FEWEST_BYTES or not target.spec.key or partition_values(delivery.name) or delivery.charset:
        return None
    if target.spec.partial or target.spec.delete_flag:
        return None
    entry = journal.last_id_about(db, job.feed.tenant, target.dataset)
    if not (last := next(journal.entries_about(db, job.feed.tenant, [target.dataset], ParseEntry, first=entry), None)):
        return None
    previous = last.contribution
    (id_, options), *others = previous.readings.items()
    if others or (previous.release, previous.feed) != (VERSION, job.feed.first_name) or options.format not in DELIMITED:
        return None
    counts = last.datasets[target.dataset].counts
    written = 0 if last.write.number is None else counts.new + counts.changed  # a rebuild may have undone them
    if not 0 < counts.read == counts.unchanged + written or counts.skipped_values:
        return None
    row = SQL.run(db, "delivery", id=id_, oldest=OLDEST, tenant=job.feed.tenant.id, dataset=target.dataset).fetchone()
    if row is None:
        return None
    name, sha256, size, last_position, records = row
    before = next(each for each in previous.instructions.targets.values() if each.dataset == target.dataset)
    is_read_alike = (previous.instructions.selection, before.mode) == (job.instructions.selection, target.mode)
    is_read_alike &= filled_values(before.spec, name) == filled_values(target.spec, delivery.name)
    if (
        partition_values(name)
        or records != counts.read
        or not is_read_alike
        or not SIZE_RATIOS[0] <= delivery.size / size <= SIZE_RATIOS[1]
    ):
        return None
    if archive.redaction(sha256) or archive.redaction(delivery.sha256):
        return None
    file = Earlier(Content(partial(archive.open, sha256)), options, size, counts.read, last_position)
    return Export(entry, previous.plans[target.dataset], file)


def publish_changes(
    db: Connection, archive: Archive, job: Job, previous: Export, progress: Progress, *, numbered: bool
) -> Outcome:
    """Whatever goes wrong, the usual way either escapes it or tells it best."""
    try:
        with translate_errors():
            extract = _ChangesExtract(archive, job, progress, Changes(previous.file))
            return commit(
                db, job.feed.tenant, _ChangesParse(db, archive, job, extract, progress, previous), numbered=numbered
            )
    except IntaktError as error:
        if isinstance(error, LeaseLostError) or db.closed:
            raise
        raise FastPathAborted from None


class _ChangesExtract(Extract):
    def __init__(self, archive: Archive, job: Job, progress: Progress, changes: Changes) -> None:
        super().__init__(archive, job.instructions, progress)
        self.changes = changes
        self.read(job.deliveries[0], job.instructions.options)
        self.parsed[0].rows += changes.repeated

    def _formatted(self, delivery: Delivery, reading: Reading) -> Iterator[Batch]:
        content = Content(partial(self._archive.open, delivery.sha256))
        choose_format(content, reading)
        if reading.options.format not in DELIMITED:
            raise FastPathAborted
        return self.changes.read(content, reading)


class _ChangesParse(Parse):
    def __init__(
        self, db: Connection, archive: Archive, job: Job, extract: _ChangesExtract, progress: Progress, previous: Export
    ) -> None:
        super().__init__(db, archive, job, extract, progress)
        self._lines, self._previous = extract.changes, previous

    def _start(self, write: Destination, target: Target, scope: Scope) -> Change:
        is_planned_alike = self._plans[target.dataset].casts_like(self._previous.plan)
        if (
            not is_planned_alike
            or journal.last_id_about(self._db, self._job.feed.tenant, target.dataset) != self._previous.entry
        ):  # now under the lock
            raise FastPathAborted
        change = super()._start(write, target, scope)
        change.repeat(self._lines.repeated, self._omitted_keys(target))
        return change

    def _omitted_keys(self, target: Target) -> Iterator[pl.DataFrame]:
        plan = self._previous.plan
        aside = Reading(self._job.deliveries[0].name, self._previous.file.options)
        for batch in self._lines.omitted():
            whole, deleted = with_derived_fields(batch, target.spec, aside), pl.repeat(False, len(batch), eager=True)
            yield Conformer(plan).conform(whole, deleted, aside).records.select(plan.dataset.key_columns)
