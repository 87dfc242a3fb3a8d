"""Carries a redaction through the tables, the archive and the journal.

What is left of each file is prepared first, where nothing reads it. One transaction then deletes the revisions and
journals the plan, which names rows by their places and has no value. Each later step can be done twice, so whoever
comes next finishes a redaction that was killed. A restored database repeats the same steps from the journal.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime, timedelta
from functools import partial

import msgspec
import psycopg
from msgspec.structs import replace
from psycopg import sql

from intakt.archive.archive import STAGING, Archive
from intakt.archive.store import Store
from intakt.backoff import TICK_SECONDS
from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError
from intakt.intake.instructions import Instructions, Target
from intakt.ledger import catalog, journal, journal_edits, mask_key, pairing, tenant_lock
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.derived import step_of
from intakt.ledger.entries import RedactionEntry
from intakt.ledger.producer import commit
from intakt.lifecycle.statistics import renew_statistics
from intakt.lifecycle.sweep import Sweep
from intakt.privacy import derived, files, messages, stable_ids, stored
from intakt.replay.amend import Amendment
from intakt.replay.reread import Rereading
from intakt.transform.pipelines.ids import Usage

SQL = Statements(__file__)
_SAMPLED = ("jobs", "job_events", "removed_versions", "feed_reports", "pipeline_runs")


@contextmanager
def turn(db: Connection, store: Store, tenants: Sequence[Tenant]) -> Iterator[list[str]]:
    """One redaction of a tenant at a time. It first finishes any earlier one, and gives the doubts that are left."""
    pairing.require_in_full(db)
    try:
        doubts = []
        for tenant in sorted(tenants):
            SQL.run(db, "take_turn", tenant=tenant.id)
        for tenant in tenants:
            for (entry,) in SQL.run(db, "unfinished", tenant=tenant.id).fetchall():
                redaction = Redaction(db, store, tenant, msgspec.convert(entry, RedactionEntry))
                with alone(db, [tenant]):
                    redaction.carry_out()
                doubts += redaction.finish()
            store.delete_versions(files.discard_prepared(Archive(store, tenant.name)))
        try:
            yield doubts
        except IntaktError:
            journal.copy_after_commit(db)
            raise
    finally:
        with suppress(psycopg.Error):
            SQL.run(db, "end_turns", tenants=[tenant.id for tenant in tenants])


@contextmanager
def alone(db: Connection, tenants: Sequence[Tenant], on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """The tenants' running work has ended and their next waits, and no dataset changes its schema.

    A change of schema takes these locks in the other order, so this lets go and tries again.
    """
    patience = 1.0
    while True:
        with ExitStack() as locks:
            try:
                for tenant in sorted(tenants):
                    locks.enter_context(tenant_lock.alone(db, tenant.name, wait_seconds=patience))
            except psycopg.errors.LockNotAvailable:
                if patience == 1:
                    on_wait()
                patience *= 2
                continue
            held = SQL.run(db, "share_datasets", tenants=[tenant.id for tenant in tenants]).fetchall()
            locks.callback(_release, db, [name for name, is_held in held if is_held])
            if all(is_held for _, is_held in held):
                yield
                return
        time.sleep(TICK_SECONDS)


def _release(db: Connection, datasets: list[str]) -> None:
    with suppress(psycopg.Error):
        SQL.run(db, "unshare_datasets", names=datasets)


class Redaction:
    def __init__(self, db: Connection, store: Store, tenant: Tenant, entry: RedactionEntry) -> None:
        self._db, self._store, self._tenant, self.entry = db, store, tenant, entry
        self._archive, self._doubts = Archive(store, tenant.name), list[str]()

    def commit(self) -> None:
        """In a transaction, and `alone`."""
        self._remove_rows()
        journal.record(self._db, self._tenant, self.entry)
        self._note_unfinished()

    def carry_out(self) -> None:
        """`alone`, once it has committed."""
        db, tenant, archive, entry = self._db, self._tenant, self._archive, self.entry
        journal.copy_to_archive(db)
        files.publish(archive, entry.files)
        files.edit_skip_lists(archive, entry)
        is_settled = False
        while not is_settled:
            edit = messages.journal_edit(self.entry)
            bodies = journal_edits.bodies(db, tenant, self._since(), messages.journal_marks(self.entry))
            if ids := sorted({id_ for id_, _, body in bodies if edit(body)}):
                self._delete_versions(journal_edits.edit_copies(self._store, tenant, ids, edit))
            with db.transaction():
                is_settled = self._in_database(computes=True)
                self._note_unfinished()
        if restated := [table for table in self._tables(entry.restated) if not table.dataset.replica_of]:
            targets = {
                each.name: Target(each.name, each.dataset.spec, each.dataset.spec.mode or "upsert") for each in restated
            }
            replayed = Rereading(db, archive, tenant, [], Instructions(targets=targets))
            commit(db, tenant, Amendment(db, archive, tenant, "reparse", None, replayed))
        # A load that was killed may have left a file that no row refers to.
        swept = Sweep(db, self._store, timedelta(0), dry_run=False).of_tenant(tenant.name)
        self._doubts += [
            f"no delivery accounts for the file {key}, so it was not searched. Delete it, or load it"
            for key in swept.spared
        ]
        self._store.clear(archive.key(STAGING))
        self._delete_versions([*swept.keys, f"{archive.key(STAGING)}/"])

    def finish(self) -> list[str]:
        """Loads may go on meanwhile. Return what is in doubt."""
        db, entry = self._db, self.entry
        self._delete_versions(self._archive.raw_key(sha256, "") for sha256 in entry.files)
        left = renew_statistics(db, self._sampled())
        self._doubts += [
            f"the planner statistics of the empty table {name} keep old values until it has rows" for name in left
        ]
        with db.transaction():
            journal.record(db, self._tenant, replace(entry, is_finished=True))
            SQL.run(db, "finish", id=entry.id)
        journal.copy_to_archive(db)
        return list(dict.fromkeys(self._doubts))

    def repeat(self, *, is_restored: bool) -> None:
        """For a rebuild. Only a database that was restored from a backup has anything left to remove."""
        self._in_database(computes=is_restored and self.entry.is_finished)
        if is_restored and self.entry.is_finished:
            SQL.run(self._db, "analyze", tables=sql.SQL(", ").join(self._sampled()))
        if self.entry.is_finished:
            SQL.run(self._db, "finish", id=self.entry.id)
        else:
            self._note_unfinished()

    def _sampled(self) -> list[sql.Identifier]:
        tables = self._tables([*self.entry.datasets, *self.entry.derived])
        own = [part for each in tables for part in (each.current, each.history)]
        return [*own, *(sql.Identifier("intakt_ledger", name) for name in _SAMPLED)]

    def _since(self) -> datetime | None:
        """The time from which the journal's entries may need an edit."""
        return None if self.entry.ids else SQL.value(self._db, "first_job", jobs=self.entry.jobs)

    def _in_database(self, *, computes: bool) -> bool:
        """Return False if the plan has grown, and must be carried out once more."""
        db, tenant, entry = self._db, self._tenant, self.entry
        self._remove_rows()  # a job may have written one since a crash
        files.count_skips_anew(db, self._archive, entry)
        messages.remove_from_ledger(db, tenant, entry)
        journal_edits.edit_stored(
            db, tenant, self._since(), messages.journal_edit(entry), messages.journal_marks(entry)
        )
        SQL.run(db, "forget_statements", deliveries=[each.delivery for each in entry.rows])
        if entry.cause == "drop":
            return True
        derived.make_due(db, tenant, entry.derived)
        return not computes or self._compute_derived()

    def _compute_derived(self) -> bool:
        """Only computing shows which source ids have gone. That is then taken back, and they join the plan."""
        db, entry, usage = self._db, self.entry, Usage()
        with db.transaction():
            failures = list(derived.compute_anew(db, self._archive, self._tenant, entry.derived, usage))
            found = {} if failures or entry.is_finished else stable_ids.changes(usage, partial(mask_key.required, db))
            ids = {name: list((dict(own) | dict(entry.ids.get(name, ()))).items()) for name, own in found.items()}
            if all(len(own) == len(entry.ids.get(name, ())) for name, own in ids.items()):
                self._doubts += [*failures, *stable_ids.doubts(usage)]
                return True
            raise psycopg.Rollback
        self.entry = replace(entry, ids=entry.ids | ids)
        return False

    def _remove_rows(self) -> None:
        entry = self.entry
        loaded = [table for table in self._tables(entry.datasets) if not step_of(self._db, table.name)]
        writes = stored.remove(self._db, self._tenant, loaded, entry.rows)
        if entry.writes is not None:
            self.entry = replace(entry, writes=sorted({*entry.writes, *writes}))

    def _note_unfinished(self) -> None:
        SQL.run(self._db, "note", id=self.entry.id, tenant=self._tenant.id, entry=msgspec.to_builtins(self.entry))

    def _delete_versions(self, prefixes: Iterable[str]) -> None:
        self._doubts += filter(None, [self._store.delete_versions(prefixes)])

    def _tables(self, datasets: Iterable[str]) -> list[Table]:
        found = (catalog.find_table(self._db, name) for name in dict.fromkeys(datasets))
        return [table for table in found if table and table.tenant_id in (None, self._tenant.id)]
