"""Finds ahead of a write which records a replay would change, so that the write compares only those."""

from typing import NamedTuple

from psycopg import sql

from intakt.db.statements import Connection, Statements, names
from intakt.ledger.catalog import ScratchTable, Table, Tenant

SQL = Statements(__file__)


class Differing(NamedTuple):
    identities: sql.Identifier
    """A temporary table with those of the records that differ, or that only one side has."""


def keep_differing(db: Connection, replayed: ScratchTable, stored: Table, tenant: Tenant) -> Differing:
    """Take every record out of the replay that the tenant has stored exactly so."""
    identities, kept = (sql.Identifier("pg_temp", f"{replayed.table_name}_{part}") for part in ("differing", "kept"))
    values = [name for name in stored.columns if name != "_write_id"]
    SQL.run(
        db,
        "keep_differing",
        identities=identities,
        kept=kept,
        replayed=replayed.current,
        stored=stored.current,
        mine=stored.rows_of(tenant),
        identity=names(stored.identity),
        c_values=names(values, "c"),
        s_values=names(values, "s"),
    )
    return Differing(identities)
