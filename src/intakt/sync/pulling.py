"""Pulls the cloud feeds that are due. A pull joins a sync at its commit."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from threading import Event
from uuid import uuid4

import psycopg

from intakt.archive.archive import Archive
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UnexpectedError
from intakt.intake import cursors
from intakt.ledger import occupancy
from intakt.outages import log
from intakt.sync import credentials, feeds
from intakt.sync.base import Page, Reply, Software
from intakt.sync.commit import FILES_A_RUN, Listed, Run, commit
from intakt.sync.context import SyncContext
from intakt.sync.feeds import SyncFeed

SQL = Statements(__file__)
RETRY = timedelta(minutes=15)
PAGES_A_PULL = 100_000
TELLING_CHARACTERS = 16  # a shorter secret could stand in a page by chance


def pull_due(desk: SyncContext, db: Connection, halt: Event) -> None:
    """Each feed is pulled by one session at a time, in whichever process."""
    for (id_,) in SQL.run(db, "due", vendors=list(desk.vendors), feed=None).fetchall():
        if halt.is_set() or not SQL.value(db, "try_lock", feed=id_):
            continue
        try:
            if SQL.value(db, "due", vendors=list(desk.vendors), feed=id_) and (found := feeds.sync_feed(db, id_)):
                _Pulling(desk, db, found).run(halt)
        finally:
            with suppress(psycopg.Error):
                SQL.run(db, "unlock", feed=id_)


def failing(db: Connection) -> list[tuple[str, str, str]]:
    """The tenant, name and error of each cloud feed whose last pull failed."""
    return SQL.run(db, "failing").fetchall()


@dataclass(frozen=True, repr=False)
class _Pull:
    options: Mapping[str, str]
    credential: Mapping[str, str]
    cursors: Mapping[str, str]
    request: Callable[..., Reply]


class _Pulling:
    def __init__(self, desk: SyncContext, db: Connection, found: SyncFeed) -> None:
        assert found.vendor
        self._desk, self._db, self._found, self._puller = desk, db, found, desk.vendors[found.vendor]
        self._software = Software(name=found.vendor, title=found.vendor, adapter=self._puller.adapter)
        self._cursors = cursors.read(db, found.feed)
        self._files: list[Listed] = []
        self._sizes: dict[str, int] = {}
        self._moved: dict[str, str | None] = {}
        self._secrets: list[str] = []

    def run(self, halt: Event) -> None:
        from intakt.sync.vendor_client import HaltedError, Line

        try:
            with translate_errors(), closing(Line(self._puller, halt)) as line:
                for page in self._pages(line.request):
                    self._keep(page)
                self._commit()
        except HaltedError:
            self._commit(is_last=False)
        except Exception as error:
            if self._db.closed:
                raise
            self._fail(error if isinstance(error, IntaktError) else UnexpectedError(error))

    def _pages(self, request: Callable[..., Reply]) -> Iterator[Page]:
        credential = credentials.read(self._desk, self._db, self._found)
        secret = [field.name for field in self._puller.credential_fields() if field.secret]
        self._secrets = [credential[name] for name in secret if name in credential]
        pull = _Pull(self._found.options, credential, dict(self._cursors), request)
        for count, page in enumerate(self._puller.pull(pull)):
            if count == PAGES_A_PULL:
                raise IntaktError(f"the vendor's pages did not end after {count:,}. Tell the vendor.")
            yield page

    def _keep(self, page: Page) -> None:
        tenant = self._found.feed.tenant
        if page.content is not None:
            if any(len(each) >= TELLING_CHARACTERS and each.encode() in page.content for each in self._secrets):
                raise IntaktError("a page of the vendor's repeats the credential, so it was not kept. Tell the vendor.")
            sha256 = hashlib.sha256(page.content).hexdigest()
            with occupancy.delivering(self._db, tenant):
                Archive(self._desk.store, tenant.name).keep(sha256, [page.content])
            self._files.append(Listed(page.name, sha256, page=True))
            self._sizes[sha256] = len(page.content)
        self._moved |= page.cursors
        if len(self._files) == FILES_A_RUN:
            self._commit(is_last=False)

    def _commit(self, error: str | None = None, *, is_last: bool = True) -> None:
        files, moved, self._files, self._moved = self._files, self._moved, [], {}
        if files or moved or is_last:
            run = Run(key=uuid4().hex, files=files, error=error)
            moves = {name: (self._cursors.get(name), after) for name, after in moved.items()}
            commit(self._desk, self._db, self._found, run, self._software, self._sizes, moves, is_last=is_last)
            self._cursors = {name: value for name, value in (self._cursors | moved).items() if value is not None}

    def _fail(self, error: IntaktError) -> None:
        """What a person must mend waits for the schedule, so that a wrong password does not lock an account."""
        feed, now, text = self._found.feed, datetime.now(UTC), str(error)
        for secret in self._secrets:
            text = text.replace(secret, "***")
        asked = getattr(error, "retry_after", None)
        scheduled = self._found.schedule.next_after(now)
        again = min(now + RETRY, scheduled) if error.retryable else scheduled
        again = again if asked is None else now + timedelta(seconds=max(asked, 1))
        SQL.run(self._db, "retry", feed=feed.id, at=again, asked=asked is not None)
        log.warning("pull of %s/%s: %s", feed.tenant.name, feed.name, text)
        self._commit(f"{text} The next try is at {again:%Y-%m-%d %H:%M} UTC.")
