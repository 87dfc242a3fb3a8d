"""What a pipeline's table has beside its records: an index for foreign keys to its ids, and a geometry column."""

import zlib
from functools import partial

from psycopg import sql

from intakt.db.statements import Connection, Statements, names
from intakt.errors import SchemaError
from intakt.ledger import catalog
from intakt.ledger.catalog import Table
from intakt.ledger.conversion import stage_unchanged
from intakt.ledger.exchange import Exchange
from intakt.ledger.write import lock_dataset
from intakt.transform.pipelines.recipe import Geometry

SQL = Statements(__file__)


def postgis_schema(db: Connection) -> str | None:
    schema: str | None = SQL.value(db, "postgis_schema")
    return schema


def add_geometry(db: Connection, table: Table, geometry: Geometry, *, is_new: bool) -> None:
    """It is generated from the text, so history, replay and a server without PostGIS all have the same records.

    Adding it rewrites a table. So one that `is_new` gets it here, and one that may have readers by `add_geometry_late`.
    """
    if geometry.column in table.dataset.types:
        raise SchemaError(f"{table.name} has a column {geometry.column} already. Give `geometry` another `column`.")
    if is_new and _lacks(db, table, geometry):
        _add(db, geometry, table)


def add_geometry_late(db: Connection, table: Table, geometry: Geometry) -> None:
    """After the write, on a copy that then takes the table's place."""
    if _lacks(db, table, geometry):
        with db.transaction():
            lock_dataset(db, table.name)
            if _lacks(db, table := catalog.existing_table(db, table.name), geometry):
                stage_unchanged(db, table, exchange := Exchange(db), partial(_add, db, geometry))
                exchange.complete()


def _lacks(db: Connection, table: Table, geometry: Geometry) -> bool:
    facts = {"table": table.current.as_string(db), "column": geometry.column}
    return bool(postgis_schema(db)) and not SQL.value(db, "has_column", **facts)


def _add(db: Connection, geometry: Geometry, table: Table) -> None:
    schema = postgis_schema(db)
    assert schema
    SQL.run(
        db,
        "add_geometry",
        table=table.current,
        column=sql.Identifier(geometry.column),
        source=sql.Identifier(geometry.source),
        geometry=sql.Identifier(schema, "geometry"),
        parse=sql.Identifier(schema, "st_geomfromtext"),
    )


def add_unique(db: Connection, table: Table, column: str) -> None:
    name = f"_intakt_ids_{table.id}_{zlib.crc32(column.encode()):08x}"
    # Asked first, since even IF NOT EXISTS would stop the table's other writers.
    if table.dataset.key != (column,) and not SQL.value(db, "has_index", name=name):
        columns = names(["_tenant"] * table.shared + [column])
        SQL.run(db, "add_unique", index=sql.Identifier(name), table=table.current, columns=columns)
