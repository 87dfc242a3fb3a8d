"""Reads a step's skips, which lie in a dataset beside its main output."""

from collections.abc import Iterator

from psycopg import sql

from intakt.db.statements import Connection, Statements, names
from intakt.ledger import catalog, derived
from intakt.ledger.catalog import Table

SQL = Statements(__file__)


def skips_of(db: Connection, table: Table, write: int | None) -> Iterator[tuple[int, str, str, str, str | None]]:
    """The write, reason, text, part and, for a value, column of each that stands, or that this write found."""
    if not SQL.value(db, "lists_skips", name=table.name + derived.SKIPS_SUFFIX):
        return
    listing = catalog.existing_table(db, table.name + derived.SKIPS_SUFFIX)
    rows = listing.current if write is None else sql.SQL("{}({})").format(listing.at, sql.Literal(write))
    column = sql.Identifier("field") if derived.step_of(db, listing.name) == derived.PIPELINES else sql.NULL
    identity = names(listing.identity, "s")
    query = SQL.compose("skips", rows=rows, write=sql.Literal(write), identity=identity, column=column)
    with db.cursor() as cursor:
        yield from cursor.stream(query)
