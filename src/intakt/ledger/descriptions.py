"""Puts a pack's descriptions of its datasets and columns into PostgreSQL, as comments. A user's own comment stays."""

from psycopg import sql

from intakt import registry
from intakt.db.statements import Connection, Statements
from intakt.ledger.catalog import Table

SQL = Statements(__file__)


def describe(db: Connection, table: Table) -> None:
    """Call it with the dataset locked."""
    pack = table.name.rpartition(".")[0]
    if pack not in registry.installed("catalogue"):
        return
    descriptions = registry.create("catalogue", pack).descriptions(table.name)
    for (column,) in SQL.run(db, "undescribed", table=table.current.as_string(db)).fetchall():
        if text := descriptions.get(column):
            target = sql.SQL(".").join([table.current, sql.Identifier(column)] if column else [table.current])
            db.execute(
                SQL.compose(
                    "comment", what=sql.SQL("column" if column else "table"), target=target, text=sql.Literal(text)
                )
            )
