"""Keeps the subscribers of a published dataset right when its tables are exchanged.

A subscriber knows a table by its schema and name, and must get a TRUNCATE and the new rows under those. The staged
table cannot take that name early, since renaming the present one would lock its readers out. Renaming a schema locks no
table. So the staged tables stay unlogged, and thus unpublished, until they are complete. Then their schemas and the
real ones trade names while the rows are loaded once more. No other session ever sees those names.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import cast

from psycopg import sql

from intakt.db.statements import Connection, Statements, names
from intakt.errors import SchemaError
from intakt.ledger import tables
from intakt.ledger.catalog import StagedTable, Table
from intakt.ledger.row_files import RowFile
from intakt.ledger.users_sql import as_login, execute, refusing

SQL = Statements(__file__)


def check(db: Connection, table: Table, relations: list[str]) -> bool:
    """Return whether any of these relations is published. Raise if its subscribers could not be kept right."""
    found = SQL.run(db, "covering", relations=relations, schemas=_real_schemas(table)).fetchall()
    for name, would_add_rows, not_owned in found:
        cause = f"{table.name} is in the publication {name}, whose subscribers must get its rows anew"
        if would_add_rows:
            raise SchemaError(f"{cause}. Nothing was changed. Let that publish both inserts and truncates.")
        if not_owned:
            raise SchemaError(
                f"{cause}. For that, the role {db.info.user} must own {not_owned}. Nothing was changed. "
                "Make it the owner, or a member of the owner, and try again."
            )
    return bool(found)


def with_subscribers(db: Connection, table: Table) -> str | None:
    """A publication of the table, if anything reads this database's changes.

    A subscriber casts what it gets to its own column's type, so a `date` there would drop a new time of day unnoticed.
    """
    return cast(str | None, SQL.value(db, "with_subscribers", table=table.current.as_string(db)))


def send_anew(db: Connection, staged: StagedTable, relations: list[str], staged_names: Mapping[str, str]) -> None:
    """Make the staged tables logged, give them the place of these relations in publications, and send their rows."""
    real_schema = dict(zip(staged.schemas, _real_schemas(staged), strict=True))
    leaves = SQL.run(db, "leaves", schemas=staged.schemas).fetchall()
    stays_unlogged = SQL.value(db, "is_unlogged", table=(real := Table(**vars(staged))).current.as_string(db))
    with ExitStack() as files, tables.users_triggers_off(db, staged):
        kept = []
        for leaf in (sql.Identifier(*each) for each in leaves):
            columns = tables.settable_columns(db, leaf)
            kept.append(RowFile(db, files, SQL.compose("rows", leaf=leaf, columns=names(columns)), columns))
            if not (stays_unlogged and leaf == staged.current):
                SQL.run(db, "make_logged", leaf=leaf)
        with as_login(db):
            memberships = SQL.run(db, "memberships", relations=relations).fetchall()
        execute(db, staged.name, [(label, join) for label, join, _ in memberships], staged_names)
        SQL.run(db, "take_turn")
        _trade_names(db, real_schema)
        with refusing(f"the rows of {staged.name} cannot be sent to its subscribers"):
            SQL.run(db, "truncate", current=real.current, history=real.history)
            for (schema, name), rows in zip(leaves, kept, strict=True):
                rows.load(sql.Identifier(real_schema[schema], name))
        _trade_names(db, real_schema)
        execute(db, staged.name, [(label, leave) for label, _, leave in memberships if leave], staged_names)
        SQL.run(db, "check_now")


def _real_schemas(table: Table) -> list[str]:
    return [table.schema_name, "intakt_history"]


def _trade_names(db: Connection, schemas: Mapping[str, str]) -> None:
    with as_login(db):
        for one, other in schemas.items():
            pieces = {"one": one, "other": other, "spare": f"{one}_spare"}
            SQL.run(db, "trade_names", **{piece: sql.Identifier(name) for piece, name in pieces.items()})
