"""Deletes uploads that were never committed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import groupby, islice
from uuid import uuid4

import psycopg
from psycopg.errors import LockNotAvailable

from intakt.archive.archive import RAW, SET_ASIDE, Archive, hash_in, is_raw_file, tenant_of, unswept
from intakt.archive.journal_files import journal_files, mentioned_hashes
from intakt.archive.store import Entry, Store
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError
from intakt.ledger import pairing, tenant_lock

SQL = Statements(__file__)
GRACE = timedelta(days=7)
FILES_AT_ONCE = 1000
WAIT_SECONDS = 2  # the tenant's new loads queue behind a waiting sweep
_SWEEPABLE = re.compile(rf"{RAW}/[^/]+/[0-9a-f]{{2}}/[0-9a-f]{{64}}\.(zst|tail|redacted|[^/]+\.skips\.jsonl)")


@dataclass
class SweepReport:
    keys: list[str] = field(default_factory=list)
    """What was deleted or, in a dry run, would be."""
    bytes: int = 0
    spared: list[str] = field(default_factory=list)
    """Raw files from before the upgrade to format 11 that nothing names. They may have been acknowledged."""
    busy_tenants: list[str] = field(default_factory=list)
    """Those with a load or a write under way, whose files are left for the next sweep."""


class Sweep:
    def __init__(self, db: Connection, store: Store, grace: timedelta, *, dry_run: bool) -> None:
        self._db, self._store, self._dry_run = db, store, dry_run
        self._cutoff, self._report = datetime.now(UTC) - grace, SweepReport()

    def run(self) -> SweepReport:
        pairing.require_in_full(self._db)
        if not SQL.value(self._db, "has_history") and any(self._store.keys(RAW)):
            raise IntaktError(
                "the database is empty, so every raw file would look uncommitted, and nothing was deleted. "
                "Check INTAKT_DATABASE_URL; if the database was lost, run `intakt rebuild` first."
            )
        for tenant, files in groupby(self._store.entries(RAW), key=lambda entry: tenant_of(entry.key)):
            self._sweep(tenant, list(files))
        unfinished = [entry for entry in self._store.unfinished("") if entry.modified <= self._cutoff]
        if not self._dry_run:
            self._store.delete(entry.key for entry in unfinished)
        self._note(unfinished)
        return self._report

    def of_tenant(self, tenant: str) -> SweepReport:
        """For a caller that has the tenant alone, and has checked the pair."""
        prefix = Archive(self._store, tenant).key(RAW)
        self._cutoff = datetime.max.replace(tzinfo=UTC)
        self._sweep(tenant, list(self._store.entries(prefix)))
        self._store.delete(entry.key for entry in self._store.unfinished(prefix))
        return self._report

    def _sweep(self, tenant: str, files: list[Entry]) -> None:
        if not self._dry_run:
            self._put_back([entry.key for entry in files if entry.key.endswith(SET_ASIDE)])
        old = {
            entry.key: entry for entry in files if entry.modified <= self._cutoff and _SWEEPABLE.fullmatch(entry.key)
        }
        if not (orphans := unreferenced(self._db, old)):
            return
        # A rebuild needs each raw file that the archive's journal names, whatever the database knows of it.
        needed = mentioned_hashes(self._store, [file for file in journal_files(self._store) if file.tenant == tenant])
        orphans = [key for key in orphans if not is_raw_file(key) or (tenant, hash_in(key)) not in needed]
        if (until := SQL.value(self._db, "unpaired_until")) is not None:
            self._report.spared += [key for key in orphans if is_raw_file(key) and old[key].modified < until]
            orphans = [key for key in orphans if key not in self._report.spared]
        for start in range(0, len(orphans), FILES_AT_ONCE):
            try:
                # A load that finds its bytes stored does not store them again, so even an old orphan may be in use.
                with tenant_lock.alone(self._db, tenant, wait_seconds=WAIT_SECONDS):
                    doomed = unreferenced(self._db, orphans[start : start + FILES_AT_ONCE])
                    if not self._dry_run:
                        self._delete(doomed)
            except LockNotAvailable:
                self._report.busy_tenants.append(tenant)
                return
            self._note(old[key] for key in doomed)

    def _delete(self, keys: list[str]) -> None:
        """The tenant's lock ends with the session, which can end at any moment.

        So files are first set aside, where readers still find them. They go only if the session has outlived that,
        since every load that starts afterwards stores its bytes anew.
        """
        aside = [f"{key}.{uuid4().hex}{SET_ASIDE}" for key in keys]
        for key, other in zip(keys, aside, strict=True):
            self._store.move(key, other)
        try:
            self._db.execute("select")
        except psycopg.Error:
            self._put_back(aside)
            raise
        self._store.delete(aside)

    def _put_back(self, aside: list[str]) -> None:
        for key in aside:
            self._store.move(key, unswept(key))

    def _note(self, deleted: Iterable[Entry]) -> None:
        for entry in deleted:
            self._report.keys.append(entry.key)
            self._report.bytes += entry.size


def unreferenced(db: Connection, keys: Iterable[str]) -> list[str]:
    """Those of these raw files and skip lists that no row refers to."""
    orphans = []
    for tenant, own in groupby(keys, key=tenant_of):
        while some := list(islice(own, FILES_AT_ONCE)):
            names = [hash_in(key) if is_raw_file(key) else None for key in some]
            referenced = {key for (key,) in SQL.run(db, "referenced", tenant=tenant, keys=some, names=names)}
            orphans += [key for key in some if key not in referenced]
    return orphans
