"""Gives a running system a dataset's declaration, at the least cost to what is stored."""

from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace
from psycopg import sql

from intakt import registry
from intakt.adapters.base import Adapter
from intakt.archive.store import Store
from intakt.db.statements import Connection, Statements, names
from intakt.errors import SchemaError
from intakt.ledger import catalog, derived, tables
from intakt.ledger.catalog import Table
from intakt.ledger.write import lock_dataset
from intakt.parse.contributions import Contributions
from intakt.replay import schema_changes
from intakt.schema.dataset import Dataset, StoredColumn, effective_spec
from intakt.schema.memory import Memory
from intakt.schema.options import Options
from intakt.schema.plan import Planner
from intakt.schema.profile import DatasetProfile
from intakt.schema.spec import FEED, DatasetSpec

SQL = Statements(__file__)
Effect = Literal["created", "applied", "refilled", "emptied"]


@dataclass(frozen=True, kw_only=True)
class Account:
    """What a teardown destroys."""

    causes: list[str]
    records: int
    revisions: int
    refilled: bool
    """Whether the records are read anew from the archive. Otherwise the dataset starts empty."""


class TeardownError(SchemaError):
    def __init__(self, dataset: str, account: Account) -> None:
        after = "be read anew from the archive" if account.refilled else "be deleted, and could be loaded again"
        super().__init__(
            f"{dataset} would be torn down: {'; '.join(account.causes)}. "
            f"Its {account.records:,} records would {after}. "
            f"Its {account.revisions:,} earlier revisions, and all reads at earlier writes, would be lost. "
            "If a person accepts that, send it again with `teardown_acknowledged: true`."
        )
        self.account = account


@dataclass
class _Reshaping:
    dataset: Dataset
    causes: list[str] = field(default_factory=list)


def register(
    db: Connection, store: Store, name: str, declared: DatasetSpec, tenant: str | None, *, acknowledged: bool
) -> Effect:
    """Call it in a transaction. `tenant` is whose a new dataset is, unless it is shared."""
    lock_dataset(db, name)
    if (table := catalog.find_table(db, name)) is None:
        _create(db, name, declared, tenant)
        return "created"
    _refuse_if_spoken_for(db, table)
    table = tables.with_pinned_columns(db, table)
    reshaping = _reshaping(db, table, declared)
    if reshaping and not reshaping.causes:
        schema_changes.register(db, _declared_over(name, declared, table.dataset))
        return "applied"

    # Worked out first, so that nobody is asked to accept a teardown for a declaration that cannot work.
    fresh = declared if reshaping else replace(declared, **_inherited(declared, table.dataset.spec))
    wanted = _declared_over(name, fresh, reshaping.dataset if reshaping else None)
    if not acknowledged:
        raise TeardownError(name, _account(db, table, reshaping))
    table = schema_changes.claim(db, name)
    if reshaping:
        schema_changes.refill(db, store, table, wanted, numbered=True)
        schema_changes.register(db, catalog.existing_table(db, name).dataset)
        return "refilled"
    schema_changes.drop(db, table)
    _create(db, name, fresh, tenant or SQL.value(db, "tenant_name", id=table.tenant_id))
    return "emptied"


def _create(db: Connection, name: str, declared: DatasetSpec, tenant: str | None) -> None:
    dataset = _declared_over(name, declared, None)
    owner = catalog.DEFAULT_TENANT if dataset.spec.shared or tenant is None else tenant
    schema_changes.register(db, dataset, catalog.tenant_named(db, owner))


def _declared_over(name: str, declared: DatasetSpec, stored: Dataset | None) -> Dataset:
    """As a delivery with no fields would leave it."""
    spec = effective_spec(name, stored, declared, tenant_named=False)
    return Planner(name, spec, DatasetProfile(), Options(), Memory()).plan(stored).dataset


def _inherited(declared: DatasetSpec, stored: DatasetSpec) -> dict[str, object]:
    parts = ["key", "version", "shared", "on_remove", "partition", *["mode"] * (declared.key is None)]
    return {part: getattr(stored, part) for part in parts if getattr(declared, part) is None}


def _reshaping(db: Connection, table: Table, declared: DatasetSpec) -> _Reshaping | None:
    """What must change for the declaration to fit. None if that is something which is fixed when a dataset is made."""
    stored = table.dataset
    added = (StoredColumn(name, "text", settled=False) for name in declared.columns if not stored.has_column(name))
    change = _Reshaping(replace(stored, columns=(*stored.columns, *added)))
    _change_key(db, table, declared, change)
    try:
        for column in stored.columns:
            type_ = declared.columns[column.name].type if column.name in declared.columns else None
            if type_ and column.settled and type_ != column.type:
                change.causes.append(f"{column.name} would be {type_}, not {column.type}")
                change.dataset = schema_changes.with_type(change.dataset, column.name, type_)
        effective_spec(table.name, change.dataset, declared, tenant_named=False)
    except SchemaError:
        return None
    if (limit := declared.record_len) and limit < (stored.spec.record_len or limit + 1):
        widths = sql.SQL(" + ").join(SQL.compose("width", column=sql.Identifier(name)) for name in stored.types)
        if stored.types and (wider := SQL.value(db, "wider", table=table.current, widths=widths, limit=limit)):
            change.causes.append(f"{wider:,} records are wider than {limit:,} bytes as stored, and may become skips")
    return change


def _change_key(db: Connection, table: Table, declared: DatasetSpec, change: _Reshaping) -> None:
    stored, written = table.dataset, table.dataset.key if declared.key is None else declared.key
    key = tuple(name if name == FEED else change.dataset.column_named(name) for name in written)
    if sorted(key) != sorted(stored.key):
        cause = f"its key would be ({', '.join(key)}), not ({', '.join(stored.key)})"
        if key and set(key) <= set(table.columns):
            merged = SQL.value(db, "merged", table=table.current, key=names(["_tenant"] * table.shared + list(key)))
            cause += f", and {merged:,} records would give way to another with the same key" * bool(merged)
    elif not key and declared.mode not in (None, stored.spec.mode):
        cause = f"with no key, {declared.mode} mode tells records apart in another way"
    else:
        return
    change.causes.append(cause)
    change.dataset = schema_changes.with_key(change.dataset, key, declared.mode)


def _account(db: Connection, table: Table, reshaping: _Reshaping | None) -> Account:
    fixed = "sharing, `on_remove`, partitions and batch ids are fixed when a dataset is made"
    records, revisions = SQL.run(db, "stored", current=table.current, history=table.history).fetchall()[0]
    causes = reshaping.causes if reshaping else [fixed]
    return Account(causes=causes, records=records, revisions=revisions, refilled=reshaping is not None)


def _refuse_if_spoken_for(db: Connection, table: Table) -> None:
    if step := derived.step_of(db, table.name):
        raise derived.written_by_step(table.name, step)
    for tenant in schema_changes.tenants_of(db, table.name)[-1:]:
        if contribution := Contributions(db, tenant, [table.name]).latest():
            how = contribution.instructions
            adapter: Adapter = registry.create("adapter", how.adapter)
            specs = adapter.datasets(how.into, how.options)
            if any(specs.get(name) for name, target in how.targets.items() if target.dataset == table.name):
                raise SchemaError(f"{table.name} is declared by the adapter {how.adapter}. Change it there.")
