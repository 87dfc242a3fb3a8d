"""Only Intakt changes a dataset. Triggers refuse anyone else, and a write first checks for what they cannot refuse."""

from collections.abc import Iterator
from contextlib import contextmanager

from psycopg import sql

from intakt.db.statements import Connection, Statements
from intakt.errors import SchemaError
from intakt.ledger.catalog import Table, WorkingCopy

SQL = Statements(__file__)


def admit(db: Connection) -> None:
    """Let this transaction's own statements through. What they set off, such as a cascade, is still refused."""
    SQL.run(db, "admit")


def put(db: Connection, table: Table) -> None:
    if not isinstance(table, WorkingCopy):
        SQL.run(db, "put", name=table.name)


def put_on_partition(db: Connection, table: Table, partition: sql.Identifier) -> None:
    SQL.run(db, "put_on_partition", dataset=table.id, partition=partition.as_string(db))


@contextmanager
def lifted(db: Connection, table: Table) -> Iterator[None]:
    """For changing the table's columns, inside a transaction."""
    SQL.run(db, "lift", current=table.current)
    yield
    put(db, table)


@contextmanager
def lifted_from(db: Connection, relation: sql.Identifier) -> Iterator[None]:
    """As `lifted`, for any table, which need not be a dataset's."""
    if name := SQL.value(db, "dataset_at", relation=relation.as_string(db)):
        SQL.run(db, "lift", current=relation)
    yield
    if name:
        SQL.run(db, "put", name=name)


def check(db: Connection, table: Table) -> None:
    """Raise for a fault. If a user has given the table a trigger that could alter values, start to watch it."""
    if isinstance(table, WorkingCopy):
        return
    found, has_new_trigger = _examine(db, table)
    if found:
        raise SchemaError(found[0])
    if has_new_trigger:
        put(db, table)


def faults(db: Connection, table: Table) -> list[str]:
    """What has been done to the table behind Intakt's back, each with its remedy."""
    return _examine(db, table)[0]


def _examine(db: Connection, table: Table) -> tuple[list[str], bool]:
    name, current = table.name, table.current.as_string(db)
    relations = {"current": current, "history": table.history.as_string(db), "at": table.at.as_string(db)}
    columns, partitions, is_guarded, has_new_trigger = SQL.run(db, "faults", dataset=table.id, **relations).fetchall()[
        0
    ]
    mend = f"Then `intakt verify --deep` finds altered records, and `intakt reparse --dataset {name}` mends them."
    found = [
        f"the column {column} of {relation} was {f'changed to {actual}' if actual else 'dropped or renamed'} outside "
        f"Intakt. Put it back as {wanted}, and use `intakt schema {name}` to change a name or a type. {mend}"
        for relation, column, wanted, actual in columns
    ]
    found += [
        f"the partition {partition} of {name} was dropped or detached outside Intakt, so its records are missing. "
        "Attach it again, or run `intakt rebuild` into an empty database."
        for partition in partitions
    ]
    if not (is_guarded or found):
        found.append(
            f"the triggers that guard {name} are dropped or disabled, so its records may have been altered. "
            f"Put them back with the SQL `call intakt_ledger.guard('{name}')`. {mend}"
        )
    return found, has_new_trigger
