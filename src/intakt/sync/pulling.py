"""Pulls the cloud feeds that are due. A pull joins a sync at its commit."""

from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from threading import Event
from uuid import uuid4

import psycopg

from intakt.db.failures import translate_errors
from intakt.db.outages import log
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UnexpectedError
from intakt.intake import cursors
from intakt.privacy.submission import submitting
from intakt.sources.base import Parcel
from intakt.sync import credentials, feeds
from intakt.sync.base import Software
from intakt.sync.commit import Listed, Run, commit
from intakt.sync.context import SyncContext
from intakt.sync.declarations import specs_of
from intakt.sync.feeds import SyncFeed

SQL = Statements(__file__)
RETRY = timedelta(minutes=15)


def pull_due(syncs: SyncContext, db: Connection, halt: Event) -> None:
    """Each feed is pulled by one session at a time, in whichever process."""
    for (id_,) in SQL.run(db, "due", vendors=list(syncs.vendors), feed=None).fetchall():
        if halt.is_set() or not SQL.value(db, "try_lock", feed=id_):
            continue
        try:
            if SQL.value(db, "due", vendors=list(syncs.vendors), feed=id_) and (found := feeds.sync_feed(db, id_)):
                _pull(syncs, db, found, halt)
        finally:
            with suppress(psycopg.Error):
                SQL.run(db, "unlock", feed=id_)


def failing(db: Connection) -> list[tuple[str, str, str]]:
    """The tenant, name and error of each cloud feed whose last pull failed."""
    return SQL.run(db, "failing").fetchall()


def _pull(syncs: SyncContext, db: Connection, found: SyncFeed, halt: Event) -> None:
    from intakt.sources.vendors.reader import VendorReader

    assert found.vendor
    try:
        with translate_errors():
            credential, known = credentials.read(syncs, db, found), cursors.read(db, found.feed)
            with closing(VendorReader(syncs.vendors[found.vendor], found.options, credential, known, halt)) as reader:
                while True:
                    parcel = reader.read()
                    cause = _put_off(db, found, reader.failure, parcel.problems[0]) if reader.failure else None
                    _commit(syncs, db, found, parcel, cause)
                    if cause or parcel.drained or halt.is_set():
                        return
                    reader.acknowledge(parcel)
    except Exception as error:
        if db.closed:
            raise
        failure = error if isinstance(error, IntaktError) else UnexpectedError(error)
        _commit(syncs, db, found, Parcel(), _put_off(db, found, failure, str(failure)))


def _commit(syncs: SyncContext, db: Connection, found: SyncFeed, parcel: Parcel, error: str | None) -> None:
    assert found.vendor
    is_last = parcel.drained or bool(error)
    if not (parcel.files or parcel.cursors or is_last):
        return
    software = Software(name=found.vendor, title=found.vendor, adapter=syncs.vendors[found.vendor].adapter)
    specs = specs_of(syncs, db, found, software) if parcel.files else []
    with submitting(db, syncs.store, found.feed, specs) as submission:
        offers = []
        for file in parcel.files:
            with file.open() as stream:
                offers.append(submission.store(stream, file.name))
        run = Run(key=uuid4().hex, files=[Listed(each.name, each.sha256, page=True) for each in offers], error=error)
        sizes = {each.sha256: each.size for each in offers}
        commit(syncs, db, submission, found, run, software, sizes, parcel.cursors, is_last=is_last)


def _put_off(db: Connection, found: SyncFeed, error: IntaktError, text: str) -> str:
    """Set the next try, and return the run's error.

    What a person must mend waits for the schedule, so that a wrong password does not lock an account.
    """
    feed, now = found.feed, datetime.now(UTC)
    asked = getattr(error, "retry_after", None)
    scheduled = found.schedule.next_after(now)
    again = min(now + RETRY, scheduled) if error.retryable else scheduled
    again = again if asked is None else now + timedelta(seconds=max(asked, 1))
    SQL.run(db, "retry", feed=feed.id, at=again, asked=asked is not None)
    log.warning("pull of %s/%s: %s", feed.tenant.name, feed.name, text)
    return f"{text} The next try is at {again:%Y-%m-%d %H:%M} UTC."
