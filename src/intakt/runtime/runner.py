"""Runs a claimed job to its end. A load and a worker both come through here."""

import polars as pl

from intakt import environment
from intakt.archive.store import Store
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection
from intakt.errors import HeldError, IntaktError, LeaseLostError, UnexpectedError
from intakt.queue import jobs
from intakt.queue.jobs import Job
from intakt.queue.outcome import Outcome
from intakt.queue.progress import Progress, silent
from intakt.queue.remedies import message_for
from intakt.queue.retries import DEFAULT_RETRIES, Retries
from intakt.runtime.dispatch import Attempt
from intakt.schema.names import storable


def run_job(
    db: Connection,
    store: Store,
    job: Job,
    progress: Progress = silent,
    *,
    numbered: bool = True,
    retries: Retries = DEFAULT_RETRIES,
) -> Outcome:
    """A failure is recorded and returned. It is raised only where it cannot be recorded."""
    attempt = Attempt(db, store, job, progress)
    try:
        with translate_errors():
            return attempt.perform(numbered=numbered)
    except (Exception, pl.exceptions.PanicException) as error:
        is_bug = not isinstance(error, IntaktError)
        if isinstance(error, LeaseLostError) or db.closed or (is_bug and environment.get("INTAKT_DEBUG")):
            raise
        outcome = Outcome(
            status="held" if isinstance(error, HeldError) else "failed",
            skips=attempt.skips,
            error=storable(message_for(job, error) if isinstance(error, IntaktError) else str(UnexpectedError(error))),
        )
        can_heal = isinstance(error, IntaktError) and error.retryable
    if outcome.status == "held":
        jobs.end(db, job, outcome)
    else:
        jobs.fail(db, job.feed, job.id, job.attempt, outcome, retries if can_heal else None)
    return outcome
