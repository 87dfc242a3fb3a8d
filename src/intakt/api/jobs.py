"""Workers, jobs and runs."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from threading import Event
from typing import TYPE_CHECKING

from intakt import environment
from intakt.api.declared import redeclared
from intakt.api.site import AtSite
from intakt.db.statements import Connection
from intakt.errors import IntaktError, UsageError
from intakt.ledger import journal
from intakt.queue import listing
from intakt.queue.listing import JobInfo, RunInfo
from intakt.queue.retries import DEFAULT_RETRIES, Retries
from intakt.runtime import job_control
from intakt.schema.options import parse_options

if TYPE_CHECKING:
    from intakt.runtime.workers.worker import Settings

LEASE_SECONDS, GRACE_SECONDS, POLL_SECONDS = 30, 20, 5
YEAR_SECONDS = 365 * 86400
HOST = "127.0.0.1"


class JobsApi(AtSite):
    def work(
        self,
        *,
        drain: bool = False,
        stop: Event | None = None,
        lease: float = LEASE_SECONDS,
        grace: float = GRACE_SECONDS,
        poll: float = POLL_SECONDS,
        max_attempts: int = DEFAULT_RETRIES.max_attempts,
        backoff: float = DEFAULT_RETRIES.backoff,
        webhook_url: str | None = None,
        silent_after: Mapping[str, float] | None = None,
        pubsub_project: str | None = None,
        host: str = HOST,
        port: int | None = None,
    ) -> list[JobInfo]:
        """Be a worker until `stop` is set or, with `drain`, until no job can move. Times are in seconds.

        After a drain, return the held and dead jobs that keep their feeds waiting. With a `port`, serve metrics.
        """
        from intakt.runtime.workers.worker import Worker

        check_range("lease", lease, 0.5, 86400)
        check_range("grace", grace, 0, 86400)
        check_range("poll", poll, 0.05, 86400)
        check_range("backoff", backoff, 0, 86400)
        check_range("max-attempts", max_attempts, 1, 1_000_000)
        settings = replace(
            worker_settings(poll, webhook_url, silent_after),
            drain=drain,
            lease=lease,
            grace=grace,
            retries=Retries(max_attempts, backoff),
            pubsub_project=_project(pubsub_project),
        )
        with ExitStack() as stack:
            if port is not None:
                from intakt.runtime.health.worker_metrics import served_metrics

                metrics = stack.enter_context(served_metrics(self._site.database, host, port))
                settings = replace(settings, on_outcome=metrics.count)
            stopped_by = Worker(self._site.database, self._site.store, settings, stop or Event()).run()
        if not stopped_by:
            return []
        with self._site.session() as db:
            return listing.jobs(db, ids=stopped_by)

    def relay(self, pubsub_project: str | None = None, *, drain: bool = False, stop: Event | None = None) -> None:
        """Publish the outbox to Pub/Sub until `stop` is set or, with `drain`, until it is empty."""
        from intakt.runtime.workers.relay import relay

        if not (project := _project(pubsub_project)):
            raise UsageError("the relay needs a project. Give --pubsub-project, or set INTAKT_PUBSUB_PROJECT.")
        relay(self._site.database, project, stop or Event(), drain=drain)

    def jobs(
        self, *, state: str | None = None, tenant: str | None = None, feed: str | None = None, limit: int | None = None
    ) -> list[JobInfo]:
        """The held and dead jobs, then the others, newest first."""
        with self._site.session() as db:
            return listing.jobs(db, state=state, tenant=tenant, feed=feed, limit=limit)

    def job(self, job: int) -> JobInfo:
        with self._site.session() as db:
            return listing.job(db, job)

    def retry_job(
        self, job: int, *, force: bool = False, options: Mapping[str, object] | None = None, by: str | None = None
    ) -> JobInfo:
        """Give the job back to the workers or, if it was a load's, run it now. `force` takes it past the guards.

        `options` are laid over its reading options. `by` names, for its history, the person who asked.
        """
        how = job_control.Retry(force, parse_options(options or {}), by, partial(redeclared, self._site))
        return self._act(job, lambda db: job_control.retry(db, self._site.store, job, how))

    def give_up_job(self, job: int, *, by: str | None = None) -> JobInfo:
        """End the job unwritten, so that its feed moves on."""
        return self._act(job, lambda db: job_control.give_up(db, job, by))

    def runs(
        self, *, state: str | None = None, tenant: str | None = None, feed: str | None = None, limit: int | None = None
    ) -> list[RunInfo]:
        """The runs, newest first."""
        with self._site.session() as db:
            return listing.runs(db, state=state, tenant=tenant, feed=feed, limit=limit)

    def run_info(self, run: int) -> RunInfo:
        with self._site.session() as db:
            return listing.run(db, run)

    def retry_run(self, run: int, *, force: bool = False, options: Mapping[str, object] | None = None) -> list[JobInfo]:
        """Retry or force each of the run's jobs that is held, failed or dead, in order."""
        return self._act_on_run(
            run, ("held", "failed", "dead"), lambda job: self.retry_job(job, force=force, options=options)
        )

    def give_up_run(self, run: int) -> list[JobInfo]:
        """Give up each of the run's jobs that is not written. The last goes first, so that none starts meanwhile."""
        return self._act_on_run(run, ("queued", "running", "held", "failed", "dead"), self.give_up_job, last_first=True)

    def _act(self, job: int, action: Callable[[Connection], None]) -> JobInfo:
        with self._site.session() as db:
            action(db)
            journal.copy_after_commit(db)
            return listing.job(db, job)

    def _act_on_run(
        self, run: int, states: tuple[str, ...], action: Callable[[int], JobInfo], *, last_first: bool = False
    ) -> list[JobInfo]:
        with self._site.session() as db:
            chosen = [job.job for job in listing.jobs(db, ids=listing.run(db, run).jobs) if job.state in states]
        if not chosen:
            raise IntaktError(f"run {run} has no job that is {', '.join(states[:-1])} or {states[-1]}.")
        done, refusals = [], []
        for job in sorted(chosen, reverse=last_first):
            try:
                done.append(action(job))
            except IntaktError as error:
                refusals.append(str(error))
        if refusals:
            raise IntaktError(" ".join([*refusals, *(f"Job {job.job} is now {job.state}." for job in done)]))
        return done


def worker_settings(
    poll: float = POLL_SECONDS, webhook_url: str | None = None, silent_after: Mapping[str, float] | None = None
) -> "Settings":
    from intakt.runtime.workers.alerts import Alerts, Webhook
    from intakt.runtime.workers.worker import Settings

    webhook_url = webhook_url or environment.get("INTAKT_WEBHOOK_URL")
    for seconds in (silent_after or {}).values():
        check_range("silent-after", seconds, 0, 10 * YEAR_SECONDS)
    if silent_after and not webhook_url:
        raise UsageError("silent feeds are reported to a webhook. Set INTAKT_WEBHOOK_URL.")
    return Settings(
        drain=False,
        lease=LEASE_SECONDS,
        grace=GRACE_SECONDS,
        poll=poll,
        retries=DEFAULT_RETRIES,
        alerts=Alerts(Webhook(webhook_url), silent_after or {}, poll) if webhook_url else None,
        pubsub_project=None,
    )


def check_range(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise UsageError(f"--{name} must lie between {least:,} and {most:,}.")


def _project(given: str | None) -> str | None:
    from intakt.runtime.workers.pubsub import checked_project

    project = given or environment.get("INTAKT_PUBSUB_PROJECT")
    return checked_project(project) if project else None
