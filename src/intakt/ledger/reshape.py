"""Renames a dataset's column, or drops the dataset. Call each with the dataset locked."""

from dataclasses import replace

from psycopg import sql

from intakt.db.locks import lock_out_readers
from intakt.db.statements import Connection, Statements
from intakt.errors import SchemaError
from intakt.ledger import catalog, guard, tables
from intakt.ledger.catalog import Table, WorkingCopy
from intakt.ledger.dependents import Dependents
from intakt.schema.dataset import renamed_dataset

SQL = Statements(__file__)


def rename_column(db: Connection, table: Table, old: str, new: str) -> None:
    native = {new if name == old else name: type_ for name, type_ in table.native_types.items()}
    renamed = replace(table, dataset=renamed_dataset(table.dataset, old, new), native_types=native)
    catalog.save_definition(db, renamed)
    SQL.run(db, "rename_in_skips", dataset=table.name, old=old, new=new)
    lock_out_readers(db, [table.current, table.history])
    tables.fit_columns(db, table, table.dataset)
    for target in (table.current, table.history):
        SQL.run(db, "rename", table=target, old=sql.Identifier(old), new=sql.Identifier(new))
    for type_ in [table.at] if isinstance(table, WorkingCopy) else [table.at, table.changes]:
        SQL.run(db, "rename_attribute", at=type_, old=sql.Identifier(old), new=sql.Identifier(new))
    tables.define_read_at(db, renamed)


def drop(db: Connection, table: Table) -> None:
    """Its raw files stay in the archive, and can be loaded again."""
    relations = {"current": table.current.as_string(db), "history": table.history.as_string(db)}
    standing = {id_: sql.Identifier(*name) for id_, *name in SQL.run(db, "standing", **relations)}
    if found := Dependents(db, table.name, list(standing), [table.name]).labels:
        raise SchemaError(f"in the way of dropping {table.name}: {', '.join(found)}. Drop that first.")
    guard.admit(db)
    for statement in ("forget_writes", "release_feeds", "forget_skips", "forget_dataset"):
        SQL.run(db, statement, id=table.id, name=table.name)
    if standing:
        dropped = list(standing.values())
        lock_out_readers(db, dropped, then=lambda: SQL.run(db, "drop_tables", tables=sql.SQL(", ").join(dropped)))
    SQL.run(db, "drop_functions", at=table.at, changes=table.changes)
