"""Journals and carries out changes of a dataset's schema. Those that need the archive are in `refill`."""

from contextlib import ExitStack

from intakt.db.statements import Connection, Statements
from intakt.errors import SchemaError, UsageError
from intakt.intake import feeds, replicas
from intakt.ledger import adoption, catalog, derived, journal, registered, reshape, tables
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.conversion import Conversion
from intakt.ledger.entries import SchemaEntry
from intakt.ledger.exchange import Exchange
from intakt.ledger.write import lock_dataset
from intakt.schema.dataset import Dataset, refuse_if_replica
from intakt.schema.names import is_column_name

SQL = Statements(__file__)


def claim(db: Connection, written: str, *, must_stand: bool = True) -> Table:
    """Lock the dataset for the rest of the transaction."""
    name = catalog.canonical_name(db, written)
    lock_dataset(db, name)
    table = catalog.find_table(db, name, must_stand=must_stand) or catalog.existing_table(db, written)
    if job := SQL.value(db, "unfinished_job", name=name, all=not must_stand):
        raise SchemaError(f"job {job} has yet to write {name} as it is now. Let it finish, or see `intakt jobs`.")
    return table


def rename(db: Connection, table: Table, column: str, new_name: str) -> None:
    old = table.dataset.column_named(column)
    if not is_column_name(new_name):
        raise UsageError(
            f"{new_name!r} cannot name a column. Use lower-case letters, digits and _, not starting with _."
        )
    if new_name in table.dataset.types:
        raise SchemaError(f"{table.name} already has a column {new_name}. Choose another name.")
    _make(db, table, SchemaEntry(dataset=table.name, action="rename", column=old, to=new_name))


def drop(db: Connection, table: Table) -> None:
    if children := catalog.children_of(db, table.name):
        raise SchemaError(f"{table.name} has the children {', '.join(children)}. Drop those first.")
    if feed := table.dataset.replica_of:
        for tenant in tenants_of(db, table.name):
            replicas.start_anew(db, feeds.journalled_feed(db, tenant, feed))
    _make(db, table, SchemaEntry(dataset=table.name, action="drop"))


def register(db: Connection, dataset: Dataset, new_for: Tenant | None = None) -> None:
    """Make the dataset for a tenant, or extend it. Later deliveries take its declaration from here."""
    change = SchemaEntry(
        dataset=dataset.name, action="register", definition=dataset, tenant=new_for.name if new_for else None
    )
    _journal_and_make(db, dataset.name, change, [new_for] if new_for else tenants_of(db, dataset.name))


def release(db: Connection, name: str) -> None:
    """Let later deliveries take its declaration from `intakt.yaml` again."""
    lock_dataset(db, name)
    _make(db, catalog.existing_table(db, name), SchemaEntry(dataset=name, action="release"))


def tenants_of(db: Connection, name: str) -> list[Tenant]:
    return [Tenant(*row) for row in SQL.run(db, "tenants", name=name)]


def repeat(db: Connection, change: SchemaEntry, exchange: Exchange | None = None) -> None:
    """Carry out a journal entry. Each of a dataset's tenants has one, so it may be done already.

    A caller that goes on to write in this transaction gives an `exchange`, and completes it.
    """
    table = catalog.find_table(db, change.dataset, must_stand=False)
    action, dataset = change.action, change.definition
    if table is None and action == "register" and dataset:
        tenant = catalog.tenant_named(db, change.tenant or catalog.DEFAULT_TENANT)
        tables.add_primary_key(db, tables.create(db, dataset, tenant))
    elif table is None and action == "adopt":
        adoption.attach(db, change, catalog.tenant_named(db, catalog.DEFAULT_TENANT))
    elif table is None:
        return
    elif action == "register" and dataset:
        tables.evolve(db, table, dataset)
    elif action == "drop":
        reshape.drop(db, table)
    elif action in ("convert", "tear_down") and not _is_converted(table, change):
        own = Exchange(db)
        with ExitStack() as files:
            Conversion(db, table, change, files).apply(exchange or own, writes_follow=bool(exchange))
        own.complete()
    elif action == "rename" and change.column in table.dataset.types:
        reshape.rename_column(db, table, change.column, change.to)
    registered.keep(db, change.dataset, is_registered={"register": True, "release": False}.get(action))


def refuse_if_derived(db: Connection, table: Table) -> None:
    refuse_if_replica(table.dataset)
    if step := derived.step_of(db, table.name):
        raise derived.written_by_step(table.name, step)


def _is_converted(table: Table, change: SchemaEntry) -> bool:
    has_same_types = table.native_types.keys() <= change.native_types.keys()
    return change.action == "convert" and table.dataset == change.definition and has_same_types


def _make(db: Connection, table: Table, change: SchemaEntry) -> None:
    if change.action != "drop":
        refuse_if_derived(db, table)
    _journal_and_make(db, table.name, change, tenants_of(db, table.name))


def _journal_and_make(db: Connection, name: str, change: SchemaEntry, tenants: list[Tenant]) -> None:
    for tenant in tenants:
        journal.record(db, tenant, change, [name])
        if change.action == "drop" and derived.possible_steps([name]):
            derived.queue_steps(db, tenant)
    repeat(db, change)
