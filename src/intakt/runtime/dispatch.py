"""Does a job's work, whatever its kind."""

from contextlib import suppress
from dataclasses import replace

from intakt.archive.archive import Archive
from intakt.archive.store import Store
from intakt.db.statements import Connection
from intakt.errors import FastPathAborted
from intakt.intake import deliveries
from intakt.ledger import edits, journal
from intakt.parse.extract import Extract
from intakt.parse.guards import OnlyRepeatsError, ReplacesError, answers_in
from intakt.parse.producer import Publication
from intakt.parse.reexport import previous_export, publish_changes
from intakt.parse.streaming import StreamedPublication, can_stream
from intakt.queue import jobs
from intakt.queue.jobs import Job
from intakt.queue.outcome import Outcome, SkipCount
from intakt.queue.progress import Progress
from intakt.replay.amend import Amendment, Rereading
from intakt.transform.pipelines.perform import perform
from intakt.transform.pipelines.recipe import OWNER
from intakt.transform.steps.follow import StepJob


class Attempt:
    def __init__(self, db: Connection, store: Store, job: Job, progress: Progress) -> None:
        self._db, self._job, self._progress = db, job, progress
        self._archive = Archive(store, job.feed.tenant.name)
        self._publication: Publication | None = None

    @property
    def skips(self) -> list[SkipCount]:
        """Those found so far, which may explain a failure."""
        return self._publication.skips if self._publication else []

    def perform(self, *, numbered: bool) -> Outcome:
        """Commit the job's results together with its end, or raise and change nothing."""
        if self._job.kind == "step":
            return StepJob(self._db, self._job, self._progress).perform()
        if self._job.instructions.adapter == OWNER:
            return perform(self._db, self._archive, self._job, self._progress, numbered=numbered)
        return self._parse(numbered) if self._job.kind == "parse" else self._amend(numbered)

    def _parse(self, numbered: bool) -> Outcome:
        db, job = self._db, self._job
        try:
            return self._publish(numbered)
        except OnlyRepeatsError as repeat:
            self._publication = None
            return jobs.end_as_duplicate(db, job, repeat.original, answers_in(job))
        except ReplacesError as found:
            with db.transaction():
                jobs.hold(db, job)
                deliveries.stand_in(db, found.delivery, found.earlier)
                journal.record(db, job.feed.tenant, "replaces", {"delivery": found.delivery, "earlier": found.earlier})
        self._job = replace(job, deliveries=jobs.deliveries_of(db, job.id))
        return self._parse(numbered)

    def _publish(self, numbered: bool) -> Outcome:
        job = self._job
        if can_stream(job):
            if previous := previous_export(self._db, self._archive, job):
                with suppress(FastPathAborted):
                    return publish_changes(self._db, self._archive, job, previous, self._progress, numbered=numbered)
            extract = Extract(self._archive, job.instructions, self._progress)
            self._publication = StreamedPublication(self._db, self._archive, job, extract, self._progress)
            with suppress(FastPathAborted):
                return self._publication.publish(numbered=numbered)
            self._publication = None
        extract = Extract(self._archive, job.instructions, self._progress)
        readings = [(delivery, job.instructions.options) for delivery in job.deliveries]
        for delivery, options in readings:
            extract.read(delivery, options, readings)
        self._publication = Publication(self._db, self._archive, job, extract, self._progress)
        return self._publication.publish(numbered=numbered)

    def _amend(self, numbered: bool) -> Outcome:
        db, job = self._db, self._job
        ids = [delivery.id for delivery in job.deliveries]
        kind = "app_edit" if job.kind == "withdrawal" and edits.is_own(job.feed.name) else job.kind
        amendment = Amendment(db, self._archive, job.feed.tenant, kind, job.id, self._progress)
        if job.kind == "withdrawal":
            rereading = Rereading(
                db, self._archive, job.feed.tenant, [], job.instructions, self._progress, withdrawn=ids
            )
        else:
            rereading = Rereading(db, self._archive, job.feed.tenant, ids, job.instructions, self._progress)
        with amendment.amending(rereading, numbered=numbered) as (outcome, write_id):
            jobs.end(db, job, outcome, write_id)
        return outcome
