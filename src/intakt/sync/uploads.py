"""Answers a client's offer of hashes: what is known, and where the rest may be put."""

import hmac
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from intakt import limits
from intakt.access.caller import Client
from intakt.access.refusals import ForbiddenError
from intakt.archive.archive import Archive
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UsageError
from intakt.intake.feeds import Feed
from intakt.ledger import tenant_lock
from intakt.limits import MIB
from intakt.sync import feeds, staging
from intakt.sync.context import SyncContext
from intakt.sync.staging import PART_BYTES, Upload

SQL = Statements(__file__)
URL_LIFE = timedelta(minutes=15)
URLS_A_FILE = 64
PACKED_BYTES, PLAIN_BYTES = 2048 * MIB, 32768 * MIB
OPEN_UPLOADS, OPEN_BYTES = 5000, 16384 * MIB  # of one feed
CHECKED_IN_A_REQUEST = 16 * MIB  # plain and packed bytes together; anything larger is left to the background


@dataclass(frozen=True)
class Offered:
    sha256: str
    size: int
    packed_size: int


@dataclass(frozen=True)
class Part:
    offset: int
    size: int
    url: str


@dataclass(frozen=True)
class Answer:
    sha256: str
    state: Literal["known", "wanted", "checking"]
    detail: str | None = None
    parts: list[Part] = field(default_factory=list)


@translate_errors()
def offer(syncs: SyncContext, client: Client, feed_id: int, files: Sequence[Offered], server_url: str) -> list[Answer]:
    """Only the client's own tenant is looked at, in the database and in the archive."""
    distinct = {file.sha256: file for file in files}
    with syncs.session() as db:
        found = feeds.of_client(db, client, feed_id)
        found.refuse_if_paused()
        for file in files:
            _check_size(file)
        recorded = sizes_of(db, found.feed, distinct)
    archive = Archive(syncs.store, client.tenant.name)
    answers = {hash_: Answer(hash_, "known") for hash_ in recorded if archive.has(hash_)}
    if unarchived := recorded.keys() - answers.keys():
        with syncs.session() as db:
            staged = staging.kept(db, syncs.store, client.tenant, unarchived)
        answers |= {hash_: Answer(hash_, "known") for hash_ in staged}
    if lacking := [file for file in distinct.values() if file.sha256 not in answers]:
        with syncs.session() as db:
            uploads = _open(db, found.feed, lacking, lost=recorded.keys() - answers.keys())
        budget = CHECKED_IN_A_REQUEST
        for upload in uploads:
            cost = upload.size + upload.packed_size
            answer = answers[upload.sha256] = _answer(syncs, found.feed, upload, server_url, check=cost <= budget)
            budget -= cost if answer.state == "known" or answer.detail else 0
    return [answers[file.sha256] for file in files]


def sizes_of(db: Connection, feed: Feed, hashes: Collection[str]) -> dict[str, int]:
    """Of the bytes that the server itself has measured for this tenant."""
    return dict(SQL.run(db, "sizes", tenant=feed.tenant.id, hashes=list(hashes)).fetchall())


def signed_for(syncs: SyncContext, id_: str, part: int, expires: int, signature: str) -> Upload:
    """The upload that a URL of the stand-in route is good for."""
    with syncs.session() as db:
        upload = staging.find(db, id_)
    is_good = upload and hmac.compare_digest(_signature(upload, part, expires).encode(), signature.encode())
    if not (upload and is_good and upload.state == "open" and time.time() < expires):
        raise ForbiddenError("this address has expired, or was never good. Offer the file again.")
    return upload


@translate_errors()
def put_part(syncs: SyncContext, upload: Upload, part: int, content: bytes) -> None:
    if len(content) != upload.size_of(part):
        raise UsageError(f"this part has {upload.size_of(part):,} bytes, and {len(content):,} came. Send it again.")
    syncs.store.put(upload.key(syncs.store, part), [content])


def _check_size(file: Offered) -> None:
    limit = min(PLAIN_BYTES, limits.unpacked_limit(file.packed_size, None))
    if file.packed_size > PACKED_BYTES or file.size > limit:
        raise UsageError(
            f"{file.sha256} passes the limit of {PACKED_BYTES:,} bytes packed, or of {limit:,} unpacked. Split it."
        )


def _open(db: Connection, feed: Feed, files: Sequence[Offered], lost: Collection[str]) -> list[Upload]:
    with tenant_lock.delivering(db, feed.tenant), db.transaction():
        SQL.run(db, "lock_uploads", feed=feed.id)
        SQL.run(db, "forget_lost", feed=feed.id, hashes=list(lost))
        ids = [SQL.value(db, "open", feed=feed.id, **vars(file)) for file in files]
        count, size = SQL.run(db, "extent", feed=feed.id).fetchall()[0]
        if count > OPEN_UPLOADS or size > OPEN_BYTES:
            raise IntaktError(
                f"a feed may have {OPEN_UPLOADS:,} unfinished uploads, of {OPEN_BYTES // MIB:,} MiB in all. "
                "Finish those first; one that is given up is dropped after a week."
            )
        return [upload for id_ in ids if (upload := staging.find(db, id_))]


def _answer(syncs: SyncContext, feed: Feed, upload: Upload, server_url: str, *, check: bool) -> Answer:
    lacking = upload.lacking(syncs.store) if upload.state == "open" else []
    if not lacking:
        with syncs.session() as db:
            SQL.run(db, "complete", id=upload.id)
            if check:
                staging.check(syncs, db, upload.id)
            now = staging.find(db, SQL.value(db, "current", feed=feed.id, sha256=upload.sha256))
        if not now or now.state != "open":
            return Answer(upload.sha256, "known" if now and now.state == "checked" else "checking")
        upload, lacking = now, list(now.parts)
    parts = [
        Part(part * PART_BYTES, upload.size_of(part), _url(syncs, upload, part, server_url))
        for part in lacking[:URLS_A_FILE]
    ]
    return Answer(upload.sha256, "wanted", upload.fault, parts)


def _url(syncs: SyncContext, upload: Upload, part: int, server_url: str) -> str:
    if url := syncs.store.signed_put(upload.key(syncs.store, part), URL_LIFE):
        return url
    expires = int(time.time() + URL_LIFE.total_seconds())
    return f"{server_url}/v1/uploads/{upload.id}/{part}?expires={expires}&signature={_signature(upload, part, expires)}"


def _signature(upload: Upload, part: int, expires: int) -> str:
    return hmac.new(upload.secret.encode(), f"{upload.id} {part} {expires}".encode(), "sha256").hexdigest()
