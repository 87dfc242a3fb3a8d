"""Records what a feed hands in, and makes a job of what is not a duplicate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import psycopg
from msgspec.structs import replace

from intakt import registry
from intakt.archive.archive import Archive
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, UsageError
from intakt.intake.feeds import Feed
from intakt.intake.file_names import is_copy
from intakt.intake.incoming import Offer
from intakt.intake.instructions import Doubt, Instructions
from intakt.intake.prefixes import seam
from intakt.intake.recognition import Recognition
from intakt.ledger import edits, journal
from intakt.ledger.entries import DeliveryEntry, JobEntry, RequestEntry, RunStamp
from intakt.schema.partition_folders import in_other_partitions
from intakt.schema.spec import FEED

SQL = Statements(__file__)


class Original(NamedTuple):
    id: int
    name: str


@dataclass(frozen=True)
class Receipt:
    job: int | None
    """None if every offer was a duplicate."""
    deliveries: list[int]
    duplicates: dict[int, Original]
    """For each delivery that is a duplicate, the one that it repeats."""
    notices: Sequence[str] = ()


class _Place(NamedTuple):
    """Where an offer stands among the earlier deliveries."""

    original: Original | None = None
    doubt: Doubt | None = None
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
    deliveries, duplicates, entries, doubts = [], {}, [], []
    with db.transaction():
        lock_feed(db, feed)
        intake = _Intake(db, archive, feed, instructions, offers)
        for index, offer in enumerate(offers):
            place = intake.place_of(index)
            facts = {"name": offer.name, "sha256": offer.sha256, "size": offer.size, "place": offer.place}
            facts |= {"replaces": place.replaces, "series": place.series, "grew_by_lines": place.grew_by_lines}
            facts |= {"selection": instructions.selection, "duplicate_of": place.original and place.original.id}
            facts |= {"modified": offer.modified, "charset": offer.charset}
            id_, entry = SQL.run(db, "add_delivery", feed=feed.id, run=run, **facts).fetchall()[0]
            deliveries.append(id_)
            entries.append(entry)
            if place.original:
                duplicates[id_] = place.original
            else:
                doubts.append(place.doubt)
        stamp = RunStamp(*SQL.run(db, "run", run=run).fetchall()[0])
        journal.record(db, feed.tenant, DeliveryEntry(feed=feed.first_name, run=stamp, deliveries=entries))
        fresh = [id_ for id_ in deliveries if id_ not in duplicates]
        # Beside a file that is surely new, one in doubt was surely meant.
        instructions = replace(instructions, doubt=doubts[0] if doubts and all(doubts) else None)
        job = add_job(db, feed, "parse", fresh, instructions, attended=attended) if fresh else None
    return Receipt(job, deliveries, duplicates)


def lock_feed(db: Connection, feed: Feed) -> None:
    """Until the transaction ends, nothing else is handed to the feed."""
    SQL.run(db, "lock_feed", feed=feed.id)


def is_taken(db: Connection, feed: Feed, place: str) -> bool:
    return SQL.value(db, "same_place", feed=feed.id, place=place) is not None


def scope_of(db: Connection, feed: Feed, instructions: Instructions) -> list[int]:
    """The ids of the feeds whose files this one's may repeat: all of its tenant's, unless it is kept apart."""
    is_in_key = any(FEED in (target.spec.key or ()) for target in instructions.targets.values())
    if is_in_key or edits.is_own(feed.name) or instructions.is_pipeline:
        return [feed.id]
    return list(SQL.value(db, "open_feeds", tenant=feed.tenant.id, own=edits.PREFIX))


def add_job(
    db: Connection, feed: Feed, kind: str, deliveries: list[int], instructions: Instructions, *, attended: bool
) -> int:
    facts: dict[str, Any] = {"kind": kind, "instructions": msgspec.to_builtins(instructions), "attended": attended}
    try:
        with db.transaction():
            lock_feed(db, feed)
            job: int = SQL.value(db, "add_job", feed=feed.id, deliveries=deliveries, **facts)
            journal.record(db, feed.tenant, RequestEntry(job=job, feed=feed.first_name, deliveries=deliveries, **facts))
    except psycopg.errors.UniqueViolation:
        raise IntaktError("a job for that delivery is still unfinished. See `intakt jobs`, then try again.") from None
    return job


def stand_in(db: Connection, delivery: int, earlier: int) -> None:
    """Let an unwritten delivery replace an earlier one, as a person has said that it does."""
    SQL.run(db, "stand_in", delivery=delivery, earlier=earlier)


def note_written(db: Connection, deliveries: list[int], instructions: Instructions) -> None:
    """A retry or a re-parse may have read another part of the bytes than was first asked for."""
    SQL.run(db, "reselect", deliveries=deliveries, selection=instructions.selection)


def note_amended(db: Connection, reread: list[int], withdrawn: list[int], datasets: list[str]) -> None:
    """Their skips in these datasets no longer stand."""
    SQL.run(db, "amend", reread=reread, withdrawn=withdrawn, datasets=datasets)


def count_skips_once(db: Connection, deliveries: list[int]) -> None:
    """Once these are written or withdrawn: of each series, only the latest standing delivery's skips count."""
    SQL.run(db, "count_skips_once", deliveries=deliveries)


class _Intake:
    def __init__(
        self, db: Connection, archive: Archive, feed: Feed, instructions: Instructions, offers: Sequence[Offer]
    ) -> None:
        self._db, self._archive, self._feed, self._instructions, self._offers = db, archive, feed, instructions, offers
        self._scope: list[int] = []
        self._as_a_set: list[_Place] | None = None
        if any(offer.place is None for offer in offers):
            SQL.run(db, "lock_selection", tenant=feed.tenant.id, selection=instructions.selection)
            self._scope = scope_of(db, feed, instructions)
        if len(offers) > 1 and instructions.mode == "snapshot":
            self._as_a_set = self._parts_of_snapshot()
        elif len(offers) > 1 and not any(offer.place for offer in offers):
            self._as_a_set = self._set_for_adapter()

    def place_of(self, index: int) -> _Place:
        """Ask in order, once the offers before it are recorded, since it may repeat one of them."""
        return self._as_a_set[index] if self._as_a_set else self._alone(self._offers[index])

    def _alone(self, offer: Offer) -> _Place:
        db, feed = self._db, self._feed
        if offer.place is not None and (row := SQL.run(db, "same_place", feed=feed.id, place=offer.place).fetchone()):
            return _Place(Original(*row))
        if offer.replaces:
            if (series := SQL.value(db, "replaceable", feed=feed.id, replaces=offer.replaces)) is None:
                raise UsageError(
                    f"delivery {offer.replaces} is withdrawn, replaced or another feed's, so nothing can replace it."
                )
            return _Place(replaces=offer.replaces, series=series)
        if offer.place is not None:
            return _Place()
        self._drop_unfinished_selves(offer)
        verdict = Recognition(db, self._archive, feed, self._instructions, offer, self._scope).verdict()
        if verdict.repeats and verdict.doubt:
            return _Place(doubt=Doubt(verdict.repeats.id, verdict.doubt))
        if verdict.repeats:
            return _Place(Original(verdict.repeats.id, verdict.repeats.name))
        if earlier := verdict.continues:
            return _Place(replaces=earlier.id, series=earlier.series, grew_by_lines=verdict.grew_by_lines)
        return _Place()

    def _drop_unfinished_selves(self, offer: Offer) -> None:
        """A file that was held or could not be read while it was half copied needs no answer once the rest is there."""
        db, feed = self._db, self._feed
        for job, sha256, size in SQL.run(db, "stopped_namesakes", feed=feed.id, name=offer.name).fetchall():
            if seam(self._archive, Offer(offer.name, sha256, size), offer):
                SQL.run(db, "cancel_for_longer", job=job)
                journal.record(db, feed.tenant, JobEntry(job=job, state="cancelled", delivery_state="withdrawn"))

    def _parts_of_snapshot(self) -> list[_Place]:
        """A part is never left out: either all of them repeat one earlier snapshot, or all are written."""
        db, offers, selection = self._db, self._offers, self._instructions.selection
        if any(offer.place for offer in offers):
            return [self._alone(offer) if offer.place else _Place() for offer in offers]
        latest, *older = SQL.run(db, "snapshots", feeds=self._scope, selection=selection, sha256=offers[0].sha256)
        for ids, names, _ in filter(lambda job: job[2] == [offer.sha256 for offer in offers], (latest, *older)):
            are_copies = all(is_copy(offer.name, name) for offer, name in zip(offers, names, strict=True))
            is_elsewhere = any(in_other_partitions(offer.name, name) for offer, name in zip(offers, names, strict=True))
            if (ids == latest[0] or are_copies) and not is_elsewhere:
                return [_Place(Original(id_, name)) for id_, name in zip(ids, names, strict=True)]
        return [_Place()] * len(offers)

    def _set_for_adapter(self) -> list[_Place] | None:
        """An adapter that reads its files as a set needs the known ones again, beside a new one."""
        if not (self._instructions.is_pipeline or registry.create("adapter", self._instructions.adapter).together):
            return None
        places = [self._alone(offer) for offer in self._offers]
        return places if all(place.original for place in places) else [p._replace(original=None) for p in places]
