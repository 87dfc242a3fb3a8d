"""Checks the values that name objects of the source, such as those of the type `regclass`.

The log has the name that the object had at the time. A lasting change of name shows in the table's `spelling`. An
object that has come and gone since the last look at the catalog, or has got its old name back, shows only here.
"""

import psycopg
from psycopg import sql

from intakt.db.statements import Connection, Statements
from intakt.sources.replica.postgres.pgoutput import Decoder

SQL = Statements(__file__)


def outdated(db: Connection, decoder: Decoder) -> list[str]:
    """The tables for which the log has brought a name that the source may no longer print."""
    named, decoder.named = decoder.named, {}
    return [
        name
        for (name, place), values in named.items()
        if name not in decoder.stale and not _are_current(db, decoder.tables[name].naming[place], values)
    ]


def _are_current(db: Connection, type_: str, values: set[bytes]) -> bool:
    """No type of the source's own is read, since that could run a domain's check with the role's rights."""
    if not type_:
        return False
    try:
        return bool(SQL.value(db, "are_current", type=sql.SQL(type_), names=[each.decode() for each in values]))
    except (psycopg.ProgrammingError, psycopg.DataError):
        return False
