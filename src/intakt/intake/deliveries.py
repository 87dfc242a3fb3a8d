"""Records what a feed hands in, and makes a job of what is not a duplicate (gates 1 and 2)."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import msgspec
import psycopg

from intakt import registry
from intakt.archive.archive import Archive
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UsageError
from intakt.intake.feeds import Feed
from intakt.intake.incoming import Offer
from intakt.intake.instructions import Instructions
from intakt.ledger import journal
from intakt.limits import MIB

SQL = Statements(__file__)
OPENING_BYTES = MIB
LONG_BYTES = 8 * OPENING_BYTES  # above it, comparing two openings costs less than hashing one whole file


@dataclass(frozen=True)
class Receipt:
    job: int | None
    """None if every offer was a duplicate."""
    deliveries: list[int]
    duplicates: dict[int, str]
    """For each delivery that is a duplicate, the name under which its bytes first came."""


class _Lineage(NamedTuple):
    replaces: int | None = None
    series: int | None = None
    grew_by_lines: bool | None = None


def receive(
    db: Connection,
    archive: Archive,
    feed: Feed,
    run: int,
    offers: Sequence[Offer],
    instructions: Instructions,
    *,
    attended: bool,
) -> Receipt:
    """Take offers that make sense only together, which is most often one. Their bytes must be in the archive."""
    selections = [instructions.selection(offer.name) for offer in offers]
    deliveries, duplicates, entries = [], {}, []
    with db.transaction():
        lock_feed(db, feed)
        repeated = _repeated_snapshot(db, feed, offers, selections) if instructions.mode == "snapshot" else None
        stated = [
            {**asdict(offer), "feed": feed.id, "run": run, "selection": selection}
            for offer, selection in zip(offers, selections, strict=True)
        ]
        whole = len(offers) > 1 and _is_new_set(db, offers, instructions, stated)
        for index, (offer, facts) in enumerate(zip(offers, stated, strict=True)):
            original = repeated[index] if repeated else None if whole else _original(db, offer, instructions, facts)
            lineage = _Lineage() if original else _lineage(db, archive, offer, instructions, facts)
            facts |= {**lineage._asdict(), "duplicate_of": original and original[0]}
            id_, entry = SQL.run(db, "add_delivery", **facts).fetchall()[0]
            deliveries.append(id_)
            entries.append(entry)
            if original:
                duplicates[id_] = original[1]
        run_entry = SQL.value(db, "run_entry", run=run)
        journal.record(db, feed.tenant, "delivery", {"feed": feed.name, "run": run_entry, "deliveries": entries})
        fresh = [id_ for id_ in deliveries if id_ not in duplicates]
        job = add_job(db, feed, "parse", fresh, instructions, attended=attended) if fresh else None
    return Receipt(job, deliveries, duplicates)


def lock_feed(db: Connection, feed: Feed) -> None:
    """Until the transaction ends, nothing else is handed to the feed."""
    SQL.run(db, "lock_feed", feed=feed.id)


def is_taken(db: Connection, feed: Feed, place: str) -> bool:
    return SQL.value(db, "same_place", feed=feed.id, place=place) is not None


def add_job(
    db: Connection, feed: Feed, kind: str, deliveries: list[int], instructions: Instructions, *, attended: bool
) -> int:
    facts = {"kind": kind, "instructions": msgspec.to_builtins(instructions), "attended": attended}
    try:
        with db.transaction():
            lock_feed(db, feed)
            job: int = SQL.value(db, "add_job", feed=feed.id, deliveries=deliveries, **facts)
            journal.record(
                db, feed.tenant, "request", {"job": job, "feed": feed.name, "deliveries": deliveries, **facts}
            )
    except psycopg.errors.UniqueViolation:
        raise IntaktError("a job for that delivery is still unfinished. See `intakt jobs`, then try again.") from None
    return job


def _repeated_snapshot(
    db: Connection, feed: Feed, offers: Sequence[Offer], selections: list[str]
) -> list[tuple[int, str]] | None:
    """The latest snapshot's deliveries, if these are the same again. A part of one is never left out."""
    latest = SQL.run(db, "latest_job", feed=feed.id).fetchall()
    stated = [(offer.sha256, selection) for offer, selection in zip(offers, selections, strict=True)]
    if any(offer.place for offer in offers) or [(sha256, selection) for _, _, sha256, selection in latest] != stated:
        return None
    return [(id_, name) for id_, name, _, _ in latest]


def _is_new_set(
    db: Connection, offers: Sequence[Offer], instructions: Instructions, stated: list[dict[str, object]]
) -> bool:
    """Whether an adapter that reads its files as a set needs the known ones again, beside a new one."""
    if any(offer.place for offer in offers) or not registry.create("adapter", instructions.adapter).together:
        return False
    return not all(_original(db, offer, instructions, facts) for offer, facts in zip(offers, stated, strict=True))


def _original(
    db: Connection, offer: Offer, instructions: Instructions, facts: dict[str, object]
) -> tuple[int, str] | None:
    if offer.place is not None:
        return SQL.run(db, "same_place", **facts).fetchone()
    if instructions.mode == "snapshot" or offer.replaces:
        return None
    known = SQL.run(db, "same_bytes", **facts).fetchone()
    went_back = known and instructions.mode == "upsert" and SQL.value(db, "name_holds_other_bytes", **facts)
    return None if went_back else known


def _lineage(
    db: Connection, archive: Archive, offer: Offer, instructions: Instructions, facts: dict[str, object]
) -> _Lineage:
    if offer.replaces:
        if (series := SQL.value(db, "replaceable", **facts)) is None:
            raise UsageError(
                f"delivery {offer.replaces} is not a standing delivery of this feed, so nothing can replace it."
            )
        return _Lineage(offer.replaces, series)
    if offer.place is None and instructions.mode != "snapshot":
        for id_, series, sha256, size in SQL.run(db, "shorter_namesakes", **facts).fetchall():
            if size > LONG_BYTES and _open_differently(archive, sha256, offer.sha256):
                continue
            prefix, seam = _split_at(archive, offer.sha256, size)
            if prefix == sha256:
                return _Lineage(id_, series, grew_by_lines=b"\n" in seam or b"\r" in seam)
    return _Lineage()


def _open_differently(archive: Archive, earlier: str, later: str) -> bool:
    try:
        with archive.open(earlier) as one, archive.open(later) as other:
            return one.read(OPENING_BYTES) != other.read(OPENING_BYTES)
    except IntaktError:  # the earlier file may be lost or in cold storage, and its hash still tells
        return False


def _split_at(archive: Archive, sha256: str, size: int) -> tuple[str, bytes]:
    """The hash of the first `size` bytes, and the two bytes on either side of their end."""
    digest, last = hashlib.sha256(), b""
    with archive.open(sha256) as stream:
        while size and (chunk := stream.read(min(size, MIB))):
            digest.update(chunk)
            size, last = size - len(chunk), chunk[-1:]
        return digest.hexdigest(), last + stream.read(1)
