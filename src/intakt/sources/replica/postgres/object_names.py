"""Checks the values that name objects of the source, such as those of the type `regclass`.

The log has the name that the object had at the time. A lasting change of name shows in the table's `spelling`. An
object that is temporary, has come and gone since the last look at the catalog, or has got its old name back, shows
only here.
"""

from collections.abc import Mapping

import psycopg
from psycopg import sql

from intakt.db.statements import Connection, Statements
from intakt.sources.replica.postgres.pgoutput import Decoder

SQL = Statements(__file__)
TEMPORARY_NAME = b"pg_temp_"


def temporary_stamp(db: Connection) -> str:
    """Changes with the temporary objects of any session."""
    return str(SQL.value(db, "temporary_stamp"))


def outdated(db: Connection, decoder: Decoder, stamps: Mapping[str, str]) -> list[str]:
    """The tables that have a name which the source may no longer print.

    `stamps` has the `temporary_stamp` of each table's last copy, if that named a temporary object.
    """
    named, decoder.named = decoder.named, {}
    return [name for name, stamp in stamps.items() if stamp != temporary_stamp(db)] + [
        name
        for (name, place), values in named.items()
        if name not in decoder.stale and not _are_current(db, decoder.tables[name].naming[place], values)
    ]


def _are_current(db: Connection, type_: str, values: set[bytes]) -> bool:
    if any(TEMPORARY_NAME in value for value in values):
        return False
    try:
        return bool(SQL.value(db, "are_current", type=sql.SQL(type_), names=[each.decode() for each in values]))
    except (psycopg.ProgrammingError, psycopg.DataError):
        return False
