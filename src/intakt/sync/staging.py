"""Uploads wait here in parts, apart from the archive, until they are checked against their hash.

One that may have masked values or a forgotten subject stays here until its commit, which redacts it.
"""

import gzip
import hashlib
import io
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import groupby
from typing import Any

import psycopg

from intakt.archive.archive import STAGING, Archive
from intakt.archive.store import Store
from intakt.db.statements import Connection, Statements
from intakt.errors import InputError
from intakt.ledger import tenant_lock
from intakt.ledger.catalog import Tenant
from intakt.limits import MIB
from intakt.privacy.submission import is_screened
from intakt.sync import feeds, mappings
from intakt.sync.context import SyncContext
from intakt.sync.declarations import specs_of
from intakt.zstd import ZstdError, ZstdFile

SQL = Statements(__file__)
GZIP = b"\x1f\x8b"
PART_BYTES = MIB  # what a cut line can cost
KEPT_FOR = timedelta(days=7)


@dataclass(frozen=True)
class Upload:
    id: str
    tenant: Tenant
    sha256: str
    size: int
    packed_size: int
    state: str
    fault: str | None
    secret: str
    feed: int

    @classmethod
    def of(cls, row: tuple[Any, ...]) -> "Upload":
        return cls(row[0], Tenant(row[1], row[2]), *row[3:])

    @property
    def parts(self) -> range:
        return range(-(-self.packed_size // PART_BYTES))

    def size_of(self, part: int) -> int:
        return min(PART_BYTES, self.packed_size - part * PART_BYTES)

    def key(self, store: Store, part: int | None = None) -> str:
        return Archive(store, self.tenant.name).key(STAGING, self.id, *([] if part is None else [f"{part:05}"]))

    def lacking(self, store: Store) -> list[int]:
        sizes = {entry.key: entry.size for entry in store.entries(self.key(store))}
        return [part for part in self.parts if sizes.get(self.key(store, part)) != self.size_of(part)]


def find(db: Connection, id_: str) -> Upload | None:
    row = SQL.run(db, "find", id=id_).fetchone()
    return Upload.of(row) if row else None


def waiting(db: Connection, at_least: timedelta) -> list[str]:
    return [id_ for (id_,) in SQL.run(db, "waiting", at_least=at_least)]


def kept(db: Connection, store: Store, tenant: Tenant, hashes: Collection[str]) -> dict[str, Upload]:
    """By hash, the checked uploads that wait for their commit."""
    found = (find(db, id_) for (id_,) in SQL.run(db, "checked", tenant=tenant.id, hashes=list(hashes)).fetchall())
    return {each.sha256: each for each in found if each and not each.lacking(store)}


def discard(db: Connection, store: Store, uploads: Iterable[Upload]) -> None:
    for upload in uploads:
        SQL.run(db, "discard", id=upload.id)
        _clear(store, upload)


def check(syncs: SyncContext, db: Connection, id_: str) -> None:
    """Accept a complete upload, or drop it and note why. Return at once if another is at it."""
    if not SQL.value(db, "try_lock", id=id_):
        return
    try:
        if (upload := find(db, id_)) and upload.state == "complete":
            with tenant_lock.delivering(db, upload.tenant):
                _check(syncs, db, upload)
    finally:
        with suppress(psycopg.Error):
            SQL.run(db, "unlock", id=id_)


def _check(syncs: SyncContext, db: Connection, upload: Upload) -> None:
    store, found = syncs.store, feeds.sync_feed(db, upload.feed)
    software = mappings.of_tenant(db, upload.tenant).get(found.software or "") if found else None
    stays = not (found and software) or is_screened(db, upload.tenant, specs_of(syncs, db, found, software))
    try:
        content = plain(store, upload)
        if not stays:
            Archive(store, upload.tenant.name).keep(upload.sha256, content)
        for _ in content:  # even where the archive has the bytes, their size must be proved
            pass
        SQL.run(db, "accept", id=upload.id)
    except InputError as error:
        SQL.run(db, "reject", id=upload.id, fault=str(error))
        stays = False
    if not stays:
        _clear(store, upload)


def _clear(store: Store, upload: Upload) -> None:
    with suppress(OSError):  # a sweep may be at the same parts, and takes what is left
        store.clear(upload.key(store))


def sweep(db: Connection, store: Store) -> None:
    """Forget uploads that were given up, and delete every part that no upload owns."""
    SQL.run(db, "forget_stale", kept_for=KEPT_FOR)
    # A row is made before its URLs, so an upload that is listed first and has no row afterwards is over.
    folders = [folder for folder, _ in groupby(key.rpartition("/")[0] for key in store.keys(STAGING))]
    owners = {id_ for (id_,) in SQL.run(db, "every")}
    for folder in folders:
        if folder.count("/") == 2 and folder.rpartition("/")[2] not in owners:
            store.clear(folder)


def plain(store: Store, upload: Upload) -> Iterator[bytes]:
    """Stops as soon as it passes the stated size, so a bomb costs no more than an honest file would."""
    digest, size = hashlib.sha256(), 0
    try:
        packed = io.BufferedReader(_Joined(store, upload), MIB)
        with gzip.GzipFile(fileobj=packed) if packed.peek(2)[:2] == GZIP else ZstdFile(packed) as plain:
            while size <= upload.size and (chunk := plain.read(MIB)):
                digest.update(chunk)
                size += len(chunk)
                yield chunk
    except FileNotFoundError:
        raise InputError("a part went missing.") from None
    except (EOFError, gzip.BadGzipFile, zlib.error, ZstdError):
        raise InputError("what arrived is no whole gzip or zstd data.") from None
    if size != upload.size:
        raise InputError(f"what arrived does not unpack to the stated {upload.size:,} bytes.")
    if digest.hexdigest() != upload.sha256:
        raise InputError("what arrived does not match its hash.")


class _Joined(io.RawIOBase):
    def __init__(self, store: Store, upload: Upload) -> None:
        self._store, self._upload, self._parts, self._rest = store, upload, iter(upload.parts), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._rest.readinto(buffer)) and (part := next(self._parts, None)) is not None:
            with self._store.open(self._upload.key(self._store, part)) as stored:
                self._rest = io.BytesIO(stored.read(self._upload.size_of(part)))
        return count
