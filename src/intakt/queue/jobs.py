"""Claims and ends jobs (gate 3)."""

import os
import socket
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec.structs import replace as replace_fields
from psycopg.errors import InsufficientPrivilege, UniqueViolation

from intakt.db.statements import Connection, Statements
from intakt.errors import LeaseLostError
from intakt.intake import feeds
from intakt.intake.feeds import Feed
from intakt.intake.instructions import Instructions
from intakt.ledger import journal, pairing
from intakt.ledger.entries import JobEntry
from intakt.queue.outcome import Outcome
from intakt.queue.retries import DEFAULT_RETRIES, Retries

SQL = Statements(__file__)
USUAL_ROWS = 100
INTERRUPTED = Outcome(status="failed", error="the command was interrupted, and wrote nothing. Run it again.")
VANISHED = "its worker ended or lost the database. If that repeats, check the worker's memory limit."
EXPIRED = "its worker stopped renewing the lease. If the worker was only slow, raise --lease."


@dataclass(frozen=True)
class Delivery:
    id: int
    name: str
    sha256: str
    size: int
    series: int
    charset: str | None = None
    received_at: datetime | None = None
    is_page: bool = False


@dataclass(frozen=True)
class Job:
    """A claimed job. `attempt` is its lease: a later claim makes it worthless."""

    id: int
    attempt: int
    kind: str
    feed: Feed
    instructions: Instructions
    deliveries: list[Delivery]
    attended: bool = False
    may_widen: bool = True
    """False once this attempt has found that its dataset's columns cannot be widened."""


def claim(db: Connection, feed: Feed, lease: timedelta | None = None) -> Job | None:
    """Take the first job in the feed's line, if it is free.

    With no `lease`, a person waits: the job is theirs for the session's life, and its back-off is cut short.
    """
    pairing.require_once(db)
    if lease is None:
        recover(db, feed=feed)
    try:
        row = SQL.run(db, "claim", feed=feed.id, lease=lease, worker=this_process()).fetchone()
    except UniqueViolation:  # a later job is running, and this one has just been put back before it
        return None
    if row is None:
        pairing.require(db)
        return None
    id_, attempt, kind, instructions, attended = row
    return Job(id_, attempt, kind, feed, msgspec.convert(instructions, Instructions), deliveries_of(db, id_), attended)


def deliveries_of(db: Connection, job: int) -> list[Delivery]:
    return [Delivery(*row) for row in SQL.run(db, "deliveries", job=job)]


def this_process() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def renew(db: Connection, job: Job, lease: timedelta) -> None:
    SQL.run(db, "renew", job=job.id, attempt=job.attempt, lease=lease)


def hold(db: Connection, job: Job) -> None:
    """For a job of several transactions: raise unless the lease is still this one's, and keep it until the commit.

    Call it last in its transaction, since the lease cannot be renewed from here on.
    """
    if not SQL.run(db, "lock_attempt", job=job.id, attempt=job.attempt).rowcount:
        raise _lease_lost(job.id)


def release(db: Connection, job: Job) -> None:
    """Put a running job back, from another session than its holder's. The attempt does not count as a failure."""
    with db.transaction():
        if SQL.value(db, "release", job=job.id, attempt=job.attempt):
            note(db, job.id, "released", "its worker was told to stop.")
            evict(db, job.id, job.attempt)


def recover(db: Connection, retries: Retries = DEFAULT_RETRIES, feed: Feed | None = None) -> None:
    """Free the jobs whose holder has gone, or has let its lease run out."""
    SQL.run(db, "forget_sessions")
    for id_, attempt, holder, feed_id, attended, gone in SQL.run(db, "lapsed", feed=feed and feed.id).fetchall():
        evict(db, id_, attempt)
        outcome = INTERRUPTED if attended else Outcome(status="failed", error=VANISHED if gone else EXPIRED)
        with db.transaction():
            if SQL.value(db, "lock_lapsed", job=id_, attempt=attempt, holder=holder):
                _fail(db, feeds.feed_by_id(db, feed_id), id_, attempt, outcome, retries, "lost")


def evict(db: Connection, id_: int, attempt: int) -> None:
    """End the holder's session, which may be paused with a dataset's lock in hand."""
    # Without the right to do so, the lease still keeps the holder from committing.
    with suppress(InsufficientPrivilege), db.transaction():
        SQL.run(db, "evict", job=id_, attempt=attempt)


def abandon_interrupted(db: Connection, feed: Feed) -> None:
    """With the feed's turn in hand, any unfinished load is a dead one. It was never acknowledged, so it just fails."""
    with db.transaction():
        for id_, attempt in SQL.run(db, "unfinished_loads", feed=feed.id).fetchall():
            _fail(db, feed, id_, attempt, INTERRUPTED, None, "lost")


def end(db: Connection, job: Job, outcome: Outcome, write_id: int | None = None) -> None:
    """End the job, in the transaction that holds its results. Raise if its lease has passed to another."""
    with db.transaction():
        _end(db, job.feed, job.id, job.attempt, outcome, write_id)
        if outcome.status == "held":
            note(db, job.id, "held", outcome.error)


def fail(db: Connection, feed: Feed, id_: int, attempt: int, outcome: Outcome, retries: Retries | None) -> None:
    """An attended job just fails. Any other waits for its next attempt or, with no `retries` left, is dead."""
    with db.transaction():
        _fail(db, feed, id_, attempt, outcome, retries, "failed")


def _fail(
    db: Connection, feed: Feed, id_: int, attempt: int, outcome: Outcome, retries: Retries | None, event: str
) -> None:
    row = SQL.run(db, "lock_attempt", job=id_, attempt=attempt).fetchone()
    if row is None:
        raise _lease_lost(id_)
    attended, failures, worker = row
    note(db, id_, event, outcome.error, worker)
    if attended:
        _end(db, feed, id_, attempt, outcome, None)
        return
    wait = retries.wait_after(failures + 1) if retries else None
    SQL.run(db, "set_back", job=id_, wait=wait, error=outcome.error, outcome=outcome.as_stored())
    if wait is None:
        note(db, id_, "dead", f"{failures + 1} attempts failed." if retries else "another attempt cannot mend this.")
        journal_state(db, feed, id_)


def _end(db: Connection, feed: Feed, id_: int, attempt: int, outcome: Outcome, write_id: int | None) -> None:
    done = outcome.status in ("written", "unchanged")
    states = {"job_state": "done" if done else outcome.status, "delivery_state": "written" if done else outcome.status}
    facts = {"job": id_, "attempt": attempt, "write_id": write_id, "error": outcome.error}
    # One that has only counts is most often the same as many others, but for its write's number.
    is_usual = done and len(outcome.datasets) == 1 and not (outcome.skips or outcome.notices or outcome.reading)
    is_usual &= outcome.rows <= USUAL_ROWS and (outcome.write is None) == (write_id is None)
    stored: dict[str, object] = {"outcome": None, "usual_outcome": None}
    stored["usual_outcome" if is_usual else "outcome"] = (
        replace_fields(outcome, write=None) if is_usual else outcome
    ).as_stored()
    if not SQL.value(db, "end", **stored, **facts, **states):
        raise _lease_lost(id_)
    if not done:  # a write makes its own entry
        journal.record(
            db, feed.tenant, JobEntry(job=id_, state=outcome.status, delivery_state=outcome.status, error=outcome.error)
        )


def _lease_lost(id_: int) -> LeaseLostError:
    return LeaseLostError(f"job {id_} has passed to another worker or was given up, so this attempt wrote nothing.")


def note(db: Connection, id_: int, event: str, detail: str | None = None, actor: str | None = None) -> None:
    """Add to the job's history."""
    SQL.run(db, "note", job=id_, event=event, detail=detail, actor=actor or this_process())


def journal_state(db: Connection, feed: Feed, id_: int) -> None:
    """Put the job's present state in the journal, from which a rebuild restores it."""
    if state := SQL.value(db, "state", job=id_):
        journal.record(db, feed.tenant, JobEntry(**state))


def cancel_held_before(db: Connection, job: Job) -> list[int]:
    """A written snapshot makes the feed's held ones out of date."""
    return [id_ for (id_,) in SQL.run(db, "cancel_held", feed=job.feed.id, job=job.id)]


def record_reading(
    db: Connection, delivery: Delivery, options: dict[str, Any], last_position: int | None, *, ends_in_skip: bool
) -> None:
    ending = {"last_position": last_position, "ends_in_skip": ends_in_skip}
    SQL.run(db, "record_reading", delivery=delivery.id, options=options, **ending)


def record_answers(db: Connection, job: int, answers: dict[str, Any]) -> None:
    if answers:
        SQL.run(db, "record_answers", job=job, answers=answers)


def end_as_duplicate(db: Connection, job: Job, original: int, answers: dict[str, Any]) -> Outcome:
    """End a job whose deliveries turn out only to repeat an earlier one."""
    outcome = Outcome(status="unchanged", notices=[f"it only repeats delivery {original}, so it counts as a duplicate"])
    with db.transaction():
        end(db, job, outcome)
        mark_duplicates(db, job.id, original, answers)
        state = SQL.value(db, "state", job=job.id)
        journal.record(db, job.feed.tenant, JobEntry(**state, duplicate_of=original, answers=answers))
    return outcome


def mark_duplicates(db: Connection, job: int, original: int, answers: dict[str, Any]) -> None:
    SQL.run(db, "mark_duplicates", job=job, original=original)
    record_answers(db, job, answers)
