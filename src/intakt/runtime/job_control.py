"""What a person can do to a job that has not been written: retry it, force it, or give it up."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from psycopg.errors import UniqueViolation

from intakt.archive.archive import Archive
from intakt.archive.store import Store
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError
from intakt.intake import deliveries, feeds, replicas
from intakt.intake.feeds import Feed
from intakt.intake.given_options import check_names, with_options
from intakt.intake.incoming import Offer
from intakt.intake.instructions import REPLICA, Instructions, overlaid
from intakt.intake.prefixes import seam
from intakt.queue import jobs
from intakt.queue.listing import no_such
from intakt.queue.outcome import Outcome
from intakt.runtime import attend
from intakt.schema.options import Options

SQL = Statements(__file__)


class _Standing(NamedTuple):
    state: str
    attempt: int
    kind: str
    attended: bool
    instructions: dict[str, Any]

    @property
    def is_in_line(self) -> bool:
        """Whether the feed's later jobs have waited for it."""
        return not self.attended and self.state in ("queued", "held", "dead")


class Retry(NamedTuple):
    force: bool = False
    options: Options = Options()
    """Laid over those that the job has."""
    by: str | None = None
    redeclare: Callable[[Connection, Instructions, set[str]], Instructions] | None = None
    """Gives instructions under today's declarations. It is told which of their datasets were reshaped since."""


def retry(db: Connection, store: Store, id_: int, how: Retry) -> None:
    """A load's job runs here and now, as it did before, and so do steps. Any other goes back to the workers."""
    feed = _feed_of(db, id_)
    with feeds.turn_at(db, feed.tenant.name, feed.name):
        job = _requeue(db, store, feed, id_, how)
        if job.attended or job.kind == "step":
            outcome = attend.run_through(db, store, feed, id_)
            attend.run_steps(db, store, feed.tenant, outcome.datasets if job.attended else [])


def rehearse(db: Connection, store: Store, id_: int, how: Retry) -> Outcome:
    """How a retry would end. Call it in a transaction that is rolled back."""
    feed = _feed_of(db, id_)
    with feeds.turn_at(db, feed.tenant.name, feed.name):
        _requeue(db, store, feed, id_, how)
        return attend.run_through(db, store, feed, id_, numbered=False)


def give_up(db: Connection, id_: int, by: str | None = None) -> None:
    """End the job unwritten, so that its feed moves on. Its bytes stay in the archive."""
    feed = _feed_of(db, id_)
    with db.transaction():
        job = _lock(db, feed, id_)
        if job.state == "done":
            raise IntaktError(f"job {id_} is written. To take back what it wrote, use `intakt withdraw`.")
        if job.state == "cancelled":
            return
        if job.state == "running":  # first, since its holder may have the deliveries' rows locked
            jobs.evict(db, id_, job.attempt)
        SQL.run(db, "cancel", job=id_)
        jobs.note(db, id_, "given up", actor=by)
        jobs.journal_state(db, feed, id_)
        if job.kind == "parse" and job.instructions.get("adapter") == REPLICA:
            # The changes that wait behind it rest on it, so a new copy takes the place of them all.
            replicas.start_anew(db, feed)
            for (later,) in SQL.run(db, "next_waiting", feed=feed.id, job=id_).fetchall():
                give_up(db, later, by)


def give_options(db: Connection, id_: int, options: Options, by: str | None = None) -> None:
    """Lay reading options over those of a job that waits."""
    feed = _feed_of(db, id_)
    with db.transaction():
        job = _lock(db, feed, id_)
        if job.state in ("done", "cancelled"):
            return
        if job.state == "running":
            raise IntaktError(f"job {id_} is being written with the old options. Ask again when it has ended.")
        SQL.run(db, "instruct", job=id_, instructions=_amended(job.instructions, Retry(options=options)))
        jobs.note(db, id_, "corrected", with_options(options), by)
        jobs.journal_state(db, feed, id_)


def _requeue(db: Connection, store: Store, feed: Feed, id_: int, how: Retry) -> _Standing:
    jobs.abandon_interrupted(db, feed)
    with db.transaction():
        job = _lock(db, feed, id_)
        if job.state in ("done", "running"):
            raise IntaktError(f"job {id_} is {job.state}, so there is nothing to {'force' if how.force else 'retry'}.")
        if job.state == "cancelled" and job.instructions.get("adapter") == REPLICA:
            raise IntaktError(f"job {id_} was given up, and a new copy of its tables takes its place. Run the feed.")
        if job.kind == "parse":
            check_names(how.options, msgspec.convert(_amended(job.instructions, how), Instructions))
            _check_order(db, Archive(store, feed.tenant.name), feed, id_, job)
        try:
            SQL.run(db, "requeue", job=id_, instructions=_amended(job.instructions, how))
        except UniqueViolation:
            raise IntaktError(
                f"another unfinished job has taken over the deliveries of job {id_}. `intakt jobs` lists it."
            ) from None
        jobs.note(db, id_, "forced" if how.force else "retried", with_options(how.options), how.by)
        changed = _redeclare(db, feed, id_, how) if job.kind == "parse" else []
        for each in sorted({id_, *changed}):
            jobs.journal_state(db, feed, each)
    return job


def _redeclare(db: Connection, feed: Feed, id_: int, how: Retry) -> list[int]:
    """The remedy for a job may be a new declaration, which those that wait behind it need as much."""
    changed = []
    for job, stored, reshaped in SQL.run(db, "waiting_from", feed=feed.id, job=id_).fetchall() if how.redeclare else ():
        before = msgspec.convert(stored, Instructions)
        if how.redeclare and (after := how.redeclare(db, before, set(reshaped) & set(before.datasets))) != before:
            SQL.run(db, "instruct", job=job, instructions=msgspec.to_builtins(after))
            changed.append(job)
    return changed


def _amended(instructions: dict[str, Any], how: Retry) -> dict[str, Any]:
    options = overlaid(msgspec.convert(instructions.get("options", {}), Options), how.options)
    return instructions | {"options": msgspec.to_builtins(options)} | ({"force": True} if how.force else {})


def _feed_of(db: Connection, id_: int) -> Feed:
    if (feed := SQL.value(db, "feed", job=id_)) is None:
        raise no_such("job", id_)
    return feeds.feed_by_id(db, feed)


def _lock(db: Connection, feed: Feed, id_: int) -> _Standing:
    """No delivery arrives while this is held, so gate 1 sees the job's deliveries before or after, and not between."""
    deliveries.lock_feed(db, feed)
    return _Standing(*SQL.run(db, "lock", job=id_).fetchall()[0])


def _check_order(db: Connection, archive: Archive, feed: Feed, id_: int, job: _Standing) -> None:
    if not job.is_in_line and (newer := SQL.run(db, "overtaker", feed=feed.id, job=id_).fetchone()):
        raise IntaktError(
            f"job {id_} is older than job {newer[0]} of the feed {feed.name}, which is {newer[1]}, and must not be "
            "written after it. If its data is still wanted, load the file again."
        )
    # While these deliveries were held, gate 1 let their bytes in again. Only a snapshot can be written twice.
    modes = {target["mode"] for target in job.instructions["targets"].values()}
    if job.is_in_line and job.state == "held" and modes != {"snapshot"}:
        for later, sha256, size, later_sha256, later_size in SQL.run(
            db, "possible_repeats", feed=feed.id, job=id_
        ).fetchall():
            if sha256 == later_sha256 or seam(archive, Offer("", sha256, size), Offer("", later_sha256, later_size)):
                raise IntaktError(
                    f"the rows of job {id_} have come again in job {later}, and must not be written twice. "
                    f"Run `intakt jobs give-up {id_}`, and settle job {later} instead."
                )
