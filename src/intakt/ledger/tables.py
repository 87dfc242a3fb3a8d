"""Makes and extends a dataset's table, its history and its read-at-a-write function."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from msgspec.structs import replace as replace_fields
from psycopg import sql

from intakt.db.locks import lock_out_readers
from intakt.db.statements import Connection, Statements, names
from intakt.errors import SchemaError
from intakt.ledger import catalog, guard, partitions
from intakt.ledger.catalog import ScratchTable, Table, Tenant
from intakt.ledger.readers import grant_to_readers
from intakt.schema.dataset import Dataset, StoredColumn
from intakt.schema.types import column_type

SQL = Statements(__file__)


def create(db: Connection, dataset: Dataset, tenant: Tenant) -> Table:
    """The table comes without its primary key, which is quicker to build once the first records are in."""
    table = catalog.add_table(db, dataset, tenant)
    if not SQL.value(db, "schema_exists", name=table.schema_name):
        SQL.run(db, "lock_schema_name", name=table.schema_name)
        SQL.run(db, "create_schema", schema=sql.Identifier(table.schema_name))
    _create_tables(db, table, partitions.partition_clause(table))
    partitions.create_fixed(db, table)
    define_read_at(db, table)
    guard.put(db, table)
    grant_to_readers(db, table)
    return table


def create_scratch(db: Connection, table: Table) -> ScratchTable:
    """An empty stand-in for the dataset. Drop it with `drop_scratch`."""
    dataset = replace_fields(table.dataset, spec=replace_fields(table.dataset.spec, partition=None))
    # A replay inside a replay needs a stand-in of its own.
    name = f"{table.table_name}_" if isinstance(table, ScratchTable) else f"_replay_{table.id}"
    scratch = ScratchTable(-abs(table.id), dataset, "pg_temp", name, table.tenant_id)
    _create_tables(db, scratch, sql.SQL(""))
    add_primary_key(db, scratch)
    return scratch


def drop_scratch(db: Connection, scratch: ScratchTable) -> None:
    SQL.run(db, "drop_tables", current=scratch.current, history=scratch.history, removed=scratch.removed_versions)


def _create_tables(db: Connection, table: Table, layout: sql.Composable) -> None:
    SQL.run(db, "create_table", current=table.current, columns=_definitions(table), layout=layout)
    create_history(db, table)


def create_history(db: Connection, table: Table) -> None:
    SQL.run(db, "create_history", history=table.history, columns=_definitions(table), identity=names(table.identity))


def add_primary_key(db: Connection, table: Table) -> None:
    # PostgreSQL wants the partition column in the key; the lock on the dataset keeps a record in one month.
    key = dict.fromkeys(filter(None, [*table.identity, table.dataset.month]))
    SQL.run(db, "add_primary_key", current=table.current, key=names(key))
    if not isinstance(table, ScratchTable):
        SQL.run(db, "index_writes", name=table.name)


@contextmanager
def identified_by_values(db: Connection, table: Table) -> Iterator[None]:
    """Lets rows be deleted from a new table that has no primary key yet, although a publication covers it."""
    parts = [sql.Identifier(*row) for row in SQL.run(db, "leaves", table=table.current.as_string(db))]
    for part in parts:
        SQL.run(db, "identify_by_values", table=part)
    yield
    for part in parts:
        SQL.run(db, "identify_by_key", table=part)


def with_pinned_columns(db: Connection, table: Table) -> Table:
    """A column that has never held a value may still take a type, unless something of the user's rests on it."""
    if all(column.settled for column in table.dataset.columns):
        return table
    pinned = {
        name
        for (name,) in SQL.run(
            db, "depended_on", relations=[each.as_string(db) for each in (table.current, table.at, table.changes)]
        )
    }
    columns = tuple(replace_fields(c, settled=c.settled or c.name in pinned) for c in table.dataset.columns)
    return replace(table, dataset=replace_fields(table.dataset, columns=columns))


def evolve(db: Connection, table: Table, dataset: Dataset) -> Table:
    """Add the new columns, and give empty ones their first type."""
    before, evolved = list(table.dataset.types), replace(table, dataset=dataset)
    if list(dataset.types)[: len(before)] != before:
        raise SchemaError(f"a write cannot drop or reorder the columns of {table.name}.")
    catalog.save_definition(db, evolved)
    fit_columns(db, table, dataset)
    return evolved


def has_columns_for(db: Connection, table: Table, dataset: Dataset) -> bool:
    """Whether the tables have exactly these columns, which they may get before the catalog does."""
    wanted = replace(table, dataset=dataset)
    types = {name: column_type(type_) for name, type_ in {**dataset.types, **wanted.own_columns}.items()}
    return _physical_columns(db, table) == types


def fit_columns(db: Connection, table: Table, dataset: Dataset, patience: float | None = None) -> None:
    """Give the tables this dataset's columns. One that the catalog lacks is from a write that failed, and is empty."""
    if has_columns_for(db, table, dataset):
        return
    wanted, present = replace(table, dataset=dataset), _physical_columns(db, table)
    types = {**dataset.types, **wanted.own_columns}
    lock_out_readers(db, [table.current, table.history], patience)
    with guard.lifted(db, wanted):
        for name in present.keys() - types.keys():
            _alter(db, table, "drop_column", StoredColumn(name, "text"))
        _alter_columns(db, table, present, types)
        define_read_at(db, wanted)


def _physical_columns(db: Connection, table: Table) -> dict[str, str]:
    return {name: column_type(type_) for name, type_ in SQL.run(db, "attributes", type=table.at.as_string(db))}


def _alter_columns(db: Connection, table: Table, present: dict[str, str], types: dict[str, str]) -> None:
    settled = {column.name for column in table.dataset.columns if column.settled}
    for column in (StoredColumn(*each) for each in types.items()):
        if column.name not in present:
            _alter(db, table, "add_column", column)
        elif column_type(column.type) != present[column.name]:
            if column.name in settled:
                raise SchemaError(f"a write cannot change the type of {table.name}.{column.name}.")
            # Changing a type rewrites the table, which an open snapshot would then see empty.
            _alter(db, table, "renew_column" if SQL.value(db, "has_rows", current=table.current) else "retype", column)


def define_read_at(db: Connection, table: Table) -> None:
    """The function has a row type of its own, so that a column which a user adds to the table cannot break it."""
    wanted = {**table.dataset.types, **table.own_columns}
    at, present = table.at, dict(SQL.run(db, "attributes", type=table.at.as_string(db)).fetchall())
    if not present:
        SQL.run(db, "create_row_type", at=at)
    for name in [*present, *(name for name in wanted if name not in present)]:
        type_ = wanted.get(name) and column_type(wanted[name])
        if type_ != (present.get(name) and column_type(present[name])):
            change = "add_attribute" if name not in present else "alter_attribute" if type_ else "drop_attribute"
            SQL.run(db, change, at=at, column=sql.Identifier(name), type=sql.SQL(type_ or ""))
    columns = [name for name in {**present, **wanted} if name in wanted]
    body = SQL.compose(
        "shared_rows_at" if table.shared else "rows_at",
        r_columns=names(columns, "r"),
        columns=names(columns),
        current=table.current,
        history=table.history,
        dataset=sql.Literal(table.id),
    )
    SQL.run(db, "define_read_at", at=at, body=sql.Literal(body.as_string(db)))
    SQL.run(db, "define_changes", name=table.name)


def index_origins(db: Connection, table: Table) -> None:
    """Let a replaced delivery's records be found without a scan. Most datasets never need this index."""
    if not table.shared and table.dataset.key:
        SQL.run(
            db,
            "index_origins",
            index=sql.Identifier(f"_intakt_origins_{zlib.crc32(table.table_name.encode()):08x}_{abs(table.id)}"),
            current=table.current,
        )


def _alter(db: Connection, table: Table, statement: str, column: StoredColumn) -> None:
    for target in (table.current, table.history):
        SQL.run(db, statement, table=target, column=sql.Identifier(column.name), type=sql.SQL(column_type(column.type)))


def _definitions(table: Table) -> sql.Composed:
    types = {**table.dataset.types, **table.own_columns}
    define = sql.SQL("{} {}").format
    return sql.SQL(", ").join(
        define(sql.Identifier(name), sql.SQL(column_type(type_))) for name, type_ in types.items()
    )
