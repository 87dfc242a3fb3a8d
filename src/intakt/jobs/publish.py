"""The second pass of a job: its records, skips, counts and completion, in one transaction."""

from functools import cached_property, partial

from intakt.archive.archive import Archive
from intakt.batches.books import Books
from intakt.batches.gate import Gate, LiveGate, RecordedGate
from intakt.batches.state import Assignment
from intakt.db.statements import Connection
from intakt.errors import HeldError, InputError
from intakt.intake import feeds
from intakt.intake.instructions import Target
from intakt.jobs import queue
from intakt.jobs.contribution import Contribution
from intakt.jobs.extract import Extract, Stream
from intakt.jobs.outcome import Outcome, SkipCount
from intakt.jobs.pour import Pouring
from intakt.jobs.progress import Progress
from intakt.jobs.queue import Job
from intakt.ledger import catalog
from intakt.ledger.change import Change
from intakt.ledger.counts import Counts
from intakt.ledger.scope import Replaced, Scope
from intakt.ledger.write import Recorded, Write, fixed_shape, writing
from intakt.release import VERSION
from intakt.replay.fold import replaced_by
from intakt.replay.standing import read_standing
from intakt.schema.dataset import Dataset
from intakt.schema.plan import Plan, Planner


class Publication:
    def __init__(self, db: Connection, archive: Archive, job: Job, extract: Extract, progress: Progress) -> None:
        self._db, self._archive, self._job, self._extract, self._progress = db, archive, job, extract, progress
        self._remembered = feeds.conventions(db, job.feed)
        self._plans: dict[str, Plan] = {}
        self._pouring: Pouring | None = None
        self._assignments: dict[str, Assignment] = {}
        self._gated: dict[str, tuple[Gate, Change]] = {}

    @property
    def skips(self) -> list[SkipCount]:
        return self._pouring.skips() if self._pouring else []

    def publish(self, *, numbered: bool) -> Outcome:
        streams = filter(self._can_shape, self._extract.streams.values())
        shapes = {stream.target.dataset: partial(self._shape, stream) for stream in streams}
        with writing(self._db, self._job.feed.tenant, shapes) as write:
            return self._fill(write, guarded=not self._job.instructions.force, numbered=numbered)

    def republish(self, first: Contribution | dict[str, Plan], recorded: Recorded) -> Outcome:
        """Make a write of the journal again, by its own plans and batches."""
        self._plans, self._assignments = (first, {}) if isinstance(first, dict) else (first.plans, dict(first.batches))
        shapes = {name: partial(fixed_shape, plan.dataset) for name, plan in self._plans.items()}
        with writing(self._db, self._job.feed.tenant, shapes, recorded) as write:
            return self._fill(write, guarded=False, numbered=True, strict=False)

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
        self._plans[name] = Planner(name, stream.target.spec, stream.survey, options, self._remembered).plan(stored)
        return self._plans[name].dataset

    def _fill(self, write: Write, *, guarded: bool, numbered: bool, strict: bool = True) -> Outcome:
        db, job = self._db, self._job
        pouring = self._pouring = Pouring(self._extract, self._plans, self._progress)
        targets = [target for target in job.instructions.targets.values() if target.dataset in self._plans]
        for target in targets:
            feeds.join_dataset(db, job.feed, write.tables[target.dataset], snapshot=target.mode == "snapshot")
        with write.changing():
            counts = {t.dataset: self._change(write, pouring, t, guarded=guarded, strict=strict) for t in targets}
        for name, (gate, change) in self._gated.items():  # outside, since a write with no number may change the books
            self._assignments[name] = gate.finish(db, job.feed.tenant, change)
            write.changed_batches |= self._assignments[name].update.opens_or_closes(write.id)
        pouring.store(db, self._archive, job.id, write.id)
        learned = {name: value for plan in self._plans.values() for name, value in plan.conventions.items()}
        if learned and learned != self._remembered:
            feeds.remember(db, job.feed, learned)
        if job.instructions.mode == "snapshot":
            queue.cancel_held_before(db, job)
        number = write.seal("parse", {"job": job.id}, {"contribution": self._contribution(write)}, numbered=numbered)
        outcome = Outcome(
            status="written" if write.changes_anything else "unchanged",
            write=number,
            rows=self._extract.rows,
            datasets=counts,
            skips=pouring.skips(),
            notices=pouring.notices(),
        )
        queue.end(db, job, outcome, write.id if number else None)
        return outcome

    def _change(self, write: Write, pouring: Pouring, target: Target, *, guarded: bool, strict: bool) -> Counts:
        job, snapshot = self._job, target.mode == "snapshot"
        replaced = None if snapshot else self._replaced
        scope = Scope(snapshot=snapshot, guarded=guarded, replaced=replaced, feed=job.feed.name)
        gate = self._gate(write, target.dataset)
        change = self._start(write, target, scope)
        unidentified = pouring.add_to(change, gate)
        skips = sum(skip.count for skip in pouring.skips(target.dataset))
        if skips and strict and job.instructions.strict:
            raise InputError(f"--strict refuses its {_several(skips, 'skip')}. Mend the file, or leave --strict out.")
        if guarded:
            _guard(target, skips, unidentified)
        pouring.apply(change)
        if gate:
            self._gated[target.dataset] = gate, change
        return change.counts

    def _start(self, write: Write, target: Target, scope: Scope) -> Change:
        return write.change(target.dataset, scope, self._extract.stream_for(target.dataset).expected_rows)

    @cached_property
    def _replaced(self) -> Replaced | None:
        deliveries = [delivery.id for delivery in self._job.deliveries]
        return replaced_by(self._db, self._archive, self._job.feed.tenant, deliveries, self._earlier)

    def _gate(self, write: Write, dataset: str) -> Gate | None:
        table, job = write.tables[dataset], self._job
        if not table.dataset.spec.batched:
            return None
        if dataset in self._assignments:
            return RecordedGate(self._assignments[dataset])
        return LiveGate(Books(self._db, table, job.feed.tenant), job, self._extract.parsed, write.id)

    def _earlier(self, dataset: str) -> list[Contribution]:
        return read_standing(self._db, self._job.feed.tenant, [dataset]).contributions

    def _contribution(self, write: Write) -> Contribution:
        return Contribution(
            job=self._job.id,
            write_id=write.id,
            feed=self._job.feed.name,
            instructions=self._job.instructions,
            adapter_version=self._extract.adapter.version,
            release=VERSION,
            readings={parsed.delivery.id: parsed.reading.options for parsed in self._extract.parsed},
            plans=self._plans,
            batches=self._assignments,
        )


def _guard(target: Target, skips: int, unidentified: int) -> None:
    if target.mode == "snapshot" and unidentified:
        raise HeldError(
            f"this snapshot has {_several(unidentified, 'row')} whose key cannot be read, so it could remove records "
            "that it still states. Mend the file, or load it again with --force."
        )
    if target.spec.max_skips is not None and skips > target.spec.max_skips:
        raise HeldError(
            f"it has {_several(skips, 'skip')}, and {target.dataset} allows {target.spec.max_skips:,}. "
            "Mend the file, or load it again with --force."
        )


def _several(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"
