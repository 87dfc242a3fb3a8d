"""The explicit changes of a dataset's shape: a column's name, a type or the key, and dropping it.

Call each with the dataset locked.
"""

from dataclasses import replace

from psycopg import sql

from intakt.db.locks import lock_out_readers
from intakt.db.statements import Connection, Statements
from intakt.errors import SchemaError
from intakt.ledger import catalog, guard, tables
from intakt.ledger.catalog import Table
from intakt.ledger.readers import grant_to_readers
from intakt.schema.dataset import Dataset, renamed_dataset
from intakt.schema.spec import FEED
from intakt.schema.types import column_type

SQL = Statements(__file__)


def rename_column(db: Connection, table: Table, old: str, new: str) -> None:
    lock_out_readers(db, [table.current, table.history])
    tables.fit_columns(db, table, table.dataset)
    for target in (table.current, table.history):
        SQL.run(db, "rename", table=target, old=sql.Identifier(old), new=sql.Identifier(new))
    for type_ in (table.at, table.changes):
        SQL.run(db, "rename_attribute", at=type_, old=sql.Identifier(old), new=sql.Identifier(new))
    renamed = replace(table, dataset=renamed_dataset(table.dataset, old, new))
    catalog.save_definition(db, renamed)
    tables.define_read_at(db, renamed)
    SQL.run(db, "rename_in_skips", dataset=table.name, old=old, new=new)


def tear_down(db: Connection, table: Table, dataset: Dataset) -> None:
    """Empty the dataset and its history, and give it other types or another key. The table itself stays."""
    wanted = replace(table, dataset=dataset)
    before, after = ({**each.dataset.types, **each.own_columns} for each in (table, wanted))
    touched = [name for name in before if after.get(name) != before[name]]
    _refuse_dependents(db, table, touched)
    _settle_snapshots(db, table, dataset)
    lock_out_readers(db, [table.current, table.history])
    tables.fit_columns(db, table, table.dataset)
    catalog.save_definition(db, wanted)
    guard.admit(db)
    SQL.run(db, "empty", current=table.current, history=table.history)
    primary_key = sql.Identifier(SQL.value(db, "primary_key", table=table.current.as_string(db)))
    SQL.run(db, "drop_key", current=table.current, key=primary_key)
    for name in table.identity:
        SQL.run(db, "allow_null", current=table.current, column=sql.Identifier(name))
    with guard.lifted(db, wanted):
        for name in [*touched, *(name for name in after if name not in before)]:
            statement = "drop_column" if name not in after else "retype" if name in before else "add_column"
            type_ = sql.SQL(column_type(after.get(name, "text")))
            SQL.run(db, statement, current=table.current, column=sql.Identifier(name), type=type_)
        tables.create_history(db, wanted)
        tables.add_primary_key(db, wanted)
        tables.define_read_at(db, wanted)
    grant_to_readers(db, wanted)
    SQL.run(db, "forget_writes", id=table.id)


def drop(db: Connection, table: Table) -> None:
    """Its raw files stay in the archive, and can be loaded again."""
    if SQL.value(db, "is_ours", table=table.current.as_string(db)):
        _refuse_dependents(db, table, None)
        lock_out_readers(db, [table.current])
        SQL.run(db, "drop_table", current=table.current)
    SQL.run(db, "drop_history", at=table.at, changes=table.changes, history=table.history)
    guard.admit(db)
    for statement in ("forget_writes", "release_feeds", "forget_skips", "forget_dataset"):
        SQL.run(db, statement, id=table.id, name=table.name)


def _settle_snapshots(db: Connection, table: Table, dataset: Dataset) -> None:
    """A new mode holds for every delivery so far, and the rule of one feed for snapshots holds for it too."""
    if dataset.spec.mode != table.dataset.spec.mode:
        SQL.run(db, "set_snapshots", id=table.id, snapshots=dataset.spec.mode == "snapshot")
    is_as_it_was = dataset.spec.mode == table.dataset.spec.mode and FEED not in table.dataset.key
    if FEED not in dataset.key and not is_as_it_was and (rivals := SQL.value(db, "rival_feeds", id=table.id)):
        raise SchemaError(
            f"{table.name} is written by the feeds {rivals}, and a snapshot from one would remove what another still "
            f"states. Include {FEED} in the key, or use --mode upsert."
        )


def _refuse_dependents(db: Connection, table: Table, columns: list[str] | None) -> None:
    """Views on these columns (None for any), and all foreign keys to the table."""
    facts = {"table": table.current.as_string(db), "name": table.name, "columns": columns}
    if found := [name for (name,) in SQL.run(db, "dependents", **facts)]:
        raise SchemaError(
            f"in the way of changing {table.name}: {', '.join(found)}. Drop that first, and make it anew."
        )
