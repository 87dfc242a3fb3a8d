"""Does a job's work, whatever its kind."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from intakt.archive.archive import Archive
from intakt.archive.store import Store
from intakt.db.failures import is_passing, translate_errors
from intakt.db.statements import Connection
from intakt.errors import FORCE, RETRY, FastPathAborted, HeldError, IntaktError
from intakt.intake import deliveries
from intakt.ledger import edits, forgotten, journal, tenant_lock
from intakt.ledger.entries import ReplacesEntry
from intakt.ledger.producer import commit
from intakt.parse.comparisons import compared_on_arrival
from intakt.parse.extract import Extract
from intakt.parse.guards import OnlyRepeatsError, ReplacesError, answers_in
from intakt.parse.producer import Parse
from intakt.parse.reexport import previous_export, publish_changes
from intakt.parse.streaming import StreamedParse, can_stream
from intakt.parse.widening import NarrowColumnsError
from intakt.queue import jobs
from intakt.queue.jobs import Job
from intakt.queue.outcome import Outcome, SkipCount
from intakt.queue.progress import Progress
from intakt.schema.options import Options


class Attempt:
    def __init__(self, db: Connection, store: Store, job: Job, progress: Progress) -> None:
        self._db, self._job, self._progress = db, job, progress
        self._archive = Archive(store, job.feed.tenant.name)
        self._parse: Parse | None = None
        self._notices: list[str] = []

    @property
    def skips(self) -> list[SkipCount]:
        """Those found so far, which may explain a failure."""
        return self._parse.skips if self._parse else []

    def perform(self, *, numbered: bool) -> Outcome:
        """Commit the job's results together with its end, or raise and change nothing."""
        with tenant_lock.reading(self._db, self._job.feed.tenant):
            if numbered and (self._job.kind == "reparse" or (self._job.kind == "parse" and self._job.attempt > 1)):
                self._screen()
            return self._perform(numbered)

    def _screen(self) -> None:
        """Under other options, or today's declarations, its files may show what they did not on arrival."""
        db, job = self._db, self._job
        if any(spec.masks for spec in job.instructions.specs) or forgotten.exist(db, job.feed.tenant):
            from intakt.privacy.screening import Screening

            with db.transaction():
                Screening(db, self._archive, job.feed.tenant, self._archive, None).of_job(job)

    def _perform(self, numbered: bool) -> Outcome:
        # Each kind is imported when it is needed, since a plain load would pay for them all at its start.
        if self._job.kind == "step":
            from intakt.transform.steps.job import StepJob

            return StepJob(self._db, self._job, self._progress).perform()
        if self._job.instructions.is_pipeline:
            from intakt.transform.pipelines.job import perform

            return perform(self._db, self._archive, self._job, self._progress, numbered=numbered)
        if self._job.instructions.is_replica and self._job.kind == "parse":
            from intakt.replay.replica import write_delivery

            return write_delivery(self._db, self._archive, self._job, self._progress, numbered=numbered)
        return self._load(numbered) if self._job.kind == "parse" else self._amend(numbered)

    def _load(self, numbered: bool) -> Outcome:
        db, job = self._db, self._job
        try:
            outcome = self._write(numbered)
            outcome.notices[:0] = self._notices
            return outcome
        except NarrowColumnsError as narrow:
            self._widen(narrow, numbered)
        except OnlyRepeatsError as repeat:
            self._parse = None
            return jobs.end_as_duplicate(db, job, repeat.original, answers_in(job))
        except ReplacesError as found:
            with db.transaction():
                jobs.hold(db, job)
                deliveries.stand_in(db, found.delivery, found.earlier)
                journal.record(db, job.feed.tenant, ReplacesEntry(delivery=found.delivery, earlier=found.earlier))
        self._job = replace(self._job, deliveries=jobs.deliveries_of(db, job.id))
        return self._load(numbered)

    def _widen(self, narrow: NarrowColumnsError, numbered: bool) -> None:
        from intakt.replay.widen import widen

        job, name = self._job, narrow.dataset
        needs = [
            f"{name}.{each.column} from {each.before} to {each.after}, for {each.example!r}"
            for each in narrow.widenings
        ]
        try:
            with translate_errors():
                is_wider = widen(self._db, self._archive.store, job, name, narrow.widenings, numbered=numbered)
        except IntaktError as error:
            if is_passing(self._db, error):
                raise
            if not job.instructions.force:
                cause = f"it needs to widen {' and '.join(needs)}, but {error}"
                raise HeldError(cause, {RETRY: "Once that is mended", FORCE: "To skip such values"}) from None
            is_wider = False
        self._notices += [f"widened {each}" for each in needs if is_wider]
        self._job = replace(job, may_widen=is_wider)

    def _write(self, numbered: bool) -> Outcome:
        job = self._job
        if can_stream(job):
            if previous := previous_export(self._db, self._archive, job):
                with suppress(FastPathAborted):
                    return publish_changes(self._db, self._archive, job, previous, self._progress, numbered=numbered)
            extract = Extract(self._archive, job.instructions, self._progress)
            self._parse = streamed = StreamedParse(self._db, self._archive, job, extract, self._progress)
            with suppress(FastPathAborted):
                return streamed.run(numbered=numbered)
            self._parse = None
        self._parse = Parse(
            self._db, self._archive, job, compared_on_arrival(self._db, job, self._read), self._progress
        )
        return commit(self._db, job.feed.tenant, self._parse, numbered=numbered)

    def _read(self, options: Mapping[int, Options]) -> Extract:
        extract = Extract(self._archive, self._job.instructions, self._progress)
        readings = [(delivery, options[delivery.id]) for delivery in self._job.deliveries]
        for each in readings:
            extract.read(*each, readings)
        return extract

    def _amend(self, numbered: bool) -> Outcome:
        from intakt.replay.amend import Amendment
        from intakt.replay.reread import Rereading

        db, job = self._db, self._job
        ids = [delivery.id for delivery in job.deliveries]
        kind = "app_edit" if job.kind == "withdrawal" and edits.is_own(job.feed.name) else job.kind
        reread, withdrawn = ([], ids) if job.kind == "withdrawal" else (ids, [])
        if job.instructions.is_replica:  # nothing was chosen in reading it, so the replay alone does the mending
            reread = []
        tenant, progress = job.feed.tenant, self._progress
        rereading = Rereading(db, self._archive, tenant, reread, job.instructions, progress, withdrawn=withdrawn)
        return commit(
            db, tenant, Amendment(db, self._archive, tenant, kind, job, rereading, progress), numbered=numbered
        )
