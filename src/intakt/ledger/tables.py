"""Makes and extends a dataset's table, its history and its read-at-a-write function."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from uuid import uuid4

from msgspec.structs import replace as replace_fields
from psycopg import sql

from intakt.db.locks import lock_out_readers
from intakt.db.statements import Connection, Statements, names
from intakt.errors import SchemaError
from intakt.ledger import catalog, guard, partitions
from intakt.ledger.catalog import PreviewTable, ScratchTable, Table, Tenant, WorkingCopy
from intakt.ledger.descriptions import describe
from intakt.ledger.readers import grant_to_readers
from intakt.schema.dataset import Dataset
from intakt.schema.types import own_type

SQL = Statements(__file__)


def create(
    db: Connection,
    dataset: Dataset,
    tenant: Tenant,
    place: tuple[str, str] | None = None,
    native_types: dict[str, str] | None = None,
) -> Table:
    """The table comes without its primary key, which is quicker to build once the first records are in."""
    table = catalog.add_table(db, dataset, tenant, place, native_types)
    if not SQL.value(db, "schema_exists", name=table.schema_name):
        SQL.run(db, "lock_schema_name", name=table.schema_name)
        SQL.run(db, "create_schema", schema=sql.Identifier(table.schema_name))
    _create_tables(db, table, partitions.partition_clause(table))
    partitions.create_fixed(db, table)
    define_read_at(db, table)
    guard.put(db, table)
    grant_to_readers(db, table)
    describe(db, table)
    return table


def create_scratch(db: Connection, table: Table) -> ScratchTable:
    """An empty stand-in for the dataset. Drop it with `drop_scratch`."""
    dataset = replace_fields(table.dataset, spec=replace_fields(table.dataset.spec, partition=None))
    # A replay inside a replay needs a stand-in of its own.
    name = f"{table.table_name}_" if isinstance(table, ScratchTable) else f"_replay_{table.id}"
    scratch = ScratchTable(-abs(table.id), dataset, "pg_temp", name, table.tenant_id, table.native_types)
    _create_tables(db, scratch, sql.SQL(""))
    add_primary_key(db, scratch)
    return scratch


def copy_for_preview(db: Connection, table: Table) -> Table:
    """Until the transaction is rolled back, the catalog gives this copy for the dataset."""
    if isinstance(table, PreviewTable):
        return table
    copy = PreviewTable(**vars(table))
    for real, copied in ((table.current, copy.current), (table.history, copy.history)):
        columns = names(settable_columns(db, real))
        SQL.run(db, "copy", real=real, copy=copied, columns=columns)
    define_read_at(db, copy)
    return copy


def settable_columns(db: Connection, relation: sql.Identifier) -> list[str]:
    """All but the generated ones."""
    return list(SQL.value(db, "settable_columns", relation=relation.as_string(db)))


def drop_scratch(db: Connection, scratch: ScratchTable) -> None:
    SQL.run(db, "drop_tables", current=scratch.current, history=scratch.history, removed=scratch.removed_versions)


def count_records(db: Connection, scratch: ScratchTable) -> int:
    return int(
        SQL.value(db, "count", current=scratch.current, live=sql.SQL("not _retired" if scratch.retires else "true"))
    )


def set_aside(db: Connection, scratch: ScratchTable) -> ScratchTable:
    """Its records under a name of their own, so that they outlast the replay."""
    kept = replace(scratch, table_name=f"_aside_{uuid4().hex}")
    for old, new in ((scratch.current, kept.table_name), (scratch.removed_versions, f"{kept.table_name}_removed")):
        SQL.run(db, "rename", table=old, name=sql.Identifier(new))
    return kept


def _create_tables(db: Connection, table: Table, layout: sql.Composable) -> None:
    SQL.run(db, "create_table", current=table.current, columns=_definitions(table), layout=layout)
    create_history(db, table)


def create_history(db: Connection, table: Table) -> None:
    SQL.run(db, "create_history", history=table.history, columns=_definitions(table))
    index_history(db, table)


def index_history(db: Connection, table: Table) -> None:
    SQL.run(db, "index_history", history=table.history, identity=names(table.identity))


def add_primary_key(db: Connection, table: Table) -> None:
    """An adopted table that has a primary key on other columns gets a unique constraint."""
    # PostgreSQL wants the partition column in the key; the lock on the dataset keeps a record in one month.
    key = names(dict.fromkeys(filter(None, [*table.identity, table.dataset.month])))
    if isinstance(table, ScratchTable):
        SQL.run(db, "add_primary_key", current=table.current, key=key)
        return
    has_other = SQL.value(db, "key_constraint", table=table.current.as_string(db), name=_unique_key(table))
    statement = "add_unique_key" if has_other else "add_primary_key"
    SQL.run(db, statement, current=table.current, key=key, name=sql.Identifier(_unique_key(table)))
    if not isinstance(table, WorkingCopy):
        SQL.run(db, "index_writes", name=table.name)


def primary_key(db: Connection, table: Table) -> list[str]:
    """Its columns, sorted."""
    return list(SQL.value(db, "primary_key", table=table.current.as_string(db)))


def adopt_key(db: Connection, table: Table) -> None:
    """As `add_primary_key`, for a table that has readers and may have that key already."""
    current, name = table.current, sql.Identifier(_unique_key(table))
    SQL.run(db, "index_writes", name=table.name)
    if (present := primary_key(db, table)) != sorted(table.identity):
        SQL.run(db, "index_key", current=current, name=name, key=names(table.identity))
        lock_out_readers(db, [current])
        SQL.run(db, "take_index", current=current, name=name, kind=sql.SQL("unique" if present else "primary key"))
        free_identity_columns(db, table)


def free_identity_columns(db: Connection, table: Table) -> None:
    """Outside the key, a column that is always generated could not take a changed record's value."""
    for name in SQL.value(db, "always_identity", table=table.current.as_string(db)):
        if name in table.dataset.types and name not in table.identity:
            SQL.run(db, "generate_by_default", current=table.current, column=sql.Identifier(name))


def drop_key(db: Connection, table: Table) -> None:
    """With the history's index on it."""
    name = SQL.value(db, "key_constraint", table=table.current.as_string(db), name=_unique_key(table))
    SQL.run(db, "drop_constraint", current=table.current, name=sql.Identifier(name))
    for column in set(table.identity) - set(SQL.value(db, "always_filled", table=table.current.as_string(db))):
        SQL.run(db, "allow_null", current=table.current, column=sql.Identifier(column))
    for index in SQL.run(db, "history_index", history=table.history.as_string(db), key=[*table.identity, "_write_id"]):
        SQL.run(db, "drop_index", index=sql.Identifier(*index))


def _unique_key(table: Table) -> str:
    return f"_intakt_key_{table.id}"


@contextmanager
def users_triggers_off(db: Connection, table: Table) -> Iterator[None]:
    """For moving or marking rows whose values stay the same, inside a transaction."""
    relations = {"table": table.current.as_string(db), "history": table.history.as_string(db)}
    switches = SQL.run(db, "users_triggers", **relations).fetchall()
    for off, _ in switches:
        db.execute(off.encode())
    yield
    for _, on in switches:
        db.execute(on.encode())


@contextmanager
def identified_by_values(db: Connection, table: Table) -> Iterator[None]:
    """Lets rows be changed in a table that has no primary key yet, although a publication covers it."""
    parts = leaves(db, table)
    for part in parts:
        SQL.run(db, "identify_by_values", table=part)
    yield
    for part in parts:
        SQL.run(db, "identify_by_key", table=part)


def leaves(db: Connection, table: Table) -> list[sql.Identifier]:
    """The relations that hold its rows: its partitions, or itself."""
    return [sql.Identifier(*row) for row in SQL.run(db, "leaves", table=table.current.as_string(db))]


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


def keeps_columns(table: Table, wanted: Dataset) -> bool:
    return list(wanted.types)[: len(table.dataset.types)] == list(table.dataset.types)


def evolve(db: Connection, table: Table, dataset: Dataset) -> Table:
    """Add the new columns, and give empty ones their first type."""
    evolved = replace(table, dataset=dataset)
    if not keeps_columns(table, dataset):
        raise SchemaError(f"a write cannot drop or reorder the columns of {table.name}.")
    catalog.save_definition(db, evolved)
    fit_columns(db, table, dataset)
    describe(db, evolved)
    return evolved


def has_columns_for(db: Connection, table: Table, dataset: Dataset) -> bool:
    """Whether the tables have exactly these columns, which they may get before the catalog does."""
    return physical_columns(db, table) == replace(table, dataset=dataset).sql_types


def fit_columns(db: Connection, table: Table, dataset: Dataset, patience: float | None = None) -> None:
    """Give the tables this dataset's columns. One that the catalog lacks is from a write that failed, and is empty."""
    wanted, present = replace(table, dataset=dataset), physical_columns(db, table)
    if present == (types := wanted.sql_types):
        return
    settled = {column.name for column in table.dataset.columns if column.settled}
    lock_out_readers(db, [table.current, table.history], patience)
    with guard.lifted(db, wanted):
        for name in present.keys() - types.keys():
            _alter(db, table, "drop_column", name)
        for name, type_ in types.items():
            if name not in present:
                _alter(db, table, "add_column", name, type_)
            elif type_ != present[name] and name in settled:
                raise SchemaError(f"a write cannot change the type of {table.name}.{name}.")
            elif type_ != present[name]:
                # Changing a type rewrites the table, while readers wait and an open snapshot then sees it empty.
                relations = {"current": table.current.as_string(db), "history": table.history.as_string(db)}
                _alter(db, table, "retype" if SQL.value(db, "is_bare", **relations) else "renew_column", name, type_)
        define_read_at(db, wanted)


def physical_columns(db: Connection, table: Table) -> dict[str, str]:
    found = SQL.run(db, "attributes", type=table.at.as_string(db))
    if table.dataset.replica_of:
        return {name: type_ if type_ == "json" else own_type(type_) or type_ for name, type_ in found}
    return {name: table.native_types.get(name) or own_type(type_) or type_ for name, type_ in found}


def define_read_at(db: Connection, table: Table) -> None:
    """The function has a row type of its own, so that a column which a user adds to the table cannot break it."""
    at, wanted, present = table.at, table.sql_types, physical_columns(db, table)
    if not present:
        SQL.run(db, "create_row_type", at=at)
    for name in {**present, **wanted}:
        if (type_ := wanted.get(name)) != present.get(name):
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
    if not isinstance(table, WorkingCopy):
        SQL.run(db, "define_changes", name=table.name)


def copy_row_type(db: Connection, table: Table, copy: WorkingCopy) -> None:
    """That is the record of which columns are Intakt's, with any that a failed write has left."""
    SQL.run(db, "create_row_type", at=copy.at)
    for name, type_ in physical_columns(db, table).items():
        SQL.run(db, "add_attribute", at=copy.at, column=sql.Identifier(name), type=sql.SQL(type_))


def index_origins(db: Connection, table: Table) -> None:
    """Let a replaced delivery's records be found without a scan. Most datasets never need this index."""
    if not table.shared and table.dataset.key:
        SQL.run(
            db,
            "index_origins",
            index=sql.Identifier(f"_intakt_origins_{zlib.crc32(table.table_name.encode()):08x}_{abs(table.id)}"),
            current=table.current,
        )


def _alter(db: Connection, table: Table, statement: str, column: str, type_: str = "") -> None:
    for target in (table.current, table.history):
        SQL.run(db, statement, table=target, column=sql.Identifier(column), type=sql.SQL(type_))


def _definitions(table: Table) -> sql.Composed:
    define = sql.SQL("{} {}").format
    return sql.SQL(", ").join(define(sql.Identifier(name), sql.SQL(type_)) for name, type_ in table.sql_types.items())
