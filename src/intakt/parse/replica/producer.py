"""The producer of a replica's delivery. It meets no guard: what the source says of its tables is so."""

from collections.abc import Collection, Mapping
from functools import partial

import msgspec
from msgspec.structs import replace

from intakt.adapters.replica import NOT_FROM_FEED, Replica
from intakt.archive.archive import Archive
from intakt.db.statements import Connection
from intakt.errors import InputError
from intakt.formats.replica.file import FORMAT, Section, read_head
from intakt.intake import feeds
from intakt.ledger import catalog
from intakt.ledger.entries import WriteStamp
from intakt.ledger.producer import Destination, Producer
from intakt.ledger.write import Shape, Write, fixed_shape
from intakt.parse.contribution import Contribution, ParseEntry
from intakt.parse.contributions import Contributions
from intakt.parse.replica.rows import write_tables
from intakt.parse.replica.shape import Shaper
from intakt.queue import jobs
from intakt.queue.jobs import Job
from intakt.queue.outcome import Outcome
from intakt.queue.progress import Progress, silent
from intakt.release import VERSION
from intakt.schema.dataset import Dataset
from intakt.schema.options import Options
from intakt.schema.plan import Plan, Route

READING = Options(format=FORMAT, extra_rows={})


def sections_of(archive: Archive, job: Job) -> dict[str, Section]:
    """By dataset."""
    with archive.open(job.deliveries[0].sha256) as stream:
        sections, targets = read_head(stream).sections, job.instructions.targets
    if len(job.deliveries) > 1 or targets.keys() != {section.table.name for section in sections}:
        raise InputError(NOT_FROM_FEED)
    return {targets[section.table.name].dataset: section for section in sections}


class ReplicaParse(Producer[Outcome]):
    def __init__(
        self,
        db: Connection,
        archive: Archive,
        job: Job,
        sections: Mapping[str, Section],
        progress: Progress = silent,
        *,
        restated: Collection[str] = (),
        recorded: ParseEntry | None = None,
    ) -> None:
        """`restated` are the datasets that have just taken another key or type. A rebuild gives the journal's entry."""
        self._db, self._archive, self._job, self._sections, self._progress = db, archive, job, sections, progress
        self._restated, self._recorded, self._shaper = restated, recorded, Shaper(db, job.feed.first_name)
        self._plans = recorded.contribution.plans if recorded else {}

    def shapes(self) -> Mapping[str, Shape]:
        if self._recorded:
            return {name: partial(fixed_shape, plan.dataset) for name, plan in self._plans.items()}
        return {
            name: partial(self._shape, name)
            for name, section in self._sections.items()
            if section.table.columns or catalog.find_table(self._db, name)
        }

    def prepare(self, write: Write) -> None:
        for name, table in write.tables.items():
            feeds.join_dataset(self._db, self._job.feed, table, snapshot=False)
            if self._plans[name].restates:
                write.note_reshaped(name)
                Contributions(self._db, self._job.feed.tenant, [name]).forget(table)

    def fill(self, destination: Destination) -> None:
        write_tables(self._db, self._archive, destination, self._job.deliveries[0], self._plans, self._progress)

    def entry(self, write: Write) -> ParseEntry:
        db, job = self._db, self._job
        contribution = Contribution(
            job=job.id,
            write_id=write.id,
            feed=job.feed.first_name,
            instructions=job.instructions,
            adapter_version=Replica.version,
            release=VERSION,
            readings={job.deliveries[0].id: READING},
            plans=self._plans,
        )
        standing = Contributions(db, job.feed.tenant, write.tables)
        # Without the job's other targets, a dataset's contributions share one stored document.
        alone = replace(contribution, instructions=replace(job.instructions, targets={}))
        for table in write.tables.values():
            standing.put(alone, table)
        jobs.record_reading(db, job.deliveries[0], msgspec.to_builtins(READING), None, ends_in_skip=False)
        return ParseEntry(write=WriteStamp(kind="parse", origin={"job": job.id}), contribution=contribution)

    def finish(self, write: Write) -> Outcome:
        outcome = Outcome(
            status="written" if write.changes_anything else "unchanged",
            write=write.number,
            rows=sum(counts.read for counts in write.counts.values()),
            datasets=write.counts,
        )
        jobs.end(self._db, self._job, outcome, write.id if write.number else None)
        return outcome

    def _shape(self, name: str, stored: Dataset | None) -> Dataset:
        section = self._sections[name]
        if not (stored or section.is_whole):
            raise InputError(
                f"it changes {name}, which has been dropped. Give the job up, and the replica copies its tables anew."
            )
        dataset, stated = self._shaper.dataset(name, section.table, stored), {c.name for c in section.table.columns}
        self._plans[name] = Plan(
            dataset=dataset,
            routes={column.name: Route(column.source) for column in dataset.columns if column.source in stated},
            dropped={},
            notices=[],
            table=section.table.name,
            restates=name in self._restated,
        )
        return dataset
