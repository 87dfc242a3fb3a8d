"""Does again what one entry of the journal says."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import msgspec

from intakt.archive.archive import Archive
from intakt.archive.journal_files import StoredEntry
from intakt.archive.store import Store
from intakt.batches.closing import CloseEntry, Closing
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError
from intakt.intake import cursors, deliveries, feeds
from intakt.intake.instructions import Instructions
from intakt.ledger import catalog, entries, forgotten, mask_key
from intakt.ledger.catalog import Tenant
from intakt.ledger.entries import Entry, WriteEntry
from intakt.ledger.producer import commit
from intakt.ledger.write import columns_added, recorded_shapes
from intakt.parse.contribution import Contribution, ParseEntry
from intakt.parse.extract import Extract, deliveries_by_id, extracted
from intakt.parse.producer import Parse
from intakt.parse.replica.producer import ReplicaParse
from intakt.queue import jobs
from intakt.queue.jobs import Job
from intakt.replay import schema_changes
from intakt.replay.amend import Amendment, AmendmentEntry
from intakt.replay.redacted import Redactions
from intakt.transform.pipelines import producer as pipelines
from intakt.transform.pipelines.runs import PipelineEntry
from intakt.transform.steps import producer as steps

SQL = Statements(__file__)
TYPES: tuple[type[Entry], ...] = (
    entries.DeliveryEntry,
    entries.RequestEntry,
    entries.JobEntry,
    entries.CursorsEntry,
    entries.FeedEntry,
    entries.ReplacesEntry,
    entries.SchemaEntry,
    entries.RebuildEntry,
    entries.KeyEntry,
    entries.ForgottenEntry,
    entries.RedactionEntry,
    ParseEntry,
    AmendmentEntry,
    steps.StepEntry,
    PipelineEntry,
    CloseEntry,
)


def typed(stored: StoredEntry) -> Entry:
    if (entry := entries.decode(stored.kind, stored.body, *TYPES)) is None:
        is_write = stored.kind == WriteEntry.KIND
        what = (
            f"write of the kind {stored.body['write']['kind']!r}" if is_write else f"entry of the kind {stored.kind!r}"
        )
        raise IntaktError(f"this Intakt knows no {what}. Upgrade Intakt.")
    return entry


class Restorer:
    def __init__(
        self,
        db: Connection,
        store: Store,
        withdrawn: set[int],
        redact: Callable[[Tenant, entries.RedactionEntry], None],
        redactions: Redactions,
    ) -> None:
        """`withdrawn` are the deliveries that any entry withdraws."""
        self._redact, self._redactions = redact, redactions
        self._db, self._store, self._withdrawn = db, store, withdrawn
        self.left_out: list[str] = []
        self._columns: dict[str, dict[str, str]] = {}

    def columns_for(self, entry: Entry) -> AbstractContextManager[None]:
        """Wraps the transaction of `restore`, so that readers do not wait through a write that adds columns."""
        if isinstance(entry, entries.SchemaEntry):
            self._columns.pop(entry.dataset, None)
        if not isinstance(entry, WriteEntry):
            return nullcontext()
        wanted = {name: change.definition.types for name, change in entry.datasets.items()}
        shapes = {
            name: shape for name, shape in recorded_shapes(entry).items() if self._columns.get(name) != wanted[name]
        }
        self._columns |= wanted
        return columns_added(self._db, shapes)

    def restore(self, stored: StoredEntry, entry: Entry) -> None:
        db, tenant = self._db, catalog.tenant_named(self._db, stored.tenant)
        match entry:
            case entries.DeliveryEntry():
                feed = feeds.journalled_feed(db, tenant, entry.feed)
                SQL.run(db, "put_run", tenant=tenant.id, **msgspec.structs.asdict(entry.run))
                for delivery in entry.deliveries:
                    SQL.run(db, "put_delivery", delivery=delivery | {"feed_id": feed.id})
            case entries.RequestEntry():
                feed = feeds.journalled_feed(db, tenant, entry.feed)
                SQL.run(db, "put_job", **msgspec.structs.asdict(entry) | {"feed": feed.id}, at=stored.recorded_at)
                if entry.kind == "parse":  # in format 10, a delivery's own entry has its selection in another form
                    deliveries.note_written(db, entry.deliveries, msgspec.convert(entry.instructions, Instructions))
            case entries.JobEntry():
                self._set_state(stored, entry)
            case entries.CursorsEntry():
                cursors.put(db, feeds.journalled_feed(db, tenant, entry.feed), entry.cursors)
            case entries.FeedEntry():
                feeds.put_name(db, tenant, entry)
            case entries.ReplacesEntry():
                deliveries.stand_in(db, entry.delivery, entry.earlier)
            case entries.SchemaEntry():
                schema_changes.repeat(db, entry)
            case entries.KeyEntry():
                mask_key.note(db, tenant, entry)
            case entries.ForgottenEntry():
                forgotten.apply(db, tenant, entry)
            case entries.RedactionEntry() if entry.id:
                self._redact(tenant, entry)
            case WriteEntry():
                job = self._start_job(entry.write.origin.get("job"))
                if (lack := self._write(stored, entry, tenant, job)) and entry.write.number:
                    self.left_out.append(lack)
                SQL.run(db, "set_finished", job=job and job.id, at=stored.recorded_at)

    def _write(self, stored: StoredEntry, entry: WriteEntry, tenant: Tenant, job: Job | None) -> str | None:
        """Return why it is left empty, if it is."""
        db, archive = self._db, Archive(self._store, tenant.name)
        match entry:
            case steps.StepEntry():
                return steps.repeat(
                    db, tenant, entry, is_redacted=self._redactions.is_derived(stored, entry.step.outputs[0])
                )
            case PipelineEntry() if job:
                return pipelines.repeat(db, archive, job, entry)
            case ParseEntry() if job and job.instructions.is_replica:
                commit(db, tenant, ReplicaParse(db, archive, job, {}, recorded=entry), entry.write)
            case ParseEntry() if job:
                parse = Parse(db, archive, job, self._extract(archive, entry.contribution), recorded=entry)
                commit(db, tenant, parse, entry.write)
            case AmendmentEntry():
                commit(db, tenant, Amendment(db, archive, tenant, entry.write.kind, job, entry), entry.write)
            case CloseEntry():
                commit(db, tenant, Closing.as_recorded(db, tenant, entry), entry.write)
        return None

    def _set_state(self, stored: StoredEntry, entry: entries.JobEntry) -> None:
        db, state = self._db, msgspec.structs.asdict(entry)
        if amended := {part: state[part] for part in ("force", "options", "targets") if state[part]}:
            instructions = SQL.value(db, "instructions", job=entry.job) | amended
            SQL.run(db, "set_instructions", job=entry.job, instructions=instructions)
        if entry.duplicate_of:
            jobs.mark_duplicates(db, entry.job, entry.duplicate_of, entry.answers)
        SQL.run(db, "set_state", at=stored.recorded_at, **state)

    def _extract(self, archive: Archive, first: Contribution) -> Extract:
        """A delivery may have been withdrawn because it cannot be read, and must not cost every later write."""
        read = partial(extracted, self._db, archive, first.instructions, surveyed=False)
        try:
            return read(first.readings)
        except IntaktError as error:
            if error.retryable or self._withdrawn.isdisjoint(first.readings):
                raise
            extract = read({id_: options for id_, options in first.readings.items() if id_ not in self._withdrawn})
            self.left_out.append(f"reads before its withdrawal lack {error}")
            return extract

    def _start_job(self, id_: int | None) -> Job | None:
        if id_ is None:
            return None
        attempt, kind, feed, instructions, ids = SQL.run(self._db, "start_job", job=id_).fetchall()[0]
        feed, instructions = feeds.feed_by_id(self._db, feed), msgspec.convert(instructions, Instructions)
        return Job(id_, attempt, kind, feed, instructions, deliveries_by_id(self._db, ids))
