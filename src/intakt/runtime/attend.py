"""Runs a job for a person who waits for it."""

import time
from collections.abc import Collection

import msgspec

from intakt.archive.store import Store
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError
from intakt.intake import feeds
from intakt.intake.feeds import Feed
from intakt.ledger import derived
from intakt.ledger.catalog import Tenant
from intakt.queue import jobs
from intakt.queue.outcome import Outcome
from intakt.queue.progress import Progress, silent
from intakt.transform.steps.overdue import is_behind

SQL = Statements(__file__)
WAIT_SECONDS = 0.1


def run_through(
    db: Connection, store: Store, feed: Feed, own_job: int, progress: Progress = silent, numbered: bool = True
) -> Outcome:
    """A feed's jobs run in order, so any that wait before one's own come first."""
    from intakt.runtime.runner import run_job  # imports polars, which a duplicate never needs

    stumbled = None
    while True:
        if stumbled is None and (job := jobs.claim(db, feed)):
            outcome = run_job(db, store, job, progress, numbered=numbered)
            if job.id == own_job:
                return outcome
            stumbled = job.id if outcome.error else None
        elif ended := _ended_elsewhere(db, own_job) or _fail_if_blocked(db, feed, own_job, stumbled):
            return ended
        else:
            stumbled = None
            time.sleep(WAIT_SECONDS)


def _ended_elsewhere(db: Connection, own_job: int) -> Outcome | None:
    state, _, _, outcome = SQL.run(db, "own", job=own_job).fetchall()[0]
    if state == "cancelled":
        return Outcome(status="failed", error=f"job {own_job} was given up. `intakt jobs explain {own_job}` says more.")
    return None if state in ("queued", "running") else msgspec.convert(outcome, Outcome)


def _fail_if_blocked(db: Connection, feed: Feed, own_job: int, stumbled: int | None) -> Outcome | None:
    """A person can wait for a job that is running, but not for one that needs a person, or has just failed again."""
    ahead = SQL.run(db, "blocker", feed=feed.id, job=own_job, stumbled=stumbled).fetchone()
    if ahead is None:
        return None
    id_, state = ahead
    outcome = Outcome(
        status="failed",
        error=f"the feed {feed.name} waits behind its {'failing' if state == 'queued' else state} job {id_}. "
        f"Settle that first (`intakt jobs explain {id_}`), or use another --feed.",
    )
    _, attempt, attended, _ = SQL.run(db, "own", job=own_job).fetchall()[0]
    if attended:
        jobs.fail(db, feed, own_job, attempt, outcome, None)
    return outcome


def run_steps(
    db: Connection, store: Store, tenant: Tenant, datasets: Collection[str], progress: Progress = silent
) -> list[str]:
    """For a person who waits: run the steps that may follow from these datasets. Return a notice of any failure."""
    if not derived.possible_steps(datasets):
        return []
    try:
        with translate_errors():
            if not (SQL.value(db, "has_step_job", tenant=tenant.id, feed=derived.FEED) or is_behind(db, tenant)):
                return []
            job = derived.queue_steps(db, tenant)
            outcome = run_through(db, store, feeds.feed_named(db, tenant, derived.FEED), job, progress)
    except IntaktError as error:  # the write that they follow has committed, so this is not its failure
        return [f"what is derived from it may not be up to date: {error} Then run `intakt worker --drain`"]
    if not outcome.error:
        return []
    return [f"what is derived from it is not up to date: {outcome.error} Then run `intakt jobs retry {job}`"]
