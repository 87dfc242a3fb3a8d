"""Does a job's work, whatever its kind."""

from contextlib import suppress

from intakt.archive.archive import Archive
from intakt.archive.store import Store
from intakt.db.statements import Connection
from intakt.errors import LostBetError
from intakt.jobs import queue
from intakt.jobs.extract import Extract
from intakt.jobs.outcome import Outcome, SkipCount
from intakt.jobs.progress import Progress
from intakt.jobs.publish import Publication
from intakt.jobs.queue import Job
from intakt.jobs.reexport import previous_export, publish_changes
from intakt.jobs.streaming import StreamedPublication, can_stream
from intakt.ledger import edits
from intakt.recipes.perform import perform
from intakt.recipes.recipe import OWNER
from intakt.replay.amend import Amendment, Rereading
from intakt.steps.follow import Following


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
            return Following(self._db, self._job, self._progress).perform()
        if self._job.instructions.adapter == OWNER:
            return perform(self._db, self._archive, self._job, self._progress, numbered=numbered)
        return self._parse(numbered) if self._job.kind == "parse" else self._amend(numbered)

    def _parse(self, numbered: bool) -> Outcome:
        job = self._job
        if can_stream(job):
            if previous := previous_export(self._db, self._archive, job):
                with suppress(LostBetError):
                    return publish_changes(self._db, self._archive, job, previous, self._progress, numbered=numbered)
            extract = Extract(self._archive, job.instructions, self._progress)
            self._publication = StreamedPublication(self._db, self._archive, job, extract, self._progress)
            with suppress(LostBetError):
                return self._publication.publish(numbered=numbered)
            self._publication = None
        extract = Extract(self._archive, job.instructions, self._progress)
        for delivery in job.deliveries:
            extract.read(delivery, job.instructions.options, job.deliveries)
        self._publication = Publication(self._db, self._archive, job, extract, self._progress)
        return self._publication.publish(numbered=numbered)

    def _amend(self, numbered: bool) -> Outcome:
        db, job = self._db, self._job
        deliveries = [delivery.id for delivery in job.deliveries]
        kind = "app_edit" if job.kind == "withdrawal" and edits.is_own(job.feed.name) else job.kind
        amendment = Amendment(db, self._archive, job.feed.tenant, kind, job.id, self._progress)
        if job.kind == "withdrawal":
            work = amendment.withdrawing(deliveries, job.instructions.datasets, numbered=numbered)
        else:
            rereading = Rereading(db, self._archive, job.feed.tenant, deliveries, job.instructions, self._progress)
            work = amendment.rereading(rereading, numbered=numbered)
        with work as (outcome, write_id):
            queue.end(db, job, outcome, write_id)
        return outcome
