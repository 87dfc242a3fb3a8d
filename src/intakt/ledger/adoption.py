"""Makes a table that already exists a dataset, in place. Its first write only marks the rows that it has."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psycopg
from psycopg import sql

from intakt.db.locks import lock_out_readers
from intakt.db.statements import Connection, Statements, all_of, names
from intakt.errors import IntaktError, SchemaError
from intakt.ledger import catalog, guard, stored_values, tables
from intakt.ledger.catalog import Table, Tenant
from intakt.ledger.entries import SchemaEntry
from intakt.ledger.readers import grant_to_readers
from intakt.schema.dataset import Dataset, StoredColumn
from intakt.schema.names import field_names, snake_case
from intakt.schema.spec import DatasetSpec
from intakt.schema.types import own_type

SQL = Statements(__file__)
CLEAN_UP_SECONDS = 2
KEY_CHECK, KEY_CHECK_AND_IDENTITY = "_intakt_adopting", "_intakt_adopting_by_values"
"""Names of the check that stands in for a primary key. The second says that the replica identity is ours too."""
RESERVED = (
    "_tenant",
    "_feed",
    "_batch",
    "_retired",
    "_series",
    "_occurrence",
    "_write_id",
    "_delivery",
    "_position",
    "_hash",
)


class Candidate(NamedTuple):
    change: SchemaEntry
    others: list[str]
    """The columns that stay the user's own: generated ones, and those whose names begin with an underscore."""

    @property
    def table(self) -> Table:
        assert self.change.definition
        assert self.change.table
        return Table(0, self.change.definition, *self.change.table, 0, self.change.native_types)


def examine(db: Connection, written: str, key: tuple[str, ...] | None) -> Candidate:
    """Without `key`, that is the table's primary key, or none."""
    if not (found := SQL.run(db, "find", written=written).fetchone()):
        raise SchemaError(f"there is no table {written}. Check its name, and give its schema: shop.customer.")
    oid, schema, name, is_plain, is_ours, is_dataset, primary_key = found
    if is_dataset or schema.startswith(("pg_", "intakt_", "information_schema")):
        raise SchemaError(f"{written} is a dataset already, or belongs to Intakt or PostgreSQL. Name another table.")
    if not is_plain:
        raise SchemaError(f"{written} is a view, or has partitions or heirs. Only a plain table can be adopted.")
    if not is_ours:
        raise SchemaError(f"the role {db.role} does not own {written}. Make it the owner, or a member of the owner.")
    described = SQL.run(db, "columns", table=oid).fetchall()
    others = [column for column, *_, is_generated in described if is_generated or column.startswith("_")]
    described = [each for each in described if each[0] not in others]
    for column in set(others) & set(RESERVED) if not _key_check(db, oid) else ():
        if SQL.value(db, "any_value", current=sql.Identifier(schema, name), column=sql.Identifier(column)):
            raise SchemaError(f"{written} has a column {column}, a name that Intakt needs. Rename that column.")
    if any(type_ == "money" for _, type_, _, _ in described) and SQL.value(db, "misreads_money"):
        raise SchemaError(
            f"{written} has a column of money, which this server's locale reads otherwise. Make it numeric."
        )
    fields = field_names([column for column, *_ in described])
    columns = tuple(
        StoredColumn(column, own_type(base) or "text", None if field == column else field, is_chosen=True)
        for (column, _, base, _), field in zip(described, fields, strict=True)
    )
    plain_name = ".".join(part if part.isidentifier() else snake_case(part) for part in (schema, name))
    dataset = Dataset(name=catalog.canonical_name(db, plain_name), spec=DatasetSpec(), columns=columns)
    if catalog.find_table(db, dataset.name, must_stand=False):
        raise SchemaError(f"another table is the dataset {dataset.name}. Rename this one first.")
    if (unfit := [column for column in (primary_key if key is None else key) if column in others]) or not columns:
        raise SchemaError(
            f"{written} cannot be adopted by {', '.join(unfit) if columns else 'its columns'}, since Intakt writes no "
            "column that is generated or begins with _. Rename that, or give --key."
        )
    key = tuple(dict.fromkeys(map(dataset.column_named, primary_key if key is None else key)))
    spec = DatasetSpec(key=key, mode="upsert" if key else "append", shared=False, on_remove="delete")
    native = {column: type_ for column, type_, _, _ in described if own_type(type_) != dataset.types[column]}
    dataset = Dataset(name=dataset.name, spec=spec, columns=columns)
    change = SchemaEntry(
        dataset=dataset.name, action="adopt", definition=dataset, native_types=native, table=(schema, name)
    )
    return Candidate(change, [column for column in others if column not in RESERVED])


@contextmanager
def own_columns_added(db: Connection, table: Table) -> Iterator[None]:
    """In a short transaction of their own, since that shuts readers out. They go again if the adoption fails."""
    with db.transaction():
        _prepare(db, table)
    try:
        yield
    except BaseException:
        with suppress(psycopg.Error, IntaktError), db.transaction():
            if not catalog.find_table(db, table.name, must_stand=False):
                lock_out_readers(db, [table.current], CLEAN_UP_SECONDS)
                _end_preparation(db, table)
                for name in table.own_columns:
                    SQL.run(db, "drop_column", current=table.current, column=sql.Identifier(name))
        raise


def rows(db: Connection, table: Table) -> Iterator[tuple[str | None, ...]]:
    """As text, in the order in which `mark` finds them again. The table takes no other writes from here on."""
    SQL.run(db, "keep_writers_out", current=table.current)
    key = names(table.dataset.key)
    if table.dataset.key and (found := SQL.run(db, "shared_key", current=table.current, key=key).fetchone()):
        raise SchemaError(
            f"{found[1]:,} of the rows of {table.name} have the key {found[0]}, so that does not identify a record. "
            "Give another --key, or --key '' for none."
        )
    texts = stored_values.as_texts(table.dataset.types)
    SQL.run(db, "interval_style", style="iso_8601")
    with db.cursor(name="adopted_rows") as cursor:
        cursor.itersize = 10_000
        yield from cursor.execute(SQL.compose("rows", current=table.current, texts=texts, order=_order(table)))
    SQL.run(db, "interval_style", style="postgres")


def attach(db: Connection, change: SchemaEntry, tenant: Tenant) -> None:
    """Carry out the journal's entry. A rebuild into an empty database makes the table, with the types that it has."""
    assert change.definition
    assert change.table
    native = {name: type_ for name, type_ in change.native_types.items() if SQL.value(db, "is_type", type=type_)}
    if not SQL.value(db, "exists", schema=change.table[0], name=change.table[1]):
        tables.add_primary_key(db, tables.create(db, change.definition, tenant, change.table, native))
        return
    table = catalog.add_table(db, change.definition, tenant, change.table, native, is_adopting=True)
    if set(table.own_columns) - {name for name, *_ in SQL.run(db, "columns", table=_oid(db, table))}:
        _prepare(db, table)
    tables.create_history(db, table)
    tables.define_read_at(db, table)
    guard.put(db, table)
    grant_to_readers(db, table)


def mark(db: Connection, table: Table, stage: sql.Identifier) -> tuple[int, int]:
    """Give each row the origin and the hash of its staged copy. Return their number, and the sum of their hashes."""
    types, own = table.dataset.types, table.own_columns
    pieces = {"current": table.current, "stage": stage, "order": _order(table), "own": names(own)}
    pieces |= {"s_own": names(own, "s"), "c_values": names(types, "c"), "s_values": names(types, "s")}
    SQL.run(db, "interval_style", style="iso_8601")
    with tables.users_triggers_off(db, table):
        marked, hash_sum, staged = SQL.run(db, "mark", **pieces).fetchall()[0]
        SQL.run(db, "check_now", stage=stage)
    SQL.run(db, "interval_style", style="postgres")
    if marked != staged or SQL.value(db, "any_unmarked", current=table.current):
        raise SchemaError(
            f"the rows of {table.name} are not exactly those that were archived for it. If this is a rebuild, drop the "
            "table and run that again. Otherwise a value of it has no exact form in Intakt; report that."
        )
    if check := _key_check(db, _oid(db, table)):
        SQL.run(db, "validate_key", current=table.current, check=sql.Identifier(check))
    tables.adopt_key(db, table)
    _end_preparation(db, table)
    SQL.run(db, "finish", id=table.id)
    return marked, int(hash_sum)


def _order(table: Table) -> sql.Composed:
    values = SQL.compose("as_text", columns=names(table.dataset.types))
    return names(table.dataset.key, "r") if table.dataset.key else values


def _oid(db: Connection, table: Table) -> int:
    return int(SQL.value(db, "exists", schema=table.schema_name, name=table.table_name))


def _key_check(db: Connection, oid: int) -> str | None:
    name: str | None = SQL.value(db, "key_check", table=oid, names=[KEY_CHECK, KEY_CHECK_AND_IDENTITY])
    return name


def _prepare(db: Connection, table: Table) -> None:
    """Do now, without reading a row, all that locks readers out and would otherwise have to precede the marking.

    A new primary key scans the table under its lock, unless a check or the columns already rule NULL out. And rows
    of a published table can be marked only while it has a replica identity.
    """
    lock_out_readers(db, [current := table.current])
    _end_preparation(db, table)  # that of an adoption which was killed
    needs_key = not tables.primary_key(db, table)
    for name, type_ in table.own_columns.items():
        filled = sql.SQL("not null default 0" * (needs_key and name in table.identity))
        SQL.run(db, "add_column", current=current, column=sql.Identifier(name), type=sql.SQL(type_), filled=filled)
    if needs_key:
        is_published = SQL.value(db, "is_published_by_key", table=_oid(db, table))
        check = sql.Identifier(KEY_CHECK_AND_IDENTITY if is_published else KEY_CHECK)
        filled_key = all_of(SQL.compose("is_filled", column=sql.Identifier(name)) for name in table.dataset.key)
        SQL.run(db, "add_key_check", current=current, check=check, filled=filled_key)
        if is_published:
            SQL.run(db, "identify", current=current, how=sql.SQL("full"))


def _end_preparation(db: Connection, table: Table) -> None:
    if check := _key_check(db, oid := _oid(db, table)):
        SQL.run(db, "drop_key_check", current=table.current, check=sql.Identifier(check))
        if check == KEY_CHECK_AND_IDENTITY:
            SQL.run(db, "identify", current=table.current, how=sql.SQL("default"))
        has_key = bool(tables.primary_key(db, table))
        for name in (name for name, *_ in SQL.run(db, "columns", table=oid).fetchall() if name in RESERVED):
            SQL.run(
                db, "drop_default" if has_key else "drop_column", current=table.current, column=sql.Identifier(name)
            )
