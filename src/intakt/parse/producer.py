"""The second pass of a job: its records, skips, counts and completion, in one transaction."""

from functools import cached_property, partial
from typing import Any

from intakt.archive.archive import Archive
from intakt.batches.gate import Gate, LiveGate, RecordedGate
from intakt.batches.state import Assignment
from intakt.batches.store import BatchStore
from intakt.db.statements import Connection
from intakt.errors import InputError
from intakt.intake import deliveries, feeds
from intakt.intake.instructions import DEFAULT_ADAPTER, Target
from intakt.ledger import catalog
from intakt.ledger.change import Change
from intakt.ledger.scope import Replaced, Scope
from intakt.ledger.write import Recorded, Write, fixed_shape, writing
from intakt.parse import memory
from intakt.parse.contribution import Contribution
from intakt.parse.extract import Extract, Stream
from intakt.parse.fold import replaced_by
from intakt.parse.guards import Guards
from intakt.parse.record_writer import RecordWriter
from intakt.parse.standing import read_standing
from intakt.parse.summary import summary
from intakt.queue import jobs
from intakt.queue.jobs import Job
from intakt.queue.outcome import Outcome, SkipCount, several
from intakt.queue.progress import Progress
from intakt.release import VERSION
from intakt.schema.dataset import Dataset
from intakt.schema.plan import Plan, Planner


class Publication:
    def __init__(self, db: Connection, archive: Archive, job: Job, extract: Extract, progress: Progress) -> None:
        self._db, self._archive, self._job, self._extract, self._progress = db, archive, job, extract, progress
        self._memory = memory.recall(db, job.feed)
        self._guards: Guards | None = None
        self._answers: dict[str, Any] = {}
        self._keeps_removed_versions = True
        self._plans: dict[str, Plan] = {}
        self._pouring: RecordWriter | None = None
        self._assignments: dict[str, Assignment] = {}
        self._gated: dict[str, tuple[Gate, Change]] = {}

    @property
    def skips(self) -> list[SkipCount]:
        return self._pouring.skips() if self._pouring else []

    def publish(self, *, numbered: bool) -> Outcome:
        streams = filter(self._can_shape, self._extract.streams.values())
        shapes = {stream.target.dataset: partial(self._shape, stream) for stream in streams}
        self._guards = Guards(self._db, self._job, self._extract)
        self._answers = self._guards.answers
        with writing(self._db, self._job.feed.tenant, shapes) as write:
            self._guards.check_turn()
            return self._fill(write, numbered=numbered)

    def republish(self, first: Contribution, recorded: Recorded) -> Outcome:
        """Make a write of the journal again, by its own plans and batches."""
        self._plans, self._assignments = first.plans, dict(first.batches)
        self._answers, self._keeps_removed_versions = first.answers, first.keeps_removed_versions
        shapes = {name: partial(fixed_shape, plan.dataset) for name, plan in self._plans.items()}
        with writing(self._db, self._job.feed.tenant, shapes, recorded) as write:
            return self._fill(write, numbered=True)

    def _can_shape(self, stream: Stream) -> bool:
        """A delivery with no fields at all cannot make a dataset whose key must be among them."""
        spec, has_fields = stream.target.spec, stream.survey and stream.survey.profiles
        has_skips = any(parsed.reading.skipped_rows for parsed in self._extract.parsed)
        if has_fields or stream.rows or spec.columns or not spec.key or has_skips:
            return True
        return catalog.find_table(self._db, stream.target.dataset) is not None

    def _shape(self, stream: Stream, stored: Dataset | None) -> Dataset:
        name, options = stream.target.dataset, self._extract.parsed[0].reading.options
        assert stream.survey
        self._plans[name] = Planner(name, stream.target.spec, stream.survey, options, self._memory).plan(stored)
        return self._plans[name].dataset

    def _fill(self, write: Write, *, numbered: bool) -> Outcome:
        db, job, guards = self._db, self._job, self._guards
        writer = self._pouring = RecordWriter(self._extract, self._plans, self._progress)
        targets = [target for target in job.instructions.targets.values() if target.dataset in self._plans]
        for target in targets:
            table, snapshot = write.tables[target.dataset], target.mode == "snapshot"
            if guards:
                guards.check_rivals(table, snapshot=snapshot)
                guards.check_headings(table, self._plans[target.dataset])
            feeds.join_dataset(db, job.feed, table, snapshot=snapshot)
        with write.changing():
            changes = {target.dataset: self._change(write, writer, target) for target in targets}
        if guards:
            guards.check_doubt(changes.values())
        for name, (gate, change) in self._gated.items():  # outside, since a write with no number may change the books
            self._assignments[name] = gate.finish(db, job.feed.tenant, change)
            write.changed_batches |= self._assignments[name].update.opens_or_closes(write.id)
        writer.store(db, self._archive, job.id, write.id)
        contribution, ids = self._contribution(write), [delivery.id for delivery in job.deliveries]
        memory.learn(db, job.feed, contribution)
        jobs.record_answers(db, job.id, contribution.answers)
        deliveries.note_written(db, ids, job.instructions)
        if job.instructions.mode == "snapshot":
            jobs.cancel_held_before(db, job)
        number = write.seal("parse", {"job": job.id}, {"contribution": contribution}, numbered=numbered)
        outcome = Outcome(
            status="written" if write.changes_anything else "unchanged",
            write=number,
            rows=self._extract.rows,
            datasets={name: change.counts for name, change in changes.items()},
            skips=writer.skips(),
            notices=writer.notices(),
            reading=self._summary(changes, is_dry_run=not numbered),
        )
        jobs.end(db, job, outcome, write.id if number else None)
        if any(delivery.series != delivery.id for delivery in job.deliveries):
            deliveries.count_skips_once(db, ids)
        return outcome

    def _summary(self, changes: dict[str, Change], *, is_dry_run: bool) -> list[str]:
        for name, change in changes.items() if self._job.instructions.adapter == DEFAULT_ADAPTER else ():
            if (survey := self._extract.stream_for(name).survey) and (is_dry_run or not change.had_records):
                return summary(self._extract.parsed[0].reading.options, self._plans[name], survey)
        return []

    def _change(self, write: Write, writer: RecordWriter, target: Target) -> Change:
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
        unidentified = writer.add_to(change, gate)
        if guards:
            if job.instructions.strict and (skips := sum(skip.count for skip in writer.skips(target.dataset))):
                raise InputError(
                    f"--strict refuses its {several(skips, 'skip')}. Mend the file, or leave --strict out."
                )
            guards.check_skips(change, target, writer, unidentified)
        writer.apply(change)
        if guards:
            guards.check_repeats(change)
            guards.check_order(change, write.id)
        if gate:
            self._gated[target.dataset] = gate, change
        return change

    def _start(self, write: Write, target: Target, scope: Scope) -> Change:
        return write.change(target.dataset, scope, self._extract.stream_for(target.dataset).expected_rows)

    @cached_property
    def _replaced(self) -> Replaced | None:
        ids = [delivery.id for delivery in self._job.deliveries]
        return replaced_by(self._db, self._archive, self._job.feed.tenant, ids, self._earlier)

    def _gate(self, write: Write, dataset: str) -> Gate | None:
        table, job = write.tables[dataset], self._job
        if not table.dataset.spec.batched:
            return None
        if dataset in self._assignments:
            return RecordedGate(self._assignments[dataset])
        return LiveGate(BatchStore(self._db, table, job.feed.tenant), job, self._extract.parsed, write.id)

    def _earlier(self, dataset: str) -> list[Contribution]:
        return read_standing(self._db, self._job.feed.tenant, [dataset]).contributions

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
