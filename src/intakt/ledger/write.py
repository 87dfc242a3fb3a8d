"""The one way in which datasets change.

A write locks each of its datasets for its tenant, then draws the id that its rows carry, and takes its public number
last, from a counter that stays locked until the commit. So a read at a number that anyone has seen never changes.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial

import psycopg
from msgspec.structs import replace
from psycopg.types.json import Json

from intakt.db.statements import Connection, Statements
from intakt.errors import IntaktError, SchemaError
from intakt.ledger import catalog, derived, edits, guard, journal, pairing, tables, tenant_lock
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.change import Change
from intakt.ledger.counts import Counts
from intakt.ledger.entries import DatasetChange, WriteEntry, WriteStamp
from intakt.ledger.scope import Scope
from intakt.ledger.sender import Sender
from intakt.schema.dataset import Dataset

SQL = Statements(__file__)
CLEAN_UP_SECONDS = 2

Shape = Callable[[Dataset | None], Dataset]
"""Gives the dataset as the write needs it, from how it stands. It may be called more than once."""


def fixed_shape(dataset: Dataset, stored: Dataset | None) -> Dataset:
    return dataset


def recorded_shapes(entry: WriteEntry) -> dict[str, Shape]:
    return {name: partial(fixed_shape, change.definition) for name, change in entry.datasets.items()}


class ColumnsNeededError(Exception):
    """The columns must first change. That shuts readers out, so it gets a short transaction of its own."""


class Write:
    def __init__(
        self,
        db: Connection,
        sender: Sender,
        tenant: Tenant,
        shapes: Mapping[str, Shape],
        recorded: WriteStamp | None,
        step: str | None,
        defers_columns: bool,
        is_preview: bool,
    ) -> None:
        self._db, self._sender, self._tenant, self._recorded = db, sender, tenant, recorded
        self._step, self._is_edit, self._defers_columns = step, False, defers_columns
        self.created: set[str] = set()
        self._reshaped: set[str] = set()
        self._changes: dict[str, Change] = {}
        self.sealed, self.is_preview = False, is_preview
        self.number: int | None = None
        self.changed_batches = False
        """Opening or closing a batch takes a number, though no record changes."""
        # One order of locks for every writer, so that none waits for another in a circle.
        self.tables = self._claim_as_they_are(shapes) or {
            name: self._claim(name, shapes[name]) for name in sorted(shapes)
        }
        self._stored = self._check_writer()
        self.id: int = recorded.id if recorded else SQL.value(db, "next_id")

    def change(self, dataset: str, scope: Scope | None = None, expected_rows: int = 0) -> Change:
        """Start the write's one change to a dataset. Add records to it, then apply it."""
        if dataset in self._changes:
            raise IntaktError(f"a write changes {dataset} once; add all of its records to one change.")
        self._sender.wait()
        self._is_edit |= edits.is_own(scope.feed if scope else None)
        self._changes[dataset] = Change(
            self._db,
            self._sender,
            self.tables[dataset],
            self._tenant,
            self.id,
            scope or Scope(),
            expected_rows=expected_rows,
            stored=self._stored[dataset],
            is_new=dataset in self.created,
        )
        return self._changes[dataset]

    def note_reshaped(self, dataset: str) -> None:
        """A change of schema takes a number, though no record changes."""
        self._reshaped.add(dataset)

    def changing(self) -> AbstractContextManager[object]:
        """Wraps the changes. A recorded write that changed nothing must not do so now, under a newer parser."""
        if self._recorded and self._recorded.number is None:
            return self._undone()
        return nullcontext()

    @contextmanager
    def _undone(self) -> Iterator[None]:
        with self._db.transaction():
            try:
                yield
            finally:
                self._sender.wait()
            if self._changed:
                raise psycopg.Rollback

    @property
    def changes_anything(self) -> bool:
        if self._recorded:
            return self._recorded.number is not None
        return bool(self._changed) or self.changed_batches

    @property
    def counts(self) -> dict[str, Counts]:
        return {name: change.counts for name, change in self._changes.items()}

    @property
    def _changed(self) -> set[str]:
        return self._reshaped | {name for name, c in self.counts.items() if c.new or c.changed or c.removed}

    def seal(self, entry: WriteEntry) -> int | None:
        """Number the write if it changed anything, and put its entry in the journal.

        Other writers wait from here until the commit, so do nothing slow afterwards. A preview takes no number.
        """
        if unapplied := [name for name in self.tables if name not in self._changes or not self._changes[name].applied]:
            raise IntaktError(f"the write claimed {', '.join(unapplied)} and applied no change to it.")
        number = committed_at = None
        kind, origin = "app_edit" if self._is_edit else entry.write.kind, entry.write.origin
        if self.changes_anything and not self.is_preview:
            # A step's job goes on to the steps that follow, and a rebuild has their writes in its journal.
            if (
                self._changed
                and self._step in (None, derived.PIPELINES)
                and not self._recorded
                and derived.possible_steps(self._changed)
            ):
                derived.queue_steps(self._db, self._tenant)
            changes = [
                {"dataset_id": change.table.id, "records": change.records_after, **vars(change.counts)}
                for change in self._changes.values()
            ]
            number, committed_at = SQL.run(
                self._db,
                "number",
                kind=kind,
                origin=origin,
                number=self._recorded and self._recorded.number,
                time=self._recorded and self._recorded.committed_at,
                id=self.id,
                tenant=self._tenant.id,
                changes=Json(changes),
            ).fetchall()[0]
        stamp = WriteStamp(id=self.id, number=number, committed_at=committed_at, kind=kind, origin=origin)
        described = {name: DatasetChange(c.table.dataset, c.counts, c.digest) for name, c in self._changes.items()}
        journal.record(self._db, self._tenant, replace(entry, write=stamp, datasets=described), self.tables)
        self.sealed, self.number = True, number
        return number

    def _claim_as_they_are(self, shapes: Mapping[str, Shape]) -> dict[str, Table] | None:
        """Most writes reshape nothing, and take all their locks in one statement."""
        with self._db.transaction():
            SQL.run(self._db, "share_datasets", names=sorted(shapes), tenant=self._tenant.id)
            found = {}
            for name in sorted(shapes):
                table = self._look_up(name)
                if not table or shapes[name](table.dataset) != table.dataset:
                    raise psycopg.Rollback
                found[name] = table
            return found
        return None

    def _check_writer(self) -> dict[str, int]:
        """Return how many records the tenant has in each dataset."""
        if self._step and self.created:
            SQL.run(self._db, "give_to_step", names=list(self.created), step=self._step)
        rows = SQL.run(self._db, "standing", names=list(self.tables), tenant=self._tenant.id).fetchall()
        for name, step, _ in rows:
            if step and step != self._step:
                raise derived.written_by_step(name, step)
            if self._step and not step:
                raise SchemaError(f"{name} takes loads, so no step may write it. Drop it, or give the step another.")
        return {name: records for name, _, records in rows}

    def _claim(self, name: str, shape: Shape) -> Table:
        """Tenants write a dataset side by side, but one that reshapes it has it alone."""
        with self._db.transaction():
            SQL.run(self._db, "share_dataset", name=name)
            table = self._look_up(name)
            if table and shape(table.dataset) == table.dataset:
                SQL.run(self._db, "lock_tenant", name=name, tenant=self._tenant.id)
                return table
            # Let go first: two writers that both waited to raise a shared lock would wait for ever.
            raise psycopg.Rollback
        lock_dataset(self._db, name)
        table = self._look_up(name)
        wanted = shape(table.dataset if table else None)
        if table is None or (wanted.types, wanted.spec.batched) != (table.dataset.types, table.dataset.spec.batched):
            self._reshaped.add(name)
        if table is None:
            self.created.add(name)
            return tables.create(self._db, wanted, self._tenant)
        if tables.keeps_columns(table, wanted) and not tables.has_columns_for(self._db, table, wanted):
            if self.is_preview:
                table = tables.copy_for_preview(self._db, table)
            elif self._defers_columns:
                raise ColumnsNeededError
        return tables.evolve(self._db, table, wanted)

    def _look_up(self, name: str) -> Table | None:
        table = catalog.find_table(self._db, name)
        if table and table.tenant_id not in (None, self._tenant.id):
            raise SchemaError(
                f"{name} belongs to one tenant, and that is not {self._tenant.name}. Load into another dataset: "
                "one that is first loaded with --tenant, or declared `shared: true`, takes every tenant."
            )
        if table:
            guard.check(self._db, table)
        return table and tables.with_pinned_columns(self._db, table)


@contextmanager
def columns_added(db: Connection, shapes: Mapping[str, Shape]) -> Iterator[None]:
    """Add the new columns ahead of a write, and take them away again if it fails. They are empty until it commits."""
    try:
        for name, shape in shapes.items():
            with db.transaction():
                lock_dataset(db, name)
                if table := catalog.find_table(db, name):
                    table = tables.with_pinned_columns(db, table)
                    if tables.keeps_columns(table, wanted := shape(table.dataset)):
                        tables.fit_columns(db, table, wanted)
        yield
    except BaseException:
        for name in shapes:
            # Otherwise the next change of the dataset's columns does it.
            with suppress(psycopg.Error, IntaktError), db.transaction():
                lock_dataset(db, name)
                if table := catalog.find_table(db, name):
                    tables.fit_columns(db, table, table.dataset, CLEAN_UP_SECONDS)
        raise


def lock_dataset(db: Connection, name: str) -> None:
    """Keep every other writer out until the transaction ends."""
    pairing.require(db)
    SQL.run(db, "lock_dataset", name=name)


@contextmanager
def writing(
    db: Connection,
    tenant: Tenant,
    shapes: Mapping[str, Shape],
    recorded: WriteStamp | None = None,
    *,
    step: str | None = None,
    defers_columns: bool = False,
    is_preview: bool = False,
) -> Iterator[Write]:
    """A transaction in which these datasets can change. It commits only if the write was sealed."""
    with db.transaction(), Sender(db) as sender:
        tenant_lock.enter_write(db, tenant)
        guard.admit(db)
        write = Write(db, sender, tenant, shapes, recorded, step, defers_columns, is_preview)
        yield write
        if not write.sealed:
            raise IntaktError("a write ended without being sealed, so none of it was kept.")
