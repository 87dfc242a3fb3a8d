"""Brings an empty or restored database up to its archive, by making each write of the journal again."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec

from intakt.archive.archive import RAW, Archive, tenant_of
from intakt.archive.erasures import ErasureRecord, erasure_records
from intakt.archive.journal_files import Entry
from intakt.archive.store import Store
from intakt.batches import closing
from intakt.db.failures import translate_errors
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, MismatchError
from intakt.intake import cursors, deliveries, feeds
from intakt.intake.instructions import Instructions
from intakt.ledger import catalog, journal
from intakt.ledger.catalog import Tenant
from intakt.ledger.comparison import Comparison
from intakt.ledger.write import Recorded, fixed_shape
from intakt.parse.contribution import Contribution
from intakt.parse.extract import Extract
from intakt.parse.fold import deliveries_by_id, extracted
from intakt.parse.old_readings import completed
from intakt.parse.producer import Publication
from intakt.queue import jobs as queue
from intakt.queue.jobs import Job
from intakt.queue.progress import Progress, silent
from intakt.replay import schema_changes, steps
from intakt.replay.amend import Amendment
from intakt.replay.copies import Copies
from intakt.runtime.overdue_steps import queue_overdue
from intakt.schema.dataset import Dataset
from intakt.transform.pipelines import replay as pipelines

SQL = Statements(__file__)


@dataclass(kw_only=True)
class RebuildReport:
    write: int = 0
    """The last write that was restored."""
    stopped: str | None = None
    """Why the archive's later journal entries could not be used."""
    differing: list[int] = field(default_factory=list)
    """Writes that came out otherwise than the first time, as when a parser has changed or a script uses chance."""
    left_out: list[str] = field(default_factory=list)
    """Why a delivery that was later withdrawn could not be read, or a step not run. Some reads lack records."""
    beyond: list[str] = field(default_factory=list)
    """Raw files that no restored write or standing job accounts for."""


class Rebuild:
    def __init__(self, db: Connection, store: Store, erase: Callable[[str], None], progress: Progress = silent) -> None:
        """`erase` takes a tenant's rows out of the database."""
        self._db, self._store, self._erase, self._progress = db, store, erase, progress
        self._report = RebuildReport()
        self._erased: set[int] = set()
        self._withdrawn: set[int] = set()

    def run(self, instance: str | None) -> RebuildReport:
        """A rebuild that was interrupted goes on where it was."""
        db = self._db
        SQL.run(db, "lock")
        copies, comparison = Copies(self._store), Comparison(db, self._store)
        instance = copies.choose(instance)
        lineage = copies.lineage(instance)
        erasures = _erasures_of(self._store, lineage)
        entries = [entry for entry in copies.entries(instance) if not any(each.covers(entry) for each in erasures)]
        self._start(comparison, instance, entries, erasures)
        self._reserve_ids(entries, copies.highest_id)
        self._withdrawn = {id_ for entry in entries for id_ in entry.body.get("withdrawn", ())}
        self._report.write = SQL.value(db, "latest_write")
        through = self._catch_up(entries, copies)
        if instance != comparison.instance:
            left_behind = copies.highest_id if self._report.stopped else 0
            link = {"parent": instance, "ancestors": lineage, "through": through, "left_behind": left_behind}
            self._finish(link, renames=comparison.instance in copies)
        else:
            self._finish(None, renames=False)
        self._report.differing = SQL.value(db, "differing")
        self._report.beyond = self._files_beyond(entries)
        return self._report

    def _start(
        self, comparison: Comparison, instance: str, entries: list[Entry], erasures: list[ErasureRecord]
    ) -> None:
        db = self._db
        archived = {(entry.id, entry.recorded_at) for entry in entries}
        own = [
            entry
            for entry in (Entry(*row) for row in SQL.run(db, "stored_entries"))
            if (entry.id, entry.recorded_at) not in archived and not any(each.covers(entry) for each in erasures)
        ]
        if own and instance != comparison.instance:
            raise IntaktError(
                "the database has a history that is not the archive's, and a rebuild never overwrites one. "
                "Point INTAKT_DATABASE_URL or INTAKT_HOME at a new one, and INTAKT_ARCHIVE_URL at the archive."
            )
        for mismatch in comparison.mismatches(read_all=True) if own else ():
            if mismatch.kind in ("diverged", "incomplete"):
                raise MismatchError(str(mismatch))
        finished = {id_ for id_, each in comparison.erasures().items() if each.finished_at}
        SQL.run(db, "start", jobs=[entry.body["job"] for entry in entries if entry.kind == "request"])
        for erasure in erasures:
            if erasure.id not in finished:
                self._erase(erasure.tenant)
                SQL.run(db, "put_erasure", **msgspec.structs.asdict(erasure))
            self._erased.update(erasure.writes)

    def _catch_up(self, entries: list[Entry], copies: Copies) -> int:
        """Repeat the entries that the database lacks. Return the id of the last that it then has."""
        stored, through = {id_ for id_, *_ in SQL.run(self._db, "stored_entries")}, 0
        last = max([copies.highest_id, *stored])
        for done, entry in enumerate(entries, start=1):
            if entry.id not in stored:
                if copies.is_contested(entry):
                    self._report.stopped = f"two copies of the database each made a journal entry {entry.id}"
                if stopped := self._report.stopped or self._obstacle(entry) or self._repeat(entry, last):
                    self._report.stopped = stopped
                    break
                self._progress("replaying", done, len(entries))
            through = entry.id
        return through

    def _reserve_ids(self, entries: list[Entry], highest_entry: int) -> None:
        """No later id may equal one in the archive, restored or not."""
        bodies = {kind: [e.body for e in entries if e.kind == kind] for kind in ("delivery", "request", "write")}
        highest = {
            "journal": [highest_entry],
            "runs": [body["run"]["id"] for body in bodies["delivery"]],
            "deliveries": [delivery["id"] for body in bodies["delivery"] for delivery in body["deliveries"]],
            "jobs": [body["job"] for body in bodies["request"]],
            "writes": [body["write"]["id"] for body in bodies["write"]],
        }
        SQL.run(self._db, "reserve_ids", **{name: max(ids, default=0) for name, ids in highest.items()})

    def _obstacle(self, entry: Entry) -> str | None:
        body = entry.body
        write = body["write"] if entry.kind == "write" else {}
        if write.get("number"):
            lost = (number for number in range(self._report.write + 1, write["number"]) if number not in self._erased)
            if missing := next(lost, None):
                return f"the journal entry of write {missing} never reached the archive"
        job = write["origin"].get("job") if write else body.get("job") if entry.kind != "request" else None
        named = body["deliveries"] if entry.kind == "request" else []
        if entry.kind == "delivery":
            own = {delivery["id"] for delivery in body["deliveries"]}
            named = [d[link] for d in body["deliveries"] for link in ("duplicate_of", "replaces") if d.get(link)]
            named = [id_ for id_ in named if id_ not in own]
        if not SQL.value(self._db, "knows", job=job, deliveries=named):
            return f"journal entry {entry.id} rests on one that never reached the archive"
        return None

    def _repeat(self, entry: Entry, last: int) -> str | None:
        """Return why that cannot be done, if waiting would not help."""
        db = self._db
        try:
            with translate_errors(), db.transaction():
                self._restore(entry, catalog.tenant_named(db, entry.tenant))
                if entry.kind == "write" and _differs(entry.body, SQL.value(db, "repeated_write", last=last)):
                    SQL.run(db, "note_differing", number=entry.body["write"]["number"])
                # The entry itself takes the place of those that repeating it made.
                SQL.run(db, "put_entry", last=last, **msgspec.structs.asdict(entry))
        except IntaktError as error:
            if error.retryable:
                raise
            return f"journal entry {entry.id} cannot be repeated: {error}"
        return None

    def _restore(self, entry: Entry, tenant: Tenant) -> None:
        db, body = self._db, entry.body
        if entry.kind == "delivery":
            feed = feeds.journalled_feed(db, tenant, body["feed"])
            SQL.run(db, "put_run", tenant=tenant.id, **body["run"])
            for delivery in body["deliveries"]:
                SQL.run(db, "put_delivery", delivery=delivery | {"feed_id": feed.id})
        elif entry.kind == "request":
            feed = feeds.journalled_feed(db, tenant, body["feed"])
            SQL.run(db, "put_job", **body | {"feed": feed.id}, at=entry.recorded_at)
            if body["kind"] == "parse":  # in format 10, a delivery's own entry has its selection in another form
                deliveries.note_written(db, body["deliveries"], msgspec.convert(body["instructions"], Instructions))
        elif entry.kind in ("held", "failed"):
            self._set_state(entry, {**body, "state": entry.kind, "delivery_state": entry.kind, "force": False})
        elif entry.kind == "job":
            self._set_state(entry, body)
        elif entry.kind == "cursors":
            cursors.put(db, feeds.journalled_feed(db, tenant, body["feed"]), body["cursors"])
        elif entry.kind == "feed":
            feeds.put_name(db, tenant, body)
        elif entry.kind == "replaces":
            deliveries.stand_in(db, body["delivery"], body["earlier"])
        elif entry.kind == "schema":
            schema_changes.repeat(db, body)
        elif entry.kind == "write":
            self._restore_write(entry, tenant)
        elif entry.kind != "rebuild":
            raise IntaktError(f"this Intakt knows no entry of the kind {entry.kind!r}. Upgrade Intakt.")

    def _set_state(self, entry: Entry, state: dict[str, Any]) -> None:
        if amended := {part: state[part] for part in ("force", "options", "targets") if state.get(part)}:
            instructions = SQL.value(self._db, "instructions", job=state["job"]) | amended
            SQL.run(self._db, "set_instructions", job=state["job"], instructions=instructions)
        if state.get("duplicate_of"):
            queue.mark_duplicates(self._db, state["job"], state["duplicate_of"], state["answers"])
        SQL.run(self._db, "set_state", at=entry.recorded_at, **state)

    def _restore_write(self, entry: Entry, tenant: Tenant) -> None:
        body, recorded = entry.body, msgspec.convert(entry.body["write"], Recorded)
        if "closed" in body:
            closing.repeat(self._db, tenant, body, recorded)
        elif "step" in body:
            lack = steps.repeat(self._db, tenant, body, recorded)
            self._report.left_out += [lack] if lack and recorded.number else []
        elif body.keys() & {"pipeline", "contribution", "amended"}:
            self._repeat_job(entry, tenant, recorded)
        else:
            raise IntaktError(f"this Intakt knows no write of the kind {body['write']['kind']!r}. Upgrade Intakt.")
        self._report.write = recorded.number or self._report.write

    def _repeat_job(self, entry: Entry, tenant: Tenant, recorded: Recorded) -> None:
        db, body, archive = self._db, completed(entry.body), Archive(self._store, tenant.name)
        job = self._start_job(body["write"]["origin"].get("job"))
        if job and "pipeline" in body:
            _, lack = pipelines.repeat(db, archive, job, body, recorded)
            self._report.left_out += [lack] if lack and recorded.number else []
        elif job and "contribution" in body:
            first = msgspec.convert(body["contribution"], Contribution, str_keys=True)
            Publication(db, archive, job, self._extract(archive, first), silent).republish(first, recorded)
        else:
            shapes = {
                name: partial(fixed_shape, msgspec.convert(described["definition"], Dataset))
                for name, described in body["datasets"].items()
            }
            amended = msgspec.convert(body["amended"], list[Contribution], str_keys=True)
            amendment = Amendment(db, archive, tenant, body["write"]["kind"], job.id if job else None)
            with amendment.repeating(shapes, amended, body["withdrawn"], recorded) as (outcome, write_id):
                if job:
                    queue.end(db, job, outcome, write_id)
        SQL.run(db, "set_finished", job=job and job.id, at=entry.recorded_at)

    def _extract(self, archive: Archive, first: Contribution) -> Extract:
        """A delivery may have been withdrawn because it cannot be read, and must not cost every later write."""
        read = partial(extracted, self._db, archive, first.instructions, surveyed=False)
        try:
            return read(first.readings)
        except IntaktError as error:
            if error.retryable or self._withdrawn.isdisjoint(first.readings):
                raise
            extract = read({id_: options for id_, options in first.readings.items() if id_ not in self._withdrawn})
            self._report.left_out.append(f"reads before its withdrawal lack {error}")
            return extract

    def _start_job(self, id_: int | None) -> Job | None:
        if id_ is None:
            return None
        attempt, kind, feed, instructions, ids = SQL.run(self._db, "start_job", job=id_).fetchall()[0]
        feed, instructions = feeds.feed_by_id(self._db, feed), msgspec.convert(instructions, Instructions)
        return Job(id_, attempt, kind, feed, instructions, deliveries_by_id(self._db, ids))

    def _finish(self, link: dict[str, Any] | None, *, renames: bool) -> None:
        """A database that goes on from another's journal records a link to that one."""
        db = self._db
        with db.transaction():
            if renames:
                SQL.run(db, "take_new_id")
            for id_, name in SQL.run(db, "tenants").fetchall() if link else ():
                journal.record(db, Tenant(id_, name), "rebuild", link or {})
            if not self._report.stopped:
                SQL.run(db, "pass_erased", number=max(self._erased, default=0))
            queue_overdue(db)
            SQL.run(db, "finish")

    def _files_beyond(self, entries: list[Entry]) -> list[str]:
        known = set(SQL.run(self._db, "accounted_files").fetchall())
        names = {d["sha256"]: d["name"] for e in entries if e.kind == "delivery" for d in e.body["deliveries"]}
        beyond = []
        for key in self._store.keys(RAW):
            sha256, _, suffix = key.rpartition("/")[2].partition(".")
            if suffix == "zst" and (tenant_of(key), sha256) not in known:
                beyond.append(f"{key} ({names[sha256]})" if sha256 in names else key)
        return beyond


def _erasures_of(store: Store, lineage: list[str]) -> list[ErasureRecord]:
    """An erasure may have deleted the only entries that named an ancestor, so its own record names them too."""
    records = list(erasure_records(store))
    instances = {*lineage, *(name for record in records if record.instance in lineage for name in record.ancestors)}
    return [record for record in records if record.instance in instances]


def _differs(first: dict[str, Any], again: dict[str, Any]) -> bool:
    """Whether a write changed other records than it did the first time. Those of format 10 have only counts."""
    if not first["write"]["number"]:
        return False
    return any(
        described.get(part) not in (None, again["datasets"].get(name, {}).get(part))
        for name, described in first["datasets"].items()
        for part in ("counts", "digest")
    )
