"""Ends a sync or a pull: its run, deliveries and jobs in one transaction."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec

from intakt import registry
from intakt.access.caller import Client
from intakt.db.statements import Connection, Statements
from intakt.errors import InputError, UsageError
from intakt.intake import cursors
from intakt.intake.feeds import start_run
from intakt.intake.incoming import Offer
from intakt.intake.submit import Submission
from intakt.privacy.submission import submitting
from intakt.schema.names import label, storable
from intakt.sync import feeds, gaps, mappings, staging, uploads
from intakt.sync.base import Software
from intakt.sync.context import ConflictError, SyncContext
from intakt.sync.declarations import instructions_for, specs_of
from intakt.sync.feeds import SyncFeed

SQL = Statements(__file__)
FILES_A_RUN = 1000
ERROR_CHARACTERS = 2000


@dataclass(frozen=True)
class Listed:
    name: str
    sha256: str
    page: bool = False


@dataclass(frozen=True, kw_only=True)
class Run:
    key: str
    files: Sequence[Listed] = ()
    version: str | None = None
    error: str | None = None

    @property
    def digest(self) -> str:
        files = [(storable(file.name), file.sha256, file.page) for file in self.files]
        return hashlib.sha256(msgspec.json.encode([files, self.version, storable(self.error or "")])).hexdigest()


@dataclass(frozen=True)
class Delivered:
    name: str
    sha256: str
    delivery: int
    duplicate: bool


@dataclass(frozen=True)
class Committed:
    run: int
    jobs: list[int]
    files: list[Delivered]


def commit_sync(syncs: SyncContext, client: Client, feed_id: int, run: Run) -> Committed:
    with syncs.session() as db:
        found = feeds.of_client(db, client, feed_id)
        _check(run)
        if earlier := _repeated(db, found, run):
            return earlier
        assert found.software
        if run.version:
            gaps.note_sighting(db, client, found.software, run.version)
        found.refuse_if_paused()
        software = None
        if run.files:
            known = mappings.of_tenant(db, client.tenant)
            if cause := mappings.why_unread(known, found.software, run.version):
                raise ConflictError("unread-version", f"{cause} Keep the files until then.")
            software = known[found.software]
        sizes = uploads.sizes_of(db, found.feed, {file.sha256 for file in run.files})
        with submitting(db, syncs.store, found.feed, specs_of(syncs, db, found, software)) as submission:
            staged = staging.kept(db, syncs.store, client.tenant, sizes)
            for sha256, upload in staged.items():
                with suppress(InputError):  # another commit has just taken it, so it is archived or missing
                    submission.keep(sha256, staging.plain(syncs.store, upload))
            try:
                return commit(syncs, db, submission, found, run, software, sizes)
            finally:  # what is refused is kept nowhere
                staging.discard(db, syncs.store, staged.values())


def commit(
    syncs: SyncContext,
    db: Connection,
    submission: Submission,
    found: SyncFeed,
    run: Run,
    software: Software | None,
    sizes: Mapping[str, int],
    moves: Mapping[str, tuple[str | None, str | None]] | None = None,
    *,
    is_last: bool = True,
) -> Committed:
    """`software` is needed if there are files. A pull that goes on in another run is not `is_last`."""
    feed = found.feed
    hashes = list(dict.fromkeys(file.sha256 for file in run.files))
    if missing := [each for each in hashes if each not in sizes or not submission.archive.has(each)]:
        raise ConflictError("bytes-missing", "the archive lacks some of the files. Offer them.", missing=missing)
    with submission.transaction():
        if earlier := _repeated(db, found, run):
            return earlier
        if moves:
            cursors.move(db, feed, moves)
        done = Committed(start_run(db, feed.tenant, "pull" if found.vendor else "sync"), [], [])
        if software and run.files:
            instructions = instructions_for(syncs, db, feed, found.options, software, run.version)
            for offers in _groups(done.run, run, software, sizes):
                receipt = submission.deliver(done.run, offers, instructions, attended=False)
                done.jobs.extend([receipt.job] if receipt.job else [])
                for offer, id_ in zip(offers, receipt.deliveries, strict=True):
                    done.files.append(Delivered(offer.name, offer.sha256, id_, id_ in receipt.duplicates))
        SQL.run(
            db,
            "record",
            run=done.run,
            feed=feed.id,
            key=run.key,
            digest=run.digest,
            version=run.version,
            error=run.error and storable(run.error)[:ERROR_CHARACTERS],
            reply=msgspec.to_builtins(done),
            hashes=hashes,
            next=found.schedule.next_after(datetime.now(UTC)) if is_last and not run.error else None,
        )
    return done


def _check(run: Run) -> None:
    label("run", run.key)
    if run.version is not None:
        label("version", run.version)
    if run.error is not None and (run.files or not run.error.strip()):
        raise UsageError("a failed run says why, and has no files. Commit what was extracted as a run of its own.")


def _repeated(db: Connection, found: SyncFeed, run: Run) -> Committed | None:
    if not (row := SQL.run(db, "by_key", feed=found.feed.id, key=run.key).fetchone()):
        return None
    if row[0] != run.digest:
        raise ConflictError("key-reused", "that key named a run with other content. Give each run a key of its own.")
    return msgspec.convert(row[1], Committed)


def _groups(run_id: int, run: Run, software: Software, sizes: Mapping[str, int]) -> list[list[Offer]]:
    is_set = registry.create("adapter", software.adapter).together
    # The gates keep a known file beside a new one only for an adapter of sets, and only if none has a place.
    all_placed = (software.together and not is_set) or (is_set and any(file.page for file in run.files))
    offers = [
        Offer(
            storable(file.name), file.sha256, sizes[file.sha256], f"{run_id}/{n}" if all_placed or file.page else None
        )
        for n, file in enumerate(run.files)
    ]
    return [offers] if is_set or software.together else [[offer] for offer in offers]
