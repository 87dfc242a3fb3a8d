"""What a pipeline's table has beside its records: an index for foreign keys to its ids, and a geometry column."""

import zlib

from psycopg import sql

from intakt.db.statements import Connection, Statements, names
from intakt.errors import SchemaError
from intakt.ledger.catalog import Table
from intakt.transform.pipelines.recipe import Geometry

SQL = Statements(__file__)


def postgis_schema(db: Connection) -> str | None:
    schema: str | None = SQL.value(db, "postgis_schema")
    return schema


def add_geometry(db: Connection, table: Table, geometry: Geometry) -> None:
    """It is generated from the text, so history, replay and a server without PostGIS all have the same records."""
    if geometry.column in table.dataset.types:
        raise SchemaError(f"{table.name} has a column {geometry.column} already. Give `geometry` another `column`.")
    schema = postgis_schema(db)
    if schema and not SQL.value(db, "has_column", table=table.current.as_string(db), column=geometry.column):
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
