"""The list of tenants and datasets."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from psycopg import sql

from intakt.db.statements import Connection, Statements, names
from intakt.errors import SchemaError
from intakt.schema.batching import BATCH
from intakt.schema.dataset import Dataset
from intakt.schema.names import dataset_name, label
from intakt.schema.spec import FEED
from intakt.schema.types import column_type

SQL = Statements(__file__)
DEFAULT_TENANT = "default"
STAGING = "_intakt_next_"


class Tenant(NamedTuple):
    id: int
    name: str


@dataclass(frozen=True)
class Table:
    """A dataset, and where it lies."""

    id: int
    dataset: Dataset
    schema_name: str
    table_name: str
    tenant_id: int | None
    """None if it is shared."""
    native_types: dict[str, str] = field(default_factory=dict)
    """Those types of an adopted table that Intakt has no name for, such as varchar(20) or an enum."""
    is_adopting: bool = False
    """Whether its rows are those that it had before it was a dataset, and still await their first write."""

    def __post_init__(self) -> None:
        if self.dataset.replica_of:  # its definition has them, and so the journal does
            object.__setattr__(self, "native_types", {c.name: c.native for c in self.dataset.columns if c.native})

    @property
    def name(self) -> str:
        return self.dataset.name

    @property
    def current(self) -> sql.Identifier:
        return sql.Identifier(self.schema_name, self.table_name)

    @property
    def history(self) -> sql.Identifier:
        return sql.Identifier("intakt_history", self.name)

    @property
    def at(self) -> sql.Identifier:
        return sql.Identifier("intakt_at", self.name)

    @property
    def changes(self) -> sql.Identifier:
        return sql.Identifier("intakt_changes", self.name)

    @property
    def shared(self) -> bool:
        return self.tenant_id is None

    @property
    def retires(self) -> bool:
        return self.dataset.spec.on_remove == "retire"

    @property
    def identity(self) -> list[str]:
        """The columns that tell one record from another."""
        keyless = ["_series", "_position"] if self.dataset.spec.mode == "append" else ["_hash"]
        return ["_tenant"] * self.shared + list(self.dataset.key or [*keyless, "_occurrence"])

    @property
    def own_columns(self) -> dict[str, str]:
        """Intakt's columns, with their types."""
        optional = {
            "_tenant": ("text", self.shared),
            FEED: ("text", FEED in self.dataset.key),
            "_series": ("bigint", "_series" in self.identity),
            "_occurrence": ("integer", not self.dataset.key),
            "_retired": ("boolean", self.retires),
            BATCH: ("text", self.dataset.spec.batched),
        }
        always = {"_write_id": "bigint", "_delivery": "bigint", "_position": "bigint", "_hash": "bytea"}
        return always | {name: type_ for name, (type_, needed) in optional.items() if needed}

    @property
    def columns(self) -> list[str]:
        return [*self.dataset.types, *self.own_columns]

    @property
    def sql_types(self) -> dict[str, str]:
        """Of all its columns, as the tables have them."""
        types = {**self.dataset.types, **self.own_columns}
        return {name: self.native_types.get(name) or column_type(type_) for name, type_ in types.items()}

    def rows_of(self, tenant: Tenant) -> sql.Composable:
        """The condition that a row is this tenant's."""
        return sql.SQL("_tenant = {}").format(sql.Literal(tenant.name)) if self.shared else sql.SQL("true")

    def seal(self, alias: str, until: sql.Composable) -> sql.Composed:
        """A checksum of a revision as it enters the history. Columns added later, being NULL, leave it as it is."""
        return SQL.compose("seal", text=self._sealed_text(alias, until))

    def is_sealed(self, alias: str) -> sql.Composed:
        """The condition that a revision in the history is as its checksum says."""
        stored, until = sql.Identifier(alias, "_seal"), sql.Identifier(alias, "_until_id")
        return SQL.compose(
            "is_sealed", stored=stored, seal=self.seal(alias, until), text=self._sealed_text(alias, until)
        )

    def _sealed_text(self, alias: str, until: sql.Composable) -> sql.Composed:
        values = names([*(name for name in self.own_columns if name != BATCH), *self.dataset.types], alias)
        batch = sql.Identifier(alias, BATCH) if self.dataset.spec.batched else sql.NULL
        return SQL.compose("sealed_text", until=until, values=values, batch=batch)

    def unclosed(self, alias: str, tenant: Tenant, write_id: int) -> sql.Composable:
        """The condition that a record lies in no batch that an earlier write closed."""
        if not self.dataset.spec.batched:
            return sql.SQL("true")
        facts = {"dataset": abs(self.id), "tenant": tenant.id, "write_id": write_id}
        literals = {name: sql.Literal(value) for name, value in facts.items()}
        return SQL.compose("unclosed", batch=sql.Identifier(alias, BATCH), **literals)

    def latest_first(self, stage: sql.Identifier) -> list[sql.Composable]:
        """What orders the staged rows of one key, where batches put a delivery in time order."""
        time = self.dataset.spec.batch_id_field
        if not time or not self.dataset.spec.round_batch_id_field or time in self.dataset.key:
            return []
        return [SQL.compose("latest_first", time=sql.Identifier(time), identity=names(self.identity), stage=stage)]


class ScratchTable(Table):
    """A dataset's stand-in for the length of a transaction. It is never partitioned."""

    @property
    def current(self) -> sql.Identifier:
        return sql.Identifier("pg_temp", self.table_name)

    @property
    def history(self) -> sql.Identifier:
        return sql.Identifier("pg_temp", f"{self.table_name}_history")

    @property
    def removed_versions(self) -> sql.Identifier:
        return sql.Identifier("pg_temp", f"{self.table_name}_removed")


class WorkingCopy(Table):
    """A copy that no other session sees, so that no reader waits while it changes.

    While it exists, the catalog gives it to this transaction for the dataset.
    """


class StagedTable(WorkingCopy):
    """The copy that an exchange puts in the dataset's place. Its tables have their own names, in other schemas."""

    @property
    def schemas(self) -> list[str]:
        """That of the table, and that of its history and partitions."""
        return [f"{STAGING}{self.id}", f"{STAGING}{self.id}_history"]

    @property
    def current(self) -> sql.Identifier:
        return sql.Identifier(self.schemas[0], self.table_name)

    @property
    def history(self) -> sql.Identifier:
        return sql.Identifier(self.schemas[1], self.name)

    @property
    def at(self) -> sql.Identifier:
        return sql.Identifier(self.schemas[1], "_at")


class PreviewTable(WorkingCopy):
    """The copy on which a preview changes columns. It is never partitioned."""

    @property
    def current(self) -> sql.Identifier:
        return sql.Identifier("pg_temp", f"_preview_{self.id}")

    @property
    def history(self) -> sql.Identifier:
        return sql.Identifier("pg_temp", f"_preview_{self.id}_history")

    @property
    def at(self) -> sql.Identifier:
        return sql.Identifier("pg_temp", f"_preview_{self.id}_at")


def tenant_named(db: Connection, name: str) -> Tenant:
    """Find the tenant, or make it."""
    label("tenant", name)
    if SQL.value(db, "find_tenant", name=name) is None:
        SQL.run(db, "add_tenant", name=name)
    return Tenant(SQL.value(db, "find_tenant", name=name), name)


def canonical_name(db: Connection, written: str) -> str:
    """`sites` and `public.sites` are one dataset."""
    name = dataset_name(written)
    return str(SQL.value(db, "canonical_name", name=name))


def find_table(db: Connection, name: str, *, must_stand: bool = True) -> Table | None:
    row = SQL.run(db, "find_dataset", name=name).fetchone()
    if row and must_stand and not row[-1]:
        raise SchemaError(
            f"the table of dataset {name} was dropped, renamed or replaced outside Intakt. "
            f"Put it back, or forget the dataset with `intakt schema {name} --drop`."
        )
    if row is None:
        return None
    kind = PreviewTable if row[-3] else StagedTable if row[-2] else Table
    return kind(row[0], msgspec.convert(row[1], Dataset), *row[2:7])


def existing_table(db: Connection, written: str) -> Table:
    if table := find_table(db, canonical_name(db, written)):
        return table
    known = ", ".join(dataset_names(db))
    raise SchemaError(
        f"there is no dataset {written}. " + (f"Choose from: {known}." if known else "Load a file first.")
    )


def children_of(db: Connection, name: str) -> list[str]:
    """At every depth."""
    return [child for (child,) in SQL.run(db, "children", name=name)]


def dataset_names(db: Connection) -> list[str]:
    return [name for (name,) in SQL.run(db, "dataset_names")]


def add_table(
    db: Connection,
    dataset: Dataset,
    tenant: Tenant,
    place: tuple[str, str] | None = None,
    native_types: dict[str, str] | None = None,
    *,
    is_adopting: bool = False,
) -> Table:
    """`place` is the schema and the name of its table, where the dataset's name does not give them."""
    schema_name, table_name = place or dataset.name.rpartition(".")[::2]
    schema_name = schema_name or SQL.value(db, "default_schema")
    if schema_name is None:
        raise SchemaError(f"the database role has no default schema. Name one: --into raw.{table_name}")
    if not is_adopting and SQL.value(db, "relation_exists", schema_name=schema_name, table_name=table_name):
        raise SchemaError(
            f"{schema_name}.{table_name} already exists and is not a dataset, so Intakt will not touch it. "
            f"Choose another name, or take it over with `intakt adopt {dataset.name}`."
        )
    facts: dict[str, Any] = {"schema_name": schema_name, "table_name": table_name, "is_adopting": is_adopting}
    facts |= {"tenant_id": None if dataset.spec.shared else tenant.id, "native_types": native_types or {}}
    id_ = SQL.value(db, "add_dataset", name=dataset.name, definition=msgspec.to_builtins(dataset), **facts)
    return Table(id_, dataset, **facts)


def save_definition(db: Connection, table: Table) -> None:
    SQL.run(
        db, "save_definition", id=table.id, definition=msgspec.to_builtins(table.dataset), native=table.native_types
    )


def record_count(db: Connection, table: Table, tenant: Tenant) -> int:
    return int(SQL.value(db, "record_count", dataset=table.id, tenant=tenant.id) or 0)
