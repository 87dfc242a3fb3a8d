"""The producer of a load. It is the second pass of a job, and writes its records, skips, counts and completion."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from intakt.archive.archive import Archive
from intakt.db.statements import Connection
from intakt.errors import InputError
from intakt.intake import deliveries, feeds
from intakt.intake.instructions import DEFAULT_ADAPTER, Target
from intakt.ledger import catalog
from intakt.ledger.change import Change
from intakt.ledger.entries import WriteStamp
from intakt.ledger.producer import Destination, Producer
from intakt.ledger.scope import Scope
from intakt.ledger.write import Shape, Write, fixed_shape
from intakt.parse import memory
from intakt.parse.comparisons import check_age
from intakt.parse.contribution import Contribution, ParseEntry
from intakt.parse.contributions import Contributions
from intakt.parse.extract import Extract, Stream
from intakt.parse.fold import Fold
from intakt.parse.guards import Guards
from intakt.parse.record_writer import RecordWriter
from intakt.parse.statements import StatedKeys
from intakt.parse.summary import summary
from intakt.queue import jobs
from intakt.queue.jobs import Job
from intakt.queue.outcome import Outcome, SkipCount, several
from intakt.queue.progress import Progress, silent
from intakt.release import VERSION
from intakt.schema.dataset import Dataset
from intakt.schema.plan import Planner

if TYPE_CHECKING:
    from intakt.parse.batch_gate import Gate


class Parse(Producer[Outcome]):
    def __init__(
        self,
        db: Connection,
        archive: Archive,
        job: Job,
        extract: Extract,
        progress: Progress = silent,
        recorded: ParseEntry | None = None,
    ) -> None:
        """A rebuild gives the entry of the journal, and the write is then made by its plans and meets no guard."""
        self._db, self._archive, self._job, self._extract, self._progress = db, archive, job, extract, progress
        self._memory, self._recorded = memory.recall(db, job.feed), recorded
        first = recorded.contribution if recorded else None
        self._guards = None if first else Guards(db, job, extract)
        self._answers = first.answers if first else self._guards.answers if self._guards else {}
        self._keeps_removed_versions = not first or first.keeps_removed_versions
        self._plans = first.plans if first else {}
        self._assignments = dict(first.batches) if first else {}
        self._writer: RecordWriter | None = None
        self._changes: dict[str, Change] = {}
        self._gates: dict[str, Gate] = {}

    @property
    def skips(self) -> list[SkipCount]:
        """Those found so far, which may explain a failure."""
        return self._writer.skips() if self._writer else []

    def shapes(self) -> Mapping[str, Shape]:
        if self._recorded:
            return {name: partial(fixed_shape, plan.dataset) for name, plan in self._plans.items()}
        streams = filter(self._can_shape, self._extract.streams.values())
        return {stream.target.dataset: partial(self._shape, stream) for stream in streams}

    def prepare(self, write: Write) -> None:
        self._writer, guards = RecordWriter(self._extract, self._plans, self._progress), self._guards
        if guards:
            guards.check_turn()
            guards.check_options()
        for target in self._targets:
            table, snapshot = write.tables[target.dataset], target.mode == "snapshot"
            if guards:
                guards.check_rivals(table, snapshot=snapshot)
                guards.check_nesting(table, self._plans[target.dataset])
                guards.check_headings(table, self._plans[target.dataset])
            feeds.join_dataset(self._db, self._job.feed, table, snapshot=snapshot)
        job = self._job
        is_series = any(delivery.series != delivery.id for delivery in job.deliveries)
        fold = Fold(self._db, self._archive, job.feed.tenant)
        ids = [delivery.id for delivery in job.deliveries]
        self._replaced = fold.replaced_by(ids, write.id, job.feed.first_name) if is_series else None

    def fill(self, destination: Destination) -> None:
        assert self._writer
        for target in self._targets:
            self._changes[target.dataset] = self._change(destination, self._writer, target)
        if self._guards:
            self._guards.check_doubt(self._changes.values())

    def entry(self, write: Write) -> ParseEntry:
        db, job, tenant = self._db, self._job, self._job.feed.tenant
        assert self._writer
        for name, gate in self._gates.items():
            self._assignments[name] = gate.finish(db, tenant, self._changes[name])
            write.changed_batches |= self._assignments[name].update.opens_or_closes(write.id)
        self._writer.store(db, self._archive, job.id, write.id)
        contribution, standing = self._contribution(write), Contributions(db, tenant, write.tables)
        memory.learn(db, job.feed, contribution)
        for change in self._changes.values():
            standing.put(contribution, change.table)
            if change.table.dataset.spec.mode != "append":
                stated = StatedKeys(db, tenant, change.table, contribution.feed)
                stated.note(contribution, change.statements, self._replaced, is_plain=change.is_plain)
        jobs.record_answers(db, job.id, contribution.answers)
        deliveries.note_written(db, list(contribution.readings), job.instructions)
        if job.instructions.mode == "snapshot":
            jobs.cancel_held_before(db, job)
        return ParseEntry(write=WriteStamp(kind="parse", origin={"job": job.id}), contribution=contribution)

    def finish(self, write: Write) -> Outcome:
        assert self._writer
        outcome = Outcome(
            status="written" if write.changes_anything else "unchanged",
            write=write.number,
            rows=self._extract.rows,
            datasets=write.counts,
            skips=self._writer.skips(),
            notices=self._writer.notices(),
            reading=self._summary(self._changes, is_dry_run=write.is_preview),
        )
        jobs.end(self._db, self._job, outcome, write.id if write.number else None)
        if self._replaced:
            deliveries.count_skips_once(self._db, [delivery.id for delivery in self._job.deliveries])
        return outcome

    @property
    def _targets(self) -> list[Target]:
        return [target for target in self._job.instructions.targets.values() if target.dataset in self._plans]

    def _can_shape(self, stream: Stream) -> bool:
        """A delivery with no fields at all cannot make a dataset whose key must be among them."""
        spec, has_fields = stream.target.spec, stream.survey and stream.survey.profiles
        if spec.parent:
            return bool(
                self._extract.stream_for(spec.parent).rows or catalog.find_table(self._db, stream.target.dataset)
            )
        has_skips = any(parsed.reading.skipped_rows for parsed in self._extract.parsed)
        if has_fields or stream.rows or spec.columns or not spec.key or has_skips:
            return True
        return catalog.find_table(self._db, stream.target.dataset) is not None

    def _shape(self, stream: Stream, stored: Dataset | None) -> Dataset:
        name, options = stream.target.dataset, self._extract.parsed[0].reading.options
        assert stream.survey
        planner, parent = Planner(name, stream.target.spec, stream.survey, options, self._memory), None
        if top := stream.target.spec.parent:
            if top not in self._plans:
                table = catalog.find_table(self._db, top)
                self._shape(self._extract.stream_for(top), table.dataset if table else None)
            parent = self._plans[top].dataset
        self._plans[name] = planner.plan(stored, parent)
        return self._plans[name].dataset

    def _summary(self, changes: dict[str, Change], *, is_dry_run: bool) -> list[str]:
        for name, change in changes.items() if self._job.instructions.adapter == DEFAULT_ADAPTER else ():
            if (survey := self._extract.stream_for(name).survey) and (is_dry_run or not change.had_records):
                return summary(self._extract.parsed[0].reading.options, self._plans[name], survey)
        return []

    def _change(self, write: Destination, writer: RecordWriter, target: Target) -> Change:
        job, guards, snapshot = self._job, self._guards, target.mode == "snapshot"
        scope = Scope(
            snapshot=snapshot,
            guarded=bool(guards) and not job.instructions.force,
            replaced=None if snapshot else self._replaced,
            feed=job.feed.first_name,
            keeps_removed_versions=self._keeps_removed_versions,
        )
        gate = self._gate(write, target.dataset)
        change = self._start(write, target, scope)
        change.note_statements()
        unidentified = writer.add_to(change, gate)
        if guards:
            guards.check_widths(change, writer)
            if job.instructions.strict and (skips := sum(skip.count for skip in writer.skips(target.dataset))):
                raise InputError(
                    f"--strict refuses its {several(skips, 'skip')}. Mend the file, or leave --strict out."
                )
            guards.check_skips(change, target, writer, unidentified)
        writer.apply(change)
        if guards:
            guards.check_repeats(change)
            guards.check_order(change, write.id)
            check_age(self._db, job, self._extract, change, write.id)
        if gate:
            self._gates[target.dataset] = gate
        return change

    def _start(self, write: Destination, target: Target, scope: Scope) -> Change:
        return write.change(target.dataset, scope, self._extract.stream_for(target.dataset).expected_rows)

    def _gate(self, write: Destination, dataset: str) -> "Gate | None":
        table, job = write.tables[dataset], self._job
        if not table.dataset.spec.batched:
            return None
        from intakt.batches.store import BatchStore  # here, since few datasets have batches
        from intakt.parse.batch_gate import LiveGate, RecordedGate

        if dataset in self._assignments:
            return RecordedGate(self._assignments[dataset])
        return LiveGate(BatchStore(self._db, table, job.feed.tenant), job, self._extract.parsed, write.id)

    def _contribution(self, write: Write) -> Contribution:
        return Contribution(
            job=self._job.id,
            write_id=write.id,
            feed=self._job.feed.first_name,
            instructions=self._job.instructions,
            adapter_version=self._extract.adapter.version,
            release=VERSION,
            readings={parsed.delivery.id: parsed.reading.options for parsed in self._extract.parsed},
            plans=self._plans,
            batches=self._assignments,
            answers=self._answers,
            keeps_removed_versions=self._keeps_removed_versions,
        )
