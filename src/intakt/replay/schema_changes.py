"""Mends a dataset's schema. A new type or key is filled from the archive, so no value passes through the old one."""

from msgspec.structs import replace

from intakt.archive.archive import Archive
from intakt.archive.store import Store
from intakt.db.statements import Connection, Statements
from intakt.errors import SchemaError, UsageError
from intakt.intake.instructions import Instructions, Target
from intakt.ledger import catalog, derived, journal, registered, reshape, tables
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.entries import SchemaEntry
from intakt.ledger.producer import commit
from intakt.ledger.write import lock_dataset
from intakt.parse.contributions import Contributions
from intakt.queue.outcome import Outcome
from intakt.replay.amend import Amendment
from intakt.replay.reread import Rereading
from intakt.schema.dataset import Dataset, effective_spec
from intakt.schema.names import is_column_name
from intakt.schema.spec import FEED, Mode, checked
from intakt.schema.types import column_type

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


def with_type(dataset: Dataset, written: str, type_: str) -> Dataset:
    name, type_ = dataset.column_named(written), column_type(type_)
    if name == dataset.month:
        raise SchemaError(f"{dataset.name} is partitioned by {name}, whose type cannot change. Drop it and load again.")
    spec = replace(dataset.spec, columns={**dataset.spec.columns, name: replace(dataset.declared(name), type=type_)})
    columns = tuple(replace(c, type=type_, settled=True) if c.name == name else c for c in dataset.columns)
    return replace(dataset, spec=checked(dataset.name, spec), columns=columns)


def with_key(dataset: Dataset, written: tuple[str, ...], mode: Mode | None) -> Dataset:
    key = tuple(name if name == FEED else dataset.column_named(name) for name in written)
    mode = mode or ("snapshot" if dataset.spec.mode == "snapshot" else "upsert" if key else "append")
    spec = checked(dataset.name, replace(dataset.spec, key=key, mode=mode))
    return replace(dataset, spec=effective_spec(dataset.name, None, spec, tenant_named=False))


def refill(db: Connection, store: Store, table: Table, dataset: Dataset, *, numbered: bool) -> list[Outcome]:
    """Give the dataset this definition, and each tenant's records anew in one write. Its history is given up."""
    assert dataset.spec.mode
    wanted = Instructions(targets={table.name: Target(table.name, dataset.spec, dataset.spec.mode)})
    new_mode, outcomes = dataset.spec.mode != table.dataset.spec.mode, []
    for tenant in _make(db, table, SchemaEntry(dataset=table.name, action="tear_down", definition=dataset)):
        contributions = Contributions(db, tenant, [table.name])
        deliveries = {id_ for contribution in contributions for id_ in contribution.readings}
        archive = Archive(store, tenant.name)
        rereading = Rereading(db, archive, tenant, deliveries, wanted, same_choices=True, new_mode=new_mode)
        outcomes.append(
            commit(db, tenant, Amendment(db, archive, tenant, "schema", None, rereading), numbered=numbered)
        )
    return outcomes


def repeat(db: Connection, change: SchemaEntry) -> None:
    """Carry out a journal entry. Each of a dataset's tenants has one, so it may be done already."""
    table = catalog.find_table(db, change.dataset, must_stand=False)
    action, dataset = change.action, change.definition
    if table is None and action == "register" and dataset:
        tenant = catalog.tenant_named(db, change.tenant or catalog.DEFAULT_TENANT)
        tables.add_primary_key(db, tables.create(db, dataset, tenant))
    elif table is None:
        return
    elif action == "register" and dataset:
        tables.evolve(db, table, dataset)
    elif action == "drop":
        reshape.drop(db, table)
    elif action == "tear_down" and dataset:
        reshape.tear_down(db, table, dataset)
    elif action == "rename" and change.column in table.dataset.types:
        reshape.rename_column(db, table, change.column, change.to)
    registered.keep(db, change.dataset, is_registered={"register": True, "release": False}.get(action))


def _make(db: Connection, table: Table, change: SchemaEntry) -> list[Tenant]:
    if change.action != "drop" and (step := derived.step_of(db, table.name)):
        raise derived.written_by_step(table.name, step)
    tenants = tenants_of(db, table.name)
    _journal_and_make(db, table.name, change, tenants)
    return tenants


def _journal_and_make(db: Connection, name: str, change: SchemaEntry, tenants: list[Tenant]) -> None:
    for tenant in tenants:
        journal.record(db, tenant, change, [name])
        if change.action in ("drop", "tear_down") and derived.possible_steps([name]):
            derived.queue_steps(db, tenant)
    repeat(db, change)
